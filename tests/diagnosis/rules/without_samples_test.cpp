#include <gmock/gmock.h>

#include "diagnosis/plan/gain.hpp"
#include "diagnosis/recorded.hpp"
#include "probes/python/product_lines.hpp"
#include "tests/support/scene.hpp"

// What Python's stacks tell the rules where there are no instruction samples.
namespace threadfit::test {
namespace {

WorkloadReport report_of(Scene scene, const LineTime& time, const std::string& callee = "") {
  scene.sampled = false;
  return scene.diagnose({"/proj", {{"/proj/train.py", 10, "step", callee}}, {time}});
}

Scene one_thread_with(const std::string& runtime) {
  return {make_machine(1, 8, 1),
          {{.runtimes = {"python", runtime}, .environment = {{"OPENBLAS_NUM_THREADS", "1"}}, .threads = {{}}}}};
}

TEST(WithoutSamples, ACappedPoolIsAFaultOnlyIfTheLineMultiplies) {
  const Scene scene = one_thread_with("openblas");
  EXPECT_EQ(verdict_of(report_of(scene, {.pid = Scene::first_pid, .running = 1, .in_products = 1})), "idle-cores");
  EXPECT_EQ(verdict_of(report_of(scene, {.pid = Scene::first_pid, .running = 1})), "healthy");
  EXPECT_EQ(verdict_of(report_of(scene, {.pid = Scene::first_pid, .running = 1, .with_gil = 1, .interpreting = 1})),
            "healthy");
}

TEST(WithoutSamples, TracingAgainAndAgainIsRecompilationButOneLongTraceIsNot) {
  Scene scene = one_thread_with("jax");
  scene.age_seconds = 1000;
  LineTime time{
      .pid = Scene::first_pid, .running = 1, .with_gil = 1, .interpreting = 1, .compiling = 0.9, .compilations = 20};
  EXPECT_EQ(verdict_of(report_of(scene, time)), "recompilation");
  time.compilations = 1;
  EXPECT_EQ(verdict_of(report_of(scene, time)), "healthy");
}

TEST(WithoutSamples, ThreadsThatTakeTurnsWaitForTheLockOnlyIfItIsHeld) {
  const Scene scene{make_machine(1, 8, 1),
                    {{.runtimes = {"python"}, .threads = times(2, {.run = 0.5, .switches_per_second = 200})}}};
  EXPECT_EQ(verdict_of(report_of(scene, {.pid = Scene::first_pid, .running = 1, .with_gil = 0.9})),
            "serial-bottleneck");
  EXPECT_EQ(verdict_of(report_of(scene, {.pid = Scene::first_pid, .running = 1, .with_gil = 0.02})), "healthy");
}

TEST(WithoutSamples, ThreadsTakeTurnsInH5pyThoughItFreesTheInterpreterLock) {
  Scene scene{make_machine(1, 8, 1), {{.runtimes = {"python"}, .threads = times(2, {.run = 0.5})}}};
  const LineTime time{.pid = Scene::first_pid, .running = 1, .with_gil = 0.02};
  const auto report = report_of(scene, time, "h5py.Dataset.__getitem__");
  ASSERT_EQ(verdict_of(report), "serial-bottleneck");
  EXPECT_THAT(report.findings.front().message, testing::HasSubstr("h5py's lock"));
  EXPECT_EQ(verdict_of(report_of(scene, time, "zlib.decompress")), "healthy");
  scene.processes[0].threads = {{.run = 0.9}, {.run = 0.15}};
  EXPECT_EQ(verdict_of(report_of(scene, time, "h5py.Dataset.__getitem__")), "healthy");
}

TEST(ProductLines, HoldNoOtherNativeWork) {
  for (const char* line : {"c = a @ b", "  out.append(np.dot(a, b))  # (x)", "y = torch.mm(a.t(), b)", "a @= b"})
    EXPECT_TRUE(python::is_product_line(line)) << line;
  for (const char* line : {"@torch.no_grad", "c = np.tanh(a @ b)", "c = a * b  # not a @ b", "x = dotted(a)", ""})
    EXPECT_FALSE(python::is_product_line(line)) << line;
}

TEST(Gains, AllowMoreForASmallRestTheFewerTheSamples) {
  EXPECT_NEAR(share_at_most(0.98, 500), 0.9906, 1e-4);
  EXPECT_NEAR(share_at_most(0.98, 1e8), 0.98, 1e-4);
  EXPECT_EQ(share_at_most(0.98, 50), 1);
}

}  // namespace
}  // namespace threadfit::test
