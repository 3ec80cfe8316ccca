#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/fields.hpp"
#include "model/report.hpp"

// What the daemon's history keeps of a workload, and the questions that it answers.
//
// The names in each THREADFIT_FIELDS here are the history's columns and the socket's keys. Renaming one needs a new
// version of both formats.
namespace threadfit {

// What is not known, or does not apply, is empty. In a total, each figure is the sum over the jobs that have it.
struct JobUse {
  double cpu_seconds = 0;
  std::optional<double> useful_cpu_seconds;  // this and the next add up to `cpu_seconds`
  std::optional<double> wasted_cpu_seconds;
  std::optional<double> allocated_cpu_seconds;
  std::optional<double> idle_cpu_seconds;  // allocated and not used
  std::optional<double> gpu_seconds;       // for which it held GPUs, summed over them
  std::optional<double> gpu_busy_seconds;

  THREADFIT_FIELDS(cpu_seconds, useful_cpu_seconds, wasted_cpu_seconds, allocated_cpu_seconds, idle_cpu_seconds,
                   gpu_seconds, gpu_busy_seconds);
};

// Empty only if both are.
inline std::optional<double> sum_of_known(std::optional<double> first, std::optional<double> second) {
  return first && second ? *first + *second : first ? first : second;
}

// A finding as it last stood at its highest severity, and for how long it held in all.
struct JobFinding {
  std::string rule;
  Severity severity = Severity::note;
  Confidence confidence = Confidence::likely;
  std::string message;
  std::vector<std::string> details;
  std::string fix;
  std::optional<double> speedup_low;
  std::optional<double> speedup_high;
  double seconds = 0;  // 0 for one that compares nodes

  bool is_fault() const { return severity > Severity::note; }

  static JobFinding of(const Finding& finding);
  Finding as_finding() const;

  THREADFIT_FIELDS(rule, severity, confidence, message, details, fix, speedup_low, speedup_high, seconds);
};

struct JobDiagnosis {
  std::vector<std::string> runtimes;
  std::vector<JobFinding> findings;       // faults before notes, and of those the longest first
  std::vector<std::string> launch_lines;  // the plan that came with the first finding
  std::string not_checked;                // why some rule that could find a fault was not checked, if one was not
  std::vector<RankLoad> ranks;            // their means over its life

  // Null if it had none.
  const JobFinding* main_fault() const {
    return !findings.empty() && findings[0].is_fault() ? findings.data() : nullptr;
  }

  THREADFIT_FIELDS(runtimes, findings, launch_lines, not_checked, ranks);
};

// Text that does not apply or is not known is empty. Times are Unix times.
struct JobRecord {
  std::string id;  // unique on its host, and never like a scheduler's
  std::string name;
  std::string host;
  std::optional<int> uid;
  std::string user;
  std::string scheduler;
  std::string job;
  std::string step;
  std::string account;
  std::string array_job;
  std::string array_task;
  std::string unit;
  std::string container;
  std::string pod;
  std::string pod_namespace;
  std::string boot_id;  // with the next two, this names its first process for good
  int pid = 0;
  std::uint64_t start_ns = 0;
  double start_time = 0;
  double end_time = 0;  // while it runs, when it was last seen
  double watched_seconds = 0;
  bool is_running = true;
  bool end_was_missed = false;  // it ended while no daemon watched, some time after `end_time`
  std::optional<std::uint64_t> peak_memory_bytes;
  JobUse use;
  JobDiagnosis diagnosis;

  double seconds() const { return end_time - start_time; }
  TaskId first_process() const { return {pid, start_ns}; }

  THREADFIT_FIELDS(id, name, host, uid, user, scheduler, job, step, account, array_job, array_task, unit, container,
                   pod, pod_namespace, boot_id, pid, start_ns, start_time, end_time, watched_seconds, is_running,
                   end_was_missed, peak_memory_bytes, use, diagnosis);
};

// The owner's name, or the uid where no name is known. Empty if the uid is not known either.
inline std::string name_or_uid(const std::string& user, std::optional<int> uid) {
  return user.empty() && uid ? std::to_string(static_cast<unsigned>(*uid)) : user;
}

// A report tells namesakes apart as train.py and train.py#2. This is the name without that mark.
std::string_view plain_name(std::string_view name);

enum class JobGrouping { none, user, account };
enum class JobOrder { end, wasted, idle, cpu };  // the latest or the largest first

// A job must meet every condition that is given.
struct JobQuery {
  std::string id;  // a record's, or a scheduler's for a job, a step, an array or its task
  std::optional<int> uid;
  std::string user;
  std::string account;
  std::optional<double> since;  // these two bound `end_time`
  std::optional<double> until;
  JobGrouping by = JobGrouping::none;
  JobOrder order = JobOrder::end;
  int limit = 0;  // of the jobs that are listed; totals count them all

  THREADFIT_FIELDS(id, uid, user, account, since, until, by, order, limit);
};

struct JobTotal {
  std::string name;  // of the user or account
  std::int64_t jobs = 0;
  double seconds = 0;
  JobUse use;

  void add(const JobTotal& part);

  THREADFIT_FIELDS(name, jobs, seconds, use);
};

struct JobList {
  std::vector<JobRecord> jobs;  // unless the query groups them
  std::vector<JobTotal> groups;
  JobTotal total;
  std::string warning;             // why it may be out of date
  std::vector<NodeSummary> nodes;  // where several hosts' lists were merged

  THREADFIT_FIELDS(jobs, groups, total, warning, nodes);
};

}  // namespace threadfit
