#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "diagnosis/facts/resources/memory.hpp"
#include "diagnosis/facts/resources/placement.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"

namespace threadfit {
namespace {

std::string describe_nodes(const std::map<int, double>& shares) {
  std::vector<std::string> parts;
  for (const auto& [node, share] : shares) {
    if (share >= 0.05) parts.push_back(fmt::format("{:.0f}% on node {}", 100 * share, node));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

// The memory can follow the threads, and a GPU cannot.
bool leaves_its_gpu(const Facts& facts, const CpuSet& target) {
  if (!facts.gpu) return true;  // it has one, and where is not known
  const GpuUse* use = facts.active_gpu();
  return use != nullptr && std::ranges::any_of(use->gpus, [&](const GpuSample* gpu) {
           const auto& all = facts.machine.topology.gpus;
           const auto beside = std::ranges::find(all, gpu->bus_id, &GpuAffinity::bus_id);
           return beside != all.end() && !beside->cpus.contains(target);
         });
}

Outcome check_numa_remote(const Facts& facts) {
  const Topology& topology = facts.machine.topology;
  if (topology.count(&Cpu::node) < 2 || facts.waits_for_disk()) return DoesNotApply{};
  const auto locality = find_locality(facts);
  if (!locality) return locality.missing();
  if (locality->local_share > 0.55 || locality->bytes < least_uncached_bytes) return Clear{};
  const auto [home, home_share] =
      *std::ranges::max_element(locality->memory_share_by_node, {}, [](const auto& row) { return row.second; });

  // Unbound threads wander, and the kernel moves their pages after them. Work that stays in cache does not care.
  const auto memory_bound = is_memory_bound(facts);
  const bool sure = memory_bound ? *memory_bound : is_bound_away_from_memory(facts);
  const double remote = 1 - locality->local_share;
  Verdict verdict{{.severity = sure ? Severity::warning : Severity::note,
                   .message = fmt::format("{:.0f}% of its memory is on another NUMA node than the threads that use it",
                                          100 * remote),
                   .details = {fmt::format("memory ({:.0f} MB): {}", locality->bytes / 1e6,
                                           describe_nodes(locality->memory_share_by_node)),
                               "threads: " + describe_nodes(locality->run_share_by_node)},
                   .evidence = {{"local_share", locality->local_share}, {"bytes", locality->bytes}}}};
  if (memory_bound && *memory_bound) {
    verdict.finding.speedup = up_to(amdahl_gain(remote, 1.8));
  } else {
    verdict.finding.details.emplace_back(
        "what that costs depends on how often it misses the caches: `threadfit tune` can measure it");
  }

  const CpuSet beside_memory = free_cores(facts, topology.groups(&Cpu::node, topology.all())[home]);
  const int cores_used = std::max(1, topology.count(&Cpu::core, occupied_cpus(facts)));
  if (home_share >= 0.7 && topology.count(&Cpu::core, beside_memory) >= cores_used &&
      !leaves_its_gpu(facts, beside_memory)) {
    verdict.intent.move_to = beside_memory;
    verdict.finding.details.push_back("it fits beside its memory: " +
                                      launcher_advice(facts, Placement::compact, beside_memory));
  } else if (locality->run_share_by_node.size() > 1 && home_share >= 0.7) {
    verdict.intent.manual.emplace_back(
        "spread the memory like the threads: numactl --interleave=all, or fill the arrays in parallel");
  } else {
    verdict.intent.manual.emplace_back(
        "bind each process before it allocates, with numactl --localalloc and no --membind to another node");
  }
  return verdict;
}

}  // namespace

Rule numa_remote_rule() {
  return {
      {.rule = "numa-remote",
       .summary = "The job's memory is on other NUMA nodes than its threads",
       .detects = "About half or more of a busy process's memory is not on the nodes where its threads run. It is a "
                  "warning if the counters show that the job waits for memory or, without counters, if the threads are "
                  "bound away from nearly all of it.",
       .cost = "Remote memory has more latency and less bandwidth, and one node's memory serves every thread.",
       .fine =
           "Work that stays in the caches, memory that is spread like the threads, and memory on nodes without CPUs.",
       .fix = "Run on the node that holds the memory, and bind before allocating. If the team needs several nodes, "
              "interleave the memory.",
       .gain = "For a memory-bound job, at most Amdahl's law with local memory 1.8 times faster. Otherwise none."},
      check_numa_remote};
}

}  // namespace threadfit
