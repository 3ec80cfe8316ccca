#include "exporters/json/json.hpp"

#include <cmath>

#include "exporters/json/json_parts.hpp"
#include "exporters/launch/launch_text.hpp"
#include "exporters/time_words.hpp"
#include "model/settings/hidden_jobs.hpp"

namespace threadfit {
namespace {

Json json_of(const NotChecked& skipped) {
  return {{"rule", skipped.rule}, {"reason", skipped.reason}};
}

Json json_of(const ProbeStatus& probe) {
  return {{"name", probe.name}, {"works", probe.works}, {"detail", probe.detail}};
}

Json json_of(const Explanation& text) {
  return {{"rule", text.rule}, {"summary", text.summary}, {"detects", text.detects}, {"cost", text.cost},
          {"fine", text.fine}, {"fix", text.fix},         {"gain", text.gain}};
}

Json json_of(const TimeShares& time) {
  Json shares = Json::object();
  for (const TimeLine& line : time_lines) shares[std::string(line.key)] = plain(time.*line.share);
  return shares;
}

Json json_of(const ProcessKind& kind) {
  return {{"name", kind.name}, {"pids", kind.pids}, {"run_cpus", plain(kind.run_cpus)}, {"time", json_of(kind.time)}};
}

Json json_of(const RunTotals& totals) {
  return {{"wall_seconds", plain(totals.wall_seconds)},
          {"cpu_seconds", plain(totals.cpu_seconds)},
          {"cpu_efficiency", totals.cpus > 0 ? plain(totals.cpu_efficiency()) : Json()},
          {"peak_memory_bytes", totals.peak_memory_bytes}};
}

Json json_of(const Phase& phase);
Json json_of(const WorkloadReport& workload);

template <class Items>
Json json_list(const Items& items) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const Phase& phase) {
  return {{"start", plain(phase.start)},          {"seconds", plain(phase.seconds)},
          {"run_cpus", plain(phase.run_cpus)},    {"busy_threads", phase.busy_threads},
          {"time", json_of(phase.time)},          {"hot_spots", json_list(phase.hot_spots)},
          {"findings", json_list(phase.findings)}};
}

Json json_of(const Usage& usage) {
  Json by_bits = Json::object();
  for (const auto& [bits, share] : usage.share_by_bits) by_bits[std::to_string(bits)] = plain(share);
  Json events = Json::object();
  for (const auto& [event, rate] : usage.events_per_second) events[event] = plain(std::round(rate));
  return {{"run_cpus", plain(usage.run_cpus)},
          {"wait_cpus", plain(usage.wait_cpus)},
          {"budget_cpus", plain(usage.budget_cpus)},
          {"throttled_cpus", plain(usage.throttled_cpus)},
          {"wasted_cpus", plain(usage.wasted_cpus)},
          {"busy_threads", usage.busy_threads},
          {"recommended_threads", plain(usage.recommended_threads)},
          {"spin_share", plain(usage.spin_share)},
          {"vector_bits", plain(usage.vector_bits)},
          {"share_by_bits", by_bits},
          {"local_memory_share", plain(usage.local_memory_share)},
          {"instructions_per_cycle", plain(usage.instructions_per_cycle)},
          {"events_per_second", events}};
}

Json json_of(const Identity& identity) {
  return {{"uid", plain(identity.uid)},
          {"cgroup", known(identity.cgroup)},
          {"scheduler", known(identity.scheduler)},
          {"job", known(identity.job)},
          {"account", known(identity.account)},
          {"array_job", known(identity.array_job)},
          {"array_task", known(identity.array_task)},
          {"slurm_job", known(identity.slurm_job)},
          {"slurm_step", known(identity.slurm_step)},
          {"unit", known(identity.unit)},
          {"container", known(identity.container)},
          {"pod", known(identity.pod)},
          {"pod_namespace", known(identity.pod_namespace)}};
}

Json json_of(const std::vector<GpuUsage>& gpus) {
  Json list = Json::array();
  for (const auto& gpu : gpus) {
    list.push_back({{"index", gpu.index},
                    {"name", gpu.name},
                    {"busy_share", plain(gpu.busy_share)},
                    {"memory_busy_share", plain(gpu.memory_busy_share)},
                    {"copied_bytes_per_second", plain(gpu.copied_bytes_per_second)}});
  }
  return list;
}

Json json_of(const WorkloadReport& workload) {
  Json roles = Json::array();
  for (const ProcessRole role : workload.roles) roles.push_back(to_string(role));
  return {{"name", workload.name},
          {"pids", workload.pids},
          {"roles", roles},
          {"identity", json_of(workload.identity)},
          {"threads", workload.threads},
          {"runtimes", workload.runtimes},
          {"placement", to_string(workload.placement)},
          {"usage", json_of(workload.usage)},
          {"gpus", json_of(workload.gpus)},
          {"time", workload.time ? json_of(*workload.time) : Json()},
          {"kinds", json_list(workload.kinds)},
          {"hot_spots", workload.hot_spots ? json_list(*workload.hot_spots) : Json()},
          {"phases", json_list(workload.phases)},
          {"totals", workload.totals ? json_of(*workload.totals) : Json()},
          {"findings", json_list(workload.findings)},
          {"plan", json_of(workload.plan)},
          {"launch",
           {{"site", workload.launch.launcher},
            {"owner", workload.launch.owner},
            {"lines", launch_lines(workload.plan, workload.launch)}}},
          {"ruled_out", workload.ruled_out},
          {"not_checked", json_list(workload.not_checked)},
          {"evidence_age",
           {{"samples_seconds", plain(workload.evidence_age.samples_seconds)},
            {"gpu_seconds", plain(workload.evidence_age.gpu_seconds)}}},
          {"exit_status", plain(workload.exit_status)}};
}

Json json_of(const HostReport& host) {
  const auto& [topology, processor, probes] = host.machine;
  return {{"processor", processor ? Json(processor->model_name) : Json()},
          {"topology",
           {{"packages", topology.count(&Cpu::package)},
            {"numa_nodes", topology.numa_nodes},
            {"cores", topology.count(&Cpu::core)},
            {"cpus", topology.cpus.size()}}},
          {"isa", {{"level", host.isa.level}, {"present", host.isa.present}, {"missing", host.isa.missing}}},
          {"findings", json_list(host.findings)},
          {"not_checked", json_list(host.not_checked)},
          {"probes", json_list(probes)}};
}

}  // namespace

std::string render_json(const Report& report) {
  return printed({{"schema", 1},
                  {"seconds", plain(report.seconds)},
                  {"host", json_of(report.host)},
                  {"node", known(report.origin.host)},
                  {"nodes", json_of(report.nodes)},
                  {"workloads", json_list(report.workloads)}});
}

std::string render_json_without_jobs(const Report& report) {
  auto json = Json::parse(render_json(without_jobs(report)));
  json["jobs_hidden"] = hidden_jobs_notice;
  return printed(json);
}

std::string render_json(const HostReport& host) {
  return printed(json_of(host));
}

std::string render_json(std::span<const Explanation> explanations) {
  return printed({{"rules", json_list(explanations)}});
}

}  // namespace threadfit
