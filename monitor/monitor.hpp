#pragma once

#include <stop_token>

#include "model/recorded/recording.hpp"
#include "model/report.hpp"
#include "model/settings/settings.hpp"
#include "monitor/gpu_watch.hpp"
#include "monitor/profiles.hpp"
#include "monitor/stack_watch.hpp"
#include "monitor/sweep/collector.hpp"

namespace threadfit {

// Watches for a set time, for every command but the daemon, which has a ContinuousMonitor.
class Monitor {
 public:
  Monitor(Machine machine, const Settings& settings);

  // Watches once, for that long or until stopped. `diagnose` turns the result into a Report.
  Recording observe(double seconds, const std::stop_token& stop = {}) { return observe(seconds, stop, Length::exact); }

  // Watches for a second, or less if a fault is glaring, and for up to four more while that leaves a verdict in doubt.
  Recording observe_until_steady(const std::stop_token& stop);

 private:
  enum class Length {
    exact,
    at_most,           // it ends early at what may be a glaring fault
    rest_of_a_second,  // and goes on from there, at the same pace
  };
  Recording observe(double seconds, const std::stop_token& stop, Length length);

  Machine machine_;
  SocketSettings socket_;
  bool may_load_bpf_;  // it is tried once
  Collector collector_;
  Profiles profiles_;
  StackWatch stacks_;
  GpuWatch gpus_;
};

}  // namespace threadfit
