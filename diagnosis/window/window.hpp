#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/recorded/snapshot.hpp"

// Rates over a run of snapshots. Times are in CPUs: 1.0 is one CPU for the whole window.
namespace threadfit {

struct ThreadWindow {
  int tid = 0;
  double run = 0;
  double queued = 0;
  double system = 0;
  double timeslices_per_second = 0;
  double runnable = 0;   // the share of snapshots that found it running or queued
  double blocked = 0;    // the share that found it in uninterruptible sleep, which is mostly disk
  bool newborn = false;  // started during the window
  bool exited = false;
  int last_cpu = 0;
  CpuSet affinity;

  double demand() const { return run + queued; }
  bool is_steady() const { return !newborn && !exited; }
};

struct ProcessWindow {
  int pid = 0;
  int parent = 0;
  std::string comm;
  CgroupKey cgroup;
  std::optional<CgroupKey> former_cgroup;  // if it was moved during the window
  double program_since = 0;                // seconds since boot at its start, or at an exec that the window saw
  double run = 0;                          // includes threads that came and went between snapshots
  double system = 0;
  double unseen_run = 0;    // of its children, after the last snapshot that saw them
  double replaced_run = 0;  // of programs that exec has since replaced
  int first_snapshot = 0;   // that saw it
  int last_snapshot = 0;
  bool is_restarted = false;  // it stands for a succession of short-lived workers: see `fold_restarted_workers`
  double minor_faults_per_second = 0;
  double major_faults_per_second = 0;
  double growth_bytes_per_second = 0;
  double shared_swing_share = 0;  // of the rises and falls of its resident memory, the part in files and shared memory
  std::optional<double> disk_bytes_per_second;
  int thread_count = 0;               // 0 if it exited during the window
  bool is_stopped = false;            // at the end, by a signal or a debugger
  CpuSet affinity;                    // of all its threads, parked ones too
  std::vector<ThreadWindow> threads;  // only those that ran or wanted to
  std::shared_ptr<const Inspection> inspection;
  const Environment* parents_environment = nullptr;

  // Its own or, if it has overwritten that, its nearest ancestor's. Null if neither is known.
  const Environment* environment() const {
    return inspection && inspection->environment ? &*inspection->environment : parents_environment;
  }
};

struct WorkloadWindow {
  TaskId id;
  std::string name;
  double seconds = 0;
  int snapshots = 0;                 // snapshots that it appears in
  double unseen_run = 0;             // of children that lived and ended between snapshots
  double replaced_run = 0;           // of programs that exec has since replaced
  int processes_started = 0;         // as far as the snapshots saw
  bool has_broken_counters = false;  // some fell, or rose faster than time allows
  std::vector<ProcessWindow> processes;
  Reading<std::shared_ptr<const Profile>> profile;
  std::optional<bool> is_service_program;  // as in `WorkloadSample`
  Reading<std::shared_ptr<const Stacks>> stacks;

  double run() const;
};

struct QuotaWindow {
  std::string path;
  double cpus = 0;
  double throttled_share = 0;  // of the periods in which the group ran
};

struct CgroupWindow {
  Reading<std::vector<QuotaWindow>> quotas;
  std::optional<CpuSet> cpuset;
  bool quota_changed = false;  // or came, went or was made anew, so `quotas` do not cover the whole window
};

struct NeighbourWindow {
  int pid = 0;
  std::string name;
  CgroupKey cgroup;
  double run = 0;
  CpuSet affinity;
};

struct CpuLoad {
  double idle = 0;  // includes iowait
  double iowait = 0;
  double steal = 0;
  double overhead =
      0;  // the part of `busy` that was no task's: interrupts, and waking from idle. Noise can make it < 0

  double busy() const { return std::max(0.0, 1 - idle - steal); }
};

struct Window {
  double seconds = 0;
  double ended_at = 0;  // in seconds since boot
  double own_run = 0;
  bool has_wait_times = true;
  std::optional<Missing> disturbance;  // of the whole machine, so that no rate can be trusted
  CpuSet default_affinity;
  CpuSet online;  // at the end; empty if not known
  Reading<std::map<int, CpuLoad>> cpus;
  std::optional<double> disk_bytes_per_second;
  std::map<CgroupKey, CgroupWindow> cgroups;
  std::vector<WorkloadWindow> workloads;        // those in the last snapshot and at least one other
  std::vector<NeighbourWindow> neighbours;      // every busy workload and untracked process, the busiest first
  std::map<std::string, double> run_by_cgroup;  // the neighbours', by their quota's path plus a slash
  Reading<GpuBurst> gpus;
};

// Does every subtraction. The snapshots are in order of time; with fewer than two the window is empty.
Window make_window(std::span<const Snapshot> snapshots);

// The CPUs that have a row, which are those that are online.
CpuSet listed_cpus(const std::vector<CpuTimes>& rows);

}  // namespace threadfit
