#include "diagnosis/window/window.hpp"

#include <algorithm>

#include "diagnosis/window/step.hpp"
#include "diagnosis/window/workload_window.hpp"

namespace threadfit {
namespace {

// A CPU counts no idle time while it is offline, which would pass for load.
CpuSet cpus_online_throughout(std::span<const Snapshot> snapshots) {
  CpuSet steady = listed_cpus(*snapshots.back().cpus);
  for (const auto& snapshot : snapshots) {
    if (snapshot.cpus) steady = steady & listed_cpus(*snapshot.cpus);
  }
  return steady;
}

void add_cpu_loads(Window& window, std::span<const Snapshot> snapshots, const Step& whole) {
  const auto& first = snapshots.front().cpus;
  const auto& last = snapshots.back().cpus;
  if (!first || !last) {
    window.cpus = first ? last.missing() : first.missing();
    return;
  }
  // lxcfs renumbers a container's rows, but process 1's mask holds true numbers, and only those of online CPUs.
  window.online = listed_cpus(*last);
  window.online |= window.default_affinity;

  const CpuSet steady = cpus_online_throughout(snapshots);
  std::map<int, const CpuTimes*> earlier;
  for (const auto& row : *first) earlier.emplace(row.cpu, &row);
  std::map<int, CpuLoad> loads;
  for (const auto& now : *last) {
    if (!steady.contains(now.cpu)) continue;
    const CpuTimes& then = *earlier.at(now.cpu);
    // The kernel moves time between idle and iowait afterwards, so only their sum is a counter.
    const auto idle_before_ns = then.idle_ns + then.iowait_ns;
    const auto idle_after_ns = now.idle_ns + now.iowait_ns;
    if (was_reset(idle_before_ns, idle_after_ns)) continue;
    loads[now.cpu] = {.idle = std::min(1.0, whole.cpus(idle_before_ns, idle_after_ns)),
                      .iowait = std::min(1.0, whole.cpus(then.iowait_ns, now.iowait_ns)),
                      .steal = std::min(1.0, whole.cpus(then.steal_ns, now.steal_ns))};
    if (then.task_ns && now.task_ns)
      loads[now.cpu].overhead = loads[now.cpu].busy() - std::min(1.0, whole.cpus(*then.task_ns, *now.task_ns));
  }
  if (loads.size() < std::max(first->size(), last->size())) {
    window.disturbance = Missing{"a CPU went offline, came online or had its times reset while it was watched"};
  }
  window.cpus = std::move(loads);
}

// Whether these are the same quotas, with counters that have not been reset.
bool continues(const Reading<std::vector<QuotaSample>>& before, const Reading<std::vector<QuotaSample>>& after) {
  static const std::vector<QuotaSample> none;
  return std::ranges::equal(before ? *before : none, after ? *after : none, [](const auto& then, const auto& now) {
    return then.path == now.path && then.cpus == now.cpus && then.periods <= now.periods &&
           then.throttled_periods <= now.throttled_periods;
  });
}

// The samples of one cgroup since its quotas last changed.
struct CgroupSpan {
  const CgroupSample* first = nullptr;
  const CgroupSample* last = nullptr;
  bool follows_a_change = false;
};

CgroupWindow make_cgroup_window(const CgroupSpan& span) {
  CgroupWindow window{.cpuset = span.last->cpuset, .quota_changed = span.follows_a_change};
  if (!span.last->quotas) {
    window.quotas = span.last->quotas.missing();
    return window;
  }
  window.quotas = std::vector<QuotaWindow>{};
  for (std::size_t i = 0; i < span.last->quotas->size(); ++i) {
    const QuotaSample& then = (*span.first->quotas)[i];
    const QuotaSample& now = (*span.last->quotas)[i];
    const double periods = growth(then.periods, now.periods);
    const double throttled = growth(then.throttled_periods, now.throttled_periods);
    window.quotas->push_back({now.path, now.cpus, periods > 0 ? std::min(1.0, throttled / periods) : 0});
    // One sample says nothing about throttling.
    window.quota_changed |= span.first == span.last;
  }
  return window;
}

std::map<CgroupKey, CgroupWindow> make_cgroup_windows(std::span<const Snapshot> snapshots) {
  std::map<CgroupKey, CgroupSpan> spans;
  for (const auto& snapshot : snapshots) {
    for (const auto& [key, cgroup] : snapshot.cgroups) {
      CgroupSpan& span = spans.try_emplace(key, CgroupSpan{&cgroup, &cgroup}).first->second;
      if (!continues(span.last->quotas, cgroup.quotas)) span = {.first = &cgroup, .follows_a_change = true};
      span.last = &cgroup;
    }
  }
  std::map<CgroupKey, CgroupWindow> windows;
  for (const auto& [key, span] : spans) windows.emplace(key, make_cgroup_window(span));
  return windows;
}

// Neighbours are listed only while they are busy, so each counts between its first and last sample.
std::vector<NeighbourWindow> make_neighbour_windows(std::span<const Snapshot> snapshots, const Step& step) {
  std::map<TaskId, std::pair<std::uint64_t, const NeighbourSample*>> spans;
  for (const auto& snapshot : snapshots) {
    for (const auto& neighbour : snapshot.neighbours) {
      const auto baseline = step.saw_birth(neighbour.id) ? 0 : neighbour.cpu_ns;
      spans.try_emplace(neighbour.id, baseline, nullptr).first->second.second = &neighbour;
    }
  }
  std::vector<NeighbourWindow> windows;
  for (const auto& [id, span] : spans) {
    const auto& [first_ns, last] = span;
    const double run = std::min<double>(step.cpus(first_ns, last->cpu_ns), CpuSet::max_cpus);
    windows.push_back({id.id, last->name, last->cgroup, run, last->affinity});
  }
  return windows;
}

// A parent can be credited with a child's whole life long after the child was last seen. The host's CPU times say how
// much of that can belong to this window.
void limit_unseen_run(Window& window) {
  if (!window.cpus) return;
  double busy = 0;
  for (const auto& [cpu, load] : *window.cpus) busy += load.busy();
  for (auto& workload : window.workloads) {
    const double seen = workload.run() - workload.unseen_run;
    workload.unseen_run = std::min(workload.unseen_run, std::max(0.0, busy - seen));
  }
}

// Worked out once, so that no workload has to look through all the others.
void add_workloads_as_neighbours(Window& window) {
  for (const auto& workload : window.workloads) {
    NeighbourWindow neighbour{.pid = workload.id.id, .name = workload.name, .run = workload.run()};
    for (const auto& process : workload.processes) {
      if (process.run < 0.01) continue;
      neighbour.cgroup = process.cgroup;
      neighbour.affinity |= process.affinity;
    }
    window.neighbours.push_back(std::move(neighbour));
  }
  std::erase_if(window.neighbours, [](const NeighbourWindow& neighbour) { return neighbour.run < 0.05; });
  std::ranges::stable_sort(window.neighbours, std::greater<>(), &NeighbourWindow::run);
  for (const auto& neighbour : window.neighbours) {
    window.run_by_cgroup[neighbour.cgroup.quota_path() + '/'] += neighbour.run;
  }
}

// The clock counts the time in which the machine is suspended, and no CPU does. Processes that are hidden from us leave
// as much time unexplained, but beside them a thread that is always runnable runs or waits all the time.
bool stood_still(const Window& window) {
  constexpr double least_seconds = 2;
  constexpr double most_share = 0.2;
  if (!window.cpus || !window.has_wait_times || window.seconds < least_seconds) return false;
  double explained = window.own_run;
  for (const auto& [cpu, load] : *window.cpus) explained += load.idle + load.steal;
  for (const auto& neighbour : window.neighbours) explained += neighbour.run;
  if (explained >= most_share * static_cast<double>(window.cpus->size())) return false;

  bool always_runnable = false;
  for (const auto& workload : window.workloads) {
    for (const auto& process : workload.processes) {
      for (const auto& thread : process.threads) {
        if (thread.demand() >= most_share) return false;
        always_runnable |= thread.is_steady() && thread.runnable > 0.99 && thread.run > 0;
      }
    }
  }
  return always_runnable;
}

}  // namespace

CpuSet listed_cpus(const std::vector<CpuTimes>& rows) {
  CpuSet cpus;
  for (const auto& row : rows) cpus.insert(row.cpu);
  return cpus;
}

Window make_window(std::span<const Snapshot> snapshots) {
  if (snapshots.size() < 2 || snapshots.back().time <= snapshots.front().time) return {};
  const auto& first = snapshots.front();
  const auto& last = snapshots.back();
  const Step whole{.from_seconds = first.time, .to_seconds = last.time, .per_second = 1 / (last.time - first.time)};
  Window window{.seconds = last.time - first.time,
                .ended_at = last.time,
                .own_run = whole.cpus(first.own_cpu_ns, last.own_cpu_ns),
                .has_wait_times = last.has_wait_times,
                .default_affinity = last.default_affinity,
                .cgroups = make_cgroup_windows(snapshots),
                .workloads = make_workload_windows(snapshots),
                .neighbours = make_neighbour_windows(snapshots, whole),
                .gpus = last.gpus};
  if (first.disk_bytes && last.disk_bytes)
    window.disk_bytes_per_second = whole.rate(*first.disk_bytes, *last.disk_bytes);
  add_cpu_loads(window, snapshots, whole);
  limit_unseen_run(window);
  add_workloads_as_neighbours(window);
  if (stood_still(window) || !std::ranges::is_sorted(snapshots, {}, &Snapshot::time)) {
    window.disturbance = Missing{"the machine was suspended, or its clock jumped, while it was watched"};
    window.cpus = *window.disturbance;
  }
  return window;
}

}  // namespace threadfit
