#pragma once

#include "daemon/history/history.hpp"
#include "daemon/sandbox/channel.hpp"

namespace threadfit {

// The unprivileged half of the daemon. It serves, pushes and records what the sampler sends, until the sampler exits.
void run_publisher(const Channel& sampler, History& history);

}  // namespace threadfit
