#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "model/job_record.hpp"

namespace threadfit {

// Turns the daemon's reports into records. It holds those of running jobs, and those of finished ones until they have
// been saved. It reads no clock and no file.
class JobLedger {
 public:
  // While nothing can be saved, the oldest beyond this are lost. A record takes about 2 kB.
  static constexpr std::size_t most_unsaved = 1000;

  struct Host {
    std::string name;
    std::string boot_id;
    std::function<bool(TaskId)> is_alive;
  };

  explicit JobLedger(Host host) : host_(std::move(host)) {}

  // Takes each report in turn, and returns the jobs that have ended since the last.
  std::vector<JobRecord> add(const Report& report, const std::map<int, std::string>& user_names, double unix_time);

  // Takes the records that a newly opened history calls running. A job that an earlier daemon recorded keeps its
  // record, whether it is seen before this call or after it.
  void resume(const std::vector<JobRecord>& stored);

  // Those that are new, have ended, or are well ahead of their saved state. With `all`, any that is ahead at all.
  std::vector<JobRecord> unsaved(bool all) const;
  bool is_save_due() const;
  void mark_saved(const std::vector<JobRecord>& records);

  std::size_t lost_jobs() const { return lost_jobs_; }

 private:
  struct Entry {
    JobRecord seen;                    // by this daemon
    std::optional<JobRecord> earlier;  // by those before it
    bool is_watched = false;           // until it is, `seen` is a copy of `earlier`
    double first_allocated_cpus = 0;   // the mean over its life, as it was first seen
    LaunchPlan plan;                   // that its launch lines spell
    std::optional<double> saved_end_time;

    JobRecord record() const;
    bool is_due(bool all) const;
  };

  Entry& update(const WorkloadReport& workload, const std::map<int, std::string>& user_names, double unix_time);
  JobRecord finish(Entry entry);

  Host host_;
  std::map<TaskId, Entry> running_;
  std::deque<Entry> finished_;
  std::int64_t last_id_tick_ = 0;
  std::size_t lost_jobs_ = 0;
};

}  // namespace threadfit
