#include "exporters/metrics/metrics.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <functional>

#include "model/job_record.hpp"
#include "model/settings/hidden_jobs.hpp"

namespace threadfit {
namespace {

using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

class Families {
 public:
  // A value that is not known has no series, and an empty label is left out.
  void add(std::string_view name, std::string_view help, Labels labels, std::optional<double> value) {
    if (!value) return;
    const auto [index, is_new] = indexes_.try_emplace(name, families_.size());
    if (is_new) {
      const auto type = name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
      families_.push_back({"threadfit_" + std::string(name), std::string(help), type, {}});
    }
    auto& metric = families_[index->second].metric.emplace_back();
    metric.label.reserve(labels.size());
    for (const auto& [key, text] : labels) {
      if (!text.empty()) metric.label.push_back({std::string(key), std::string(text)});
    }
    metric.counter.value = metric.gauge.value = *value;
  }

  std::string serialise() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string_view, std::size_t> indexes_;
};

void add_service(Families& families, const Report& report, const ServiceStatus& status) {
  families.add("build_info", "The version of threadfit.", {{"version", THREADFIT_VERSION}}, 1);
  families.add("sweeps_total", "Sweeps since the daemon started, one for each interval.", {}, status.sweeps);
  families.add("config_last_reload_successful", "0 if the last reload was refused.", {}, status.reload_succeeded);
  for (const auto& probe : report.host.machine.probes) {
    families.add("probe_available", "Whether a probe works on this host.", {{"probe", probe.name}}, probe.works);
  }
  for (const auto& [probe, seconds] : report.probe_cpu_seconds) {
    families.add("probe_cpu_seconds_total", "CPU time that a probe has cost.", {{"probe", probe}}, seconds);
  }
  for (const auto& [target, counts] : status.deliveries) {
    for (const auto& [result, count] :
         {std::pair{"sent", counts.sent}, {"failed", counts.failed}, {"dropped", counts.dropped}}) {
      families.add("deliveries_total", "Pushes, by how they ended.", {{"target", target}, {"result", result}}, count);
    }
  }
}

void add_host(Families& families, const HostReport& host) {
  const Topology& topology = host.machine.topology;
  const auto& processor = host.machine.processor;
  families.add("host_info", "The host's processor and instruction set level.",
               {{"isa_level", host.isa.level}, {"processor", processor ? processor->model_name : ""}}, 1);
  for (const auto& [features, value] : {std::pair{&host.isa.present, 1}, {&host.isa.missing, 0}}) {
    for (const auto& feature : *features) {
      families.add("host_isa_feature", "Whether the processor has a feature.", {{"feature", feature}}, value);
    }
  }
  families.add("host_cpus", "Online CPUs.", {}, topology.cpus.size());
  families.add("host_cores", "Online physical cores.", {}, topology.count(&Cpu::core));
  families.add("host_packages", "Processor packages.", {}, topology.count(&Cpu::package));
  families.add("host_numa_nodes", "NUMA nodes.", {}, topology.numa_nodes);
  for (const auto& finding : host.findings) {
    families.add("host_finding", "1 while a finding about the host holds.",
                 {{"rule", finding.rule}, {"severity", to_string(finding.severity)}}, 1);
  }
}

void add_findings(Families& families, const WorkloadGroup& group) {
  std::map<std::tuple<std::string_view, Severity, Confidence>, int> workloads_by_finding;
  for (const auto* workload : group.members) {
    for (const auto& finding : workload->findings)
      ++workloads_by_finding[{finding.rule, finding.severity, finding.confidence}];
  }
  for (const auto& [kind, count] : workloads_by_finding) {
    const auto& [rule, severity, confidence] = kind;
    families.add("finding", "1 while a finding holds.",
                 {{"workload", group.label},
                  {"rule", rule},
                  {"severity", to_string(severity)},
                  {"confidence", to_string(confidence)}},
                 count);
  }
}

void add_sums(Families& families, const WorkloadGroup& group) {
  const Labels own{{"workload", group.label}};
  const auto sum = [&](std::string_view name, std::string_view help, auto value_of) {
    std::optional<double> total;
    for (const auto* workload : group.members) {
      if (const std::optional<double> value = value_of(*workload)) total = total.value_or(0) + *value;
    }
    families.add(name, help, own, total);
  };
  const auto usage = [](auto field) { return [field](const WorkloadReport& each) { return each.usage.*field; }; };
  sum("workload_processes", "Processes in the workload.", [](const auto& each) { return each.pids.size(); });
  sum("workload_threads", "Threads in the workload, parked ones included.", std::mem_fn(&WorkloadReport::threads));
  sum("workload_busy_threads", "Threads that want a CPU for a real share of the time.", usage(&Usage::busy_threads));
  sum("workload_budget_cpus", "The smallest of affinity mask, cpuset and quota.", usage(&Usage::budget_cpus));
  sum("workload_running_cpus", "CPUs that the workload uses.", usage(&Usage::run_cpus));
  sum("workload_waiting_cpus", "Threads queued for a CPU, on average.", usage(&Usage::wait_cpus));
  sum("workload_wasted_cpus", "The estimated part of the running CPUs that is wasted.", usage(&Usage::wasted_cpus));

  const WorkloadTotals& totals = *group.totals;
  families.add("workload_run_seconds_total", "CPU time used.", own, totals.run_seconds);
  families.add("workload_wait_seconds_total", "Time that threads were queued for a CPU.", own, totals.wait_seconds);
  families.add("workload_throttled_seconds_total", "Waiting that a quota caused.", own, totals.throttled_seconds);
  families.add("workload_spin_seconds_total", "CPU time spent spinning.", own, totals.spin_seconds);
  families.add("workload_wasted_seconds_total", "CPU time estimated to be wasted.", own, totals.wasted_seconds);
  for (const auto& [event, count] : totals.events) {
    families.add("workload_hardware_events_total", "Hardware events, scaled up from bursts of counting.",
                 {{"workload", group.label}, {"event", event}}, count);
  }
}

// Only the settings become labels. Changes to make by hand are sentences, so `manual` only says that there are some.
void add_recommendation(Families& families, std::string_view label, const LaunchPlan& plan) {
  if (plan.empty()) return;
  const SetAndUnset variables = set_and_unset(plan.env);
  families.add("workload_recommendation_info", "How to launch the workload instead.",
               {{"workload", label},
                {"set", variables.set_text()},
                {"unset", fmt::to_string(fmt::join(variables.unset, " "))},
                {"cpus", plan.cpus ? plan.cpus->to_string() : ""},
                {"manual", plan.manual.empty() ? "" : "true"}},
               1);
}

void add_gpus(Families& families, std::string_view label, const WorkloadReport& workload) {
  for (const auto& gpu : workload.gpus) {
    const auto index = std::to_string(gpu.index);
    const Labels own{{"workload", label}, {"gpu", index}};
    families.add("workload_gpu_busy_ratio", "The share of time in which its GPU ran a kernel.", own, gpu.busy_share);
    families.add("workload_gpu_memory_busy_ratio", "The same for that GPU's memory.", own, gpu.memory_busy_share);
    families.add("workload_gpu_copied_bytes_per_second", "That GPU's PCIe traffic.", own, gpu.copied_bytes_per_second);
  }
}

// The metrics that cannot be summed, and which the group "other" therefore lacks.
void add_details(Families& families, std::string_view label, const WorkloadReport& workload) {
  const Labels own{{"workload", label}};
  const Usage& usage = workload.usage;
  for (const auto& finding : workload.findings) {
    if (!finding.speedup) continue;
    for (const auto& [bound, gain] : {std::pair{"low", finding.speedup->low}, {"high", finding.speedup->high}}) {
      families.add("finding_speedup", "How many times faster the fix should make the workload.",
                   {{"workload", label}, {"rule", finding.rule}, {"bound", bound}}, gain);
    }
  }
  for (const auto& skipped : workload.not_checked) {
    families.add("rule_not_checked", "1 while a rule cannot be checked.", {{"workload", label}, {"rule", skipped.rule}},
                 1);
  }
  add_recommendation(families, label, workload.plan);
  add_gpus(families, label, workload);
  families.add("workload_recommended_threads", "Threads for each pool, where the plan changes them.", own,
               workload.plan.empty() ? std::nullopt : usage.recommended_threads);
  families.add("workload_spin_ratio", "The share of CPU time spent spinning.", own, usage.spin_share);
  for (const auto& [bits, share] : usage.share_by_bits) {
    const auto width = bits == 0 ? "none" : bits == 64 ? "scalar" : std::to_string(bits);
    families.add("workload_isa_ratio", "The share of CPU time, by the width of the arithmetic executed.",
                 {{"workload", label}, {"width", width}}, share);
  }
  families.add("workload_placement_info", "Compact, scatter, mixed or unbound.",
               {{"workload", label}, {"placement", to_string(workload.placement)}}, 1);
  families.add("workload_local_memory_ratio", "The share of memory on the NUMA nodes where it runs.", own,
               usage.local_memory_share);
  families.add("workload_samples_age_seconds", "How old its instruction samples are.", own,
               workload.evidence_age.samples_seconds);
  families.add("workload_instructions_per_cycle", "From hardware counters.", own, usage.instructions_per_cycle);
}

// The group "other" gets this series too, without an owner, so that a PromQL join on it drops no workload.
void add_identity(Families& families, const WorkloadGroup& group, const ServiceStatus& status) {
  static const WorkloadReport anonymous;
  const auto& workload = group.is_overflow ? anonymous : *group.members.front();
  const Identity& identity = workload.identity;
  families.add("workload_info", "Whose workload it is.",
               {{"workload", group.label},
                {"user", user_of(identity, status)},
                {"unit", identity.unit},
                {"job_id", identity.job},
                {"account", identity.account},
                {"slurm_job", identity.slurm_job},
                {"slurm_step", identity.slurm_step},
                {"container_id", identity.container},
                {"pod_name", identity.pod},
                {"pod_namespace", identity.pod_namespace},
                {"runtimes", fmt::to_string(fmt::join(workload.runtimes, ","))}},
               1);
}

void add_owners(Families& families, const OwnerTotals& owners) {
  for (const auto& [owner, totals] : owners.all()) {
    const auto user = name_or_uid(totals.user, owner.uid);
    const Labels own{{"user", user}, {"account", owner.account}};
    const Lifetime& use = totals.use;
    families.add("user_run_seconds_total", "CPU time of the user's jobs, ended ones included.", own, use.cpu_seconds);
    families.add("user_wasted_seconds_total", "The part of that which was wasted.", own, use.wasted_cpu_seconds);
    families.add("user_allocated_seconds_total", "CPU time set aside for them.", own, use.allocated_cpu_seconds);
    families.add("user_idle_seconds_total", "The part of that which was not used.", own, use.idle_cpu_seconds);
    families.add("user_gpu_seconds_total", "GPU time that they held.", own, use.gpu_seconds);
    families.add("user_gpu_busy_seconds_total", "The part of that which was used.", own, use.gpu_busy_seconds);
  }
}

}  // namespace

std::string user_of(const Identity& identity, const ServiceStatus& status) {
  if (!identity.uid) return {};
  const auto known = status.user_names.find(*identity.uid);
  return known != status.user_names.end() ? known->second : std::to_string(static_cast<unsigned>(*identity.uid));
}

std::string render_metrics(const Report& report, const MetricTotals& metric_totals, const ServiceStatus& status) {
  Families families;
  add_service(families, report, status);
  add_host(families, report.host);
  families.add("jobs_hidden", "1 while this page hides jobs, because /proc does (hidepid).", {}, 0);
  families.add("workloads", "Workloads watched, those summed into other included.", {}, report.workloads.size());
  for (const auto& group : metric_totals.groups(report)) {
    add_identity(families, group, status);
    add_findings(families, group);
    add_sums(families, group);
    if (!group.is_overflow) add_details(families, group.label, *group.members.front());
  }
  add_owners(families, metric_totals.owners());
  return families.serialise();
}

std::string render_metrics_without_jobs(const Report& report, const ServiceStatus& status) {
  Families families;
  add_service(families, report, status);
  add_host(families, report.host);
  families.add("jobs_hidden", hidden_jobs_notice, {}, 1);
  return families.serialise();
}

}  // namespace threadfit
