#pragma once

#include <string_view>

#include "model/report.hpp"

// On a host whose users may not see each other's processes, the daemon's pages show no jobs unless they have a
// password. Each page says so, so that it is not taken for the page of an idle or healthy host.
namespace threadfit {

constexpr std::string_view hidden_jobs_notice =
    "Jobs are hidden, because /proc hides other users' processes (hidepid) and this port has no password. To show "
    "them, set http.user and http.password_file, or set http.show_hidden_jobs = true to show them to anyone.";

// Only what every user can learn about the host anyway. It lists what is kept, so that a new part of the report stays
// hidden until it is added here.
inline Report without_jobs(const Report& report) {
  return {.host = report.host,
          .seconds = report.seconds,
          .cpu_loads = report.cpu_loads,
          .probe_cpu_seconds = report.probe_cpu_seconds,
          .origin = {report.origin.host, report.origin.unix_time}};
}

}  // namespace threadfit
