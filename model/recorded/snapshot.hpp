#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/cpu_set.hpp"
#include "model/fields.hpp"
#include "model/reading.hpp"
#include "model/recorded/cgroup_key.hpp"
#include "model/recorded/gpu.hpp"
#include "model/recorded/inspection.hpp"
#include "model/recorded/profile.hpp"
#include "model/recorded/stacks.hpp"

// A Snapshot holds raw, cumulative counters. Only `make_window` subtracts them.
//
// The names in each THREADFIT_FIELDS here and in the included headers are the keys of the recording format. Released
// recordings must stay readable, so a new field needs a default, and renaming one needs a new version of the format.
namespace threadfit {

// Ids are reused, so a task is its id and its start time.
struct TaskId {
  int id = 0;
  std::uint64_t start_ns = 0;  // since boot, to the clock tick
  auto operator<=>(const TaskId&) const = default;

  THREADFIT_FIELDS(id, start_ns);
};

inline double start_seconds(TaskId task) {
  return static_cast<double>(task.start_ns) / 1e9;
}

struct ThreadSample {
  TaskId id;
  std::uint64_t run_ns = 0;
  std::uint64_t wait_ns = 0;  // runnable without a CPU, throttled time included
  std::uint64_t timeslices = 0;
  std::uint64_t system_ns = 0;
  int last_cpu = 0;
  std::uint16_t affinity = 0;  // an index into the process's `affinities`
  char state = 'S';

  // The order of the columns of a thread's row in a recording, so a new field goes last.
  THREADFIT_FIELDS(id, run_ns, wait_ns, timeslices, system_ns, last_cpu, affinity, state);
};

struct ProcessSample {
  TaskId id;
  int parent = 0;
  std::string comm;
  CgroupKey cgroup;          // a key of `Snapshot::cgroups`
  std::uint64_t cpu_ns = 0;  // threads that have exited included
  std::uint64_t system_ns = 0;
  std::uint64_t reaped_ns = 0;  // the CPU time of the children that it has waited for
  std::uint64_t minor_faults = 0;
  std::uint64_t major_faults = 0;
  std::uint64_t resident_bytes = 0;
  std::uint64_t shared_bytes = 0;           // of those, in files and shared memory
  std::optional<std::uint64_t> disk_bytes;  // read and written
  std::vector<CpuSet> affinities;
  std::vector<ThreadSample> threads;             // by id
  std::shared_ptr<const Inspection> inspection;  // null until the process has been inspected

  // The mask's index in `affinities`, to which it is added if it is new.
  std::uint16_t intern(const CpuSet& affinity) {
    auto found = std::ranges::find(affinities, affinity);
    if (found == affinities.end()) found = affinities.insert(found, affinity);
    return static_cast<std::uint16_t>(found - affinities.begin());
  }

  void drop_unused_affinities() {
    if (affinities.size() < 2) return;
    const auto old = std::exchange(affinities, {});
    for (auto& thread : threads) thread.affinity = intern(old[thread.affinity]);
  }

  THREADFIT_FIELDS(id, parent, comm, cgroup, cpu_ns, system_ns, reaped_ns, minor_faults, major_faults, resident_bytes,
                   shared_bytes, disk_bytes, affinities, threads, inspection);
};

struct WorkloadSample {
  TaskId id;  // of its root process
  std::string name;
  std::vector<ProcessSample> processes;  // parents before their children
  Reading<std::shared_ptr<const Profile>> profile;
  std::optional<bool> is_service_program;  // a systemd service exists to run it; older recordings do not say
  // Only the last snapshot of an observation has them. Continuous watching never reads them.
  Reading<std::shared_ptr<const Stacks>> stacks = Missing{"no stacks were read"};

  THREADFIT_FIELDS(id, name, processes, profile, is_service_program, stacks);
};

// A busy process outside every workload.
struct NeighbourSample {
  TaskId id;
  std::string name;
  CgroupKey cgroup;
  std::uint64_t cpu_ns = 0;
  CpuSet affinity;

  THREADFIT_FIELDS(id, name, cgroup, cpu_ns, affinity);
};

struct QuotaSample {
  std::string path;  // of the group that owns it
  double cpus = 0;
  std::uint64_t periods = 0;
  std::uint64_t throttled_periods = 0;

  THREADFIT_FIELDS(path, cpus, periods, throttled_periods);
};

struct CgroupSample {
  Reading<std::vector<QuotaSample>> quotas;  // the group's own and its ancestors'
  std::optional<CpuSet> cpuset;              // none where no cpuset applies

  THREADFIT_FIELDS(quotas, cpuset);
};

struct CpuTimes {
  int cpu = 0;
  std::uint64_t idle_ns = 0;
  std::uint64_t iowait_ns = 0;
  std::uint64_t steal_ns = 0;
  std::optional<std::uint64_t> task_ns;  // user and system time; older recordings lack it

  THREADFIT_FIELDS(cpu, idle_ns, iowait_ns, steal_ns, task_ns);
};

struct Snapshot {
  double time = 0;      // seconds since boot
  int observation = 0;  // a command is observed several times, and windows never span the gaps
  std::uint64_t own_cpu_ns = 0;
  bool has_wait_times = true;  // false on kernels without scheduler statistics
  CpuSet default_affinity;     // of process 1, which leaves out the CPUs that the operator has set aside
  Reading<std::vector<CpuTimes>> cpus;
  std::optional<std::uint64_t> disk_bytes;  // read and written by the whole host
  std::map<CgroupKey, CgroupSample> cgroups;
  std::vector<WorkloadSample> workloads;
  std::vector<NeighbourSample> neighbours;
  Reading<GpuBurst> gpus;  // read only while a workload has CUDA loaded

  THREADFIT_FIELDS(time, observation, own_cpu_ns, has_wait_times, default_affinity, cpus, disk_bytes, cgroups,
                   workloads, neighbours, gpus);
};

}  // namespace threadfit
