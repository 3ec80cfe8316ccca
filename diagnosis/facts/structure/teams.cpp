#include "diagnosis/facts/structure/teams.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "diagnosis/facts/process_facts.hpp"

namespace threadfit {
namespace {

// A barrier's sleep lasts at most a few of the scheduler's time slices.
constexpr double longest_barrier_sleep_seconds = 0.01;

// A member that shares its CPU with one other thread queues for half of the time, give or take a time slice.
constexpr double least_lagging_share = 0.4;

// A process's pools take turns, so the largest says how many CPUs it takes.
const Pool* main_pool(const ProcessWindow& process, std::span<const Pool> pools) {
  const auto size = [](const Pool& pool) {
    return std::pair(pool.is_team() && pool.runtime->waits_at_barriers, pool.threads);
  };
  const Pool* largest = nullptr;
  for (const Pool& pool : pools) {
    if (pool.process == &process && (largest == nullptr || size(pool) > size(*largest))) largest = &pool;
  }
  return largest;
}

// The main thread if it takes part, and otherwise those that do the most outside parallel code.
std::vector<const ThreadAccount*> find_leaders(const ProcessAccount& account, int callers) {
  double most_work = 0;
  std::vector<const ThreadAccount*> threads;
  for (const ThreadAccount& thread : account.threads) {
    threads.push_back(&thread);
    most_work = std::max(most_work, thread.time.work());
  }
  std::ranges::stable_sort(threads, std::greater<>(), [&](const ThreadAccount* thread) {
    const bool is_main = thread->thread->tid == account.process->pid && thread->time.work() >= 0.25 * most_work;
    return std::tuple(is_main, is_busy(*thread->thread), thread->time.serial() + thread->time.for_peers);
  });
  threads.resize(std::min<std::size_t>(callers, threads.size()));
  return threads;
}

// A team's members all wait in the same code. A leader that waits where its helpers never do is waiting for someone
// else, as in a messaging library that threadfit does not know.
double share_of_foreign_waiting(const std::set<int>& leaders, std::span<const CodeTime> code_times) {
  std::map<std::string_view, double> by_leaders;
  std::map<std::string_view, double> by_helpers;
  double all = 0;
  for (const CodeTime& code : code_times) {
    if (code.activity != Activity::spin) continue;
    const bool is_leader = leaders.contains(code.site->tid);
    all += is_leader ? code.cpus : 0;
    if (code.runtime != nullptr && code.runtime->threads != Threads::none) continue;  // one of its own pools
    (is_leader ? by_leaders : by_helpers)[code.site->module] += code.cpus;
  }
  double foreign = 0;
  for (const auto& [module, cpus] : by_leaders) foreign += by_helpers[module] < 0.05 * cpus ? cpus : 0;
  return all > 0 ? foreign / all : 0;
}

// At barriers the helpers sleep as much as the leader does. Between requests they spin on, or all sleep for long.
bool sleeps_at_barriers(const Team& team, double wakeups_per_second) {
  const double helpers = team.callers * (team.threads - 1.0);
  const double leader_demand = team.leaders.running() + team.leaders.queued;
  const double helper_demand = (team.time.running() + team.time.queued - leader_demand) / helpers;
  // On crowded CPUs it lasts as long as the unluckiest member queues: of n random waits, about 1 + ln n times the mean.
  const double mean_wait = team.time.queued / std::max(1.0, switches_per_second(*team.process));
  const double longest_sleep = std::max(longest_barrier_sleep_seconds, mean_wait * (1 + std::log(team.threads)));
  return helper_demand <= 1.2 * leader_demand / team.callers &&
         wakeups_per_second * longest_sleep >= team.leaders.asleep;
}

bool is_between_steps(const Team& team, const std::set<int>& leaders, std::span<const CodeTime> code_times) {
  constexpr double most_share = 0.05;
  const double led = cpus_in(code_times, [&](const CodeTime& code) { return leaders.contains(code.site->tid); });
  return led < most_share * cpus_in(code_times) / team.threads && team.time.work() < most_share * team.time.running();
}

// No one thread leads, so the leader is taken to be whichever runs: alone, unless all the others run too.
Account leader_of_turns(const Team& team) {
  const double demand = team.time.running() + team.time.queued + team.time.storage;
  Account leader;
  leader.add(team.time, 1 / std::max(1.0, demand));
  leader.asleep = std::max(0.0, 1 - demand);
  if (team.threads > 1) leader.library += std::exchange(leader.parallel, 0);  // any of it may be done alone
  return leader;
}

Team make_team(const ProcessAccount& account, const Pool* pool, std::span<const CodeTime> code_times) {
  const int busy = count_busy(*account.process);
  Team team{.process = account.process, .pool = pool, .callers = busy, .time = account.time};
  if (pool != nullptr && (pool->is_team() || pool->takes_turns)) {
    team.callers = pool->callers;
    team.threads = pool->threads;
  }
  std::set<int> leaders;
  double wakeups_per_second = 0;
  for (const ThreadAccount* leader : find_leaders(account, team.callers)) {
    leaders.insert(leader->thread->tid);
    team.leaders.add(leader->time);
    wakeups_per_second += leader->thread->timeslices_per_second;
  }
  const bool takes_turns = pool != nullptr && pool->takes_turns;
  if (takes_turns) team.leaders = leader_of_turns(team);
  const double mean_queued = team.time.queued / std::max(1, busy);
  for (const auto& [thread, time] : account.threads) {
    if (!is_busy(*thread) || thread->queued <= team.longest_queued) continue;
    team.longest_queued = thread->queued;
    // It has no time to wait for anyone, so all that it runs is work.
    if (thread->queued > std::max(least_lagging_share, 4 * mean_queued)) team.late_members_work = thread->run;
  }
  const Account& lead = team.leaders;
  team.outside = lead.for_peers + lead.for_gpu + lead.storage + lead.asleep;
  if (team.threads == 1) {
    team.barrier = lead.for_threads;
    team.serial = team.time.work() - (pool != nullptr ? team.time.parallel : 0);
    return team;
  }
  team.is_between_steps = is_between_steps(team, leaders, code_times);
  // While the helpers work, a leader works beside them. The rest of its work is serial.
  const double beside_helpers = (team.time.work() - lead.work()) / (team.threads - 1);
  team.serial = std::clamp(lead.work() - beside_helpers, 0.0, lead.work() - lead.parallel);
  const double foreign = takes_turns ? 0 : lead.for_threads * share_of_foreign_waiting(leaders, code_times);
  const double barrier_sleep = sleeps_at_barriers(team, wakeups_per_second) ? lead.asleep : 0;
  team.barrier = lead.for_threads - foreign + barrier_sleep;
  team.outside += foreign - barrier_sleep;
  return team;
}

}  // namespace

std::vector<Team> find_teams(std::span<const ProcessAccount> accounts, std::span<const Pool> pools,
                             const TimeSplit& split) {
  auto code_times = by_process(split.code_times);
  std::vector<Team> teams;
  for (const ProcessAccount& account : accounts) {
    if (count_busy(*account.process) == 0) continue;
    teams.push_back(make_team(account, main_pool(*account.process, pools), code_times[account.process]));
  }
  return teams;
}

}  // namespace threadfit
