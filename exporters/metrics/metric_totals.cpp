#include "exporters/metrics/metric_totals.hpp"

#include <algorithm>
#include <functional>

namespace threadfit {
namespace {

void accumulate(WorkloadTotals& totals, const Usage& usage, double seconds) {
  const auto add = [seconds](std::optional<double>& total, std::optional<double> rate) {
    if (rate) total = total.value_or(0) + std::max(0.0, *rate) * seconds;
  };
  add(totals.run_seconds, usage.run_cpus);
  add(totals.wait_seconds, usage.wait_cpus);
  add(totals.throttled_seconds, usage.throttled_cpus);
  add(totals.wasted_seconds, usage.wasted_cpus);
  if (usage.spin_share) add(totals.spin_seconds, *usage.spin_share * usage.run_cpus);
  for (const auto& [event, rate] : usage.events_per_second) totals.events[event] += std::max(0.0, rate) * seconds;
}

constexpr std::string_view overflow_label = "other";

// Two series with the same labels would spoil a whole scrape, so a job called "other" becomes "other#1". That label is
// free, as jobs of one name are numbered from #2. A job that really is called "other#1" gets a further "#1".
std::string label_of(const std::string& name) {
  return name == overflow_label || name.starts_with("other#1") ? name + "#1" : name;
}

}  // namespace

void MetricTotals::add(const Report& report, double seconds, int max_workloads) {
  std::vector<const WorkloadReport*> ranked;
  ranked.reserve(report.workloads.size());
  for (const auto& workload : report.workloads) ranked.push_back(&workload);
  if (std::ssize(ranked) > max_workloads) {
    // Faults first, then CPU use. A job that has its own series counts double, so that jobs of about the same size do
    // not swap series back and forth.
    std::ranges::stable_sort(ranked, std::greater<>(), [&](const WorkloadReport* workload) {
      const double cpus = workload->usage.run_cpus;
      return std::pair(has_faults(workload->findings), named_.contains(workload->id) ? 2 * cpus + 0.1 : cpus);
    });
  }
  std::map<TaskId, WorkloadTotals> named;
  for (const auto* workload : ranked) {
    const bool fits = std::ssize(named) < max_workloads;
    if (fits) named.insert(named_.extract(workload->id));
    WorkloadTotals& totals = fits ? named[workload->id] : overflow_;
    accumulate(totals, workload->usage, std::max(0.0, seconds));
    if (!fits || !workload->lifetime) continue;
    totals.run_seconds = workload->lifetime->cpu_seconds;
    totals.wasted_seconds = workload->lifetime->wasted_cpu_seconds;
  }
  named_ = std::move(named);
  owners_.add(report, std::max(0.0, seconds));
}

std::vector<WorkloadGroup> MetricTotals::groups(const Report& report) const {
  std::vector<WorkloadGroup> groups;
  WorkloadGroup overflow{.label = std::string(overflow_label), .totals = &overflow_, .is_overflow = true};
  for (const auto& workload : report.workloads) {
    const auto named = named_.find(workload.id);
    if (named == named_.end()) {
      overflow.members.push_back(&workload);
    } else {
      groups.push_back({label_of(workload.name), {&workload}, &named->second});
    }
  }
  if (!overflow.members.empty()) groups.push_back(std::move(overflow));
  return groups;
}

}  // namespace threadfit
