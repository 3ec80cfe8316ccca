#pragma once

#include <string>

#include "model/job_record.hpp"
#include "model/settings/settings.hpp"
#include "probes/sampling/profiler.hpp"

// A user without perf rights has the daemon take the instruction samples. All else is read with the user's own rights.
namespace threadfit {

// A connection to a daemon that root, the service's account or we ourselves run; or why there is none.
Reading<Descriptor> connect_to_daemon(const std::string& path);

// Throws InspectionError if the daemon refuses, or gives no answer.
JobList ask_for_jobs(const Descriptor& daemon, const JobQuery& query);

// As `take_profiles`, but through the daemon if one answers and either its socket was named or we may not sample the
// kernel. A workload that is left without samples says that the daemon refused, and why.
std::vector<Reading<TimedProfile>> get_profiles(const SocketSettings& socket,
                                                const std::vector<ProfileRequest>& requests, double seconds,
                                                const std::stop_token& stop);

}  // namespace threadfit
