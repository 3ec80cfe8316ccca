#include <gmock/gmock.h>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/recorded.hpp"
#include "exporters/text/terminal.hpp"
#include "tests/support/scene.hpp"

namespace threadfit::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

// One OpenMP thread on each of these CPUs, of 2 packages of 8 cores: CPU n + 16 is the sibling of CPU n.
Scene bound_to(const std::vector<int>& cpus, double spin = 0.05) {
  Scene scene{make_machine(2, 8, 2)};
  Process process{.runtimes = {"pytorch", "libgomp"},
                  .environment = {{"OMP_PLACES", "threads"}, {"OMP_NUM_THREADS", std::to_string(cpus.size())}}};
  for (const int cpu : cpus)
    process.threads.push_back({.doing = {kernel(1 - spin, "pytorch"), spinning(spin, "libgomp")}, .mask = CpuSet{cpu}});
  scene.processes = {process};
  scene.quota = cpus.size();  // so that more threads are not the advice
  return scene;
}

TEST(Placement, FollowsFromThePackagesThatTheThreadsSpan) {
  EXPECT_EQ(bound_to({0, 1, 2, 3}).diagnose().placement, Placement::compact);
  EXPECT_EQ(bound_to({0, 16, 1, 17}).diagnose().placement, Placement::compact);
  EXPECT_EQ(bound_to({0, 4, 8, 12}).diagnose().placement, Placement::scatter);
  EXPECT_EQ(bound_to({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}).diagnose().placement, Placement::compact);
  EXPECT_EQ(bound_to({0, 8, 1, 9, 2, 10, 3, 11, 4, 12}).diagnose().placement, Placement::scatter);
}

TEST(Placement, IsUnboundWithoutMasksAndMixedWithSome) {
  Scene scene = bound_to({0, 1});
  scene.processes[0].threads[0].mask.reset();
  EXPECT_EQ(scene.diagnose().placement, Placement::mixed);
  scene.processes[0].threads[1].mask.reset();
  EXPECT_EQ(scene.diagnose().placement, Placement::unbound);
}

TEST(SmtSharing, SiblingsAreSpreadOverIdleCoresOfTheSamePackage) {
  const auto report = bound_to({0, 16, 1, 17}).diagnose();
  ASSERT_EQ(verdict_of(report), "smt-sharing");
  EXPECT_EQ(report.plan.cpus, CpuSet::range(0, 3));
  EXPECT_EQ(report.plan.env.at("OMP_PLACES"), "cores");
}

TEST(SmtSharing, ATeamThatMovesToFewerCoresShrinksToFit) {
  Scene scene = bound_to({0, 16, 1, 17});
  scene.cpuset = CpuSet{0, 16, 1, 17, 2};
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "smt-sharing");
  EXPECT_EQ(report.plan.cpus->size(), 3);
  EXPECT_EQ(report.usage.recommended_threads, 3);
}

TEST(SmtSharing, IsFineWhenNoCoreIsFree) {
  Scene scene = bound_to({0, 16, 1, 17});
  scene.cpuset = CpuSet{0, 16, 1, 17};
  EXPECT_EQ(verdict_of(scene.diagnose()), "healthy");
}

TEST(NumaRemote, BoundThreadsMoveToTheirMemory) {
  Scene scene = bound_to({8, 9});
  scene.processes[0].bytes_by_node = {{0, 1 << 30}};
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "numa-remote");
  EXPECT_EQ(report.plan.cpus, CpuSet::parse("0-7,16-23"));
  EXPECT_EQ(report.usage.local_memory_share, 0.0);
  scene.processes[0].bytes_by_node = {{1, 1 << 30}};
  EXPECT_EQ(verdict_of(scene.diagnose()), "healthy");
}

TEST(NumaRemote, ACoreThatOnlyThreadfitKeepsBusyIsFree) {
  Scene scene = bound_to({8, 9});
  scene.processes[0].bytes_by_node = {{0, 1 << 30}};
  scene.cpuset = CpuSet{0, 1, 8, 9};
  scene.neighbours = {{.run = 0.6, .cpu = 0}};
  Recording recording = scene.record();
  const auto target = [&] { return diagnose(recording.machine, recording.snapshots, {}).workloads.at(0).plan.cpus; };
  for (Snapshot& snapshot : recording.snapshots) snapshot.own_cpu_ns = snapshot.neighbours[0].cpu_ns;
  EXPECT_FALSE(target()) << "the load may be the neighbour's";
  for (Snapshot& snapshot : recording.snapshots) snapshot.neighbours.clear();
  EXPECT_EQ(target(), CpuSet::parse("0-1"));
  for (Snapshot& snapshot : recording.snapshots) snapshot.own_cpu_ns = 0;
  EXPECT_FALSE(target()) << "or a hidden one's";
}

TEST(NumaRemote, MemorySpreadLikeTheThreadsIsLocalEnough) {
  Scene scene = bound_to({0, 1, 8, 9});
  scene.processes[0].bytes_by_node = {{0, 1 << 30}, {1, 1 << 30}};
  EXPECT_THAT(scene.diagnose().ruled_out, Contains("numa-remote"));
}

const Counters stalled{
    .cpu_seconds = 1, .cycles = 3'000'000'000, .instructions = 900'000'000, .cache_misses = 40'000'000};

TEST(NeedlessScatter, ATightTeamIsGatheredUnlessItIsMemoryBound) {
  const auto report = bound_to({0, 1, 2, 8}, 0.35).diagnose();
  ASSERT_EQ(verdict_of(report), "needless-scatter");
  EXPECT_THAT(report.findings[0].fix,
              testing::AllOf(testing::HasSubstr("on CPUs 0-7,16-23"), testing::HasSubstr("threadfit tune")));
  EXPECT_TRUE(report.plan.empty()) << "only a measurement can tell";
  EXPECT_EQ(verdict_of(bound_to({0, 1, 2, 8}, 0.03).diagnose()), "healthy");
  Scene streaming = bound_to({0, 1, 2, 8}, 0.2);
  EXPECT_NE(find(streaming.diagnose(), "needless-scatter"), nullptr);
  streaming.counters = stalled;
  EXPECT_THAT(streaming.diagnose().ruled_out, Contains("needless-scatter"));
}

TEST(MemoryBound, SilencesIdleCoresAndPointsToOtherNodes) {
  Scene scene = bound_to({0, 1, 2, 3});
  scene.quota.reset();
  ASSERT_EQ(verdict_of(scene.diagnose()), "idle-cores");
  EXPECT_TRUE(is_unchecked(scene.diagnose(), "memory-bound"));
  scene.counters = stalled;
  const auto report = scene.diagnose();
  EXPECT_EQ(verdict_of(report), "healthy");
  ASSERT_NE(find(report, "memory-bound"), nullptr);
  EXPECT_THAT(find(report, "memory-bound")->fix, HasSubstr("OMP_PROC_BIND=spread"));
  EXPECT_EQ(report.usage.instructions_per_cycle, 0.3);
}

TEST(MixedCoreKinds, FastCoresThatWaitForSlowOnesKeepTheTeam) {
  Scene scene = bound_to({0, 1, 2, 3, 4, 5, 6, 7});
  scene.machine = make_machine(1, 8, 1);
  for (Cpu& cpu : scene.machine.topology.cpus) cpu.kind = cpu.id < 6 ? 1 : 0;
  EXPECT_EQ(verdict_of(scene.diagnose()), "healthy");
  for (int i = 0; i < 6; ++i) scene.processes[0].threads[i].doing = {kernel(0.5, "pytorch"), spinning(0.5, "libgomp")};
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "mixed-core-kinds");
  EXPECT_EQ(report.plan.cpus, CpuSet::range(0, 5));
  EXPECT_EQ(report.plan.env.at("OMP_NUM_THREADS"), "6");
}

TEST(Placement, AJobThatSleepsHasNoShareOfLocalMemory) {
  const Scene scene{make_machine(2, 2, 1), {{.threads = {{.run = 0, .state = 'S'}}}}};
  EXPECT_EQ(scene.diagnose().usage.local_memory_share, std::nullopt);
}

TEST(CpuMap, ShowsWhoRunsWhereAndStaysNarrowAt384Cpus) {
  Scene scene = bound_to({0, 1, 1, 192});
  scene.machine = make_machine(2, 96, 2);
  scene.neighbours = {{.cpu = 3}};
  const auto text = render_text(diagnose(scene.record()), {.width = 100});
  EXPECT_THAT(text, HasSubstr("CPUs 0-47     AA.#...."));
  EXPECT_THAT(text, HasSubstr("CPUs 192-239  A......."));
  EXPECT_THAT(text, HasSubstr("threads        2"));
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 100U) << line;
}

}  // namespace
}  // namespace threadfit::test
