#include <gmock/gmock.h>

#include "diagnosis/plan/malloc_cache.hpp"
#include "tests/support/scene.hpp"

namespace threadfit::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

// Single-threaded processes in a cgroup with that much memory free, which hand memory back by that call.
Scene churning(int processes, std::uint64_t free_mib, const std::string& call = "brk") {
  Doing hands_back = in_kernel(0.05, Mode::memory_call);
  hands_back.site.symbol = call;
  const Process process{
      .runtimes = {"numpy"},
      .threads = {{.doing = {interpreting(0.6), in_kernel(0.35, Mode::fault), hands_back}}},
      .minor_faults_per_second = 2e5,
      .memory_limits = std::vector<MemoryLimit>{{"/job", (1000 + free_mib) * mib, 1000 * mib}, {"", 1ULL << 40, 0}}};
  return {make_machine(1, processes, 1), std::vector(processes, process)};
}

EnvironmentChanges thresholds(std::uint64_t mmap_mib, std::uint64_t trim_mib) {
  return {{"MALLOC_MMAP_THRESHOLD_", std::to_string(mmap_mib * mib)},
          {"MALLOC_TRIM_THRESHOLD_", std::to_string(trim_mib * mib)}};
}

TEST(AllocatorChurn, TheCacheIsSharedOutAmongAllProcessesWithinHalfOfTheFreeMemory) {
  EXPECT_EQ(churning(1, 100'000).diagnose().plan.env, thresholds(32, 1024));
  const auto report = churning(16, 5000).diagnose();
  EXPECT_EQ(report.plan.env, thresholds(32, 128));
  ASSERT_EQ(verdict_of(report), "allocator-churn");
  EXPECT_THAT(report.findings[0].details,
              Contains(HasSubstr("2048 MiB more, of the 5000 MiB that the limit of cgroup /job")));
}

TEST(AllocatorChurn, AShareNearTheLineIsACloseCallOnEitherSide) {
  const auto with_faults = [](double share) {
    Scene scene = churning(1, 100'000);
    scene.processes[0].threads[0].doing = {interpreting(1 - share), in_kernel(share, Mode::fault)};
    return scene.diagnose();
  };
  EXPECT_EQ(verdict_of(with_faults(0.15)), "healthy");
  EXPECT_TRUE(with_faults(0.15).is_close_call);
  EXPECT_EQ(verdict_of(with_faults(0.19)), "allocator-churn");
  EXPECT_TRUE(with_faults(0.19).is_close_call);
  EXPECT_FALSE(with_faults(0.03).is_close_call);
  EXPECT_FALSE(with_faults(0.4).is_close_call);
}

TEST(AllocatorChurn, PeaksAndThreadsArenasCount) {
  Scene scene = churning(1, 2048);
  EXPECT_EQ(scene.diagnose().plan.env, thresholds(32, 1024));
  scene.processes[0].bytes_below_peak = 700 * mib;
  EXPECT_EQ(scene.diagnose().plan.env, thresholds(32, 256));
  scene.machine = make_machine(1, 4, 1);
  scene.processes[0].threads = times(4, scene.processes[0].threads[0]);
  EXPECT_EQ(scene.diagnose().plan.env, thresholds(32, 128));
}

void expect_no_setting(const Scene& scene, const std::string& reason) {
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "allocator-churn");
  EXPECT_THAT(report.plan.env, IsEmpty());
  EXPECT_THAT(report.findings[0].details, Contains(HasSubstr(reason)));
}

TEST(AllocatorChurn, NothingIsSetUnlessItIsKnownToFit) {
  expect_no_setting(churning(8, 600), "leaves only 600 MiB free");
  Scene scene = churning(1, 100'000);
  scene.processes[0].memory_limits->back().used_bytes = (1ULL << 40) - 100 * mib;
  expect_no_setting(scene, "the host's memory leaves only 100 MiB");
  scene.processes[0].memory_limits = Missing{"not read"};
  expect_no_setting(scene, "its memory limit is not known");
  scene.processes[0].memory_limits = Process().memory_limits;
  scene.processes[0].environment = {{"PBS_JOBID", "42.head"}};
  expect_no_setting(scene, "its scheduler");
}

TEST(AllocatorChurn, LargeBlocksAreKeptOnlyWhereGlibcTakesTheThreshold) {
  Scene scene = churning(1, 1024, "munmap");
  EXPECT_EQ(scene.diagnose().plan.env, thresholds(256, 512));
  scene.processes[0].has_uncapped_malloc = false;
  const auto plan = scene.diagnose().plan;
  EXPECT_EQ(plan.env, thresholds(32, 512));
  EXPECT_THAT(plan.manual, Contains(HasSubstr("any buffer of 32 MiB or more")));
}

TEST(AllocatorChurn, AFixThatIsInPlaceIsNotAdvisedAgain) {
  Scene scene = churning(1, 1024);
  for (const auto& [name, value] : thresholds(32, 512)) scene.processes[0].environment[name] = *value;
  const auto report = scene.diagnose();
  EXPECT_EQ(verdict_of(report), "healthy");
  EXPECT_NE(find(report, "allocator-churn"), nullptr);
}

}  // namespace
}  // namespace threadfit::test
