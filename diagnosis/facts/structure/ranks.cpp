#include "diagnosis/facts/structure/ranks.hpp"

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "model/tables/launchers.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

std::optional<int> number_in_job(const ProcessWindow& process) {
  for (const Launcher& launcher : launchers()) {
    for (const RankVariables& rank : launcher.ranks) {
      if (variable(process, rank.index)) return parse_number<int>(variable(process, rank.index_in_job).value_or(""));
    }
  }
  return std::nullopt;
}

RankLoad load_of(const Facts& facts, const ProcessAccount& account) {
  const ProcessWindow& process = *account.process;
  const Account& time = account.time;
  RankLoad load{.pid = process.pid,
                .number = number_in_job(process),
                .busy_share = std::clamp(busy_share_of(facts, account), 0.0, 1.0),
                .queued_share = time.queued / std::max(time.running() + time.queued, least_active_cpus),
                .exchanges = can_poll(process) || is_from_training_launcher(process),
                .may_poll_unseen = can_poll(process) && !account.is_sampled && count_busy(process) > 0};
  for (const ThreadAccount& thread : account.threads) {
    const double polling = thread.time.for_peers / std::max(thread.time.running(), 0.01) * thread.thread->demand();
    load.polling_share = std::clamp(polling, load.polling_share, 1.0);
  }
  return load;
}

}  // namespace

double busy_share_of(const Facts& facts, const ProcessAccount& account) {
  if (const Team* team = facts.team_of(*account.process); team != nullptr && team->threads > 1)
    return 1 - team->outside / team->callers + team->leaders.storage / team->callers;
  // Several threads can take turns at a rank's work, as PyTorch's forward and backward passes do.
  double busy = std::min(1.0, account.time.work() + account.time.storage);
  for (const ThreadAccount& thread : account.threads) {
    const double working = thread.time.work() / std::max(thread.time.running(), 0.01);
    busy = std::max(busy, working * thread.thread->demand());
  }
  return busy;
}

bool can_poll(const ProcessWindow& process) {
  return loads(process, [](const Runtime& runtime) { return runtime.kind == Kind::messaging; });
}

bool is_from_training_launcher(const ProcessWindow& process) {
  return std::ranges::any_of(launchers(), [&](const Launcher& launcher) {
    if (!launcher.starts_rank_per_gpu) return false;
    const auto has_index = [&](const RankVariables& rank) { return variable(process, rank.index).has_value(); };
    return std::ranges::any_of(launcher.ranks, has_index) ||
           (process.inspection && matches_any(process.inspection->command.name, launcher.programs));
  });
}

std::vector<RankLoad> find_rank_loads(const Facts& facts) {
  std::vector<RankLoad> loads;
  if (facts.is_idle()) return loads;
  for (const ProcessAccount& account : facts.accounts) {
    if (facts.role_of(*account.process) == ProcessRole::rank) loads.push_back(load_of(facts, account));
  }
  const auto run_of = [](const ProcessAccount& account) { return account.process->run; };
  if (loads.empty()) loads.push_back(load_of(facts, *std::ranges::max_element(facts.accounts, {}, run_of)));
  return loads;
}

}  // namespace threadfit
