#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "exporters/metrics/owner_totals.hpp"
#include "model/report.hpp"

namespace threadfit {

// The values of the `_total` metrics. They come from a workload's lifetime, or are its rates summed over time,
// so they only grow, whatever threads come and go. A total that has never been known is absent.
struct WorkloadTotals {
  std::optional<double> run_seconds;
  std::optional<double> wait_seconds;
  std::optional<double> throttled_seconds;
  std::optional<double> spin_seconds;
  std::optional<double> wasted_seconds;
  std::map<std::string, double> events;
};

// The workloads behind one value of the label `workload`: one job, or all those beyond `max_workloads`.
struct WorkloadGroup {
  std::string label;
  std::vector<const WorkloadReport*> members;
  const WorkloadTotals* totals = nullptr;
  bool is_overflow = false;
};

// What the metrics remember between reports: counters, and which workloads have series of their own.
class MetricTotals {
 public:
  // `seconds` have passed since the last report. Workloads beyond `max_workloads` are summed under the label "other".
  void add(const Report& report, double seconds, int max_workloads);

  // `report` must be the one that was added last. The groups point into it and into this object.
  std::vector<WorkloadGroup> groups(const Report& report) const;

  const OwnerTotals& owners() const { return owners_; }

 private:
  std::map<TaskId, WorkloadTotals> named_;
  WorkloadTotals overflow_;
  OwnerTotals owners_;
};

}  // namespace threadfit
