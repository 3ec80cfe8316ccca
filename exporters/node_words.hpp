#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/nodes.hpp"

namespace threadfit {

// One line on the nodes of a job that are alike.
struct NodeLine {
  std::string hosts;    // "n01, n02, n03 and 60 more"
  std::string figures;  // "4 ranks and 3.9 CPUs each, waiting for the others 55% of the time"
  std::string verdict;
  bool is_faulty = false;
};

// The slow node has a line of its own. The others share one for each leading fault.
std::vector<NodeLine> node_lines(std::span<const NodeSummary> nodes);

}  // namespace threadfit
