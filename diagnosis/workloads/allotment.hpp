#pragma once

#include <vector>

#include "diagnosis/window/window.hpp"
#include "model/report.hpp"

namespace threadfit {

// Sets each report's `allotment`. The reports must be of workloads in the window, and have their identities.
void find_allotments(std::vector<WorkloadReport>& reports, const Window& window, const CpuSet& host_cpus);

}  // namespace threadfit
