#include <fmt/format.h>
#include <gmock/gmock.h>

#include <regex>

#include "exporters/metrics/metrics.hpp"
#include "tests/daemon/full_report.hpp"
#include "tests/daemon/live_daemon.hpp"
#include "tests/support/needs.hpp"

namespace threadfit::test {
namespace {

using Json = nlohmann::json;

// The real server, with the packaged rules. Only their waiting times are shortened.
class Prometheus {
 public:
  Prometheus(const std::string& daemon, const std::string& gateway)
      : server_({"prometheus", "--config.file", write_files(daemon, gateway), "--web.listen-address", address_,
                 "--storage.tsdb.path", folder_.path / "data", "--log.level=error"}) {}

  const std::string& address() const { return address_; }

  // The number of series in the answer; -1 if the query is refused.
  int count(const std::string& query) const {
    const auto reply = fetch(address_ + "/api/v1/query", {"--data-urlencode", "query=" + query});
    return reply.status == 200 ? static_cast<int>(Json::parse(reply.body).at("data").at("result").size()) : -1;
  }

  // The first series's value, or 0.
  double value(const std::string& query) const {
    const auto reply = fetch(address_ + "/api/v1/query", {"--data-urlencode", "query=" + query});
    const Json result = reply.status == 200 ? Json::parse(reply.body).at("data").at("result") : Json::array();
    return result.empty() ? 0 : std::stod(result[0].at("value")[1].get<std::string>());
  }

 private:
  std::string write_files(const std::string& daemon, const std::string& gateway) const {
    const auto rules =
        std::regex_replace(*read_file(SOURCE_DIR "/packaging/prometheus/rules.yml"), std::regex(":15s"), ":1s");
    folder_.write("rules.yml", std::regex_replace(rules, std::regex(R"(for: \w+)"), "for: 1s"));
    auto settings = *read_file(SOURCE_DIR "/packaging/prometheus/prometheus.yml");
    settings = std::regex_replace(std::regex_replace(settings, std::regex("15s"), "500ms"),
                                  std::regex("127.0.0.1:9867"), daemon);
    settings +=
        fmt::format("  - {{job_name: pushed, honor_labels: true, static_configs: [targets: ['{}']]}}\n", gateway);
    return folder_.write("prometheus.yml", settings);
  }

  TempDir folder_;
  std::string address_ = free_address();
  Child server_;
};

// Of every panel and variable, filled in as Grafana would.
std::vector<std::string> dashboard_queries(const std::string& instance, const std::string& workload) {
  std::vector<std::string> queries;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_DIR "/packaging/grafana/dashboards")) {
    const auto dashboard = Json::parse(*read_file(file.path()));
    for (const auto& panel : dashboard.at("panels")) {
      for (const auto& target : panel.at("targets")) queries.push_back(target.at("expr"));
    }
    for (const auto& variable : dashboard.at("templating").at("list")) {
      if (variable.at("type") == "query") queries.push_back(variable.at("query"));
    }
  }
  const std::map<std::string, std::string> replacements{
      {R"(\$instance)", instance},
      {R"(\$workload)", workload},
      {R"(\$slurm_job)", "4121"},
      {R"(\$__rate_interval|\$__range)", "1m"},
      {R"(label_values\((.*), (\w+)\))", R"(count by ($2) ($1) unless on ($2) vector(0))"}};
  for (auto& query : queries) {
    for (const auto& [from, to] : replacements) query = std::regex_replace(query, std::regex(from), to);
  }
  return queries;
}

bool names_only_metrics_in(const std::string& query, const std::string& metrics) {
  const std::regex name(R"(threadfit_\w+)");
  return std::all_of(std::sregex_token_iterator(query.begin(), query.end(), name), {},
                     [&](const auto& found) { return contains(metrics, "# TYPE " + found.str() + ' '); });
}

TEST(Prometheus, ThePackagedRulesPassTheirCases) {
  NEEDS(host::program("promtool"));
  const auto tested = run({"promtool", "test", "rules", SOURCE_DIR "/packaging/prometheus/rules_test.yml"});
  EXPECT_EQ(tested.status, 0) << tested.out << tested.err;
}

TEST(Prometheus, EveryDashboardQueryHasDataAndAnAlertFiresAndResolves) {
  NEEDS(host::program("prometheus"), host::program("prometheus-pushgateway"), host::perf_events());
  SlowJob slow;
  const Daemon daemon({"--match", slow.name});
  const auto instance = "127.0.0.1:" + std::to_string(daemon.port());
  const auto gateway = free_address();
  const Child gateway_server({"prometheus-pushgateway", "--web.listen-address", gateway, "--persistence.file="});
  const Prometheus prometheus(instance, gateway);
  const auto alert = fmt::format(R"(ALERTS{{alertname="ThreadfitSlowWorkload", alertstate="firing", workload="{}",
                                            rule="oversubscription", slurm_job="4121"}})",
                                 slow.name);
  ASSERT_TRUE(eventually([&] { return prometheus.count(alert) == 1; }));
  EXPECT_TRUE(eventually([&] { return prometheus.count("slurm_job:threadfit_wasted_cpus:rate5m > 0") == 1; }));
  const Json alerts = Json::parse(fetch(prometheus.address() + "/api/v1/alerts").body).at("data").at("alerts");
  EXPECT_THAT(alerts.dump(), testing::ContainsRegex("Set [^.]*OMP_NUM_THREADS=1"));

  const auto metrics = daemon.metrics();
  const bool lacks_avx2 = value_in(metrics, R"(threadfit_host_isa_feature{feature="avx2"})") == 0;
  int live = 0;
  for (const auto& query : dashboard_queries(instance, slow.name)) {
    if (!names_only_metrics_in(query, metrics) || contains(query, "account!=") ||
        (contains(query, "avx2") && !lacks_avx2))
      continue;
    ASSERT_TRUE(eventually([&] { return prometheus.count(query) > 0; })) << query;
    ++live;
  }
  EXPECT_GT(live, 30);

  slow.job.kill();
  EXPECT_TRUE(eventually([&] { return prometheus.count(alert) == 0; }));

  // What this host cannot produce, such as NUMA and hardware counts, comes from a made-up one through the exporter.
  const Report report = full_report();
  MetricTotals metric_totals;
  metric_totals.add(report, 1, 1);
  const auto pushed = slow.folder.write("pushed", render_metrics(report, metric_totals, {}));
  ASSERT_EQ(fetch(gateway + "/metrics/job/threadfit/instance/old", {"--data-binary", '@' + pushed}).status, 200);
  const auto queries = dashboard_queries("old", "train.py");
  for (const auto& query : queries) ASSERT_TRUE(eventually([&] { return prometheus.count(query) > 0; })) << query;
  fmt::print("{} of {} queries had data from the live daemon\n", live, queries.size());
}

TEST(Prometheus, TwoUsersOfOneScriptAreEachChargedTheirOwnWasteAfterBothHaveEnded) {
  NEEDS(host::root(), host::program("prometheus"), host::perf_events());
  const TempDir folder;
  std::filesystem::permissions(folder.path, std::filesystem::perms::all);
  const std::string script = folder.path / "train.py";
  std::filesystem::copy_file(omp_job, script);
  const Daemon daemon({"--match", "^train.py$"});
  const Prometheus prometheus("127.0.0.1:" + std::to_string(daemon.port()), free_address());
  ASSERT_TRUE(eventually([&] { return prometheus.count("threadfit_sweeps_total") == 1; }));
  for (const auto& [user, seconds] : {std::pair{64101, "8"}, {64102, "4"}}) {
    Job job(as(user, {script, seconds}),
            {.env = {{"OMP_NUM_THREADS", "8"}, {"GOMP_SPINCOUNT", "INFINITE"}}, .cpus = own_cpus(1)});
    job.wait();
    ASSERT_TRUE(eventually([&] { return prometheus.count("threadfit_workloads == 0") == 1; }));
  }
  for (const auto& [user, seconds] : {std::pair{64101, 8}, {64102, 4}}) {
    const auto charged = [&](const char* figure) {
      return prometheus.value(
          fmt::format(R"(increase(threadfit_user_{}_seconds_total{{user="{}"}}[1h]))", figure, user));
    };
    EXPECT_NEAR(charged("run"), seconds, 1.5);
    EXPECT_THAT(charged("wasted"), testing::AllOf(testing::Gt(0.3 * seconds), testing::Le(1.1 * charged("run"))));
  }
  EXPECT_TRUE(eventually([&] { return prometheus.count("user:threadfit_wasted_cpus:rate5m > 0") == 2; }));
}

}  // namespace
}  // namespace threadfit::test
