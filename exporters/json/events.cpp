#include "exporters/json/events.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <map>

#include "exporters/json/json_parts.hpp"
#include "exporters/launch/launch_text.hpp"

namespace threadfit {
namespace {

using Findings = std::vector<Finding>;

std::string_view name_of(Event::Kind kind) {
  constexpr std::array names{"raised", "changed", "cleared"};
  return names.at(static_cast<std::size_t>(kind));
}

void compare(const Findings& before, const Findings& after, const WorkloadReport* workload,
             std::vector<Event>& events) {
  for (const auto& finding : before) {
    const bool holds = std::ranges::contains(after, finding.rule, &Finding::rule);
    if (!holds) events.push_back({Event::Kind::cleared, &finding, workload});
  }
  for (const auto& finding : after) {
    const auto earlier = std::ranges::find(before, finding.rule, &Finding::rule);
    if (earlier == before.end()) {
      events.push_back({Event::Kind::raised, &finding, workload});
    } else if (earlier->severity != finding.severity) {
      events.push_back({Event::Kind::changed, &finding, workload});
    }
  }
}

Json describe(const WorkloadReport& workload, const ServiceStatus& status) {
  const Identity& identity = workload.identity;
  return {{"name", workload.name},
          {"user", known(user_of(identity, status))},
          {"unit", known(identity.unit)},
          {"scheduler", known(identity.scheduler)},
          {"job", known(identity.job)},
          {"account", known(identity.account)},
          {"slurm_job", known(identity.slurm_job)},
          {"slurm_step", known(identity.slurm_step)},
          {"container_id", known(identity.container)},
          {"pod_name", known(identity.pod)},
          {"pod_namespace", known(identity.pod_namespace)},
          {"launch_lines", launch_lines(workload.plan, workload.launch)}};
}

}  // namespace

std::vector<Event> events_between(const Report& before, const Report& after) {
  std::vector<Event> events;
  compare(before.host.findings, after.host.findings, nullptr, events);
  std::map<TaskId, const WorkloadReport*> unmatched;
  for (const auto& workload : before.workloads) {
    if (!workload.findings.empty()) unmatched.emplace(workload.id, &workload);
  }
  const Findings none;
  for (const auto& workload : after.workloads) {
    const auto earlier = unmatched.extract(workload.id);
    compare(earlier ? earlier.mapped()->findings : none, workload.findings, &workload, events);
  }
  for (const auto& [id, workload] : unmatched) {
    for (const auto& finding : workload->findings) events.push_back({Event::Kind::cleared, &finding, workload, true});
  }
  return events;
}

std::string render_line(const Event& event, const ServiceStatus& status) {
  const Finding& finding = *event.finding;
  auto subject = event.workload != nullptr ? "workload " + event.workload->name : "this host";
  if (event.workload != nullptr && event.workload->identity.uid)
    subject += " of " + user_of(event.workload->identity, status);
  if (event.workload != nullptr && !event.workload->launch.owner.empty()) {
    subject += fmt::format(" ({})", event.workload->launch.owner);
  }
  std::string detail = event.workload_ended ? ": it is no longer watched" : "";
  if (event.kind != Event::Kind::cleared)
    detail = ": " + finding.message + (finding.fix.empty() ? "" : "; fix: " + finding.fix);
  return fmt::format("{} {}[{}] on {}{}", name_of(event.kind), to_string(finding.severity), finding.rule, subject,
                     detail);
}

std::string render_json(const Event& event, const ServiceStatus& status, const std::string& instance,
                        std::time_t time) {
  const Finding& finding = *event.finding;
  const Json body{{"schema", 1},
                  {"event", name_of(event.kind)},
                  {"time", fmt::format("{:%FT%TZ}", fmt::gmtime(time))},
                  {"instance", instance},
                  {"rule", finding.rule},
                  {"severity", to_string(finding.severity)},
                  {"confidence", to_string(finding.confidence)},
                  {"message", finding.message},
                  {"fix", finding.fix},
                  {"speedup", json_of(finding.speedup)},
                  {"workload", event.workload != nullptr ? describe(*event.workload, status) : Json()},
                  {"workload_ended", event.workload_ended}};
  return body.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace threadfit
