#include <gmock/gmock.h>

#include "diagnosis/window/rest.hpp"
#include "monitor/close_look.hpp"
#include "monitor/lifetime/lifetimes.hpp"
#include "monitor/sampling_queue.hpp"
#include "probes/sampling/duty.hpp"

// The parts of continuous watching that need no machine.
namespace threadfit::test {
namespace {

WorkloadReport wasting_half(int pid) {
  return {.id = {pid},
          .usage = {.run_cpus = 2, .wasted_cpus = 1, .busy_threads = 8},
          .findings = {{.rule = "oversubscription", .severity = Severity::critical}}};
}

TEST(Lifetimes, ChargeAFaultFromItsFirstWindowButOnlyOnceItIsRaised) {
  Lifetimes lifetimes;
  for (int window = 1; window <= 3; ++window) {
    Report report{.workloads = {wasting_half(1)}};
    lifetimes.judge(report.workloads[0]);
    if (window < 3) report.workloads[0].findings.clear();
    lifetimes.fill(report, {{{1}, {100, 100, 100 + 5.0 * window, 10.0 * window}}}, 0);
    const Lifetime& life = *report.workloads[0].lifetime;
    EXPECT_EQ(life.wasted_cpu_seconds, window < 3 ? 0 : 15);
    EXPECT_EQ(life.seconds_by_rule.size(), window == 3);
  }
}

TEST(Lifetimes, StepsThatShareAnAllocationAreChargedItOnce) {
  Lifetimes lifetimes;
  Report report{
      .workloads = {{.id = {1}, .allotment = Allotment{"job 7", 8}}, {.id = {2}, .allotment = Allotment{"job 7", 8}}}};
  lifetimes.fill(report, {{{1}, {100, 100, 110, 10}}, {{2}, {100, 100, 110, 30}}}, 0);
  const Lifetime& first = *report.workloads[0].lifetime;
  const Lifetime& second = *report.workloads[1].lifetime;
  EXPECT_EQ(*first.allocated_cpu_seconds + *second.allocated_cpu_seconds, 80);
  EXPECT_EQ(*first.idle_cpu_seconds + *second.idle_cpu_seconds, 40);
  EXPECT_FALSE(first.wasted_cpu_seconds) << "it was never judged";
}

// A burst costs about 30 ms for each job. The 200 are sampled as the default budget of a 192-CPU host allows.
TEST(SamplingQueue, KeepsAFullNodeFreshAndTakesANewJobAtOnce) {
  constexpr int jobs = 200;
  constexpr double burst_seconds = 0.03;
  const Usage busy{.run_cpus = 1, .busy_threads = 1};
  SamplingQueue queue;
  queue.configure({});
  ProbeBudget budget;
  std::map<TaskId, double> sampled_at;
  double spent = 0;
  double now = 0;
  for (int sweep = 20; sweep < 200; ++sweep) {
    now = 5.0 * sweep;
    for (int pid = 1; pid <= jobs; ++pid) queue.note({pid}, busy, {now});
    budget.update(now, spent, 0.75 * default_probe_budget_cpus(192, jobs));
    for (const TaskId id : queue.take_due(now, budget, false)) {
      sampled_at[id] = now;
      spent += burst_seconds;
    }
  }
  ASSERT_EQ(sampled_at.size(), std::size_t{jobs});
  for (const auto& [id, time] : sampled_at) EXPECT_LT(now - time, 120) << id.id;

  queue.note({999}, busy, {now + 1});
  EXPECT_EQ(queue.next_due_at(budget), now + 1);
  EXPECT_THAT(queue.take_due(now + 1, budget, true), testing::ElementsAre(TaskId{999}));
}

TEST(SamplingQueue, OfACrowdOnlyTheYoungestStaysANewcomer) {
  const Usage busy{.run_cpus = 1, .busy_threads = 1};
  SamplingQueue queue;
  queue.configure({});
  ProbeBudget budget;
  const auto note_all = [&](double now) {
    for (int pid = 1; pid <= 40; ++pid) queue.note({pid, pid * 1'000'000ULL}, busy, {now, true});
  };
  note_all(100);
  budget.update(100, 0, 0.01);
  EXPECT_EQ(queue.take_due(100, budget, false).size(), 16U);

  note_all(105);
  budget.update(105, 0.8, 0.01);  // which leaves only what is kept for newcomers
  EXPECT_THAT(queue.take_due(105, budget, false), testing::ElementsAre(testing::Field(&TaskId::id, 40)));
}

TEST(SamplingQueue, ANewJobStaysANewcomerBehindABacklog) {
  const Usage busy{.run_cpus = 1, .busy_threads = 1};
  const TaskId young{99, 1'000'000'000'000};
  SamplingQueue queue;
  queue.configure({});
  ProbeBudget budget;
  budget.update(900, 0, 0.01);
  for (int pid = 1; pid <= 40; ++pid) queue.note({pid}, busy, {900});
  queue.take_due(900, budget, false);
  queue.note(young, busy, {1001});
  EXPECT_THAT(queue.take_due(1001, budget, false), testing::ElementsAre(young));
  queue.note(young, busy, {1002});
  EXPECT_THAT(queue.take_due(1005, budget, false), testing::Not(testing::Contains(young)));

  queue.note(young, busy, {1010, true});
  EXPECT_THAT(queue.take_due(1010, budget, false), testing::ElementsAre(young));
}

TEST(Rest, IsOnlyWhereEveryThreadMerelyStirs) {
  const WorkloadSample before{.processes = {{.threads = {{.id = {1}}, {.id = {2}}}}}};
  const auto after = [&](auto change) {
    WorkloadSample later = before;
    later.processes[0].cpu_ns = later.processes[0].threads[0].run_ns = 5'000'000;
    change(later.processes[0]);
    return measure_rest(before, later, 5);
  };
  EXPECT_EQ(after([](ProcessSample& /*process*/) {}).value().run_cpus, 0.001);
  EXPECT_FALSE(after([](ProcessSample& process) { process.threads[1].run_ns = 500'000'000; }));
  EXPECT_FALSE(after([](ProcessSample& process) { process.threads[1].wait_ns = 500'000'000; }));
  EXPECT_FALSE(after([](ProcessSample& process) { process.threads[1].state = 'D'; }));
  EXPECT_FALSE(after([](ProcessSample& process) { process.threads[1].id = {3}; }));
  EXPECT_FALSE(after([](ProcessSample& process) { process.reaped_ns = 1; }));
  EXPECT_FALSE(after([](ProcessSample& process) { process.cpu_ns = 2'000'000'000; })) << "threads came and went";
}

TEST(CloseLook, SlowSweepsDoNotPutOffItsEndWhileTheBudgetLasts) {
  EXPECT_EQ(seconds_between_steps(0.001, true), seconds_between_steps(0.001, false));
  EXPECT_DOUBLE_EQ(seconds_between_steps(0.02, true), 0.2);
  EXPECT_DOUBLE_EQ(seconds_between_steps(0.5, true), 2);
  EXPECT_DOUBLE_EQ(seconds_between_steps(0.5, false), 5);
}

TEST(Duty, FallsAsAJobSwitchesMore) {
  EXPECT_EQ(duty_at(0), 1);
  EXPECT_EQ(duty_at(1000), 1);
  EXPECT_NEAR(duty_at(20'000), 0.1, 1e-9);
  EXPECT_GT(duty_at(1e7), 0);
}

}  // namespace
}  // namespace threadfit::test
