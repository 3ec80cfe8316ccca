#include "diagnosis/facts/structure/roles.hpp"

#include <algorithm>

#include "diagnosis/facts/facts.hpp"
#include "diagnosis/facts/process_facts.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

class Roles {
 public:
  explicit Roles(const Facts& facts) : facts_(facts) {
    has_launcher_ = std::ranges::any_of(facts.workload.processes, is_launcher);
    polls_for_peers_ = std::ranges::any_of(facts.accounts, [](const auto& each) { return each.time.for_peers > 0; });
    std::set<std::optional<int>> numbers{std::nullopt};
    for (const ProcessWindow& process : facts.workload.processes) numbers.insert(rank_number(process));
    has_several_numbers_ = numbers.size() > 2;
    serves_requests_ = std::ranges::any_of(facts.workload.processes, [](const ProcessWindow& process) {
      return std::ranges::any_of(runtimes_of(process), &Runtime::serves_requests);
    });
  }

  // Parents come first.
  ProcessRole add(const ProcessAccount& account) {
    const ProcessWindow& process = *account.process;
    const ProcessRole role = role_of(account);
    // A shell between a launcher and its rank changes nothing.
    const auto parent = parents_.find(process.parent);
    const bool is_wrapper = command_role(process) == Role::wrapper;
    if (!is_wrapper) parents_[process.pid] = {role, computes(process)};
    if (is_wrapper && parent != parents_.end()) parents_[process.pid] = parent->second;
    return role;
  }

 private:
  struct Parent {
    ProcessRole role = ProcessRole::main;
    bool computes = false;
  };

  static Role command_role(const ProcessWindow& process) {
    return process.inspection ? process.inspection->command.role : Role::program;
  }
  static bool is_launcher(const ProcessWindow& process) { return command_role(process) == Role::launcher; }

  bool drives_gpu(const ProcessWindow& process) const {
    return facts_.active_gpu() != nullptr && facts_.active_gpu()->pids.contains(process.pid);
  }

  bool computes(const ProcessWindow& process) const {
    const Team* team = facts_.team_of(process);
    return drives_gpu(process) ||
           (team != nullptr && team->pool != nullptr && (team->threads > 1 || team->pool->work > 0));
  }

  // A forked worker inherits its rank's libraries and variables, so those count only where no launcher says more.
  bool is_rank(const ProcessAccount& account, const Parent* parent) const {
    // mpirun's other children, such as ssh, have no numeric library.
    const auto is_numeric = [](const Runtime& runtime) { return runtime.kind != Kind::support; };
    const bool may_be_rank = rank_number(*account.process) || loads(*account.process, is_numeric);
    if (parent != nullptr && parent->role == ProcessRole::launcher && may_be_rank) return true;
    // srun's ranks have no launcher above them, at most a shell.
    if (parent == nullptr && has_several_numbers_ && rank_number(*account.process)) return true;
    if (account.is_sampled && account.time.for_peers > 0) return true;
    const bool can_message = std::ranges::contains(runtimes_of(*account.process), Kind::messaging, &Runtime::kind);
    return !has_launcher_ && polls_for_peers_ && can_message && facts_.team_of(*account.process) != nullptr;
  }

  // Newer loaders name themselves. An older one is a framework's child that feeds a parent which computes.
  bool is_loader(const ProcessWindow& process, const Parent* parent, bool by_name) const {
    return std::ranges::any_of(runtimes_of(process), [&](const Runtime* runtime) {
      if (runtime->loader_name.empty() || drives_gpu(process)) return false;
      if (by_name) return process.comm == runtime->loader_name;
      const Team* team = facts_.team_of(process);
      const bool runs_model =
          facts_.active_gpu() == nullptr && team != nullptr && team->threads > 1 && team->pool->runtime == runtime;
      return parent != nullptr && parent->computes && !serves_requests_ && !runs_model && team != nullptr &&
             (facts_.active_gpu() != nullptr || !computes(process));
    });
  }

  ProcessRole role_of(const ProcessAccount& account) const {
    const ProcessWindow& process = *account.process;
    const auto found = parents_.find(process.parent);
    const Parent* parent = found != parents_.end() ? &found->second : nullptr;
    if (is_launcher(process)) return ProcessRole::launcher;
    if (command_role(process) == Role::wrapper) return ProcessRole::helper;
    if (is_loader(process, parent, true)) return ProcessRole::loader;
    if (is_rank(account, parent)) return ProcessRole::rank;
    if (parent == nullptr) return ProcessRole::main;
    if (is_loader(process, parent, false)) return ProcessRole::loader;
    const bool works = facts_.team_of(process) != nullptr || command_role(process) == Role::worker;
    return works ? ProcessRole::worker : ProcessRole::helper;
  }

  const Facts& facts_;
  bool has_launcher_ = false;
  bool has_several_numbers_ = false;  // of ranks
  bool polls_for_peers_ = false;
  bool serves_requests_ = false;
  std::map<int, Parent> parents_;
};

}  // namespace

std::map<int, ProcessRole> find_roles(const Facts& facts) {
  Roles finder(facts);
  std::map<int, ProcessRole> roles;
  for (const ProcessAccount& account : facts.accounts) roles[account.process->pid] = finder.add(account);
  return roles;
}

std::set<int> find_fed_pids(const Facts& facts) {
  std::set<int> fed;
  std::map<int, int> lone_workers;
  for (const Team& team : facts.teams) {
    const ProcessRole role = facts.role_of(*team.process);
    if (role == ProcessRole::loader) fed.insert(team.process->parent);
    if (role == ProcessRole::worker && team.threads == 1) ++lone_workers[team.process->parent];
  }
  // One child beside a team that never sleeps is a logger or the like, which nobody waits for.
  constexpr double least_sleep_share = 0.1;
  for (const Team& team : facts.teams) {
    const int children = lone_workers[team.process->pid];
    if (team.threads > 1 && (children > 1 || (children == 1 && team.leaders.asleep >= least_sleep_share)))
      fed.insert(team.process->pid);
  }
  return fed;
}

void mark_loaders_pools(Facts& facts) {
  std::set<const Runtime*> outside;
  for (const Team& team : facts.teams) {
    if (team.pool != nullptr && facts.role_of(*team.process) != ProcessRole::loader) outside.insert(team.pool->runtime);
  }
  for (Team& team : facts.teams) {
    team.is_loaders_own = team.pool != nullptr && team.pool->runtime->runs_in_loaders && !outside.empty() &&
                          !outside.contains(team.pool->runtime);
  }
}

}  // namespace threadfit
