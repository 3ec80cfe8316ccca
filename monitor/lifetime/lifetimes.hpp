#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "model/report.hpp"
#include "monitor/lifetime/job_meter.hpp"

namespace threadfit {

// Keeps each workload's Lifetime: its use, what its windows said of it, and its part of an allocation.
class Lifetimes {
 public:
  // A new window's verdict, before the Tracker has seen it. It stands for all the time since the last one.
  void judge(const WorkloadReport& window);

  // Sets the lifetime of each of the report's workloads, whose findings must be the raised ones, and forgets those that
  // have ended. `boot_unix_seconds` is the wall clock's time at boot.
  void fill(Report& report, const std::map<TaskId, MeteredUse>& uses, double boot_unix_seconds);

 private:
  struct Judgement {
    std::vector<std::string> rules;   // of all its findings
    std::vector<std::string> faults;  // of those above a note
    std::vector<std::string> not_checked;
    double wasted_share = 0;  // of its CPU time
    double run_cpus = 0;
    bool is_known = false;  // some rule that can find a fault was checked
  };

  struct Job {
    Lifetime life;
    double until = 0;
    Judgement last;
    std::optional<Judgement> next;
    double judged_until = 0;
    double judged_cpu_seconds = 0;
    bool was_judged = false;
    double allotted_until = 0;
    double allotted_cpu_seconds = 0;
    // Of findings that have been seen in every window for a while, and not yet raised.
    double pending_waste = 0;
    std::map<std::string, double> pending_seconds;
  };

  struct Sharer {
    Job* job = nullptr;
    double cpus = 0;
  };

  static void charge_findings(Job& job, const WorkloadReport& workload);
  static void share_allocation(std::span<const Sharer> sharers, double& charged_until);
  Job& advance(const WorkloadReport& workload, const MeteredUse& use, double boot_unix_seconds);

  std::map<TaskId, Job> jobs_;
  std::map<std::string, double> charged_until_;  // by an allocation's holder
};

}  // namespace threadfit
