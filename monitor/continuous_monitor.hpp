#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "diagnosis/tracker.hpp"
#include "model/report.hpp"
#include "model/settings/settings.hpp"
#include "monitor/close_look.hpp"
#include "monitor/gpu_watch.hpp"
#include "monitor/lifetime/job_meter.hpp"
#include "monitor/lifetime/lifetimes.hpp"
#include "monitor/probe_budget.hpp"
#include "monitor/profiles.hpp"
#include "monitor/sampling_queue.hpp"
#include "monitor/sweep/collector.hpp"
#include "probes/processes/exit_watch.hpp"

namespace threadfit {

// The daemon's pipeline: the same probes and rules as Monitor's, run for good and within a budget. Findings pass
// through the Tracker. It reads no stacks, so its reports name no file, function or line of the user's code, and may be
// published. If a step throws InspectionError, it can be called again.
class ContinuousMonitor {
 public:
  ContinuousMonitor(Machine machine, const Settings& settings);

  // Takes new settings and keeps the findings that hold. If it throws InputError, nothing has changed.
  void configure(const Settings& settings);

  // One sweep, to be called every interval.
  Report step();

  // Lists a new workload, or looks closely at those that are being sampled, without waiting for the next sweep. To be
  // called at `next_step_between()`, which is infinite while there is nothing to do. It gives a report if there is
  // news.
  std::optional<Report> step_between();
  double next_step_between() const { return next_step_between_; }

 private:
  const Snapshot& newest() const { return between_.empty() ? history_.back() : between_.back(); }
  bool looks_closely() const;
  bool awaits_burst() const;
  bool awaits_newcomers() const;
  Snapshot sweep_current_cpus();
  Snapshot sweep();
  void judge(std::vector<WorkloadReport> windows);
  std::set<TaskId> renew_those_at_rest();
  bool list_newcomers();
  bool finish_close_look();
  void sample_those_due(std::span<const Snapshot> snapshots, bool is_between_sweeps);
  void update_budgets();
  void plan_next_step();
  Report make_report();

  Machine machine_;
  CpuSet listed_cpus_;  // by /proc/stat, when the topology was read
  Settings settings_;
  Collector collector_;
  Profiles profiles_;
  GpuWatch gpus_;
  ProbeBudget inspection_budget_;
  ProbeBudget budget_;  // for samples, GPUs and the steps between sweeps
  SamplingQueue queue_;
  Tracker tracker_;
  ExitWatch exits_;
  JobMeter meter_;
  Lifetimes lifetimes_;
  std::vector<Snapshot> history_;  // of the regular sweeps
  std::vector<Snapshot> between_;  // the last two snapshots, if a step has been taken since the last of those
  std::optional<CloseLook> look_;
  Report host_;                              // the last regular sweep's report, without its workloads
  std::map<TaskId, WorkloadReport> latest_;  // from whichever window saw each last
  std::set<TaskId> judged_;                  // those of them that have had a whole window
  long sweeps_ = 0;
  std::size_t workloads_at_rest_ = 0;
  double last_burst_at_ = 0;
  std::vector<TaskId> newcomers_in_last_burst_;
  double last_search_at_ = 0;  // a workload that is found now was not running then
  double awaits_candidates_until_ = 0;
  double next_step_between_ = INFINITY;
  double next_sweep_between_ = INFINITY;  // a step before then only asks whether inspections have found a workload
  double sweep_cpu_seconds_ = 0;          // of the last one
  std::map<std::string, double> cpu_seconds_;
};

}  // namespace threadfit
