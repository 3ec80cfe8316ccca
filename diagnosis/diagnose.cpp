#include "diagnosis/diagnose.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "diagnosis/facts/disturbance.hpp"
#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/resources/isa.hpp"
#include "diagnosis/facts/resources/placement.hpp"
#include "diagnosis/facts/structure/ranks.hpp"
#include "diagnosis/facts/time_shares.hpp"
#include "diagnosis/facts/usage.hpp"
#include "diagnosis/hot_spots/blame.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/planner.hpp"
#include "diagnosis/rules/gpu_context.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/workloads/allotment.hpp"
#include "diagnosis/workloads/identity.hpp"

namespace threadfit {
namespace {

struct Results {
  std::vector<Verdict> verdicts;
  std::vector<std::string> ruled_out;
  std::vector<NotChecked> not_checked;
  bool may_hide_faults = false;
  bool is_close_call = false;

  void add(const Rule& rule, Outcome outcome) {
    const std::string id(rule.text.rule);
    if (auto* verdict = std::get_if<Verdict>(&outcome)) {
      verdict->finding.rule = id;
      is_close_call |= verdict->is_close;
      verdicts.push_back(std::move(*verdict));
    } else if (const auto* missing = std::get_if<Missing>(&outcome)) {
      not_checked.push_back({id, missing->reason, !rule.only_notes});
      may_hide_faults |= !rule.only_notes;
    } else if (const auto* clear = std::get_if<Clear>(&outcome)) {
      is_close_call |= clear->is_close;
      ruled_out.push_back(id);
    }
  }

  std::vector<Finding> findings() const {
    std::vector<Finding> sorted;
    sorted.reserve(verdicts.size());
    for (const auto& verdict : verdicts) sorted.push_back(verdict.finding);
    sort_findings(sorted);
    return sorted;
  }
};

void apply_threshold(Outcome& outcome, const RuleSetting& setting) {
  auto* verdict = std::get_if<Verdict>(&outcome);
  if (verdict == nullptr || !setting.min_gain || !verdict->finding.speedup) return;
  if (midpoint(*verdict->finding.speedup) < *setting.min_gain) verdict->finding.severity = Severity::note;
}

// `run` gives a rule's outcome, or nothing if the rule is about something else.
template <class Run>
Results check_rules(const RuleSettings& settings, Run run) {
  Results results;
  for (const Rule& rule : rules()) {
    const auto found = settings.find(rule.text.rule);
    const RuleSetting setting = found != settings.end() ? found->second : RuleSetting{};
    auto outcome = setting.enabled ? run(rule) : std::nullopt;
    if (!outcome) continue;
    apply_threshold(*outcome, setting);
    results.add(rule, std::move(*outcome));
  }
  return results;
}

std::vector<std::string> runtime_names(const WorkloadWindow& workload) {
  std::vector<std::string> names;
  for (const Runtime& runtime : runtimes()) {
    const auto loads_it = [&](const ProcessWindow& process) { return loaded(process, runtime.id) != nullptr; };
    if (runtime.kind == Kind::support || std::ranges::contains(names, runtime.name)) continue;
    if (std::ranges::any_of(workload.processes, loads_it)) names.emplace_back(runtime.name);
  }
  return names;
}

WorkloadReport diagnose_workload(const Facts& facts, const RuleSettings& settings) {
  const auto disturbance = find_disturbance(facts);
  bool idle_gpu_is_explained = false;
  Results results = check_rules(settings, [&](const Rule& rule) -> std::optional<Outcome> {
    const bool about_gpus = rule.with_gpu == WithGpu::always;
    if (rule.check == nullptr || (about_gpus && facts.gpu && !*facts.gpu)) return std::nullopt;
    if (disturbance) return *disturbance;
    if (facts.is_idle() && !rule.checks_idle_jobs) return Clear{};
    if (rule.is_last_resort && idle_gpu_is_explained) return DoesNotApply{};
    Outcome outcome = in_gpu_context(rule.check(facts), rule, facts);
    idle_gpu_is_explained |= explains_idle_gpu(rule, outcome);
    return outcome;
  });
  const Plan plan = make_plan(facts, results.verdicts);
  WorkloadReport report{.id = facts.workload.id,
                        .name = facts.workload.name,
                        .launch = facts.launch,
                        .identity = find_identity(facts.workload),
                        .runtimes = runtime_names(facts.workload),
                        .placement = classify_placement(facts),
                        .usage = usage_of(facts),
                        .busy = busy_threads_of(facts.workload),
                        .plan = plan.launch};
  for (const auto& process : facts.workload.processes) {
    if (process.thread_count == 0) continue;
    report.pids.push_back(process.pid);
    report.roles.push_back(facts.role_of(process));
    report.threads += process.thread_count;
  }
  if (facts.gpu && *facts.gpu) report.gpus = (*facts.gpu)->each;
  if (!disturbance) {
    report.time = shares_of_budget(facts);
    report.ranks = find_rank_loads(facts);
    report.kinds = shares_by_kind(facts);
  }
  report.findings = results.findings();
  const HotSpots spots(facts);
  report.hot_spots = spots.largest();
  for (Finding& finding : report.findings) finding.hot_spot = find_blamed_spot(finding, facts, spots);
  report.usage.wasted_cpus = wasted_cpus(facts, report.findings);
  report.usage.recommended_threads = plan.threads;
  report.ruled_out = std::move(results.ruled_out);
  report.not_checked = std::move(results.not_checked);
  report.may_hide_faults = results.may_hide_faults;
  report.is_close_call = results.is_close_call;
  return report;
}

// Only the length and the CPUs' loads.
Window make_host_window(std::span<const Snapshot> snapshots) {
  const auto host_of = [](const Snapshot& whole) { return Snapshot{.time = whole.time, .cpus = whole.cpus}; };
  return make_window(std::array{host_of(snapshots.front()), host_of(snapshots.back())});
}

}  // namespace

HostReport diagnose_host(const Machine& machine, const RuleSettings& settings) {
  Results results = check_rules(settings, [&](const Rule& rule) {
    return rule.check_host != nullptr ? std::optional(rule.check_host(machine)) : std::nullopt;
  });
  for (Verdict& verdict : results.verdicts)
    verdict.finding.fix = fmt::format("{}", fmt::join(verdict.intent.manual, "; "));
  return {.machine = machine,
          .isa = machine.processor ? summarise_isa(*machine.processor) : IsaSummary{"unknown"},
          .findings = results.findings(),
          .not_checked = std::move(results.not_checked)};
}

Report diagnose(const Machine& machine, std::span<const Snapshot> snapshots, const RuleSettings& settings,
                const std::function<bool(TaskId)>& is_wanted) {
  const bool needs_workloads = !is_wanted || snapshots.empty() ||
                               std::ranges::any_of(snapshots.back().workloads, is_wanted, &WorkloadSample::id);
  const Window window = needs_workloads ? make_window(snapshots) : make_host_window(snapshots);
  Report report{.host = diagnose_host(machine, settings), .seconds = window.seconds};
  if (window.cpus) {
    for (const auto& [cpu, load] : *window.cpus) report.cpu_loads[cpu] = load.busy();
  }
  for (const auto& workload : window.workloads) {
    if (is_wanted && !is_wanted(workload.id)) continue;
    report.workloads.push_back(diagnose_workload(gather_facts(machine, window, workload), settings));
  }
  find_allotments(report.workloads, window, machine.topology.all());
  return report;
}

}  // namespace threadfit
