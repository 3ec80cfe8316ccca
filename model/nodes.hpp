#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/fields.hpp"

// A job on several nodes.
namespace threadfit {

// How one rank spends its time. Ranks that exchange all wait for the slowest, on whichever node it is.
//
// The history keeps these, so the fields' names are part of its format.
struct RankLoad {
  int pid = 0;
  std::optional<int> number;     // among the ranks of all nodes
  double busy_share = 0;         // it works, queues for a CPU with work to do, or waits for storage
  double polling_share = 0;      // it wants a CPU only to wait for another rank
  double queued_share = 0;       // of the time in which it wants a CPU
  bool exchanges = false;        // it has a messaging library, or a launcher whose ranks train together
  bool may_poll_unseen = false;  // it has such a library but no samples, so its polling looks like work

  THREADFIT_FIELDS(pid, number, busy_share, polling_share, queued_share, exchanges, may_poll_unseen);
};

// Moves a running mean towards a later reading, which stands for the share `weight` of all the time so far. A reading
// with more ranks, or the first with samples, starts it afresh.
void blend(std::vector<RankLoad>& mean, const std::vector<RankLoad>& later, double weight);

struct NodeSummary {
  std::string host;
  int ranks = 0;
  double run_cpus = 0;
  std::optional<double> pace;  // the share of time in which its slowest rank is not waiting for the others
  bool is_slow = false;
  std::string rule;  // of its leading fault, if it has one
  std::string message;
  std::string fix;

  THREADFIT_FIELDS(host, ranks, run_cpus, pace, is_slow, rule, message, fix);
};

}  // namespace threadfit
