#include "diagnosis/nodes/slow_node.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "diagnosis/plan/gain.hpp"
#include "model/tables/launchers.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr double least_pace = 0.7;             // a rank that the others wait for hardly waits itself
constexpr double least_polling_share = 0.1;    // that shows how the job's ranks wait
constexpr double least_recovered_share = 0.3;  // the exchange itself takes some of the waiting

// A node goes at the pace of its slowest rank, which is the one that waits least for the others.
struct Node {
  const NodePart* part = nullptr;  // with that rank
  const RankLoad* rank = nullptr;
  double pace = 0;
  double lag = 0;  // by which that rank was chosen
  int ranks = 0;
  double run_cpus = 0;

  double queued_share() const { return rank != nullptr ? rank->queued_share : 0; }
  double fault_gain() const { return !part->fault ? 0 : part->fault->speedup ? midpoint(*part->fault->speedup) : 1; }
};

bool any_rank(std::span<const NodePart> parts, auto test) {
  return std::ranges::any_of(parts, [&](const NodePart& part) { return std::ranges::any_of(part.ranks, test); });
}

// Where ranks poll while they wait, one that sleeps is held up by something of its own.
std::vector<Node> nodes_of(std::span<const NodePart> parts) {
  const bool polls = any_rank(parts, [](const RankLoad& rank) { return rank.polling_share >= least_polling_share; });
  std::map<std::string_view, Node> by_host;
  for (const NodePart& part : parts) {
    Node& node = by_host.try_emplace(part.host, Node{&part}).first->second;
    node.ranks += static_cast<int>(part.ranks.size());
    node.run_cpus += part.run_cpus;
    for (const RankLoad& rank : part.ranks) {
      const double pace = polls ? 1 - rank.polling_share : rank.busy_share;
      node.pace = std::max(node.pace, pace);
      // Of several that hardly wait, the one that queues is held back.
      const double lag = pace + (pace >= least_pace ? rank.queued_share : 0);
      if (node.rank == nullptr || lag > node.lag)
        std::tie(node.part, node.rank, node.lag) = std::tuple(&part, &rank, lag);
    }
  }
  std::vector<Node> nodes;
  nodes.reserve(by_host.size());
  for (const auto& [host, node] : by_host) nodes.push_back(node);
  return nodes;
}

double mean_of_others(std::span<const Node> nodes, const Node& one, auto figure) {
  double sum = 0;
  for (const Node& node : nodes) sum += &node != &one ? std::invoke(figure, node) : 0;
  return sum / static_cast<double>(nodes.size() - 1);
}

struct Slow {
  const Node* node = nullptr;
  double gain = 1;  // if it were like the others
  std::string evidence;
};

std::optional<Slow> by_pace(std::span<const Node> nodes) {
  const Node& node = *std::ranges::max_element(nodes, {}, &Node::pace);
  const double others = mean_of_others(nodes, node, &Node::pace);
  const double gain = node.pace / std::max(others, 0.01);
  if (node.pace < least_pace || gain < least_warning_gain) return std::nullopt;
  return Slow{&node, gain,
              fmt::format("it waits for the others {:.0f}% of the time, and they wait {:.0f}% on average",
                          100 * (1 - node.pace), 100 * (1 - others))};
}

// The kernel's counters show this one even where polling cannot be told from work.
std::optional<Slow> by_queueing(std::span<const Node> nodes) {
  const Node& node = *std::ranges::max_element(nodes, {}, &Node::queued_share);
  const double others = mean_of_others(nodes, node, &Node::queued_share);
  const double gain = (1 - others) / std::max(1 - node.queued_share(), 0.01);
  if (node.pace < least_pace || gain < least_warning_gain) return std::nullopt;
  return Slow{&node, gain,
              fmt::format("it queues for a CPU {:.0f}% of the time, and the others {:.0f}% on average",
                          100 * node.queued_share(), 100 * others)};
}

// A fault that most nodes have is the whole job's. Where the waiting is known, the others must wait somewhat more.
std::optional<Slow> by_fault(std::span<const Node> nodes, bool knows_pace) {
  constexpr double least_lead = 1.1;
  const Node& node = *std::ranges::max_element(nodes, {}, &Node::fault_gain);
  if (!node.part->fault) return std::nullopt;
  const auto alike = std::ranges::count_if(
      nodes, [&](const Node& other) { return other.part->fault && other.part->fault->rule == node.part->fault->rule; });
  if (2 * alike > std::ssize(nodes) || node.fault_gain() < least_lead * mean_of_others(nodes, node, &Node::fault_gain))
    return std::nullopt;
  if (knows_pace && node.pace < least_lead * mean_of_others(nodes, node, &Node::pace)) return std::nullopt;
  return Slow{&node, std::max(least_warning_gain, node.fault_gain()),
              fmt::format("only {} of the {} nodes ha{} this fault", alike, nodes.size(), alike == 1 ? "s" : "ve")};
}

// Where the cause may be the node itself.
std::string advice_on_node(const NodePart& part) {
  const std::string_view request = find_launcher(part.scheduler).exclude_request;
  return fmt::format("keep the job off {}", part.host) +
         (request.empty() ? "" : " with " + fmt::format(fmt::runtime(request), fmt::arg("node", part.host)));
}

Finding finding_of(const Slow& slow, std::size_t nodes, bool exchanges) {
  const NodePart& part = *slow.node->part;
  const RankLoad* rank = slow.node->rank;
  const auto who = rank != nullptr && rank->number ? fmt::format("rank {} on {}", *rank->number, part.host) : part.host;
  const bool queues = 1 / std::max(1 - slow.node->queued_share(), 0.01) >= least_warning_gain;
  Finding finding{.rule = "load-imbalance",
                  .severity = severity_of(slow.gain),
                  .message = fmt::format("{} wait{} for {}", counted(static_cast<long>(nodes) - 1, "node"),
                                         nodes == 2 ? "s" : "", who),
                  .details = {slow.evidence},
                  .evidence = {{"slowest_node", part.host}},
                  .speedup = between(1 + least_recovered_share * (slow.gain - 1), slow.gain)};
  if (rank != nullptr && rank->number) finding.evidence["slowest_rank"] = 1.0 * *rank->number;
  if (part.fault) {
    finding.message += ", where " + part.fault->message;
    finding.evidence["cause"] = part.fault->rule;
    finding.fix = fmt::format("on {}: {}", part.host, part.fault->fix);
    finding.confidence = std::min(part.fault->confidence, Confidence::likely);
  } else if (queues) {
    finding.message += ", which has to queue for its CPUs";
    finding.fix = "find what else runs on those CPUs, or " + advice_on_node(part);
  } else {
    finding.message += ", which has more work, slower storage or a slower processor";
    finding.fix = "give the ranks equal work; if the slow rank is always on that node, " + advice_on_node(part);
  }
  if (!exchanges) {
    finding.details.emplace_back("no messaging library was seen; if the ranks are independent, none waits for another");
    if (!part.fault) finding.confidence = Confidence::worth_a_try;
  }
  return finding;
}

}  // namespace

NodeComparison compare_nodes(std::span<const NodePart> parts) {
  auto nodes = nodes_of(parts);
  // Nothing is known of a node that was idle, or that ended too soon.
  const auto unseen = std::ranges::stable_partition(nodes, [](const Node& node) { return node.rank != nullptr; });
  const std::span<const Node> seen(nodes.begin(), unseen.begin());
  const bool knows_pace = !any_rank(parts, &RankLoad::may_poll_unseen);
  std::optional<Slow> slow;
  if (seen.size() > 1) {
    if (knows_pace) slow = by_pace(seen);
    if (!slow) slow = by_queueing(seen);
    if (!slow) slow = by_fault(seen, knows_pace);
  }
  const Node& leading = slow ? *slow->node : *std::ranges::max_element(nodes, {}, &Node::fault_gain);
  NodeComparison comparison{.leading_part = static_cast<std::size_t>(leading.part - parts.data())};
  if (slow) comparison.finding = finding_of(*slow, nodes.size(), any_rank(parts, &RankLoad::exchanges));
  for (const Node& node : nodes) {
    const Finding fault = node.part->fault.value_or(Finding{});
    comparison.nodes.insert(&node == &leading ? comparison.nodes.begin() : comparison.nodes.end(),
                            {node.part->host, node.ranks, node.run_cpus,
                             knows_pace && node.rank != nullptr ? std::optional(node.pace) : std::nullopt,
                             slow && &node == &leading, fault.rule, fault.message, fault.fix});
  }
  return comparison;
}

}  // namespace threadfit
