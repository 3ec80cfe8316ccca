#pragma once

#include <cstdint>

#include "model/recorded/snapshot.hpp"

// The arithmetic of counters.
namespace threadfit {

// Start times, and the counters of /proc/stat, are this coarse.
constexpr double clock_tick_seconds = 0.01;

// A counter that went backwards was reset, and what it has counted since is not known.
inline double growth(std::uint64_t before, std::uint64_t after) {
  return after >= before ? static_cast<double>(after - before) : 0;
}

// Clocks also slip back by a few ticks, when two readings come by different routes. That is no reset.
inline bool was_reset(std::uint64_t before_ns, std::uint64_t after_ns) {
  return before_ns > after_ns && static_cast<double>(before_ns - after_ns) / 1e9 > 5 * clock_tick_seconds;
}

// The time between two snapshots, and what one unit counted in it adds to the window's rates.
struct Step {
  double from_seconds = 0;
  double to_seconds = 0;
  double per_second = 0;
  double per_snapshot = 0;

  double rate(std::uint64_t before, std::uint64_t after) const { return growth(before, after) * per_second; }
  double cpus(std::uint64_t before_ns, std::uint64_t after_ns) const { return rate(before_ns, after_ns) / 1e9; }

  // A task born during the step counts from zero. An older one that we had not seen has no baseline.
  bool saw_birth(TaskId task) const { return start_seconds(task) + clock_tick_seconds >= from_seconds; }
};

}  // namespace threadfit
