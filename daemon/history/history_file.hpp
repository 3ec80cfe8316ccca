#pragma once

#include <functional>
#include <optional>

#include "daemon/history/state_folder.hpp"
#include "formats/history/job_store.hpp"

namespace threadfit {

// The daemon's store, through whatever happens to its file. A damaged file is set aside and a new one begun, as it is
// if the file is deleted. One that cannot be opened, such as a newer release's, is tried again now and then.
class HistoryFile {
 public:
  using Work = std::function<void(const JobStore&)>;

  // `on_open` is called with each file that is opened, before any other work.
  HistoryFile(StateFolder folder, Work on_open) : folder_(std::move(folder)), on_open_(std::move(on_open)) {}

  // Gives the reason if it fails. After damage, the work is done again on the new file.
  std::optional<Missing> use(const Work& work);

 private:
  void open();
  void attempt(const Work& work);

  StateFolder folder_;
  Work on_open_;
  std::optional<JobStore> store_;
  std::optional<Missing> failure_;  // of the last use
  double next_open_ = 0;            // in seconds since boot
};

}  // namespace threadfit
