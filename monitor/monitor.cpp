#include "monitor/monitor.hpp"

#include <algorithm>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/steadiness.hpp"
#include "diagnosis/window/window.hpp"
#include "probes/clock.hpp"
#include "probes/machine/topology.hpp"

namespace threadfit {
namespace {

constexpr double discovery_seconds = 0.06;       // enough to see which processes are busy
constexpr double inspection_wait_seconds = 1.5;  // outlasts a read that hangs
constexpr double first_step_seconds = 0.04;      // enough to see which threads are
constexpr int snapshots_wanted = 16;             // snapshots in one observation, for threads' states and short lives
// Naming the sampled code takes a while for each process. Reads that hang give up by themselves, long before this.
constexpr double profile_wait_seconds = 20;
constexpr double gpu_wait_seconds = 3;

constexpr double shortest_window_seconds = 0.5;
constexpr double longest_burst_seconds = 0.5;

std::vector<TaskId> ids_of(const Snapshot& snapshot) {
  std::vector<TaskId> ids;
  ids.reserve(snapshot.workloads.size());
  for (const auto& workload : snapshot.workloads) ids.push_back(workload.id);
  return ids;
}

}  // namespace

Monitor::Monitor(Machine machine, const Settings& settings)
    : machine_(std::move(machine)), collector_(machine_.topology) {
  configure(settings);
}

void Monitor::configure(const Settings& settings) {
  collector_.configure(settings);
  profiles_.enable(settings.sampling);
  // At short intervals windows overlap, and a streak must outlast one of them to mean anything.
  const int overlapping = static_cast<int>(shortest_window_seconds / settings.interval_seconds) + 1;
  tracker_.configure({std::max(settings.hysteresis.windows_to_raise, overlapping),
                      std::max(settings.hysteresis.windows_to_clear, overlapping)});
  settings_ = settings;
  std::erase_if(machine_.probes, [](const ProbeStatus& probe) { return probe.name == "bpf"; });
  machine_.probes.push_back(collector_.bpf_status());
}

Recording Monitor::observe(double seconds, const std::stop_token& stop) {
  collector_.discover(0);
  if (settings_.selection.pids.empty()) sleep_until(seconds_since_boot() + discovery_seconds);
  collector_.discover(inspection_wait_seconds);

  std::vector<Snapshot> snapshots{collector_.sweep(nullptr)};
  // The first sweep also sets things up. If that took long, its threads were read well after the time that it bears.
  if (seconds_since_boot() - snapshots.front().time > seconds / snapshots_wanted)
    snapshots = {collector_.sweep(nullptr)};
  const double end = snapshots.front().time + seconds;
  double next = snapshots.front().time + std::min(first_step_seconds, seconds / snapshots_wanted);
  bool have_ended = snapshots.back().workloads.empty();
  stacks_.start(snapshots.front(), end);
  while (!have_ended && snapshots.back().time < end && !stop.stop_requested()) {
    sleep_until(std::min(next, end), stop);
    auto snapshot = collector_.sweep(&snapshots.back());
    have_ended = snapshot.workloads.empty();
    if (have_ended) break;  // report on what was seen
    stacks_.follow(snapshot);
    const double now = seconds_since_boot();
    if (snapshots.size() == 1) {
      profiles_.start(snapshots.front(), snapshot, ids_of(snapshot), end - now, stop, settings_.socket);
      gpus_.start(snapshot, end - now, stop);
    }
    // Where sweeps are slow there are fewer of them, so that we stay a small load on what we measure.
    next = snapshot.time + std::max(seconds / snapshots_wanted, 10 * (now - snapshot.time));
    snapshots.push_back(std::move(snapshot));
  }
  const auto timelines = stacks_.finish(snapshots.back());
  // Once the workloads have ended, their code can no longer be read.
  profiles_.attach(snapshots.back(), have_ended ? 0 : profile_wait_seconds, timelines);
  gpus_.attach(snapshots.back(), have_ended ? 0 : gpu_wait_seconds);
  for (const auto& workload : snapshots.back().workloads) collector_.reinspect(workload);  // for the next observation
  return {machine_, std::move(snapshots)};
}

Recording Monitor::observe_until_steady(const std::stop_token& stop) {
  // A buffer holds about a second of samples at the full rate, so each observation is that long. They come in pairs,
  // which gives fewer chances to stop at a lucky moment.
  constexpr int most_observations = 5;
  Recording recording = observe(1, stop);
  for (int done = 1; done < most_observations && !stop.stop_requested(); ++done) {
    if ((done % 2 == 1 && is_steady(recording)) || !prolong(recording, observe(1, stop))) break;
  }
  return recording;
}

// When CPUs have gone offline or come online, the topology and every mask read so far are out of date.
Snapshot Monitor::sweep_current_cpus() {
  auto snapshot = collector_.sweep(history_.empty() ? nullptr : &history_.back());
  if (!snapshot.cpus) return snapshot;
  const CpuSet listed = listed_cpus(*snapshot.cpus);
  if (listed_cpus_.empty()) listed_cpus_ = listed;
  if (listed == listed_cpus_) return snapshot;
  machine_.topology = read_topology({});
  collector_.set_online(machine_.topology.all());
  listed_cpus_ = listed;
  return collector_.sweep(nullptr);
}

Report Monitor::step() {
  const double started = thread_cpu_seconds();
  auto snapshot = sweep_current_cpus();
  const double swept = thread_cpu_seconds();
  profiles_.attach(snapshot, 0);
  gpus_.attach(snapshot, 0);
  gpus_.keep_nvml();
  history_.push_back(std::move(snapshot));
  while (history_.size() > 2 && history_.back().time - history_[1].time >= 0.9 * shortest_window_seconds) {
    history_.erase(history_.begin());
  }
  Report report = diagnose(machine_, history_, settings_.rules);
  tracker_.apply(report);
  const double budget_cpus =
      settings_.probe_budget_cpus.value_or(default_probe_budget_cpus(machine_.topology.all().size()));
  // Every new process must be inspected, so that has a budget apart, and a build next door cannot stop the sampling.
  inspection_budget_.update(history_.back().time, collector_.inspection_cpu_seconds(), 0.25 * budget_cpus);
  budget_.update(history_.back().time, profiles_.cpu_seconds() + gpus_.cpu_seconds(), 0.75 * budget_cpus);
  collector_.allow_reinspection(inspection_budget_.allows_routine());
  profile_those_due(report);
  cpu_seconds_["sweep"] += swept - started;
  cpu_seconds_["rules"] += thread_cpu_seconds() - swept;
  cpu_seconds_["inspection"] = collector_.inspection_cpu_seconds();
  cpu_seconds_["sampling"] = profiles_.cpu_seconds();
  cpu_seconds_["gpu"] = gpus_.cpu_seconds();
  report.probe_cpu_seconds = cpu_seconds_;
  return report;
}

// A workload is sampled now and then, and on every sweep while its verdict is changing, so that one burst in a short
// phase cannot raise or clear a finding. Those that have waited longest go first.
void Monitor::profile_those_due(const Report& report) {
  constexpr double least_run_cpus = 0.05;
  constexpr std::size_t most_in_a_burst = 16;
  constexpr int never = 1 << 30;
  std::map<TaskId, int> ages;
  std::vector<TaskId> due;
  for (const auto& workload : report.workloads) {
    const auto known = sweeps_since_profile_.find(workload.id);
    const int age = ages[workload.id] =
        known != sweeps_since_profile_.end() ? std::min(never, known->second + 1) : never;
    const bool urgent = age == never || tracker_.is_unsettled(workload.id);
    const bool wanted =
        urgent ? budget_.allows_urgent() : age >= settings_.sweeps_between_profiles && budget_.allows_routine();
    const bool running = workload.usage.run_cpus >= least_run_cpus && workload.usage.busy_threads > 0;
    if (wanted && running && !profiles_.is_sampling(workload.id)) due.push_back(workload.id);
  }
  std::ranges::stable_sort(due, std::greater<>(), [&](TaskId id) { return ages[id]; });
  due.resize(std::min(due.size(), most_in_a_burst));
  for (const auto id : due) ages[id] = 0;
  sweeps_since_profile_ = std::move(ages);
  for (const auto& workload : history_.back().workloads) {
    if (budget_.allows_urgent() && tracker_.is_unsettled(workload.id)) collector_.reinspect(workload);
  }
  const double seconds = std::min(longest_burst_seconds, 0.7 * settings_.interval_seconds);
  profiles_.start(history_.front(), history_.back(), due, seconds);
  if (budget_.allows_routine() || !due.empty()) gpus_.start(history_.back(), seconds);
}

}  // namespace threadfit
