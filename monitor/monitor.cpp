#include "monitor/monitor.hpp"

#include <algorithm>

#include "diagnosis/steadiness.hpp"
#include "probes/clock.hpp"

namespace threadfit {
namespace {

constexpr double first_step_seconds = 0.04;  // enough to see which threads are
constexpr int snapshots_wanted = 16;         // snapshots in one observation, for threads' states and short lives
// Naming the sampled code takes a while for each process. Reads that hang give up by themselves, long before this.
constexpr double profile_wait_seconds = 20;
// Loading BPF takes 30 ms of CPU time, in which /proc gives an observation's worth of this many threads.
constexpr std::size_t least_threads_for_bpf = 200;
constexpr double gpu_wait_seconds = 3;
constexpr double shortest_seconds = 0.2;  // two periods of a CPU quota
constexpr double second_look_seconds = 0.15;

std::vector<TaskId> ids_of(const Snapshot& snapshot) {
  std::vector<TaskId> ids;
  ids.reserve(snapshot.workloads.size());
  for (const auto& workload : snapshot.workloads) ids.push_back(workload.id);
  return ids;
}

}  // namespace

Monitor::Monitor(Machine machine, const Settings& settings)
    : machine_(std::move(machine)),
      socket_(settings.socket),
      may_load_bpf_(settings.bpf),
      collector_(machine_.topology) {
  Settings without_bpf = settings;
  without_bpf.bpf = false;
  collector_.configure(without_bpf);
  profiles_.enable(settings.sampling);
}

Recording Monitor::observe(double seconds, const std::stop_token& stop, Length length) {
  bool may_stop_early = length == Length::at_most;
  const double step_seconds = (length == Length::rest_of_a_second ? 1 : seconds) / snapshots_wanted;
  std::stop_source enough;
  const std::stop_callback pass_on(stop, [&] { enough.request_stop(); });
  collector_.discover_afresh();
  if (may_load_bpf_ && collector_.count_threads() >= least_threads_for_bpf) {
    collector_.use_bpf();
    collector_.describe_probes(machine_.probes);
    may_load_bpf_ = false;
  }

  std::vector<Snapshot> snapshots{collector_.sweep(nullptr)};
  // The first sweep also sets things up. If that took long, its threads were read well after the time that it bears.
  if (seconds_since_boot() - snapshots.front().time > step_seconds) snapshots = {collector_.sweep(nullptr)};
  double end = snapshots.front().time + seconds;
  double next = snapshots.front().time + std::min(first_step_seconds, seconds / snapshots_wanted);
  bool have_ended = snapshots.back().workloads.empty();
  stacks_.start(snapshots.front(), end);
  while (!have_ended && snapshots.back().time < end && !enough.stop_requested()) {
    sleep_until(std::min(next, end), stop);
    auto snapshot = collector_.sweep(&snapshots.back());
    have_ended = snapshot.workloads.empty();
    if (have_ended) break;  // report on what was seen
    stacks_.follow(snapshot);
    const double now = seconds_since_boot();
    if (snapshots.size() == 1) {
      end = std::max(end, now + least_sampled_share * seconds);
      profiles_.start(snapshots.front(), snapshot, ids_of(snapshot),
                      {.seconds = end - now, .stop = enough.get_token(), .socket = socket_});
      gpus_.start(snapshot, end - now, stop);
    }
    // Where sweeps are slow there are fewer of them, so that we stay a small load on what we measure.
    next = snapshot.time + std::max(step_seconds, 10 * (now - snapshot.time));
    snapshots.push_back(std::move(snapshot));
    // The counters are asked once. A GPU's readings need the whole second.
    const bool can_tell = snapshots.back().time - snapshots.front().time >= shortest_seconds;
    if (can_tell && std::exchange(may_stop_early, false) && !gpus_.is_reading() &&
        is_glaring(machine_, snapshots, false))
      enough.request_stop();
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
  Recording recording = observe(1, stop, Length::at_most);
  const auto& snapshots = recording.snapshots;
  if (snapshots.back().time - snapshots.front().time < 1 && !snapshots.back().workloads.empty()) {
    // On one CPU the first look has under 100 samples, and as many again often settle it.
    for (const double more : {second_look_seconds, 1 - shortest_seconds - second_look_seconds}) {
      if (stop.stop_requested() || is_glaring(machine_, snapshots, true)) return recording;
      if (!prolong(recording, observe(more, stop, Length::rest_of_a_second))) return recording;
      recording.was_prolonged = false;
    }
  }
  for (int done = 1; done < most_observations && !stop.stop_requested(); ++done) {
    if ((done % 2 == 1 && is_steady(recording)) || !prolong(recording, observe(1, stop))) break;
  }
  return recording;
}

}  // namespace threadfit
