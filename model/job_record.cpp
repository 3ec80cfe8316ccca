#include "model/job_record.hpp"

#include "model/text.hpp"

namespace threadfit {

JobFinding JobFinding::of(const Finding& finding) {
  JobFinding kept{finding.rule, finding.severity, finding.confidence, finding.message, finding.details, finding.fix};
  if (finding.speedup) {
    kept.speedup_low = finding.speedup->low;
    kept.speedup_high = finding.speedup->high;
  }
  return kept;
}

Finding JobFinding::as_finding() const {
  return {.rule = rule,
          .severity = severity,
          .message = message,
          .details = details,
          .speedup = speedup_low && speedup_high ? std::optional(Speedup{*speedup_low, *speedup_high}) : std::nullopt,
          .fix = fix,
          .confidence = confidence};
}

void JobTotal::add(const JobTotal& part) {
  jobs += part.jobs;
  seconds += part.seconds;
  use.cpu_seconds += part.use.cpu_seconds;
  for (const auto figure : {&JobUse::useful_cpu_seconds, &JobUse::wasted_cpu_seconds, &JobUse::allocated_cpu_seconds,
                            &JobUse::idle_cpu_seconds, &JobUse::gpu_seconds, &JobUse::gpu_busy_seconds}) {
    use.*figure = sum_of_known(use.*figure, part.use.*figure);
  }
}

std::string_view plain_name(std::string_view name) {
  const auto mark = name.rfind('#');
  const bool has_mark = mark != 0 && mark != std::string_view::npos && parse_number<unsigned>(name.substr(mark + 1));
  return has_mark ? name.substr(0, mark) : name;
}

}  // namespace threadfit
