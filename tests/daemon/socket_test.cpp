#include <gmock/gmock.h>

#include "daemon/sandbox/own_samples.hpp"
#include "daemon/socket/user_limits.hpp"
#include "model/errors.hpp"

namespace threadfit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(SocketMessages, ARequestIsReadBackUpToItsLimits) {
  SampleRequest largest{4194304, most_requested_seconds};
  largest.workloads.assign(most_requested_threads, {{4194304, 4194303}});
  const auto read = read_request(write_request(largest));
  ASSERT_TRUE(read) << read.reason();
  EXPECT_EQ(std::get<SampleRequest>(*read).workloads.back().at(0).tid, 4194303);
  largest.workloads.emplace_back();
  EXPECT_THAT(read_request(write_request(largest)).reason(), HasSubstr("384 threads"));
  EXPECT_THAT(read_request(write_request({1, 61, {{{1, 1}}}})).reason(), HasSubstr("at most 60 s"));
}

TEST(SocketMessages, AnythingElseIsRefusedWithoutBeingQuoted) {
  const std::string start = R"({"version": 1, "request": "samples", )";
  for (const std::string& line : {std::string(), std::string("GET / HTTP/1.1"), std::string(16000, '['),
                                  start + R"("seconds": "soon"})", start + R"("workloads": [[{"pid": 1e99}]]})"}) {
    EXPECT_EQ(read_request(line).reason(), "the request is malformed") << line;
  }
  EXPECT_THAT(read_request(R"({"version": 1, "request": "stacks"})").reason(), HasSubstr("does not know"));
  EXPECT_THAT(read_request(R"({"version": 2, "request": "samples"})").reason(), HasSubstr("does not know"));
  EXPECT_TRUE(read_request(start + R"("workloads": [[{"pid": 1, "tid": 1}]], "of_a_later_release": 1})"));
}

TEST(SocketMessages, AnAnswerIsReadBackAndMadeHarmless) {
  const SampledWorkload sampled{{.sites = {{.pid = 7, .symbol = "f\033[2J", .samples = 2}}}, {{1.5, 1.75}}};
  const auto line = write_answer(std::vector<Reading<SampledWorkload>>{sampled, Missing{"not yours"}});
  const auto answer = read_answer(line);
  EXPECT_EQ(answer->at(0)->profile.sites.at(0).symbol, "f\\x1b[2J");
  EXPECT_THAT(answer->at(0)->times.at(0), ElementsAre(1.5, 1.75));
  EXPECT_EQ(answer->at(1).reason(), "not yours");
  EXPECT_EQ(read_answer(write_answer(Missing{"busy"})).reason(), "busy");
  EXPECT_THROW(read_answer(line.substr(0, 40)), InputError);
  EXPECT_THROW(read_answer(R"({"workloads": [{"times": [[1]]}]})"), InputError);
}

TEST(UserLimits, OneUserCannotTakeAllConnectionsOrThreads) {
  UserLimits limits;
  for (int i = 0; i < 12; ++i) EXPECT_FALSE(limits.connect(1, 0));
  EXPECT_TRUE(limits.connect(1, 0));
  EXPECT_FALSE(limits.connect(2, 0));
  limits.disconnect(1);
  EXPECT_FALSE(limits.connect(1, 0));

  for (int i = 0; i < 8; ++i) EXPECT_FALSE(limits.start_burst(1, 1, 0));
  EXPECT_TRUE(limits.start_burst(1, 1, 0));
  EXPECT_FALSE(limits.start_burst(2, 384, 0));
  EXPECT_FALSE(limits.start_burst(3, 384, 0));
  EXPECT_THAT(limits.start_burst(4, 384, 0)->reason, HasSubstr("busy"));
  limits.end_burst(2, 384, 0);
  EXPECT_FALSE(limits.start_burst(4, 384, 0));
}

TEST(UserLimits, CostlyAndRapidRequestsArePaidForWithTime) {
  UserLimits limits;
  limits.start_burst(1, 1, 100);
  limits.end_burst(1, 1, 7);
  EXPECT_TRUE(limits.connect(1, 109));
  EXPECT_FALSE(limits.connect(2, 109));
  EXPECT_FALSE(limits.connect(1, 111));

  int served = 0;
  for (; served < 10'000 && !limits.connect(3, 200); ++served) limits.disconnect(3);
  EXPECT_NEAR(served, 500, 1);
}

// Processes 10, 20, 30 and 40 were the caller's when the burst began.
TEST(OwnSamples, OnlyWhatIsStillTheCallersIsKept) {
  using Is = Ownership::Is;
  const Ownership own{Is::own, 5};
  const CheckedThreads before{{10, own}, {11, own}, {20, own}, {30, own}, {40, own}};
  std::map<int, Ownership> after{{10, own},          {11, {Is::foreign}}, {20, {Is::foreign}},
                                 {30, {Is::own, 9}}, {51, own},           {52, {Is::foreign}}};
  TimedProfile sampled{{.counters = Counters{}, .callers = {{.pid = 10}, {.pid = 20}, {.pid = 53}}}};
  const auto add = [&](int pid, int tid, const char* symbol, int started_by = 0, const char* runtime = "") {
    sampled.profile.sites.push_back(
        {.pid = pid, .tid = tid, .runtime = runtime, .symbol = symbol, .started_by = started_by});
    sampled.times.push_back({1});
  };
  add(10, 10, "unchanged");
  add(10, 11, "its_thread_id_went_to_another_user");
  add(10, 12, "a_thread_that_came_and_went");
  add(20, 20, "became_set_id");
  add(30, 30, "its_id_was_reused");
  add(40, 40, "ended");
  add(51, 51, "a_living_child", 10);
  add(52, 52, "a_set_id_child", 10);
  add(53, 53, "an_unchecked_child", 10);
  add(53, 53, "an_unchecked_child_in_python", 10, "python");
  add(54, 54, "a_child_of_the_set_id_program", 20, "python");

  const auto kept = keep_own(sampled, before, [&](ProfiledThread thread) { return after[thread.tid]; });
  std::vector<std::pair<std::string, std::size_t>> symbols;
  symbols.reserve(kept.times.size());
  for (std::size_t i = 0; i < kept.times.size(); ++i)
    symbols.emplace_back(kept.profile.sites.at(i).symbol, kept.times[i].size());
  using testing::Pair;
  EXPECT_THAT(symbols, ElementsAre(Pair("unchanged", 1), Pair("a_thread_that_came_and_went", 1),
                                   Pair("a_living_child", 1), Pair("", 0), Pair("an_unchecked_child_in_python", 0)));
  EXPECT_THAT(kept.profile.callers, ElementsAre(Caller{.pid = 10}));
  EXPECT_FALSE(kept.profile.counters);
}

}  // namespace
}  // namespace threadfit::test
