// What every plan promises, tried on seeded random jobs on 2 to 384 CPUs. A small simulation says what each job
// would do with other thread counts, so that a plan can be applied and diagnosed again.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "diagnosis/facts/facts.hpp"
#include "diagnosis/window/window.hpp"
#include "tests/support/scene.hpp"

namespace threadfit::test {
namespace {

// Copies of a process with one spinning team, which may be fed by loaders.
struct Job {
  int cores = 2;
  int copies = 1;
  int threads = 1;
  double serial = 0;       // of a step's work, which takes one core a second
  int loaders = 0;         // for the one copy
  double loader_work = 0;  // for each step
  double crowd_cost = 1;   // how much longer a step takes for each further thread on a CPU

  double step_seconds() const { return serial + (1 - serial) / threads; }

  // The share of time that a runnable thread has a CPU.
  double cpu_share() const {
    const double loading = std::min<double>(loaders, loader_work / step_seconds());
    return std::min(1.0, cores / (copies * threads + loading));
  }

  // Of each copy.
  double steps_per_second() const {
    const double share = cpu_share();
    const double stretch = threads > 1 ? 1 + crowd_cost * std::min(1.0, 2 * (1 - share)) : 1;
    const double of_team = share / (step_seconds() * stretch);
    return loaders > 0 ? std::min(of_team, loaders * share / loader_work) : of_team;
  }

  Scene scene() const {
    const double share = cpu_share();
    const double steps = steps_per_second();
    const double parallel = steps * (1 - serial) / threads / share;
    const double alone = steps * serial / share;
    Process team{.runtimes = {"python", "pytorch", "libgomp"},
                 .environment = {{"OMP_NUM_THREADS", std::to_string(threads)}},
                 .threads = times(
                     threads, {share, 1 - share, {kernel(parallel, "pytorch"), spinning(1 - parallel, "libgomp")}})};
    const double awake = threads > 1 ? 1 : parallel + alone;
    team.threads[0] = {awake * share,
                       awake * (1 - share),
                       {kernel(parallel / awake, "pytorch"), interpreting(alone / awake),
                        spinning(std::max(0.0, 1 - (parallel + alone) / awake), "libgomp")}};
    Scene result{make_machine(1, cores, 1), std::vector(copies, team)};
    for (int i = 0; i < loaders; ++i) {
      const double run = steps * loader_work / loaders;
      result.processes.push_back({team.runtimes, team.environment, {{run, run / share - run, {interpreting(1)}}}});
    }
    return result;
  }
};

Job random_job(unsigned seed) {
  std::mt19937 random(seed);
  const auto between = [&](double least, double most) {
    return least * std::pow(most / least, std::uniform_real_distribution()(random));
  };
  const auto count = [&](int least, int most) { return static_cast<int>(between(least, most + 1)); };
  Job job{.cores = count(2, 384), .serial = between(0.0005, 0.3), .crowd_cost = between(0.1, 6)};
  job.threads = count(1, std::min(2 * job.cores, 512));
  if (seed % 3 == 0) job.copies = count(1, 6);
  if (seed % 3 == 1) {
    job.loaders = count(1, std::min(job.cores, 32));
    job.loader_work = between(0.3, 2);
  }
  return job;
}

TEST(PlanInvariants, APlanNeverSlowsAJobNorLeadsBack) {
  int plans = 0;
  int held = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    const Job job = random_job(seed);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << job.copies << " x " << job.threads << " threads and "
                                    << job.loaders << " loaders on " << job.cores << " cores");
    const auto report = job.scene().diagnose();
    for (const Finding& finding : report.findings) {
      EXPECT_TRUE(finding.severity == Severity::note || !finding.fix.empty()) << finding.rule;
      EXPECT_EQ(finding.confidence == Confidence::worth_a_try, finding.fix.contains("threadfit tune"));
    }
    if (!report.usage.recommended_threads) continue;
    ++plans;
    Job planned = job;
    planned.threads = *report.usage.recommended_threads;
    const double gain = planned.steps_per_second() / job.steps_per_second();
    EXPECT_GE(gain, 1) << planned.threads << " threads";
    EXPECT_TRUE(planned.threads == 1 || planned.threads * job.copies <= job.cores) << "the teams must fit";
    EXPECT_GE(planned.threads + 0.01, job.steps_per_second()) << "fewer threads than it keeps usefully busy";
    if (planned.threads > job.threads) {
      Job one_less = planned;
      --one_less.threads;
      EXPECT_GE(planned.steps_per_second() - one_less.steps_per_second(), 0.05) << "the last thread earns nothing";
    }
    const auto again = planned.scene().diagnose().usage.recommended_threads.value_or(planned.threads);
    EXPECT_FALSE(planned.threads < job.threads ? again >= job.threads : again <= job.threads) << "it leads back";
    const Speedup range = report.findings.at(0).speedup.value();
    held += range.low / 1.1 <= gain && gain <= range.high * 1.1 ? 1 : 0;
  }
  EXPECT_GT(plans, 200);
  EXPECT_GE(held, 0.9 * plans);
}

TEST(PlanInvariants, EveryThreadSecondIsInOneLineOfTheAccount) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Scene scene = random_job(seed).scene();
    scene.sampled = seed % 2 == 0;
    const Recording recording = scene.record();
    const Window window = make_window(recording.snapshots);
    const Facts facts = gather_facts(recording.machine, window, window.workloads.at(0));
    EXPECT_NEAR(facts.total.running(), facts.run, 1e-6) << seed;
    for (const ProcessAccount& account : facts.accounts) {
      for (const auto& [thread, time] : account.threads) {
        EXPECT_NEAR(time.running() + time.queued + time.storage + time.asleep, 1, 1e-6) << seed;
      }
    }
  }
}

}  // namespace
}  // namespace threadfit::test
