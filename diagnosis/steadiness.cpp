#include "diagnosis/steadiness.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/hot_spots/stacks_builder.hpp"
#include "diagnosis/plan/gain.hpp"

namespace threadfit {
namespace {

// A half of fewer snapshots says too little about threads' states to disagree.
constexpr std::size_t least_half_snapshots = 6;
// One second's estimate varies by about 1.12 times, so that of a fifth is taken to vary by 1.3. This is still a fault
// after two such errors.
constexpr double least_glaring_gain = least_warning_gain * 1.3 * 1.3;

std::map<TaskId, std::string> verdicts_of(const Report& report) {
  std::map<TaskId, std::string> verdicts;
  for (const auto& workload : report.workloads) {
    if (has_faults(workload.findings)) verdicts[workload.id] = workload.findings.front().rule;
  }
  return verdicts;
}

WorkloadSample* find_workload(Snapshot& snapshot, TaskId id) {
  const auto found = std::ranges::find(snapshot.workloads, id, &WorkloadSample::id);
  return found != snapshot.workloads.end() ? &*found : nullptr;
}

// A caller's share is of its process's stacks, so each profile that has stacks of that process counts by its length.
std::vector<Caller> callers_of_both(const Profile& first, const Profile& second) {
  std::map<Caller, double> seconds_in;
  std::map<int, double> seconds_by_pid;
  for (const Profile* profile : {&first, &second}) {
    std::set<int> pids;
    for (Caller caller : profile->callers) {
      if (pids.insert(caller.pid).second) seconds_by_pid[caller.pid] += profile->seconds;
      const double share = std::exchange(caller.share, 0);
      seconds_in[caller] += share * profile->seconds;
    }
  }
  std::vector<Caller> callers;
  for (const auto& [caller, seconds] : seconds_in) {
    callers.push_back(caller);
    callers.back().share = seconds > 0 ? std::min(1.0, seconds / seconds_by_pid[caller.pid]) : 0;
  }
  return callers;
}

// The later lines keep their indices. Returns the new index of each earlier one.
std::vector<int> add_stacks(WorkloadSample& later, const WorkloadSample& earlier) {
  if (!earlier.stacks) return {};
  StacksBuilder both;
  if (later.stacks) both.add(**later.stacks);
  auto indices = both.add(**earlier.stacks);
  later.stacks = std::make_shared<const Stacks>(both.stacks());
  return indices;
}

Profile with_lines_renumbered(Profile profile, const std::vector<int>& indices) {
  for (SampleSite& site : profile.sites) {
    for (const auto& [line, samples] : std::exchange(site.samples_by_line, {}))
      site.samples_by_line[indices.at(line)] += samples;
  }
  return profile;
}

void add_samples(WorkloadSample& later, const WorkloadSample& earlier) {
  const auto indices = add_stacks(later, earlier);
  if (!earlier.profile) return;
  const Profile first = with_lines_renumbered(**earlier.profile, indices);
  if (!later.profile) {
    later.profile = std::make_shared<const Profile>(first);
    return;
  }
  Profile both = **later.profile;
  both.callers = callers_of_both(first, both);
  both.seconds += first.seconds;
  both.sites.insert(both.sites.end(), first.sites.begin(), first.sites.end());
  if (both.births && first.births) {
    both.births->threads += first.births->threads;
    both.births->processes += first.births->processes;
    both.births->generated_code += first.births->generated_code;
  }
  later.profile = std::make_shared<const Profile>(std::move(both));
}

const Finding* leading_fault_with_gain(const WorkloadReport& workload) {
  return has_faults(workload.findings) && workload.findings.front().speedup ? &workload.findings.front() : nullptr;
}

bool may_have_critical_fault(const WorkloadReport& workload) {
  const Finding* fault = leading_fault_with_gain(workload);
  return fault != nullptr && severity_of(fault->speedup->high) == Severity::critical;
}

bool has_glaring_fault(const WorkloadReport& workload) {
  const Finding* fault = leading_fault_with_gain(workload);
  return fault != nullptr && fault->confidence == Confidence::sure &&
         (fault->severity == Severity::critical || midpoint(*fault->speedup) >= least_glaring_gain);
}

}  // namespace

bool is_in_doubt(const WorkloadReport& workload) {
  return workload.is_close_call && !has_glaring_fault(workload);
}

bool is_steady(const Recording& recording) {
  const auto& snapshots = recording.snapshots;
  const Report whole = diagnose(recording.machine, snapshots, {});
  if (std::ranges::any_of(whole.workloads, is_in_doubt)) return false;
  const std::size_t middle = snapshots.size() / 2;
  if (middle < least_half_snapshots) return true;

  // Only the last snapshot has the samples and the GPUs' readings, which cover both halves.
  std::vector<Snapshot> first(snapshots.begin(), snapshots.begin() + static_cast<long>(middle) + 1);
  first.back().gpus = snapshots.back().gpus;
  for (const auto& workload : snapshots.back().workloads) {
    if (auto* earlier = find_workload(first.back(), workload.id)) earlier->profile = workload.profile;
  }
  const auto verdicts = verdicts_of(whole);
  return verdicts == verdicts_of(diagnose(recording.machine, first, {})) &&
         verdicts == verdicts_of(diagnose(recording.machine, std::span(snapshots).subspan(middle), {}));
}

bool is_glaring(const Machine& machine, std::span<const Snapshot> snapshots, bool needs_proof) {
  const auto workloads = diagnose(machine, snapshots, {}).workloads;
  return !workloads.empty() &&
         std::ranges::all_of(workloads, needs_proof ? has_glaring_fault : may_have_critical_fault);
}

bool prolong(Recording& recording, Recording later) {
  auto& workloads = recording.snapshots.back().workloads;
  Snapshot& last = later.snapshots.back();
  const auto lives_on = [&](const WorkloadSample& workload) { return find_workload(last, workload.id) != nullptr; };
  if (later.snapshots.size() < 2 || !std::ranges::all_of(workloads, lives_on)) return false;
  for (WorkloadSample& workload : workloads) {
    add_samples(*find_workload(last, workload.id), workload);
    workload.profile = {};
    workload.stacks = {};
  }
  std::ranges::move(later.snapshots, std::back_inserter(recording.snapshots));
  recording.was_prolonged = true;
  return true;
}

}  // namespace threadfit
