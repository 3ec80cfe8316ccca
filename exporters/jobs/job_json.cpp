#include "exporters/jobs/job_json.hpp"

#include <fmt/chrono.h>

#include "exporters/jobs/job_words.hpp"
#include "exporters/jobs/jobs.hpp"
#include "formats/recording_schema.hpp"

namespace threadfit {
namespace {

Json utc_time(std::optional<double> unix_time) {
  return unix_time ? Json(fmt::format("{:%FT%TZ}", fmt::gmtime(calendar_time(*unix_time)))) : Json();
}

std::string name_of(JobGrouping by) {
  return by == JobGrouping::user ? "user" : by == JobGrouping::account ? "account" : "";
}

void add_use(Json& object, const JobUse& use) {
  for_each_key(use, [&](std::string_view key, const auto& seconds) { object[std::string(key)] = plain(seconds); });
}

Json json_of(const JobFinding& finding) {
  return {{"rule", finding.rule},
          {"severity", to_string(finding.severity)},
          {"confidence", to_string(finding.confidence)},
          {"seconds", plain(finding.seconds)},
          {"message", finding.message},
          {"details", finding.details},
          {"fix", finding.fix},
          {"speedup", threadfit::json_of(finding.as_finding().speedup)}};
}

}  // namespace

Json json_of(const JobRecord& job) {
  Json object{{"id", job.id},
              {"name", job.name},
              {"user", known(name_or_uid(job.user, job.uid))},
              {"uid", job.uid ? Json(static_cast<unsigned>(*job.uid)) : Json()},
              {"host", job.host},
              {"pid", job.pid},
              {"scheduler", known(job.scheduler)},
              {"job", known(job.job)},
              {"step", known(job.step)},
              {"account", known(job.account)},
              {"array_job", known(job.array_job)},
              {"array_task", known(job.array_task)},
              {"unit", known(job.unit)},
              {"container_id", known(job.container)},
              {"pod_name", known(job.pod)},
              {"pod_namespace", known(job.pod_namespace)},
              {"running", job.is_running},
              {"start", utc_time(job.start_time)},
              {"end", job.is_running ? Json() : utc_time(job.end_time)},
              {"end_was_missed", job.end_was_missed},
              {"seconds", plain(job.seconds())},
              {"watched_seconds", plain(job.watched_seconds)}};
  add_use(object, job.use);
  object["peak_memory_bytes"] = job.peak_memory_bytes ? Json(*job.peak_memory_bytes) : Json();
  object["runtimes"] = job.diagnosis.runtimes;
  object["findings"] = Json::array();
  for (const JobFinding& finding : job.diagnosis.findings) object["findings"].push_back(json_of(finding));
  object["fix"] = job.diagnosis.main_fault() != nullptr ? known(job.diagnosis.main_fault()->fix) : Json();
  object["launch_lines"] = job.diagnosis.launch_lines;
  object["not_checked"] = known(job.diagnosis.not_checked);
  return object;
}

Json json_of(const JobTotal& total, JobGrouping by) {
  Json object = Json::object();
  if (by != JobGrouping::none) object[name_of(by)] = known(total.name);
  object["jobs"] = total.jobs;
  object["seconds"] = plain(total.seconds);
  add_use(object, total.use);
  return object;
}

std::string render_json(const JobList& list, const JobQuery& query) {
  Json rows = Json::array();
  for (const JobRecord& job : list.jobs) rows.push_back(json_of(job));
  for (const JobTotal& group : list.groups) rows.push_back(json_of(group, query.by));
  return printed({{"schema", 1},
                  {"since", utc_time(query.since)},
                  {"until", utc_time(query.until)},
                  {"by", known(name_of(query.by))},
                  {query.by == JobGrouping::none ? "jobs" : "totals", std::move(rows)},
                  {"total", json_of(list.total, JobGrouping::none)},
                  {"nodes", json_of(list.nodes)},
                  {"warning", known(list.warning)}});
}

std::string render_end_event(const JobRecord& job, const std::string& instance, std::time_t time) {
  const Json body{{"schema", 1},
                  {"event", "ended"},
                  {"time", utc_time(time)},
                  {"instance", instance},
                  {"message", headline_of(job)},
                  {"job", json_of(job)}};
  return body.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace threadfit
