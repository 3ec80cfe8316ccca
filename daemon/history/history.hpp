#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "daemon/history/history_file.hpp"
#include "daemon/history/job_ledger.hpp"
#include "model/settings/service_settings.hpp"

namespace threadfit {

// The publisher's record of every job. One thread does all that touches the disk, so a slow disk or a long search
// holds up neither the sweeps nor other users' samples. Without a folder there is no thread, and nothing is kept.
class History {
 public:
  struct Answer {
    std::uint64_t ticket = 0;
    double cpu_seconds = 0;
    std::string line;  // for the socket
  };

  explicit History(std::optional<StateFolder> folder);
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  ~History();

  bool is_kept() const { return file_.has_value(); }

  // Throws InputError if there is a folder, and we cannot write in it.
  void check() const;

  void configure(const HistorySettings& settings);

  // Takes each report in turn, and returns the jobs that have ended since the last.
  std::vector<JobRecord> add(const Report& report, const std::map<int, std::string>& user_names);

  // Only where it is kept. The descriptor is readable once there are answers to take.
  void ask(std::uint64_t ticket, JobQuery query);
  int answers_descriptor() const { return has_answers_.get(); }
  std::vector<Answer> take_answers();

  // Saves the running jobs as they stand. It waits a few seconds at most.
  void finish();

 private:
  void work();
  void save(bool all);
  void trim();
  void answer(std::uint64_t ticket, const JobQuery& query);

  std::optional<InputError> refusal_;

  // Only for the thread.
  std::optional<HistoryFile> file_;
  std::optional<Missing> save_failure_;
  std::size_t lost_jobs_logged_ = 0;

  std::mutex mutex_;  // for the rest. It is never held while the disk is used
  std::condition_variable changed_;
  JobLedger ledger_;
  std::optional<HistorySettings> settings_;  // nothing is trimmed before they are known
  std::deque<std::pair<std::uint64_t, JobQuery>> queries_;
  std::vector<Answer> answers_;
  Descriptor has_answers_;
  bool is_upkeep_due_ = true;
  double last_upkeep_ = 0;  // in seconds since boot
  bool is_finishing_ = false;
  bool has_finished_ = false;
  std::thread thread_;
};

}  // namespace threadfit
