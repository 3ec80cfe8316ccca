#include "exporters/metrics/metrics.hpp"

#include <gmock/gmock.h>
#include <malloc.h>

#include <regex>
#include <set>

#include "diagnosis/tracker.hpp"
#include "exporters/json/events.hpp"
#include "tests/daemon/full_report.hpp"
#include "tests/daemon/live_daemon.hpp"
#include "tests/support/needs.hpp"

namespace threadfit::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const ServiceStatus status{.sweeps = 3, .user_names = {{1000, "trainer"}}, .deliveries = {{"webhook", {1, 2, 3}}}};

// Adds a report that came this long after the last, and renders it.
std::string scrape(MetricTotals& metric_totals, const Report& report, double seconds, int max_workloads = 100) {
  metric_totals.add(report, seconds, max_workloads);
  return render_metrics(report, metric_totals, status);
}

std::string scrape(const Report& report) {
  MetricTotals metric_totals;
  return scrape(metric_totals, report, 2);
}

Report jobs_running(const std::vector<double>& cpus) {
  Report report;
  for (const double each : cpus) {
    const int id = static_cast<int>(report.workloads.size());
    report.workloads.push_back({.id = {id}, .name = std::to_string(id), .threads = 10, .usage = {.run_cpus = each}});
  }
  return report;
}

TEST(Metrics, SayWhatTheReportSays) {
  const auto metrics = scrape(full_report());
  const std::map<std::string, double> expected{
      {"sweeps_total", 3},
      {R"(finding{workload="train.py",rule="oversubscription",severity="critical",confidence="likely"})", 1},
      {R"(finding_speedup{workload="train.py",rule="oversubscription",bound="high"})", 9},
      {R"(workload_threads{workload="train.py"})", 9},
      {R"(workload_recommended_threads{workload="train.py"})", 2},
      {R"(workload_spin_seconds_total{workload="train.py"})", 3},
      {R"(workload_wasted_seconds_total{workload="train.py"})", 1.5},
      {R"(user_idle_seconds_total{user="1000",account="physics"})", 2},
      {R"(workload_hardware_events_total{workload="train.py",event="cycles"})", 8000},
      {R"(workload_isa_ratio{workload="train.py",width="256"})", 0.1875},
      {R"(workload_recommendation_info{workload="train.py",set="OMP_NUM_THREADS=2",unset="OMP_PLACES",cpus="0-1,70",manual="true"})",
       1},
      {R"(host_isa_feature{feature="avx2"})", 0},
      {R"(probe_available{probe="counters"})", 0}};
  for (const auto& [series, value] : expected) EXPECT_EQ(value_in(metrics, "threadfit_" + series), value) << series;
  EXPECT_THAT(
      metrics,
      HasSubstr(R"(user="trainer",unit="a.service",job_id="4121",account="physics",slurm_job="4121",slurm_step="0")"));
  for (const auto* never : {"412\"", "413", "busy threads share", "fewer workers"})
    EXPECT_THAT(metrics, Not(HasSubstr(never)));
}

TEST(Metrics, WhatIsUnknownHasNoSeries) {
  const auto metrics = scrape(jobs_running({1}));
  ASSERT_EQ(value_in(metrics, R"(threadfit_workload_running_cpus{workload="0"})"), 1);
  for (const auto* name :
       {"wait", "throttled", "spin", "isa_ratio", "local_memory", "hardware", "recommend", "user="}) {
    EXPECT_THAT(metrics, Not(HasSubstr(name)));
  }
}

TEST(Metrics, CountersGrowWhileWorkersComeAndGo) {
  MetricTotals metric_totals;
  Report report = full_report();
  const auto* spin = R"(threadfit_workload_spin_seconds_total{workload="train.py"})";
  EXPECT_EQ(value_in(scrape(metric_totals, report, 2), spin), 3);
  report.workloads[0].pids = {412};
  report.workloads[0].usage = {.run_cpus = 0.5};
  report.workloads[0].lifetime->cpu_seconds = 5;
  const auto metrics = scrape(metric_totals, report, 2);
  EXPECT_EQ(value_in(metrics, spin), 3) << "kept while it is not measured";
  EXPECT_EQ(value_in(metrics, R"(threadfit_workload_run_seconds_total{workload="train.py"})"), 5);
  report.workloads[0].id = {500, 2};
  EXPECT_EQ(value_in(scrape(metric_totals, report, 2), spin), std::nullopt)
      << "a new job of the same name starts afresh";
}

TEST(Metrics, TheOverflowIsSummedIntoOther) {
  MetricTotals metric_totals;
  auto metrics = scrape(metric_totals, jobs_running({1, 4, 2}), 1, 1);
  EXPECT_EQ(value_in(metrics, R"(threadfit_workload_threads{workload="1"})"), 10);
  EXPECT_EQ(value_in(metrics, R"(threadfit_workload_threads{workload="other"})"), 20);
  EXPECT_THAT(metrics, Not(HasSubstr(R"(workload="0")")));

  metrics = scrape(metric_totals, jobs_running({5, 4}), 1, 1);
  EXPECT_THAT(metrics, HasSubstr(R"(workload="1")")) << "a slightly larger job does not take its place";
  EXPECT_EQ(value_in(metrics, R"(threadfit_workload_run_seconds_total{workload="other"})"), 3 + 5);

  Report report = jobs_running({1, 4});
  report.workloads[0].findings = full_report().workloads[0].findings;
  report.workloads[0].name = "other";
  metrics = scrape(metric_totals, report, 1, 1);
  EXPECT_THAT(metrics, HasSubstr(R"(threadfit_finding{workload="other#1")")) << "a fault does";
  EXPECT_EQ(value_in(metrics, R"(threadfit_workload_run_seconds_total{workload="other"})"), 3 + 5 + 4);
}

TEST(Metrics, NoNameGivesTwoWorkloadsOneLabel) {
  Report report = jobs_running({4, 4, 4, 1});
  report.workloads[0].name = "other";
  report.workloads[1].name = "other#1";
  report.workloads[2].name = "other#1#1";
  MetricTotals metric_totals;
  metric_totals.add(report, 1, 3);
  std::set<std::string> labels;
  for (const WorkloadGroup& group : metric_totals.groups(report)) labels.insert(group.label);
  EXPECT_EQ(labels.size(), 4);
}

// What a daemon keeps from one sweep to the next, while each of twelve jobs lives for six sweeps.
TEST(Metrics, SeriesAndMemoryStayFlatWhileWorkloadsComeAndGo) {
  Tracker tracker;
  MetricTotals metric_totals;
  Report before;
  const WorkloadReport slow = full_report().workloads[0];
  long series = 0;
  long open_events = 0;
  const auto sweep = [&](int number) {
    Report report;
    for (int job = 2 * number; job < 2 * number + 12; ++job) {
      report.workloads.push_back(slow);
      report.workloads.back().id = {job, 1};
      report.workloads.back().name = std::to_string(job);
    }
    tracker.apply(report);
    metric_totals.add(report, 1, 5);
    for (const Event& event : events_between(before, report)) open_events += event.kind == Event::Kind::raised ? 1 : -1;
    series = std::ranges::count(render_metrics(report, metric_totals, status), '\n');
    before = std::move(report);
  };
  for (int number = 0; number < 60; ++number) sweep(number);
  const auto settled = std::pair(series, open_events);
  const auto bytes = mallinfo2().uordblks;
  for (int number = 60; number < 1500; ++number) sweep(number);
  EXPECT_EQ(std::pair(series, open_events), settled);
  EXPECT_LT(mallinfo2().uordblks, bytes + 40'000) << "even 16 bytes for each job that has gone would show";
}

TEST(Metrics, PassPromtoolWhateverAJobIsCalled) {
  NEEDS(host::program("promtool"));
  Report report = full_report();
  report.workloads[0].name = printable("a\"} 1\n\\\xff\xc3\xa9");
  const TempDir folder;
  const auto lint = run({"sh", "-c", "promtool check metrics <\"$0\"", folder.write("metrics", scrape(report))});
  EXPECT_EQ(lint.status, 0) << lint.out << lint.err;
  EXPECT_THAT(scrape(report), HasSubstr(R"(workload="a\"} 1\\x0a\\\\xffé")"));
}

using LabelsByName = std::map<std::string, std::set<std::string>>;

// `line` captures a metric's name and the text in which `label` finds its labels.
LabelsByName labels_in(const std::string& text, const std::regex& line, const std::regex& label) {
  LabelsByName found;
  for (std::sregex_iterator row(text.begin(), text.end(), line), end; row != end; ++row) {
    found[row->str(1)].insert(std::sregex_token_iterator((*row)[2].first, (*row)[2].second, label, 1), {});
  }
  return found;
}

TEST(Metrics, TheManualListsExactlyTheseWithTheirLabels) {
  const auto manual = *read_file(SOURCE_DIR "/docs/metrics.md");
  EXPECT_EQ(labels_in(manual, std::regex(R"(\n\| `(threadfit_\w+)` \|([^|]*)\|)"), std::regex(R"(`(\w+)`)")),
            labels_in(scrape(full_report()), std::regex(R"(\n(threadfit_\w+)(.*))"), std::regex(R"((\w+)=")")));
}

TEST(Events, AreOnlyTheChanges) {
  const Report slow = full_report();
  EXPECT_THAT(events_between(slow, slow), testing::IsEmpty());
  const auto line_on_change = [&](const Report& after) {
    const auto events = events_between(slow, after);
    return events.size() == 1 ? render_line(events[0], {.user_names = {{1000, "trainer"}}}) : "";
  };
  Report after = slow;
  after.workloads[0].findings[0].severity = Severity::warning;
  EXPECT_EQ(line_on_change(after),
            "changed warning[oversubscription] on workload train.py of trainer (Slurm job 4121): 8 busy threads share "
            "2 CPUs; "
            "fix: restart with OMP_NUM_THREADS=2");
  after.workloads[0].findings.clear();
  EXPECT_EQ(line_on_change(after),
            "cleared critical[oversubscription] on workload train.py of trainer (Slurm job 4121)");
  after.workloads.clear();
  EXPECT_THAT(line_on_change(after), testing::EndsWith("it is no longer watched"));
}

TEST(Events, NameTheHostOrTheOwner) {
  const Report report = full_report();
  const auto events = events_between({}, report);
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(nlohmann::json::parse(render_json(events[0], status, "n1", 0))["workload"], nullptr);
  const auto body = nlohmann::json::parse(render_json(events[1], status, "n1", 86400));
  EXPECT_EQ(body["time"], "1970-01-02T00:00:00Z");
  EXPECT_EQ(body["workload"]["user"], "trainer");
  EXPECT_EQ(body["speedup"]["high"], 9);
}

}  // namespace
}  // namespace threadfit::test
