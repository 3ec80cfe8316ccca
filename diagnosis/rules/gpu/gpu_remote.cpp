#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/resources/placement.hpp"
#include "diagnosis/rules/rule.hpp"

namespace threadfit {
namespace {

// How much of what feeds one GPU is away from it.
struct Distance {
  const GpuSample* gpu = nullptr;
  CpuSet near;
  double run_share = 0;
  double memory_share = 0;

  double worst() const { return std::max(run_share, memory_share); }
};

Distance distance_of(const Facts& facts, const GpuSample& gpu, const CpuSet& near) {
  const auto near_nodes = facts.machine.topology.groups(&Cpu::node, near);
  double run = 0;
  double far_run = 0;
  double bytes = 0;
  double far_bytes = 0;
  for (const auto& process : facts.workload.processes) {
    // A rank may hold a stray context on the first GPU as well as its own.
    const auto holds = [&](const GpuSample* held) { return std::ranges::contains(held->pids, process.pid); };
    if (!holds(&gpu) || std::ranges::count_if(facts.active_gpu()->gpus, holds) > 1) continue;
    for (const auto& thread : process.threads) {
      run += thread.run;
      far_run += near.contains(thread.last_cpu) ? 0 : thread.run;
    }
    if (!process.inspection || !process.inspection->bytes_by_node) continue;
    for (const auto& [node, held] : *process.inspection->bytes_by_node) {
      bytes += static_cast<double>(held);
      far_bytes += near_nodes.contains(node) ? 0 : static_cast<double>(held);
    }
  }
  return {&gpu, near, run > 0 ? far_run / run : 0, bytes > 0 ? far_bytes / bytes : 0};
}

Outcome check_gpu_remote(const Facts& facts) {
  const Topology& topology = facts.machine.topology;
  if (topology.count(&Cpu::node) < 2) return DoesNotApply{};
  if (!facts.gpu) return facts.gpu.missing();
  const GpuUse* use = facts.active_gpu();
  if (use == nullptr) return Clear{};
  Distance farthest;
  for (const GpuSample* gpu : use->gpus) {
    const auto place = std::ranges::find(topology.gpus, gpu->bus_id, &GpuAffinity::bus_id);
    if (place == topology.gpus.end() || place->cpus == topology.all())
      return Missing{"the firmware does not say which NUMA node its GPU is on"};
    const Distance distance = distance_of(facts, *gpu, place->cpus);
    if (distance.worst() > farthest.worst()) farthest = distance;
  }
  if (farthest.gpu == nullptr || farthest.worst() < 0.7) return Clear{};

  // Distance costs only while the job waits for copies or for the host.
  const bool matters = use->mostly_copies() || use->busy < starved_gpu_share;
  Verdict verdict{
      {.severity = matters && is_bound(facts) ? Severity::warning : Severity::note,
       .message = fmt::format("it feeds GPU {} from another NUMA node", farthest.gpu->index),
       .details = {fmt::format(
           "{:.0f}% of its CPU time and {:.0f}% of its memory are away from CPUs {}, which are beside the GPU",
           100 * farthest.run_share, 100 * farthest.memory_share, farthest.near.to_string())},
       .evidence = {{"remote_run_share", farthest.run_share},
                    {"remote_memory_share", farthest.memory_share},
                    {"gpu_cpus", farthest.near.to_string()}}}};
  const CpuSet near = free_cores(facts, farthest.near);
  if (use->gpus.size() > 1) {
    verdict.intent.manual.emplace_back("start each rank through `threadfit run --`, which places it beside its GPU");
  } else if (!near.empty() && topology.count(&Cpu::core, near) >= facts.run) {
    verdict.intent.move_to = near;
  } else {
    verdict.intent.manual.emplace_back(
        "ask for CPUs beside the GPU (Slurm: --gres-flags=enforce-binding), or for a GPU beside the CPUs");
  }
  return verdict;
}

}  // namespace

Rule gpu_remote_rule() {
  return {{.rule = "gpu-remote",
           .summary = "The threads or the memory that feed a GPU are on another NUMA node",
           .detects =
               "70% or more of the CPU time, or of the memory, of the process that drives a GPU is away from the GPU's "
               "node. It is a warning if the process is bound there and the GPU waits for the host or for copies.",
           .cost = "Every copy and every launch crosses the link between the packages.",
           .fine = "A GPU that stays busy with its own work.",
           .fix = "Run each rank on the CPUs beside its GPU. `threadfit run` does that.",
           .gain = "None is predicted."},
          check_gpu_remote,
          WithGpu::always};
}

}  // namespace threadfit
