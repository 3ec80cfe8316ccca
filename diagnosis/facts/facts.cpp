#include "diagnosis/facts/facts.hpp"

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/resources/storage.hpp"
#include "diagnosis/facts/structure/roles.hpp"
#include "diagnosis/facts/threads/queueing.hpp"
#include "diagnosis/facts/threads/stacking.hpp"
#include "diagnosis/workloads/identity.hpp"

namespace threadfit {

const Team* Facts::largest_team() const {
  const Team* largest = nullptr;
  for (const Team& team : teams) {
    if (team.has_barriers() && (largest == nullptr || team.threads > largest->threads)) largest = &team;
  }
  return largest;
}

const Team* Facts::team_of(const ProcessWindow& process) const {
  // They are in the order of the processes.
  const auto found = std::ranges::lower_bound(teams, &process, {}, &Team::process);
  return found != teams.end() && found->process == &process ? &*found : nullptr;
}

bool Facts::is_feeder(const Team& team) const {
  return (team.threads == 1 || team.is_loaders_own) && fed_pids.contains(team.process->parent) &&
         role_of(*team.process) != ProcessRole::rank;
}

bool Facts::missed_work_of(const Team& team) const {
  constexpr double usual_step_seconds = 0.35;
  constexpr double longest_step_seconds = 2;  // a team that rests for longer has little to do
  if (!time.sampled || !team.has_barriers() || !has_feeders(*team.process)) return false;
  return (*workload.profile)->seconds < (team.is_between_steps ? longest_step_seconds : usual_step_seconds);
}

bool Facts::saw_whole_steps() const {
  return time.sampled && std::ranges::none_of(teams, [&](const Team& team) { return missed_work_of(team); });
}

Facts gather_facts(const Machine& machine, const Window& window, const WorkloadWindow& workload) {
  Facts facts{.machine = machine, .window = window, .workload = workload, .launch = find_launch(workload)};
  for (const auto& process : workload.processes) {
    facts.run += process.run;
    facts.busy_threads += count_busy(process);
  }

  facts.queued = queued_of(workload);
  facts.gpu = find_gpu_use(window, workload);
  facts.time = split_time(workload);
  facts.pools = find_pools(workload, facts.time, machine.topology);
  facts.accounts = account_for_time(workload, facts.time);
  for (const ProcessAccount& account : facts.accounts) facts.total.add(account.time);
  facts.teams = find_teams(facts.accounts, facts.pools, facts.time);
  facts.roles = find_roles(facts);
  facts.fed_pids = find_fed_pids(facts);
  mark_loaders_pools(facts);
  facts.budget = find_budget(window, workload, machine.topology);
  facts.storage = find_storage_use(facts);
  facts.stack = find_stack(facts);
  facts.queue_cause = find_queue_cause(facts);
  return facts;
}

}  // namespace threadfit
