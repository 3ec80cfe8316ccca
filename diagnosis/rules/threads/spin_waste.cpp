#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/structure/uneven_team.hpp"
#include "diagnosis/facts/threads/queueing.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/planner.hpp"
#include "diagnosis/plan/pool_sizes.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// The CPUs that it frees are certain. What waking the pool adds to each request is not.
Verdict between_requests(const Facts& facts, const Team& team) {
  Intent intent;
  ask_for_less_spin(intent, *team.pool);
  if (intent.env.empty() && intent.manual.empty()) intent.resize = {.threads = 1};
  const auto* cost = intent.resize ? "each request would run on one thread" : "each request must first wake the pool";
  return {
      {.severity = Severity::warning,
       .message =
           fmt::format("idle {} threads burn {:.1f} CPUs between requests", team.pool->runtime->name, facts.time.spin),
       .details = {fmt::format("at this load it works {:.0f}% of the time, and the pool spins until the next request",
                               100 * team.leaders.work()),
                   describe_team(facts, *team.pool),
                   fmt::format("the fix frees CPUs for others, and costs some speed: {}", cost)},
       .evidence = scheduling_evidence(facts),
       .confidence = Confidence::worth_a_try},
      intent};
}

// The other threads get the CPUs that it frees, and the helpers' part of the work too if the pool has less to do.
Outcome beside_other_threads(const Facts& facts, const IdleSpin& spin) {
  const double work = std::max(spin.others.work(), 0.01);
  const auto gain = [&](double freed) { return 1 + std::min(freed, spin.others.queued) / work; };
  const Forecast forecast{gain(facts.time.spin), between(gain(spin.cpus / 2), gain(facts.run - work))};
  const bool is_close = is_close_to_warning(forecast.typical);
  if (forecast.typical < least_warning_gain) return Clear{is_close};
  Verdict verdict{{.message = fmt::format("idle {} threads spin on {:.1f} CPUs that the job's other threads queue for",
                                          spin.pool->runtime->name, spin.cpus),
                   .details = {describe_waiting(facts)},
                   .evidence = scheduling_evidence(facts)}};
  apply_forecast(verdict.finding, forecast, false);
  ask_for_less_spin(verdict.intent, *spin.pool);
  if (verdict.intent.env.empty() && verdict.intent.manual.empty()) verdict.intent.resize = {.threads = 1};
  verdict.is_close = is_close;
  return verdict;
}

Outcome too_fine(const Facts& facts, const Team& team) {
  Intent intent;
  const Forecast forecast = shrink_pools(facts, intent);
  const bool is_close = is_close_to_warning(forecast.typical) || facts.missed_work_of(team);
  if (!intent.resize || forecast.typical < least_warning_gain) return Clear{is_close};
  Finding finding{.message = fmt::format(
                      "the work is too fine for {} threads: {:.0f}% of their time goes on waiting for each other",
                      team.threads, 100 * facts.waiting_share()),
                  .details = {fmt::format("the team does {:.1f} CPUs of useful work", team.time.work()),
                              describe_team(facts, *team.pool)},
                  .evidence = scheduling_evidence(facts)};
  apply_forecast(finding, forecast, false);
  return Verdict{finding, intent, is_close};
}

// A pool of tasks sleeps instead of spinning, so work that is too fine shows as waking and being woken.
std::optional<Verdict> wakes_for_tiny_tasks(const Facts& facts, const Team& team) {
  if (team.pool == nullptr || team.has_barriers() || team.callers > 1 || !hands_over_tiny_calls(*team.process))
    return std::nullopt;
  const Account& time = team.time;
  // The one thread would have all the time in which any of them now runs.
  const double available = std::min(1.0, time.running());
  const double gain = available / std::max(time.work(), 0.01);
  if (time.for_threads < 0.4 * time.running() || gain < least_warning_gain) return std::nullopt;
  Verdict verdict{
      {.message = fmt::format("the work is too fine for {}'s pool, whose threads wake {:.0f} times a second",
                              team.pool->runtime->name, switches_per_second(*team.process)),
       .details = {fmt::format("{:.0f}% of their time goes on sleeping and waking each other",
                               100 * time.for_threads / time.running())},
       .evidence = scheduling_evidence(facts)},
      {.resize = Resize{.threads = 1}}};
  // At best the locks and the handing over, which count as work, go too.
  const double in_library = cpus_in(facts.time.code_times, [&](const CodeTime& code) {
    return code.process == team.process && code.activity == Activity::work && !is_system_library(code.site->module);
  });
  apply_forecast(verdict.finding, {gain, between(around(gain).low, available / std::max(0.65 * in_library, 0.01))},
                 false);
  return verdict;
}

// The opposite fault: a team that has been told not to spin sleeps at every barrier, and waits to be woken.
std::optional<Verdict> sleeps_at_barriers(const Facts& facts, const Team& sleepers) {
  constexpr double most_seconds_to_wake = 80e-6;
  const Pool& team = *sleepers.pool;
  // Beside a rival pool, sleeping is the cure.
  const auto is_rival = [&](const Pool& pool) {
    return pool.process == team.process && pool.layer != team.layer && pool.is_team() && pool.work > 0;
  };
  if (std::ranges::any_of(facts.pools, is_rival)) return std::nullopt;
  const ThreadWindow& leader = *std::ranges::max_element(team.process->threads, {}, &ThreadWindow::run);
  const double asleep = 1 - leader.demand();
  Change spinning = change_of(facts, {});
  spinning.cures_waiting = true;
  const Forecast forecast = what_if(facts, spinning);
  const bool sleeps_briefly = asleep >= 0.15 && leader.timeslices_per_second * most_seconds_to_wake >= asleep;
  if (!sleeps_briefly || forecast.typical < least_warning_gain) return std::nullopt;
  Verdict verdict{
      {.message = fmt::format("the work is too fine for threads that sleep at every barrier, {:.0f} times a second",
                              leader.timeslices_per_second),
       .evidence = scheduling_evidence(facts)}};
  apply_forecast(verdict.finding, forecast, false);
  for (const auto name : {std::string_view("OMP_WAIT_POLICY"), team.layer->less_spin.name}) {
    if (name.empty() || !variable(*team.process, name)) continue;
    verdict.finding.details.push_back("they sleep because of " +
                                      describe_variable(facts.workload, *team.process, name));
    verdict.intent.env[std::string(name)] = std::nullopt;
  }
  return verdict.intent.env.empty() ? std::nullopt : std::optional(verdict);
}

// Sleeping shows in the kernel's counters, and spinning does not.
Outcome check_without_samples(const Facts& facts) {
  if (const Team* team = facts.largest_team()) {
    if (auto verdict = sleeps_at_barriers(facts, *team)) return *verdict;
  }
  return facts.run < 0.5 ? Outcome(Clear{}) : facts.time.sampled.missing();
}

Outcome check_spin_waste(const Facts& facts) {
  if (const auto spin = find_idle_spin(facts)) return beside_other_threads(facts, *spin);
  if (facts.queue_cause != QueueCause::none || facts.waits_for_disk()) return DoesNotApply{};
  if (!facts.time.sampled) return check_without_samples(facts);
  for (const Team& each : facts.teams) {
    if (auto verdict = wakes_for_tiny_tasks(facts, each)) return *verdict;
  }
  const Team* team = facts.largest_team();
  if (team == nullptr || find_uneven_team(facts)) return DoesNotApply{};
  if (auto verdict = sleeps_at_barriers(facts, *team)) return *verdict;
  const Account& time = team->time;
  if (time.for_threads < 0.4 * time.running()) return Clear{};
  const bool leaders_rest = team->leaders.running() < 0.6 * team->callers && !facts.has_feeders(*team->process) &&
                            facts.role_of(*team->process) != ProcessRole::rank;
  if (leaders_rest && facts.time.spin >= 0.4 && time.work() < 0.5 * time.for_threads)
    return between_requests(facts, *team);
  return too_fine(facts, *team);
}

}  // namespace

Rule spin_waste_rule() {
  return {{.rule = "spin-waste",
           .summary = "A pool burns its cores waiting",
           .detects = "Threads that each have a CPU spend about half of their time or more waiting for work: between "
                      "sparse requests, even on CPUs that the job's other threads queue for, or at the barriers of "
                      "work that is too fine for so many threads. It also finds "
                      "the opposite: a team that OMP_WAIT_POLICY=PASSIVE sends to sleep thousands of times a second.",
           .cost = "Runtimes spin for up to 200 ms after each parallel region, so a few requests a second keep every "
                   "core busy. Where regions are tiny, starting and joining the team takes longer than the work.",
           .fine = "A busy team spins for about a tenth of its time, and is slower if it sleeps instead. A team whose "
                   "leader waits for other ranks would only be slower with fewer threads.",
           .fix = "Between requests, shorten the spin with the runtime's own control. For fine work, use fewer threads "
                  "or larger batches, and do not tell the team to sleep.",
           .gain = "None between requests, where only CPU time is saved, so that fix stays out of the plan. For fine "
                   "work, the what-if model with the barriers' time falling as the team shrinks."},
          check_spin_waste,
          WithGpu::never,
          Blame::spinning};
}

}  // namespace threadfit
