#include "monitor/sweep/selector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/errors.hpp"
#include "probes/clock.hpp"
#include "probes/machine/proc_mount.hpp"
#include "probes/processes/processes.hpp"

namespace threadfit {

void Selector::configure(const Selection& selection) {
  Pattern match(selection.match);
  Pattern exclude(selection.exclude);
  if (!selection.pids.empty()) require_own_proc();
  std::vector<int> pids;
  for (const int id : selection.pids) {
    const auto pid = process_of_task(id);
    if (!pid && id > 0 && process_cpu_ns(id)) {
      throw InspectionError(fmt::format("/proc hides process {} (hidepid); run as its owner or with sudo", id));
    }
    if (!pid && selection.pids_are_one_job && id != selection.pids.front()) continue;  // a rank that has ended
    if (!pid) throw InputError(fmt::format("there is no process {}", id));
    pids.push_back(*pid);
  }
  if (match.text() != match_.text()) chosen_.clear();
  by_pid_ = !pids.empty();
  pids_are_one_job_ = selection.pids_are_one_job;
  given_pids_ = std::move(pids);
  match_ = std::move(match);
  exclude_ = std::move(exclude);
}

bool Selector::is_candidate(const ProcessEntry& process) const {
  if (by_pid_ || process.kernel_thread || process.id.id == own_pid_) return false;
  return process.busy || process.is_stuck || (match_ && !process.inspection);
}

bool Selector::qualifies(const ProcessEntry& process) const {
  if (by_pid_) return std::ranges::find(given_pids_, process.id.id) != given_pids_.end();
  // Its launcher cannot be told before it has been inspected.
  if (!process.inspection) return false;
  if (!match_) return (process.busy || process.is_stuck) && is_ml_process(process);
  return match_.is_found_in(process.comm) || match_.is_found_in(process.inspection->command.name);
}

// After an exec it is another program. Unless its PID was asked for, it sits out a sweep, so that its findings and
// samples are forgotten, and must then qualify afresh.
bool Selector::is_wanted(const ProcessEntry& process) const {
  const auto found = std::ranges::lower_bound(chosen_, process.id, {}, &Chosen::id);
  if (found == chosen_.end() || found->id != process.id) return qualifies(process);
  return by_pid_ || found->execs == process.execs;
}

std::vector<ProcessGroup> Selector::select(const ProcessTable& table) {
  std::vector<Chosen> chosen;
  std::vector<int> pids;
  for (const auto& [pid, process] : table) {
    if (!is_wanted(process)) continue;
    chosen.push_back({process.id, process.execs});
    pids.push_back(pid);
  }
  chosen_ = std::move(chosen);
  given_pids_.clear();
  auto groups = by_pid_ ? groups_under(table, pids, own_pid_, pids_are_one_job_) : groups_around(table, pids, own_pid_);
  std::erase_if(groups, [&](const ProcessGroup& group) {
    return exclude_.is_found_in(group.name) || exclude_.is_found_in(table.at(group.id.id).comm);
  });
  membership_.carry_over(groups, table);
  give_unique_names(groups);
  return groups;
}

void Selector::give_unique_names(std::vector<ProcessGroup>& groups) {
  std::map<TaskId, Name> names;
  std::set<std::string> taken;
  for (const auto& group : groups) {
    const auto known = names_.find(group.id);
    if (known == names_.end() || known->second.plain != group.name) continue;
    taken.insert(known->second.unique);
    names.insert(*known);
  }
  std::map<std::string, int> ordinals;
  for (auto& group : groups) {
    const auto [name, is_new] = names.try_emplace(group.id, group.name, group.name);
    while (is_new && !taken.insert(name->second.unique).second) {
      name->second.unique = fmt::format("{}#{}", group.name, ++ordinals[group.name] + 1);
    }
    group.name = name->second.unique;
  }
  names_ = std::move(names);
}

}  // namespace threadfit
