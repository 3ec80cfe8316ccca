#pragma once

#include <algorithm>
#include <cstdint>

#include "model/recorded/snapshot.hpp"

namespace threadfit {

// Its resident bytes. Libraries and shared memory are in every process, so they count once.
inline std::uint64_t memory_of(const WorkloadSample& workload) {
  std::uint64_t own = 0;
  std::uint64_t shared = 0;
  for (const auto& process : workload.processes) {
    own += process.resident_bytes - std::min(process.shared_bytes, process.resident_bytes);
    shared = std::max(shared, process.shared_bytes);
  }
  return own + shared;
}

}  // namespace threadfit
