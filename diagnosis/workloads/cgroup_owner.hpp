#pragma once

#include <string>

#include "model/launch_plan.hpp"
#include "model/recorded/cgroup_key.hpp"
#include "model/tables/launchers.hpp"

namespace threadfit {

// What a cgroup's path says about who made it.
struct CgroupOwner {
  Launch launch;         // never systemd: a path does not show what its service is for
  std::string job_path;  // the group of a batch job, its step or a container, whose processes are one workload
  std::string job;       // a batch job's id, which from Slurm 26.05 is not its number
  std::string step;
  std::string container;  // the first 12 digits of its id, as Docker shows it
  std::string unit;       // the systemd service that it is in, which may run other people's jobs too
  bool is_user_unit = false;
};

CgroupOwner owner_of(const CgroupKey& cgroup);

// "Slurm job 4121", or "PBS job" if the id is empty.
Launch batch_job(const Launcher& scheduler, const std::string& id);

}  // namespace threadfit
