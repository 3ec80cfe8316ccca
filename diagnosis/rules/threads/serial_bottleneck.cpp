#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/pool_sizes.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// A thread that waits for the interpreter lock wakes every 5 ms to ask for it. One that merely sleeps does not.
int count_lock_waiters(const Facts& facts, const ProcessWindow& process) {
  // So do a pool's helpers, but those run only its kernels.
  std::set<int> helpers;
  for (const CodeTime& code : facts.time.code_times) {
    if (is_parallel_work(code) || code.is_compiling()) helpers.insert(code.site->tid);
  }
  for (const CodeTime& code : facts.time.code_times) {
    if (code.activity == Activity::interpreter) helpers.erase(code.site->tid);
  }
  return static_cast<int>(std::ranges::count_if(process.threads, [&](const ThreadWindow& thread) {
    const double asleep = 1 - thread.demand();
    // Far more wake-ups than that may be a team's barriers, which only samples can tell apart.
    if (!facts.time.sampled && thread.timeslices_per_second > 2000) return false;
    return !helpers.contains(thread.tid) && thread.run >= 0.2 / static_cast<double>(process.threads.size()) &&
           asleep > 0.2 && thread.timeslices_per_second >= 120 * asleep;
  }));
}

// Native threads that hand work to each other also take turns, but the stacks then show that the lock is free.
bool leaves_the_lock_free(const Facts& facts, const ProcessWindow& process) {
  if (!facts.workload.stacks) return false;
  double running = 0;
  double with_gil = 0;
  for (const LineTime& time : (*facts.workload.stacks)->times) {
    running += time.pid == process.pid ? time.running : 0;
    with_gil += time.pid == process.pid ? time.with_gil : 0;
  }
  return with_gil < running / 4;
}

// These give up the GIL, but let only one thread at a time into their calls.
constexpr std::array<std::string_view, 1> libraries_with_one_lock{"h5py"};

// The one in which the process spends most of its time, if any.
std::optional<std::string_view> find_locked_library(const Facts& facts, const ProcessWindow& process) {
  if (!facts.workload.stacks) return std::nullopt;
  const Stacks& stacks = **facts.workload.stacks;
  for (const std::string_view library : libraries_with_one_lock) {
    double lead = 0;
    for (const LineTime& time : stacks.times) {
      const bool is_inside = stacks.lines.at(time.line).callee.starts_with(fmt::format("{}.", library));
      if (time.pid == process.pid) lead += is_inside ? time.running : -time.running;
    }
    if (lead > 0) return library;
  }
  return std::nullopt;
}

std::optional<Verdict> check_global_lock(const Facts& facts, const ProcessWindow& process) {
  // The lock lets one thread run at a time, so a process that it holds back uses just one CPU.
  if (!loads(process, &Runtime::is_interpreter) || process.run < 0.85 || process.run > 1.3) return std::nullopt;
  // A thread that nearly always runs takes turns with no other.
  if (std::ranges::any_of(process.threads, [](const ThreadWindow& thread) { return thread.run > 0.7; }))
    return std::nullopt;
  const auto library = find_locked_library(facts, process);
  int waiters = library ? count_busy(process) : 0;
  if (!library && !leaves_the_lock_free(facts, process)) waiters = count_lock_waiters(facts, process);
  const double interpreting = cpus_in(facts.time.code_times, [&](const CodeTime& code) {
    return code.process == &process && !code.is_waiting() && !is_parallel_work(code);
  });
  if (waiters < 2 || (facts.time.sampled && interpreting < 0.6 * process.run)) return std::nullopt;

  const double room = std::min<double>(facts.budget.threads_in_mask(facts.machine.topology),
                                       facts.run + idle_cpus(facts.window, facts.budget.mask));
  const double gain = std::min(room / facts.run, waiters / process.run);
  if (gain < 1.4) return std::nullopt;
  Verdict verdict{
      {.severity = Severity::warning,
       .message = fmt::format("{} Python threads take turns on {} lock", waiters,
                              library ? fmt::format("{}'s", *library) : "the interpreter"),
       .details = {fmt::format("together they use {:.1f} CPUs of {:.0f}, and {}", process.run, room,
                               library ? "it runs one call at a time in each process, even on different files"
                                       : "each wakes every few milliseconds to ask for the lock")},
       .evidence = scheduling_evidence(facts),
       .speedup = between(1 + (gain - 1) / 2, gain * 1.2)},
      {.manual = {fmt::format("in the code, use {} processes instead of threads (multiprocessing or "
                              "ProcessPoolExecutor)",
                              std::lround(std::min<double>(room, waiters)))}}};
  verdict.finding.evidence["lock_waiters"] = static_cast<double>(waiters);
  return verdict;
}

std::optional<Verdict> check_serial_part(const Facts& facts) {
  const Team* team = facts.largest_team();
  if (team == nullptr || team->callers > 1 || team->leaders.work() < 0.6) return std::nullopt;
  const int threads = team->threads;
  const double work = team->time.work();
  const double serial_time = team->serial;
  if (serial_time < 0.6 * team->leaders.work()) return std::nullopt;
  const double serial_share = serial_time / work;
  const double unused = threads - work;
  const double waiting = team->time.for_threads;
  const bool helpers_only_spin = waiting >= 0.7 && work - team->leaders.work() < 0.1 * waiting;
  // Past this count, each further thread adds less than a tenth of what the first one did.
  const int enough = std::clamp(static_cast<int>(2.2 * (1 - serial_share) / serial_share + 1), 1, threads);

  Verdict verdict{
      {.severity = unused >= 3 || helpers_only_spin ? Severity::warning : Severity::note,
       .message = fmt::format("one thread works alone {:.0f}% of the time, while the rest of its team of {} waits",
                              100 * serial_time, threads),
       .details = {fmt::format("{:.0f}% of the work is serial, so by Amdahl's law no number of threads makes it more "
                               "than {:.1f}x faster than now",
                               100 * serial_share, team->leaders.work() / serial_time),
                   describe_team(facts, *team->pool)},
       .evidence = scheduling_evidence(facts)},
      {.manual = {"to go faster, shorten the serial part, or run several such jobs as separate processes"}}};
  // Interpreted code spreads over processes, as data loading does. How far is not known, so only a few are counted on.
  if (const int workers = std::min(threads, 4); facts.time.interpreter >= 0.7 * serial_time) {
    const bool has_loaders = !team->pool->runtime->loader_name.empty();
    verdict.intent.manual = {fmt::format("to go faster, move the Python part to {} worker processes{}", workers,
                                         has_loaders ? " (for a DataLoader, num_workers)" : "")};
    verdict.finding.speedup = up_to(std::min(threads / work, amdahl_gain(facts.time.interpreter, workers)));
  }
  verdict.finding.evidence.insert({{"serial_share", serial_share}, {"amdahl_bound", 1 / serial_share}});
  if (2 * enough <= threads) {
    Change smaller = change_of(facts, {});
    smaller.most_threads = enough;
    verdict.finding.details.push_back(fmt::format("{} would free the other cores, at about {:.0f}% of the speed",
                                                  counted(enough, "thread"),
                                                  100 * std::min(1.0, typical_gain(facts, smaller))));
  }
  return verdict;
}

// A library with a pool works on one thread, and nothing holds it back. The work does not divide as it is given.
std::optional<Verdict> check_parked_pool(const Facts& facts) {
  constexpr double most_cpus = 1.3;
  if (facts.run > most_cpus || idle_cpus(facts.window, facts.budget.mask) < 0.6 || facts.budget.cpus() < 2)
    return std::nullopt;
  for (const Runtime& runtime : runtimes()) {
    const double cpus = cpus_in(facts.time.code_times, [&](const CodeTime& code) { return code.runtime == &runtime; });
    const auto is_capped = [&](const Pool& pool) {
      const bool may_be_held =
          pool.source != CountSource::runtime_default || (pool.threads_sampled == 1 && !runtime.count_call.empty());
      return pool.runtime == &runtime && may_be_held;
    };
    if (runtime.serial_advice.empty() || cpus < facts.run / 2 || std::ranges::any_of(facts.pools, is_capped)) continue;
    return Verdict{{.message = fmt::format("{} works on one thread while other cores stand idle", runtime.name),
                    .evidence = scheduling_evidence(facts)},
                   {.manual = {fmt::format("to go faster, {}", runtime.serial_advice)}}};
  }
  return std::nullopt;
}

Outcome check_serial_bottleneck(const Facts& facts) {
  if (facts.queue_cause != QueueCause::none || facts.waits_for_disk()) return DoesNotApply{};
  if (facts.run < 0.6) return Clear{};
  if (const auto missing = lacks_queue_times(facts)) return *missing;
  if (const auto missing = lacks_runtimes(facts)) return *missing;
  for (const auto& process : facts.workload.processes) {
    if (auto verdict = check_global_lock(facts, process)) return *verdict;
  }
  // Stacks show a serial part only where it is Python code.
  if (facts.time.sampled || facts.time.interpreter >= 0.6) {
    if (auto verdict = check_serial_part(facts)) return *verdict;
  }
  if (!facts.time.sampled) return facts.time.sampled.missing();
  if (auto verdict = check_parked_pool(facts)) return *verdict;
  if (facts.busy_threads > 1 || facts.time.interpreter < 0.7 || facts.budget.cpus() < 2) return Clear{};
  return Verdict{{.message = "one thread runs Python code, so more threads or cores will not help",
                  .evidence = {{"interpreter_share", facts.time.interpreter / facts.run}}},
                 {.manual = {"to go faster, vectorise the hot loop or spread it over processes"}}};
}

}  // namespace

Rule serial_bottleneck_rule() {
  return {
      {.rule = "serial-bottleneck",
       .summary = "One thread at a time does the work",
       .detects =
           "Python threads that queue on the interpreter lock or h5py's while CPUs are idle, or a team whose leader "
           "works alone for most of the time. The second is a warning once three or more cores go unused, "
           "or the others only spin. A library whose pool is parked, because the work does not divide, gets a "
           "note.",
       .cost = "By Amdahl's law, a job whose serial share is s can never run more than 1 / s times faster than on "
               "one core, and the cores that it holds are wasted.",
       .fine = "One plain interpreter thread gets a note. Threads that release the lock in native code run in "
               "parallel.",
       .fix = "Use processes instead of Python threads. For a serial part, shorten it or move it to workers, and "
              "ask for fewer cores meanwhile.",
       .gain = "For the lock, the smaller of the waiting threads and the free cores. For a serial part in Python, "
               "at most Amdahl's law with four worker processes. Otherwise none."},
      check_serial_bottleneck,
      WithGpu::never,
      Blame::serial_work};
}

}  // namespace threadfit
