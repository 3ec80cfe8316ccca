#pragma once

#include <algorithm>
#include <future>
#include <set>
#include <stop_token>

#include "model/recorded/snapshot.hpp"
#include "monitor/background.hpp"

namespace threadfit {

// Reads the GPUs in the background, and keeps the latest readings.
class GpuWatch {
 public:
  // Starts a burst of readings, `seconds` long, if a workload has CUDA loaded and no burst is under way.
  void start(const Snapshot& snapshot, double seconds, const std::stop_token& stop = {});

  // Puts the latest readings into the snapshot, waiting at most this long for a burst.
  void attach(Snapshot& snapshot, double wait_seconds);

  // Takes them out again if they are too old to describe a workload that is swept at this interval.
  void expire(Snapshot& snapshot, double interval_seconds);

  double age_at(double time) const { return std::max(0.0, time - read_at_); }
  bool is_reading() const { return pending_.valid(); }

  // For continuous watching, where starting NVML for each burst would use up the probes' budget: keeps it started for
  // as long as the processes of the last burst use a GPU.
  void keep_nvml();

  double cpu_seconds() const { return background_.cpu_seconds(); }

 private:
  Background background_{10};
  std::future<Reading<GpuBurst>> pending_;
  double pending_until_ = 0;  // in seconds since boot
  double read_at_ = 0;
  std::set<int> gpu_users_;  // found by the last burst, until `keep_nvml` takes them
  Background nvml_holder_{10};
  std::future<void> nvml_held_;
  Reading<GpuBurst> latest_ = Missing{"its GPU has not been read yet"};
};

}  // namespace threadfit
