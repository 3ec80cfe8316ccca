#include "diagnosis/nodes/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "diagnosis/nodes/slow_node.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// A job's steps run at other times or do other work, so each is compared alone.
std::string job_key(const WorkloadReport& workload, bool is_alone) {
  const Identity& identity = workload.identity;
  if (!identity.job.empty())
    return fmt::format("job {}.{} of {}", identity.job, identity.slurm_step, identity.uid.value_or(-1));
  return is_alone ? "" : std::string(plain_name(workload.name));
}

template <class Item>
struct Group {
  std::vector<Item> members;
  std::set<std::string_view> hosts;
  double cpu_use = 0;

  auto size() const { return std::tuple(hosts.size(), cpu_use); }
};

template <class Item>
const Group<Item>& widest(const std::map<std::string, Group<Item>>& groups) {
  return std::ranges::max_element(groups, {}, [](const auto& row) { return row.second.size(); })->second;
}

NodePart part_of(const JobRecord& job) {
  const JobFinding* fault = job.diagnosis.main_fault();
  return {job.host, job.scheduler, job.diagnosis.ranks, job.use.cpu_seconds / std::max(job.seconds(), 1e-3),
          fault != nullptr ? std::optional(fault->as_finding()) : std::nullopt};
}

}  // namespace

Report merge_reports(std::vector<Report> reports) {
  using Member = std::pair<Report*, WorkloadReport*>;
  // Ranks can run different programs, so names count only where a node has several workloads.
  const bool are_alone = std::ranges::all_of(reports, [](const Report& each) { return each.workloads.size() <= 1; });
  std::map<std::string, Group<Member>> jobs;
  for (Report& report : reports) {
    for (WorkloadReport& workload : report.workloads) {
      auto& job = jobs[job_key(workload, are_alone)];
      job.members.emplace_back(&report, &workload);
      job.hosts.insert(report.origin.host);
      job.cpu_use += workload.usage.run_cpus;
    }
  }
  if (jobs.empty()) return std::move(reports.front());
  const auto& members = widest(jobs).members;
  if (jobs.size() > 1 && members.front().first == members.back().first)
    throw InputError("the recordings have no job in common; replay them one by one");

  std::vector<NodePart> parts;
  for (const auto& [report, workload] : members) {
    parts.push_back({report->origin.host, workload->identity.scheduler, workload->ranks, workload->usage.run_cpus,
                     has_faults(workload->findings) ? std::optional(workload->findings.front()) : std::nullopt});
  }
  NodeComparison comparison = compare_nodes(parts);
  // Where a rank failed, that matters more than speed.
  const auto failed =
      std::ranges::find_if(members, [](Member each) { return each.second->exit_status.value_or(0) != 0; });
  const bool leader_failed = members[comparison.leading_part].second->exit_status.value_or(0) != 0;
  const auto [report, leading] = failed == members.end() || leader_failed ? members[comparison.leading_part] : *failed;
  WorkloadReport workload = std::move(*leading);
  if (comparison.finding) {
    std::erase(workload.ruled_out, comparison.finding->rule);
    std::erase_if(workload.not_checked, [&](const NotChecked& each) { return each.rule == comparison.finding->rule; });
    std::erase_if(workload.findings, [&](const Finding& each) { return each.rule == comparison.finding->rule; });
    workload.findings.insert(workload.findings.begin(), std::move(*comparison.finding));
  }
  report->workloads = {std::move(workload)};
  report->nodes = std::move(comparison.nodes);
  return std::move(*report);
}

void compare_records(JobList& list) {
  std::map<std::string, Group<JobRecord*>> steps;
  for (JobRecord& job : list.jobs) {
    auto& step = steps[job.job + '.' + job.step];
    step.members.push_back(&job);
    step.hosts.insert(job.host);
    step.cpu_use += job.use.cpu_seconds;
  }
  if (steps.empty() || widest(steps).hosts.size() < 2) return;
  const auto& members = widest(steps).members;
  std::vector<NodePart> parts;
  for (const JobRecord* job : members) parts.push_back(part_of(*job));
  NodeComparison comparison = compare_nodes(parts);
  JobRecord& leading = *members[comparison.leading_part];
  if (comparison.finding) {
    auto& findings = leading.diagnosis.findings;
    std::erase_if(findings, [&](const JobFinding& each) { return each.rule == comparison.finding->rule; });
    findings.insert(findings.begin(), JobFinding::of(*comparison.finding));
  }
  list.nodes = std::move(comparison.nodes);
  std::rotate(list.jobs.data(), &leading, &leading + 1);
}

}  // namespace threadfit
