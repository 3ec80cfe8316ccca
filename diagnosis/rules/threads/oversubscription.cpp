#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/threads/queueing.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/pool_sizes.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// MPI ranks and the program's own threads spin too, but no variable sets their number.
Outcome check_without_team(const Facts& facts, Finding finding) {
  // They sleep and wake for many reasons, so only their spinning counts against them.
  const double gain = gain_without(facts.over_run(facts.time.spin));
  if (facts.time.spin < 0.25 * facts.run) return Clear{};
  apply_forecast(finding, {gain, around(gain)}, false);
  const auto most = counted(facts.budget.threads_in_mask(facts.machine.topology), "busy thread");
  return Verdict{finding, {.manual = {fmt::format("run at most {} in all, counting every process or MPI rank", most)}}};
}

Outcome check_oversubscription(const Facts& facts) {
  if (auto other = unless_queued_by(facts, QueueCause::own_threads)) return *other;
  if (!rival_pools(facts).empty() || find_idle_spin(facts)) return DoesNotApply{};
  const Team* team = facts.largest_team();
  // Without samples it takes a team, and one that is plainly crowded: a few busy helpers make threads queue too.
  int members = 0;
  for (const Team& each : facts.teams) members += each.has_barriers() ? each.threads : 0;
  const bool crowded =
      facts.queues_heavily() || facts.waiting_share() >= 0.3 || members >= 2 * facts.budget.mask.size();
  if (!facts.time.sampled && (team == nullptr || !crowded)) {
    if (const auto missing = lacks_runtimes(facts)) return *missing;
    return Missing{"its threads queue, but only samples can tell whether they wait for each other: " +
                   facts.time.sampled.reason()};
  }
  const auto kind = team != nullptr ? fmt::format("{} ", team->pool->runtime->name) : "";
  const auto beside =
      team != nullptr && std::ranges::any_of(facts.teams, [](const Team& other) { return other.threads == 1; });
  Finding finding{.message = fmt::format("{} busy {}threads share {}", facts.busy_threads, beside ? "" : kind,
                                         counted(facts.budget.mask.size(), "CPU")),
                  .details = {describe_waiting(facts)},
                  .evidence = scheduling_evidence(facts)};
  if (team == nullptr) return check_without_team(facts, finding);

  Intent intent;
  const Forecast forecast = shrink_pools(facts, intent);
  const bool is_close = is_close_to_warning(forecast.typical) || facts.missed_work_of(*team);
  if (forecast.typical < least_warning_gain || !intent.resize) return Clear{is_close};
  apply_forecast(finding, forecast, facts.saw_whole_steps());
  finding.details.insert(finding.details.begin(), describe_team(facts, *team->pool));
  if (!facts.time.sampled)
    finding.details.emplace_back("without instruction samples, the gain is only inferred from the queueing");
  if (facts.missed_work_of(*team))
    finding.details.emplace_back("the samples cover less than a step, so the gain is only inferred from the queueing");
  // More threads than any default gives may be the pools of several models.
  if (const Runtime& layer = *team->pool->layer;
      team->pool->source == CountSource::unexplained && !layer.less_spin_call.empty() && layer.count_options.empty()) {
    intent.manual.push_back(
        fmt::format("if it has several sessions, each has a pool, so also {}", layer.less_spin_call));
  }
  add_load(finding, facts);
  return Verdict{finding, intent, is_close};
}

}  // namespace

Rule oversubscription_rule() {
  return {
      {.rule = "oversubscription",
       .summary = "More threads that wait for each other than there are CPUs",
       .detects =
           "A workload's own threads queue for CPUs, and smaller teams would typically be 1.25 times as fast or more. "
           "All of its processes count together: eight workers with eight threads each "
           "look fine one at a time. Without instruction samples, the rule goes by the shape of the pools.",
       .cost = "A team cannot pass a barrier until its last member arrives. When that member has no CPU, the others "
               "spin on the very CPUs that it needs, so `top` looks busy while little gets done.",
       .fine = "Independent threads or processes that queue lose nothing, and parked threads cost nothing.",
       .fix = "Divide the cores among the teams and the loaders that feed them, with the control that the running "
              "library obeys. A call in the code overrides every variable, so it is named too.",
       .gain = "The what-if model, with the teams no longer waiting for members that have no CPU. Teams in several "
               "processes also win back 20 microseconds at each context switch, up to a third of their work. Without "
               "samples, the lost time is taken to be 35% to 100% of the share of time spent queued."},
      check_oversubscription,
      WithGpu::can_starve,
      Blame::spinning};
}

}  // namespace threadfit
