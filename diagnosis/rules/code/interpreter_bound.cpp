#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/rules/rule.hpp"

namespace threadfit {
namespace {

// Shares of the job's work.
constexpr double least_interpreter_share = 0.15;  // a framework's own dispatch, in C++, can take several times that
constexpr double least_library_share = 0.01;
constexpr double most_useful_share = 0.2;
constexpr double least_hot_function_share = 0.1;

// Overhead is spread thinly over many functions. Real work is arithmetic, or else stays in a few, as sorting does.
double useful_cpus(const Facts& facts) {
  double cpus = 0;
  std::map<std::pair<std::string_view, std::string_view>, double> by_function;
  for (const CodeTime& code : facts.time.code_times) {
    const SampleSite& site = *code.site;
    if (code.activity != Activity::work || site.mode != Mode::user) continue;
    if (site.module.empty() || site.loop.multiplies > 0 || site.loop.bits >= 256 || code.is_compiling()) {
      cpus += code.cpus;
    } else if (!is_system_library(site.module) &&
               (code.runtime == nullptr || !site.symbol.empty() || is_parallel_work(code))) {
      by_function[{site.module, site.symbol}] += code.cpus;
    }
  }
  for (const auto& [function, time] : by_function) cpus += time >= least_hot_function_share * facts.work() ? time : 0;
  return cpus;
}

Outcome check_interpreter_bound(const Facts& facts) {
  if (advice_of(facts.workload, &Runtime::batch_advice).empty() || facts.waits_for_disk()) return DoesNotApply{};
  if (!facts.time.sampled) return facts.time.sampled.missing();
  const double work = facts.work();
  if (work < 0.5 || facts.time.interpreter < least_interpreter_share * work) return Clear{};
  const double useful = useful_cpus(facts) / work;
  if (useful > most_useful_share) return Clear{};
  // The table has frameworks before what they are built on.
  for (const Runtime& runtime : runtimes()) {
    const double cpus = cpus_in(facts.time.code_times, [&](const CodeTime& code) { return code.runtime == &runtime; });
    if (runtime.batch_advice.empty() || cpus < least_library_share * work) continue;
    const double interpreting = std::min(1.0, facts.time.interpreter / work);
    return Verdict{
        {.message = fmt::format("its calls to {} are so small that the overhead around them takes {:.0f}% of the work",
                                runtime.name, 100 * (1 - useful)),
         .details = {fmt::format("{:.0f}% is in the interpreter, and {:.0f}% in the libraries' own loops",
                                 100 * interpreting, 100 * useful)},
         .evidence = {{"interpreter_share", interpreting}, {"useful_share", useful}}},
        {.manual = {fmt::format("in the code, {}", runtime.batch_advice)}}};
  }
  return Clear{};
}

}  // namespace

Rule interpreter_bound_rule() {
  return {.text = {.rule = "interpreter-bound",
                   .summary = "Python's overhead dwarfs the library's work",
                   .detects = "The job calls a numeric library, but less than a fifth of its work is in arithmetic or "
                              "any other hot loop. The rest is the interpreter, dispatch and malloc around tiny calls, "
                              "or a Python function that is called for each element.",
                   .cost = "Each call costs microseconds, or milliseconds for Keras's predict, however little it does.",
                   .fine = "It is only ever a note, since nothing outside shows whether the calls can be joined: "
                           "requests may have to be answered one by one.",
                   .fix = "Pass whole batches or columns, or compile the loop.",
                   .gain = "None is predicted. The share of overhead bounds it."},
          .check = check_interpreter_bound,
          .with_gpu = WithGpu::never,
          .blames = Blame::interpreter,
          .only_notes = true};
}

}  // namespace threadfit
