#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/fields.hpp"

namespace threadfit {

// What a workload has used from its start until now, or until its end. No figure ever falls, and what is not known is
// empty. No CPU-second is in two workloads' lifetimes, so they can be added up.
//
// A daemon that is restarted reads `cpu_seconds` and `peak_memory_bytes` from the kernel again. What it has to watch
// in order to know, which is the waste, the findings and the GPUs, covers only the last `watched_seconds`.
struct Lifetime {
  double start_unix_seconds = 0;
  double seconds = 0;
  double watched_seconds = 0;
  double cpu_seconds = 0;  // by the kernel's clocks, with ended threads and child processes
  // Empty without an allocation, as are the idle ones. Workloads that share an allocation each have a part of it.
  std::optional<double> allocated_cpu_seconds;
  std::optional<double> idle_cpu_seconds;    // allocated and not used
  std::optional<double> wasted_cpu_seconds;  // of `cpu_seconds`, under raised findings; empty until it has been judged
  std::optional<std::uint64_t> peak_memory_bytes;
  std::optional<double> gpu_seconds;              // for which it held GPUs, summed over them
  std::optional<double> gpu_busy_seconds;         // of those
  std::map<std::string, double> seconds_by_rule;  // for which each raised finding held, from when it was first seen

  THREADFIT_FIELDS(start_unix_seconds, seconds, watched_seconds, cpu_seconds, allocated_cpu_seconds, idle_cpu_seconds,
                   wasted_cpu_seconds, peak_memory_bytes, gpu_seconds, gpu_busy_seconds, seconds_by_rule);
};

// CPUs that a scheduler, a cpuset or a quota has set aside for a job. An affinity mask sets nothing aside.
struct Allotment {
  std::string holder;  // the same for all workloads that share it
  double cpus = 0;

  THREADFIT_FIELDS(holder, cpus);
};

// How long before the report its slower probes last read the workload. Empty where they have not.
struct EvidenceAge {
  std::optional<double> samples_seconds;
  std::optional<double> gpu_seconds;

  THREADFIT_FIELDS(samples_seconds, gpu_seconds);
};

}  // namespace threadfit
