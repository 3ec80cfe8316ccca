#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "model/recorded/process_entry.hpp"
#include "probes/processes/exit_watch.hpp"

namespace threadfit {

// Times are in seconds since boot.
struct MeteredUse {
  double began_at = 0;
  double watched_from = 0;  // the last time that we looked and did not find it, unless it began later
  double until = 0;         // the last sweep, or its end
  double cpu_seconds = 0;
  std::uint64_t peak_memory_bytes = 0;
};

// Adds up each workload's CPU time from the kernel's clocks, so that no second is lost or counted twice.
//
// A process's clock covers its ended threads. When a process is reaped, all its time passes to its parent, which is how
// children that no sweep saw are counted. What was counted already while the child lived is then taken off.
class JobMeter {
 public:
  // To be called after every sweep. `last_search_at` is when workloads were last looked for before this one.
  void add(const Snapshot& snapshot, const ProcessTable& table, const std::map<TaskId, Exit>& exits,
           double last_search_at);

  // A peak that no sweep saw.
  void note_peak(TaskId job, std::uint64_t bytes);

  // Of the workloads in the last sweep, and of those that it was the first to miss.
  const std::map<TaskId, MeteredUse>& uses() const { return uses_; }

  // Of the workloads' processes whose parents are outside them, whose last seconds only their exits can show.
  const std::vector<Lineage>& lineages() const { return lineages_; }

 private:
  // An ancestor outside the workload, as it was last read.
  struct Reaper {
    double read_at = 0;
    double own = 0;
    double reaped = 0;
    double others_cpus = 0;       // at which `reaped` grows from children that are no workloads
    bool has_lost_a_job = false;  // since then
  };

  // A workload's process, one that has been, or an ancestor of one.
  struct Process {
    TaskId id;
    int parent = 0;
    std::optional<TaskId> job;
    bool was_counted = false;
    bool is_zombie = false;
    double seen_at = 0;            // in a workload
    double own = 0;                // the seconds counted of its own clock
    double reaped = 0;             // and of its children's
    double prepaid = 0;            // counted of children that have gone, and not yet found in `reaped`
    double overdue = 0;            // the same, from the sweep before
    double cpus = 0;               // at which those have grown lately
    double most_cpus = 0;          // in its mask; only for the first of a lineage
    std::optional<Reaper> reaper;  // only for an ancestor
  };

  // Processes that have gone since the last sweep, and whose time has left their workload with the topmost of them.
  struct Branch {
    const Process* top = nullptr;
    double counted = 0;
    double cpus = 0;
    std::optional<Exit> exit;
  };

  void count(Process& process, const ProcessSample& sample, double now);
  void count_workload(const WorkloadSample& workload, double now, double last_search_at);
  void count_leavers(const ProcessTable& table, const std::map<TaskId, Exit>& exits, double now);
  std::vector<Branch> pass_on_time(const std::vector<const Process*>& gone, const ProcessTable& table);
  std::optional<double> seconds_at_exit(const Process& top, const Exit& exit, double elapsed);
  void count_last_stretch(const Branch& branch, const ProcessTable& table, double now);
  void settle_gone(const ProcessTable& table, const std::map<TaskId, Exit>& exits, double now);
  void note_ancestor(const ProcessEntry& entry, double now);
  void follow_ancestors(const Snapshot& snapshot, const ProcessTable& table);
  Process* parent_of(const Process& process);

  std::unordered_map<int, Process> processes_;  // by PID
  std::map<TaskId, MeteredUse> uses_;
  std::vector<TaskId> listed_;  // in the last sweep, sorted
  std::vector<Lineage> lineages_;
  double previous_sweep_at_ = 0;
};

}  // namespace threadfit
