#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "exporters/metrics/metrics.hpp"
#include "model/report.hpp"

namespace threadfit {

// A change between two reports. It points into them.
struct Event {
  enum class Kind { raised, changed, cleared };  // `changed` is a new severity

  Kind kind = Kind::raised;
  const Finding* finding = nullptr;
  const WorkloadReport* workload = nullptr;  // null for a finding about the host
  bool workload_ended = false;
};

std::vector<Event> events_between(const Report& before, const Report& after);

// One line for the log.
std::string render_line(const Event& event, const ServiceStatus& status);

// The webhook's body.
std::string render_json(const Event& event, const ServiceStatus& status, const std::string& instance, std::time_t time);

}  // namespace threadfit
