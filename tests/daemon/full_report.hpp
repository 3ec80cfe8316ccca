#pragma once

#include "model/report.hpp"

namespace threadfit::test {

// A report in which everything is known, as no one machine could give it.
inline Report full_report() {
  const Finding fault{.rule = "oversubscription",
                      .severity = Severity::critical,
                      .message = "8 busy threads share 2 CPUs",
                      .details = {"they wait"},
                      .evidence = {{"threads", 8.0}, {"runtime", "OpenBLAS"}},
                      .speedup = Speedup{3, 9},
                      .fix = "restart with OMP_NUM_THREADS=2"};
  WorkloadReport workload{
      .id = {412, 1},
      .name = "train.py",
      .launch = {"slurm", "Slurm job 4121"},
      .identity = {1000, "/a", "4121", "0", "a.service", "0123456789ab", "trainer-0", "vision", "slurm", "4121",
                   "physics"},
      .pids = {412, 430},
      .threads = 9,
      .runtimes = {"PyTorch", "OpenBLAS"},
      .placement = Placement::compact,
      .usage = {.run_cpus = 2,
                .wait_cpus = 6,
                .budget_cpus = 2,
                .throttled_cpus = 1,
                .wasted_cpus = 1.5,
                .busy_threads = 8,
                .recommended_threads = 2,
                .spin_share = 0.75,
                .vector_bits = 256,
                .share_by_bits = {{0, 0.75}, {64, 0.0625}, {256, 0.1875}},
                .local_memory_share = 0.5,
                .instructions_per_cycle = 0.5,
                .events_per_second = {{"cycles", 4000}}},
      .busy = {{412, 413, 1, 0.25, 0.75}},
      .gpus = {{0, "H100", 0.25, 0.125, 4e8}},
      .findings = {fault},
      .plan = {{{"OMP_NUM_THREADS", "2"}, {"OMP_PLACES", std::nullopt}}, CpuSet{0, 1, 70}, {"use fewer workers"}},
      .ruled_out = {"io-bound"},
      .not_checked = {{"memory-bound", "no counters"}},
      .lifetime = Lifetime{.start_unix_seconds = 1.8e9,
                           .seconds = 1,
                           .watched_seconds = 1,
                           .cpu_seconds = 2,
                           .allocated_cpu_seconds = 4,
                           .idle_cpu_seconds = 2,
                           .wasted_cpu_seconds = 1.5,
                           .peak_memory_bytes = 1 << 30,
                           .gpu_seconds = 1,
                           .gpu_busy_seconds = 0.25,
                           .seconds_by_rule = {{"oversubscription", 1}}},
      .evidence_age = {3, 4}};
  const Machine machine{.topology = {.cpus = {{0, 0}, {1, 1}}},
                        .processor = Processor{.model_name = "Xeon X5680", .flags = {"sse4_2"}},
                        .probes = {{"sampling", true}, {"counters", false, "none here"}}};
  return {
      .host = {machine, {"x86-64-v2", {"sse4_2"}, {"avx2"}}, {{.rule = "isa-missing", .severity = Severity::warning}}},
      .seconds = 1,
      .cpu_loads = {{0, 1.0}, {1, 0.5}},
      .workloads = {workload},
      .probe_cpu_seconds = {{"sweep", 0.25}}};
}

}  // namespace threadfit::test
