#include <fmt/format.h>

#include "diagnosis/rules/rule.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// QEMU's generic models pass for a made-up processor, whatever the host has.
bool has_generic_model(const Processor& processor) {
  static const Names generic{"QEMU Virtual CPU*", "Common KVM processor*", "Common 32-bit KVM*"};
  return matches_any(processor.model_name, generic);
}

std::string remedy_for(const Processor& processor) {
  if (has_generic_model(processor)) {
    return "this VM's generic CPU model hides the host's features: on the hypervisor, use -cpu host (libvirt: "
           "host-passthrough; Proxmox: CPU type host). Nothing in the guest can add them";
  }
  std::string remedy = "the processor is too old: use a newer machine, or frameworks built from source for this one";
  if (processor.has("hypervisor"))
    remedy += ". If this VM's host is newer, set its CPU model to host on the hypervisor";
  return remedy;
}

// Every Arm server has NEON. The later extensions speed up quantised and 16-bit models only.
Outcome check_arm(const Processor& processor) {
  std::vector<std::string> absent;
  for (const auto& [flag, name] :
       {std::pair{"asimd", "NEON"}, {"asimddp", "dot products"}, {"bf16", "BF16"}, {"i8mm", "I8MM"}, {"sve", "SVE"}}) {
    if (!processor.has(flag)) absent.emplace_back(name);
  }
  if (absent.empty()) return Clear{};
  const bool has_neon = processor.has("asimd");
  return Verdict{{.severity = has_neon ? Severity::note : Severity::critical,
                  .message = "this processor lacks " + listed(absent),
                  .details = {has_neon ? "8-bit and 16-bit models in llama.cpp, PyTorch and ONNX Runtime use slower "
                                         "kernels; 32-bit maths hardly suffers"
                                       : "every framework's Arm build needs NEON and will not start"},
                  .evidence = {{"missing", listed(absent)}}},
                 {.manual = {"for such models, use a newer processor, such as Neoverse V1 or later"}}};
}

Outcome check_isa_missing(const Machine& machine) {
  if (!machine.processor) return machine.processor.missing();
  const Processor& processor = *machine.processor;
  if (processor.architecture == "aarch64") return check_arm(processor);
  if (processor.architecture != "x86_64") return Missing{"the features of this architecture are not known"};

  std::vector<std::string> absent;
  for (const auto& [flag, name] : {std::pair{"sse4_2", "SSE4.2"}, {"avx", "AVX"}, {"avx2", "AVX2"}, {"fma", "FMA"}}) {
    if (!processor.has(flag)) absent.emplace_back(name);
  }
  if (absent.empty()) return Clear{};
  Finding finding{.severity = processor.has("sse4_2") ? Severity::warning : Severity::critical,
                  .message = "this processor lacks " + listed(absent),
                  .evidence = {{"missing", listed(absent)}, {"processor", processor.model_name}}};
  if (!processor.has("sse4_2"))
    finding.details.emplace_back("NumPy's builds from 2.4 on need SSE4.2 and will not start");
  if (!processor.has("avx"))
    finding.details.emplace_back("builds that assume AVX, such as TensorFlow's wheels, will not start");
  finding.details.emplace_back(
      "PyTorch, OpenBLAS, ONNX Runtime and llama.cpp fall back on kernels that are several times slower");
  return Verdict{finding, {.manual = {remedy_for(processor)}}};
}

}  // namespace

Rule isa_missing_rule() {
  return {.text = {.rule = "isa-missing",
                   .summary = "The processor lacks instructions that ML frameworks rely on",
                   .detects = "An x86-64 host without SSE4.2, or without AVX2 and FMA. On Arm, the lack of dot "
                              "products, BF16, I8MM or SVE is a note. It goes by the flags in "
                              "/proc/cpuinfo, and tells an old processor from a VM whose generic CPU model hides them.",
                   .cost = "Some frameworks stop with an illegal instruction, and the others use much slower kernels.",
                   .fine = "Lacking AVX-512 or AMX: every framework runs well on AVX2.",
                   .fix = "In a VM, pass the host's CPU model through. Otherwise use a newer machine.",
                   .gain = "None is predicted, since it depends on the other machine."},
          .check_host = check_isa_missing};
}

}  // namespace threadfit
