#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"

namespace threadfit {
namespace {

constexpr double least_compiler_share = 0.2;  // of the wall time
constexpr int least_results = 3;
// Where the compiler's functions have no names, it takes more results than warming up a library's kernels gives.
constexpr double least_unnamed_results_per_second = 5;
constexpr double most_unnamed_maths_share = 0.1;
constexpr double sure_seconds = 4;       // of watching
constexpr double warm_up_seconds = 300;  // of the job's life; torch.compile can take minutes

bool is_maths(const CodeTime& code) {
  return code.activity == Activity::work && !code.is_compiling() &&
         (code.site->module.empty() || is_parallel_work(code));
}

// Shares of the wall time. A compilation is serial and its results run on a team, so on many cores it can take most of
// the time with little of the CPU time.
struct Shares {
  double compiling = 0;
  double maths = 0;
};

Shares shares_of_wall_time(const Facts& facts) {
  // On a thread where the compiler has this share of all but the maths, the rest is its malloc and its tracing.
  constexpr double least_share_of_thread = 0.25;
  constexpr double least_member_cpus = 0.02;
  struct ThreadTime {
    double compiling = 0;
    double maths = 0;
    double other = 0;
  };
  const auto processes = by_process(facts.time.code_times);
  const double cpus_each =
      std::max(1.0, facts.budget.cpus() / static_cast<double>(std::max<std::size_t>(1, facts.teams.size())));
  Shares shares;
  double all = 0;
  for (const auto& [process, code_times] : processes) {
    std::map<int, ThreadTime> threads;
    for (const CodeTime& code : code_times) {
      if (code.is_waiting()) continue;
      ThreadTime& time = threads[code.site->tid];
      (code.is_compiling() ? time.compiling : is_maths(code) ? time.maths : time.other) += code.cpus;
    }
    const auto members =
        std::ranges::count_if(threads, [](const auto& row) { return row.second.maths >= least_member_cpus; });
    const double width = std::clamp(static_cast<double>(members), 1.0, cpus_each);
    for (const auto& [tid, time] : threads) {
      const bool compiles = time.compiling >= least_share_of_thread * (time.compiling + time.other);
      shares.compiling += time.compiling + (compiles ? time.other : 0);
      shares.maths += time.maths / width;
      all += time.compiling + time.other + time.maths / width;
    }
  }
  return {shares.compiling / std::max(all, 0.01), shares.maths / std::max(all, 0.01)};
}

// What either kind of evidence has seen.
struct Compiling {
  double share = 0;  // of the wall time
  double results = 0;
  double seconds = 0;  // of watching
  double until = 0;    // since boot
};

Compiling seen_in_samples(const Facts& facts, const Shares& shares) {
  const Profile& profile = **facts.workload.profile;
  const auto is_unnamed = [](const CodeTime& code) {
    return code.runtime != nullptr && code.runtime->generates_code && !code.site->module.empty() &&
           code.site->symbol.empty();
  };
  const double unnamed = cpus_in(facts.time.code_times, is_unnamed) / std::max(facts.work(), 0.01);
  // torch.compile starts a C++ compiler for each result.
  const int results = profile.births->generated_code + (shares.compiling > 0 ? profile.births->processes : 0);
  const bool compiles_unnamed = unnamed > 0.5 && results >= least_unnamed_results_per_second * profile.seconds &&
                                shares.maths < most_unnamed_maths_share;
  return {std::min(1.0, compiles_unnamed ? std::max(shares.compiling, unnamed) : shares.compiling), 1.0 * results,
          profile.seconds, profile.taken_at};
}

// Tracing is Python code like any other, and may generate no machine code, so only the stacks show it.
Compiling seen_in_stacks(const Facts& facts) {
  Compiling seen{.seconds = facts.workload.seconds, .until = facts.window.ended_at};
  if (!facts.workload.stacks || facts.teams.empty()) return seen;
  for (const LineTime& time : (*facts.workload.stacks)->times) {
    seen.share += time.compiling / (std::max(seen.seconds, 0.01) * static_cast<double>(facts.teams.size()));
    seen.results += time.compilations / static_cast<double>(facts.teams.size());
  }
  seen.share = std::min(1.0, seen.share);
  return seen;
}

// Samples cannot measure a rest that is shorter than one of them. But each result is called at least once.
double gain_at_best(const Facts& facts, const Shares& shares, double results_per_second) {
  constexpr double shortest_call_seconds = 10e-6;
  const double maths = 1 - share_at_most(1 - shares.maths, facts.time.samples);
  return 1 / std::max(maths, results_per_second * shortest_call_seconds);
}

Outcome check_recompilation(const Facts& facts) {
  const auto advice = advice_of(facts.workload, &Runtime::recompile_advice);
  if (advice.empty() || facts.waits_for_disk()) return DoesNotApply{};
  const bool has_samples = facts.time.sampled && (*facts.workload.profile)->births;
  const Shares shares = shares_of_wall_time(facts);
  Compiling seen = has_samples ? seen_in_samples(facts, shares) : Compiling{};
  if (const Compiling traced = seen_in_stacks(facts);
      seen.share < least_compiler_share || seen.results < least_results) {
    if (traced.share >= least_compiler_share && traced.results >= seen.results) seen = traced;
  }
  if (seen.share < least_compiler_share) {
    if (has_samples) return Clear{};
    return facts.time.sampled ? Missing{"this recording does not say how often code was generated"}
                              : facts.time.sampled.missing();
  }

  const double per_second = std::max(1.0, seen.results / std::max(seen.seconds, 0.01));
  const auto running = has_samples ? fmt::format(", and {:.0f}% on running the results", 100 * shares.maths) : "";
  Verdict verdict{{.severity = severity_of(gain_without(seen.share)),
                   .message = fmt::format("it keeps compiling, {:.0f} times a second", per_second),
                   .details = {fmt::format("{:.0f}% of its time goes on compiling{}", 100 * seen.share, running),
                               "if the job has only just started, this may be its warm-up: look again in a minute"},
                   .evidence = {{"compiler_share", seen.share}, {"compilations_per_second", per_second}},
                   .speedup = between(gain_without(seen.share), gain_at_best(facts, shares, per_second))},
                  {.manual = {"in the code, pad the inputs to a few fixed shapes, since each new shape or type is "
                              "compiled afresh",
                              advice}},
                  seen.seconds < sure_seconds};
  const double age = seen.until - facts.workload.processes.front().program_since;
  if (seen.seconds < sure_seconds && age < warm_up_seconds) verdict.finding.severity = Severity::note;
  if (seen.results < least_results) {
    verdict.finding = {.message = "it is in one long compilation", .evidence = verdict.finding.evidence};
    verdict.intent.manual = {"diagnose it again once that is over"};
  }
  return verdict;
}

}  // namespace

Rule recompilation_rule() {
  return {
      {.rule = "recompilation",
       .summary = "A JIT compiler keeps running",
       .detects = "JAX, numba, TensorFlow or torch.compile spends a fifth of the wall time or more in a compiler, and "
                  "makes new code again and again. Python's stacks show tracing too. `diagnose` watches such a job for "
                  "5 seconds.",
       .cost = "Compiling a function takes thousands of times as long as calling it.",
       .fine = "One long compilation gets a note, and so does a shorter look at a job's first five minutes, as the "
               "daemon takes. A warm-up of many small compilations cannot be told from the fault while it lasts.",
       .fix = "Pad the inputs to a few fixed shapes, and create the compiled function once, outside the loop.",
       .gain = "From saving the time of the compilations, to saving all but the time in the compiled code, which is at "
               "least one call for each result."},
      check_recompilation,
      WithGpu::can_starve,
      Blame::compiling};
}

}  // namespace threadfit
