#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"

namespace threadfit {
namespace {

// The driver stages pageable memory through a buffer of its own, at the speed of one thread's memcpy.
constexpr double pageable_bytes_per_second = 11e9;

Outcome check_gpu_transfer_bound(const Facts& facts) {
  if (!facts.gpu) return facts.gpu.missing();
  const GpuUse* gpu = facts.active_gpu();
  if (gpu == nullptr) return Clear{};
  if (!gpu->link_share || !gpu->copied_bytes_per_second) return Missing{"this GPU does not report its PCIe traffic"};
  if (!gpu->mostly_copies()) return Clear{};

  const double copied = *gpu->copied_bytes_per_second;
  const bool pageable = *gpu->link_share < 0.5 && gpu->busy < 0.8;
  const double share =
      std::min(1 - gpu->memory_busy, std::max(*gpu->link_share, pageable ? copied / pageable_bytes_per_second : 0));
  const double gain = pageable ? amdahl_gain(share, share / *gpu->link_share) : gain_without(share);
  Verdict verdict{{.severity = std::max(Severity::warning, severity_of(gain)),
                   .message = fmt::format("copying to and from its GPU takes about {:.0f}% of the time", 100 * share),
                   .details = {fmt::format(
                       "it copies {:.1f} GB a second, while the GPU's memory is busy only {:.0f}% of the time; the "
                       "utilisation of {:.0f}% counts copies as work",
                       copied / 1e9, 100 * gpu->memory_busy, 100 * gpu->busy)},
                   .evidence = {{"copy_share", share},
                                {"copied_bytes_per_second", copied},
                                {"gpu_busy_share", gpu->busy},
                                {"gpu_memory_busy_share", gpu->memory_busy}},
                   .speedup = around(gain)}};
  if (gpu->ranks_exchange()) {
    // NVML does not say whether the traffic is with the host or with the other GPUs.
    verdict.finding.message = fmt::format("PCIe transfers take about {:.0f}% of its GPUs' time", 100 * share);
    verdict.finding.speedup = up_to(gain);
    verdict.intent.manual.emplace_back(
        "if they are the ranks' collectives, exchange less often (gradient accumulation, larger batches) or less "
        "(16-bit gradients), or use GPUs that are joined by NVLink; if they are copies from the host, keep the data on "
        "the devices");
    return verdict;
  }
  if (pageable) {
    verdict.finding.details.push_back(
        fmt::format("that is {:.0f}% of the link's speed, as is usual for pageable memory", 100 * *gpu->link_share));
    verdict.intent.manual.emplace_back("copy from pinned memory (pin_memory, with non_blocking=True)");
  }
  verdict.intent.manual.emplace_back(
      "keep the data on the device between steps, or do more work for each copy with larger batches; if neither is "
      "possible, stay on the CPU");
  return verdict;
}

}  // namespace

Rule gpu_transfer_bound_rule() {
  return {{.rule = "gpu-transfer-bound",
           .summary = "Copies to and from the GPU outweigh its computation",
           .detects = "PCIe traffic accounts for much of the GPU's active time, while the GPU's own memory is nearly "
                      "idle. Utilisation alone hides this, since it counts copies as work.",
           .cost = "PCIe is about fifty times slower than the GPU's memory, so offloading does not pay as written.",
           .fine = "Copies that overlap with real computation.",
           .fix = "Use pinned memory, keep data on the device, use larger batches, or stay on the CPU.",
           .gain = "For pageable memory, the copies at the link's speed. For pinned memory, the copies gone."},
          check_gpu_transfer_bound,
          WithGpu::always,
          Blame::gpu_calls};
}

}  // namespace threadfit
