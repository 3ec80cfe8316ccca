#include <fmt/format.h>

#include "diagnosis/rules/rule.hpp"

namespace threadfit {
namespace {

std::string way_out(const Machine& machine, const Crash& crash, const std::string& where) {
  if (crash.deliberate)
    return "this is a failed check in the program, not a missing instruction: run it under a debugger";
  if (crash.instruction.empty()) return "run it under gdb to see the instruction";
  if (machine.processor && machine.processor->has(crash.extension)) {
    return fmt::format(
        "the processor has {}, so the program has not asked the kernel for it, or its code is corrupt: upgrade {}",
        crash.extension, where);
  }
  const bool is_vm = machine.processor && machine.processor->has("hypervisor");
  return fmt::format(
      "use a build of {} for this processor (from source, with -march=native on this machine), or a machine with {}{}",
      where, crash.extension.empty() ? "a newer processor" : crash.extension,
      is_vm ? "; if this VM's host has it, set the CPU model to host on the hypervisor" : "");
}

std::optional<Verdict> check_illegal_instruction(const Recording& recording) {
  if (!recording.command->crash) return std::nullopt;
  const Machine& machine = recording.machine;
  const Crash& crash = *recording.command->crash;
  const Runtime* runtime = find_runtime(crash.runtime);
  const auto where = !crash.module.empty()       ? crash.module
                     : crash.instruction.empty() ? "the program"
                                                 : "its generated code";
  Verdict verdict{
      {.severity = Severity::critical,
       .message = fmt::format("it died of an illegal instruction in {}", where),
       .evidence = {{"library", crash.module}, {"instruction", crash.instruction}, {"extension", crash.extension}}}};
  auto& details = verdict.finding.details;
  if (!crash.instruction.empty()) {
    details.push_back(fmt::format("the instruction is `{}`{}", crash.instruction,
                                  crash.symbol.empty() ? "" : ", in " + crash.symbol));
  }
  if (!crash.extension.empty() && !(machine.processor && machine.processor->has(crash.extension))) {
    verdict.finding.message += fmt::format(": it needs {}, which this processor lacks", crash.extension);
  }
  if (runtime != nullptr && !crash.forced_by.empty() && !crash.deliberate) {
    details.push_back(
        fmt::format("{} makes {} use these kernels without checking the processor", crash.forced_by, runtime->name));
    verdict.intent.env[crash.forced_by] = std::nullopt;
    verdict.finding.confidence = Confidence::sure;
  } else {
    verdict.intent.manual.push_back(way_out(machine, crash, where));
  }
  if (recording.command->exit_status == 0) {
    verdict.finding.severity = Severity::warning;
    details.emplace_back("that was one of its processes, and the command carried on without it");
  }
  return verdict;
}

}  // namespace

Rule illegal_instruction_rule() {
  return {.text = {.rule = "illegal-instruction",
                   .summary = "The job died of an instruction that this processor lacks",
                   .detects = "Under `threadfit diagnose -- COMMAND`, the command or one of its processes is killed by "
                              "SIGILL. The report names the library, the instruction and the extension that it needs.",
                   .cost = "The job does not run. Programs built with -march=native on a login node often meet older "
                           "compute nodes.",
                   .fine = "Libraries that try an instruction under a signal handler, and carry on without it.",
                   .fix = "Unset a variable that forces too high a level, such as OPENBLAS_CORETYPE. Otherwise rebuild "
                          "for this processor, or run on a newer one.",
                   .gain = "None is predicted."},
          .check_ended = check_illegal_instruction};
}

}  // namespace threadfit
