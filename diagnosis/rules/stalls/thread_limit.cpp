#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "diagnosis/rules/rule.hpp"
#include "model/tables/runtimes.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// The pools that a job would open.
struct Pools {
  std::map<std::string, int> sizes;  // by the variable that sets them
  int processes = 0;                 // that have any

  int largest() const {
    return std::ranges::max_element(sizes, {}, [](const auto& row) { return row.second; })->second;
  }
};

Pools find_pools(std::span<const Inspection* const> processes, int cpus) {
  Pools pools;
  for (const Inspection* process : processes) {
    const auto& set = process->environment ? *process->environment : Environment{};
    bool has_pool = false;
    for (const Runtime& runtime : runtimes()) {
      const auto& names = runtime.count_variables;
      const auto given = std::ranges::find_if(names, [&](auto name) { return set.contains(name); });
      const int size =
          given != names.end() ? std::max(1, parse_number<int>(set.find(*given)->second).value_or(cpus)) : cpus;
      if (given != names.end()) pools.sizes[std::string(*given)] = size;
      if (process->find(runtime.id) == nullptr) continue;
      for (const auto name : runtime.plan_variables) pools.sizes.try_emplace(std::string(name), size);
      has_pool |= runtime.threads != Threads::none;
    }
    pools.processes += has_pool ? 1 : 0;
  }
  // It can end before any library was seen. Nearly all of them follow these.
  if (pools.sizes.empty())
    pools.sizes = {{"OMP_NUM_THREADS", cpus}, {"OPENBLAS_NUM_THREADS", cpus}, {"RAYON_NUM_THREADS", cpus}};
  pools.processes = std::max(1, pools.processes);
  return pools;
}

// `room` is how many threads the job may have in all.
Verdict advise(const TaskLimit& limit, const Pools& pools, double room, int cpus) {
  const bool is_cgroup = !limit.cgroup.empty();
  const auto name = is_cgroup ? fmt::format("pids.max of cgroup {}", limit.cgroup) : "ulimit -u";
  Verdict verdict{
      {.severity = Severity::critical,
       .message = fmt::format("{} threads: {} allows only {}",
                              is_cgroup ? "it was refused new" : "it has no room for its", name, limit.limit),
       .details = {fmt::format("each library opens a pool of up to {} threads in each process", pools.largest())},
       .evidence = {{"task_limit", static_cast<double>(limit.limit)},
                    {"refusals", static_cast<double>(limit.refusals)}}}};
  // Half is left for the threads that no variable controls.
  const double each = room / 2 / static_cast<double>(pools.sizes.size()) / pools.processes;
  const int threads = static_cast<int>(std::clamp<double>(each, 1, std::max(1, cpus / pools.processes)));
  for (const auto& [variable, size] : pools.sizes) {
    if (size > threads) verdict.intent.env[variable] = std::to_string(threads);
  }
  const std::string other_way = is_cgroup ? "have the limit raised (TasksMax in systemd, --pids-limit in Docker)"
                                          : "raise ulimit -u, or end some of your other processes";
  verdict.intent.manual.push_back((verdict.intent.env.empty() ? "" : "or ") + other_way);
  return verdict;
}

// A job that lives on: it is at the limit, where its next thread or process is refused.
Outcome check_thread_limit(const Facts& facts) {
  constexpr double full_share = 0.95;
  std::vector<const Inspection*> inspections;
  double own = 0;
  for (const auto& process : facts.workload.processes) {
    own += process.thread_count;
    if (process.inspection) inspections.push_back(process.inspection.get());
  }
  const int cpus = facts.budget.mask.size();
  bool has_limit = false;
  for (const Inspection* inspection : inspections) {
    for (const TaskLimit& limit : inspection->task_limits) {
      has_limit = true;
      const double used = std::max(own, static_cast<double>(limit.used));
      const auto most = static_cast<double>(limit.limit);
      if (used < full_share * most || (!limit.cgroup.empty() && limit.refusals == 0)) continue;
      Verdict verdict = advise(limit, find_pools(inspections, cpus), most - used + own, cpus);
      // It may be doing well enough with the threads that it got.
      if (!facts.is_idle()) verdict.finding.severity = Severity::note;
      return verdict;
    }
  }
  return has_limit ? Outcome(Clear{}) : DoesNotApply{};
}

// What was seen of a command while it ran.
struct Seen {
  std::vector<const Inspection*> inspections;  // the latest of each process, in the snapshot that had the most
  double most_threads = 0;
  int cpus = 0;
};

Seen look_back(const Recording& recording) {
  Seen seen;
  CpuSet mask;
  for (const Snapshot& snapshot : recording.snapshots) {
    std::vector<const Inspection*> inspections;
    double threads = 0;
    for (const auto& workload : snapshot.workloads) {
      for (const auto& process : workload.processes) {
        if (process.inspection) inspections.push_back(process.inspection.get());
        for (const CpuSet& affinity : process.affinities) mask |= affinity;
        threads += static_cast<double>(process.threads.size());
      }
    }
    if (inspections.size() >= seen.inspections.size()) seen.inspections = std::move(inspections);
    seen.most_threads = std::max(seen.most_threads, threads);
  }
  seen.cpus = (mask.empty() ? recording.machine.topology.all() : mask).size();
  return seen;
}

std::optional<Verdict> check_ended(const Recording& recording) {
  constexpr double start_up_seconds = 10;
  const int signal = recording.command->exit_status - 128;
  if (signal == SIGINT || signal == SIGTERM || signal == SIGKILL) return std::nullopt;
  const Seen seen = look_back(recording);
  const Pools pools = find_pools(seen.inspections, seen.cpus);
  const auto& snapshots = recording.snapshots;
  const bool ended_early = snapshots.empty() || snapshots.back().time - snapshots.front().time < start_up_seconds;
  for (const TaskLimit& limit : recording.command->task_limits) {
    const double room = static_cast<double>(limit.limit) - static_cast<double>(limit.used);
    // The kernel does not count what RLIMIT_NPROC refuses. So the job must have come near it, or have ended as it
    // started, with no room for one pool in each process.
    const bool lacks_room =
        seen.most_threads >= 0.9 * room || (ended_early && room < 1.0 * pools.largest() * pools.processes);
    if (limit.cgroup.empty() ? lacks_room : limit.refusals > 0) return advise(limit, pools, room, seen.cpus);
  }
  return std::nullopt;
}

}  // namespace

Rule thread_limit_rule() {
  return {
      .text = {.rule = "thread-limit",
               .summary = "The job may not start the threads that its pools want",
               .detects = "Under `threadfit diagnose -- COMMAND`, the command fails after its cgroup's pids.max "
                          "refused a thread, or with less room under `ulimit -u` than its pools need. A running "
                          "job that stands still at such a limit is reported too.",
               .cost = "The job crashes or hangs, with \"Resource temporarily unavailable\". Each library sizes its "
                       "pool by the host's CPUs, and login nodes and containers allow few threads.",
               .fine = "A job that works on at its limit gets a note.",
               .fix = "Size the pools to fit under the limit, or have it raised.",
               .gain = "None is predicted."},
      .check = check_thread_limit,
      .with_gpu = WithGpu::regardless,
      .checks_idle_jobs = true,
      .check_ended = check_ended};
}

}  // namespace threadfit
