#pragma once

#include <stop_token>
#include <vector>

#include "model/recorded/profile.hpp"
#include "probes/sampling/burst.hpp"
#include "probes/sampling/sites.hpp"

namespace threadfit {

struct TimedProfile {
  Profile profile;
  std::vector<SampleTimes> times;  // of each site
};

// Where setting up is slow, the samples still get this share of the time that was asked for. Fewer would show only a
// part of one step.
constexpr double least_sampled_share = 0.75;

// Samples all of the workloads at once for that long or until stopped, then finds out what the sampled code is. It
// sleeps, and reads the targets' memory and files: keep it off the main loop.
std::vector<Reading<TimedProfile>> take_profiles(const std::vector<ProfileRequest>& requests, double seconds,
                                                 const std::stop_token& stop = {});

}  // namespace threadfit
