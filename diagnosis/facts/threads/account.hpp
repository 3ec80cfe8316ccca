#pragma once

#include <vector>

#include "diagnosis/facts/threads/activity.hpp"

namespace threadfit {

// Where threads' time went, in CPUs. Each thread-second is in exactly one line.
struct Account {
  // Working.
  double parallel = 0;  // in code that a team shares out
  double library = 0;   // in other code of a runtime that has threads, such as packing, which may be shared out too
  double interpreter = 0;
  double other = 0;   // and whatever neither samples nor stacks explain
  double memory = 0;  // the kernel's page faults and mappings

  // Running, but only to wait.
  double for_threads = 0;  // spinning, sleeping and waking
  double for_peers = 0;    // polling for other ranks
  double for_gpu = 0;

  // Not running.
  double queued = 0;
  double storage = 0;
  double asleep = 0;

  double serial() const { return interpreter + other + memory; }
  double work() const { return parallel + library + serial(); }
  double running() const { return work() + for_threads + for_peers + for_gpu; }

  // Adds the other's lines, times the factor.
  void add(const Account& more, double factor = 1);
};

struct ThreadAccount {
  const ThreadWindow* thread = nullptr;
  Account time;
};

struct ProcessAccount {
  const ProcessWindow* process = nullptr;
  std::vector<ThreadAccount> threads;
  Account time;  // threads that came and went between snapshots included
  bool is_sampled = false;
};

// In the order of the workload's processes. A thread without samples is taken to be like the sampled helpers of its
// process, or else like the rest of the workload.
std::vector<ProcessAccount> account_for_time(const WorkloadWindow& workload, const TimeSplit& split);

}  // namespace threadfit
