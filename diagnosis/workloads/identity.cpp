#include "diagnosis/workloads/identity.hpp"

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/workloads/cgroup_owner.hpp"
#include "diagnosis/workloads/job_id.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// Not slurmstepd, sudo or a shell, which may belong to someone else. Not the busiest process either, which changes.
const ProcessWindow& first_program(const WorkloadWindow& workload) {
  const auto found = std::ranges::find_if(workload.processes, [](const ProcessWindow& process) {
    return process.inspection && process.inspection->command.role == Role::program;
  });
  return found != workload.processes.end() ? *found : workload.processes.front();
}

// A job's owner can set a variable to anything, so only a number is taken.
std::string number_in(const WorkloadWindow& workload, std::string_view name) {
  const auto value = job_variable(workload, name);
  return value && parse_number<unsigned>(*value) ? *value : "";
}

CgroupOwner owner_of_work(const WorkloadWindow& workload) {
  return owner_of(working_processes(workload).front()->cgroup);
}

const Launcher* launcher_by_variables(const WorkloadWindow& workload, Starts starts) {
  const auto is_set = [&](std::string_view name) { return job_variable(workload, name).has_value(); };
  return first_launcher(
      [&](const Launcher& row) { return row.starts == starts && std::ranges::any_of(row.job_variables, is_set); });
}

std::optional<JobId> job_in_variables(const Launcher& scheduler, const WorkloadWindow& workload) {
  auto id = parse_job_id(job_variable(workload, scheduler.id_variable).value_or(""));
  // LSF gives an array's jobs the same id, and the index 0 to a job that is in no array.
  const auto task = number_in(workload, scheduler.task_variable);
  if (id && id->task.empty() && scheduler.array_variable.empty() && task != "0") id->task = task;
  return id;
}

// A user cannot forge the cgroup, so a variable may only add to it, as PBS's adds the server's name. The cgroup has no
// job number from Slurm 26.05, or where the scheduler makes no cgroups.
std::string job_of(const Launcher& scheduler, const CgroupOwner& owner, const std::optional<JobId>& claimed) {
  const auto known = parse_job_id(owner.job);
  const bool has_whole_id =
      known && (!known->server.empty() || !known->task.empty() || !scheduler.step_cgroups.empty());
  return !claimed || has_whole_id || (known && known->number != claimed->number) ? owner.job : claimed->text();
}

void add_batch_job(Identity& identity, const Launcher& scheduler, const WorkloadWindow& workload) {
  constexpr std::size_t most_account_bytes = 64;
  const CgroupOwner owner = owner_of_work(workload);
  const auto claimed = job_in_variables(scheduler, workload);
  identity.scheduler = scheduler.id;
  identity.job = job_of(scheduler, owner, claimed);
  const auto id = parse_job_id(identity.job);
  if (id && !id->task.empty()) std::tie(identity.array_job, identity.array_task) = std::pair(id->number, id->task);
  if (!scheduler.step_variable.empty() && !identity.job.empty()) {
    identity.slurm_job = identity.job;
    identity.slurm_step = owner.step.empty() ? number_in(workload, scheduler.step_variable) : owner.step;
  }
  // Variables that name another job were forged, or inherited from the job that submitted this one.
  if (!claimed || !id || claimed->number != id->number) return;
  if (const auto account = job_variable(workload, scheduler.account_variable);
      account && account->size() <= most_account_bytes)
    identity.account = *account;
  if (const auto array = number_in(workload, scheduler.array_variable); !array.empty())
    std::tie(identity.array_job, identity.array_task) = std::pair(array, number_in(workload, scheduler.task_variable));
}

// Older recordings hold no other processes to judge by. There, process 1 must be the parent, and the unit must bear
// the program's name, as train.service does for train.py.
bool is_own_service(const WorkloadWindow& workload, std::string_view unit) {
  if (workload.is_service_program) return *workload.is_service_program;
  const auto program = std::string_view(workload.name).substr(0, workload.name.find_first_of(".#"));
  return workload.processes.front().parent == 1 && std::ranges::contains(split(unit, "-@."), program);
}

}  // namespace

Identity find_identity(const WorkloadWindow& workload) {
  const auto& process = first_program(workload);
  const CgroupOwner owner = owner_of(process.cgroup);
  Identity identity{.cgroup = process.cgroup.text(), .unit = owner.unit, .container = owner.container};
  if (const auto* scheduler = find_scheduler(workload)) add_batch_job(identity, *scheduler, workload);
  if (const auto& inspection = process.inspection) {
    identity.uid = inspection->uid;
    identity.pod = inspection->pod;
    identity.pod_namespace = inspection->pod_namespace;
  }
  return identity;
}

const Launcher* find_scheduler(const WorkloadWindow& workload) {
  if (workload.processes.empty()) return nullptr;
  const Launcher& by_cgroup = find_launcher(owner_of_work(workload).launch.launcher);
  return by_cgroup.starts == Starts::batch_jobs ? &by_cgroup : launcher_by_variables(workload, Starts::batch_jobs);
}

Launch find_launch(const WorkloadWindow& workload) {
  if (workload.processes.empty()) return {};
  const CgroupOwner owner = owner_of_work(workload);
  Launch launch = owner.launch;
  if (const auto* scheduler = find_scheduler(workload)) {
    launch = batch_job(*scheduler, job_of(*scheduler, owner, job_in_variables(*scheduler, workload)));
  } else if (!owner.unit.empty() && is_own_service(workload, owner.unit)) {
    launch = {std::string(service_manager().id), owner.unit, owner.is_user_unit};
  }
  // One such as mpirun does the binding, wherever it was started from.
  if (const auto* inner = launcher_by_variables(workload, Starts::ranks)) launch.launcher = inner->id;
  return launch;
}

}  // namespace threadfit
