#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>

#include "formats/recording.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/temp_cgroup.hpp"

// Workers that are short-lived, stuck or refused, on a real kernel.
namespace threadfit::test {
namespace {

using nlohmann::json;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

struct LiveWorkers : testing::Test {
  CpuSet cpus = own_cpus(2);

  void SetUp() override { NEEDS(host::two_cpus(), host::perf_events(), host::root(), host::program("python3")); }

  static Words rules_in(const json& workload) {
    Words rules;
    for (const json& finding : workload.at("findings")) rules.push_back(finding.at("rule"));
    return rules;
  }

  // Other work on a shared machine can hide a fault for a moment.
  static void expect_finding(int pid, const std::string& rule) {
    json workload = diagnose_live(pid);
    for (int retries = 0; retries < 2 && !std::ranges::contains(rules_in(workload), rule); ++retries)
      workload = diagnose_live(pid);
    EXPECT_THAT(rules_in(workload), Contains(rule)) << workload.dump(2);
  }

  // It holds memory, so that each fork has page tables to copy.
  static Words python_pools(const std::string& pool, int rounds) {
    return {"/usr/bin/python3", "-c",
            fmt::format(R"(
import multiprocessing.pool
data = [[i] for i in range(500_000)]
def work(rounds): return sum(i * i for i in range(rounds))
print("ready", flush=True)
while True:
    with multiprocessing.pool.{}(2) as pool: pool.map(work, [{}] * 2))",
                        pool, rounds)};
  }
};

TEST_F(LiveWorkers, ShortLivedProcessesAreJudgedAsOneThatLasts) {
  const Job job({omp_job, "60", "children"}, {.env = {{"OMP_NUM_THREADS", "16"}}, .cpus = cpus});
  expect_finding(job.pid(), "oversubscription");
}

TEST_F(LiveWorkers, APoolForEachBatchIsAFaultOnlyIfBatchesAreSmall) {
  for (const auto* pool : {"Pool", "ThreadPool"}) {
    const Job small(python_pools(pool, 100), {.cpus = cpus});
    expect_finding(small.pid(), "worker-churn");
  }
  const Job large(python_pools("Pool", 8'000'000), {.cpus = cpus});
  EXPECT_THAT(rules_in(diagnose_live(large.pid())), Not(Contains("worker-churn")));
}

TEST_F(LiveWorkers, AHungForkIsFoundWithoutItsPid) {
  const Job job({omp_job, "60", "hang"}, {.env = {{"OMP_NUM_THREADS", "2"}}, .cpus = cpus});
  std::string report;
  // The child spins for a moment before it sleeps.
  for (int tries = 0; tries < 3 && !report.contains("fork-hang]"); ++tries) report = run_threadfit({"diagnose"}).out;
  EXPECT_THAT(report, HasSubstr("critical[fork-hang]"));
  EXPECT_THAT(report, HasSubstr("in GNU OpenMP"));
}

TEST_F(LiveWorkers, ACommandThatIsRefusedThreadsGetsACountThatFits) {
  NEEDS(host::cpu_cgroup());
  const TempCgroup group("", "pids");
  ASSERT_TRUE(group.limit_tasks(40));
  const Finished failed = run(group.inside(
      {"env", "OMP_NUM_THREADS=200", threadfit_binary, "diagnose", "--format", "json", "--", omp_job, "0.1"}));
  EXPECT_EQ(failed.status, 1);
  const json workload = json::parse(failed.out).at("workloads").at(0);
  ASSERT_EQ(verdict_of(workload), "thread-limit");
  EXPECT_EQ(Child(group.inside({omp_job, "0.1"}), with_plan({}, workload)).wait(), 0);
  EXPECT_THAT(run(group.inside({threadfit_binary, "diagnose", "--", "false"})).out, Not(HasSubstr("[thread-limit]")));
}

TEST_F(LiveWorkers, VariablesThatAScriptSetsAreReadButNoOthers) {
  const Job job({"/usr/bin/python3", "-c", R"(
import ctypes, os
os.environ.update(OMP_NUM_THREADS="3", HF_TOKEN="hunter2")
ctypes.CDLL("libgomp.so.1")
print("ready", flush=True)
while True: pass)"});
  const TempDir folder;
  const std::string path = folder.path / "recording";
  diagnose_live(job.pid(), {"--record", path});
  std::ifstream file(path);
  const Recording recording = read_recording(file, path).recording;
  const WorkloadSample& workload = recording.snapshots.back().workloads.at(0);
  EXPECT_EQ(workload.processes.at(0).inspection->current_environment, (Environment{{"OMP_NUM_THREADS", "3"}}));
  EXPECT_THAT((*workload.profile)->callers, Contains(testing::Field(&Caller::symbol, "__libc_start_main")));
  EXPECT_EQ(run({"grep", "-q", "hunter2", path}).status, 1);
}

}  // namespace
}  // namespace threadfit::test
