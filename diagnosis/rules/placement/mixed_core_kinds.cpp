#include <fmt/format.h>

#include <set>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/resources/placement.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"

namespace threadfit {
namespace {

Outcome check_mixed_core_kinds(const Facts& facts) {
  const Topology& topology = facts.machine.topology;
  const Team* team = facts.largest_team();
  const auto kinds = topology.groups(&Cpu::kind, facts.budget.permitted);
  if (team == nullptr || kinds.size() < 2 || facts.queue_cause != QueueCause::none || facts.waits_for_disk())
    return DoesNotApply{};
  const CpuSet& fast = kinds.rbegin()->second;
  std::set<int> on_fast;
  double fast_run = 0;
  int on_slow = 0;
  for (const auto& thread : team->process->threads) {
    if (!is_busy(thread)) continue;
    if (fast.contains(thread.last_cpu)) {
      on_fast.insert(thread.tid);
      fast_run += thread.run;
    } else {
      ++on_slow;
    }
  }
  if (on_fast.empty() || on_slow == 0) return Clear{};
  if (!facts.time.sampled) return facts.time.sampled.missing();

  // With equal shares of the work, the fast cores finish early and wait. With dynamic shares they do not.
  const auto waiting_on = [&](bool is_fast) {
    return cpus_in(facts.time.code_times, [&](const CodeTime& code) {
      return code.process == team->process && code.is_waiting() && on_fast.contains(code.site->tid) == is_fast;
    });
  };
  const auto fast_threads = static_cast<double>(on_fast.size());
  const double fast_waiting = 1 - (fast_run - waiting_on(true)) / fast_threads;
  const double held_up = fast_waiting - waiting_on(false) / on_slow;
  if (held_up < 0.15) return Clear{};

  const CpuSet target = free_cores(facts, fast);
  const double gain = topology.count(&Cpu::core, target) / ((fast_threads + on_slow) * std::max(0.05, 1 - held_up));
  Finding finding{.severity = severity_of(gain),
                  .message = fmt::format("one team runs {} threads on performance cores and {} on efficiency cores",
                                         on_fast.size(), on_slow),
                  .details = {fmt::format("the fast cores wait {:.0f}% of the time for the slow ones", 100 * held_up),
                              describe_team(facts, *team->pool)},
                  .evidence = scheduling_evidence(facts)};
  finding.evidence["fast_waiting_share"] = held_up;
  if (gain >= least_warning_gain) {
    finding.speedup = around(gain);
  } else {
    finding.details.emplace_back("the slow cores may still add more than they cost");
    finding.confidence = Confidence::worth_a_try;
  }
  Intent intent{.move_to = target};
  const int threads = std::max(1, topology.count(&Cpu::core, target) / team->callers);
  if (threads < team->threads) intent.resize = {.threads = threads};
  return Verdict{finding, intent};
}

}  // namespace

Rule mixed_core_kinds_rule() {
  return {{.rule = "mixed-core-kinds",
           .summary = "One team runs across fast and slow cores",
           .detects = "On a hybrid processor, a team has threads on both kinds of core, and those on the fast cores "
                      "spend more of their time waiting. It is a warning where the fast cores alone should be faster.",
           .cost = "With equal shares of the work, every barrier waits for the slowest core.",
           .fine = "Independent tasks, and teams that share their work out dynamically.",
           .fix = "Confine the team to the performance cores, one thread a core.",
           .gain = "The fast cores, over the team's threads at the pace that the fast ones are held to."},
          check_mixed_core_kinds};
}

}  // namespace threadfit
