#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <string>

#include "model/recorded/process_entry.hpp"
#include "monitor/background.hpp"

namespace threadfit {

// Keeps the inspections in a process table up to date, in the background.
class Inspections {
 public:
  explicit Inspections(bool several_nodes) : several_nodes_(several_nodes) {}

  // Asks for one if the process has none, or has since loaded a library or started another program.
  void want(const ProcessEntry& process);

  void allow_repeats(bool allowed) { repeats_allowed_ = allowed; }

  // The next `want` asks again, whatever has changed.
  void expire(TaskId process) { seen_.erase(process); }

  // Stores those that have finished, waiting at most this long for the others. Call it once a sweep.
  void collect(ProcessTable& table, double wait_seconds);

  // The same between sweeps.
  void store_finished(ProcessTable& table, double wait_seconds);

  bool is_pending(TaskId process) const { return pending_.contains(process); }
  double cpu_seconds() const { return background_.cpu_seconds(); }

 private:
  struct Seen {
    std::string comm;
    std::uint64_t virtual_bytes = 0;
    std::uint64_t most_virtual_bytes = 0;  // at any inspection
    std::uint64_t cpu_ns = 0;
    long sweep = 0;
    bool busy = false;
    bool is_stuck = false;
  };

  struct Pending {
    int execs = 0;
    std::future<Inspection> result;
  };

  bool is_due(const ProcessEntry& process) const;

  bool several_nodes_;
  bool repeats_allowed_ = true;
  Background background_{0.1};
  std::map<TaskId, Seen> seen_;
  std::map<TaskId, Pending> pending_;
  long sweep_ = 0;
};

}  // namespace threadfit
