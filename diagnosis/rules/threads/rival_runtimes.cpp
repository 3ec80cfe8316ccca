#include <fmt/format.h>

#include "diagnosis/facts/threads/queueing.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/planner.hpp"
#include "diagnosis/plan/pool_sizes.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

Outcome check_rival_runtimes(const Facts& facts) {
  if (auto other = unless_queued_by(facts, QueueCause::own_threads)) return *other;
  const auto rivals = rival_pools(facts);
  if (rivals.empty()) return facts.time.sampled ? Outcome(Clear{}) : facts.time.sampled.missing();
  Intent intent;
  const Forecast forecast = what_if(facts, change_of(facts, intent));
  const bool is_close = is_close_to_warning(forecast.typical);
  if (forecast.typical < least_warning_gain) return Clear{is_close};

  Finding finding{.evidence = scheduling_evidence(facts)};
  // Threads that sleep sooner must also be woken, which the samples cannot price.
  apply_forecast(finding, forecast, false);
  std::vector<std::string> names;
  for (const Pool* pool : rivals) {
    names.emplace_back(pool->runtime->name);
    finding.details.push_back(describe_team(facts, *pool));
    ask_for_less_spin(intent, *pool);
  }
  finding.message = fmt::format("the pools of {} spin against each other in one process", listed(names));
  finding.details.push_back(describe_waiting(facts));
  return Verdict{finding, intent, is_close};
}

}  // namespace

Rule rival_runtimes_rule() {
  return {{.rule = "rival-runtimes",
           .summary = "Two thread pools in one process spin against each other",
           .detects = "A process calls two runtimes in turn, such as NumPy's OpenBLAS and PyTorch's OpenMP. Each pool "
                      "fits the CPUs, both are seen spinning, and their threads queue.",
           .cost = "The pool that has just finished spins on the CPUs that the other one needs.",
           .fine = "Runtimes that are merely loaded, or that share one OpenMP library.",
           .fix = "Have both pools sleep as soon as they are idle, which keeps the parallelism of each.",
           .gain = "The what-if model, with the pools no longer waiting for each other's CPUs."},
          check_rival_runtimes,
          WithGpu::can_starve,
          Blame::spinning};
}

}  // namespace threadfit
