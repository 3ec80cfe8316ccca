#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "diagnosis/facts/resources/budget.hpp"
#include "diagnosis/facts/resources/gpu_use.hpp"
#include "diagnosis/facts/structure/pools.hpp"
#include "diagnosis/facts/structure/teams.hpp"
#include "diagnosis/facts/threads/activity.hpp"
#include "diagnosis/window/window.hpp"
#include "model/machine.hpp"

namespace threadfit {

// Below this, too little is happening to be slow.
constexpr double least_active_cpus = 0.1;

// Busy threads that are confined to fewer CPUs than they need, while other CPUs have room.
struct Stack {
  CpuSet cpus;
  int threads = 0;
  int processes = 0;
  double spare = 0;  // CPUs outside it that idle or only spin
};

struct StorageUse {
  double stalled = 0;       // threads waiting for it, on average
  double transferring = 0;  // CPUs of the kernel's time
  double computing = 0;     // CPUs of the job's own work
  double major_faults_per_second = 0;
  std::optional<double> bytes_per_second;
  bool sets_the_pace = false;
};

// Why runnable threads wait. Several faults show as waiting, and only the deepest cause is reported.
enum class QueueCause { none, quota, pinning, own_threads, neighbours };

// What the rules share about one workload, worked out once. Times are in CPUs.
struct Facts {
  const Machine& machine;
  const Window& window;
  const WorkloadWindow& workload;
  Launch launch;
  double run = 0;
  double queued = 0;
  int busy_threads = 0;
  StorageUse storage;
  Reading<std::optional<GpuUse>> gpu;
  TimeSplit time;
  std::vector<ProcessAccount> accounts;
  Account total;
  std::vector<Pool> pools;
  std::vector<Team> teams;
  std::map<int, ProcessRole> roles;  // by PID
  std::set<int> fed_pids;            // of the processes that have single-threaded children working for them
  CpuBudget budget;
  std::optional<Stack> stack;
  QueueCause queue_cause = QueueCause::none;

  // Its threads queue for nearly as long as they run.
  bool queues_heavily() const { return queued >= 0.8 * run; }
  bool is_idle() const { return run + queued + storage.stalled < least_active_cpus; }

  // The amount as a multiple of `run`, which can be next to nothing.
  double over_run(double cpus) const { return cpus / std::max(run, 0.01); }

  // A disk sets the pace, so advice on threads would not help.
  bool waits_for_disk() const { return storage.sets_the_pace; }

  // The share of CPU time that threads spend waiting for each other.
  double waiting_share() const { return run > 0 ? time.waiting() / run : 0; }

  // Null unless it is known to be running on a GPU.
  const GpuUse* active_gpu() const { return gpu && *gpu && (*gpu)->is_active() ? &**gpu : nullptr; }

  // CPUs of useful work.
  double work() const { return total.work(); }

  // How many of the instruction samples fell in that work.
  double work_samples() const { return time.samples * std::max(0.01, over_run(work())); }

  // The largest team that waits at barriers, or null.
  const Team* largest_team() const;

  // Null unless the process is busy.
  const Team* team_of(const ProcessWindow& process) const;

  ProcessRole role_of(const ProcessWindow& process) const { return roles.at(process.pid); }

  // Single threads that work for a parent, such as loaders.
  bool is_feeder(const Team& team) const;
  bool has_feeders(const ProcessWindow& process) const { return fed_pids.contains(process.pid); }

  // A team that waits for its loaders works in one part of each step. Samples of less than a step do not show how much
  // work it has, and so how the cores should be divided.
  bool missed_work_of(const Team& team) const;
  bool saw_whole_steps() const;
};

Facts gather_facts(const Machine& machine, const Window& window, const WorkloadWindow& workload);

}  // namespace threadfit
