#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "model/recorded/snapshot.hpp"

namespace threadfit {

constexpr double longest_burst_seconds = 0.5;
constexpr double shortest_step_seconds = 0.0625;  // the pace of `diagnose`

// Where sweeps are slow there are fewer of them, so that we stay a small load on what we measure. But a look needs one
// sweep after its burst, which costs no less for being put off.
inline double seconds_between_steps(double sweep_cpu_seconds, bool is_within_budget) {
  const double unhurried = std::max(shortest_step_seconds, 10 * sweep_cpu_seconds);
  const double after_a_burst = longest_burst_seconds + 3 * sweep_cpu_seconds;  // and after the rules and the naming
  return is_within_budget ? std::min(unhurried, after_a_burst) : unhurried;
}

// The snapshots that are taken while a few workloads are sampled. With them the daemon judges from the same evidence as
// `diagnose`: counters and samples of the same moments, threads' states, and workers that live only briefly.
class CloseLook {
 public:
  CloseLook(std::vector<TaskId> workloads, const Snapshot& first) : workloads_(std::move(workloads)) { add(first); }

  bool covers(TaskId workload) const { return std::ranges::contains(workloads_, workload); }
  std::span<const TaskId> workloads() const { return workloads_; }
  std::span<const Snapshot> snapshots() const { return snapshots_; }
  double seconds() const { return snapshots_.back().time - snapshots_.front().time; }

  // The other workloads are only neighbours here, so their threads are not kept.
  void add(Snapshot snapshot) {
    for (auto& workload : snapshot.workloads) {
      if (covers(workload.id)) continue;
      for (auto& process : workload.processes) process.threads = std::vector<ThreadSample>();
    }
    snapshots_.push_back(std::move(snapshot));
  }

 private:
  std::vector<TaskId> workloads_;
  std::vector<Snapshot> snapshots_;
};

}  // namespace threadfit
