#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/resources/memory.hpp"
#include "diagnosis/facts/resources/placement.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"

namespace threadfit {
namespace {

// The free cores of the package that has room for the team and holds the most of it already.
std::optional<CpuSet> find_home(const Facts& facts, int threads) {
  const Topology& topology = facts.machine.topology;
  const CpuSet occupied = occupied_cpus(facts);
  std::optional<CpuSet> home;
  for (const auto& [package, cpus] : topology.groups(&Cpu::package, facts.budget.permitted)) {
    const CpuSet free = free_cores(facts, cpus);
    if (topology.count(&Cpu::core, free) < threads) continue;
    if (!home || (free & occupied).size() > (*home & occupied).size()) home = free;
  }
  return home;
}

Outcome check_needless_scatter(const Facts& facts) {
  if (facts.machine.topology.count(&Cpu::package) < 2) return DoesNotApply{};
  const Team* team = facts.largest_team();
  const int packages = facts.machine.topology.count(&Cpu::package, occupied_cpus(facts));
  // Several processes, one to a package, are how it should be done.
  if (team == nullptr || packages < 2 || facts.busy_threads > team->threads || facts.queue_cause != QueueCause::none)
    return Clear{};
  if (!facts.window.cpus) return facts.window.cpus.missing();
  const auto home = find_home(facts, team->threads);
  if (!home || facts.waits_for_disk()) return Clear{};
  if (const auto bound = is_memory_bound(facts); bound && *bound) return Clear{};
  if (!facts.time.sampled) return facts.time.sampled.missing();

  // Helpers also wait through a serial part. Only where the busiest thread waits too is the team tightly coupled.
  const double coupling = team->leaders.running() > 0.6 ? team->barrier / team->callers : 0;
  if (coupling < 0.12) return Clear{};
  Finding finding{.severity = coupling >= 0.3 ? Severity::warning : Severity::note,
                  .message = fmt::format("a team of {} threads is spread over {} packages, though it fits in one",
                                         team->threads, packages),
                  .details = {fmt::format("even its busiest thread waits for the others {:.0f}% of the time, and each "
                                          "barrier crosses the packages",
                                          100 * coupling),
                              "place it compactly: " + launcher_advice(facts, Placement::compact, *home)},
                  .evidence = scheduling_evidence(facts),
                  .confidence = Confidence::worth_a_try};
  if (is_bound(facts)) finding.details.insert(finding.details.begin(), describe_binding(facts));
  finding.evidence.insert({{"packages", 1.0 * packages}, {"leader_waiting_share", coupling}});
  return Verdict{finding, {.move_to = home}};
}

}  // namespace

Rule needless_scatter_rule() {
  return {
      {.rule = "needless-scatter",
       .summary = "A tightly synchronised team is spread over packages, though it fits in one",
       .detects =
           "One team runs on several packages, one of them has a free core for each of its threads, and even its "
           "busiest thread spends an eighth of its time or more waiting for the others. From 30% it is a warning.",
       .cost = "Every barrier and every shared cache line crosses the link between the packages.",
       .fine =
           "A team that seldom synchronises, or that is memory-bound and wants every package's bandwidth and cache.",
       .fix = "Keep the team in one package: OMP_PLACES=cores with OMP_PROC_BIND=close, "
              "KMP_AFFINITY=granularity=fine,compact,1,0, numactl, or srun --distribution=block:block.",
       .gain = "None is predicted, so the fix stays out of the plan: `threadfit tune` compares compact and scatter."},
      check_needless_scatter};
}

}  // namespace threadfit
