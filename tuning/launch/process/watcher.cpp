#include "tuning/launch/process/watcher.hpp"

#include <cstdio>
#include <set>

#include "model/errors.hpp"
#include "monitor/monitor.hpp"
#include "probes/clock.hpp"

namespace threadfit {
namespace {

constexpr double first_seconds = 0.25;  // so that a short command is seen at all
constexpr double least_pause_seconds = 0.002;
constexpr double most_pause_seconds = 60;

// Each observation stands for the same share of the run so far, so a long job is left alone for most of the time.
void observe_repeatedly(Monitor& monitor, double seconds, const std::stop_token& stop, RunLog& log) {
  const double started = seconds_since_boot();
  for (double length = std::min(first_seconds, seconds); !stop.stop_requested();
       length = std::min(2 * length, seconds)) {
    log.add(monitor.observe(length, stop).snapshots);
    const double now = seconds_since_boot();
    const double pause = (now - started) / RunLog::most_observations - seconds;
    sleep_until(now + std::clamp(pause, least_pause_seconds, most_pause_seconds), stop);
  }
}

RunLog watch(const Machine& machine, const Settings& settings, double started_at, double seconds,
             const std::stop_token& stop, std::string& failure) {
  RunLog log(machine, started_at);
  try {
    Monitor monitor(machine, settings);
    observe_repeatedly(monitor, seconds, stop, log);
  } catch (const InputError&) {
    return log;  // it had ended before it could be selected
  } catch (const InspectionError& error) {
    // The command runs on, and what was seen of it is kept.
    failure = error.what();
    log.give_up();
    std::fputs(("threadfit: stopped watching the command: " + failure + '\n').c_str(), stderr);
  }
  return log;
}

}  // namespace

Watcher::Watcher(const Machine& machine, Settings settings, int pid, double seconds) {
  auto& [pids, match, exclude, are_one_job] = settings.selection;
  if (!are_one_job) pids.clear();
  pids.insert(pids.begin(), pid);
  match.clear();
  exclude.clear();
  // At the limit on threads it is deferred to `finish`, and sees nothing.
  log_ = std::async(std::launch::async | std::launch::deferred, watch, machine, settings, seconds_since_boot(), seconds,
                    stop_.get_token(), std::ref(failure_));
}

Recording Watcher::finish() {
  const double ended_at = seconds_since_boot();
  stop_.request_stop();
  return log_.get().finish(ended_at);
}

WarmUpFacts facts_from(const Recording& recording, const Report& report) {
  std::set<const Runtime*> loaded;
  std::set<TaskId> with_openmp;
  bool has_other_pools = false;
  for (const Snapshot& snapshot : recording.snapshots) {
    if (snapshot.workloads.empty()) continue;
    for (const auto& process : snapshot.workloads.front().processes) {
      if (!process.inspection || !process.inspection->runtimes) continue;
      for (const LoadedRuntime& found : *process.inspection->runtimes) {
        const Runtime* runtime = find_runtime(found.id);
        loaded.insert(runtime);
        if (runtime->kind == Kind::openmp) {
          with_openmp.insert(process.id);
        } else if (runtime->threads == Threads::own || (runtime->threads == Threads::by_build && !found.uses_openmp)) {
          has_other_pools = true;
        }
      }
    }
  }
  WarmUpFacts known{.can_bind_threads = with_openmp.size() == 1 && !has_other_pools};
  for (const Runtime* runtime : loaded) known.loaded.push_back(*runtime);
  if (!report.workloads.empty()) known.plan = report.workloads.front().plan;
  return known;
}

}  // namespace threadfit
