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

std::string job_key(const WorkloadReport& workload) {
  const Identity& identity = workload.identity;
  return identity.job.empty() ? std::string(plain_name(workload.name))
                              : fmt::format("job {} of {}", identity.job, identity.uid.value_or(-1));
}

// Ranks can run different programs, and one that died at once shows no job. So where each node has one workload, only
// a scheduler's ids can tell two jobs apart.
bool are_of_one_job(const std::vector<Report>& reports) {
  std::set<std::string> ids;
  for (const Report& report : reports) {
    if (report.workloads.size() > 1) return false;
    for (const WorkloadReport& workload : report.workloads) ids.insert(workload.identity.job);
  }
  ids.erase("");
  return ids.size() <= 1;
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
  const bool is_one_job = are_of_one_job(reports);
  std::map<std::string, Group<Member>> jobs;
  for (Report& report : reports) {
    for (WorkloadReport& workload : report.workloads) {
      auto& job = jobs[is_one_job ? "" : job_key(workload)];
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
  parts.reserve(members.size());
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
  if (steps.empty()) return;
  // Steps run at other times or do other work. But mpirun starts the first node's ranks in the batch script's step.
  auto [members, hosts, cpu_use] = widest(steps);
  const JobRecord& first = *members.front();
  for (JobRecord& job : list.jobs) {
    const double shared_seconds = std::min(job.end_time, first.end_time) - std::max(job.start_time, first.start_time);
    if (shared_seconds > first.seconds() / 2 && hosts.insert(job.host).second) members.push_back(&job);
  }
  if (hosts.size() < 2) return;
  std::vector<NodePart> parts;
  parts.reserve(members.size());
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
