#include "diagnosis/window/window.hpp"

#include <gmock/gmock.h>

#include "diagnosis/facts/resources/budget.hpp"
#include "tests/support/scene.hpp"

namespace threadfit {
namespace {

using test::second;

Snapshot snapshot(double time, std::vector<ThreadSample> threads, std::uint64_t cpu_ns = 0) {
  return {.time = time,
          .workloads = {
              {.id = {1, 0},
               .processes = {{.id = {1, 0}, .cpu_ns = cpu_ns, .affinities = {{0}}, .threads = std::move(threads)}}}}};
}

ProcessWindow process_over(const std::vector<Snapshot>& snapshots) {
  return make_window(snapshots).workloads.at(0).processes.at(0);
}

TEST(Window, GivesRatesInCpusAndLeavesOutParkedThreads) {
  const auto process = process_over(
      {snapshot(10, {{{1, 0}, second, 0}, {{2, 0}, 5}}), snapshot(12, {{{1, 0}, 2 * second, second}, {{2, 0}, 5}})});
  ASSERT_EQ(process.threads.size(), 1U);
  EXPECT_DOUBLE_EQ(process.threads[0].run, 0.5);
  EXPECT_DOUBLE_EQ(process.threads[0].queued, 0.5);
  EXPECT_EQ(process.thread_count, 2);
}

TEST(Window, AReusedIdIsANewThread) {
  const auto process =
      process_over({snapshot(10, {{{2, 0}, 9 * second}}), snapshot(11, {{{2, 10 * second + 5}, second / 4}})});
  EXPECT_DOUBLE_EQ(process.threads.at(0).run, 0.25);
  EXPECT_TRUE(process.threads[0].newborn);
}

TEST(Window, AThreadThatEndsIsNotSteady) {
  const auto process = process_over(
      {snapshot(10, {{{1, 0}}, {{2, 0}}}), snapshot(11, {{{1, 0}, 5}, {{2, 0}, 5}}), snapshot(12, {{{1, 0}, 9}})});
  EXPECT_TRUE(process.threads.at(0).is_steady());
  EXPECT_FALSE(process.threads.at(1).is_steady());
}

TEST(Window, ACounterThatFallsGivesNoNegativeRate) {
  const auto process = process_over(
      {snapshot(10, {{{1, 0}, 9 * second, 9 * second}}, 9 * second), snapshot(11, {{{1, 0}, second, 0}}, second)});
  EXPECT_EQ(process.run, 0);
  EXPECT_EQ(process.threads.at(0).demand(), 0);
}

TEST(Window, AWaitFromBeforeTheWindowIsCutToFit) {
  const auto process = process_over({snapshot(10, {{{1, 0}}}), snapshot(11, {{{1, 0}, second / 4, 30 * second}})});
  EXPECT_DOUBLE_EQ(process.threads.at(0).queued, 0.75);
}

TEST(Window, ThreadsThatCameAndWentCountInTheProcess) {
  EXPECT_DOUBLE_EQ(process_over({snapshot(10, {{{1, 0}}}), snapshot(11, {{{1, 0}}}, 2 * second)}).run, 2);
}

TEST(Window, ChildrenThatCameAndWentCountInTheWorkload) {
  std::vector snapshots{snapshot(10, {}), snapshot(11, {})};
  snapshots[0].workloads[0].processes.push_back({.id = {2, 0}, .cpu_ns = 5 * second});
  snapshots[1].workloads[0].processes[0].reaped_ns = 6 * second;
  EXPECT_DOUBLE_EQ(make_window(snapshots).workloads.at(0).run(), 1);
}

TEST(Window, AChangedQuotaStartsItsCountAgain) {
  std::vector<Snapshot> snapshots{{.time = 1}, {.time = 2}, {.time = 3}};
  snapshots[0].cgroups["/a"].quotas = std::vector<QuotaSample>{{"/a", 1, 0, 0}};
  snapshots[1].cgroups["/a"].quotas = std::vector<QuotaSample>{{"/a", 4, 10, 10}};
  snapshots[2].cgroups["/a"].quotas = std::vector<QuotaSample>{{"/a", 4, 20, 10}};
  const auto quota = make_window(snapshots).cgroups.at("/a").quotas->at(0);
  EXPECT_EQ(quota.cpus, 4);
  EXPECT_EQ(quota.throttled_share, 0);
}

// A job that sleeps and wakes all the time keeps CPUs from idling, in interrupts that are no task's time.
TEST(Window, InterruptsAreNoNeighbour) {
  test::Scene scene = test::blas_job_on(8);
  for (auto& thread : scene.processes[0].threads) thread.run = 0.7;
  scene.neighbours = test::times(8, {.run = 0.3});
  Recording recording = scene.record();
  const auto others = [&](double task_share) {
    for (Snapshot& each : recording.snapshots) {
      each.neighbours.clear();
      for (CpuTimes& cpu : *each.cpus) cpu.task_ns = static_cast<std::uint64_t>(each.time * task_share * 1e9);
    }
    const Window window = make_window(recording.snapshots);
    return find_budget(window, window.workloads.at(0), recording.machine.topology).others_in_mask;
  };
  EXPECT_NEAR(others(0.7), 0, 0.05);
  EXPECT_NEAR(others(1), 2.4, 0.05);  // processes that are hidden from us
}

}  // namespace
}  // namespace threadfit
