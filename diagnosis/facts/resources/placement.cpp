#include "diagnosis/facts/resources/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/facts/process_facts.hpp"
#include "model/tables/launchers.hpp"

namespace threadfit {
namespace {

// The fewest groups of this level that hold that many cores.
int fewest_groups(const Topology& topology, int Cpu::* level, const CpuSet& within, int cores) {
  std::vector<int> sizes;
  for (const auto& [group, cpus] : topology.groups(level, within)) sizes.push_back(topology.count(&Cpu::core, cpus));
  std::ranges::sort(sizes, std::greater<>());
  int groups = 0;
  for (; cores > 0 && groups < std::ssize(sizes); ++groups) cores -= sizes[groups];
  return groups;
}

// Where every core is taken, only the order tells: compact keeps consecutive threads in one group.
bool alternates(const Topology& topology, int Cpu::* level, const std::vector<int>& cpus_in_order, const CpuSet& used) {
  std::map<int, int> group_of;
  for (const Cpu& cpu : topology.cpus) group_of[cpu.id] = cpu.*level;
  int changes = 0;
  for (std::size_t i = 1; i < cpus_in_order.size(); ++i) {
    changes += group_of[cpus_in_order[i]] != group_of[cpus_in_order[i - 1]] ? 1 : 0;
  }
  return changes >= topology.count(level, used) && changes + 1 == std::ssize(cpus_in_order);
}

}  // namespace

Placement classify_placement(const Facts& facts) {
  const Topology& topology = facts.machine.topology;
  const CpuSet& permitted = facts.budget.permitted;
  std::vector<int> cpus_in_order;
  CpuSet used;
  int free_threads = 0;
  bool each_has_a_core = true;
  for (const auto& process : facts.workload.processes) {
    for (const auto& thread : process.threads) {
      if (!is_busy(thread)) continue;
      if (thread.affinity.contains(permitted)) {
        ++free_threads;
        continue;
      }
      cpus_in_order.push_back(thread.last_cpu);
      used |= thread.affinity;
      each_has_a_core = each_has_a_core && topology.count(&Cpu::core, thread.affinity) == 1;
    }
  }
  if (cpus_in_order.empty()) return Placement::unbound;
  if (free_threads > 0) return Placement::mixed;

  const int cores = topology.count(&Cpu::core, used);
  for (const auto level : {&Cpu::package, &Cpu::node, &Cpu::l3}) {
    const int spanned = topology.count(level, used);
    const int fewest = fewest_groups(topology, level, permitted, cores);
    const int most = std::min(cores, topology.count(level, permitted));
    if (spanned > fewest) return spanned == most ? Placement::scatter : Placement::mixed;
    if (fewest < most) return Placement::compact;
    if (each_has_a_core && alternates(topology, level, cpus_in_order, used)) return Placement::scatter;
    // Threads that are each confined to a package of their own were scattered, however wide those masks are.
    if (spanned > 1 && spanned == std::ssize(cpus_in_order) && cores > spanned) return Placement::scatter;
  }
  return Placement::compact;
}

CpuSet occupied_cpus(const Facts& facts) {
  CpuSet cpus;
  for (const auto& process : facts.workload.processes) {
    for (const auto& thread : process.threads) {
      if (is_busy(thread)) cpus.insert(thread.last_cpu);
    }
  }
  return cpus;
}

bool is_bound(const Facts& facts) {
  return std::ranges::all_of(facts.workload.processes, [&](const ProcessWindow& process) {
    return std::ranges::none_of(process.threads, [&](const ThreadWindow& thread) {
      return is_busy(thread) && thread.affinity.contains(facts.budget.permitted);
    });
  });
}

CpuSet free_cores(const Facts& facts, const CpuSet& within) {
  constexpr double most_load = 0.4;
  const CpuSet occupied = occupied_cpus(facts);
  std::multimap<double, CpuSet> cores_by_excess;
  for (const auto& [core, cpus] : facts.machine.topology.groups(&Cpu::core, within & facts.budget.permitted)) {
    const double load = cpus.overlaps(occupied) ? 0 : cpus.size() - idle_cpus(facts.window, cpus);
    cores_by_excess.emplace(std::max(0.0, load - most_load), cpus);
  }
  // threadfit's own load ends with the look. Where it ran is not known, so it excuses the least busy cores, unless a
  // neighbour may be the cause. It never excuses one that is fully busy.
  const bool has_neighbour = std::ranges::any_of(neighbours_on(facts.window, facts.workload, within),
                                                 [](const auto* neighbour) { return neighbour->run > most_load; });
  double own_left = has_neighbour ? 0 : std::min(facts.window.own_run, 0.5);
  CpuSet free;
  for (const auto& [excess, cpus] : cores_by_excess) {
    own_left -= excess;
    if (own_left >= 0) free |= cpus;
  }
  return free;
}

std::string launcher_advice(const Facts& facts, Placement placement, const CpuSet& cpus) {
  const Launcher& launcher = find_launcher(facts.launch.launcher);
  const Team* team = facts.largest_team();
  return fmt::format(fmt::runtime(placement == Placement::compact ? launcher.place_compact : launcher.place_scatter),
                     fmt::arg("cpus", cpus.to_string()), fmt::arg("threads", team != nullptr ? team->threads : 1));
}

}  // namespace threadfit
