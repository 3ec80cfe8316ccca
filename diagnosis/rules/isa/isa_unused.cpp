#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/resources/isa.hpp"
#include "diagnosis/facts/resources/narrow_code.hpp"
#include "diagnosis/facts/resources/short_floats.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/isa/plain_products.hpp"
#include "diagnosis/rules/rule.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr std::string_view results_may_change =
    "wider kernels round differently, so the last digits of results may change";

void lift_caps(Verdict& verdict, const Facts& facts, const ProcessWindow& process,
               std::span<const IsaCap* const> caps) {
  for (const IsaCap* cap : caps) {
    verdict.finding.details.push_back("the cap comes from " +
                                      describe_variable(facts.workload, process, cap->variable));
    if (variable_set_in_code(process, cap->variable)) {
      verdict.intent.manual.push_back(fmt::format("in the code, remove the line that sets {}", cap->variable));
    } else if (!cap->flag.empty()) {
      // A variable that holds flags has other settings to keep.
      const auto value = variable(process, cap->variable).value_or("");
      verdict.intent.manual.push_back(fmt::format("remove {} from {}", value, cap->variable));
    } else {
      verdict.intent.env[std::string(cap->variable)] = std::nullopt;
    }
  }
}

std::string how_to_replace(const Narrow& narrow) {
  const Runtime* framework = embedder_of(*narrow.process, *narrow.runtime);
  if (framework == nullptr) return std::string(narrow.runtime->narrow_advice);
  // A package manager would meet the request with a build that has no GPU support.
  if (loads(*narrow.process, &Runtime::drives_gpu)) {
    return fmt::format("move this work to the GPU, or build {} for CUDA with OpenBLAS or BLIS", framework->name);
  }
  const bool is_built_in = runtime_of_file(narrow.module) == framework && !framework->other_blas_advice.empty();
  return std::string(is_built_in ? framework->other_blas_advice : narrow.runtime->narrow_advice);
}

// Where no variable is to blame, the fix is another library or build. That is a warning only if it is sure to pay.
void advise_on_build(Verdict& verdict, const Narrow& narrow, const Processor& processor, double gain) {
  const Runtime* runtime = narrow.runtime;
  const bool is_maths_library = runtime != nullptr && !runtime->narrow_advice.empty();
  const bool amd = processor.vendor == "AuthenticAMD";
  verdict.finding.needs_other_software = true;
  if (!narrow.wider_build.empty()) {
    verdict.intent.manual.push_back(fmt::format(
        "make it load {}, which lies beside {}: see why it chose the plain build", narrow.wider_build, narrow.module));
    return;
  }
  if (is_maths_library) {
    verdict.intent.manual.push_back(how_to_replace(narrow));
    if (amd && !runtime->amd_caveat.empty()) verdict.finding.details.emplace_back(runtime->amd_caveat);
  } else {
    verdict.finding.details.emplace_back("it was built without them");
    verdict.intent.manual.push_back(
        fmt::format("rebuild {} with -O3 -march=native, or for the oldest node that it must run on",
                    narrow.module.empty() ? "the generated code" : narrow.module));
  }
  // On Intel a library may have chosen AVX2 on purpose, and a framework's own narrow code has no other build.
  const bool has_remedy = narrow.bits < 256 ? is_maths_library || (runtime == nullptr && !narrow.module.empty())
                                            : is_maths_library && amd && runtime->kind == Kind::library;
  // Another build of a whole framework changes much else, so even the low end of the range must be worth it.
  const bool is_built_in = is_maths_library && embedder_of(*narrow.process, *runtime) != nullptr;
  const bool pays =
      is_built_in ? verdict.finding.speedup->low > least_warning_gain : gain >= (is_maths_library ? 1.5 : 2);
  if (!has_remedy || !pays) verdict.finding.severity = Severity::note;
}

// A mangled name would tell the reader less than its file does.
std::string describe_hottest(const Narrow& narrow) {
  if (narrow.module.empty()) return "generated code";
  const bool readable = !narrow.hottest_symbol.empty() && !narrow.hottest_symbol.starts_with("_Z");
  return readable ? narrow.hottest_symbol : narrow.module;
}

// A wider build replaces the whole file, so its loops without vector code may gain too.
double gain_at_best(const Facts& facts, const Narrow& narrow) {
  const double in_file = cpus_in(facts.time.code_times, [&](const CodeTime& code) {
    return code.activity == Activity::work && code.site->module == narrow.module && !code.site->wider_build.empty();
  });
  const double share = std::max(narrow.cpus, in_file) / std::max(0.01, facts.run - facts.time.waiting());
  return amdahl_gain(share_at_most(share, facts.work_samples()), narrow.cpus / narrow.cpus_at_best);
}

Outcome check_samples(const Facts& facts, const Processor& processor) {
  if (auto verdict = check_plain_products(facts, processor)) return *verdict;
  const auto narrow = find_narrowest(facts, processor);
  if (!narrow) return Clear{};
  const double share = std::min(1.0, narrow->cpus / std::max(0.01, facts.run - facts.time.waiting()));
  const double gain = amdahl_gain(share, narrow->cpus / narrow->cpus_if_wide);
  if (gain < least_warning_gain || narrow->cpus < 0.15) return Clear{};

  const auto name = narrow->runtime != nullptr ? std::string(narrow->runtime->name) : narrow->module;
  const int host_bits = widest_vector_bits(processor);
  Verdict verdict{
      {.severity = severity_of(gain),
       .message = fmt::format("{} runs {} code on a processor with {}-bit vectors", name.empty() ? "it" : name,
                              narrow->bits == 64 ? "scalar" : fmt::format("{}-bit", narrow->bits), host_bits),
       .details = {fmt::format("{:.0f}% of its work is in such loops, most of all in {}", 100 * share,
                               describe_hottest(*narrow))},
       .evidence = {{"library", name},
                    {"executed_bits", 1.0 * narrow->bits},
                    {"host_bits", 1.0 * host_bits},
                    {"narrow_share", share}},
       .speedup = around(gain)}};
  if (auto& range = verdict.finding.speedup)
    range = between(range->low, std::max(range->high, gain_at_best(facts, *narrow)));
  const auto caps = caps_on(narrow->runtime, *narrow->process, processor);
  lift_caps(verdict, facts, *narrow->process, caps);
  const bool may_be_capped = narrow->process->environment() == nullptr && narrow->bits < 256 &&
                             narrow->runtime != nullptr && !narrow->runtime->isa_caps.empty();
  if (may_be_capped) {
    verdict.finding.details.emplace_back("its environment cannot be read, but a cap there is the usual cause");
    for (const IsaCap& cap : narrow->runtime->isa_caps) {
      verdict.intent.manual.push_back(fmt::format("remove the cap in {}, if it has one", cap.variable));
    }
  } else if (narrow->wider_build.empty() && narrow->runtime != nullptr &&
             matches_any(narrow->hottest_symbol, narrow->runtime->scalar_fallbacks)) {
    verdict.finding.details.emplace_back("the build has wide code, which these inputs do not reach");
    verdict.intent.manual.push_back(fmt::format("in the code, {}", narrow->runtime->scalar_advice));
  } else if (caps.empty()) {
    advise_on_build(verdict, *narrow, processor, gain);
  } else {
    verdict.finding.confidence = Confidence::sure;
  }
  verdict.finding.details.emplace_back(results_may_change);
  return verdict;
}

// Without samples, a library that is loaded proves nothing. Stacks must show that it is called, or it must be the only
// one that can be keeping a team busy.
bool is_running(const Facts& facts, const ProcessWindow& process, const Runtime& runtime) {
  constexpr double least_share = 0.55;  // of the process's time
  if (const auto stacks = facts.time.by_stacks.find(&process); stacks != facts.time.by_stacks.end()) {
    const auto cpus = stacks->second.cpus_by_runtime.find(&runtime);
    const bool is_called = cpus != stacks->second.cpus_by_runtime.end() && cpus->second >= least_share * process.run;
    if (is_called && (runtime.dense_maths || runtime.generates_code)) return true;
  }
  if (!runtime.dense_maths || std::ranges::count(facts.pools, &process, &Pool::process) != 1) return false;
  const Pool& pool = *std::ranges::find(facts.pools, &process, &Pool::process);
  const bool generated = runtime.generates_code && process.inspection && process.inspection->has_generated_code;
  return pool.is_team() && (&runtime == pool.runtime || (generated && embedder_of(process, runtime) == pool.runtime));
}

std::optional<Verdict> check_running(const Facts& facts, const ProcessWindow& process, const Runtime& runtime,
                                     const Processor& processor) {
  auto caps = caps_on(&runtime, process, processor);
  std::erase_if(caps, [&](const IsaCap* cap) {
    return !matches_any(lower_case(variable(process, cap->variable).value_or("")), cap->below_avx2);
  });
  Verdict verdict{{.severity = Severity::warning,
                   .message = fmt::format("{} is capped below AVX2, and does most of the work", runtime.name),
                   .evidence = {{"library", std::string(runtime.name)}}}};
  if (runtime.dense_maths && runtime.threads == Threads::none) {
    verdict.finding.message = fmt::format("its matrix products run in {}, which has no tuned kernels", runtime.name);
    verdict.finding.needs_other_software = true;
    verdict.intent.manual.emplace_back(runtime.narrow_advice);
  } else if (caps.empty()) {
    return std::nullopt;
  }
  lift_caps(verdict, facts, process, caps);
  verdict.finding.details.emplace_back(results_may_change);
  return verdict;
}

Outcome check_without_samples(const Facts& facts, const Processor& processor) {
  if (facts.queue_cause != QueueCause::none || !processor.has("avx2")) return facts.time.sampled.missing();
  for (const Team& team : facts.teams) {
    for (const Runtime& runtime : runtimes()) {
      if (!is_running(facts, *team.process, runtime)) continue;
      if (auto verdict = check_running(facts, *team.process, runtime, processor)) return *verdict;
    }
  }
  return facts.time.sampled.missing();
}

Outcome check_isa_unused(const Facts& facts) {
  if (!facts.machine.processor) return facts.machine.processor.missing();
  if (facts.waits_for_disk()) return DoesNotApply{};
  if (!facts.time.sampled) return check_without_samples(facts, *facts.machine.processor);
  const double unread = cpus_in(facts.time.code_times, [](const CodeTime& code) {
    return code.site->mode == Mode::user && code.site->loop.instructions == 0;
  });
  if (unread > 0.5 * facts.run) return Missing{"its code could not be read; run with sudo"};
  return check_samples(facts, *facts.machine.processor);
}

}  // namespace

Rule isa_unused_rule() {
  return {
      {.rule = "isa-unused",
       .summary = "Dense maths runs on narrower vectors than the processor has",
       .detects = "It decodes the loops that the job executes, generated code included, and finds dense arithmetic "
                  "below the processor's width. The causes are a cap such as OPENBLAS_CORETYPE, ONEDNN_MAX_CPU_ISA or "
                  "ATEN_CPU_CAPABILITY, a library that does not know the processor, the reference BLAS, MKL on AMD, "
                  "products that bypass BLAS (of integers, or by einsum), builds for baseline x86-64, and a plain "
                  "build that was loaded where "
                  "one for AVX2 lies beside it.",
       .cost = "Each doubling of the width nearly doubles the speed of matrix products and convolutions.",
       .fine = "A cap on a library that is not hot, branchy code such as decision trees, and a cap that is there to "
               "make results repeatable. AVX2 on a processor with AVX-512 is a fault only where the wider units "
               "are twice as fast.",
       .fix = "Unset the cap and let the library choose: forcing a level that the processor lacks crashes it. "
              "Otherwise change the library or its build. The last digits of results may change.",
       .gain = "Amdahl's law, with the narrow loops faster by the ratio of the widths, and by 1.4 more where they "
               "lack fused multiply-add."},
      check_isa_unused,
      WithGpu::if_starved,
      Blame::narrow_code};
}

}  // namespace threadfit
