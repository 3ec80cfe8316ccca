#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/report.hpp"
#include "model/settings/settings.hpp"
#include "monitor/probe_budget.hpp"

namespace threadfit {

// Whether it runs, or tries to, enough for samples to be worth taking.
bool is_worth_sampling(const Usage& usage);

// Which workloads to sample next, under continuous watching. Times are in seconds since boot.
//
// A workload is sampled when it is found, now and then after that, when its threads change their ways, and in every
// window while its verdict is changing, so that one burst in a short phase cannot raise or clear a finding.
class SamplingQueue {
 public:
  void configure(const Settings& settings);

  // What the Tracker made of a workload's latest window.
  struct Seen {
    double time = 0;
    bool is_unsettled = false;
    bool is_clear_fault = false;  // that is not raised yet
  };
  void note(TaskId workload, const Usage& usage, const Seen& seen);
  void forget(TaskId workload) { workloads_.erase(workload); }

  // Takes those that are due and that the budget allows: the most urgent first, then those that have waited longest.
  // Between sweeps, only new workloads and clear faults are.
  std::vector<TaskId> take_due(double now, const ProbeBudget& budget, bool is_between_sweeps);

  // Whether those would be newcomers, which are then taken without any others.
  bool has_newcomer_due(double now, const ProbeBudget& budget, bool is_between_sweeps) const;

  // When one will be due between sweeps; infinite if none will.
  double next_due_at(const ProbeBudget& budget) const;

  // Whether its latest burst is only its second. During the first it may still have been loading its libraries.
  bool is_starting(TaskId workload) const;

  // Whether its verdict is changing, and it will get fresh samples for that.
  bool will_settle(TaskId workload, const ProbeBudget& budget) const;

 private:
  // What shows of a job's phase without samples.
  struct Shape {
    int busy_threads = 0;
    double demand_cpus = 0;
  };

  struct Entry {
    std::optional<double> sampled_at;
    int bursts = 0;
    bool is_being_sampled = false;
    bool is_passed_over = false;  // for the latest burst
    bool is_in_a_crowd = false;   // it came with too many others to count as a newcomer
    bool is_worth_sampling = false;
    Seen seen;
    Shape shape;
    Shape sampled_shape;
  };

  std::optional<Urgency> urgency_of(TaskId id, const Entry& entry, double now) const;
  std::optional<Urgency> due_as(TaskId id, double now, const ProbeBudget& budget, bool is_between_sweeps) const;
  double hurried_at(const Entry& entry) const;

  std::map<TaskId, Entry> workloads_;
  double routine_seconds_ = 0;
  bool hurries_ = false;
};

}  // namespace threadfit
