#include "diagnosis/facts/threads/queueing.hpp"

#include <algorithm>
#include <map>

#include "diagnosis/facts/process_facts.hpp"

namespace threadfit {
namespace {

// Shares of a thread's time. Any host's background load queues a thread for a few percent.
constexpr double least_queued_share = 0.15;
constexpr double least_late_share = 0.3;  // for one thread alone, which is more often unlucky
constexpr double least_queued_cpus = 0.25;
constexpr double least_throttled_share = 0.25;  // of a quota's periods
// CPUs that it takes to explain queueing, however large the machine: a third of the time of one member.
constexpr double least_cause_cpus = 0.3;

// One member without a CPU holds up a team of any size. Independent threads lose only their own time.
bool is_held_up(const Facts& facts) {
  const auto has_late_member = [](const Team& team) {
    return team.has_barriers() && team.longest_queued >= least_late_share;
  };
  // Ranks wait for each other as a team's members do.
  const auto is_late_rank = [&](const Team& team) {
    return facts.role_of(*team.process) == ProcessRole::rank && team.longest_queued >= least_late_share &&
           facts.total.for_peers > team.time.queued;
  };
  return facts.queued >= std::max(least_queued_cpus, least_queued_share * facts.run) ||
         std::ranges::any_of(facts.teams, has_late_member) || std::ranges::any_of(facts.teams, is_late_rank);
}

// A team's members all run about as long. A runtime's housekeeping threads run far less.
int count_full_members(const ProcessWindow& process) {
  double longest = 0;
  for (const auto& thread : process.threads) longest = std::max(longest, thread.run);
  return static_cast<int>(
      std::ranges::count_if(process.threads, [&](const ThreadWindow& thread) { return thread.run >= longest / 2; }));
}

}  // namespace

double queued_of(const WorkloadWindow& workload) {
  double total = 0;
  for (const auto& process : workload.processes) {
    double queued = 0;
    double runnable = 0;
    bool churns = false;
    for (const auto& thread : process.threads) {
      queued += thread.queued;
      runnable += thread.runnable;
      churns |= thread.newborn;
    }
    // Threads that exit take their waiting with them, but the snapshots counted them while they were queued.
    total += churns && workload.snapshots > 4 ? std::max(queued, runnable - process.run) : queued;
  }
  return total;
}

QueueCause find_queue_cause(const Facts& facts) {
  const CpuBudget& budget = facts.budget;
  // Queued time includes throttled time, so the quota comes first.
  const Quota* quota = budget.known_quota();
  const bool throttled = quota != nullptr && quota->throttled_share >= least_throttled_share;
  if (throttled && (facts.queued >= 0.1 * facts.run || !facts.window.has_wait_times)) return QueueCause::quota;
  if (facts.stack) return QueueCause::pinning;
  if (!is_held_up(facts)) return QueueCause::none;
  const int cpus = budget.mask.size();
  const double own_excess = facts.run + facts.queued - cpus;
  if (budget.others_in_mask >= std::max(least_cause_cpus, own_excess)) return QueueCause::neighbours;
  // A few short-lived helpers beside a team that fits make it wait now and then, without crowding it. Teams that
  // cannot fit are crowded even if they sleep at their barriers, and so leave CPUs idle.
  int team_threads = 0;
  for (const Team& team : facts.teams) team_threads += team.has_barriers() ? count_full_members(*team.process) : 0;
  const bool crowded = own_excess >= least_cause_cpus || team_threads > cpus || facts.queues_heavily();
  return facts.busy_threads > cpus && crowded ? QueueCause::own_threads : QueueCause::none;
}

std::vector<const Pool*> rival_pools(const Facts& facts) {
  constexpr double least_spin_share = 0.02;
  std::map<const ProcessWindow*, std::map<const Runtime*, const Pool*>> spinning;
  for (const Pool& pool : facts.pools) {
    if (!pool.is_team()) continue;
    const double spin = cpus_in(facts.time.code_times, [&](const CodeTime& code) {
      return code.process == pool.process && code.runtime == pool.layer && code.is_waiting();
    });
    // Without samples, more busy threads than any one pool has show that those of an idle pool stay awake.
    const bool stays_awake = !facts.time.sampled && pool.work > 0 && count_busy(*pool.process) > pool.threads;
    if (stays_awake || spin > least_spin_share * pool.process->run) spinning[pool.process].emplace(pool.layer, &pool);
  }
  // With teams in several processes, the processes crowd each other whatever their pools do.
  if (spinning.size() != 1 || spinning.begin()->second.size() < 2) return {};
  std::vector<const Pool*> rivals;
  for (const auto& [layer, pool] : spinning.begin()->second) {
    if (pool->threads * pool->callers > facts.budget.mask.size()) return {};  // too large even on its own
    rivals.push_back(pool);
  }
  return rivals;
}

std::optional<IdleSpin> find_idle_spin(const Facts& facts) {
  constexpr double least_rest_share = 0.3;
  const Team* team = facts.largest_team();
  if (team == nullptr || facts.queue_cause != QueueCause::own_threads || !facts.time.sampled) return std::nullopt;
  IdleSpin found{.pool = team->pool};
  double most_rest = 0;
  const auto& account = *std::ranges::find(facts.accounts, team->process, &ProcessAccount::process);
  for (const auto& [thread, time] : account.threads) {
    if (!is_busy(*thread)) continue;
    const double in_pool = time.parallel + time.library + time.for_threads;
    if (in_pool < 0.1 * time.running()) {
      found.others.add(time);
    } else {
      // While the caller works, the others wait for it about as long as it waits for them.
      found.cpus += time.asleep < least_rest_share ? time.for_threads : -time.for_threads;
      most_rest = std::max(most_rest, time.asleep);
    }
  }
  const bool matters = found.cpus >= least_queued_cpus && found.others.queued >= least_queued_cpus;
  return matters && most_rest >= least_rest_share ? std::optional(found) : std::nullopt;
}

}  // namespace threadfit
