#include "diagnosis/workloads/cgroup_owner.hpp"

#include "diagnosis/workloads/job_id.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// As in ID, docker-ID.scope, cri-containerd-ID.scope and libpod-ID.scope.
std::string_view container_id(std::string_view folder) {
  if (folder.contains("conmon")) return {};
  for (const auto word : split(folder, "-.")) {
    if (word.size() == 64 && word.find_first_not_of("0123456789abcdef") == std::string_view::npos) return word;
  }
  return {};
}

// The launcher whose way of naming cgroups fits a path that holds a container's id.
const Launcher* container_launcher(std::string_view path, std::string_view parent_folder) {
  return first_launcher([&](const Launcher& launcher) {
    return (launcher.starts == Starts::pods || launcher.starts == Starts::containers) &&
           (matches_any(path, launcher.cgroups) || matches_any(parent_folder, launcher.parent_cgroups));
  });
}

const Launcher* scheduler_of_path(std::string_view path) {
  return first_launcher(
      [&](const Launcher& row) { return row.starts == Starts::batch_jobs && matches_any(path, row.cgroups); });
}

// PBS names a job's folder 42.head, or 42.1 under cgroup v2. LSF names it job.42.PID.TIME.
std::optional<JobId> job_of_folder(std::string_view folder) {
  return parse_job_id(folder.substr(folder.starts_with("job.") ? 4 : 0));
}

CgroupOwner owner_of_path(std::string_view path) {
  const auto* with_steps = first_launcher([&](const Launcher& row) { return matches_any(path, row.step_cgroups); });
  std::string_view parent;
  for (const auto folder : split(path, "/")) {
    const std::string_view job_path(path.begin(), folder.end());
    if (with_steps != nullptr && !parent.empty() && folder.starts_with("step_")) {
      // From Slurm 26.05 the job's folder is an opaque id, not its number.
      const std::string job(parent.substr(parent.starts_with("job_") ? 4 : 0));
      return {.launch = batch_job(*with_steps, job),
              .job_path = std::string(job_path),
              .job = job,
              .step = std::string(folder.substr(5))};
    }
    const auto job = job_of_folder(folder);
    if (const auto* scheduler = job ? scheduler_of_path(job_path) : nullptr)
      return {.launch = batch_job(*scheduler, job->text()), .job_path = std::string(job_path), .job = job->text()};
    const std::string container(container_id(folder).substr(0, 12));
    if (const auto* launcher = container.empty() ? nullptr : container_launcher(path, parent)) {
      return {.launch = {std::string(launcher->id), "container " + container},
              .job_path = std::string(job_path),
              .container = container};
    }
    parent = folder;
  }
  if (const auto* scheduler = scheduler_of_path(path)) return {.launch = batch_job(*scheduler, "")};
  // Whatever is started from a login shell or a terminal is in a scope, or in a service that only hosts sessions.
  const auto unit = base_name(path);
  if (unit.ends_with(".service") && !unit.starts_with("user@") && !unit.starts_with("ssh")) {
    return {.unit = std::string(unit), .is_user_unit = matches(path, "*/user@*.service/*")};
  }
  return {};
}

}  // namespace

Launch batch_job(const Launcher& scheduler, const std::string& id) {
  return {std::string(scheduler.id), std::string(scheduler.name) + (id.empty() ? " job" : " job " + id)};
}

CgroupOwner owner_of(const CgroupKey& cgroup) {
  CgroupOwner best;
  for (const auto path : cgroup.paths()) {
    auto owner = owner_of_path(path);
    if (!owner.job_path.empty()) return owner;
    if (best.launch.owner.empty()) best.launch = std::move(owner.launch);
    if (best.unit.empty()) {
      best.unit = std::move(owner.unit);
      best.is_user_unit = owner.is_user_unit;
    }
  }
  return best;
}

}  // namespace threadfit
