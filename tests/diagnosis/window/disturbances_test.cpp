#include <gmock/gmock.h>

#include <span>

#include "diagnosis/recorded.hpp"
#include "exporters/html/html.hpp"
#include "exporters/text/terminal.hpp"
#include "tests/support/scene.hpp"

// What can happen to a job or to its machine in the middle of a window. A scene has six snapshots, from 100 s to 101 s.
namespace threadfit::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::span<Snapshot> from(Recording& recording, std::size_t first) {
  return std::span(recording.snapshots).subspan(first);
}

ProcessSample& process_in(Snapshot& snapshot) {
  return snapshot.workloads.at(0).processes.at(0);
}

WorkloadReport judged(const Recording& recording) {
  const Report report = diagnose(recording);
  EXPECT_THAT(absurd_figures(report), IsEmpty());
  return report.workloads.at(0);
}

void expect_not_checked(const Recording& recording, const std::string& reason) {
  const auto workload = judged(recording);
  EXPECT_THAT(workload.findings, IsEmpty());
  EXPECT_THAT(workload.ruled_out, IsEmpty());
  EXPECT_TRUE(workload.plan.empty());
  EXPECT_GT(workload.usage.budget_cpus, 0);
  const auto text = render_text(diagnose(recording), {});
  EXPECT_THAT(text, HasSubstr(reason));
  for (const auto* claim : {"healthy:", "idle:", "no fault found"}) EXPECT_THAT(text, Not(HasSubstr(claim)));
  EXPECT_THAT(render_html(diagnose(recording)), HasSubstr("train.py could not be checked"));
}

// Keeps the first and the last snapshot, as the daemon's windows do.
Recording in_one_step(Recording recording) {
  recording.snapshots.erase(recording.snapshots.begin() + 1, recording.snapshots.end() - 1);
  return recording;
}

// From that snapshot on, the process is another program with one thread. Its inspection and profile are still the old.
Recording after_exec(Recording recording, std::size_t first) {
  for (Snapshot& snapshot : from(recording, first)) {
    ProcessSample& process = process_in(snapshot);
    const auto run_ns = static_cast<std::uint64_t>((snapshot.time - recording.snapshots[first].time) * 1e9);
    const auto& earlier = process_in(recording.snapshots[first - 1]);
    process.comm = "gzip";
    process.cpu_ns = earlier.cpu_ns + run_ns;
    process.threads = {earlier.threads[0]};
    process.threads[0].run_ns += run_ns;
  }
  return recording;
}

TEST(ReusedIds, ANewProcessHasNeitherTheCountersNorTheSamplesOfTheOld) {
  Scene scene = blas_job_on(2);
  scene.processes.insert(scene.processes.begin(), Process{.threads = {{.run = 0, .state = 'S'}}});
  Recording recording = scene.record();
  ASSERT_EQ(verdict_of(judged(recording)), "oversubscription");
  const TaskId reborn{Scene::first_pid + 1000, 100 * second + second / 2};
  for (Snapshot& snapshot : from(recording, 3)) {
    const auto run_ns = static_cast<std::uint64_t>((snapshot.time - 100.5) * 1e9);
    snapshot.workloads[0].processes[1] = {.id = reborn,
                                          .parent = Scene::first_pid,
                                          .cgroup = scene.cgroup,
                                          .cpu_ns = run_ns,
                                          .affinities = {{0, 1}},
                                          .threads = {{.id = reborn, .run_ns = run_ns, .state = 'R'}}};
  }
  const auto workload = judged(recording);
  EXPECT_NEAR(workload.usage.run_cpus, 0.8 + 0.5, 0.01);
  EXPECT_EQ(workload.threads, 2);
  EXPECT_EQ(workload.usage.spin_share, std::nullopt);

  const auto later = judged({recording.machine, {recording.snapshots.begin() + 3, recording.snapshots.end()}});
  EXPECT_EQ(verdict_of(later), "healthy");
  EXPECT_EQ(later.usage.spin_share, std::nullopt);
}

TEST(ReusedIds, ANewWorkloadIsWatchedFromItsOwnStart) {
  Recording recording = blas_job_on(2).record();
  Recording healthy = blas_job_on(8).record();
  for (std::size_t i = 3; i < 6; ++i) {
    recording.snapshots[i] = healthy.snapshots[i];
    recording.snapshots[i].workloads[0].id.start_ns = 2;
  }
  recording.machine = healthy.machine;
  for (std::size_t i = 0; i < 3; ++i) recording.snapshots[i].cpus = healthy.snapshots[i].cpus;
  ASSERT_EQ(diagnose(recording).workloads.size(), 1);
  EXPECT_NEAR(judged(recording).usage.run_cpus, 8, 0.01);
  EXPECT_THAT(judged(recording).findings, IsEmpty());
}

TEST(Exec, TheNewProgramIsNotBlamedForTheOld) {
  Scene scene = blas_job_on(2);
  scene.processes[0].environment = {{"SLURM_JOB_ID", "7"}};
  const auto workload = judged(after_exec(scene.record(), 2));
  EXPECT_THAT(workload.findings, IsEmpty());
  EXPECT_THAT(workload.runtimes, IsEmpty());
  EXPECT_EQ(workload.identity.slurm_job, "");
  EXPECT_EQ(workload.usage.spin_share, std::nullopt);
  EXPECT_EQ(workload.usage.busy_threads, 1);
  EXPECT_NEAR(workload.usage.run_cpus, 0.4 + 0.6, 0.01) << "the CPU time of both still counts";
  EXPECT_TRUE(workload.may_hide_faults);
}

TEST(Exec, OneLateInTheWindowLeavesNothingToJudge) {
  expect_not_checked(after_exec(blas_job_on(2).record(), 5), "it started another program");
}

TEST(Exec, OneFromPythonToPythonShowsInTheInspection) {
  Recording recording = after_exec(blas_job_on(2).record(), 2);
  for (Snapshot& snapshot : from(recording, 2)) {
    process_in(snapshot).comm = "";
    process_in(snapshot).inspection = std::make_shared<Inspection>(
        Inspection{.taken_at = 100.3, .command = {"next.py"}, .runtimes = std::vector<LoadedRuntime>{{"numpy"}}});
  }
  const auto workload = judged(recording);
  EXPECT_THAT(workload.findings, IsEmpty());
  EXPECT_THAT(workload.runtimes, testing::ElementsAre("NumPy"));
  EXPECT_EQ(workload.usage.spin_share, std::nullopt);
}

TEST(Exec, OneThatKeepsItsNameShowsInTheLostInspection) {
  Recording recording = after_exec(blas_job_on(2).record(), 2);
  for (Snapshot& snapshot : from(recording, 2)) {
    process_in(snapshot).comm = "";
    process_in(snapshot).inspection = nullptr;
  }
  EXPECT_THAT(judged(recording).findings, IsEmpty());
  EXPECT_EQ(judged(recording).usage.spin_share, std::nullopt);
}

TEST(Exec, OneBeforeTheWindowVoidsSamplesOfLibrariesThatAreGone) {
  Scene scene = blas_job_on(8);
  for (Thread& thread : scene.processes[0].threads) {
    for (Doing& doing : thread.doing) doing.site.module = "libopenblas.so.0";
  }
  Recording recording = scene.record();
  for (Snapshot& snapshot : recording.snapshots) {
    snapshot.time += 60;
    process_in(snapshot).inspection =
        std::make_shared<Inspection>(Inspection{.taken_at = 150, .runtimes = std::vector<LoadedRuntime>{}});
  }
  EXPECT_EQ(judged(recording).usage.spin_share, std::nullopt);
}

TEST(Exec, AProcessThatOnlyRenamesItselfKeepsItsVerdict) {
  Recording recording = blas_job_on(2).record();
  for (Snapshot& snapshot : from(recording, 4)) process_in(snapshot).comm = "ray::train";
  EXPECT_EQ(verdict_of(judged(recording)), "oversubscription");
}

TEST(Hotplug, ACpuThatComesOrGoesMidWindowHasNoLoadAndNothingIsJudged) {
  using Snapshots = std::vector<std::size_t>;
  for (const auto& offline_in : {Snapshots{3, 4, 5}, Snapshots{0, 1}, Snapshots{2, 3}}) {
    Recording recording = blas_job_on(8).record();
    for (const auto i : offline_in) recording.snapshots[i].cpus->pop_back();
    expect_not_checked(recording, "a CPU went offline");
    EXPECT_EQ(diagnose(recording).cpu_loads.size(), 7);
  }
}

TEST(Hotplug, OfflineCpusCountInNoMaskCpusetOrPlan) {
  Recording recording = blas_job_on(2).record();
  recording.machine = make_machine(1, 8, 1);
  for (Snapshot& snapshot : recording.snapshots) {
    std::ranges::fill(process_in(snapshot).affinities, CpuSet::range(0, 7));
    snapshot.cgroups.at("/job").cpuset = CpuSet::range(0, 7);
  }
  const auto workload = judged(recording);
  EXPECT_EQ(verdict_of(workload), "oversubscription");
  EXPECT_EQ(workload.usage.budget_cpus, 2);
  EXPECT_EQ(workload.usage.recommended_threads, 2);
}

TEST(Hotplug, RenumberedRowsDoNotTakeCpusAway) {
  Recording recording = blas_job_on(8).record();
  for (Snapshot& snapshot : recording.snapshots) {
    snapshot.default_affinity = CpuSet::range(0, 7);
    snapshot.cpus->resize(4);
  }
  EXPECT_EQ(judged(recording).usage.budget_cpus, 8);
}

TEST(Hotplug, CpusThatTheTopologyLacksAreNotChecked) {
  Recording recording = blas_job_on(4).record();
  recording.machine = make_machine(1, 2, 1);
  expect_not_checked(recording, "came online after the topology was read");
}

TEST(Hotplug, AMaskWithNoOnlineCpuIsNotChecked) {
  for (const CpuSet& mask : {CpuSet{}, CpuSet{6, 7}}) {
    Recording recording = blas_job_on(2).record();
    for (Snapshot& snapshot : from(recording, 3)) {
      std::ranges::fill(process_in(snapshot).affinities, mask);
      snapshot.cgroups.at("/job").cpuset = mask;
    }
    expect_not_checked(recording, "names no CPU that is online");
  }
}

TEST(Hotplug, AnEmptyCpusetLeavesTheMask) {
  Recording recording = blas_job_on(8).record();
  for (Snapshot& snapshot : from(recording, 3)) snapshot.cgroups.at("/job").cpuset = CpuSet{};
  EXPECT_EQ(judged(recording).usage.budget_cpus, 8);
  EXPECT_THAT(judged(recording).findings, IsEmpty());
}

Recording throttled() {
  Scene scene = blas_job_on(2);
  scene.machine = make_machine(1, 4, 1);
  scene.quota = 2;
  scene.throttled_share = 1;
  return scene.record();
}

TEST(CgroupChanges, WaitingUnderAnEarlierQuotaIsBlamedOnNothingElse) {
  ASSERT_EQ(verdict_of(judged(throttled())), "cpu-throttling");
  const std::map<std::string, void (*)(Snapshot&)> changes{
      {"raised", [](Snapshot& now) { now.cgroups.at("/job").quotas->at(0).cpus = 4; }},
      {"lifted", [](Snapshot& now) { now.cgroups.at("/job").quotas->clear(); }},
      {"removed", [](Snapshot& now) { now.cgroups.at("/job").quotas = Missing{"cannot open cgroup /job"}; }},
      {"made anew", [](Snapshot& now) { now.cgroups.at("/job").quotas->at(0) = {"/job", 2, 1, 0}; }},
      {"moved out", [](Snapshot& now) {
         process_in(now).cgroup = "/";
         now.cgroups = {{"/", {std::vector<QuotaSample>{}}}};
       }}};
  for (const auto& [name, change] : changes) {
    SCOPED_TRACE(name);
    Recording recording = throttled();
    recording.snapshots[0].cgroups.at("/job").quotas->at(0).periods = 10;
    for (Snapshot& snapshot : from(recording, 3)) change(snapshot);
    expect_not_checked(recording, "its CPU quota changed");
    expect_not_checked(in_one_step(recording), "its CPU quota changed");
  }
}

TEST(CgroupChanges, AQuotaSeenOnceIsNotTakenForUnthrottled) {
  Recording recording = in_one_step(throttled());
  recording.snapshots[0].cgroups.clear();
  expect_not_checked(recording, "its CPU quota changed");
}

TEST(CgroupChanges, AJobThatNeverWaitedIsStillJudged) {
  Scene scene = blas_job_on(8);
  scene.quota = 16;
  Recording recording = scene.record();
  for (Snapshot& snapshot : from(recording, 3)) snapshot.cgroups.at("/job").quotas->at(0).cpus = 12;
  EXPECT_FALSE(judged(recording).may_hide_faults);

  for (Snapshot& snapshot : from(recording, 3)) snapshot.cgroups.at("/job").quotas = Missing{"it is gone"};
  EXPECT_THAT(judged(recording).findings, IsEmpty());
  EXPECT_TRUE(is_unchecked(judged(recording), "cpu-throttling"));
  EXPECT_EQ(judged(recording).usage.throttled_cpus, std::nullopt);
}

// Snapshots are timed from boot, so setting the date does not reach them. A suspend is a step forward.
TEST(ClockSteps, ASuspendIsNeitherIdlenessNorANeighbour) {
  for (const int cpus : {2, 8}) {
    for (const double seconds : {5, 3600}) {
      Recording recording = blas_job_on(cpus).record();
      for (Snapshot& snapshot : from(recording, 3)) snapshot.time += seconds;
      expect_not_checked(recording, "suspended");
      expect_not_checked(in_one_step(recording), "suspended");
      EXPECT_THAT(diagnose(recording).cpu_loads, IsEmpty());
    }
  }
}

TEST(ClockSteps, HiddenNeighboursAreNoSuspend) {
  Recording recording = Scene{make_machine(1, 1, 1), {{.threads = {{0.1, 0.9}}}}}.record();
  for (Snapshot& snapshot : recording.snapshots) {
    snapshot.time = 100 + 5 * (snapshot.time - 100);
    snapshot.cpus->at(0).idle_ns = 0;
    process_in(snapshot).cpu_ns *= 5;
    process_in(snapshot).threads[0].run_ns *= 5;
    process_in(snapshot).threads[0].wait_ns *= 5;
  }
  EXPECT_EQ(verdict_of(judged(recording)), "cpu-contention");
}

TEST(ClockSteps, AStepBackGivesNoRates) {
  Recording recording = blas_job_on(8).record();
  for (Snapshot& snapshot : from(recording, 3)) snapshot.time -= 0.4;
  expect_not_checked(recording, "its clock jumped");
  for (Snapshot& snapshot : from(recording, 3)) snapshot.time -= 60;
  EXPECT_THAT(diagnose(recording).workloads, IsEmpty());
  EXPECT_EQ(diagnose(recording).seconds, 0);
}

TEST(BrokenCounters, CpuTimesThatFallOrLeapAreNotChecked) {
  const std::vector<void (*)(ProcessSample&)> jumps{
      [](ProcessSample& process) { process.cpu_ns += 1000 * second; },
      [](ProcessSample& process) { process.threads[1].run_ns += 1000 * second; }};
  for (const auto jump : jumps) {
    Recording falls = blas_job_on(2).record();
    for (Snapshot& snapshot : std::span(falls.snapshots).first(3)) jump(process_in(snapshot));
    expect_not_checked(falls, "its CPU times jumped");
  }
  Recording leaps = blas_job_on(2).record();
  for (Snapshot& snapshot : from(leaps, 3)) jumps[1](process_in(snapshot));
  expect_not_checked(leaps, "its CPU times jumped");
}

TEST(BrokenCounters, IdleTimeThatFallsIsNoLoad) {
  Recording recording = blas_job_on(16).record();
  recording.snapshots[0].cpus->back().idle_ns += 1000 * second;
  expect_not_checked(recording, "had its times reset");
  EXPECT_FALSE(diagnose(recording).cpu_loads.contains(15));
}

TEST(BrokenCounters, IowaitThatTurnsIntoIdleTimeCountsOnce) {
  Recording recording = blas_job_on(8).record();
  recording.snapshots.front().cpus->back().iowait_ns = second / 2;
  recording.snapshots.back().cpus->back().idle_ns = second / 2;
  EXPECT_EQ(diagnose(recording).cpu_loads.at(7), 1);
}

TEST(Children, ALifeThatIsCreditedLateCannotExceedWhatTheHostRan) {
  Recording recording = blas_job_on(16).record();
  process_in(recording.snapshots.back()).reaped_ns = 3600 * second;
  EXPECT_NEAR(judged(recording).usage.run_cpus, 8, 0.01);
}

TEST(Children, WorkThatOnlyUnseenOnesDidIsNotHealthy) {
  Recording recording = Scene{make_machine(1, 2, 1), {{.threads = {{.run = 0, .state = 'S'}}}}}.record();
  recording.snapshots.back().cpus->at(0).idle_ns = 0;
  process_in(recording.snapshots.back()).reaped_ns = second;
  expect_not_checked(recording, "end too soon");
}

}  // namespace
}  // namespace threadfit::test
