#include "diagnosis/window/workload_window.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "diagnosis/window/restarted_workers.hpp"
#include "diagnosis/window/step.hpp"

namespace threadfit {
namespace {

// A sweep reads a thread a little after it reads the time, so a thread can seem to use somewhat more than one CPU.
constexpr double most_thread_cpus = 2;
constexpr double most_process_cpus = CpuSet::max_cpus;

struct ProcessTotals {
  ProcessWindow window;
  std::vector<std::pair<TaskId, ThreadWindow>> threads;  // in order of their ids
  double shared_swing_bytes = 0;
  double private_swing_bytes = 0;
  bool has_broken_counters = false;
  bool is_new_program = false;
  double replaced_run = 0;      // of the programs that it ran before this one
  double inspections_from = 0;  // those taken earlier may describe such a program
};

void add_threads(ProcessTotals& totals, const ProcessSample& before, const ProcessSample& after, const Step& step) {
  static const ThreadSample newborn;
  auto earlier = before.threads.begin();
  for (const auto& now : after.threads) {
    while (earlier != before.threads.end() && earlier->id < now.id) ++earlier;
    const bool seen = earlier != before.threads.end() && earlier->id == now.id;
    const auto& then = seen ? *earlier : step.saw_birth(now.id) ? newborn : now;
    if (now.run_ns == then.run_ns && now.state != 'R' && now.state != 'D') continue;
    totals.has_broken_counters |= was_reset(then.run_ns, now.run_ns) || was_reset(then.wait_ns, now.wait_ns);
    auto row = std::ranges::lower_bound(totals.threads, now.id, {}, [](const auto& each) { return each.first; });
    if (row == totals.threads.end() || row->first != now.id) row = totals.threads.emplace(row, now.id, ThreadWindow{});
    auto& thread = row->second;
    thread.tid = now.id.id;
    thread.run += step.cpus(then.run_ns, now.run_ns);
    thread.queued += step.cpus(then.wait_ns, now.wait_ns);
    thread.system += step.cpus(then.system_ns, now.system_ns);
    thread.timeslices_per_second += step.rate(then.timeslices, now.timeslices);
    thread.runnable += now.state == 'R' ? step.per_snapshot : 0;
    thread.blocked += now.state == 'D' ? step.per_snapshot : 0;
    thread.newborn |= !seen || totals.is_new_program;
    thread.last_cpu = now.last_cpu;
    thread.affinity = after.affinities[now.affinity];
  }
}

void add_memory(ProcessTotals& totals, const ProcessSample& before, const ProcessSample& after, const Step& step) {
  auto& process = totals.window;
  process.minor_faults_per_second += step.rate(before.minor_faults, after.minor_faults);
  process.major_faults_per_second += step.rate(before.major_faults, after.major_faults);
  const double resident = static_cast<double>(after.resident_bytes) - static_cast<double>(before.resident_bytes);
  const double shared = static_cast<double>(after.shared_bytes) - static_cast<double>(before.shared_bytes);
  process.growth_bytes_per_second += resident * step.per_second;
  totals.shared_swing_bytes += std::abs(shared);
  totals.private_swing_bytes += std::abs(resident - shared);
  // Less than a megabyte in all says nothing.
  const double swing_bytes = std::max(1e6, totals.shared_swing_bytes + totals.private_swing_bytes);
  process.shared_swing_share = totals.shared_swing_bytes / swing_bytes;
}

void add_process(ProcessTotals& totals, const ProcessSample& before, const ProcessSample& after, const Step& step) {
  auto& process = totals.window;
  process.pid = after.id.id;
  process.parent = after.parent;
  process.comm = after.comm;
  process.cgroup = after.cgroup;
  if (before.id == after.id && before.cgroup != after.cgroup) process.former_cgroup = before.cgroup;
  process.program_since = std::max(process.program_since, start_seconds(after.id));
  const bool is_current = after.inspection && after.inspection->taken_at >= totals.inspections_from;
  process.inspection = is_current ? after.inspection : nullptr;
  process.affinity = {};
  for (const auto& affinity : after.affinities) process.affinity |= affinity;
  totals.has_broken_counters |= was_reset(before.cpu_ns, after.cpu_ns);
  process.run += step.cpus(before.cpu_ns, after.cpu_ns);
  process.system += step.cpus(before.system_ns, after.system_ns);
  if (before.disk_bytes && after.disk_bytes) {
    process.disk_bytes_per_second =
        process.disk_bytes_per_second.value_or(0) + step.rate(*before.disk_bytes, *after.disk_bytes);
  }
  add_memory(totals, before, after, step);
  add_threads(totals, before, after, step);
}

// exec ends every thread but one. A process that merely renames itself keeps them.
bool keeps_a_helper_thread(const ProcessSample& before, const ProcessSample& after) {
  return std::ranges::any_of(after.threads, [&](const ThreadSample& thread) {
    return thread.id.id != after.id.id && std::ranges::binary_search(before.threads, thread.id, {}, &ThreadSample::id);
  });
}

// exec keeps the PID, the start time and the counters. It shows in a new name, from the kernel or an
// inspection, or in the probes having dropped their inspection.
void add_step(ProcessTotals& totals, const ProcessSample& before, const ProcessSample& after, const Step& step) {
  const bool was_known = before.inspection && before.inspection->taken_at >= totals.inspections_from;
  const bool new_command =
      was_known && after.inspection && before.inspection->command.name != after.inspection->command.name;
  const bool forgotten = was_known && !after.inspection;
  const bool changed = before.id == after.id && (new_command || forgotten || before.comm != after.comm);
  if (!changed || keeps_a_helper_thread(before, after)) {
    add_process(totals, before, after, step);
    return;
  }
  // Nothing says how this step divides between the two programs, so the new one counts from its end.
  totals = {.window = {.program_since = step.to_seconds},
            .is_new_program = true,
            .replaced_run = totals.replaced_run + totals.window.run + step.cpus(before.cpu_ns, after.cpu_ns),
            .inspections_from = new_command ? after.inspection->taken_at : step.to_seconds};
  add_process(totals, after, after, step);
}

// `last` is null if the process has exited.
void finish(WorkloadWindow& workload, ProcessTotals totals, const ProcessSample* last) {
  auto& process = totals.window;
  process.threads.reserve(totals.threads.size());
  for (auto& [id, thread] : totals.threads) {
    totals.has_broken_counters |= thread.run > most_thread_cpus;
    thread.run = std::min(thread.run, most_thread_cpus);
    // A wait is credited only when it ends: it can date from before the window, or not have been credited yet.
    const bool never_ran = thread.timeslices_per_second == 0 && thread.run < 0.01;
    const bool starved = workload.snapshots > 3 && thread.runnable > 0.99 && never_ran;
    thread.queued = std::clamp(starved ? 1 : thread.queued, 0.0, std::max(0.0, 1 - thread.run));
    // From Linux 6.12, a thread that is moved while it sleeps can be credited with its sleep as waiting. A thread that
    // wants a CPU as much as that would have been found runnable.
    const double chance_never_seen = std::pow(1 - thread.demand(), workload.snapshots - 1);
    if (thread.runnable == 0 && thread.queued > 10 * thread.run && chance_never_seen < 0.05) thread.queued = 0;
    thread.exited = last != nullptr && !std::ranges::binary_search(last->threads, id, {}, &ThreadSample::id);
    process.threads.push_back(std::move(thread));
  }
  workload.has_broken_counters |= totals.has_broken_counters || process.run > most_process_cpus;
  process.replaced_run = std::min(totals.replaced_run, most_process_cpus);
  workload.replaced_run += process.replaced_run;
  process.run = std::min(process.run, most_process_cpus);
  process.thread_count = last != nullptr ? static_cast<int>(last->threads.size()) : 0;
  const auto is_stopped = [](const ThreadSample& thread) { return thread.state == 'T' || thread.state == 't'; };
  process.is_stopped = process.thread_count > 0 && std::ranges::all_of(last->threads, is_stopped);
  workload.processes.push_back(std::move(process));
}

void resolve_environments(std::vector<ProcessWindow>& parents_first) {
  std::map<int, const Environment*> known;
  for (auto& process : parents_first) {
    process.parents_environment = known[process.parent];
    known[process.pid] = process.environment();
  }
}

struct TimedSample {
  double time = 0;
  const WorkloadSample* workload = nullptr;
};

WorkloadWindow make_workload_window(std::span<const TimedSample> samples) {
  const auto& last = *samples.back().workload;
  WorkloadWindow window{.id = last.id,
                        .name = last.name,
                        .seconds = samples.back().time - samples.front().time,
                        .snapshots = static_cast<int>(samples.size()),
                        .profile = last.profile,
                        .is_service_program = last.is_service_program,
                        .stacks = last.stacks};
  static const ProcessSample newborn;
  std::map<TaskId, ProcessTotals> totals;
  std::map<int, double> unseen_by_parent;
  std::map<int, std::pair<int, int>> first_and_last;
  for (std::size_t i = 1; i < samples.size(); ++i) {
    const Step step{samples[i - 1].time, samples[i].time, 1 / window.seconds, 1.0 / (window.snapshots - 1)};
    std::map<TaskId, const ProcessSample*> earlier;
    for (const auto& process : samples[i - 1].workload->processes) earlier.emplace(process.id, &process);
    for (const auto& now : samples[i].workload->processes) {
      const auto seen = earlier.extract(now.id);
      const ProcessSample& then = seen ? *seen.mapped() : step.saw_birth(now.id) ? newborn : now;
      add_step(totals[now.id], then, now, step);
      unseen_by_parent[now.id.id] += step.cpus(then.reaped_ns, now.reaped_ns);
      first_and_last.try_emplace(now.id.id, seen ? 0 : i, 0).first->second.second = static_cast<int>(i);
      window.processes_started += seen ? 0 : 1;
    }
    // A parent is credited with a child's whole life, the part that we saw included.
    for (const auto& [id, ended] : earlier)
      unseen_by_parent[ended->parent] -= step.cpus(0, ended->cpu_ns + ended->reaped_ns);
  }
  for (const auto& [parent, run] : unseen_by_parent) window.unseen_run += run;
  window.unseen_run = std::clamp(window.unseen_run, 0.0, most_process_cpus);
  for (const auto& process : last.processes) {
    finish(window, std::move(totals[process.id]), &process);
    totals.erase(process.id);
  }
  for (auto& [id, exited] : totals) finish(window, std::move(exited), nullptr);
  for (auto& process : window.processes) {
    process.unseen_run = std::clamp(unseen_by_parent[process.pid], 0.0, window.unseen_run);
    std::tie(process.first_snapshot, process.last_snapshot) = first_and_last[process.pid];
  }
  fold_restarted_workers(window);
  resolve_environments(window.processes);
  return window;
}

}  // namespace

double WorkloadWindow::run() const {
  double total = unseen_run + replaced_run;
  for (const auto& process : processes) total += process.run;
  return total;
}

std::vector<WorkloadWindow> make_workload_windows(std::span<const Snapshot> snapshots) {
  std::map<TaskId, std::vector<TimedSample>> samples;
  for (const auto& snapshot : snapshots) {
    for (const auto& workload : snapshot.workloads) samples[workload.id].push_back({snapshot.time, &workload});
  }
  std::vector<WorkloadWindow> windows;
  for (const auto& workload : snapshots.back().workloads) {
    const auto& seen = samples[workload.id];
    if (seen.back().time > seen.front().time) windows.push_back(make_workload_window(seen));
  }
  return windows;
}

}  // namespace threadfit
