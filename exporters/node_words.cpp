#include "exporters/node_words.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/text.hpp"

namespace threadfit {
namespace {

using Alike = std::vector<const NodeSummary*>;

NodeLine line_of(const Alike& nodes) {
  constexpr std::size_t most_named = 4;
  std::vector<std::string> hosts;
  double run_cpus = 0;
  double pace = 0;
  for (const NodeSummary* node : nodes) {
    if (hosts.size() < most_named) hosts.push_back(node->host);
    run_cpus += node->run_cpus / static_cast<double>(nodes.size());
    pace += node->pace.value_or(0) / static_cast<double>(nodes.size());
  }
  if (nodes.size() > most_named) hosts.back() = fmt::format("{} more", nodes.size() - most_named + 1);
  const NodeSummary& first = *nodes.front();
  auto figures =
      fmt::format("{} and {:.1f} CPUs{}", counted(first.ranks, "rank"), run_cpus, nodes.size() > 1 ? " each" : "");
  if (first.pace) figures += fmt::format(", waiting {:.0f}% of the time", 100 * (1 - pace));
  const auto fault = first.ranks == 0     ? "idle or not watched"
                     : first.rule.empty() ? "no fault of its own found"
                                          : fmt::format("{}: {}", first.rule, first.message);
  return {listed(hosts), figures, first.is_slow ? "the slow node; " + fault : fault,
          first.is_slow || !first.rule.empty()};
}

}  // namespace

std::vector<NodeLine> node_lines(std::span<const NodeSummary> nodes) {
  const auto kind_of = [](const NodeSummary& node) { return std::tie(node.is_slow, node.rule, node.ranks); };
  std::vector<Alike> groups;
  for (const NodeSummary& node : nodes) {
    const auto group =
        std::ranges::find_if(groups, [&](const Alike& each) { return kind_of(*each.front()) == kind_of(node); });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(&node);
  }
  std::vector<NodeLine> lines;
  std::ranges::transform(groups, std::back_inserter(lines), line_of);
  return lines;
}

}  // namespace threadfit
