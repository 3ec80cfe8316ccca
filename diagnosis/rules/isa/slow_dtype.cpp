#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/resources/isa.hpp"
#include "diagnosis/facts/resources/narrow_code.hpp"
#include "diagnosis/facts/resources/short_floats.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"

namespace threadfit {
namespace {

// A float32 kernel takes about this many instructions for each vector of products.
constexpr double tuned_instructions_per_product = 1.5;
constexpr double least_instructions_per_conversion = 6;
// Counts of instructions give time only to this factor: the tuned kernel may wait for memory, or add threads.
constexpr double uncertainty = 4;

struct Emulation {
  const CodeTime* hottest = nullptr;
  double cpus = 0;
  double cpus_in_float32 = 0;
};

bool computes_in(const Processor& processor, ShortFloat type) {
  static const Names bfloat16{"amx_bf16", "avx512_bf16", "bf16"};
  static const Names float16{"amx_fp16", "avx512_fp16", "asimdhp"};
  return std::ranges::any_of(type == ShortFloat::bfloat16 ? bfloat16 : float16,
                             [&](std::string_view flag) { return processor.has(flag); });
}

// The one in which the user chose the type: PyTorch, for the kernels of the oneDNN inside it. May be null.
const Runtime* library_of(const CodeTime& code) {
  if (code.runtime == nullptr) return nullptr;
  // Two frameworks may each have a copy, and then only the file tells.
  const Runtime* owner = runtime_of_file(code.site->module);
  if (owner != nullptr && std::ranges::contains(owner->embeds, code.runtime->id)) return owner;
  const Runtime* embedder = embedder_of(*code.process, *code.runtime);
  return embedder != nullptr ? embedder : code.runtime;
}

// Those on the library and on the ones that it has linked in.
std::vector<const IsaCap*> caps_in_the_way(const CodeTime& code, const Processor& processor) {
  const Runtime* library = library_of(code);
  if (library == nullptr || library->embeds.empty()) return {};
  auto caps = caps_on(library, *code.process, processor);
  for (const auto id : library->embeds)
    std::ranges::copy(caps_on(find_runtime(id), *code.process, processor), std::back_inserter(caps));
  return caps;
}

// A framework's fallback that widens whole vectors. Libraries that exist to run short weights do the same on purpose,
// and where the processor has the type, so does all but the matrix products.
bool widens_vectors(const CodeTime& code, const Processor& processor) {
  const Loop& loop = code.site->loop;
  if (code.activity != Activity::work || loop.converts == ShortFloat::none || loop.multiplies == 0) return false;
  const Runtime* library = library_of(code);
  return library != nullptr && !library->dtype_advice.empty() &&
         (!computes_in(processor, loop.converts) || !caps_in_the_way(code, processor).empty());
}

Emulation find_emulation(const Facts& facts, const Processor& processor) {
  Emulation found;
  for (const CodeTime& code : facts.time.code_times) {
    const bool is_scalar = is_emulating(code);
    if (!is_scalar && !widens_vectors(code, processor)) continue;
    const Loop& loop = code.site->loop;
    const double lanes = is_scalar ? 1 : loop.bits / 32.0;
    const double instructions =
        std::max(least_instructions_per_conversion, 1.0 * loop.instructions / std::max(1, loop.multiplies));
    const double factor =
        instructions / lanes * (fastest_vector_bits(processor) / 32.0) / tuned_instructions_per_product;
    found.cpus += code.cpus;
    found.cpus_in_float32 += code.cpus / factor;
    if (found.hottest == nullptr || code.cpus > found.hottest->cpus) found.hottest = &code;
  }
  return found;
}

void advise(Verdict& verdict, const Facts& facts, const CodeTime& code, const Processor& processor) {
  const ShortFloat type = short_float_of(*code.site);
  auto& details = verdict.finding.details;
  if (const auto caps = caps_in_the_way(code, processor); computes_in(processor, type) && !caps.empty()) {
    for (const IsaCap* cap : caps) {
      details.push_back("the processor has that type, but the library is capped by " +
                        describe_variable(facts.workload, *code.process, cap->variable));
      verdict.intent.env[std::string(cap->variable)] = std::nullopt;
      if (variable_set_in_code(*code.process, cap->variable))
        verdict.intent.manual.push_back(fmt::format("in the code, remove the line that sets {}", cap->variable));
    }
    details.emplace_back("other kernels round differently, so results will change slightly");
    return;
  }
  const Runtime* library = library_of(code);
  const bool has_advice = library != nullptr && !library->dtype_advice.empty();
  auto step = "in the code, compute in float32" +
              (has_advice ? ", with " + fmt::format(fmt::runtime(library->dtype_advice), "float32") : "");
  if (type == ShortFloat::float16 && computes_in(processor, ShortFloat::bfloat16) && has_advice &&
      library->kind == Kind::framework) {
    step += ", or in bfloat16, which this processor has instructions for";
  }
  verdict.intent.manual.push_back(step);
  details.emplace_back("results will change, and float32 takes twice the memory");
  if (is_emulating(code)) return;
  // Widening a vector is cheap beside reading it from memory, and the same loop serves both kinds of product.
  details.emplace_back("batches and prompts gain, but generating one token at a time can be half as fast in float32");
  verdict.finding.speedup->low = 0.5;
  verdict.finding.severity = Severity::warning;
  verdict.finding.confidence = Confidence::worth_a_try;
}

Outcome check_slow_dtype(const Facts& facts) {
  if (!facts.machine.processor) return facts.machine.processor.missing();
  if (facts.waits_for_disk()) return DoesNotApply{};
  if (!facts.time.sampled) return facts.time.sampled.missing();
  const Emulation found = find_emulation(facts, *facts.machine.processor);
  if (found.hottest == nullptr || found.cpus < 0.15) return Clear{};
  const double share = std::min(1.0, found.cpus / std::max(facts.work(), 0.01));
  const double factor = found.cpus / found.cpus_in_float32;
  const double gain = amdahl_gain(share, factor);
  if (gain < least_warning_gain) return Clear{};

  const CodeTime& code = *found.hottest;
  const auto* type = short_float_of(*code.site) == ShortFloat::float16 ? "float16" : "bfloat16";
  const auto library = code.runtime != nullptr ? std::string(library_of(code)->name) : code.site->module;
  Verdict verdict{{.severity = severity_of(gain),
                   .message = fmt::format("{} emulates {} arithmetic", library.empty() ? "it" : library, type),
                   .details = {fmt::format(
                       "{:.0f}% of its work is in loops that convert each value to float32 and back", 100 * share)},
                   .evidence = {{"dtype", type}, {"library", library}, {"emulated_share", share}},
                   .speedup = between(amdahl_gain(share, std::max(1.0, factor / uncertainty)),
                                      amdahl_gain(share_at_most(share, facts.work_samples()), factor * uncertainty))}};
  advise(verdict, facts, code, *facts.machine.processor);
  return verdict;
}

}  // namespace

Rule slow_dtype_rule() {
  return {{.rule = "slow-dtype",
           .summary = "float16 or bfloat16 arithmetic is emulated",
           .detects = "The sampled loops convert 16-bit floats to float32 and back. The processor lacks that type, a "
                      "cap hides it, or the library has no kernel for it, as NumPy has none. Models saved for GPUs are "
                      "the usual cause.",
           .cost = "Converting a value takes ten or more times as long as multiplying it, and the fallback often has "
                   "one thread.",
           .fine = "Short weights that are read once for each token, as in llama.cpp: there the memory saved is what "
                   "counts. Where a framework converts whole vectors that may be so too, and the fix is only a `try`.",
           .fix = "Compute in float32, or in bfloat16 where the processor has it. Remove a cap that hides the type. "
                  "Results change.",
           .gain = "Amdahl's law, with those loops faster by their instructions for each product over a float32 "
                   "kernel's, give or take a factor of 4 and the samples' error."},
          check_slow_dtype,
          WithGpu::if_starved,
          Blame::emulation};
}

}  // namespace threadfit
