#include "diagnosis/workloads/workloads.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "diagnosis/workloads/cgroup_owner.hpp"
#include "model/tables/runtimes.hpp"

namespace threadfit {
namespace {

constexpr int max_depth = 64;  // a table read over time can hold a cycle of reused ids

const std::string& name_of(const ProcessEntry& process) {
  return process.inspection ? process.inspection->command.name : process.comm;
}

// The ancestor whose workload this process is part of: its launcher, the owner of its pool, or the program that it was
// forked from. A shell that merely started it is none of those.
const ProcessEntry* leader_of(const ProcessTable& table, const ProcessEntry& process) {
  const auto* parent = parent_of(table, process);
  if (parent == nullptr || !parent->inspection) return nullptr;
  if (has_runtime(*parent->inspection, &Runtime::starts_workers)) return parent;
  if (has_role(&process, Role::worker)) {
    // An orphan passes to process 1 or a supervisor, whose other children are no part of its job.
    const bool is_owner = has_runtime(*parent->inspection, &Runtime::is_interpreter) ||
                          (parent->session == process.session && !has_role(parent, Role::wrapper));
    return is_owner ? parent : nullptr;
  }
  const auto* above_wrappers = parent;
  for (int depth = 0; depth < max_depth && has_role(above_wrappers, Role::wrapper); ++depth) {
    above_wrappers = parent_of(table, *above_wrappers);
  }
  if (has_role(above_wrappers, Role::launcher)) return above_wrappers;
  const bool forked = name_of(*parent) == name_of(process) && !has_role(parent, Role::wrapper);
  return forked && parent->session == process.session && parent->cgroup == process.cgroup ? parent : nullptr;
}

bool has_ancestor_in(const ProcessTable& table, int pid, const std::set<int>& others) {
  const auto* ancestor = parent_of(table, table.at(pid));
  for (int depth = 0; depth < max_depth && ancestor != nullptr; ++depth, ancestor = parent_of(table, *ancestor)) {
    if (others.contains(ancestor->id.id)) return true;
  }
  return false;
}

using Link = std::pair<int, int>;    // a parent and its child
using Children = std::vector<Link>;  // sorted

ProcessGroup make_group(const ProcessTable& table, const Children& children, std::vector<int> pids) {
  std::ranges::sort(pids, {}, [&](int pid) { return std::pair(table.at(pid).id.start_ns, pid); });
  for (std::size_t i = 0; i < pids.size() && pids.size() <= table.size(); ++i) {
    auto link = std::ranges::lower_bound(children, pids[i], {}, &Link::first);
    for (; link != children.end() && link->first == pids[i]; ++link) pids.push_back(link->second);
  }
  // Owners know a job by its script, not by mpirun, a shell or a helper such as `tee`.
  const auto is_program = [&](int pid) { return has_role(&table.at(pid), Role::program); };
  auto named = std::ranges::find_if(pids, is_program);
  if (named != pids.begin()) {
    const auto ml =
        std::ranges::find_if(pids, [&](int pid) { return is_program(pid) && is_ml_process(table.at(pid)); });
    if (ml != pids.end()) named = ml;
  }
  return {table.at(pids.front()).id, name_of(table.at(named != pids.end() ? *named : pids.front())), pids};
}

// Roots with the same key become one workload.
template <class Key>
std::vector<ProcessGroup> make_groups(const ProcessTable& table, const std::set<int>& roots, int own_pid, Key key_of) {
  std::map<std::string, std::vector<int>> roots_by_key;
  for (const int root : roots) {
    if (!has_ancestor_in(table, root, roots)) roots_by_key[key_of(table.at(root))].push_back(root);
  }
  Children children;
  for (const auto& [pid, process] : table) {
    if (pid != own_pid && process.state != 'Z' && !roots.empty()) children.emplace_back(process.parent, pid);
  }
  std::ranges::sort(children);
  std::vector<ProcessGroup> groups;
  groups.reserve(roots_by_key.size());
  for (auto& [key, pids] : roots_by_key) groups.push_back(make_group(table, children, std::move(pids)));
  std::ranges::sort(groups, {}, [](const ProcessGroup& group) { return std::pair(group.id.start_ns, group.id.id); });
  return groups;
}

bool is_alive(const ProcessTable& table, int pid) {
  const auto found = table.find(pid);
  return found != table.end() && found->second.state != 'Z';
}

}  // namespace

const ProcessEntry* parent_of(const ProcessTable& table, const ProcessEntry& process) {
  const auto found = table.find(process.parent);
  return found == table.end() ? nullptr : &found->second;
}

bool has_role(const ProcessEntry* process, Role role) {
  return process != nullptr && process->inspection && process->inspection->command.role == role;
}

bool is_ml_process(const ProcessEntry& process) {
  if (!process.inspection || !process.inspection->runtimes) return false;
  return std::ranges::any_of(*process.inspection->runtimes, [](const LoadedRuntime& loaded) {
    const auto* runtime = find_runtime(loaded.id);
    return runtime != nullptr && runtime->kind != Kind::support;
  });
}

std::vector<ProcessGroup> groups_under(const ProcessTable& table, std::span<const int> roots, int own_pid,
                                       bool as_one) {
  std::set<int> alive;
  for (const int root : roots) {
    if (is_alive(table, root)) alive.insert(root);
  }
  return make_groups(table, alive, own_pid,
                     [&](const ProcessEntry& root) { return std::to_string(as_one ? 0 : root.id.id); });
}

std::vector<ProcessGroup> groups_around(const ProcessTable& table, std::span<const int> members, int own_pid) {
  std::set<int> roots;
  for (const int pid : members) {
    if (pid == own_pid || !is_alive(table, pid)) continue;
    const auto* root = &table.at(pid);
    for (int depth = 0; depth < max_depth; ++depth) {
      const auto* leader = leader_of(table, *root);
      if (leader == nullptr || leader->id.id == own_pid) break;
      root = leader;
    }
    roots.insert(root->id.id);
  }
  return make_groups(table, roots, own_pid, [](const ProcessEntry& root) {
    const auto job = owner_of(root.cgroup).job_path;
    return job.empty() ? std::to_string(root.id.id) : job;
  });
}

}  // namespace threadfit
