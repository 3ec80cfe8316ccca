#include "daemon/history/job_ledger.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "exporters/launch/launch_text.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// What a kill of the daemon can lose of a running job's waste: a tenth of its life, and a minute at most.
constexpr double most_unsaved_share = 0.1;
constexpr double most_unsaved_seconds = 60;

constexpr double id_ticks_per_second = 20;  // as many as there can be sweeps, and few enough for seven letters

// "gjn0a4k-412": when it was first seen, in base 36, and its PID.
std::string make_id(std::int64_t tick, int pid) {
  std::array<char, 16> letters{};
  char* end = std::to_chars(letters.begin(), letters.end(), tick, 36).ptr;
  return std::string(letters.begin(), end) + '-' + std::to_string(pid);
}

void copy_identity(const WorkloadReport& workload, const std::map<int, std::string>& user_names, JobRecord& record) {
  const Identity& identity = workload.identity;
  record.name = plain_name(workload.name);
  // A process that is exiting can no longer be inspected, and the job stays its owner's.
  if (identity.uid && identity.uid != record.uid) {
    record.uid = identity.uid;
    record.user.clear();
  }
  if (record.uid && user_names.contains(*record.uid)) record.user = user_names.at(*record.uid);
  const auto copy = [](const std::string& text, std::string& kept) {
    if (!text.empty()) kept = text;
  };
  copy(identity.scheduler, record.scheduler);
  copy(identity.job, record.job);
  copy(identity.account, record.account);
  copy(identity.array_job, record.array_job);
  copy(identity.array_task, record.array_task);
  copy(identity.slurm_step, record.step);
  copy(identity.unit, record.unit);
  copy(identity.container, record.container);
  copy(identity.pod, record.pod);
  copy(identity.pod_namespace, record.pod_namespace);
}

// The two add up to the CPU time, whatever was estimated.
void set_waste(JobUse& use, std::optional<double> wasted_cpu_seconds) {
  if (!wasted_cpu_seconds) return;
  use.wasted_cpu_seconds = std::min(*wasted_cpu_seconds, use.cpu_seconds);
  use.useful_cpu_seconds = use.cpu_seconds - *use.wasted_cpu_seconds;
}

void copy_lifetime(const Lifetime& life, JobRecord& record) {
  record.start_time = life.start_unix_seconds;
  record.end_time = life.start_unix_seconds + life.seconds;
  record.watched_seconds = life.watched_seconds;
  record.peak_memory_bytes = life.peak_memory_bytes;
  record.use = {.cpu_seconds = life.cpu_seconds,
                .allocated_cpu_seconds = life.allocated_cpu_seconds,
                .idle_cpu_seconds = life.idle_cpu_seconds,
                .gpu_seconds = life.gpu_seconds,
                .gpu_busy_seconds = life.gpu_busy_seconds};
  set_waste(record.use, life.wasted_cpu_seconds);
}

JobFinding& finding_of(std::vector<JobFinding>& findings, const std::string& rule) {
  const auto found = std::ranges::find(findings, rule, &JobFinding::rule);
  return found != findings.end() ? *found : findings.emplace_back(JobFinding{.rule = rule});
}

// Those of equal length keep the report's order, which has the most important first.
void sort_by_importance(std::vector<JobFinding>& findings) {
  std::ranges::stable_sort(findings, std::greater<>(),
                           [](const JobFinding& finding) { return std::pair(finding.is_fault(), finding.seconds); });
}

void copy_findings(const WorkloadReport& workload, JobDiagnosis& diagnosis) {
  for (const Finding& finding : workload.findings) {
    JobFinding& kept = finding_of(diagnosis.findings, finding.rule);
    if (finding.severity < kept.severity) continue;
    kept = JobFinding::of(finding);
  }
  const auto& seconds_by_rule = workload.lifetime->seconds_by_rule;
  for (JobFinding& kept : diagnosis.findings) {
    if (seconds_by_rule.contains(kept.rule)) kept.seconds = seconds_by_rule.at(kept.rule);
  }
  sort_by_importance(diagnosis.findings);
  if (!workload.runtimes.empty()) diagnosis.runtimes = workload.runtimes;
  const auto skipped = std::ranges::find(workload.not_checked, true, &NotChecked::may_hide_fault);
  diagnosis.not_checked = skipped != workload.not_checked.end() ? skipped->reason : "";
}

JobDiagnosis joined(const JobDiagnosis& earlier, JobDiagnosis later) {
  const std::string later_main_rule = later.main_fault() != nullptr ? later.main_fault()->rule : "";
  for (const JobFinding& finding : earlier.findings) {
    JobFinding& kept = finding_of(later.findings, finding.rule);
    const double seconds = kept.seconds + finding.seconds;
    if (kept.message.empty() || kept.severity < finding.severity) kept = finding;
    kept.seconds = seconds;
  }
  sort_by_importance(later.findings);
  if (later.main_fault() != nullptr && later.main_fault()->rule != later_main_rule)
    later.launch_lines = earlier.launch_lines;
  return later;
}

// One job's record from two daemons. The later one has read the CPU time of the whole life from the kernel again, but
// knows of waste, findings and GPUs only from its own start.
JobRecord joined(const JobRecord& earlier, JobRecord later, double first_allocated_cpus) {
  const JobUse& before = earlier.use;
  JobUse& use = later.use;
  if (later.user.empty() && later.uid == earlier.uid) later.user = earlier.user;
  later.watched_seconds = std::min(later.seconds(), earlier.watched_seconds + later.watched_seconds);
  later.peak_memory_bytes = std::max(earlier.peak_memory_bytes, later.peak_memory_bytes);
  use.cpu_seconds = std::max(before.cpu_seconds, use.cpu_seconds);
  set_waste(use, sum_of_known(before.wasted_cpu_seconds, use.wasted_cpu_seconds));
  use.gpu_seconds = sum_of_known(before.gpu_seconds, use.gpu_seconds);
  use.gpu_busy_seconds = sum_of_known(before.gpu_busy_seconds, use.gpu_busy_seconds);
  // It also assumes that the job always had its present part of the allocation, where the earlier one knew better.
  if (before.allocated_cpu_seconds) {
    const double since = use.allocated_cpu_seconds.value_or(0) - first_allocated_cpus * earlier.seconds();
    use.allocated_cpu_seconds = *before.allocated_cpu_seconds + std::max(0.0, since);
    use.idle_cpu_seconds = std::max(0.0, *use.allocated_cpu_seconds - use.cpu_seconds);
  }
  later.diagnosis = joined(earlier.diagnosis, std::move(later.diagnosis));
  return later;
}

}  // namespace

JobRecord JobLedger::Entry::record() const {
  return earlier && is_watched ? joined(*earlier, seen, first_allocated_cpus) : seen;
}

bool JobLedger::Entry::is_due(bool all) const {
  if (!saved_end_time) return true;
  const double may_lag = all ? 0 : std::min(most_unsaved_seconds, most_unsaved_share * seen.seconds());
  return std::abs(seen.end_time - *saved_end_time) > may_lag;
}

JobLedger::Entry& JobLedger::update(const WorkloadReport& workload, const std::map<int, std::string>& user_names,
                                    double unix_time) {
  const Lifetime& life = *workload.lifetime;
  Entry& entry = running_[workload.id];
  JobRecord& record = entry.seen;
  if (record.id.empty()) {
    // A process that runs a second program gets a second record, perhaps within the same tick.
    last_id_tick_ = std::max(last_id_tick_ + 1, static_cast<std::int64_t>(unix_time * id_ticks_per_second));
    record = {.id = make_id(last_id_tick_, workload.id.id),
              .host = host_.name,
              .boot_id = host_.boot_id,
              .pid = workload.id.id,
              .start_ns = workload.id.start_ns};
  }
  if (!std::exchange(entry.is_watched, true)) record.diagnosis = {};
  if (entry.first_allocated_cpus == 0 && life.seconds > 0)
    entry.first_allocated_cpus = life.allocated_cpu_seconds.value_or(0) / life.seconds;
  copy_identity(workload, user_names, record);
  const double new_seconds = life.watched_seconds - record.watched_seconds;
  blend(record.diagnosis.ranks, workload.ranks, new_seconds / std::max(life.watched_seconds, 1e-9));
  copy_lifetime(life, record);
  copy_findings(workload, record.diagnosis);
  const JobFinding* fault = record.diagnosis.main_fault();
  const bool still_holds = fault != nullptr && std::ranges::contains(workload.findings, fault->rule, &Finding::rule);
  if (still_holds && workload.plan != entry.plan) {
    entry.plan = workload.plan;
    record.diagnosis.launch_lines = launch_lines(workload.plan, workload.launch);
  }
  return entry;
}

JobRecord JobLedger::finish(Entry entry) {
  entry.seen.is_running = false;
  entry.seen.end_was_missed = !entry.is_watched;
  if (finished_.size() == most_unsaved) {
    finished_.pop_front();
    ++lost_jobs_;
  }
  return finished_.emplace_back(std::move(entry)).record();
}

std::vector<JobRecord> JobLedger::add(const Report& report, const std::map<int, std::string>& user_names,
                                      double unix_time) {
  std::vector<JobRecord> ended;
  for (const WorkloadReport& workload : report.ended) {
    if (!workload.lifetime) continue;
    ended.push_back(finish(std::move(update(workload, user_names, unix_time))));
    running_.erase(workload.id);
  }
  std::set<TaskId> present;
  for (const WorkloadReport& workload : report.workloads) {
    if (!workload.lifetime) continue;
    update(workload, user_names, unix_time);
    present.insert(workload.id);
  }
  // A job that outlived the last daemon is found again only once it is busy, so until then its process is asked.
  for (auto row = running_.begin(); row != running_.end();) {
    if (present.contains(row->first) || host_.is_alive(row->first)) {
      ++row;
    } else {
      ended.push_back(finish(std::move(row->second)));
      row = running_.erase(row);
    }
  }
  return ended;
}

void JobLedger::resume(const std::vector<JobRecord>& stored) {
  std::set<std::string> known_ids;
  for (auto& [process, entry] : running_) {
    entry.saved_end_time.reset();  // this may be another file than the one that it was saved in
    known_ids.insert(entry.seen.id);
  }
  for (const Entry& entry : finished_) known_ids.insert(entry.seen.id);
  for (const JobRecord& record : stored) {
    if (known_ids.contains(record.id)) continue;
    const TaskId process = record.first_process();
    const auto finished =
        std::ranges::find(finished_, process, [](const Entry& entry) { return entry.seen.first_process(); });
    Entry* seen = finished != finished_.end()  ? &*finished
                  : running_.contains(process) ? &running_.at(process)
                                               : nullptr;
    if (record.boot_id != host_.boot_id || (seen != nullptr && seen->earlier)) {
      finish({.seen = record});
    } else if (seen != nullptr) {
      seen->seen.id = record.id;
      seen->earlier = record;
    } else {
      running_[process] = {.seen = record, .earlier = record, .saved_end_time = record.end_time};
    }
  }
}

std::vector<JobRecord> JobLedger::unsaved(bool all) const {
  std::vector<JobRecord> records;
  records.reserve(finished_.size());
  for (const Entry& entry : finished_) records.push_back(entry.record());
  for (const auto& [process, entry] : running_) {
    if (entry.is_due(all)) records.push_back(entry.record());
  }
  return records;
}

bool JobLedger::is_save_due() const {
  return !finished_.empty() || std::ranges::any_of(running_, [](const auto& row) { return row.second.is_due(false); });
}

void JobLedger::mark_saved(const std::vector<JobRecord>& records) {
  for (const JobRecord& record : records) {
    if (!record.is_running) {
      const auto entry = std::ranges::find(finished_, record.id, [](const Entry& each) { return each.seen.id; });
      if (entry != finished_.end()) finished_.erase(entry);
    } else if (const auto row = running_.find(record.first_process());
               row != running_.end() && row->second.seen.id == record.id) {
      row->second.saved_end_time = record.end_time;
    }
  }
}

}  // namespace threadfit
