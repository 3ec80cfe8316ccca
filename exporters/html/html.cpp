#include "exporters/html/html.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <array>
#include <ctime>
#include "exporters/html/activity.hpp"
#include "exporters/html/cpu_map.hpp"
#include "exporters/html/page.hpp"
#include "exporters/html/time_account.hpp"
#include "exporters/launch/launch_text.hpp"
#include "exporters/node_words.hpp"
#include "exporters/time_words.hpp"
#include "model/health.hpp"
#include "model/settings/hidden_jobs.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

bool is_faulty(const WorkloadReport& workload) {
  return has_faults(workload.findings);
}

std::string headline_of(const Report& report) {
  const auto& all = report.workloads;
  const auto faulty = std::ranges::count_if(all, is_faulty);
  if (all.empty()) return "No running workload was found";
  if (const int status = all.front().exit_status.value_or(0); status != 0)
    return fmt::format("{} failed, with exit status {}", all.front().name, status);
  if (faulty == 0 && has_faults(report.host.findings)) return "This machine holds its workloads back";
  const auto subject = all.size() == 1 ? all.front().name : counted(std::ssize(all), "workload");
  if (std::ranges::count(all, Health::unjudged, health_of) == std::ssize(all)) return subject + " could not be checked";
  if (faulty == 0) return "No fault found in " + subject;
  if (faulty == 1) return std::ranges::find_if(all, is_faulty)->name + " could run faster";
  return fmt::format("{} of {} workloads could run faster", faulty, all.size());
}

Html not_checked_html(const std::vector<NotChecked>& not_checked) {
  if (not_checked.empty()) return {};
  std::vector<Fields> rules;
  rules.reserve(not_checked.size());
  for (const NotChecked& skipped : not_checked) rules.push_back({{"rule", skipped.rule}, {"reason", skipped.reason}});
  return render_template("not_checked.mustache",
                         {{"count", counted(std::ssize(not_checked), "rule")}, {"rules", std::move(rules)}});
}

std::string owner_of(const WorkloadReport& workload, const Origin& origin) {
  if (!workload.identity.uid) return "";
  const auto name = origin.user_names.find(*workload.identity.uid);
  return "user " + (name != origin.user_names.end() ? name->second : std::to_string(*workload.identity.uid));
}

// "node17 · 2027-01-04 17:30 UTC · watched for 14 min · AMD EPYC 9654 · ...".
std::string subject_of(const Report& report) {
  std::array<char, 64> when{};
  const std::time_t time = report.origin.unix_time;
  if (std::tm utc{}; time > 0 && gmtime_r(&time, &utc) != nullptr)
    std::strftime(when.data(), when.size(), "%F %R UTC", &utc);
  std::vector<std::string> parts{report.origin.host, when.data(),
                                 report.seconds > 0 ? "watched for " + duration_text(report.seconds) : "",
                                 host_line(report.host.machine)};
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, " · "));
}

// "user ada · PID 412 · 9 processes · 64 threads · PyTorch".
std::string summary_of(const WorkloadReport& workload, const Origin& origin) {
  std::vector<std::string> parts{owner_of(workload, origin),
                                 fmt::format("PID {}", workload.id.id),
                                 workload.launch.owner,
                                 counted(std::ssize(workload.pids), "process"),
                                 counted(workload.threads, "thread"),
                                 listed(workload.runtimes)};
  if (const auto age = workload.evidence_age.samples_seconds)
    parts.push_back("sampled " + duration_text(*age) + " ago");
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, " · "));
}

Html workload_html(const WorkloadReport& workload, const Origin& origin) {
  const Health health = health_of(workload);
  Fields all_clear;
  if (health == Health::healthy || health == Health::no_fault_found) {
    all_clear = {{"verdict", health == Health::healthy ? "healthy" : "no fault found"},
                 {"ruled_out", listed(workload.ruled_out)}};
  }
  return render_template("workload.mustache",
                         {{"name", workload.name},
                          {"summary", summary_of(workload, origin)},
                          {"is_idle", health == Health::idle},
                          {"all_clear", std::move(all_clear)},
                          {"findings_html", findings_html(workload.findings)},
                          {"launch_html", launch_html(launch_lines(workload.plan, workload.launch))},
                          {"not_checked_html", not_checked_html(workload.not_checked)}});
}

// If the host has a fault, its findings are at the top of the page instead of here.
Html machine_html(const HostReport& host) {
  const bool has_features = !host.isa.present.empty() || !host.isa.missing.empty();
  const bool has_notes = !host.findings.empty() && !has_faults(host.findings);
  std::vector<Fields> probes_off;
  for (const ProbeStatus& probe : host.machine.probes) {
    if (!probe.works) probes_off.push_back({{"name", probe.name}, {"reason", probe.detail}});
  }
  if (!has_features && !has_notes && probes_off.empty() && host.not_checked.empty()) return {};
  return render_template("machine.mustache", {{"has_features", has_features},
                                              {"isa_level", host.isa.level},
                                              {"present_features", host.isa.present},
                                              {"missing_features", host.isa.missing},
                                              {"notes_html", has_notes ? findings_html(host.findings) : Html{}},
                                              {"probes_off", std::move(probes_off)},
                                              {"not_checked_html", not_checked_html(host.not_checked)}});
}

}  // namespace

Html findings_html(const std::vector<Finding>& findings) {
  Html html;
  for (const Finding& finding : findings) {
    html += render_template("finding.mustache", {{"severity", std::string(to_string(finding.severity))},
                                                 {"rule", finding.rule},
                                                 {"gain", finding.speedup ? gain_in_words(*finding.speedup) : ""},
                                                 {"message", finding.message},
                                                 {"place", finding.hot_spot ? describe(*finding.hot_spot) : ""},
                                                 {"details", finding.details},
                                                 {"confidence", std::string(to_string(finding.confidence))},
                                                 {"fix", finding.fix}});
  }
  return html;
}

Html nodes_html(const std::vector<NodeSummary>& nodes) {
  if (nodes.empty()) return {};
  std::vector<Fields> lines;
  for (const NodeLine& line : node_lines(nodes))
    lines.push_back({{"hosts", line.hosts}, {"figures", line.figures}, {"verdict", line.verdict}});
  return render_template("nodes.mustache", {{"lines", std::move(lines)}});
}

Html report_html(const Report& report) {
  Html workloads;
  Html time;
  Html activity;
  for (const bool faulty : {true, false}) {  // workloads with a fault come first
    for (const auto& workload : report.workloads) {
      if (is_faulty(workload) != faulty) continue;
      workloads += workload_html(workload, report.origin);
      time += time_account_html(workload);
      activity += activity_html(workload);
    }
  }
  const bool host_has_faults = has_faults(report.host.findings);
  return render_template("report.mustache",
                         {{"has_findings", host_has_faults || !report.workloads.empty()},
                          {"host_faults_html", host_has_faults ? findings_html(report.host.findings) : Html{}},
                          {"workloads_html", std::move(workloads)},
                          {"nodes_html", nodes_html(report.nodes)},
                          {"time_html", std::move(time)},
                          {"cpu_map_html", cpu_map_html(report)},
                          {"activity_html", std::move(activity)},
                          {"machine_html", machine_html(report.host)}});
}

std::string render_html(const Report& report) {
  return render_page(headline_of(report), subject_of(report), report_html(report));
}

std::string render_html_without_jobs(const Report& report) {
  Html main = render_template("hidden_jobs.mustache", {{"notice", std::string(hidden_jobs_notice)},
                                                       {"report_html", report_html(without_jobs(report))}});
  return render_page("Jobs are hidden", host_line(report.host.machine), std::move(main));
}

}  // namespace threadfit
