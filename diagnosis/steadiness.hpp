#pragma once

#include <span>

#include "model/recorded/recording.hpp"

namespace threadfit {

// Whether watching for longer is unlikely to change a verdict: none is a close call, and both halves of the
// recording give the same ones.
bool is_steady(const Recording& recording);

// Whether every workload may have a critical fault. With `needs_proof`, it must have one with a sure fix, so that no
// longer look could matter.
bool is_glaring(const Machine& machine, std::span<const Snapshot> snapshots, bool needs_proof);

// Adds a later observation, so that both make one window with the samples and stacks of both. It adds nothing, and
// returns false, if a workload has ended since.
bool prolong(Recording& recording, Recording later);

}  // namespace threadfit
