#include "diagnosis/steadiness.hpp"

#include <gmock/gmock.h>

#include "diagnosis/recorded.hpp"
#include "exporters/text/terminal.hpp"
#include "tests/support/scene.hpp"

namespace threadfit::test {
namespace {

// One second of a job, in as many snapshots as a live observation has. It goes on from the end of `before`.
Recording second_of(const Scene& scene, const Recording* before = nullptr) {
  Recording recording = scene.record(16);
  if (before == nullptr) return recording;
  const Snapshot& end = before->snapshots.back();
  for (Snapshot& snapshot : recording.snapshots) {
    snapshot.time += end.time - 100 + 0.001;
    auto& process = snapshot.workloads[0].processes[0];
    const auto& earlier = end.workloads[0].processes[0];
    process.cpu_ns += earlier.cpu_ns;
    for (std::size_t i = 0; i < process.threads.size(); ++i) {
      process.threads[i].run_ns += earlier.threads[i].run_ns;
      process.threads[i].wait_ns += earlier.threads[i].wait_ns;
    }
    for (std::size_t i = 0; i < snapshot.cpus->size(); ++i) (*snapshot.cpus)[i].idle_ns += (*end.cpus)[i].idle_ns;
  }
  return recording;
}

Scene crowd(double spin) {
  Scene scene = blas_job_on(2);
  for (Thread& thread : scene.processes[0].threads)
    thread.doing = {spinning(spin, "openblas"), kernel(1 - spin, "openblas")};
  return scene;
}

TEST(Steadiness, AClearVerdictNeedsOneSecond) {
  EXPECT_TRUE(is_steady(second_of(blas_job_on(2))));
  EXPECT_TRUE(is_steady(second_of(blas_job_on(8))));
}

TEST(Steadiness, ALargeFaultNeedsLessEvenIfItIsNotCritical) {
  const auto ends_early = [](const Recording& recording) {
    return is_glaring(recording.machine, recording.snapshots, true);
  };
  const Recording large = second_of(crowd(0.6));
  ASSERT_EQ(diagnose(large).workloads.at(0).findings.at(0).severity, Severity::warning);
  EXPECT_TRUE(is_glaring(large.machine, large.snapshots, false));
  EXPECT_TRUE(ends_early(large));
  EXPECT_FALSE(ends_early(second_of(crowd(0.4))));
  EXPECT_FALSE(ends_early(second_of(blas_job_on(8))));
}

TEST(Steadiness, ATeamWithLoadersIsWatchedForWholeSteps) {
  Scene scene = blas_job_on(2);
  const Process loader{.runtimes = {"python"}, .threads = {{0.1, 0.9, {interpreting(1)}}}};
  scene.processes.insert(scene.processes.end(), 2, loader);
  Recording recording = second_of(scene);
  ASSERT_TRUE(is_glaring(recording.machine, recording.snapshots, true));
  auto& profile = recording.snapshots.back().workloads[0].profile;
  Profile brief = **profile;
  brief.seconds = 0.15;
  profile = std::make_shared<const Profile>(brief);
  EXPECT_FALSE(is_glaring(recording.machine, recording.snapshots, true));
}

TEST(Steadiness, ACloseCallNeedsMore) {
  EXPECT_FALSE(is_steady(second_of(crowd(0.2))));
}

TEST(Steadiness, SoDoHalvesThatDisagree) {
  Recording recording = second_of(crowd(0.9));
  Scene calm = crowd(0.9);
  for (Thread& thread : calm.processes[0].threads) thread = {.run = 0.001, .state = 'S'};
  ASSERT_TRUE(prolong(recording, second_of(calm, &recording)));
  EXPECT_FALSE(is_steady(recording));
}

TEST(Steadiness, ACloseCallBehindAGlaringFaultLeavesNoDoubt) {
  const auto is_in_doubt_beside = [](const Scene& scene) {
    WorkloadReport report = scene.diagnose();
    report.is_close_call = true;
    return is_in_doubt(report);
  };
  EXPECT_FALSE(is_in_doubt_beside(crowd(0.9)));
  EXPECT_TRUE(is_in_doubt_beside(crowd(0.4)));
}

TEST(Steadiness, AProlongedWatchUsesAllItsSamplesAndSaysSo) {
  Recording recording = second_of(crowd(0.2));
  ASSERT_TRUE(prolong(recording, second_of(crowd(0.8), &recording)));
  const Report report = diagnose(recording);
  EXPECT_NEAR(report.workloads.at(0).usage.spin_share.value(), 0.5, 0.01);
  EXPECT_THAT(render_text(report, {}), testing::HasSubstr("watched: for 2 s"));
}

TEST(Steadiness, AJobThatEndsMeanwhileStaysInTheReport) {
  Recording recording = second_of(crowd(0.2));
  Recording later = second_of(crowd(0.2), &recording);
  later.snapshots.back().workloads.clear();
  EXPECT_FALSE(prolong(recording, later));
  EXPECT_EQ(diagnose(recording).workloads.size(), 1U);
}

}  // namespace
}  // namespace threadfit::test
