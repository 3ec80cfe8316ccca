#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/rules/rule.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

Verdict describe(std::span<const ProcessWindow* const> hung) {
  const Deadlock& deadlock = *hung.front()->inspection->deadlock;
  const Runtime* runtime = find_runtime(deadlock.runtime);
  const auto library = runtime != nullptr ? std::string(runtime->name) : deadlock.module;
  const auto who = hung.size() == 1 ? fmt::format("the forked process {} waits", hung.front()->pid)
                                    : fmt::format("{} forked processes wait", hung.size());
  Verdict verdict{
      {.severity = Severity::critical,
       .message = fmt::format("{} for ever in {}, for threads that fork did not copy", who, library),
       .details = {fmt::format("{} of process {} sleeps on a lock of that process alone, with no timeout",
                               deadlock.is_certain ? "each thread" : "the main thread", hung.front()->pid)},
       .evidence = {{"library", library}, {"hung_pid", 1.0 * hung.front()->pid}},
       .confidence = deadlock.is_certain ? Confidence::sure : Confidence::likely},
      {.manual = {"in the code, start workers with multiprocessing.get_context('spawn') or 'forkserver' (for a "
                  "DataLoader, multiprocessing_context='spawn'), or fork before the library's first parallel call"}}};
  if (runtime != nullptr && runtime->kind == Kind::openmp)
    verdict.finding.details.emplace_back("OMP_NUM_THREADS=1 also avoids it, but leaves every process one thread");
  return verdict;
}

Outcome check_fork_hang(const Facts& facts) {
  constexpr double most_timer_cpus = 0.01;  // as of a progress bar's thread
  std::vector<const ProcessWindow*> hung;
  std::optional<Missing> unknown;
  for (const auto& process : facts.workload.processes) {
    if (!process.inspection || process.run > most_timer_cpus || process.thread_count == 0 ||
        main_thread(process) != nullptr)
      continue;
    const auto& deadlock = process.inspection->deadlock;
    if (!deadlock) unknown = deadlock.missing();
    if (!deadlock || deadlock->module.empty()) continue;
    // Python's own locks are also how a script waits for a signal. Beside threads that may still wake, other pools
    // wait for downloads too, but an OpenMP team does not.
    const Runtime* runtime = find_runtime(deadlock->runtime);
    const bool is_script = runtime != nullptr && runtime->is_interpreter;
    const bool is_team = runtime != nullptr && runtime->kind == Kind::openmp;
    const bool awaits_disk =
        std::ranges::any_of(process.threads, [](const auto& thread) { return thread.blocked > 0; });
    if (deadlock->is_certain ? !is_script : is_team && !awaits_disk) hung.push_back(&process);
  }
  if (!hung.empty()) return describe(hung);
  // Workers that wait for their next task look the same from there, so it matters only if the whole job stands still.
  if (unknown && facts.is_idle()) return *unknown;
  return facts.workload.processes.size() > 1 ? Outcome(Clear{}) : DoesNotApply{};
}

}  // namespace

Rule fork_hang_rule() {
  return {
      .text = {.rule = "fork-hang",
               .summary = "A forked process waits for threads that it does not have",
               .detects = "A process that was forked, and has not called exec, uses no CPU. Its threads sleep without "
                          "a timeout on locks that are private to it, inside a library such as GNU OpenMP or rayon. "
                          "Such a job is found without its PID, though it is not busy.",
               .cost = "The job never finishes, and holds its allocation until the time limit. fork copies only the "
                       "calling thread, but the library still believes in its parent's pool.",
               .fine = "Workers that wait on a pipe, a shared semaphore or one of Python's own locks.",
               .fix = "Start workers with spawn or forkserver, or fork before the first parallel call.",
               .gain = "None is predicted."},
      .check = check_fork_hang,
      .with_gpu = WithGpu::regardless,
      .blames = Blame::deadlock,
      .checks_idle_jobs = true};
}

}  // namespace threadfit
