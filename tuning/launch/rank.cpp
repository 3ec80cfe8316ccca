#include "tuning/launch/rank.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/errors.hpp"
#include "model/text.hpp"
#include "probes/processes/own_process.hpp"

namespace threadfit {
namespace {

std::optional<Rank> parse_rank_of(const Launcher& launcher, const RankVariables& names,
                                  const VariableLookup& value_of) {
  if (value_of(names.index).empty() || value_of(names.count).empty()) return std::nullopt;
  const auto index = parse_number<int>(value_of(names.index));
  const auto count = names.node.empty() ? parse_number<int>(value_of(names.count))
                                        : parse_tasks_on_node(value_of(names.count),
                                                              parse_number<int>(value_of(names.node)).value_or(0));
  // The message does not repeat the values: what is no rank could be anything, even a secret.
  if (!index || !count || *index < 0 || *index >= *count || *count > CpuSet::max_cpus) {
    throw InputError(fmt::format("{} is not a rank within {}; unset both if {} did not start this", names.index,
                                 names.count, launcher.command));
  }
  return Rank{&launcher, *index, *count, std::max(*count, parse_number<int>(value_of(names.count_in_job)).value_or(0))};
}

// Whether the launcher has bound us without being asked to.
bool has_default_binding(const Launcher& launcher) {
  return find_own_variable(launcher.bound_at_launch.name) == launcher.bound_at_launch.value &&
         std::ranges::all_of(launcher.binding_choices,
                             [](std::string_view name) { return own_variable(name).empty(); });
}

}  // namespace

std::optional<int> parse_tasks_on_node(std::string_view list, int node) {
  for (const auto entry : split(list, ",")) {
    const auto numbers = split(entry, "(x)");
    const auto nodes = numbers.size() == 2 ? parse_number<int>(numbers[1]) : 1;
    if (numbers.empty() || !nodes || *nodes < 1) break;
    if (node < *nodes) return parse_number<int>(numbers[0]);
    node -= *nodes;
  }
  return std::nullopt;
}

std::optional<Rank> parse_rank(const VariableLookup& value_of) {
  for (const Launcher& launcher : launchers()) {
    for (const RankVariables& names : launcher.ranks) {
      if (const auto rank = parse_rank_of(launcher, names, value_of)) return rank;
    }
  }
  return std::nullopt;
}

std::optional<Rank> read_rank() {
  return parse_rank(own_variable);
}

SharedCpus shared_cpus(const Topology& topology, Allowance own, const Rank& rank) {
  const Launcher& launcher = *rank.launcher;
  int all_ranks_cpus = parse_number<int>(own_variable(launcher.cpus_variable)).value_or(0);
  if (launcher.keeps_whole_mask) {
    const CpuSet wide = read_ancestor_affinity(launcher.programs) & topology.all();
    if (has_default_binding(launcher) && wide.contains(own.cpus)) {
      const auto origin = wide == topology.all() ? "" : fmt::format("{}'s affinity mask", launcher.command);
      return {{wide, own.quota_cpus, origin}, rank};
    }
    all_ranks_cpus = wide.size();
  }
  // Unless there are enough CPUs for each rank to have as many as we do, the ranks share ours.
  if (static_cast<long>(own.cpus.size()) * rank.count > all_ranks_cpus) return {own, rank};
  if (own.quota_cpus) *own.quota_cpus /= rank.count;
  return {own, {.launcher = rank.launcher}};
}

}  // namespace threadfit
