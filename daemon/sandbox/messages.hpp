#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "model/fields.hpp"
#include "model/report.hpp"
#include "model/settings/service_settings.hpp"

// What the sampler tells the publisher. Both are one executable, so the encoding has no version.
namespace threadfit {

struct Sweep {
  double time = 0;  // seconds since boot
  double interval_seconds = 0;
  Report report;
  bool host_hides_processes = false;
  bool is_between_sweeps = false;  // it brings news that should not wait for the next one

  THREADFIT_FIELDS(time, interval_seconds, report, host_hides_processes, is_between_sweeps);
};

struct ReloadRefused {};
struct Ping {};

// Settings and pings are answered with one line of text: empty, or why the settings were refused.
using Message = std::variant<Ping, Sweep, ServiceSettings, ReloadRefused>;

std::string encode(const Message& message);
Message decode(std::string_view bytes);

}  // namespace threadfit
