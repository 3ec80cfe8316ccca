#include <gmock/gmock.h>

#include <fstream>

#include "monitor/continuous_monitor.hpp"
#include "probes/machine/machine.hpp"
#include "tests/daemon/live_daemon.hpp"
#include "tests/support/needs.hpp"

// Debian's Python, which is stripped. tests/stacks/run has the other versions and builds.
namespace threadfit::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

const std::string python = "/usr/bin/python3";
const std::string planted = SOURCE_DIR "/tests/stacks/planted.py";

int planted_line(const std::string& name) {
  std::ifstream source(planted);
  int number = 1;
  for (std::string line; std::getline(source, line); ++number) {
    if (matches(line + ' ', "*  # hot:* " + name + " *")) return number;
  }
  throw std::runtime_error("no line is marked for " + name);
}

json hottest(int pid, const Words& options = {}) {
  const json workload = diagnose_live(pid, options);
  if (workload.at("hot_spots").empty()) throw std::runtime_error(workload.dump(2));
  return workload["hot_spots"][0];
}

struct LiveStacks : testing::Test {
  void SetUp() override { NEEDS(host::root(), host::program("python3")); }
};

TEST_F(LiveStacks, NameThePlantedLineWithoutPerfEvents) {
  for (const std::string name : {"method", "bursts", "small_calls", "threads", "spawned", "restarts"}) {
    const Job job({python, planted, name});
    const json spot = hottest(job.pid(), {"--no-sampling", "--duration", "1"});
    EXPECT_EQ(spot.at("line"), planted_line(name)) << name << spot;
    EXPECT_THAT(spot.at("file").get<std::string>(), testing::EndsWith("planted.py"));
  }
}

TEST_F(LiveStacks, AreReadInAContainer) {
  NEEDS(host::namespaces());
  const TempDir folder;
  const auto script = R"(mount -t tmpfs none "$0" && cp "$1" "$0/python3" && exec "$0/python3" "$2" threads)";
  const Job job(
      {"unshare", "--pid", "--mount-proc", "--fork", "--kill-child", "sh", "-c", script, folder.path, python, planted});
  EXPECT_EQ(hottest(job.pid(), {"--duration", "1"}).at("line"), planted_line("threads"));
}

TEST_F(LiveStacks, OfACommandAreRecordedWithoutItsVariables) {
  const TempDir folder;
  const auto script = folder.write("job.py",
                                   "import json, time\nend = time.monotonic() + 1.5\n"
                                   "def work(token):\n  while time.monotonic() < end: json.dumps([token] * 9999)\n"
                                   "work('hunter' + '2')\n");
  const std::string recording = folder.path / "job.jsonl";
  const auto live = run_threadfit({"diagnose", "--format", "json", "--record", recording, "--", python, script});
  const json spot = json::parse(live.out).at("workloads").at(0).at("hot_spots").at(0);
  EXPECT_EQ(spot.at("file"), "job.py");
  EXPECT_EQ(spot.at("line"), 4);
  EXPECT_EQ(spot.at("function"), "work");
  EXPECT_EQ(spot.at("callee"), "json.dumps");
  EXPECT_THAT(*read_file(recording), Not(HasSubstr("hunter")));
  EXPECT_EQ(run_threadfit({"diagnose", "--format", "json", "--replay", recording}).out, live.out);
}

TEST_F(LiveStacks, OfAJobThatScribblesOverItsFramesStillShowTheScribbler) {
  const Job job({python, SOURCE_DIR "/tests/stacks/scribbler.py"});
  const json spots = diagnose_live(job.pid(), {"--duration", "2"}).at("hot_spots");
  EXPECT_TRUE(std::ranges::any_of(spots, [](const json& spot) { return spot.at("function") == "scribble"; })) << spots;
}

TEST_F(LiveStacks, OfAnotherUserAreMissingWithTheRemedy) {
  const Job job({python, planted, "loop"});
  const TempDir folder;
  std::filesystem::permissions(folder.path, std::filesystem::perms::others_exec, std::filesystem::perm_options::add);
  std::filesystem::copy(threadfit_binary, folder.path / "threadfit");
  const auto denied = run({"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", folder.path / "threadfit",
                           "diagnose", "--verbose", "--duration", "0.3", std::to_string(job.pid())});
  EXPECT_THAT(denied.out, HasSubstr("reading its stacks is not permitted"));
  EXPECT_THAT(denied.out, Not(HasSubstr("planted.py:")));
}

TEST_F(LiveStacks, GiveWayToFunctionsOutsidePython) {
  NEEDS(host::perf_events());
  const Job job({omp_job, "170"}, {.env = {{"OMP_NUM_THREADS", "1"}}});
  const json spot = hottest(job.pid(), {"--duration", "0.5"});
  EXPECT_EQ(spot.at("file"), "omp_job");
  EXPECT_TRUE(spot.at("line").is_null());
  EXPECT_NE(spot.at("function"), "");
}

TEST_F(LiveStacks, NameTheLineThatRestartsAPool) {
  NEEDS(host::perf_events(), host::two_cpus());
  const Job job(
      {python, "-c",
       "import multiprocessing\nballast = [[i] for i in range(2_000_000)]\nprint('ready', flush=True)\nwhile True:\n"
       "  pool = multiprocessing.Pool(2)\n  pool.map(abs, range(9))\n  pool.terminate()\n"});
  json workload;
  EXPECT_TRUE(eventually([&] { return verdict_of(workload = diagnose_live(job.pid())) == "worker-churn"; }));
  EXPECT_EQ(workload.at("findings").at(0).at("hot_spot").at("line"), 5) << workload["findings"];
}

// Every page, metric, log line and push of the daemon is made from these reports.
TEST_F(LiveStacks, AreNeverReadByContinuousWatching) {
  NEEDS(host::perf_events());
  const Job script({python, planted, "method"});
  const Job program({omp_job, "170"}, {.env = {{"OMP_NUM_THREADS", "8"}}});
  ContinuousMonitor monitor(read_machine(),
                            {.selection = {.pids = {script.pid(), program.pid()}}, .interval_seconds = 0.2});
  ASSERT_TRUE(eventually([&] {
    const Report report = monitor.step();
    for (const WorkloadReport& workload : report.workloads) {
      EXPECT_FALSE(workload.hot_spots);
      for (const Finding& finding : workload.findings) EXPECT_FALSE(finding.hot_spot) << finding.rule;
    }
    return report.workloads.size() == 2 && has_faults(report) && report.workloads[0].usage.spin_share;
  }));
}

}  // namespace
}  // namespace threadfit::test
