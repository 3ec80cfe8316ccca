#include "diagnosis/run/whole_run.hpp"

#include <algorithm>
#include <cmath>

#include "diagnosis/run/run_findings.hpp"

namespace threadfit {
namespace {

constexpr std::size_t most_hot_spots_in_a_phase = 3;

Phase phase_of(const Segment& segment, std::vector<Finding> findings) {
  const Average& average = segment.average;
  auto hot_spots = average.hot_spots();
  hot_spots.resize(std::min(hot_spots.size(), most_hot_spots_in_a_phase));
  return {.start = segment.start,
          .seconds = average.seconds(),
          .run_cpus = average.run_cpus(),
          .busy_threads = static_cast<int>(std::lround(average.busy_threads())),
          .time = average.time(),
          .findings = std::move(findings),
          .hot_spots = std::move(hot_spots)};
}

// The processes are those of its fullest moment, and the libraries all that it loaded.
void add_members(WorkloadReport& workload, std::span<const Part> parts) {
  double seconds = 0;
  workload.ranks.clear();
  for (const Part& part : parts) {
    const WorkloadReport& seen = part.observation->workload();
    seconds += part.seconds;
    blend(workload.ranks, seen.ranks, part.seconds / std::max(seconds, 1e-9));
    if (seen.pids.size() > workload.pids.size()) {
      workload.pids = seen.pids;
      workload.roles = seen.roles;
    }
    workload.threads = std::max(workload.threads, seen.threads);
    for (const auto& name : seen.runtimes) {
      if (!std::ranges::contains(workload.runtimes, name)) workload.runtimes.push_back(name);
    }
  }
}

// The mean of a figure, over the parts in which it is known.
template <class Figure>
std::optional<double> mean_of(std::span<const Part> parts, Figure Usage::* figure) {
  double sum = 0;
  double seconds = 0;
  for (const Part& part : parts) {
    const std::optional<double> value = part.observation->workload().usage.*figure;
    sum += value.value_or(0) * part.seconds;
    seconds += value ? part.seconds : 0;
  }
  return seconds > 0 ? std::optional(sum / seconds) : std::nullopt;
}

void add_usage(WorkloadReport& workload, std::span<const Part> parts, const Average& whole) {
  Usage& usage = workload.usage;
  usage.run_cpus = whole.run_cpus();
  usage.budget_cpus = whole.budget_cpus();
  usage.wait_cpus = mean_of(parts, &Usage::wait_cpus);
  usage.throttled_cpus = mean_of(parts, &Usage::throttled_cpus);
  usage.spin_share = mean_of(parts, &Usage::spin_share);
  usage.wasted_cpus = has_faults(workload.findings) ? mean_of(parts, &Usage::wasted_cpus).value_or(0) : 0;
}

// A rule counts as checked if it was for most of the run. Imports are over before much can be read.
void add_checks(WorkloadReport& workload, std::span<const Part> parts, double seconds) {
  std::map<std::string, std::pair<double, NotChecked>> unchecked;
  std::vector<std::string> checked;
  for (const Part& part : parts) {
    const WorkloadReport& seen = part.observation->workload();
    for (const NotChecked& skipped : seen.not_checked)
      unchecked.try_emplace(skipped.rule, 0, skipped).first->second.first += part.seconds;
    for (const auto& rule : seen.ruled_out) {
      if (!std::ranges::contains(checked, rule)) checked.push_back(rule);
    }
  }
  const auto is_raised = [&](const std::string& rule) {
    return std::ranges::contains(workload.findings, rule, &Finding::rule);
  };
  for (const auto& [rule, entry] : unchecked) {
    const bool is_listed = std::ranges::contains(workload.not_checked, rule, &NotChecked::rule);
    if (!is_listed && entry.first > seconds / 2) workload.not_checked.push_back(entry.second);
  }
  std::erase_if(workload.not_checked, [&](const NotChecked& skipped) { return is_raised(skipped.rule); });
  std::erase_if(checked, [&](const std::string& rule) {
    return is_raised(rule) || std::ranges::contains(workload.not_checked, rule, &NotChecked::rule);
  });
  workload.ruled_out = std::move(checked);
  workload.may_hide_faults = std::ranges::any_of(workload.not_checked, &NotChecked::may_hide_fault);
}

}  // namespace

Report report_whole_run(const Recording& recording, const std::map<int, Observation>& observations,
                        const RuleSettings& settings) {
  const auto parts = parts_of(recording, observations);
  const auto segments = find_phases(parts);
  RunFindings found = weigh_findings(recording.machine, parts, segments, settings);
  // What has no mean, such as the CPU map and the threads, comes from one observation.
  Report report = found.typical->report;
  WorkloadReport& workload = report.workloads.front();
  workload.findings = std::move(found.findings);
  workload.plan = std::move(found.plan);
  workload.usage.recommended_threads = found.recommended_threads;

  Average whole;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    workload.phases.push_back(phase_of(segments[i], std::move(found.by_phase[i])));
    whole.add(segments[i].average);
  }
  report.seconds = whole.seconds();
  const auto is_accounted = [](const Part& part) { return part.observation->workload().time.has_value(); };
  if (std::ranges::any_of(parts, is_accounted)) workload.time = whole.time();
  workload.kinds = whole.kinds();
  if (auto hot_spots = whole.hot_spots(); !hot_spots.empty()) workload.hot_spots = std::move(hot_spots);
  add_members(workload, parts);
  add_usage(workload, parts, whole);
  add_checks(workload, parts, whole.seconds());
  return report;
}

}  // namespace threadfit
