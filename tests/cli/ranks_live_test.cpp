#include <gmock/gmock.h>

#include <list>

#include "tests/daemon/live_daemon.hpp"
#include "tests/support/needs.hpp"

// `diagnose -- COMMAND` in each rank, with the variables that srun gives them. tests/service has the real srun.
namespace threadfit::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr auto exchange_job = BUILD_DIR "/tests/exchange_job";

class Ranks : public testing::Test {
 protected:
  // The outputs of those that printed any. Rank i is on node i / per_node.
  std::vector<std::string> launch(int ranks, int per_node, const Words& arguments, int status = 0) const {
    std::list<Child> children;
    for (int rank = 0; rank < ranks; ++rank) {
      const int node = rank / per_node;
      const auto work = folder.path / (shares_folder ? "" : std::to_string(node));
      std::filesystem::create_directories(work);
      children.emplace_back(joined({"env", "-C", work, threadfit_binary, "diagnose"}, arguments),
                            LaunchPlan{.env = {{"SLURM_JOB_ID", std::to_string(getpid())},
                                               {"SLURM_STEP_ID", "0"},
                                               {"SLURM_PROCID", std::to_string(rank)},
                                               {"SLURM_NTASKS", std::to_string(ranks)},
                                               {"SLURM_LOCALID", std::to_string(rank % per_node)},
                                               {"SLURM_NODEID", std::to_string(node)},
                                               {"SLURM_STEP_TASKS_PER_NODE", std::to_string(per_node) + "(x9)"},
                                               {"SLURMD_NODENAME", "node" + std::to_string(node)}}});
    }
    std::vector<std::string> outputs;
    for (Child& child : children) {
      if (auto text = child.read_rest(); !text.empty()) outputs.push_back(std::move(text));
      EXPECT_EQ(child.wait(), status) << child.read_errors();
    }
    return outputs;
  }

  TempDir folder;
  bool shares_folder = true;
};

TEST_F(Ranks, OfOneNodeGetOneReportAsOneJob) {
  const auto reports = launch(4, 4, {"--format=json", "--", "sh", "-c", "echo out; exec sleep 1"});
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_EQ(json::parse(reports[0]).at("workloads").at(0).at("pids").size(), 4U);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path));
}

TEST_F(Ranks, OfTwoNodesGetOneReportThatNamesTheSlowOneAndSoDoTheirRecordings) {
  NEEDS(host::two_cpus());
  const auto address = free_address();
  const auto reports =
      launch(2, 1,
             {"--format=json", "--record=job.jsonl", "--", exchange_job, "127.0.0.1",
              "port=" + address.substr(address.find(':') + 1), "steps=60", "heavy_rank=1", "weight=4"});
  ASSERT_EQ(reports.size(), 1U);
  const json report = json::parse(reports[0]);
  const json& finding = report.at("workloads").at(0).at("findings").at(0);
  EXPECT_THAT(finding.at("message").get<std::string>(), HasSubstr("waits for rank 1 on node1")) << reports[0];
  EXPECT_EQ(report.at("nodes").size(), 2U);

  const Words replay{"diagnose", "--replay", folder.path / "job.node0.jsonl", folder.path / "job.node1.jsonl"};
  EXPECT_EQ(json::parse(run_threadfit(joined(replay, {"--format=json"})).out), report);
  for (const char* format : {"--format=text", "--format=html"})
    EXPECT_THAT(run_threadfit(joined(replay, {format})).out, HasSubstr("the slow node"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 2) << "nothing else is left";
}

TEST_F(Ranks, KeepTheirCommandsStatus) {
  const auto reports = launch(4, 2, {"--", "sh", "-c", "exit 7"}, 7);
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_THAT(reports[0], HasSubstr("exit status was 7"));
}

TEST_F(Ranks, GetAReportForEachNodeWhereTheyShareNoFolder) {
  shares_folder = false;
  EXPECT_EQ(launch(4, 2, {"--", "true"}).size(), 2U);
}

}  // namespace
}  // namespace threadfit::test
