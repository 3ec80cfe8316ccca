// Who waits for whom, and the advice that follows, on servers of several sizes.
#include <gmock/gmock.h>

#include "diagnosis/recorded.hpp"
#include "tests/support/scene.hpp"

namespace threadfit::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::vector<std::string> torch{"python", "pytorch", "libgomp"};

Thread member(double run, double spin) {
  return {run, 1 - run, {kernel(1 - spin, "pytorch"), spinning(spin, "libgomp")}};
}

struct Structure : testing::TestWithParam<std::array<int, 3>> {
  Scene scene{make_machine(GetParam()[0], GetParam()[1], GetParam()[2])};
  int cores = GetParam()[0] * GetParam()[1];
  int cpus = cores * GetParam()[2];

  void add_mpi_ranks(const std::function<double(int)>& work_of) {
    for (int rank = 0; rank < cores; ++rank) {
      scene.processes.push_back(
          {.runtimes = {"openblas", "openmpi"},
           .environment = {{"OMPI_COMM_WORLD_LOCAL_RANK", std::to_string(rank)}, {"OPENBLAS_NUM_THREADS", "1"}},
           .threads = {{.doing = {kernel(work_of(rank), "openblas"), spinning(1 - work_of(rank), "openmpi")},
                        .mask = CpuSet{rank}}},
           .live_threads = 1});
    }
  }

  void add_gpu_ranks(const std::vector<double>& busy) {
    scene.gpus = GpuBurst{};
    for (const double share : busy) {
      const int index = static_cast<int>(scene.processes.size());
      scene.gpus->gpus.push_back(
          {index, "", "GPU", {Scene::first_pid + 1000 * index}, GpuReadings{{share}, {0.3}, {1e8}, 27e9}});
      scene.processes.push_back({.runtimes = {"python", "pytorch", "cuda", "nccl"},
                                 .environment = {{"LOCAL_RANK", std::to_string(index)}},
                                 .threads = {{.doing = {interpreting(0.4), spinning(0.6, "cuda")}}}});
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Sizes, Structure,
                         testing::Values(std::array{1, 16, 1}, std::array{2, 16, 2}, std::array{2, 96, 2}));

TEST_P(Structure, TheRankThatTheOthersWaitForIsNamed) {
  add_mpi_ranks([](int rank) { return rank == 5 ? 1 : 0.4; });
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "load-imbalance");
  EXPECT_THAT(report.findings[0].message, HasSubstr("wait for rank 5 (PID 6000)"));
  EXPECT_NEAR(report.findings[0].speedup->high, cores / (1 + 0.4 * (cores - 1)), 0.1);
  EXPECT_THAT(report.plan.env, IsEmpty());
  EXPECT_THAT(report.roles, testing::Each(ProcessRole::rank));
}

TEST_P(Structure, RanksThatAllWaitAlikeAreBalanced) {
  add_mpi_ranks([](int) { return 0.5; });
  EXPECT_THAT(scene.diagnose().ruled_out, Contains("load-imbalance"));
}

TEST_P(Structure, OneIdleGpuAmongRanksIsNamed) {
  add_gpu_ranks({0.99, 0.99, 0.3, 0.99});
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "load-imbalance");
  EXPECT_THAT(report.findings[0].message, HasSubstr("GPU 2"));
  EXPECT_EQ(find(report, "gpu-starved"), nullptr);
}

TEST_P(Structure, AnIdleContextOrAnEvaluatorHoldsNoRankUp) {
  for (const double busy : {0.0, 0.3}) {
    scene.processes.clear();
    add_gpu_ranks({busy, 0.97, 0.97, 0.97});
    scene.processes[0].environment.clear();
    EXPECT_EQ(verdict_of(scene.diagnose()), "healthy") << busy;
  }
}

TEST_P(Structure, AMasterThatOnlyHandsOutWorkIsNoImbalance) {
  cores = 4;
  add_mpi_ranks([](int rank) { return rank == 0 ? 0.02 : 0.97; });
  EXPECT_THAT(scene.diagnose().ruled_out, Contains("load-imbalance"));
}

TEST_P(Structure, ALoggerDoesNotSetThePace) {
  scene.processes = {{.runtimes = torch, .environment = {{"OMP_NUM_THREADS", "1"}}, .threads = {member(1, 0)}},
                     {.runtimes = {"python"}, .threads = {{.run = 0.8, .doing = {interpreting(1)}}}}};
  EXPECT_GE(scene.diagnose().usage.recommended_threads, 12);
}

TEST_P(Structure, ATeamBesideNeighboursKeepsTheThreadsThatItKeepsBusy) {
  scene.processes = {{.runtimes = torch, .threads = times(cpus / 2, member(0.8, 0.25))}};
  scene.neighbours = times(3 * cpus / 4, {.run = 0.8});
  EXPECT_GE(scene.diagnose().usage.recommended_threads.value_or(cpus), 0.3 * cpus);
}

TEST_P(Structure, AServersProcessesAreNoLoaders) {
  add_gpu_ranks({0.5});
  scene.processes.push_back({.runtimes = torch, .threads = {{.doing = {interpreting(1)}}}});
  EXPECT_THAT(scene.diagnose().findings.at(0).fix, HasSubstr("DataLoader"));
  for (Process& process : scene.processes) process.runtimes.emplace_back("vllm");
  EXPECT_THAT(scene.diagnose().findings.at(0).fix, Not(HasSubstr("DataLoader")));
}

TEST_P(Structure, ATeamAndItsLoadersDivideTheCoresByTheirWork) {
  scene.processes = {{.runtimes = torch, .threads = times(cpus, member(2.0 / 3, 0.5))}};
  const Process loader{.runtimes = torch, .threads = {{2.0 / 3, 1.0 / 3, {interpreting(1)}}}};
  scene.processes.insert(scene.processes.end(), cpus / 2, loader);
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "oversubscription");
  EXPECT_NEAR(report.usage.recommended_threads.value(), cores / 2.0, cores / 8.0);
  EXPECT_EQ(report.roles.back(), ProcessRole::loader);
}

TEST_P(Structure, ATeamThatWasSampledBetweenItsStepsIsNotTakenForIdle) {
  scene.processes = {{.runtimes = torch, .threads = times(cpus, {2.0 / 3, 1.0 / 3, {spinning(1, "libgomp")}})}};
  scene.processes[0].threads[0] = {.run = 0.35, .queued = 0.3};
  const Process loader{.runtimes = torch, .threads = {{2.0 / 3, 1.0 / 3, {interpreting(1)}}}};
  scene.processes.insert(scene.processes.end(), cpus / 2, loader);
  const auto report = scene.diagnose();
  EXPECT_TRUE(report.plan.empty());
  EXPECT_TRUE(report.is_close_call);

  Recording longer = scene.record();
  auto& profile = longer.snapshots.back().workloads[0].profile;
  Profile of_many_steps = **profile;
  of_many_steps.seconds = 5;
  profile = std::make_shared<const Profile>(of_many_steps);
  EXPECT_LE(diagnose(longer).workloads.at(0).usage.recommended_threads.value(), cores / 16);
}

TEST_P(Structure, ALeaderThatWaitsForAPeerKeepsItsTeam) {
  for (const Doing& waiting : {spinning(0.65, "openmpi"), in_kernel(0.65, Mode::yield)}) {
    scene.processes = {{.runtimes = {"pytorch", "libgomp", "openmpi"}, .threads = times(cores, member(1, 0.65))}};
    scene.processes[0].threads[0].doing = {kernel(0.35, "pytorch"), waiting};
    EXPECT_THAT(scene.diagnose().ruled_out, Contains("spin-waste"));
  }
}

TEST_P(Structure, RequestThreadsShareTheIdleCores) {
  scene.processes = {{.runtimes = {"pytorch", "libgomp"},
                      .environment = {{"OMP_NUM_THREADS", "1"}},
                      .threads = times(4, member(1, 0))}};
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "idle-cores");
  EXPECT_LE(4 * report.usage.recommended_threads.value(), cores);
  EXPECT_THAT(report.findings[0].details, Contains(HasSubstr("present load, at which 4.0 of its 4 workers")));
}

TEST_P(Structure, WorkersThatTakeTurnsAtOneClientKeepTheirTeams) {
  Process worker{.runtimes = torch, .threads = times(cpus, member(1.0 / 3, 0.3))};
  worker.threads[0] = {.run = 0.3, .queued = 0.03, .doing = {kernel(0.8, "pytorch"), spinning(0.2, "libgomp")}};
  scene.processes = {{.runtimes = torch, .threads = {{.run = 0, .state = 'S'}}}, worker, worker, worker};
  EXPECT_THAT(scene.diagnose().plan.env, IsEmpty());
}

TEST_P(Structure, OneLateMemberOfManyIsFound) {
  scene.processes = {
      {.runtimes = torch, .environment = {{"OMP_PROC_BIND", "close"}}, .threads = times(cpus, member(1, 0.5))}};
  for (int cpu = 0; cpu < cpus; ++cpu) scene.processes[0].threads[cpu].mask = CpuSet{cpu};
  scene.processes[0].threads.back() = {0.5, 0.5, {kernel(1, "pytorch")}, CpuSet{cpus - 1}};
  scene.neighbours = {{.run = 0.5, .cpu = cpus - 1}};
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "cpu-contention");
  EXPECT_EQ(report.usage.recommended_threads, cores - 1);
  EXPECT_EQ(report.plan.env.at("OMP_PROC_BIND"), std::nullopt);
}

TEST_P(Structure, ASizeThatIsOnlyInferredGetsTheVariableAndTheCall) {
  scene.processes = {{.runtimes = torch, .threads = times(4 * cpus, member(0.25, 0.7))}};
  const auto report = scene.diagnose();
  EXPECT_EQ(report.plan.env.at("OMP_NUM_THREADS"), std::to_string(cores));
  EXPECT_THAT(report.plan.manual, Contains(HasSubstr("torch.set_num_threads")));
}

TEST_P(Structure, SleepersThatAreCreditedWithWaitingAreNotBusy) {
  scene.processes = {{.runtimes = torch, .threads = times(cpus, member(1, 0.1))}};
  for (int i = 0; i < cpus; ++i) scene.processes[0].threads.push_back({.run = 0.002, .queued = 0.9, .state = 'S'});
  const auto report = scene.diagnose();
  EXPECT_EQ(verdict_of(report), "healthy");
  EXPECT_EQ(report.usage.busy_threads, cpus);
}

TEST_P(Structure, ALogFileHidesNoCrowd) {
  const Thread crowded{0.25, 0.75, {kernel(0.2, "openblas"), in_kernel(0.8, Mode::yield)}};
  scene.processes.assign(4,
                         {.runtimes = {"python", "openblas"}, .threads = times(cpus, crowded), .live_threads = cpus});
  scene.processes[0].threads.push_back({.run = 0.003, .state = 'D'});
  scene.processes[0].disk_bytes_per_second = 25e3;
  EXPECT_EQ(verdict_of(scene.diagnose()), "oversubscription");
}

TEST_P(Structure, WhatDoesNotApplyIsNotRuledOut) {
  scene.processes = {{.runtimes = torch, .threads = times(cores, member(1, 0.1))}};
  const auto ruled_out = scene.diagnose().ruled_out;
  EXPECT_THAT(ruled_out, Not(Contains("load-imbalance")));
  EXPECT_EQ(std::ranges::count(ruled_out, "numa-remote"), GetParam()[0] > 1 ? 1 : 0);
}

}  // namespace
}  // namespace threadfit::test
