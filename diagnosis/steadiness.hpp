#pragma once

#include <span>

#include "model/recorded/recording.hpp"
#include "model/report.hpp"

namespace threadfit {

// Whether some rule is a close call, and no glaring fault would lead the report either way.
bool is_in_doubt(const WorkloadReport& workload);

// Whether watching for longer is unlikely to change a verdict: none is in doubt, and both halves of the
// recording give the same ones.
bool is_steady(const Recording& recording);

// Whether every workload may have a critical fault. With `needs_proof`, it must have a large one with a sure fix,
// so that no longer look could clear it.
bool is_glaring(const Machine& machine, std::span<const Snapshot> snapshots, bool needs_proof);

// Adds a later observation, so that both make one window with the samples and stacks of both. It adds nothing, and
// returns false, if a workload has ended since.
bool prolong(Recording& recording, Recording later);

}  // namespace threadfit
