#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/fields.hpp"
#include "model/launch_plan.hpp"
#include "model/lifetime.hpp"
#include "model/machine.hpp"
#include "model/nodes.hpp"
#include "model/recorded/origin.hpp"
#include "model/recorded/snapshot.hpp"
#include "model/time_report.hpp"

namespace threadfit {

enum class Severity { note, warning, critical };

// How far a fix can be trusted.
enum class Confidence {
  worth_a_try,  // only a measurement can tell, so it stays out of the plan and of alerts
  likely,       // the low end of the model's range is no loss
  sure,         // the evidence shows the cause, and the change cannot slow the job
};

// What a process is to its job.
enum class ProcessRole { main, launcher, rank, loader, worker, helper };

enum class Placement { unbound, compact, scatter, mixed };

std::string_view to_string(Severity severity);
std::string_view to_string(Confidence confidence);
std::string_view to_string(ProcessRole role);
std::string_view to_string(Placement placement);

struct Speedup {
  double low = 1;
  double high = 1;
};

using Evidence = std::map<std::string, std::variant<double, std::string>>;

struct Finding {
  std::string rule;
  Severity severity = Severity::note;
  std::string message;               // the cause, in one line
  std::vector<std::string> details;  // the evidence in words, and where the setting came from
  Evidence evidence;
  std::optional<Speedup> speedup;
  std::string fix;
  Confidence confidence = Confidence::likely;
  bool needs_other_software = false;  // so faults that a setting cures come first
  std::optional<HotSpot> hot_spot;    // the line behind it, which is only for the job's owner and root

  THREADFIT_FIELDS(rule, severity, message, details, evidence, speedup, fix, confidence, needs_other_software,
                   hot_spot);
};

// What `explain` and the manual say about a rule.
struct Explanation {
  std::string_view rule;
  std::string_view summary;
  std::string_view detects;
  std::string_view cost;
  std::string_view fine;  // when it is not a fault
  std::string_view fix;
  std::string_view gain;  // the model behind its prediction
};

struct NotChecked {
  std::string rule;
  std::string reason;
  bool may_hide_fault = true;  // the rule can give more than a note

  THREADFIT_FIELDS(rule, reason, may_hide_fault);
};

// Rates over the window, in CPUs, and shares of CPU time.
struct Usage {
  double run_cpus = 0;
  std::optional<double> wait_cpus;
  double budget_cpus = 0;                // the smallest of mask, cpuset and quota
  std::optional<double> throttled_cpus;  // the part of the waiting that a quota caused
  double wasted_cpus = 0;                // of `run_cpus`, what its leading fault is estimated to cost
  int busy_threads = 0;
  std::optional<int> recommended_threads;  // for each pool, where the plan changes it
  std::optional<double> spin_share;
  std::optional<int> vector_bits;            // the width of most executed arithmetic; 64 for scalar
  std::map<int, double> share_by_bits;       // of CPU time, by that width; 0 for code without arithmetic
  std::optional<double> local_memory_share;  // on the NUMA nodes where it runs; known only on multi-node hosts
  std::optional<double> instructions_per_cycle;
  std::map<std::string, double>
      events_per_second;  // hardware counts: "cycles", "instructions", "cache_misses", "flops"

  THREADFIT_FIELDS(run_cpus, wait_cpus, budget_cpus, throttled_cpus, wasted_cpus, busy_threads, recommended_threads,
                   spin_share, vector_bits, share_by_bits, local_memory_share, instructions_per_cycle,
                   events_per_second);
};

struct GpuUsage {
  int index = 0;
  std::string name;
  double busy_share = 0;
  double memory_busy_share = 0;
  std::optional<double> copied_bytes_per_second;

  THREADFIT_FIELDS(index, name, busy_share, memory_busy_share, copied_bytes_per_second);
};

struct BusyThread {
  int pid = 0;
  int tid = 0;
  int last_cpu = 0;
  double run_cpus = 0;
  double wait_cpus = 0;
};

// Whose job it is. What does not apply or is not known is empty.
struct Identity {
  std::optional<int> uid;
  std::string cgroup;  // the spelling of its CgroupKey
  std::string slurm_job;
  std::string slurm_step;
  std::string unit;
  std::string container;
  std::string pod;
  std::string pod_namespace;
  // A user can set any variable, and these may come from one. So they only describe a job of `uid`: never join two
  // users' workloads by them, and never take an owner from them.
  std::string scheduler;   // the id of a row in the table of launchers: "slurm", "pbs", "lsf"
  std::string job;         // as the scheduler prints it: "4121", "42[3].head", "19[3]"
  std::string account;     // LSF calls it the project
  std::string array_job;   // the array that the job is part of...
  std::string array_task;  // ...and its index there

  THREADFIT_FIELDS(uid, cgroup, slurm_job, slurm_step, unit, container, pod, pod_namespace, scheduler, job, account,
                   array_job, array_task);
};

// A stretch of a command's run in which it did one kind of thing.
struct Phase {
  double start = 0;  // seconds since the command started
  double seconds = 0;
  double run_cpus = 0;
  int busy_threads = 0;
  TimeShares time;
  std::vector<Finding> findings;  // with their gains within the phase
  std::vector<HotSpot> hot_spots;

  THREADFIT_FIELDS(start, seconds, run_cpus, busy_threads, time, findings, hot_spots);
};

struct WorkloadReport {
  TaskId id;
  std::string name;  // unique within a report
  Launch launch;
  Identity identity;
  std::vector<int> pids;
  std::vector<ProcessRole> roles;  // of those, in the same order
  int threads = 0;
  std::vector<std::string> runtimes;
  Placement placement = Placement::unbound;
  Usage usage;
  std::vector<BusyThread> busy;
  std::vector<GpuUsage> gpus;
  std::vector<Finding> findings;  // most important first
  LaunchPlan plan;
  std::vector<std::string> ruled_out;
  std::vector<NotChecked> not_checked;
  bool may_hide_faults = false;             // one of those rules can find more than a note
  bool is_close_call = false;               // a longer window could change its verdict
  std::optional<int> exit_status;           // of a command that threadfit started
  std::optional<TimeShares> time;           // of the budget's CPU time
  std::vector<RankLoad> ranks;              // a job without a launcher is one rank
  std::vector<ProcessKind> kinds;           // empty if all its busy processes are of one kind
  Reading<std::vector<HotSpot>> hot_spots;  // the largest first; only for the job's owner and root
  std::vector<Phase> phases;                // of a command that threadfit started, as are the totals
  std::optional<RunTotals> totals;
  std::optional<Allotment> allotment;
  std::optional<Lifetime> lifetime;  // only under continuous watching, as is the evidence's age
  EvidenceAge evidence_age;

  THREADFIT_FIELDS(id, name, launch, identity, pids, roles, threads, runtimes, placement, usage, busy, gpus, findings,
                   plan, ruled_out, not_checked, may_hide_faults, is_close_call, exit_status, time, ranks, kinds,
                   hot_spots, phases, totals, allotment, lifetime, evidence_age);
};

struct IsaSummary {
  std::string level;
  std::vector<std::string> present;
  std::vector<std::string> missing;

  THREADFIT_FIELDS(level, present, missing);
};

struct HostReport {
  Machine machine;
  IsaSummary isa;
  std::vector<Finding> findings;
  std::vector<NotChecked> not_checked;

  THREADFIT_FIELDS(machine, isa, findings, not_checked);
};

struct Report {
  HostReport host;
  double seconds = 0;
  bool was_prolonged = false;       // because the first second left doubt
  std::map<int, double> cpu_loads;  // each CPU's busy share, whoever ran there
  std::vector<WorkloadReport> workloads;
  std::map<std::string, double> probe_cpu_seconds;  // since continuous watching began
  Origin origin;
  // Under continuous watching, the workloads that have gone since the last report. Each is as it was last reported,
  // but with its final lifetime.
  std::vector<WorkloadReport> ended;
  std::vector<NodeSummary> nodes;  // of a job on several; the rest of the report is then about the first

  THREADFIT_FIELDS(host, seconds, was_prolonged, cpu_loads, workloads, probe_cpu_seconds, origin, ended, nodes);
};

// Whether anything is above a note.
bool has_faults(const std::vector<Finding>& findings);
bool has_faults(const Report& report);

}  // namespace threadfit
