#include "diagnosis/tracker.hpp"

#include <algorithm>
#include <utility>

#include "diagnosis/rules/rule.hpp"

namespace threadfit {
namespace {

int level_of(const Finding* finding) {
  return finding != nullptr ? 1 + static_cast<int>(finding->severity) : 0;
}

int level_of(const std::optional<Finding>& finding) {
  return level_of(finding ? &*finding : nullptr);
}

bool is_fault(int level) {
  return level > 1 + static_cast<int>(Severity::note);
}

}  // namespace

void Tracker::advance(RuleState& state, const Finding* seen) const {
  const int raised = level_of(state.raised);
  const int level = level_of(seen);
  if (level != raised) {
    // Windows that waver between warning and critical still agree that there is a fault.
    const bool continues = (level > raised) == (state.level > raised) && is_fault(level) == is_fault(state.level);
    state.streak = continues ? state.streak + 1 : 1;
    state.level = level;
    if (state.streak < (level > raised ? hysteresis_.windows_to_raise : hysteresis_.windows_to_clear)) return;
  }
  state = {.raised = seen != nullptr ? std::optional(*seen) : std::nullopt, .level = level};
}

void Tracker::apply(WorkloadState& state, WorkloadReport& workload) const {
  for (const auto& finding : workload.findings) state.rules.try_emplace(finding.rule);
  // A new name is a new program, by exec or as a script's next step. It answers only for what is seen in it.
  const bool renamed = std::exchange(state.name, workload.name) != workload.name;
  std::vector<Finding> holding;
  bool agrees = true;
  bool shows_a_raised_fault = false;
  for (auto& [rule, rule_state] : state.rules) {
    const auto found = std::ranges::find(workload.findings, rule, &Finding::rule);
    const Finding* seen = found != workload.findings.end() ? &*found : nullptr;
    const bool checked = std::ranges::find(workload.not_checked, rule, &NotChecked::rule) == workload.not_checked.end();
    if (checked) advance(rule_state, seen);
    if (renamed && seen == nullptr) rule_state = {};
    const auto& raised = rule_state.raised;
    agrees = agrees && is_fault(level_of(seen)) == is_fault(level_of(raised));
    shows_a_raised_fault |= is_fault(level_of(seen)) && is_fault(level_of(raised));
    if (!raised) continue;
    holding.push_back(*raised);
    std::erase(workload.ruled_out, rule);
  }
  std::erase_if(state.rules, [](const auto& row) { return !row.second.raised && row.second.streak == 0; });
  sort_findings(holding);
  // A plan also mends faults that are not raised yet, so it waits for them unless there is no other.
  if (agrees || (shows_a_raised_fault && state.plan.empty())) state.plan = workload.plan;
  if (!shows_a_raised_fault) workload.usage.wasted_cpus = 0;
  workload.findings = std::move(holding);
  workload.plan = has_faults(workload.findings) ? state.plan : LaunchPlan{};
}

void Tracker::apply(Report& report) {
  std::map<TaskId, WorkloadState> alive;
  for (auto& workload : report.workloads) {
    alive.insert(workloads_.extract(workload.id));
    apply(alive[workload.id], workload);
  }
  workloads_ = std::move(alive);
}

bool Tracker::is_unsettled(TaskId workload) const {
  const auto found = workloads_.find(workload);
  return found != workloads_.end() && std::ranges::any_of(found->second.rules, [](const auto& row) {
           const RuleState& state = row.second;
           return state.streak > 0 && is_fault(state.level) != is_fault(level_of(state.raised));
         });
}

}  // namespace threadfit
