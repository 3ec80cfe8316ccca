#include <gmock/gmock.h>

#include <sstream>

#include "diagnosis/recorded.hpp"
#include "exporters/html/html.hpp"
#include "exporters/json/events.hpp"
#include "exporters/json/json.hpp"
#include "exporters/launch/launch_text.hpp"
#include "exporters/text/terminal.hpp"
#include "formats/recording.hpp"
#include "model/text.hpp"
#include "tests/support/live.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/scene.hpp"

// Names and values are bytes that a job's owner, or the editor of a recording, chose.
namespace threadfit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string shell_text =
    R"sh(a b;touch ran;`touch ran`$(touch ran)'$(touch ran)'"$(touch ran)"|touch ran&>ran *~\)sh";

// Escape sequences, a C1 control, a line end, an override of the writing direction, and bytes that are not UTF-8.
const std::string hostile =
    "EVIL\x1b[2J\x1b]0;x\x07\xc2\x9b\r\ntouch ran\n\xe2\x80\xae\xff\xc0%h: #{[&*!</script><img>" + shell_text;

// A job that is crowded and bound, beside a neighbour, with the text in every place that can hold any.
Recording job_full_of(const std::string& text) {
  Scene scene = blas_job_on(2);
  scene.machine.processor->model_name = text;
  scene.machine.probes = {{text, false, text}};
  scene.cgroup = '/' + text.substr(0, text.find(':')) + shell_text + ".service";
  scene.is_service_program = true;
  scene.quota = 1;
  scene.throttled_share = 1;
  scene.neighbours = {{.run = 0.5}};
  scene.counters = Missing{text};
  Process& process = scene.processes[0];
  process.environment = {{"OPENBLAS_NUM_THREADS", text}, {"OPENBLAS_CORETYPE", text}};
  for (Thread& thread : process.threads) {
    thread.doing = {spinning(0.7, "openblas"), kernel(0.3, "openblas", 128)};
    for (Doing& doing : thread.doing) doing.site.module = doing.site.symbol = text;
  }
  Recording recording = scene.record();
  for (Snapshot& snapshot : recording.snapshots) {
    auto& workload = snapshot.workloads[0];
    Inspection inspection = *workload.processes[0].inspection;
    inspection.uid = 1000;
    inspection.command.name = inspection.pod = inspection.pod_namespace = text;
    workload.name = workload.processes[0].comm = snapshot.neighbours[0].name = text;
    workload.processes[0].inspection = std::make_shared<Inspection>(inspection);
  }
  recording.command = CommandRun{text, 1000, 132, Crash{text, "", text, text, text}};
  return recording;
}

// Probes pass what they read through `printable`. A recording holds whatever was put there.
std::vector<Report> live_and_replayed() {
  std::stringstream file;
  write_recording(file, job_full_of(hostile));
  return {diagnose(job_full_of(printable(hostile))), diagnose(read_recording(file, "edited").recording)};
}

const ServiceStatus hostile_status{.user_names = {{1000, printable(hostile)}}};

void expect_only_printable_lines(const std::string& output) {
  EXPECT_THAT(output, HasSubstr("EVIL"));
  for (const auto line : split(output, "\n")) {
    EXPECT_EQ(printable(line), line);
    EXPECT_FALSE(line.starts_with("touch ran")) << "a name began a line of its own";
  }
}

TEST(HostileText, CannotSteerATerminal) {
  for (const Report& report : live_and_replayed()) {
    ASSERT_NE(find(report.workloads.at(0), "cpu-throttling"), nullptr);
    ASSERT_NE(find(report.workloads.at(0), "isa-unused"), nullptr);
    expect_only_printable_lines(render_text(report, {}));
    expect_only_printable_lines(render_text(report.host, {}));
  }
}

TEST(HostileText, StaysOneStringInJsonAndInEvents) {
  for (const Report& report : live_and_replayed()) {
    const auto& name = report.workloads.at(0).name;
    expect_only_printable_lines(render_json(report));
    EXPECT_EQ(nlohmann::json::parse(render_json(report))["workloads"][0]["name"], name);
    const auto events = events_between({}, report);
    ASSERT_FALSE(events.empty());
    for (const Event& event : events) {
      EXPECT_EQ(printable(render_line(event, {})), render_line(event, {}));
      const auto body = render_json(event, hostile_status, "node", 0);
      expect_only_printable_lines(body);
      EXPECT_EQ(nlohmann::json::parse(body)["workload"]["name"], name);
      EXPECT_EQ(nlohmann::json::parse(body)["workload"]["user"], printable(hostile));
    }
  }
}

TEST(HostileText, MakesNoMarkupInHtml) {
  for (const Report& report : live_and_replayed()) {
    const auto html = render_html(report);
    expect_only_printable_lines(html);
    for (const auto* raw : {"</script", "<img", "\"$(touch", "'$(touch"}) EXPECT_THAT(html, Not(HasSubstr(raw)));
  }
}

TEST(HostileText, LeavesMetricsThatPromtoolAccepts) {
  NEEDS(host::program("promtool"));
  const TempDir folder;
  for (const Report& report : live_and_replayed()) {
    MetricTotals metric_totals;
    metric_totals.add(report, 1, 100);
    const auto metrics = render_metrics(report, metric_totals, hostile_status);
    expect_only_printable_lines(metrics);
    const auto lint = run({"sh", "-c", "promtool check metrics <\"$0\"", folder.write("metrics", metrics)});
    EXPECT_EQ(lint.status, 0) << lint.out << lint.err;
  }
}

std::vector<std::string> hostile_lines(const std::string& site) {
  return launch_lines({.env = {{"A", hostile}, {"B", std::nullopt}, {hostile, "1"}, {shell_text, std::nullopt}}},
                      {site, '-' + hostile});
}

// What the lines print when bash runs them, with programs that only show what they were given.
std::string run_in_bash(const std::vector<std::string>& lines) {
  const TempDir folder;
  const auto add_program = [&](const std::string& name, const std::string& script) {
    std::filesystem::permissions(folder.write("bin/" + name, "#!/bin/sh\n" + script + '\n'),
                                 std::filesystem::perms::owner_all);
  };
  add_program("COMMAND", R"(printf '%s\n' "A=$A" "B=${B-unset}")");
  for (const auto* name : {"mpirun", "docker", "systemctl"}) add_program(name, R"(printf '%s\n' "$@")");
  std::string script;
  for (const auto& line : lines) {
    EXPECT_EQ(printable(line), line);
    script += line + '\n';
  }
  const auto finished = run({"bash", "-ec", R"(cd "$0"; export PATH="$0/bin:/usr/bin:/bin" B=1; . "$1")", folder.path,
                             folder.write("lines", script)});
  EXPECT_EQ(finished.status, 0) << script;
  EXPECT_EQ(finished.err, "") << script;
  EXPECT_FALSE(exists(folder.path / "ran")) << script;
  return finished.out;
}

TEST(HostileText, RunsNothingInAShellSlurmMpirunOrDockerLine) {
  const auto setting = "A=" + printable(hostile) + '\n';
  EXPECT_EQ(run_in_bash(hostile_lines("shell")), setting + "B=unset\n");
  auto batch_script = hostile_lines("slurm");
  batch_script.emplace_back("COMMAND");
  EXPECT_EQ(run_in_bash(batch_script), setting + "B=unset\n");
  EXPECT_EQ(run_in_bash(hostile_lines("mpirun")), "-x\n" + setting + "COMMAND\n");
  EXPECT_EQ(run_in_bash(hostile_lines("docker")), "run\n-e\n" + setting + "IMAGE\nenv\n-u\nB\nCOMMAND\n");
}

TEST(HostileText, IsOneArgumentOfSystemctlAndNoOption) {
  const auto comment = hostile_lines("systemd").at(0);
  const auto command = comment.substr(2, comment.rfind(", then restart it") - 2);
  EXPECT_EQ(run_in_bash({command}), "edit\n--\n-" + printable(hostile) + '\n');
}

TEST(HostileText, IsQuotedForSystemdAndKubernetes) {
  const LaunchPlan plan{.env = {{"A", "%h $(B) \"}: #\\\nExecStart=x"}, {"B\nC", "1"}, {"D", "50%"}}};
  EXPECT_THAT(launch_lines(plan, {"systemd", "a.service"}),
              ElementsAre("# systemctl edit a.service, then restart it", "[Service]",
                          R"(Environment="A=%%h $(B) \"}: #\\\\x0aExecStart=x")", R"(Environment="D=50%%")"));
  EXPECT_THAT(
      launch_lines(plan, {"kubernetes"}),
      ElementsAre("# in the container's spec", "env:", R"(  - {name: A, value: "%h $$(B) \"}: #\\\\x0aExecStart=x"})",
                  R"(  - {name: D, value: "50%"})"));
}

}  // namespace
}  // namespace threadfit::test
