#include <gmock/gmock.h>

#include "tests/support/live.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/temp_cgroup.hpp"

// Each test causes a fault in a real job, sees the finding, applies the plan and sees the finding clear.
namespace threadfit::test {
namespace {

using nlohmann::json;

struct LiveRules : testing::Test {
  CpuSet cpus = own_cpus(2);

  void SetUp() override { NEEDS(host::two_cpus(), host::perf_events()); }

  // Other work on a shared machine is a true finding of its own, so the rule is looked for among all of them.
  static bool finds(const json& workload, std::string_view rule) {
    return std::ranges::any_of(workload.at("findings"), [&](const json& finding) {
      return finding.at("rule") == rule && finding.at("severity") != "note";
    });
  }

  // The rule was checked, and at most left a note. One that is not checked has cleared nothing.
  static bool clears(const json& workload, const std::string& rule) {
    const auto& ruled_out = workload.at("ruled_out");
    const bool is_note = std::ranges::any_of(workload.at("findings"), [&](const json& finding) {
      return finding.at("rule") == rule && finding.at("severity") == "note";
    });
    return is_note || std::find(ruled_out.begin(), ruled_out.end(), rule) != ruled_out.end();
  }

  static json expect_finding(const Words& command, const LaunchPlan& launch, std::string_view rule,
                             const Words& options = {}) {
    const Job job(command, launch);
    json workload = diagnose_live(job.pid(), options);
    // A burst of such work can also hide the fault for a moment.
    for (int retries = 0; retries < 2 && !finds(workload, rule); ++retries)
      workload = diagnose_live(job.pid(), options);
    EXPECT_TRUE(finds(workload, rule)) << workload.dump(2);
    return workload;
  }

  static void expect_found_and_cleared(const Words& command, const LaunchPlan& launch, const std::string& rule,
                                       const Words& options = {}) {
    const auto plan = with_plan(launch, expect_finding(command, launch, rule, options));
    ASSERT_NE(plan, launch);
    const Job fixed(command, plan);
    const auto workload = diagnose_live(fixed.pid(), options);
    EXPECT_TRUE(clears(workload, rule)) << workload.dump(2);
  }
};

TEST_F(LiveRules, Oversubscription) {
  const LaunchPlan launch{.env = {{"OMP_NUM_THREADS", "16"}}, .cpus = cpus};
  expect_found_and_cleared({omp_job}, launch, "oversubscription");
  expect_found_and_cleared({omp_job}, launch, "oversubscription", {"--no-sampling", "--no-bpf"});
}

TEST_F(LiveRules, PinningConflict) {
  const auto first = std::to_string(cpus.members()[0]);
  expect_found_and_cleared({omp_job}, {.env = {{"GOMP_CPU_AFFINITY", first}, {"OMP_NUM_THREADS", "2"}}},
                           "pinning-conflict");
}

TEST_F(LiveRules, IdleCores) {
  expect_found_and_cleared({omp_job}, {.env = {{"OMP_NUM_THREADS", "1"}}, .cpus = cpus}, "idle-cores");
  expect_found_and_cleared({omp_job}, {.cpus = own_cpus(1)}, "idle-cores");
}

TEST_F(LiveRules, ContentionNamesTheNeighbour) {
  const Child neighbour({"sh", "-c", "while :; do :; done"}, {.cpus = cpus});
  const auto workload = expect_finding({omp_job}, {.cpus = cpus}, "cpu-contention");
  EXPECT_THAT(workload.at("findings").dump(), testing::HasSubstr("sh (PID " + std::to_string(neighbour.pid())));
}

TEST_F(LiveRules, SpinWaste) {
  const Words command{omp_job, "60", "sparse"};
  const auto workload = expect_finding(command, {.env = {{"OMP_WAIT_POLICY", "ACTIVE"}}, .cpus = cpus}, "spin-waste");
  // The fix frees CPUs at some cost in speed, so it is named and stays out of the plan.
  EXPECT_THAT(workload.at("findings").dump(), testing::HasSubstr("GOMP_SPINCOUNT=1000"));
  EXPECT_THAT(workload.at("plan").at("env"), testing::IsEmpty());
  const Job fixed(command, {.env = {{"OMP_WAIT_POLICY", "ACTIVE"}, {"GOMP_SPINCOUNT", "1000"}}, .cpus = cpus});
  EXPECT_FALSE(finds(diagnose_live(fixed.pid()), "spin-waste"));
}

TEST_F(LiveRules, AllocatorChurn) {
  expect_found_and_cleared({omp_job, "60", "allocate"}, {}, "allocator-churn");
}

TEST_F(LiveRules, TheFixForAllocatorChurnIsBounded) {
  const auto env = expect_finding({omp_job, "60", "allocate"}, {}, "allocator-churn").at("plan").at("env");
  EXPECT_FALSE(env.contains("MALLOC_MMAP_MAX_")) << env;
  EXPECT_TRUE(env.contains("MALLOC_TRIM_THRESHOLD_")) << env;
}

TEST_F(LiveRules, AProgramInAFolderNamedAfterAFrameworkIsNotThatFramework) {
  const TempDir folder;
  const auto program = folder.path / "vllm" / "bin" / "python3";
  std::filesystem::create_directories(program.parent_path());
  std::filesystem::copy_file(omp_job, program);
  const Job job({program, "60"}, {.cpus = cpus});
  EXPECT_THAT(diagnose_live(job.pid()).at("runtimes").dump(), testing::Not(testing::HasSubstr("vLLM")));
}

TEST_F(LiveRules, ABaselineBuildIsToldToRebuild) {
  NEEDS(host::avx512());  // with less, the gain is not sure
  const Job job({omp_job, "60", "dense"}, {.cpus = cpus});
  const auto workload = diagnose_live(job.pid());
  EXPECT_EQ(workload.at("usage").at("vector_bits"), 128);
  EXPECT_THAT(workload.at("findings").dump(), testing::HasSubstr("rebuild omp_job"));
}

TEST_F(LiveRules, Throttling) {
  NEEDS(host::cpu_cgroup());
  const TempCgroup group;
  ASSERT_TRUE(group.set_quota(1));
  // A team that hardly spins loses too little to its quota for fewer threads to be a safe fix.
  expect_found_and_cleared(group.inside({omp_job, "60", "partly-serial"}),
                           {.env = {{"OMP_WAIT_POLICY", "ACTIVE"}}, .cpus = cpus}, "cpu-throttling");
}

}  // namespace
}  // namespace threadfit::test
