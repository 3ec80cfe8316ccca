#include <gmock/gmock.h>

#include "exporters/json/tuning_json.hpp"
#include "formats/saved_plan.hpp"
#include "model/errors.hpp"
#include "probes/file.hpp"
#include "tests/tuning/machines.hpp"
#include "tuning/launch/workers.hpp"
#include "tuning/tune/metric.hpp"
#include "tuning/tune/space.hpp"

namespace threadfit::test {
namespace {

using testing::HasSubstr;

const Setting& named(const Space& space, std::string_view name) {
  const auto found = std::ranges::find(space.settings, name, &Setting::name);
  if (found == space.settings.end()) throw std::runtime_error("no setting " + std::string(name));
  return *found;
}

TEST(Space, CountsComeFromTheTopologyAndVariablesFromWhatIsLoaded) {
  const Topology topology = server(2, 2, 5, 2);
  const Space space =
      make_space({.command = {"job"}}, topology, {topology.all()}, {.loaded = {*find_runtime("openblas")}});
  std::set<int> counts;
  for (const Setting& setting : space.settings) counts.insert(setting.threads.value_or(0));
  EXPECT_THAT(counts, testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 40));
  const Setting& scattered = named(space, "4 threads, scatter");
  EXPECT_EQ(scattered.plan.env.at("OPENBLAS_NUM_THREADS"), "4");
  EXPECT_FALSE(scattered.plan.env.contains("OMP_NUM_THREADS"));
  EXPECT_EQ(scattered.plan.cpus, (CpuSet{0, 5, 10, 15}));
  EXPECT_THROW(named(space, "40 threads, scatter"), std::runtime_error) << "it would start like compact";
}

TEST(Space, TheDiagnosisIsTriedAloneAndWithEveryCount) {
  const Topology topology = server(1, 1, 4, 1);
  const LaunchPlan advice{.env = {{"OMP_NUM_THREADS", "3"}, {"MALLOC_TRIM_THRESHOLD_", "9"}}};
  const Space space =
      make_space({.command = {"job"}}, topology, {topology.all()}, {.can_bind_threads = true, .plan = advice});
  EXPECT_EQ(space.settings[space.grid.always.at(1)].plan, advice);
  const auto& env = named(space, "2 threads, compact, diagnosed fix").plan.env;
  EXPECT_EQ(env.at("OMP_NUM_THREADS"), "2");
  EXPECT_EQ(env.at("MALLOC_TRIM_THRESHOLD_"), "9");
  EXPECT_EQ(env.at("OMP_PROC_BIND"), "close");
}

TEST(Space, ACommandMayStartItsOwnWorkers) {
  const Topology topology = server(1, 1, 4, 1);
  const Words command{"job", "{workers}x{threads}"};
  const Space space = make_space({.command = command, .workers = {1, 2}}, topology, {topology.all()}, {});
  const auto starts = starts_of(named(space, "1 thread each, 2 workers, compact"), command, topology, {topology.all()});
  ASSERT_EQ(starts.size(), 1);
  EXPECT_EQ(starts[0].command[1], "2x1");
  EXPECT_EQ(starts[0].plan.cpus, (CpuSet{0, 1}));
}

TEST(Metric, TakesTheLastMatch) {
  const Metric metric(R"(img/s: ([\d.,e]+))");
  EXPECT_EQ(metric.name(), "img/s");
  EXPECT_EQ(*metric.find_in("img/s: 1\rimg/s: 2 img/s: 3.5.\nbye\n" + std::string(1 << 20, '9')), 3.5);
  for (const char* output : {"", "img/s: 0", "img/s: 1,234", "img/s: 1e999"})
    EXPECT_FALSE(metric.find_in(output)) << output;
}

// The file is as release 0.1 writes it, and must never be changed.
TEST(SavedPlan, Format1IsReadAndMovesIntoAnotherAllocation) {
  const Setting setting = parse_saved_plan("\ufeff" + *read_file(SOURCE_DIR "/tests/data/plan-v1.json"));
  const Topology topology = server(2, 1, 4, 1);
  const Start start = starts_of(setting, {"job", "{batch}", "{threads}"}, topology, {topology.all()}).at(0);
  EXPECT_THAT(start.command, testing::ElementsAre("job", "8", "2"));
  EXPECT_EQ(start.plan, (LaunchPlan{{{"OMP_NUM_THREADS", "2"}, {"KMP_AFFINITY", std::nullopt}}, CpuSet{0, 4}}));
  EXPECT_EQ(start.memory.nodes, (CpuSet{0, 1}));
  EXPECT_EQ(starts_of(setting, {"job"}, topology, {CpuSet::range(2, 7)}).at(0).plan.cpus, (CpuSet{2, 4}));
}

TEST(SavedPlan, EverySettingStartsAsItWasMeasured) {
  const Topology topology = server(2, 1, 2, 2);
  const Allowance allowance{topology.all()};
  const Choices choices{{"job", "{batch}", "{worker}"}, {{"batch", {"1", "é\n"}}}, {{"ENGINE", {"", "a"}}}, {}, {}};
  Tuning tuning{.settings = make_space(choices, topology, allowance, {}).settings};
  ASSERT_GT(tuning.settings.size(), 50);
  for (const Setting& setting : tuning.settings) {
    const auto measured = starts_of(setting, choices.command, topology, allowance);
    const auto saved = starts_of(parse_saved_plan(render_saved_plan(tuning)), choices.command, topology, allowance);
    const auto parts = [](const Start& start) { return std::tie(start.command, start.plan, start.memory.nodes); };
    EXPECT_TRUE(std::ranges::equal(measured, saved, {}, parts, parts)) << setting.name();
    ++tuning.decision.best;
  }
}

TEST(SavedPlan, AnythingElseIsRefusedWithTheCause) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {R"({"schema": 2})", "it has format 2"},
           {R"({"schema": 1})", "'best' not found"},
           {R"({"schema": 1, "best": {"plan": {"cpus": "x"}}})", "not a list"},
           {R"({"schema": 1, "best": {"plan": {"env": {"A=B": "1"}}}})", "not a variable's name"},
           {R"({"schema": 1, "best": {"plan": {}, "copies": 0}})", "not a count"},
           {"threads,seconds", "line 1"},
           {R"({"schema": 1, "best": {"plan": {}, "placement": "close"}})", "not unbound, compact or scatter"},
           {R"({"schema": 1, "best": {"plan": {}, "params": {"a": "1\u00002"}}})", "not text"},
       }) {
    const auto parse = [&input = text] { parse_saved_plan(input); };
    EXPECT_THAT(parse, testing::ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace threadfit::test
