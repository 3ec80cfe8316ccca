#include <fmt/format.h>

#include "diagnosis/facts/resources/memory.hpp"
#include "diagnosis/facts/resources/placement.hpp"
#include "diagnosis/rules/rule.hpp"

namespace threadfit {
namespace {

Outcome check_memory_bound(const Facts& facts) {
  const auto bound = is_memory_bound(facts);
  if (!bound) return bound.missing();
  if (!*bound || facts.run < 0.5) return Clear{};
  const Counters counters = *counters_of(facts);
  const auto instructions = static_cast<double>(counters.instructions);
  const double per_cycle = instructions / static_cast<double>(counters.cycles);
  const double misses = 1000 * static_cast<double>(counters.cache_misses.value_or(0)) / instructions;
  Verdict verdict{
      {.message = "it waits for memory, so more threads on the same memory will not help",
       .details = {fmt::format("{:.2f} instructions a cycle, with {:.0f} misses of the last cache in each thousand",
                               per_cycle, misses)},
       .evidence = {{"instructions_per_cycle", per_cycle}, {"misses_per_thousand", misses}}},
      {.manual = {"move less data: smaller types, quantised weights, or larger batches that reuse them"}}};
  const Topology& topology = facts.machine.topology;
  const CpuSet free = free_cores(facts, facts.budget.permitted);
  if (facts.busy_threads > 1 && topology.count(&Cpu::node, free) > topology.count(&Cpu::node, occupied_cpus(facts))) {
    verdict.intent.manual.push_back(
        fmt::format("scatter it over the NUMA nodes for their bandwidth (OMP_PLACES=cores OMP_PROC_BIND=spread, or "
                    "{}), and check with `threadfit tune`",
                    launcher_advice(facts, Placement::scatter, free)));
  }
  return verdict;
}

}  // namespace

Rule memory_bound_rule() {
  return {
      .text = {.rule = "memory-bound",
               .summary = "The job waits for memory, not for CPUs",
               .detects = "Hardware counters show under 0.8 instructions a cycle, with ten or more misses of the last "
                          "cache in each thousand instructions. It needs a PMU, which most VMs lack.",
               .cost = "Cores stall on memory, and further threads share the same bandwidth. This finding silences "
                       "idle-cores and needless-scatter, and makes numa-remote a warning.",
               .fine = "It is always a note: generating tokens one at a time is memory-bound by nature.",
               .fix = "Move less data. On several NUMA nodes, scatter the threads and interleave the memory.",
               .gain = "None is predicted."},
      .check = check_memory_bound,
      .blames = Blame::work,
      .only_notes = true};
}

}  // namespace threadfit
