#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/resources/placement.hpp"
#include "diagnosis/plan/cpu_lists.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// Prefers the cores that the job is on, then faster cores, then the packages that it is in.
CpuSet one_cpu_a_core(const Facts& facts, const CpuSet& free, int count) {
  const Topology& topology = facts.machine.topology;
  const CpuSet occupied = occupied_cpus(facts);
  const auto own_cores = topology.groups(&Cpu::core, occupied);
  const auto own_packages = topology.groups(&Cpu::package, occupied);
  Cpus candidates = one_per_core(within(topology.cpus, free));
  std::ranges::stable_sort(candidates, {}, [&](const Cpu& cpu) {
    return std::tuple(!own_cores.contains(cpu.core), -cpu.kind, !own_packages.contains(cpu.package));
  });
  return ids_of(std::span(candidates).first(std::min<std::size_t>(count, candidates.size())));
}

Outcome check_smt_sharing(const Facts& facts) {
  const Topology& topology = facts.machine.topology;
  // The scheduler spreads threads over cores by itself, so only masks can force them onto siblings.
  if (topology.count(&Cpu::core) == std::ssize(topology.cpus)) return DoesNotApply{};
  const int cores = topology.count(&Cpu::core, facts.budget.mask);
  const int threads = std::min(facts.busy_threads, facts.budget.mask.size());
  if (threads <= cores || facts.run < 0.6 * threads || facts.queue_cause != QueueCause::none || facts.waits_for_disk())
    return Clear{};
  if (!facts.window.cpus) return facts.window.cpus.missing();
  const CpuSet free = free_cores(facts, facts.budget.permitted);
  const int reachable =
      std::min({threads, topology.count(&Cpu::core, free), facts.budget.threads_in_permitted(topology)});
  if (reachable < least_warning_gain * cores) return Clear{};

  // Two threads get between 1.0 and 1.4 cores' worth from one core.
  const double gain = 1.0 * reachable / cores;
  const CpuSet target = one_cpu_a_core(facts, free, reachable);
  Finding finding{
      .severity = Severity::warning,
      .message = fmt::format("{} busy threads share {} as SMT siblings, while {} stand idle", threads,
                             counted(cores, "core"), counted(topology.count(&Cpu::core, free) - cores, "whole core")),
      .details = {describe_binding(facts), "siblings share one core's vector units, so give each thread a core: " +
                                               launcher_advice(facts, Placement::compact, target)},
      .evidence = scheduling_evidence(facts),
      .speedup = between(std::max(1.1, gain / 1.4), gain)};
  finding.evidence["cores_used"] = 1.0 * cores;
  return Verdict{finding, {.move_to = target}};
}

}  // namespace

Rule smt_sharing_rule() {
  return {
      {.rule = "smt-sharing",
       .summary = "Busy threads are packed on SMT siblings while whole cores idle",
       .detects =
           "A mask or a binding puts two or more busy threads on one physical core, although the job may use cores "
           "that are idle. OMP_PLACES=threads, KMP_AFFINITY=compact and a range of CPU numbers can all do that.",
       .cost = "Siblings share one core's execution units, and dense maths fills them with a single thread.",
       .fine =
           "When every core is in use anyway. Whether the siblings then add anything, only `threadfit tune` can tell.",
       .fix = "One thread a core: OMP_PLACES=cores, KMP_AFFINITY=granularity=fine,compact,1,0, or srun "
              "--hint=nomultithread.",
       .gain = "The ratio of the cores, less up to 1.4 for what the siblings were giving."},
      check_smt_sharing};
}

}  // namespace threadfit
