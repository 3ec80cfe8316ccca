#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/pool_sizes.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

std::string name_neighbours(const Facts& facts) {
  constexpr std::size_t most_named = 3;
  const auto neighbours = neighbours_on(facts.window, facts.workload, facts.budget.mask);
  std::vector<std::string> names;
  for (const auto* neighbour : std::span(neighbours).first(std::min(neighbours.size(), most_named))) {
    names.push_back(fmt::format("{} (PID {})", neighbour->name, neighbour->pid));
  }
  if (neighbours.size() > most_named) names.push_back(fmt::format("{} more", neighbours.size() - most_named));
  return names.empty() ? "processes that are short-lived or hidden from here" : listed(names);
}

Outcome check_steal(const Facts& facts) {
  // Steal is counted only on a CPU that wanted to run, so it is set against the time that was run.
  const double steal = facts.budget.steal_in_mask;
  const double share = steal / (steal + facts.run + facts.budget.others_in_mask);
  if (steal < 0.3 || share < 0.3 || facts.run < 0.3) return Clear{};
  Finding finding{.severity = Severity::warning,
                  .message = fmt::format("the hypervisor withholds {:.0f}% of its CPU time", 100 * share),
                  .details = {"other guests on the same host, or a capped instance type, take the time (steal)"},
                  .evidence = scheduling_evidence(facts),
                  .speedup = around(gain_without(share))};
  finding.evidence["steal_cpus"] = steal;
  return Verdict{finding, {.manual = {"move to dedicated vCPUs or a quieter host: no setting in the guest helps"}}};
}

Forecast forecast_alone(const Facts& facts) {
  Change alone = change_of(facts, {});
  alone.cores = std::min<double>(facts.machine.topology.count(&Cpu::core, alone.cpus), facts.budget.cpus());
  return what_if(facts, alone);
}

// Free CPUs elsewhere are the better fix. Within the mask, an unbound thread can move out of the neighbour's way.
Intent ways_around(const Facts& facts) {
  const CpuBudget& budget = facts.budget;
  const double free_elsewhere = idle_cpus(facts.window, budget.permitted - budget.mask);
  const bool has_room = free_elsewhere >= std::min(facts.queued, budget.others_in_mask) * 0.7;
  const bool binds_itself =
      std::ranges::any_of(facts.teams, [](const Team& team) { return !binding_variables(*team.process).empty(); });
  return {.use_permitted = has_room || (binds_itself && facts.largest_team() != nullptr)};
}

Outcome check_cpu_contention(const Facts& facts) {
  if (const auto missing = lacks_queue_times(facts)) return *missing;
  if (!facts.window.cpus) return facts.window.cpus.missing();
  if (facts.queue_cause != QueueCause::neighbours || facts.waits_for_disk()) return check_steal(facts);

  const Forecast alone = forecast_alone(facts);
  if (alone.typical < 1.3) return check_steal(facts);
  const auto neighbours = name_neighbours(facts);
  Finding finding{
      .message = fmt::format("it competes with {} for {}", neighbours, counted(facts.budget.mask.size(), "CPU")),
      .details = {fmt::format("they use {:.1f} of those CPUs", facts.budget.others_in_mask), describe_waiting(facts)},
      .evidence = scheduling_evidence(facts)};
  finding.evidence.insert({{"neighbour_cpus", facts.budget.others_in_mask}, {"neighbours", neighbours}});
  if (const Team* team = facts.largest_team()) finding.details.push_back(describe_team(facts, *team->pool));

  const std::string agree = "agree with the neighbour's owner on CPUs for each job, or run elsewhere";
  Intent intent = ways_around(facts);
  const Forecast beside = shrink_pools(facts, intent);
  if ((intent.resize || intent.use_permitted) && beside.range.low >= 1) {
    apply_forecast(finding, beside, false);
    finding.details.push_back(
        fmt::format("with the CPUs to itself it would be about {:.1f}x as fast: {}", alone.typical, agree));
  } else {
    apply_forecast(finding, alone, false);
    finding.confidence = Confidence::likely;
    intent = {.manual = {agree}};
  }
  finding.severity = intent.resize ? std::max(Severity::warning, finding.severity) : Severity::warning;
  return Verdict{finding, intent};
}

}  // namespace

Rule cpu_contention_rule() {
  return {
      {.rule = "cpu-contention",
       .summary = "Other processes, or the hypervisor, take the job's CPUs",
       .detects = "The job's threads wait although they would fit its CPUs, and the host's CPU times show who else "
                  "runs there. The busiest neighbours are named. It also reports a hypervisor that withholds 30% or "
                  "more of the CPU time.",
       .cost = "The job loses the CPU time that the neighbours take. A team loses more, since every member waits "
               "for the one that was pushed aside.",
       .fine = "Neighbours do no harm while each of the job's threads still gets a CPU.",
       .fix = "Move to free CPUs if there are any. Otherwise shrink the pools to the CPUs that are left, or agree "
              "with the neighbour's owner on CPUs for each job. Nothing inside a guest cures steal.",
       .gain = "The what-if model on the cores that are left or, where the fix is to have the neighbour go, on all of "
               "them."},
      check_cpu_contention,
      WithGpu::can_starve};
}

}  // namespace threadfit
