#pragma once

#include <future>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "model/recorded/snapshot.hpp"
#include "model/settings/settings.hpp"
#include "monitor/background.hpp"
#include "monitor/line_timeline.hpp"
#include "probes/sampling/profiler.hpp"

namespace threadfit {

// Takes bursts of instruction samples in the background, and keeps each workload's latest.
class Profiles {
 public:
  void enable(bool enabled) { enabled_ = enabled; }

  struct BurstOptions {
    double seconds = 0;
    std::stop_token stop;
    SocketSettings socket{.path = ""};  // of a daemon that may be asked to take the burst
    bool is_hurried = false;            // it starts at once, whatever the earlier ones are still doing
  };

  // Starts one burst on these workloads of `now`, favouring the threads that have run since `before`.
  void start(const Snapshot& before, const Snapshot& now, std::span<const TaskId> workloads,
             const BurstOptions& options);

  // Puts each workload's latest profile, or why it has none, into the snapshot. Waits at most this long for bursts.
  // A workload that has a timeline gets its samples joined to its Python lines.
  void attach(Snapshot& snapshot, double wait_seconds, const std::map<TaskId, LineTimeline>& timelines = {});

  // Notes why a workload that has never been sampled is not going to be.
  void pass_over(TaskId workload);

  bool is_sampling(TaskId workload) const;
  bool is_sampling() const { return !bursts_.empty(); }
  double cpu_seconds() const { return background_.cpu_seconds() + hurried_.cpu_seconds(); }

 private:
  struct Burst {
    std::vector<TaskId> workloads;
    std::future<std::vector<Reading<TimedProfile>>> profiles;
  };

  bool enabled_ = true;
  Background background_{2};
  Background hurried_{2};
  std::vector<Burst> bursts_;
  std::map<TaskId, Reading<std::shared_ptr<const Profile>>> latest_;
};

}  // namespace threadfit
