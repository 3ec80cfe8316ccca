#pragma once

#include <optional>

#include "model/recorded/snapshot.hpp"

namespace threadfit {

struct Rest {
  double run_cpus = 0;
  double wait_cpus = 0;
};

// What a workload used between two snapshots, if nothing happened in it that a rule could care about: it has the same
// processes and threads, and none of them did more than wake now and then. This costs far less than a window.
std::optional<Rest> measure_rest(const WorkloadSample& before, const WorkloadSample& after, double seconds);

}  // namespace threadfit
