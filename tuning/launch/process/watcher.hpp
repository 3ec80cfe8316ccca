#pragma once

#include <future>
#include <stop_token>

#include "diagnosis/run/run_log.hpp"
#include "model/recorded/recording.hpp"
#include "model/settings/settings.hpp"
#include "tuning/tune/space.hpp"

namespace threadfit {

// Observes a process from another thread, for `seconds` at a time, from construction until `finish`. Only a few
// observations are kept, however long it takes. Where the settings select one job's ranks, the process joins them.
class Watcher {
 public:
  Watcher(const Machine& machine, Settings settings, int pid, double seconds);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher() { stop_.request_stop(); }

  Recording finish();

  // After `finish`: why watching stopped early, or nothing.
  const std::string& failure() const { return failure_; }

 private:
  std::string failure_;
  std::stop_source stop_;
  std::future<RunLog> log_;
};

WarmUpFacts facts_from(const Recording& recording, const Report& report);

}  // namespace threadfit
