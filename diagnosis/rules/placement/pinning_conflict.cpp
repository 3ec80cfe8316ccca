#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/pool_sizes.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// How one binding came to hold several processes, if that is what happened.
std::string describe_spread(const Facts& facts, const Stack& stack) {
  const auto& processes = facts.workload.processes;
  const auto is_stacked = [&](const ProcessWindow& process) {
    const auto* main = main_thread(process);
    return main != nullptr && is_busy(*main) && stack.cpus.contains(main->affinity) &&
           !binding_variables(process).empty();
  };
  if (std::ranges::count_if(processes, is_stacked) < 2) return "";
  const bool inherited = std::ranges::any_of(processes, [&](const ProcessWindow& child) {
    const auto parent = std::ranges::find(processes, child.parent, &ProcessWindow::pid);
    return is_stacked(child) && parent != processes.end() && is_stacked(*parent);
  });
  return inherited ? ": it bound the main thread, and the workers inherited that place when they were forked"
                   : ": each process binds to the same first place";
}

Outcome check_pinning_conflict(const Facts& facts) {
  if (!facts.window.cpus) return facts.window.cpus.missing();
  if (auto other = unless_queued_by(facts, QueueCause::pinning)) return *other;
  const Stack& stack = *facts.stack;

  Intent intent{.use_permitted = true};
  const Forecast forecast = shrink_pools(facts, intent);
  const auto who = stack.processes > 1
                       ? fmt::format("{} of {} processes", counted(stack.threads, "busy thread"), stack.processes)
                       : counted(stack.threads, "busy thread");
  Finding finding{.message = fmt::format("{} {} pinned to {} {}, while {:.1f} other CPUs idle or only spin", who,
                                         stack.threads == 1 ? "is" : "are", stack.cpus.size() == 1 ? "CPU" : "CPUs",
                                         stack.cpus.to_string(), stack.spare),
                  .details = {describe_binding(facts) + describe_spread(facts, stack), describe_waiting(facts)},
                  .evidence = scheduling_evidence(facts)};
  apply_forecast(finding, forecast, facts.saw_whole_steps());
  finding.evidence.insert({{"crowded_cpus", stack.cpus.to_string()}, {"spare_cpus", stack.spare}});
  for (const auto* neighbour : neighbours_on(facts.window, facts.workload, stack.cpus)) {
    if (!stack.cpus.contains(neighbour->affinity)) continue;
    finding.details.push_back(fmt::format("{} (PID {}) is pinned there too", neighbour->name, neighbour->pid));
    break;
  }
  return Verdict{finding, intent, is_close_to_warning(forecast.typical)};
}

}  // namespace

Rule pinning_conflict_rule() {
  return {
      {.rule = "pinning-conflict",
       .summary = "Busy threads are pinned to the same CPUs while others have room",
       .detects = "Threads or processes whose affinity confines them to fewer CPUs than they want, while other CPUs "
                  "that the job may use are idle or only spin. The usual causes are OMP_PROC_BIND or KMP_AFFINITY in "
                  "separate processes, workers forked from a bound main thread, and a launcher's binding.",
       .cost = "The stacked threads take turns, and the scheduler may not move them.",
       .fine = "Binding that gives each busy thread a CPU of its own, and a bound main thread whose team covers the "
               "other CPUs.",
       .fix = "Remove the binding variable, or give each process a mask of its own before binding inside it.",
       .gain = "The what-if model, on all the CPUs that the job may use."},
      check_pinning_conflict,
      WithGpu::can_starve};
}

}  // namespace threadfit
