#include "diagnosis/workloads/allotment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/workloads/identity.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// What the cgroups of a workload's working processes confine it to.
struct Confinement {
  CpuSet cpuset;  // empty if any of them has the whole host
  std::optional<Allotment> quota;
};

// A quota on a systemd slice caps all of a user's sessions or all pods, and sets nothing aside for one job.
const QuotaWindow* own_quota(const CgroupWindow& cgroup) {
  const QuotaWindow* tightest = nullptr;
  if (!cgroup.quotas) return nullptr;
  for (const QuotaWindow& quota : *cgroup.quotas) {
    if (!quota.path.ends_with(".slice") && (tightest == nullptr || quota.cpus < tightest->cpus)) tightest = &quota;
  }
  return tightest;
}

Confinement confinement_of(const WorkloadWindow& workload, const Window& window, const CpuSet& host_cpus) {
  Confinement confinement;
  std::map<std::string, double> quotas;  // workers can each have their own
  bool all_have_quotas = true;
  const CgroupKey* last = nullptr;
  for (const auto* process : working_processes(workload)) {
    if (last != nullptr && *last == process->cgroup) continue;
    last = &process->cgroup;
    const auto cgroup = window.cgroups.find(process->cgroup);
    if (cgroup == window.cgroups.end()) continue;
    confinement.cpuset |= cgroup->second.cpuset.value_or(host_cpus) & host_cpus;
    const QuotaWindow* quota = own_quota(cgroup->second);
    all_have_quotas &= quota != nullptr;
    if (quota != nullptr) quotas[quota->path] = quota->cpus;
  }
  if (all_have_quotas && !quotas.empty()) {
    confinement.quota = {"quota " + quotas.begin()->first};
    for (const auto& [path, cpus] : quotas) confinement.quota->cpus += cpus;
    confinement.quota->cpus = std::min<double>(confinement.quota->cpus, host_cpus.size());
  }
  if (confinement.cpuset.contains(host_cpus)) confinement.cpuset = {};
  return confinement;
}

// The count is the job's own word, so it is held to what the host and the job's cgroups could give.
std::optional<double> cpus_of_batch_job(const Launcher& scheduler, const WorkloadWindow& workload,
                                        const Confinement& confinement, const CpuSet& host_cpus) {
  if (!confinement.cpuset.empty()) return confinement.cpuset.size();
  if (confinement.quota) return confinement.quota->cpus;
  const auto cpus = parse_number<int>(job_variable(workload, scheduler.cpus_variable).value_or(""));
  if (cpus > 0) return std::min(*cpus, host_cpus.size());
  return std::nullopt;
}

// Pods without CPUs of their own all share one cpuset, and so does everything in a slice.
std::optional<Allotment> allotment_by_cgroup(const Identity& identity, const Confinement& confinement) {
  const bool is_common =
      matches(identity.cgroup, "*kubepods*") || (identity.container.empty() && matches(identity.cgroup, "*.slice/*"));
  const auto cpus = static_cast<double>(confinement.cpuset.size());
  if (cpus == 0 || is_common || (confinement.quota && confinement.quota->cpus <= cpus)) return confinement.quota;
  return Allotment{"cpuset " + confinement.cpuset.to_string(), cpus};
}

}  // namespace

void find_allotments(std::vector<WorkloadReport>& reports, const Window& window, const CpuSet& host_cpus) {
  std::map<TaskId, const WorkloadWindow*> workloads;
  for (const auto& workload : window.workloads) workloads[workload.id] = &workload;
  const CpuSet usable = window.default_affinity.empty() ? host_cpus : window.default_affinity;
  std::map<std::string, CpuSet> cpus_of_steps;
  for (WorkloadReport& report : reports) {
    const WorkloadWindow& workload = *workloads.at(report.id);
    Confinement confinement = confinement_of(workload, window, host_cpus);
    if (confinement.cpuset.contains(usable)) confinement.cpuset = {};
    const Launcher* scheduler = find_scheduler(workload);
    const auto cpus =
        scheduler != nullptr ? cpus_of_batch_job(*scheduler, workload, confinement, host_cpus) : std::nullopt;
    if (!cpus) {
      report.allotment = allotment_by_cgroup(report.identity, confinement);
      continue;
    }
    // Any user can claim another's job id.
    report.allotment = {fmt::format("{} of {}", report.launch.owner, report.identity.uid.value_or(-1)), *cpus};
    cpus_of_steps[report.allotment->holder] |= confinement.cpuset;
  }
  // The steps of one job can each have their own part of its CPUs.
  for (WorkloadReport& report : reports) {
    const auto steps = report.allotment ? cpus_of_steps.find(report.allotment->holder) : cpus_of_steps.end();
    if (steps != cpus_of_steps.end())
      report.allotment->cpus = std::max<double>(report.allotment->cpus, steps->second.size());
  }
}

}  // namespace threadfit
