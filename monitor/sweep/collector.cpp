#include "monitor/sweep/collector.hpp"

#include <unistd.h>

#include <algorithm>

#include "diagnosis/workloads/cgroup_owner.hpp"
#include "diagnosis/workloads/service_program.hpp"
#include "probes/clock.hpp"
#include "probes/processes/exit_watch.hpp"
#include "probes/processes/processes.hpp"
#include "probes/processes/procfs.hpp"
#include "probes/processes/threads.hpp"

namespace threadfit {

Collector::Collector(const Topology& topology)
    : inspections_(topology.count(&Cpu::node) > 1),
      sweeper_(topology.all()),
      has_wait_times_(kernel_has_wait_times()),
      mounts_(read_cgroup_mounts()) {}

void Collector::configure(const Settings& settings) {
  selector_.configure(settings.selection);
  sweeper_.use_bpf(settings.bpf);
}

void Collector::note_cgroup(ProcessEntry& process) {
  if (!process.cgroup_is_stale) return;
  process.cgroup = cgroup_key(read_cgroup_paths(process.id.id));
  process.cgroup_is_stale = false;
}

// Its ancestors decide which workload it belongs to.
void Collector::inspect_with_ancestors(ProcessEntry& process) {
  constexpr int generations = 8;
  auto ancestor = table_.find(process.parent);
  for (int i = 0; i < generations && ancestor != table_.end() && !ancestor->second.inspection; ++i) {
    note_cgroup(ancestor->second);
    inspections_.want(ancestor->second);
    ancestor = table_.find(ancestor->second.parent);
  }
  note_cgroup(process);
  inspections_.want(process);
}

// A process's CPU time passes to its parent when it ends, and on upwards when that does.
void Collector::follow_family(ProcessEntry& process) {
  if (process.reaped_ns > 0) follow_children(process);
  if (std::exchange(last_followed_parent_, process.parent) == process.parent) return;
  auto ancestor = table_.find(process.parent);
  for (std::size_t i = 1; i < longest_lineage && ancestor != table_.end(); ++i) {
    follow_children(ancestor->second);
    ancestor = table_.find(ancestor->second.parent);
  }
}

bool Collector::has_found_a_candidate() {
  if (awaited_.empty()) return false;
  inspections_.store_finished(table_, 0);
  bool has_found = false;
  std::erase_if(awaited_, [&](int pid) {
    const ProcessEntry& process = table_.at(pid);
    if (inspections_.is_pending(process.id)) return false;
    has_found |= selector_.is_wanted(process);
    return true;
  });
  return has_found;
}

std::map<TaskId, std::uint64_t> Collector::read_peaks() const {
  std::map<TaskId, std::uint64_t> peaks;
  for (const auto& group : groups_) {
    for (const int pid : group.pids) {
      if (table_.at(pid).reread) peaks[group.id] = std::max(peaks[group.id], read_peak_bytes(pid));
    }
  }
  return peaks;
}

std::size_t Collector::count_threads() const {
  std::size_t threads = 0;
  for (const auto& group : groups_) {
    for (const int pid : group.pids) threads += count_threads_of(pid);
  }
  return threads;
}

void Collector::describe_probes(std::vector<ProbeStatus>& probes) const {
  std::erase_if(probes, [](const ProbeStatus& probe) { return probe.name == "bpf"; });
  probes.push_back(bpf_status());
}

void Collector::discover(double wait_seconds, std::span<const KnownClock> known_clocks) {
  const double now = seconds_since_boot();
  awaited_.clear();
  refresh_processes(table_, refreshed_at_ > 0 ? now - refreshed_at_ : 0, known_clocks, &pid_list_);
  refreshed_at_ = now;
  for (auto& [pid, process] : table_) {
    if (!selector_.is_candidate(process)) continue;
    inspect_with_ancestors(process);
    if (inspections_.is_pending(process.id) && !selector_.is_wanted(process)) awaited_.push_back(pid);
  }
  inspections_.collect(table_, wait_seconds);
  groups_ = selector_.select(table_);
  last_followed_parent_ = 0;
  for (const auto& group : groups_) {
    // A job that was asked for by PID was never a candidate, yet its ancestors say whether a service runs it.
    if (auto& root = table_.at(group.pids.front()); !root.inspection) inspect_with_ancestors(root);
    for (const int pid : group.pids) {
      auto& process = table_.at(pid);
      follow_family(process);
      note_cgroup(process);
      if (process.busy || process.is_stuck || !process.inspection) inspections_.want(process);
    }
  }
}

void Collector::discover_afresh() {
  constexpr double discovery_seconds = 0.06;       // enough to see which processes are busy
  constexpr double inspection_wait_seconds = 1.5;  // outlasts a read that hangs
  discover(0);
  if (!selector_.selects_by_pid()) sleep_until(seconds_since_boot() + discovery_seconds);
  discover(inspection_wait_seconds);
}

void Collector::mark_service_programs(Snapshot& snapshot) {
  const auto is_in_a_service = [](const WorkloadSample& workload) {
    return !owner_of(workload.processes.front().cgroup).unit.empty();
  };
  if (std::ranges::any_of(snapshot.workloads, is_in_a_service)) {
    for (auto& [pid, process] : table_) {
      const auto* parent = parent_of(table_, process);
      if (parent != nullptr && is_service_manager(*parent)) note_cgroup(process);
    }
  }
  for (auto& workload : snapshot.workloads) {
    std::vector<int> pids;
    pids.reserve(workload.processes.size());
    for (const auto& process : workload.processes) pids.push_back(process.id.id);
    workload.is_service_program = is_service_program(table_, pids);
  }
}

void Collector::add_neighbours(Snapshot& snapshot) {
  std::vector<int> tracked{getpid()};
  for (const auto& group : groups_) tracked.insert(tracked.end(), group.pids.begin(), group.pids.end());
  std::ranges::sort(tracked);
  for (auto& [pid, process] : table_) {
    if (!process.busy || std::ranges::binary_search(tracked, pid)) continue;
    note_cgroup(process);
    const auto& name = process.inspection ? process.inspection->command.name : process.comm;
    snapshot.neighbours.push_back({process.id, name, process.cgroup, process.cpu_ns, read_affinity(pid)});
  }
}

void Collector::add_cgroups(Snapshot& snapshot) {
  for (const auto& workload : snapshot.workloads) {
    for (const auto& process : workload.processes) {
      if (snapshot.cgroups.contains(process.cgroup)) continue;
      const auto paths = read_cgroup_paths(process.id.id);
      // It may have moved or exited since its key was read.
      if (cgroup_key(paths) == process.cgroup) snapshot.cgroups[process.cgroup] = read_cgroup(mounts_, paths);
    }
  }
}

Snapshot Collector::sweep(const Snapshot* previous) {
  discover(0, sweeper_.read_ahead(previous));
  Snapshot snapshot{.time = refreshed_at_,
                    .own_cpu_ns = process_cpu_ns(getpid()).value_or(0),
                    .has_wait_times = has_wait_times_,
                    .default_affinity = read_affinity(1),
                    .cpus = read_cpu_times(),
                    .disk_bytes = read_host_disk_bytes()};
  snapshot.workloads = sweeper_.sweep(table_, groups_, previous);
  mark_service_programs(snapshot);
  add_neighbours(snapshot);
  add_cgroups(snapshot);
  return snapshot;
}

void Collector::reinspect(const WorkloadSample& workload) {
  for (const auto& process : workload.processes) inspections_.expire(process.id);
}

}  // namespace threadfit
