#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// Importing NumPy or PyTorch takes about this many seconds in the interpreter for each one in the dynamic linker.
constexpr double import_time_per_linking = 10;
// The kernel's time to start and end a pool's thread, and to wake it for its few tasks.
constexpr double most_seconds_per_thread = 1e-3;

struct Churn {
  std::string_view worker;  // "process" or "thread"
  double per_second = 0;
  double cpus = 0;         // that go on starting and ending them
  double most_cpus = 0;    // if all that may belong to that does
  double idle_factor = 1;  // how much more CPU time the job could use, if nothing waited for a start
};

bool is_linking(const CodeTime& code) {
  return code.site->module.starts_with("ld-") && !code.site->symbol.ends_with("tls_get_addr");
}

std::optional<Churn> churn_of_processes(const Facts& facts, const Births& births, double seconds) {
  // Python's collector visits every object that a child inherits, and so copies their pages.
  static const Names starting{"*fork",           "*Fork",        "*clone*",   "*exec*e", "gc_*", "deduce_unreachable",
                              "visit_reachable", "visit_decref", "*_traverse"};
  const auto workers = std::ranges::count_if(facts.workload.processes, &ProcessWindow::is_restarted);
  if (workers == 0) return std::nullopt;
  const auto& code_times = facts.time.code_times;
  const double linking =
      cpus_in(code_times, [](const CodeTime& code) { return code.process->is_restarted && is_linking(code); });
  std::set<const ProcessWindow*> involved;
  double faulting = 0;
  double interpreting = 0;
  for (const ProcessAccount& account : facts.accounts) {
    if (!account.process->is_restarted && !restarts_copies_of_itself(facts.workload, *account.process)) continue;
    involved.insert(account.process);
    faulting += account.time.memory;
    interpreting += account.process->is_restarted ? account.time.interpreter : 0;
  }
  const double named = cpus_in(code_times, [&](const CodeTime& code) {
    return involved.contains(code.process) && code.activity != Activity::memory &&
           (code.runtime == nullptr || code.runtime->is_interpreter) && matches_any(code.site->symbol, starting);
  });
  const double importing = std::min(interpreting, import_time_per_linking * linking);
  const double cpus = std::min(facts.work(), faulting + linking + std::max(named, importing));
  // Code that runs for the first time in a process is slow too, which no sample shows.
  const double rest = facts.work() - cpus;
  return Churn{
      .worker = "process",
      .per_second = std::max(births.processes / seconds, facts.workload.processes_started / facts.workload.seconds),
      .cpus = cpus,
      .most_cpus = facts.work() - rest * rest / facts.work(),
      .idle_factor = std::min<double>(facts.budget.cpus(), workers) / facts.run};
}

// One short thread at a time is a server's, for a request. A pool has several, or else they are so short that
// the snapshots miss them and only their number shows.
bool restarts_a_thread_pool(const Facts& facts) {
  constexpr double least_at_once = 2;
  constexpr double least_per_cpu_second = 1000;
  if (const auto& profile = facts.workload.profile; profile && (*profile)->births) {
    const double cpu_seconds = (*profile)->seconds * std::max(1.0, facts.run);
    if ((*profile)->births->threads > least_per_cpu_second * cpu_seconds) return true;
  }
  return std::ranges::any_of(facts.workload.processes, [&](const ProcessWindow& process) {
    return std::ranges::count_if(process.threads, &ThreadWindow::newborn) >=
           least_at_once * (facts.workload.snapshots - 1);
  });
}

// Python's stacks show a thread being started. Ending it takes about as long, but looks like any other waiting. The
// time that a line ran bounds both, since a start can also wait for the GIL.
double cpus_of_python_starts(const WorkloadWindow& workload) {
  if (!workload.stacks) return 0;
  double seconds = 0;
  for (const LineTime& time : (*workload.stacks)->times) seconds += std::min(2 * time.starting, time.running);
  return seconds / workload.seconds;
}

std::optional<Churn> churn_of_threads(const Facts& facts, const Births& births, double seconds) {
  if (!restarts_a_thread_pool(facts)) return std::nullopt;
  double system = -cpus_in(facts.time.code_times, [](const CodeTime& code) { return code.site->mode == Mode::yield; });
  for (const auto& process : facts.workload.processes) system += std::min(process.system, process.run);
  const double per_second = births.threads / seconds;
  // A pool that is written in Python also hands out and collects its tasks there, around the libraries' work.
  const double in_libraries = cpus_in(facts.time.code_times, [](const CodeTime& code) {
    return code.activity == Activity::work && !is_system_library(code.site->module);
  });
  const double cpus =
      std::clamp(system, 0.0, per_second * most_seconds_per_thread) + cpus_of_python_starts(facts.workload);
  return Churn{"thread", per_second, cpus, std::max(cpus, facts.run - in_libraries), 1 / facts.run};
}

// A process that is still importing may be one of many such starts, which a longer look would show.
bool has_starting_worker(const Facts& facts) {
  const auto is_starting = [&](const CodeTime& code) {
    return is_linking(code) && code.process->pid != facts.workload.id.id;
  };
  return facts.workload.seconds < 4 && cpus_in(facts.time.code_times, is_starting) > 0.01 * facts.run;
}

Outcome check_worker_churn(const Facts& facts) {
  const bool is_seen =
      restarts_a_thread_pool(facts) || std::ranges::any_of(facts.workload.processes, &ProcessWindow::is_restarted);
  if (facts.waits_for_disk()) return DoesNotApply{};
  if (!is_seen) return Clear{has_starting_worker(facts)};
  if (!facts.time.sampled) return facts.time.sampled.missing();
  const Profile& profile = **facts.workload.profile;
  if (!profile.births || profile.seconds <= 0) return Missing{"its short-lived workers were not sampled"};
  auto churn = churn_of_processes(facts, *profile.births, profile.seconds);
  if (!churn) churn = churn_of_threads(facts, *profile.births, profile.seconds);
  // Waking a pool's threads is a part of their cost, but a crowded team's waiting has its own rule.
  const double total = std::max(0.01, churn->worker == "thread" ? facts.run - facts.time.spin : facts.work());
  const double gain = gain_without(churn->cpus / total);
  const bool is_close = is_close_to_warning(gain);
  if (gain < least_warning_gain) return Clear{is_close};

  const auto library_advice = advice_of(facts.workload, &Runtime::restart_advice);
  Verdict verdict{
      {.severity = severity_of(gain),
       .message = fmt::format("it starts {:.{}f} worker {} a second, and each ends soon after", churn->per_second,
                              churn->per_second < 10 ? 1 : 0, churn->worker == "thread" ? "threads" : "processes"),
       .details = {fmt::format("{:.0f}% of its work goes on starting and ending them",
                               100 * std::min(1.0, churn->cpus / total))},
       .evidence = {{"workers_per_second", churn->per_second}, {"start_up_share", std::min(1.0, churn->cpus / total)}},
       .speedup = between(gain_without(churn->cpus / total / 2),
                          gain_without(churn->most_cpus / total) * std::max(1.0, churn->idle_factor))},
      {.manual = {"in the code, create the pool once and use it for every batch, or give small batches one worker "
                  "(n_jobs=1, workers=1)"}},
      is_close};
  if (!library_advice.empty()) verdict.intent.manual.push_back(library_advice);
  return verdict;
}

}  // namespace

Rule worker_churn_rule() {
  return {{.rule = "worker-churn",
           .summary = "Workers are started again for each batch, epoch or call",
           .detects = "A pool of processes or threads keeps being replaced, and a fifth of the work or more goes on "
                      "that: forking, copying pages, loading libraries and importing, or the kernel's time for "
                      "threads. Workers are sampled from their birth, however short their lives.",
           .cost = "Each new worker pays for its start before it does anything, and the others wait meanwhile.",
           .fine = "Workers that live long beside the cost of starting them, and a thread for each request.",
           .fix = "Create the pool once. For a DataLoader that is persistent_workers=True, and for scikit-learn on "
                  "small inputs n_jobs=1.",
           .gain = "From saving half of the measured start-up, to saving the cold code and the idle time too."},
          check_worker_churn,
          WithGpu::can_starve,
          Blame::starting_workers};
}

}  // namespace threadfit
