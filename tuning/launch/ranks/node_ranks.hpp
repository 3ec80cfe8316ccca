#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuning/launch/process/spawn.hpp"
#include "tuning/launch/rank.hpp"

// Under `srun threadfit diagnose -- COMMAND` there is one of us for each rank. On each node the first to start watches
// all of them as one job, and the others become their command.
namespace threadfit {

// The same in all ranks of one launch, and fit for a file's name.
std::string launch_id(const Rank& rank, const Words& command);

// The launcher's name for this node, or else the kernel's.
std::string node_name(const Rank& rank);

// For the one that is to watch, the PIDs of the node's other ranks, of which it waits a few seconds at most for all.
// Nothing for the others.
std::optional<std::vector<int>> gather_node_ranks(const std::string& launch, const std::string& node, int count);

}  // namespace threadfit
