#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/report.hpp"
#include "model/settings/settings.hpp"

namespace threadfit {

// Hysteresis for continuous watching, so that start-up and short phases do not make findings flap.
class Tracker {
 public:
  void configure(Hysteresis hysteresis) { hysteresis_ = hysteresis; }

  // Replaces each workload's findings with those that hold. A rule that was not checked keeps its state. CPUs count
  // as wasted only under a fault that holds.
  void apply(Report& report);

  // The same for workloads whose windows end at different times, which must then be forgotten one by one.
  void apply(WorkloadReport& workload) { apply(workloads_[workload.id], workload); }
  void forget(TaskId workload) { workloads_.erase(workload); }

  // Whether a finding is on its way to being raised or cleared.
  bool is_unsettled(TaskId workload) const;

 private:
  struct RuleState {
    std::optional<Finding> raised;
    int streak = 0;  // windows in a row that disagree with `raised`
    int level = 0;   // what those windows said: see `level_of`
  };
  struct WorkloadState {
    std::string name;
    std::map<std::string, RuleState> rules;
    LaunchPlan plan;  // from the last window that agreed with the raised findings
  };

  void advance(RuleState& state, const Finding* seen) const;
  void apply(WorkloadState& state, WorkloadReport& workload) const;

  Hysteresis hysteresis_;
  std::map<TaskId, WorkloadState> workloads_;
};

}  // namespace threadfit
