#include "tuning/launch/process/supervisor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <sched.h>
#include <sys/resource.h>
#include "probes/crash/crash_watch.hpp"
#include "probes/inspection/command_line.hpp"
#include "probes/inspection/task_limits.hpp"
#include "probes/processes/threads.hpp"
#include "tuning/launch/process/signal_relay.hpp"
#include "tuning/launch/process/watcher.hpp"

namespace threadfit {
namespace {

// The command may have moved to other limits than ours.
void add_task_limits(std::vector<TaskLimit>& limits, const Recording& recording) {
  for (const Snapshot& snapshot : recording.snapshots) {
    for (const auto& workload : snapshot.workloads) {
      for (const auto& process : workload.processes) {
        if (process.inspection) std::ranges::copy(process.inspection->task_limits, std::back_inserter(limits));
      }
    }
  }
}

rusage usage_of_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return usage;
}

double cpu_seconds_of(const rusage& usage) {
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

// A shell that became us through exec leaves us its earlier children's figures.
void add_resources(CommandRun& run, const rusage& before) {
  const rusage after = usage_of_children();
  run.cpu_seconds = cpu_seconds_of(after) - cpu_seconds_of(before);
  // The kernel knows the largest process's true peak, and the snapshots know the sum over all at some moments.
  if (after.ru_maxrss > before.ru_maxrss)
    run.peak_memory_bytes = std::max<std::uint64_t>(run.peak_memory_bytes, after.ru_maxrss * 1024);
}

// A launcher may have bound us to one rank's core, and a job goes at the pace of its slowest rank.
void spread_over_ranks(const std::vector<int>& pids) {
  CpuSet cpus = read_affinity(0);
  for (const int pid : pids) cpus |= read_affinity(pid);
  cpu_set_t mask{};
  for (const int cpu : cpus.members()) CPU_SET(cpu, &mask);
  sched_setaffinity(0, sizeof(mask), &mask);
}

}  // namespace

int supervise(const std::vector<Start>& starts) {
  SignalRelay relay;
  std::set<int> running;
  for (const Start& start : starts) running.insert(spawn(start));
  return relay.wait_for(running);
}

Recording watch_command(const Machine& machine, const Settings& settings, const Words& command, double seconds,
                        bool stdout_to_stderr) {
  SignalRelay relay;
  CrashWatch crashes;
  auto task_limits = read_task_limits(getpid());
  const rusage before = usage_of_children();
  // The job is the user's real one, so it outlives us.
  const int pid = spawn({command, {.env = crashes.environment()}},
                        {.output = stdout_to_stderr ? STDERR_FILENO : -1, .dies_with_us = false});
  if (settings.selection.pids_are_one_job) spread_over_ranks(settings.selection.pids);
  Watcher watcher(machine, settings, pid, seconds);
  const int status = relay.wait_for({pid});

  Recording recording = watcher.finish();
  const auto command_line = fmt::format("{}", fmt::join(command, std::string_view("\0", 1)));
  CommandRun& run = *recording.command;
  run.name = parse_command_line(command_line, "command").name;
  run.pid = pid;
  run.exit_status = status;
  run.crash = crashes.finish();
  run.watch_failure = watcher.failure();
  add_resources(run, before);
  if (status != 0) {
    add_task_limits(task_limits, recording);
    run.task_limits = task_limits_since(task_limits);
  }
  // A static or set-id program has no handler to say where.
  if (status == 128 + SIGILL && !run.crash) run.crash.emplace();
  return recording;
}

}  // namespace threadfit
