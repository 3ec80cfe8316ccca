#include <gmock/gmock.h>

#include <sstream>

#include "diagnosis/hot_spots/stacks_builder.hpp"
#include "diagnosis/recorded.hpp"
#include "diagnosis/steadiness.hpp"
#include "formats/recording.hpp"
#include "model/errors.hpp"
#include "monitor/line_timeline.hpp"
#include "monitor/stack_pace.hpp"
#include "tests/support/scene.hpp"

namespace threadfit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr int pid = Scene::first_pid;

// Line 10 has index 0, and line 20 index 1.
Stacks two_lines(std::vector<LineTime> times) {
  return {"/proj", {{"/proj/train.py", 10, "step", "numpy.dot"}, {"/proj/data.py", 20, "load"}}, std::move(times)};
}

Scene interpreters(int count) {
  return {make_machine(1, 8, 1),
          {static_cast<std::size_t>(count), {.runtimes = {"python"}, .threads = {{.doing = {interpreting(1)}}}}}};
}

TEST(HotSpots, AreSharesOfAllProcessesTimeHoweverOftenEachWasSampled) {
  const auto spots = *interpreters(2).diagnose(two_lines({{pid, 0, 0.5}, {pid, 1, 0.5}, {2 * pid, 1, 0.1}})).hot_spots;
  ASSERT_EQ(spots.size(), 2U);
  EXPECT_EQ(spots[0].file, "data.py");
  EXPECT_NEAR(spots[0].share, 0.75, 0.001);
  EXPECT_THAT(spots[0].pids, ElementsAre(pid, 2 * pid));
  EXPECT_EQ(spots[1].callee, "numpy.dot");
}

TEST(HotSpots, LeaveOutALineThatSleeps) {
  const auto spots =
      *interpreters(1).diagnose(two_lines({{.pid = pid, .line = 0, .waiting = 1}, {pid, 1, 1}})).hot_spots;
  ASSERT_EQ(spots.size(), 1U);
  EXPECT_EQ(spots[0].line, 20);
}

TEST(HotSpots, CountAPoolForItsCallersLineAndOnlyOnce) {
  Scene scene = interpreters(1);
  scene.processes[0].threads = times(8, {.run = 0.75, .doing = {kernel(1, "openblas")}});
  scene.processes[0].threads[0].run = 0.25;
  const LineTime asleep{.pid = pid, .line = 0, .running = 5.25, .in_pools = 5.25, .waiting = 0.75};
  const auto spots = *scene.diagnose(two_lines({asleep, {pid, 1, 0.25}})).hot_spots;
  EXPECT_EQ(spots.at(0).line, 10);
  EXPECT_NEAR(spots.at(0).share, 0.75, 0.001);
}

TEST(HotSpots, OutsidePythonAreLibrariesAndFunctions) {
  const HotSpot spot = blas_job_on(8).diagnose({}).hot_spots->at(0);
  EXPECT_EQ(spot.file, "openblas.so");
  EXPECT_EQ(spot.function, "sgemm_kernel");
  EXPECT_EQ(spot.line, std::nullopt);
  EXPECT_NEAR(spot.share, 0.95, 0.001);
}

TEST(HotSpots, AreMissingWithTheReasonIfStacksMayNotBeRead) {
  EXPECT_EQ(interpreters(1).diagnose({.unread = "use sudo"}).hot_spots.reason(), "use sudo");
}

TEST(HotSpots, NameNothingUnlessStacksWereAskedFor) {
  const WorkloadReport report = blas_job_on(2).diagnose();
  EXPECT_FALSE(report.hot_spots);
  EXPECT_FALSE(report.findings.at(0).hot_spot);
}

TEST(HotSpots, OfAFindingIsTheLineWhoseSamplesSpinAndWithoutThoseTheOneWithThePools) {
  Scene scene = blas_job_on(2);
  const Stacks stacks = two_lines({{.pid = pid, .line = 0, .running = 1.5, .in_pools = 1.3},
                                   {.pid = pid, .line = 1, .running = 0.5, .in_pools = 0.4}});
  EXPECT_EQ(find(scene.diagnose(stacks), "oversubscription")->hot_spot.value().line, 10);
  for (Thread& thread : scene.processes[0].threads) {
    thread.doing[0].site.samples_by_line = {{0, 1}, {1, 4}};
    thread.doing[1].site.samples_by_line = {{0, 20}};
  }
  const WorkloadReport report = scene.diagnose(stacks);
  const Finding& finding = *find(report, "oversubscription");
  EXPECT_EQ(finding.hot_spot.value().line, 20);
  EXPECT_THAT(finding.message + finding.fix + testing::PrintToString(finding.details),
              testing::Not(HasSubstr("data.py")));
}

TEST(HotSpots, OfThreadsThatQueueForTheGilIsTheLineThatHoldsIt) {
  Scene scene = interpreters(1);
  scene.processes[0].threads = times(4, {.run = 0.25, .doing = {interpreting(1)}, .switches_per_second = 200});
  const auto report = scene.diagnose(two_lines({{pid, 0, 0.6, 0.1}, {pid, 1, 0.4, 0.4}}));
  EXPECT_EQ(find(report, "serial-bottleneck")->hot_spot.value().line, 20);
}

TEST(HotSpots, AddUpOverAProlongedWatchWithTheirSamplesAndCallers) {
  Scene scene = interpreters(1);
  scene.processes[0].threads[0].doing[0].site.samples_by_line = {{0, 7}};
  scene.callers = {{pid, "libtbb.so", "tbb", "early", 0.8}};
  Recording recording = scene.record(two_lines({{pid, 0, 1}}));
  scene.callers[0].symbol = "late";
  Stacks later = two_lines({{pid, 0, 0.5}, {pid, 1, 0.5}});
  std::swap(later.lines[0], later.lines[1]);
  ASSERT_TRUE(prolong(recording, scene.record(later)));

  const WorkloadSample& both = recording.snapshots.back().workloads[0];
  const Stacks& stacks = **both.stacks;
  ASSERT_EQ(stacks.times.size(), 2U);
  EXPECT_EQ(stacks.lines.at(stacks.times[1].line).line, 10);
  EXPECT_EQ(stacks.times[1].running, 1.5);
  EXPECT_THAT((*both.profile)->sites.back().samples_by_line, ElementsAre(Pair(stacks.times[1].line, 7)));
  EXPECT_EQ((*both.profile)->callers,
            (std::vector<Caller>{{pid, "libtbb.so", "tbb", "early", 0.4}, {pid, "libtbb.so", "tbb", "late", 0.4}}));
}

Recording replayed(const Recording& recording) {
  std::stringstream text;
  write_recording(text, recording);
  return read_recording(text, "job.jsonl").recording;
}

TEST(HotSpots, ReplayButOnlyFromStacksThatMakeSense) {
  Scene scene = interpreters(1);
  EXPECT_EQ(diagnose(replayed(scene.record(two_lines({{pid, 1, 1}})))).workloads.at(0).hot_spots->at(0).line, 20);
  EXPECT_THROW(replayed(scene.record(two_lines({{pid, 2, 1}}))), InputError);
  EXPECT_THROW(replayed(scene.record(two_lines({{pid, 0, -1}}))), InputError);
  scene.processes[0].threads[0].doing[0].site.samples_by_line = {{2, 1}};
  EXPECT_THROW(replayed(scene.record(two_lines({}))), InputError);
  EXPECT_THROW(replayed(scene.record()), InputError);
}

TEST(HotSpots, TakeBoundedRoomAndLoseNoTime) {
  StacksBuilder builder;
  for (int i = 1; i <= 50'000; ++i) builder.add(LineTime{i, builder.index_of({"generated.py", i}), 1});
  EXPECT_LE(builder.stacks().lines.size() + builder.stacks().times.size(), 8002U);
  double seconds = 0;
  for (const LineTime& time : builder.stacks().times) seconds += time.running;
  EXPECT_EQ(seconds, 50'000);
}

TEST(LineTimeline, JoinsSamplesByThreadAndTime) {
  LineTimeline timeline;
  timeline.add_thread(pid, 1.00, 0);
  timeline.add_thread(pid, 1.01, 1);
  timeline.add_pool(pid, 1.01, 2);
  const Profile profile{.sites = {{.pid = pid, .tid = pid}, {.pid = pid, .tid = pid + 1}, {.pid = 7, .tid = 7}}};
  const std::vector<std::vector<double>> times(3, {1.005, 1.0095});
  const auto sites = timeline.join(profile, times).sites;
  EXPECT_THAT(sites[0].samples_by_line, ElementsAre(Pair(1, 1)));
  EXPECT_THAT(sites[1].samples_by_line, ElementsAre(Pair(2, 1)));
  EXPECT_TRUE(sites[2].samples_by_line.empty());
}

TEST(StackPace, SlowsToItsShareOfACpuOnlyWhereNoneIsSpare) {
  const auto cpus_used = [](bool has_spare_cpu) {
    constexpr double cost = 200e-6;
    constexpr int rounds = 10'000;
    StackPace pace;
    double now = 1;
    for (int round = 0; round < rounds; ++round) now += pace.seconds_after(now, cost, has_spare_cpu);
    return rounds * cost / now;
  };
  EXPECT_NEAR(cpus_used(true), 0.02, 0.001);
  EXPECT_NEAR(cpus_used(false), 0.004, 0.0002);
}

}  // namespace
}  // namespace threadfit::test
