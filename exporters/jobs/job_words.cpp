#include "exporters/jobs/job_words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>

#include "exporters/time_words.hpp"
#include "model/tables/launchers.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// Below this, the time before the daemon first saw a job is only its start-up.
constexpr double least_watched_share = 0.5;

std::string local_time(double unix_time, const char* format) {
  const std::time_t time = calendar_time(unix_time);
  std::array<char, 64> text{};
  if (std::tm local{}; localtime_r(&time, &local) != nullptr) std::strftime(text.data(), text.size(), format, &local);
  return text.data();
}

std::string percent(double part, double whole) {
  return fmt::format("{:.0f}%", whole > 0 ? 100 * std::clamp(part / whole, 0.0, 1.0) : 0);
}

std::string known_duration(std::optional<double> seconds) {
  if (!seconds) return "";
  constexpr double least_shown_seconds = 0.05;
  return *seconds < least_shown_seconds ? "0 s" : duration_text(*seconds);
}

// Of the CPU time that was judged, which in a total may not be all of it.
std::string wasted_share(const JobUse& use) {
  if (!use.wasted_cpu_seconds) return "";
  return percent(*use.wasted_cpu_seconds, *use.wasted_cpu_seconds + use.useful_cpu_seconds.value_or(0));
}

std::string gpu_busy_share(const JobUse& use) {
  return use.gpu_seconds && use.gpu_busy_seconds ? percent(*use.gpu_busy_seconds, *use.gpu_seconds) : "";
}

std::string job_and_step(const JobRecord& job) {
  return job.step.empty() ? job.job : job.job + '.' + job.step;
}

std::string joined(std::vector<std::string> parts) {
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string prefixed(std::string_view prefix, const std::string& text) {
  return text.empty() ? "" : std::string(prefix) + text;
}

template <class Row>
class TableMaker {
 public:
  using Cell = std::function<std::string(const Row&)>;

  explicit TableMaker(const std::vector<Row>& rows) : rows_(rows), table_{.rows = rows.size()} {}

  void text(std::string heading, const Cell& cell) { add({std::move(heading), false}, cell); }
  void number(std::string heading, const Cell& cell) { add({std::move(heading), true}, cell); }

  void use() {
    number("CPU time", [](const Row& row) { return known_duration(row.use.cpu_seconds); });
    number("Wasted", [](const Row& row) { return known_duration(row.use.wasted_cpu_seconds); });
    number("Waste", [](const Row& row) { return wasted_share(row.use); });
    number("Idle", [](const Row& row) { return known_duration(row.use.idle_cpu_seconds); });
    number("GPU time", [](const Row& row) { return known_duration(row.use.gpu_seconds); });
    number("GPU busy", [](const Row& row) { return gpu_busy_share(row.use); });
  }

  JobTable take() { return std::move(table_); }

 private:
  void add(JobTable::Column column, const Cell& cell) {
    for (const Row& row : rows_) column.cells.push_back(cell(row));
    if (std::ranges::all_of(column.cells, &std::string::empty)) return;
    std::ranges::replace(column.cells, std::string(), std::string("-"));
    table_.columns.push_back(std::move(column));
  }

  const std::vector<Row>& rows_;
  JobTable table_;
};

JobTable table_of_jobs(const std::vector<JobRecord>& jobs) {
  TableMaker table(jobs);
  table.text("ID", &JobRecord::id);
  table.text("Job", job_and_step);
  table.text("Name", &JobRecord::name);
  table.text("User", [](const JobRecord& job) { return name_or_uid(job.user, job.uid); });
  table.text("Ended",
             [](const JobRecord& job) { return job.is_running ? "running" : local_time(job.end_time, "%m-%d %R"); });
  table.number("Took", [](const JobRecord& job) { return known_duration(job.seconds()); });
  table.use();
  table.text("Fault", [](const JobRecord& job) {
    const JobFinding* fault = job.diagnosis.main_fault();
    return fault != nullptr ? fault->rule : "";
  });
  return table.take();
}

JobTable table_of_groups(const std::vector<JobTotal>& groups, JobGrouping by) {
  TableMaker table(groups);
  table.text(by == JobGrouping::user ? "User" : "Account",
             [](const JobTotal& group) { return group.name.empty() ? "(none)" : group.name; });
  table.number("Jobs", [](const JobTotal& group) { return std::to_string(group.jobs); });
  table.use();
  return table.take();
}

std::string describe_run(const JobRecord& job) {
  const auto start = local_time(job.start_time, "%F %R %Z");
  const auto length = known_duration(job.seconds());
  if (job.is_running) return fmt::format("{} so far, from {}", length, start);
  if (job.end_was_missed)
    return fmt::format("at least {}, from {}; it ended while the daemon was not watching", length, start);
  return fmt::format("{}, from {} to {}", length, start, local_time(job.end_time, "%F %R"));
}

std::string describe_cpu_time(const JobUse& use) {
  const auto all = known_duration(use.cpu_seconds);
  if (!use.wasted_cpu_seconds) return all + "; how much of it was useful is not known";
  return fmt::format("{}, of which {} was useful and {} wasted ({})", all, known_duration(use.useful_cpu_seconds),
                     known_duration(use.wasted_cpu_seconds), wasted_share(use));
}

}  // namespace

JobTable table_of(const JobList& list, const JobQuery& query) {
  return query.by == JobGrouping::none ? table_of_jobs(list.jobs) : table_of_groups(list.groups, query.by);
}

std::string describe(const JobQuery& query) {
  std::string text = "Jobs" + prefixed(" with the ID ", query.id) +
                     prefixed(" of ", name_or_uid(query.user, query.uid)) + prefixed(" in the account ", query.account);
  if (query.since) text += local_time(*query.since, " since %F %R %Z");
  if (query.until) text += local_time(*query.until, " until %F %R %Z");
  return text;
}

std::string describe(const JobTotal& total, std::string_view noun) {
  const JobUse& use = total.use;
  const std::string its = total.jobs == 1 ? "its allocation" : "their allocations";
  std::vector<std::string> parts{fmt::format("used {} of CPU time", known_duration(use.cpu_seconds))};
  if (use.wasted_cpu_seconds)
    parts.push_back(fmt::format("wasted {} of it ({})", known_duration(use.wasted_cpu_seconds), wasted_share(use)));
  if (use.idle_cpu_seconds)
    parts.push_back(fmt::format("left {} of {} idle", known_duration(use.idle_cpu_seconds), its));
  return counted(total.jobs, noun) + ' ' + listed(parts);
}

std::string describe_owner(const JobRecord& job) {
  const auto* scheduler = first_launcher([&](const Launcher& row) { return row.id == job.scheduler; });
  const auto kind = scheduler != nullptr ? std::string(scheduler->name) + " job " : "job ";
  return joined({prefixed("user ", name_or_uid(job.user, job.uid)), prefixed("on ", job.host),
                 prefixed(kind, job_and_step(job)),
                 job.array_job.empty() ? "" : fmt::format("task {} of array {}", job.array_task, job.array_job),
                 prefixed("account ", job.account), prefixed("pod ", prefixed(job.pod_namespace + '/', job.pod)),
                 prefixed("container ", job.container), job.unit, "ID " + job.id});
}

std::string headline_of(const JobRecord& job) {
  constexpr double least_named_share = 0.1;
  const JobUse& use = job.use;
  if (use.wasted_cpu_seconds > least_named_share * use.cpu_seconds)
    return fmt::format("{} wasted {} of its CPU time", job.name, wasted_share(use));
  if (job.diagnosis.main_fault() != nullptr) return job.name + " could run faster";
  if (use.allocated_cpu_seconds && use.idle_cpu_seconds > use.cpu_seconds)
    return fmt::format("{} left {} of its CPUs idle", job.name,
                       percent(*use.idle_cpu_seconds, *use.allocated_cpu_seconds));
  return use.wasted_cpu_seconds ? "No fault found in " + job.name : job.name + " could not be checked";
}

std::vector<JobFigure> figures_of(const JobRecord& job) {
  const JobUse& use = job.use;
  std::vector<JobFigure> figures{{"ran", describe_run(job)}, {"CPU time", describe_cpu_time(use)}};
  if (use.allocated_cpu_seconds && use.idle_cpu_seconds && job.seconds() > 0) {
    figures.push_back(
        {"allocated", fmt::format("{}, or {} of CPU time, of which {} was idle ({})",
                                  cpus_text(*use.allocated_cpu_seconds / job.seconds()),
                                  known_duration(use.allocated_cpu_seconds), known_duration(use.idle_cpu_seconds),
                                  percent(*use.idle_cpu_seconds, *use.allocated_cpu_seconds))});
  }
  if (use.gpu_seconds) {
    const auto busy = gpu_busy_share(use);
    figures.push_back({"GPU time", known_duration(use.gpu_seconds) + (busy.empty() ? "" : ", " + busy + " busy")});
  }
  if (job.peak_memory_bytes) figures.push_back({"memory", memory_text(*job.peak_memory_bytes) + " at its peak"});
  if (!job.diagnosis.runtimes.empty()) figures.push_back({"runtimes", listed(job.diagnosis.runtimes)});
  if (job.watched_seconds < least_watched_share * job.seconds()) {
    figures.push_back({"watched", fmt::format("for {} of its run; waste in the rest counts as useful",
                                              percent(job.watched_seconds, job.seconds()))});
  }
  if (!job.diagnosis.not_checked.empty())
    figures.push_back({"not checked", fmt::format("some rules ({})", job.diagnosis.not_checked)});
  return figures;
}

std::vector<Finding> findings_of(const JobRecord& job) {
  std::vector<Finding> findings;
  for (const JobFinding& kept : job.diagnosis.findings) {
    auto& details = findings.emplace_back(kept.as_finding()).details;
    if (kept.seconds <= 0) continue;
    details.insert(details.begin(), fmt::format("this held for {}, {} of its run", known_duration(kept.seconds),
                                                percent(kept.seconds, job.seconds())));
  }
  return findings;
}

std::span<const JobRecord> reported_jobs(const JobList& list) {
  return std::span(list.jobs).first(list.nodes.empty() ? list.jobs.size() : 1);
}

std::time_t calendar_time(double unix_time) {
  constexpr double before_year_10000 = 2.5e11;
  return static_cast<std::time_t>(std::clamp(unix_time, 0.0, before_year_10000));
}

}  // namespace threadfit
