#include <gmock/gmock.h>

#include "diagnosis/recorded.hpp"
#include "tests/support/scene.hpp"

namespace threadfit::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Scene doing(const std::string& runtime, std::vector<Doing> work) {
  return {make_machine(1, 1, 1), {{.runtimes = {"python", runtime}, .threads = {{.doing = std::move(work)}}}}};
}

Doing converting(double share, const std::string& runtime, ShortFloat type, int bits) {
  return {share,
          {.module = runtime + ".so",
           .runtime = runtime,
           .loop = {.instructions = 32, .arithmetic = 4, .multiplies = 4, .bits = bits, .converts = type}}};
}

TEST(SlowDtype, NamesTheTypeThatIsFastHereAndSaysThatResultsChange) {
  Scene scene = doing("pytorch", {converting(0.9, "pytorch", ShortFloat::float16, 64), kernel(0.1, "mkl")});
  auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "slow-dtype");
  EXPECT_THAT(report.findings.front().fix, testing::AllOf(HasSubstr("torch.float32"), Not(HasSubstr("bfloat16"))));
  EXPECT_THAT(report.findings.front().details, testing::Contains(HasSubstr("results will change")));
  EXPECT_LE(report.findings.front().speedup->high,
            11);  // a tenth of its time, less the samples' error, is in other code
  EXPECT_EQ(find(report, "isa-unused"), nullptr);
  scene.machine.processor->flags.emplace("amx_bf16");
  EXPECT_THAT(scene.diagnose().findings.front().fix, HasSubstr("bfloat16"));
}

TEST(SlowDtype, ACapThatHidesTheTypeIsLifted) {
  Scene scene = doing("pytorch", {converting(1, "pytorch", ShortFloat::bfloat16, 64)});
  scene.processes[0].environment = {{"ONEDNN_MAX_CPU_ISA", "AVX2"}};
  EXPECT_TRUE(scene.diagnose().plan.env.empty());
  scene.machine.processor->flags.emplace("avx512_bf16");
  EXPECT_EQ(scene.diagnose().plan.env.at("ONEDNN_MAX_CPU_ISA"), std::nullopt);
}

TEST(SlowDtype, WideningWholeVectorsMayBeOnPurpose) {
  EXPECT_EQ(verdict_of(doing("llama.cpp", {converting(1, "llama.cpp", ShortFloat::float16, 512)}).diagnose()),
            "healthy");
  Scene scene = doing("pytorch", {converting(1, "pytorch", ShortFloat::bfloat16, 256)});
  EXPECT_EQ(find(scene.diagnose(), "slow-dtype")->confidence, Confidence::worth_a_try);
  scene.machine.processor->flags.emplace("amx_bf16");
  EXPECT_EQ(verdict_of(scene.diagnose()), "healthy");
}

TEST(SlowDtype, GeneratedKernelsGetTheAdviceOfTheFrameworkAroundThem) {
  Doing generated = converting(1, "", ShortFloat::bfloat16, 512);
  generated.site.module = "";
  const auto report = doing("pytorch", {generated}).diagnose();
  ASSERT_EQ(verdict_of(report), "slow-dtype");
  EXPECT_THAT(report.findings.front().fix, HasSubstr("torch.float32"));
}

TEST(SlowDtype, OfTwoFrameworksTheOneThatHoldsTheKernelIsNamed) {
  Doing kernels = converting(1, "onednn", ShortFloat::bfloat16, 64);
  kernels.site.module = "libtensorflow_cc.so.2";
  Scene scene = doing("pytorch", {kernels});
  scene.processes[0].runtimes.emplace_back("tensorflow");
  EXPECT_THAT(scene.diagnose().findings.at(0).message, HasSubstr("TensorFlow"));
}

TEST(WorkerChurn, CountsPythonsPartInStartingThreadsButNotItsWaitForTheLock) {
  Scene scene = doing("numpy", {interpreting(1)});
  scene.births.threads = 2000;
  const auto verdict_with = [&](double running, double starting) {
    const LineTime time{.pid = Scene::first_pid, .running = running, .starting = starting};
    return verdict_of(scene.diagnose({"/proj", {{"/proj/serve.py", 10, "score"}}, {time}}));
  };
  EXPECT_EQ(verdict_with(1, 0.2), "worker-churn");
  EXPECT_EQ(verdict_with(1, 0.02), "healthy");
  EXPECT_EQ(verdict_with(0.05, 0.9), "healthy");
}

TEST(IsaUnused, EinsumsProductsAreAFaultButNotItsSums) {
  Doing loop = kernel(1, "numpy", 128);
  loop.site.symbol = "float_sum_of_products_muladd";
  const auto report = doing("numpy", {loop}).diagnose();
  ASSERT_EQ(verdict_of(report), "isa-unused");
  EXPECT_THAT(report.findings.front().fix, HasSubstr("matmul"));
  loop.site.symbol = "float_sum_of_products_contig_contig_outstride0_two";
  EXPECT_EQ(verdict_of(doing("numpy", {loop}).diagnose()), "healthy");
}

// Half of the wall time, but a thirtieth of the CPU time.
TEST(Recompilation, CountsByWallTimeBesideALargeTeam) {
  Scene scene{make_machine(1, 32, 1), {{.runtimes = {"python", "jax"}}}};
  scene.processes[0].threads = times(32, {.run = 0.5, .doing = {kernel(1, "jax")}});
  scene.processes[0].threads[0] = {.run = 0.5, .doing = {branching(0.5, "compiler"), interpreting(0.5)}};
  scene.births.generated_code = 10;
  scene.age_seconds = 1000;
  for (Thread& thread : scene.processes[0].threads) {
    if (thread.doing.size() == 1) thread.doing[0].site.module = "";
  }
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "recompilation");
  EXPECT_NEAR(report.findings.front().speedup->low, 2, 0.1);
}

Scene loop_with_shares(const std::vector<double>& shares, int siblings = 1) {
  Scene scene{make_machine(1, static_cast<int>(shares.size()) / siblings, siblings), {{.runtimes = {"libgomp"}}}};
  for (const double share : shares) {
    const Doing region{share, {.module = "solver", .symbol = "main._omp_fn.0", .loop = {.instructions = 30}}};
    scene.processes[0].threads.push_back({.doing = {region, spinning(1 - share, "libgomp")}});
  }
  return scene;
}

TEST(LoadImbalance, NamesTheThreadThatATeamWaitsFor) {
  for (const auto& shares : {std::vector{0.2, 0.2, 0.99, 0.2}, {0.99, 0.2, 0.2, 0.2}}) {
    const auto report = loop_with_shares(shares).diagnose();
    ASSERT_EQ(verdict_of(report), "load-imbalance");
    EXPECT_NEAR(report.findings.front().speedup->high, 2.5, 0.1);
    EXPECT_TRUE(report.plan.env.empty());
  }
}

TEST(LoadImbalance, ALittleOfItDoesNotHideThatATeamIsHeldToFewCpus) {
  const auto verdict_on_two_of_many = [](const std::vector<double>& shares) {
    Scene scene = loop_with_shares(shares);
    scene.machine = make_machine(1, 16, 1);
    for (Thread& thread : scene.processes[0].threads) thread.mask = CpuSet{0, 1};
    return verdict_of(scene.diagnose());
  };
  EXPECT_EQ(verdict_on_two_of_many({0.4, 0.99}), "idle-cores");
  EXPECT_EQ(verdict_on_two_of_many({0.1, 0.99}), "load-imbalance");
}

TEST(LoadImbalance, IsNotAMemberThatIsOnlySlowerOrALeaderInSmallCalls) {
  EXPECT_EQ(find(loop_with_shares({0.7, 0.7, 0.99, 0.7}).diagnose(), "load-imbalance"), nullptr);
  EXPECT_EQ(find(loop_with_shares({0.5, 0.5, 0.99, 0.5}, 2).diagnose(), "load-imbalance"), nullptr);
  Scene scene = blas_job_on(8);
  for (Thread& thread : scene.processes[0].threads) thread.doing = {kernel(0.2, "openblas"), spinning(0.8, "openblas")};
  scene.processes[0].threads[0].doing = {kernel(1, "openblas")};
  EXPECT_EQ(find(scene.diagnose(), "load-imbalance"), nullptr);
}

TEST(IsaUnused, APlainBuildBesideAWiderOneIsAWarning) {
  Doing scanning = branching(0.6, "faiss", "accumulate");
  Doing adding = branching(0.4, "faiss", "accumulate");
  adding.site.loop = {.instructions = 30, .arithmetic = 4, .bits = 128, .legacy = true};
  EXPECT_EQ(verdict_of(doing("faiss", {scanning, adding}).diagnose()), "healthy");
  scanning.site.wider_build = adding.site.wider_build = "libfaiss_avx2.so";
  const auto report = doing("faiss", {scanning, adding}).diagnose();
  ASSERT_EQ(verdict_of(report), "isa-unused");
  EXPECT_THAT(report.findings.front().fix, HasSubstr("libfaiss_avx2.so"));
}

TEST(IsaUnused, AProductOfIntegerMatricesMissesBlas) {
  EXPECT_EQ(verdict_of(doing("numpy", {branching(1, "numpy", "LONG_add")}).diagnose()), "healthy");
  const auto report = doing("numpy", {branching(1, "numpy", "LONG_matmul")}).diagnose();
  ASSERT_EQ(verdict_of(report), "isa-unused");
  EXPECT_THAT(report.findings.front().fix, HasSubstr("float64"));
}

TEST(Recompilation, TakesManyResultsNotOneLongCompilation) {
  Scene scene = doing("jax", {branching(0.7, "compiler"), branching(0.2, "jax"), interpreting(0.1)});
  EXPECT_EQ(verdict_of(scene.diagnose()), "healthy");
  EXPECT_EQ(find(scene.diagnose(), "recompilation")->severity, Severity::note);
  scene.births.generated_code = 20;
  EXPECT_EQ(verdict_of(scene.diagnose()), "healthy");  // one second so soon after its start may be a warm-up
  EXPECT_TRUE(scene.diagnose().is_close_call);
  scene.age_seconds = 3600;
  const auto report = scene.diagnose();
  ASSERT_EQ(verdict_of(report), "recompilation");
  EXPECT_THAT(report.findings.front().fix, HasSubstr("jax.jit"));
}

TEST(Recompilation, IsFoundInAStrippedLibraryByItsResults) {
  Scene scene = doing("jax", {branching(0.9, "jax"), interpreting(0.1)});
  scene.age_seconds = 3600;
  EXPECT_EQ(verdict_of(scene.diagnose()), "healthy");
  scene.births.generated_code = 20;
  EXPECT_EQ(verdict_of(scene.diagnose()), "recompilation");
}

TEST(InterpreterBound, NeedsALibraryThatIsCalledAndDoesLittle) {
  const auto is_noted = [](std::vector<Doing> work) {
    return find(doing("pandas", std::move(work)).diagnose(), "interpreter-bound") != nullptr;
  };
  EXPECT_TRUE(is_noted({interpreting(0.92), branching(0.04, "pandas", "get_loc"), branching(0.04, "pandas", "iget")}));
  EXPECT_FALSE(is_noted({interpreting(1)}));
  EXPECT_FALSE(is_noted({interpreting(0.4), branching(0.6, "pandas", "groupsort")}));
  EXPECT_FALSE(is_noted({interpreting(0.4), kernel(0.6, "pandas")}));
}

}  // namespace
}  // namespace threadfit::test
