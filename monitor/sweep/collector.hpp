#pragma once

#include <map>
#include <string>

#include "model/machine.hpp"
#include "model/settings/settings.hpp"
#include "monitor/sweep/inspections.hpp"
#include "monitor/sweep/selector.hpp"
#include "monitor/sweep/sweeper.hpp"
#include "probes/machine/cgroups.hpp"

namespace threadfit {

// Runs the cheap probes and makes Snapshots. It never blocks on a target for longer than it is told to.
class Collector {
 public:
  explicit Collector(const Topology& topology);
  void configure(const Settings& settings);
  void set_online(CpuSet online) { sweeper_.set_online(std::move(online)); }

  // Brings the list of processes and workloads up to date, waiting at most this long for inspections.
  void discover(double wait_seconds, std::span<const KnownClock> known_clocks = {});

  // Discovers, then reads the workloads' counters. `previous` may be null.
  Snapshot sweep(const Snapshot* previous);

  // Has the workload's processes inspected again.
  void reinspect(const WorkloadSample& workload);

  // Finds the workloads where no recent sweep shows which processes are busy, and waits for their inspections.
  void discover_afresh();

  // Without this, only processes that have never been inspected are.
  void allow_reinspection(bool allowed) { inspections_.allow_repeats(allowed); }

  // Whether the last discovery left inspections under way that could each show a new workload, and whether one that
  // has finished since does.
  bool awaits_candidates() const { return !awaited_.empty(); }
  bool has_found_a_candidate();

  // The highest resident memory that any one process has had, for the workloads that may have raised theirs.
  std::map<TaskId, std::uint64_t> read_peaks() const;

  // Of the workloads that were last discovered.
  std::size_t count_threads() const;

  void use_bpf() { sweeper_.use_bpf(true); }

  // Says, among a machine's probes, whether BPF works.
  void describe_probes(std::vector<ProbeStatus>& probes) const;

  const ProcessTable& table() const { return table_; }
  ProbeStatus bpf_status() const { return sweeper_.bpf_status(); }
  double inspection_cpu_seconds() const { return inspections_.cpu_seconds(); }

 private:
  void note_cgroup(ProcessEntry& process);
  void inspect_with_ancestors(ProcessEntry& process);
  void follow_family(ProcessEntry& process);
  void mark_service_programs(Snapshot& snapshot);
  void add_neighbours(Snapshot& snapshot);
  void add_cgroups(Snapshot& snapshot);

  Selector selector_;
  Inspections inspections_;
  Sweeper sweeper_;
  PidList pid_list_;
  ProcessTable table_;
  std::vector<ProcessGroup> groups_;
  std::vector<int> awaited_;
  int last_followed_parent_ = 0;  // siblings come in a row
  double refreshed_at_ = 0;
  bool has_wait_times_;
  CgroupMounts mounts_;
};

}  // namespace threadfit
