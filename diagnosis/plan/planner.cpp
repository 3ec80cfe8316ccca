#include "diagnosis/plan/planner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/resources/placement.hpp"
#include "diagnosis/plan/rebinding.hpp"
#include "model/tables/launchers.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

void add_manual(LaunchPlan& plan, std::string step) {
  if (!std::ranges::contains(plan.manual, step)) plan.manual.push_back(std::move(step));
}

bool is_resized(const Pool& pool, Resize resize) {
  return resize.grows ? pool.threads < resize.threads
                      : pool.threads > resize.threads || (pool.takes_turns && resize.threads == 1);
}

// A variable that already asks for as much is plainly not what the pool obeys.
bool ignores_its_variable(const Pool& pool, Resize resize) {
  const auto value = parse_number<int>(variable(*pool.process, pool.variable).value_or(""));
  return pool.source == CountSource::unexplained && value > 0 &&
         (resize.grows ? value >= resize.threads : value <= resize.threads);
}

void resize_pool(LaunchPlan& plan, const Facts& facts, const Pool& pool, Resize resize) {
  const Runtime& runtime = *pool.runtime;
  const int threads = resize.threads;
  const auto call = fmt::format(fmt::runtime(runtime.count_call), threads);
  if (const auto advice = advice_of(facts.workload, &Runtime::worker_advice); !advice.empty())
    add_manual(plan, fmt::format(fmt::runtime(advice), threads));
  // That the code sets a size is only ever inferred, so the variable is given as well as the call.
  const bool obeys_variables = pool.source != CountSource::option && !ignores_its_variable(pool, resize);
  if (obeys_variables || call.empty()) {
    for (const auto name : runtime.plan_variables) plan.env[std::string(name)] = std::to_string(threads);
    if (!pool.variable.empty()) plan.env[std::string(pool.variable)] = std::to_string(threads);
  }
  // Left to itself, the library still switches off in a forked child, where its pool would hang.
  if (!pool.variable.empty() && pool.variable == runtime.off_switch)
    plan.env[std::string(pool.variable)] = std::nullopt;
  if (pool.source == CountSource::variable_in_code) {
    if (!loads(*pool.process, &Runtime::starts_workers))
      add_manual(plan, fmt::format("{}, remove the line that sets {}",
                                   pool.process->inspection->environment ? "in the code" : "if it is in the code",
                                   pool.variable));
    return;
  }
  // Without samples it is not known which of a process's runtimes is running: name the likeliest one's call only.
  const bool likeliest = &*std::ranges::find(facts.pools, pool.process, &Pool::process) == &pool;
  if (call.empty() || (!facts.time.sampled && !likeliest)) return;
  if (pool.source == CountSource::option) {
    add_manual(plan, fmt::format("on the command line, pass {}", call));
  } else if (!obeys_variables || runtime.plan_variables.empty()) {
    add_manual(plan, fmt::format("in the code, use {}", call));
  } else if (pool.source == CountSource::unexplained || pool.source == CountSource::unreadable ||
             (pool.source == CountSource::runtime_default && loads(*pool.process, &Runtime::is_interpreter))) {
    // From outside, a count that the code set to the default's value looks like the default.
    add_manual(plan, fmt::format("if the code sets its own count, use {}", call));
  }
}

LaunchPlan realise(const Facts& facts, const Intent& intent) {
  LaunchPlan plan{.env = intent.env};
  if (intent.move_to) {
    move_to(plan, facts, *intent.move_to);
  } else if (intent.use_permitted && (is_bound(facts) || facts.stack || facts.budget.mask != facts.budget.permitted)) {
    lift_bindings(plan, facts);
  }
  for (const Pool& pool : facts.pools) {
    if (!intent.resize) break;
    const Team* team = facts.team_of(*pool.process);
    if (team != nullptr && team->pool == &pool && team->is_loaders_own) {
      // Through the library's own variable, which leaves the trainer's pool alone.
      for (const auto name : pool.runtime->plan_variables) plan.env[std::string(name)] = "1";
    } else if (is_resized(pool, *intent.resize)) {
      resize_pool(plan, facts, pool, *intent.resize);
    }
  }
  for (const auto& step : intent.manual) add_manual(plan, step);
  return plan;
}

// A team that is moved to fewer CPUs than it has threads would wait at every barrier for the one left over.
void fit_teams_to_move(const Facts& facts, Intent& intent) {
  if (!intent.move_to || intent.resize) return;
  int teams = 0;
  int threads = 0;
  for (const Team& team : facts.teams) {
    teams += team.has_barriers() ? team.callers : 0;
    threads += team.has_barriers() ? team.callers * team.threads : 0;
  }
  if (teams > 0 && threads > intent.move_to->size())
    intent.resize = {.threads = std::max(1, intent.move_to->size() / teams)};
}

// Thread counts and CPUs are chosen together, so only one remedy may set them.
bool sets_threads_or_cpus(const Intent& intent) {
  return intent.resize || intent.use_permitted || intent.move_to;
}

// `tune` measures the present launch beside what it is given, and tries placements by itself.
std::string tune_command(const Intent& intent) {
  std::string command = "threadfit tune";
  if (intent.resize) command += fmt::format(" --threads {}", intent.resize->threads);
  for (const auto& [name, value] : intent.env) command += fmt::format(" --env {}={}", name, value.value_or(""));
  return command + " -- COMMAND";
}

}  // namespace

std::string describe(const LaunchPlan& plan) {
  SetAndUnset variables = set_and_unset(plan.env);
  // A manual step names the launcher's option that does the same.
  std::erase_if(variables.set, [](const Assignment& assignment) { return is_unbind_variable(assignment.name); });
  std::vector<std::string> changes;
  if (!variables.set.empty()) changes.push_back("with " + variables.set_text());
  if (!variables.unset.empty()) changes.push_back("without " + listed(variables.unset));
  if (plan.cpus) changes.push_back("on CPUs " + plan.cpus->to_string());
  std::vector<std::string> steps = plan.manual;
  if (!changes.empty()) steps.insert(steps.begin(), "restart " + listed(changes));
  return fmt::format("{}", fmt::join(steps, "; "));
}

Plan make_plan(const Facts& facts, std::span<Verdict> verdicts) {
  std::ranges::sort(verdicts, comes_before, &Verdict::finding);
  Plan plan;
  bool has_threads_and_cpus = false;
  for (auto& [finding, intent, is_close] : verdicts) {
    fit_teams_to_move(facts, intent);
    const LaunchPlan own = realise(facts, intent);
    finding.fix = describe(own);
    if (finding.confidence == Confidence::worth_a_try) {
      finding.fix += "; measure it first, with " + tune_command(intent);
      continue;
    }
    if (finding.severity == Severity::note) continue;
    if (sets_threads_or_cpus(intent) && std::exchange(has_threads_and_cpus, true)) {
      finding.details.emplace_back(
          "the plan leaves this out, since it changes the same things: diagnose again after it");
      continue;
    }
    if (intent.resize) plan.threads = intent.resize->threads;
    if (own.cpus) plan.launch.cpus = own.cpus;
    plan.launch.env.insert(own.env.begin(), own.env.end());
    for (const auto& step : own.manual) add_manual(plan.launch, step);
  }
  return plan;
}

void ask_for_less_spin(Intent& intent, const Pool& pool) {
  const Runtime& layer = *pool.layer;
  if (!layer.less_spin.name.empty()) {
    intent.env[std::string(layer.less_spin.name)] = layer.less_spin.value;
  } else if (!layer.less_spin_call.empty()) {
    intent.manual.emplace_back(layer.less_spin_call);
  }
}

}  // namespace threadfit
