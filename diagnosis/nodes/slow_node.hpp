#pragma once

#include <span>

#include "model/report.hpp"

namespace threadfit {

// One node's part of a job.
struct NodePart {
  std::string host;
  std::string scheduler;
  std::vector<RankLoad> ranks;
  double run_cpus = 0;
  std::optional<Finding> fault;  // the leading one
};

struct NodeComparison {
  std::size_t leading_part = 0;    // of the slow node, or else the one with the most to gain
  std::optional<Finding> finding;  // that the others wait for it, and why
  std::vector<NodeSummary> nodes;  // that part's first
};

// There must be at least one part. Several can be of the same node.
NodeComparison compare_nodes(std::span<const NodePart> parts);

}  // namespace threadfit
