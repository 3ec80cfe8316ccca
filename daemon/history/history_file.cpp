#include "daemon/history/history_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include "daemon/journal.hpp"
#include "probes/clock.hpp"

namespace threadfit {
namespace {

constexpr double seconds_between_opens = 2;

}  // namespace

void HistoryFile::open() {
  next_open_ = seconds_since_boot() + seconds_between_opens;
  store_.reset();
  folder_.unseal_history();
  try {
    store_.emplace(folder_.history_path(), sqlite::Access::write);
    on_open_(*store_);
  } catch (...) {
    store_.reset();
    folder_.seal_history();
    throw;
  }
  folder_.seal_history();
}

void HistoryFile::attempt(const Work& work) {
  if (!store_ || store_->has_moved()) open();
  work(*store_);
}

std::optional<Missing> HistoryFile::use(const Work& work) {
  if (!store_ && seconds_since_boot() < next_open_) return failure_;
  try {
    try {
      attempt(work);
    } catch (const sqlite::Damaged& damage) {
      store_.reset();
      log(Priority::error,
          fmt::format("the history in {} is damaged ({}), so it is set aside as {} and a new one begun", folder_.path(),
                      damage.what(), folder_.set_history_aside()));
      attempt(work);
    }
    failure_.reset();
  } catch (const sqlite::Damaged& damage) {
    // Even the new file is, so the disk is at fault. Setting one aside after another would only fill it.
    store_.reset();
    next_open_ = INFINITY;
    failure_ = Missing{fmt::format("{}/{}: {}, even in a new file; restart the daemon once the disk is mended",
                                   folder_.path(), history_file_name, damage.what())};
  } catch (const std::exception& error) {
    failure_ = Missing{fmt::format("{}/{}: {}", folder_.path(), history_file_name, error.what())};
  }
  return failure_;
}

}  // namespace threadfit
