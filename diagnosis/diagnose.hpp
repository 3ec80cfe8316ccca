#pragma once

#include <functional>
#include <span>

#include "model/recorded/snapshot.hpp"
#include "model/report.hpp"
#include "model/settings/settings.hpp"

namespace threadfit {

HostReport diagnose_host(const Machine& machine, const RuleSettings& settings = {});

// The same snapshots always give the same report, live or replayed. With `is_wanted`, the other workloads are only
// neighbours.
Report diagnose(const Machine& machine, std::span<const Snapshot> snapshots, const RuleSettings& settings = {},
                const std::function<bool(TaskId)>& is_wanted = {});

}  // namespace threadfit
