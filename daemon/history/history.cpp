#include "daemon/history/history.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/eventfd.h>

#include "daemon/journal.hpp"
#include "formats/socket_messages.hpp"
#include "model/text.hpp"
#include "probes/clock.hpp"
#include "probes/machine/names.hpp"
#include "probes/processes/liveness.hpp"

namespace threadfit {
namespace {

constexpr double most_seconds_between_trims = 600;  // on an idle host; each save is followed by one
constexpr std::chrono::seconds finish_wait(3);

double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

History::History(std::optional<StateFolder> folder)
    : ledger_({printable(read_host_name()), read_boot_id(), process_is_alive}) {
  if (!folder) return;
  if (const auto problem = folder->why_unwritable()) {
    refusal_.emplace(problem->reason);
    return;
  }
  log(Priority::info, "keeping the history of jobs in " + folder->path());
  file_.emplace(std::move(*folder), [this](const JobStore& store) {
    const auto stored = store.running_jobs();
    const std::scoped_lock lock(mutex_);
    ledger_.resume(stored);
  });
  has_answers_ = opened(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  thread_ = std::thread(&History::work, this);
}

History::~History() {
  finish();
  if (thread_.joinable()) thread_.join();
}

void History::check() const {
  if (refusal_) throw InputError(*refusal_);
}

void History::configure(const HistorySettings& settings) {
  const std::scoped_lock lock(mutex_);
  settings_ = settings;
  is_upkeep_due_ = true;
  changed_.notify_all();
}

std::vector<JobRecord> History::add(const Report& report, const std::map<int, std::string>& user_names) {
  const std::scoped_lock lock(mutex_);
  auto ended = ledger_.add(report, user_names, unix_time());
  if (!is_kept()) {
    ledger_.mark_saved(ended);
  } else if (ledger_.is_save_due() || seconds_since_boot() - last_upkeep_ > most_seconds_between_trims) {
    is_upkeep_due_ = true;
    changed_.notify_all();
  }
  return ended;
}

void History::ask(std::uint64_t ticket, JobQuery query) {
  const std::scoped_lock lock(mutex_);
  queries_.emplace_back(ticket, std::move(query));
  changed_.notify_all();
}

std::vector<History::Answer> History::take_answers() {
  const std::scoped_lock lock(mutex_);
  eventfd_t count = 0;
  eventfd_read(has_answers_.get(), &count);
  return std::exchange(answers_, {});
}

void History::finish() {
  if (!is_kept()) return;
  std::unique_lock lock(mutex_);
  is_finishing_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, finish_wait, [this] { return has_finished_; });
}

// Saving and searching take turns, so that neither can starve the other.
void History::work() {
  std::unique_lock lock(mutex_);
  while (!is_finishing_) {
    if (std::exchange(is_upkeep_due_, false)) {
      last_upkeep_ = seconds_since_boot();
      lock.unlock();
      save(false);
      trim();
      lock.lock();
    }
    if (!queries_.empty()) {
      const auto [ticket, query] = std::move(queries_.front());
      queries_.pop_front();
      lock.unlock();
      answer(ticket, query);
      lock.lock();
    }
    changed_.wait(lock, [this] { return is_finishing_ || is_upkeep_due_ || !queries_.empty(); });
  }
  lock.unlock();
  save(true);
  file_->use([](const JobStore& store) { store.checkpoint(); });
  lock.lock();
  has_finished_ = true;
  changed_.notify_all();
}

// Only a change between working and failing is logged.
void History::save(bool all) {
  std::size_t lost_jobs = 0;
  auto failure = file_->use([&](const JobStore& store) {
    std::unique_lock lock(mutex_);
    const auto records = ledger_.unsaved(all);
    lock.unlock();
    store.save(records);
    lock.lock();
    ledger_.mark_saved(records);
    lost_jobs = ledger_.lost_jobs();
  });
  if (failure && !save_failure_) {
    log(Priority::error, fmt::format("cannot save the history, so the last {} jobs to end are held in memory: {}",
                                     JobLedger::most_unsaved, failure->reason));
  } else if (!failure && save_failure_) {
    const auto lost = static_cast<long>(lost_jobs - std::exchange(lost_jobs_logged_, lost_jobs));
    log(Priority::info, "the history is saved again" + (lost > 0 ? ", without " + counted(lost, "job") : ""));
  }
  save_failure_ = std::move(failure);
}

void History::trim() {
  std::unique_lock lock(mutex_);
  const auto settings = settings_;
  lock.unlock();
  if (!settings) return;
  bool has_more = false;
  file_->use([&](const JobStore& store) {
    has_more = store.trim(unix_time() - settings->max_age_seconds, std::int64_t{settings->max_megabytes} * 1'000'000);
  });
  lock.lock();
  is_upkeep_due_ |= has_more;
}

void History::answer(std::uint64_t ticket, const JobQuery& query) {
  const double cpu_before = thread_cpu_seconds();
  save(true);  // so that running jobs are shown as of the last sweep
  const double deadline = seconds_since_boot() + most_search_seconds;
  const auto is_late = [deadline] { return seconds_since_boot() > deadline; };
  std::string line;
  const auto failure = file_->use([&](const JobStore& store) {
    JobList list = store.find(query, is_late);
    if (save_failure_)
      list.warning = "the latest jobs are missing, since the daemon cannot save " + save_failure_->reason;
    line = write_job_list(list);
  });
  if (failure) {
    line = write_answer(Missing{is_late() ? "the search took too long; ask for a shorter time, or for one user"
                                          : "it cannot read " + failure->reason});
  }
  malloc_trim(0);  // a long list would otherwise stay in the daemon's memory
  const std::scoped_lock lock(mutex_);
  answers_.push_back({ticket, thread_cpu_seconds() - cpu_before, std::move(line)});
  eventfd_write(has_answers_.get(), 1);
}

}  // namespace threadfit
