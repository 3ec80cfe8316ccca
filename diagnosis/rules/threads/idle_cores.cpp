#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/resources/memory.hpp"
#include "diagnosis/facts/structure/uneven_team.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/pool_sizes.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// Below this share the calls are so short, or the serial part so long, that more threads are a gamble.
constexpr double least_parallel_share = 0.55;
constexpr double least_idle_cpus = 0.6;  // room for most of another thread
constexpr double most_waiting_share = 0.35;

// Whether something holds the pool back. A full-sized pool that sleeps has judged its work too small to share.
bool is_held(const Facts& facts, const Pool& pool, int wanted, std::optional<double> share) {
  if (pool.threads >= wanted) return false;
  const bool narrow_mask = facts.machine.topology.count(&Cpu::core, pool.process->affinity) < wanted;
  if (narrow_mask || pool.source != CountSource::runtime_default) return true;
  const Runtime& runtime = *pool.runtime;
  if (runtime.default_count == DefaultCount::one || runtime.default_count == DefaultCount::half_of_mask) return true;
  // Other libraries' parked threads can hide that a call in the code has left this pool none.
  const auto* file = loaded(*pool.process, runtime.id);
  if (runtime.count_call.empty() || (file != nullptr && file->live_threads)) return false;
  // A full pool's threads would each get a task now and then. Work that is nearly all kernels is not small.
  return runtime.parallel_code == ParallelCode::tasks ? pool.threads_sampled == 1 : share >= 0.85;
}

// A pool of tasks must be woken for each call, which pays only if the call is long. Where the caller runs the tasks
// itself, the interpreter's time between calls is all that shows their size.
bool has_tiny_calls(const Facts& facts, const Pool& pool) {
  constexpr double most_interpreter_share = 0.05;  // about 5 microseconds for each call of 100
  if (pool.runtime->parallel_code != ParallelCode::tasks || pool.layer->kind == Kind::openmp) return false;
  const Account& time = facts.team_of(*pool.process)->time;
  const auto* main = main_thread(*pool.process);
  const bool runs_on_caller = main != nullptr && main->run > 0.9 * pool.process->run;
  return hands_over_tiny_calls(*pool.process) ||
         (runs_on_caller && time.interpreter > most_interpreter_share * time.work());
}

// Without samples, a library that is loaded proves nothing. Generated kernels, stacks that call them, or a program that
// exists only to run models, show that there is parallel work.
bool has_run_kernels(const Pool& pool) {
  const auto& process = *pool.process;
  if (pool.runtime->kind != Kind::framework || !process.inspection) return false;
  if (pool.runtime->generates_code && pool.work >= least_parallel_share * process.run) return true;
  const bool generates_code = pool.runtime->generates_code || !pool.runtime->embeds.empty();
  return generates_code ? process.inspection->has_generated_code : !loads(process, &Runtime::is_interpreter);
}

std::string describe_mask(const Facts& facts) {
  return fmt::format("it is confined to {} {}, of {} that it may use; {}",
                     facts.budget.mask.size() == 1 ? "CPU" : "CPUs", facts.budget.mask.to_string(),
                     facts.budget.permitted.to_string(), describe_binding(facts));
}

// Independent workers that queue inside a mask need no parallel library to use more CPUs.
Outcome check_queue_in_mask(const Facts& facts, double idle_outside) {
  if (idle_outside < least_idle_cpus) return Clear{};
  const Intent intent{.use_permitted = true};
  Change wider = change_of(facts, intent);
  wider.cores = std::min(wider.cores, facts.run + idle_outside);
  wider.cures_waiting = false;
  const Forecast forecast = what_if(facts, wider);
  const double wanted = facts.over_run(facts.run + facts.queued);
  if (std::min(forecast.typical, wanted) < 1.4 || facts.waiting_share() >= 0.2 ||
      (!facts.time.sampled && facts.largest_team() != nullptr))
    return Clear{};
  Finding finding{
      .message = fmt::format("{} queue on {} while {:.0f} more stand idle", counted(facts.busy_threads, "busy thread"),
                             counted(facts.budget.mask.size(), "CPU"), idle_outside),
      .details = {describe_mask(facts)},
      .evidence = scheduling_evidence(facts)};
  apply_forecast(finding, forecast, true);
  finding.severity = Severity::warning;
  return Verdict{finding, intent};
}

// `share` is that of its time in parallel code, if samples or stacks have shown it.
Outcome judge_held_pool(const Facts& facts, const Pool& held, Intent intent, const Forecast& forecast,
                        std::optional<double> share) {
  // Taking cores that others could use must pay more than giving some back.
  constexpr double least_growth_gain = 1.35;
  if (forecast.typical < least_growth_gain) return Clear{};
  const CpuBudget& budget = facts.budget;
  const double idle = idle_cpus(facts.window, budget.permitted);
  Finding finding{
      .message = fmt::format("{} runs on {} while {:.0f} more that it may use stand{} idle", held.runtime->name,
                             counted(std::lround(facts.run), "CPU"), idle, idle < 1.5 ? "s" : ""),
      .details = {describe_team(facts, held)},
      .evidence = scheduling_evidence(facts)};
  finding.evidence["idle_cpus"] = idle;
  if (intent.use_permitted && budget.mask != budget.permitted) finding.details.push_back(describe_mask(facts));
  if (share) {
    finding.details.push_back(
        fmt::format("{:.0f}% of its time is in code that can use more threads", 100 * std::min(1.0, *share)));
    finding.evidence["parallel_share"] = std::min(1.0, *share);
  }
  apply_forecast(finding, forecast, false);
  finding.severity = Severity::warning;
  add_load(finding, facts);
  // From outside, a pool of one looks like a pool whose work does not divide.
  const bool is_inferred = held.source == CountSource::runtime_default || held.source == CountSource::unexplained;
  if (is_inferred && !intent.use_permitted && !held.runtime->serial_advice.empty())
    intent.manual.push_back(fmt::format("if it has its threads already, {}", held.runtime->serial_advice));
  return Verdict{finding, intent};
}

bool is_known_count(std::string_view name) {
  return std::ranges::any_of(runtimes(),
                             [&](const Runtime& row) { return std::ranges::contains(row.count_variables, name); });
}

// libfoo.so, _foo.cpython-312.so and foo_core.so are all named foo.
bool is_named(std::string_view module, std::string_view library) {
  const auto name = lower_case(module.substr(module.starts_with("lib") ? 3 : 0));
  const auto words = split(name, "_.-0123456789");
  return !words.empty() && words.front() == library;
}

// A library that the table does not have still gives itself away if a variable named after it asks for as few threads
// as are busy: FOO_NUM_THREADS=1 beside libfoo.so.
Outcome check_unknown_library(const Facts& facts) {
  constexpr std::size_t shortest_name = 3;
  const int room = facts.budget.threads_in_mask(facts.machine.topology) / std::max<int>(1, facts.teams.size());
  for (const Team& team : facts.teams) {
    if (team.process->environment() == nullptr) continue;
    for (const auto& [name, value] : *team.process->environment()) {
      const auto library = lower_case(name.substr(0, name.find('_')));
      const int threads = looks_like_a_count(name, value) && !is_known_count(name) ? *parse_number<int>(value) : 0;
      if (library.size() < shortest_name || threads == 0 || threads >= room || team.time.work() < 0.8 * threads)
        continue;
      const double cpus = cpus_in(facts.time.code_times, [&](const CodeTime& code) {
        return code.runtime == nullptr && is_named(code.site->module, library);
      });
      const double share = cpus / facts.run;
      if (share < least_parallel_share) continue;
      const int wanted = std::min(room, 4 * threads);  // nothing is known of how it scales
      const double factor = 1.0 * wanted / threads;
      if (amdahl_gain(share, factor) < least_warning_gain) continue;
      return Verdict{{.severity = Severity::warning,
                      .message = fmt::format("{} runs on {} while more that it may use stand idle", library,
                                             counted(threads, "CPU")),
                      .details = {fmt::format("{:.0f}% of its time is in that library, which seems to be held by {}",
                                              100 * share, describe_variable(facts.workload, *team.process, name))},
                      .evidence = scheduling_evidence(facts),
                      .speedup = between(amdahl_gain(share / 2, factor), amdahl_gain(share, factor))},
                     {.env = {{name, std::to_string(wanted)}}}};
    }
  }
  return Clear{};
}

// Of the work of the processes that have pools. What the others do is the model's to weigh.
double parallel_share(const Facts& facts) {
  Account time;
  for (const Team& team : facts.teams) time.add(team.time, team.pool != nullptr ? 1 : 0);
  return time.parallel / std::max(time.work(), 0.01);
}

Outcome check_idle_cores(const Facts& facts) {
  if (!facts.window.cpus) return facts.window.cpus.missing();
  const CpuBudget& budget = facts.budget;
  const double idle = idle_cpus(facts.window, budget.permitted);
  if (facts.waits_for_disk()) return DoesNotApply{};
  if (idle < least_idle_cpus) return Clear{};
  if (!budget.quota) return budget.quota.missing();
  if (facts.queue_cause == QueueCause::own_threads) {
    return check_queue_in_mask(facts, idle_cpus(facts.window, budget.permitted - budget.mask));
  }
  // Threads with time on their hands, such as a server's between requests, are not short of cores.
  int at_once = 0;
  for (const Team& team : facts.teams) at_once += std::min(team.callers * team.threads, count_busy(*team.process));
  const bool saturated = facts.run >= 0.8 * at_once && facts.waiting_share() < most_waiting_share;
  if (facts.queue_cause != QueueCause::none) return DoesNotApply{};
  if (!saturated) return Clear{};
  // It has more threads, and they wait. A team that is only a little uneven gains from more like any other.
  const auto uneven = find_uneven_team(facts);
  if (uneven && 1 - uneven->mean_work / uneven->slowest_work >= most_waiting_share) return DoesNotApply{};
  if (const auto missing = lacks_runtimes(facts)) return *missing;
  if (const auto bound = is_memory_bound(facts); bound && *bound) return DoesNotApply{};
  // Its place comes first, since more threads would only wait for the same distant memory.
  if (is_bound_away_from_memory(facts)) return DoesNotApply{};

  // A mask is widened only if it has no room left itself.
  Intent intent;
  intent.use_permitted = budget.threads_in_mask(facts.machine.topology) < least_warning_gain * at_once;
  std::optional<double> share;
  // Stacks show only some kinds of parallel work, so they can confirm it but not rule it out.
  if (facts.time.sampled || parallel_share(facts) >= least_parallel_share) share = parallel_share(facts);
  if (share && *share < least_parallel_share) return check_unknown_library(facts);
  const Forecast forecast = grow_pools(facts, intent);
  if (!intent.resize || (uneven && uneven->members >= intent.resize->threads)) return Clear{};
  const auto held = std::ranges::find_if(facts.pools, [&](const Pool& pool) {
    return is_held(facts, pool, intent.resize->threads, share) && !has_tiny_calls(facts, pool) &&
           (!share || pool.work >= 0.4 * pool.process->run || pool.work == 0);
  });
  if (held == facts.pools.end()) return Clear{};
  if (!share && !has_run_kernels(*held)) {
    return Missing{fmt::format("{} is held to {}, but only samples can tell whether it is what runs: {}",
                               held->runtime->name, counted(held->threads, "thread"), facts.time.sampled.reason())};
  }

  return judge_held_pool(facts, *held, intent, forecast, share);
}

}  // namespace

Rule idle_cores_rule() {
  return {
      {.rule = "idle-cores",
       .summary = "Parallel work is held to too few threads or CPUs",
       .detects = "Threads run flat out in code that can use more of them, a variable, flag, call or mask holds them "
                  "back, and cores that the job may use stand idle. Launchers are the usual cause: torchrun sets "
                  "OMP_NUM_THREADS=1, and mpirun and srun bind each task to one core. Code counts as parallel if it is "
                  "a library's arithmetic, or runs on a pool's thread, or has OpenMP, oneTBB or rayon among its "
                  "callers. That also covers libraries that threadfit does not know, as does a variable named after "
                  "one, such as FOO_NUM_THREADS.",
       .cost = "The idle cores could be sharing the work.",
       .fine = "Serial or memory-bound code, calls too short to wake a pool for, a job that waits for requests or a "
               "disk, and idle SMT siblings. Nothing "
               "is advised beyond a cpuset, a quota or a batch scheduler's allocation.",
       .fix = "Give each process its share of the idle cores: widen the mask, and raise the thread count as far as the "
              "last thread still adds a tenth of a core's work.",
       .gain = "The what-if model: from what large teams reach on real servers, which is about 11 times one thread at "
               "worst, up to Amdahl's law with the sampled share of time in parallel code."},
      check_idle_cores,
      WithGpu::never,
      Blame::work};
}

}  // namespace threadfit
