#include "monitor/lifetime/lifetimes.hpp"

#include <algorithm>
#include <cmath>

#include "model/health.hpp"

namespace threadfit {
namespace {

// A workload can be found a while after it began, when others of its allocation have been charged for that time.
constexpr double holder_memory_seconds = 600;

void add_to(std::optional<double>& total, double amount) {
  total = total.value_or(0) + amount;
}

bool is_raised(const WorkloadReport& workload, const std::string& rule) {
  return std::ranges::contains(workload.findings, rule, &Finding::rule);
}

}  // namespace

void Lifetimes::judge(const WorkloadReport& window) {
  const Usage& usage = window.usage;
  Judgement next{.wasted_share = usage.run_cpus > 0 ? std::min(1.0, usage.wasted_cpus / usage.run_cpus) : 0,
                 .run_cpus = usage.run_cpus,
                 .is_known = health_of(window) != Health::unjudged};
  for (const Finding& finding : window.findings) {
    next.rules.push_back(finding.rule);
    if (finding.severity > Severity::note) next.faults.push_back(finding.rule);
  }
  for (const NotChecked& skipped : window.not_checked) next.not_checked.push_back(skipped.rule);
  jobs_[window.id].next = std::move(next);
}

// Nothing is charged for a finding until it is raised, and then all that it has cost since it was first seen.
void Lifetimes::charge_findings(Job& job, const WorkloadReport& workload) {
  Lifetime& life = job.life;
  // A fault that a window could not check stays raised, and goes on costing what it did.
  const auto stays_raised = [&](const std::string& rule) {
    return is_raised(workload, rule) && std::ranges::contains(job.next->not_checked, rule);
  };
  if (job.next && (!job.next->faults.empty() || std::ranges::none_of(job.last.faults, stays_raised))) {
    job.last = std::move(*job.next);
  }
  job.next.reset();
  const Judgement& verdict = job.last;
  const double seconds = job.until - std::exchange(job.judged_until, job.until);
  double cpu_seconds = life.cpu_seconds - std::exchange(job.judged_cpu_seconds, life.cpu_seconds);
  // The first window says nothing of what the job did long before we saw it.
  if (!std::exchange(job.was_judged, true)) cpu_seconds = std::min(cpu_seconds, verdict.run_cpus * seconds);
  if (!verdict.is_known) return;

  job.pending_waste = verdict.faults.empty() ? 0 : job.pending_waste + verdict.wasted_share * cpu_seconds;
  const auto raised = [&](const std::string& rule) {
    const auto found = std::ranges::find(workload.findings, rule, &Finding::rule);
    return found != workload.findings.end() && found->severity > Severity::note;
  };
  add_to(life.wasted_cpu_seconds,
         std::ranges::any_of(verdict.faults, raised) ? std::exchange(job.pending_waste, 0) : 0);

  auto pending = std::exchange(job.pending_seconds, {});
  for (const auto& rule : verdict.rules) {
    (is_raised(workload, rule) ? life.seconds_by_rule : job.pending_seconds)[rule] += pending[rule] + seconds;
  }
}

// Each has what it used, and of the rest a part that goes by how long it was there.
void Lifetimes::share_allocation(std::span<const Sharer> sharers, double& charged_until) {
  double from = INFINITY;
  double until = 0;
  double cpus = 0;
  double used = 0;
  double presence = 0;
  for (const auto& [job, its_cpus] : sharers) {
    from = std::min(from, job->allotted_until);
    until = std::max(until, job->until);
    cpus = std::max(cpus, its_cpus);
    used += job->life.cpu_seconds - job->allotted_cpu_seconds;
    presence += job->until - job->allotted_until;
  }
  const double allocated = cpus * std::max(0.0, until - std::max(from, charged_until));
  const double idle = std::max(0.0, allocated - used);
  charged_until = std::max(charged_until, until);
  for (const auto& [job, its_cpus] : sharers) {
    const double its_used = job->life.cpu_seconds - std::exchange(job->allotted_cpu_seconds, job->life.cpu_seconds);
    const double its_seconds = job->until - std::exchange(job->allotted_until, job->until);
    const double its_idle = presence > 0 ? idle * its_seconds / presence : 0;
    add_to(job->life.idle_cpu_seconds, its_idle);
    add_to(job->life.allocated_cpu_seconds, its_idle + (used > allocated ? its_used * allocated / used : its_used));
  }
}

Lifetimes::Job& Lifetimes::advance(const WorkloadReport& workload, const MeteredUse& use, double boot_unix_seconds) {
  Job& job = jobs_[workload.id];
  Lifetime& life = job.life;
  if (job.until == 0) {
    life.start_unix_seconds = boot_unix_seconds + use.began_at;
    job.allotted_until = use.began_at;
    job.until = job.judged_until = use.watched_from;
  }
  const double seconds = std::max(0.0, use.until - job.until);
  job.until += seconds;
  life.seconds = job.until - use.began_at;
  life.watched_seconds += seconds;
  life.cpu_seconds = use.cpu_seconds;
  if (use.peak_memory_bytes > 0) life.peak_memory_bytes = use.peak_memory_bytes;
  for (const GpuUsage& gpu : workload.gpus) {
    add_to(life.gpu_seconds, seconds);
    add_to(life.gpu_busy_seconds, gpu.busy_share * seconds);
  }
  // An allocation that is found in its first windows was there from the start, but one that has gone is not owed later.
  if (!workload.allotment && job.was_judged) {
    job.allotted_until = job.until;
    job.allotted_cpu_seconds = life.cpu_seconds;
  }
  return job;
}

void Lifetimes::fill(Report& report, const std::map<TaskId, MeteredUse>& uses, double boot_unix_seconds) {
  std::map<std::string, std::vector<Sharer>> sharers;
  double now = 0;
  for (const auto* workloads : {&report.workloads, &report.ended}) {
    for (const WorkloadReport& workload : *workloads) {
      Job& job = advance(workload, uses.at(workload.id), boot_unix_seconds);
      if (job.next || workloads == &report.ended) charge_findings(job, workload);
      if (workload.allotment) sharers[workload.allotment->holder].push_back({&job, workload.allotment->cpus});
      now = std::max(now, job.until);
    }
  }
  for (const auto& [holder, its_sharers] : sharers) share_allocation(its_sharers, charged_until_[holder]);
  std::erase_if(charged_until_, [&](const auto& row) { return row.second < now - holder_memory_seconds; });
  for (WorkloadReport& workload : report.workloads) workload.lifetime = jobs_.at(workload.id).life;
  for (WorkloadReport& workload : report.ended) workload.lifetime = std::move(jobs_.extract(workload.id).mapped().life);
}

}  // namespace threadfit
