#include "diagnosis/nodes/slow_node.hpp"

#include <gmock/gmock.h>

#include "diagnosis/nodes/merge.hpp"
#include "exporters/text/terminal.hpp"
#include "model/errors.hpp"

namespace threadfit::test {
namespace {

using testing::HasSubstr;

constexpr RankLoad working{.busy_share = 1, .exchanges = true};
constexpr RankLoad polling{.busy_share = 0.4, .polling_share = 0.6, .exchanges = true};

// Nodes n0, n1 and so on, each with four ranks like this one.
std::vector<NodePart> nodes_of(int count, RankLoad rank) {
  std::vector<NodePart> parts;
  for (int node = 0; node < count; ++node) {
    NodePart& part =
        parts.emplace_back(NodePart{.host = 'n' + std::to_string(node), .scheduler = "slurm", .run_cpus = 4});
    for (int i = 0; i < 4; ++i) {
      rank.number = 4 * node + i;
      part.ranks.push_back(rank);
    }
  }
  return parts;
}

void replace(RankLoad& rank, RankLoad with) {
  with.number = rank.number;
  rank = with;
}

Finding fault(const std::string& rule) {
  return {.rule = rule, .severity = Severity::warning, .message = "a cause", .speedup = Speedup{2, 2}, .fix = "a fix"};
}

TEST(SlowNode, IsTheOneWhoseRankNeverPollsAmongAnyNumber) {
  for (const int count : {2, 3, 500}) {
    auto parts = nodes_of(count, polling);
    replace(parts[1].ranks[2], working);
    const NodeComparison found = compare_nodes(parts);
    EXPECT_THAT(found.finding.value().message, HasSubstr("for rank 6 on n1, which has more work"));
    EXPECT_THAT(found.finding->fix, HasSubstr("--exclude=n1"));
    EXPECT_NEAR(found.finding->speedup->high, 2.5, 0.01);
    EXPECT_EQ(std::tuple(found.leading_part, found.nodes[0].host, found.nodes.size()), std::tuple(1, "n1", count));
  }
}

TEST(SlowNode, CanBeOneThatSleepsWhileTheOthersPoll) {
  auto parts = nodes_of(4, polling);
  replace(parts[3].ranks[0], {.busy_share = 0.3, .exchanges = true});
  EXPECT_THAT(compare_nodes(parts).finding.value().message, HasSubstr("rank 12 on n3"));
}

TEST(SlowNode, GetsItsOwnFaultAsTheCauseWhateverTheWaitingNodesSeemToHave) {
  auto parts = nodes_of(2, polling);
  replace(parts[1].ranks[0], working);
  parts[0].fault = fault("gpu-starved");
  parts[1].fault = fault("cpu-throttling");
  const Finding finding = compare_nodes(parts).finding.value();
  EXPECT_EQ(finding.message, "1 node waits for rank 4 on n1, where a cause");
  EXPECT_EQ(finding.fix, "on n1: a fix");
}

TEST(SlowNode, ShowsInItsQueueingWithoutSamples) {
  auto parts = nodes_of(3, {.busy_share = 1, .exchanges = true, .may_poll_unseen = true});
  EXPECT_FALSE(compare_nodes(parts).finding);
  parts[2].ranks[1].queued_share = 0.5;
  const NodeComparison found = compare_nodes(parts);
  EXPECT_THAT(found.finding.value().message, HasSubstr("rank 9 on n2, which has to queue"));
  EXPECT_FALSE(found.nodes[0].pace);
}

TEST(SlowNode, IsNoneWhereAllAreAlike) {
  EXPECT_FALSE(compare_nodes(nodes_of(8, working)).finding);
  auto parts = nodes_of(8, polling);
  EXPECT_FALSE(compare_nodes(parts).finding) << "all wait for the network";
  for (NodePart& part : parts) {
    replace(part.ranks[0], working);
    part.fault = fault("load-imbalance");
  }
  EXPECT_FALSE(compare_nodes(parts).finding) << "each node has a busy rank";
}

TEST(SlowNode, IsNotNamedForAFaultThatNobodyWaitsForOrBesideANodeThatWasNotSeen) {
  auto parts = nodes_of(2, working);
  parts[0].fault = fault("isa-unused");
  EXPECT_FALSE(compare_nodes(parts).finding);
  parts[1].ranks.clear();
  EXPECT_FALSE(compare_nodes(parts).finding);
}

TEST(MergedRecords, JoinTheBatchStepToTheStepThatRanBesideIt) {
  const auto record = [](const char* host, const char* step, double started, RankLoad rank) {
    return JobRecord{.host = host,
                     .job = "5",
                     .step = step,
                     .start_time = started,
                     .end_time = started + 60,
                     .use = {.cpu_seconds = started},
                     .diagnosis = {.ranks = {rank}}};
  };
  JobList list{
      .jobs = {record("n2", "1", 0, working), record("n1", "0", 100, polling), record("n0", "batch", 99, working)}};
  compare_records(list);
  EXPECT_EQ(list.nodes.size(), 2U);
  EXPECT_THAT(list.jobs.at(0).diagnosis.findings.at(0).message, HasSubstr("1 node waits for n0"));
}

TEST(SlowNode, IsOnlyAGuessWhereRanksMayBeIndependent) {
  auto parts = nodes_of(2, {.busy_share = 0.3});
  parts[0].ranks[0].busy_share = 1;
  EXPECT_EQ(compare_nodes(parts).finding.value().confidence, Confidence::worth_a_try);
}

Report report_of(const std::string& host, const std::string& job, RankLoad rank) {
  return {.workloads = {{.name = "solver", .identity = {.uid = 7, .job = job}, .ranks = {rank}}}, .origin = {host}};
}

TEST(MergedReport, IsOfTheJobThatTheNodesShareAndGroupsThoseThatAreAlike) {
  std::vector<Report> reports;
  reports.reserve(64);
  for (int node = 0; node < 64; ++node)
    reports.push_back(report_of('n' + std::to_string(node), "5", node == 17 ? working : polling));
  reports[3].workloads.push_back(report_of("n3", "6", working).workloads[0]);
  const Report merged = merge_reports(reports);
  EXPECT_EQ(std::tuple(merged.origin.host, merged.workloads.size(), merged.nodes.size()), std::tuple("n17", 1, 64));
  EXPECT_THAT(render_text(merged, {}, false),
              testing::AllOf(HasSubstr("63 nodes wait for n17"), HasSubstr("and 60 more")));
  EXPECT_THROW(merge_reports({report_of("n0", "5", working), report_of("n1", "6", polling)}), InputError);
}

}  // namespace
}  // namespace threadfit::test
