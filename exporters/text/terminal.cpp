#include "exporters/text/terminal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "exporters/launch/launch_text.hpp"
#include "exporters/node_words.hpp"
#include "exporters/text/cpu_map.hpp"
#include "exporters/text/time_account.hpp"
#include "exporters/time_words.hpp"
#include "model/health.hpp"
#include "model/text.hpp"

namespace threadfit {

void add_finding(Page& page, const Finding& finding) {
  const Ink ink = finding.severity == Severity::critical  ? Ink::red
                  : finding.severity == Severity::warning ? Ink::yellow
                                                          : Ink::cyan;
  page.line(2, ink, fmt::format("{}[{}]:", to_string(finding.severity), finding.rule), finding.message);
  if (finding.hot_spot) page.line(4, "at " + describe(*finding.hot_spot));
  for (const auto& detail : finding.details) page.line(4, detail);
  if (finding.fix.empty()) return;
  const auto gain = finding.speedup ? fmt::format(" (expect {})", gain_in_words(*finding.speedup)) : "";
  page.line(4, Ink::green, fmt::format("fix ({}):", to_string(finding.confidence)), finding.fix + gain);
}

void add_nodes(Page& page, std::span<const NodeSummary> nodes) {
  if (nodes.empty()) return;
  page.line(0, Ink::bold, counted(std::ssize(nodes), "node") + ':');
  for (const NodeLine& line : node_lines(nodes))
    page.line(2, line.is_faulty ? Ink::yellow : Ink::dim, line.hosts + ':', line.figures + "; " + line.verdict);
}

namespace {

// Rules that share a reason share a line.
void add_not_checked(Page& page, const std::vector<NotChecked>& all) {
  constexpr std::size_t most_rules_named = 12;
  std::vector<std::string> reasons;
  for (const auto& skipped : all) {
    if (!std::ranges::contains(reasons, skipped.reason)) reasons.push_back(skipped.reason);
  }
  for (const auto& reason : reasons) {
    std::vector<std::string> ids;
    for (const auto& skipped : all) {
      if (skipped.reason == reason) ids.push_back(skipped.rule);
    }
    // The reason matters most, and would be lost behind a long list.
    const auto what =
        ids.size() > most_rules_named ? counted(std::ssize(ids), "rule") : fmt::format("{}", fmt::join(ids, ", "));
    page.line(2, Ink::dim, "not checked:", fmt::format("{} ({})", what, reason));
  }
}

// "14 min of wall time, 41% CPU efficiency (3.1 h of CPU time), 21 GB of memory at its peak".
std::string describe_totals(const RunTotals& totals) {
  auto text = duration_text(totals.wall_seconds) + " of wall time, ";
  const auto cpu_time = duration_text(totals.cpu_seconds) + " of CPU time";
  text +=
      totals.cpus > 0 ? fmt::format("{:.0f}% CPU efficiency ({})", 100 * totals.cpu_efficiency(), cpu_time) : cpu_time;
  return text + fmt::format(", {} of memory at its peak", memory_text(totals.peak_memory_bytes));
}

std::string describe_usage(const WorkloadReport& workload, bool verbose) {
  const Usage& usage = workload.usage;
  auto text = fmt::format("{:.1f} of {:.3g} CPUs, {}", usage.run_cpus, usage.budget_cpus,
                          counted(usage.busy_threads, "busy thread"));
  if (verbose || workload.placement != Placement::unbound)
    text += fmt::format(", {} placement", to_string(workload.placement));
  if (usage.vector_bits)
    text += *usage.vector_bits > 64 ? fmt::format(", {}-bit maths", *usage.vector_bits) : ", scalar maths";
  for (const auto& gpu : workload.gpus) text += fmt::format(", GPU {} {:.0f}% busy", gpu.index, 100 * gpu.busy_share);
  if (verbose && usage.instructions_per_cycle)
    text += fmt::format(", {:.2f} instructions a cycle", *usage.instructions_per_cycle);
  return text;
}

void add_health(Page& page, const WorkloadReport& workload) {
  const Health health = health_of(workload);
  if (health == Health::idle) {
    page.line(2, Ink::green, "idle:", "it hardly ran while it was watched, so nothing holds it back on the CPU");
  } else if (health == Health::healthy) {
    const bool has_lines = !hot_spots_to_show(workload, 1).empty();
    page.line(2, Ink::green, "healthy:",
              has_lines ? "its threads, CPUs and instructions suit this machine; any further gain is in the hot spots"
                        : "its threads, CPUs and instructions suit this machine");
  } else if (health == Health::no_fault_found) {
    page.line(2, Ink::plain, "no fault found:", "but some rules could not be checked");
  }
}

// " (8 ranks and 32 loaders)".
std::string describe_roles(const WorkloadReport& workload) {
  std::vector<std::string> kinds;
  for (const ProcessRole role : {ProcessRole::rank, ProcessRole::worker, ProcessRole::loader}) {
    if (const auto count = std::ranges::count(workload.roles, role); count > 0)
      kinds.push_back(counted(count, to_string(role)));
  }
  return kinds.empty() ? "" : " (" + listed(kinds) + ")";
}

void add_host_summary(Page& page, const HostReport& host) {
  const auto& [topology, processor, probes] = host.machine;
  const auto name = processor && !processor->model_name.empty() ? processor->model_name + ", " : "";
  page.line(0, Ink::bold, "host:",
            fmt::format("{}{}, {}, {}, {}", name, counted(topology.count(&Cpu::package), "package"),
                        counted(topology.numa_nodes, "NUMA node"), counted(topology.count(&Cpu::core), "core"),
                        counted(std::ssize(topology.cpus), "CPU")) +
                (processor ? ", " + host.isa.level : ""));
  for (const auto& finding : host.findings) add_finding(page, finding);
  add_not_checked(page, host.not_checked);
}

void add_host(Page& page, const HostReport& host) {
  add_host_summary(page, host);
  if (!host.isa.present.empty()) page.line(2, Ink::dim, "has:", fmt::format("{}", fmt::join(host.isa.present, " ")));
  if (!host.isa.missing.empty()) page.line(2, Ink::dim, "lacks:", fmt::format("{}", fmt::join(host.isa.missing, " ")));
  if (!host.machine.probes.empty()) page.line(0, Ink::bold, "probes:");
  for (const auto& probe : host.machine.probes) {
    page.line(2, probe.works ? Ink::green : Ink::yellow, probe.name + ':', probe.works ? "works" : probe.detail);
  }
}

}  // namespace

void add_workload(Page& page, const WorkloadReport& workload, bool verbose) {
  const bool watched = workload.threads > 0;
  auto title =
      fmt::format("(PID {}{})", workload.id.id, workload.launch.owner.empty() ? "" : ", " + workload.launch.owner);
  if (watched) {
    title += fmt::format(": {}{}, {}", counted(std::ssize(workload.pids), "process"), describe_roles(workload),
                         counted(workload.threads, "thread"));
    if (!workload.runtimes.empty()) title += ", " + listed(workload.runtimes);
  }
  page.line(0, Ink::bold, workload.name, title);
  if (workload.totals) page.line(2, Ink::dim, "took:", describe_totals(*workload.totals));
  if (watched) page.line(2, Ink::dim, "uses:", describe_usage(workload, verbose));
  if (workload.exit_status.value_or(0) != 0)
    page.line(2, Ink::yellow, "failed:", fmt::format("its exit status was {}", *workload.exit_status));
  add_time_account(page, workload, verbose);
  if (watched) add_health(page, workload);
  for (const auto& finding : workload.findings) add_finding(page, finding);
  if (verbose && !workload.ruled_out.empty())
    page.line(2, Ink::dim, "ruled out:", fmt::format("{}", fmt::join(workload.ruled_out, ", ")));
  auto not_checked = workload.not_checked;
  if (!verbose) std::erase_if(not_checked, [](const NotChecked& skipped) { return !skipped.may_hide_fault; });
  add_not_checked(page, not_checked);
  const auto lines = launch_lines(workload.plan, workload.launch);
  if (!lines.empty()) page.line(2, Ink::green, "start it with:");
  for (const auto& line : lines) page.line(4, Ink::bold, line);
}

std::string render_text(const Report& report, TerminalStyle style, bool verbose) {
  Page page(style);
  if (report.workloads.empty()) {
    add_host(page, report.host);
    page.blank();
    page.line(0, "No running workload was found. Start the job first, or name it: threadfit diagnose PID");
    return page.text();
  }
  if (!report.nodes.empty()) {
    add_nodes(page, report.nodes);
    page.blank();
    page.line(0, Ink::bold, "on " + report.origin.host + ':');
  }
  add_host_summary(page, report.host);
  if (report.was_prolonged)
    page.line(2, Ink::dim, "watched:", fmt::format("for {:.0f} s, since the first second left doubt", report.seconds));
  add_cpu_map(page, report);
  for (const auto& workload : report.workloads) {
    page.blank();
    add_workload(page, workload, verbose);
  }
  return page.text();
}

std::string render_text(const HostReport& host, TerminalStyle style) {
  Page page(style);
  add_host(page, host);
  return page.text();
}

}  // namespace threadfit
