#include "diagnosis/workloads/workloads.hpp"

#include <gmock/gmock.h>

#include "diagnosis/workloads/membership.hpp"

namespace threadfit {
namespace {

using testing::ElementsAre;

struct Workloads : testing::Test {
  ProcessTable table;

  ProcessEntry& add(int pid, int parent, const std::string& name, Role role = Role::program) {
    const auto inspection = std::make_shared<Inspection>(Inspection{.command = {name, role}});
    return table[pid] = {{.id = {pid, static_cast<std::uint64_t>(pid)}, .parent = parent, .inspection = inspection}};
  }
  std::vector<ProcessGroup> around(const std::vector<int>& pids) const { return groups_around(table, pids, 999); }
};

TEST_F(Workloads, RanksJoinTheirLauncherAndNameIt) {
  add(10, 1, "bash", Role::wrapper);
  add(11, 10, "mpirun", Role::launcher);
  add(12, 11, "wrap.sh", Role::wrapper);
  add(13, 12, "train.py");
  add(14, 11, "train.py");
  const auto groups = around({13, 14});
  ASSERT_EQ(groups.size(), 1U);
  EXPECT_EQ(groups[0].name, "train.py");
  EXPECT_THAT(groups[0].pids, ElementsAre(11, 12, 14, 13));
}

TEST_F(Workloads, ForkedAndSpawnedWorkersJoinTheirParent) {
  add(10, 1, "train.py");
  add(11, 10, "train.py");
  add(12, 10, "python3", Role::worker);
  EXPECT_THAT(around({11}).at(0).pids, ElementsAre(10, 11, 12));
  EXPECT_THAT(around({12}).at(0).pids, ElementsAre(10, 11, 12));
}

TEST_F(Workloads, AnOrphanedWorkerDoesNotMakeAJobOfTheWholeHost) {
  add(1, 0, "systemd").session = 1;
  add(11, 1, "python3", Role::worker).session = 7;
  add(12, 1, "other.py");
  const auto groups = around({11, 12});
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_THAT(groups[0].pids, ElementsAre(11));
}

TEST_F(Workloads, KeepTheirIdAndTheirWorkersWhenTheFirstProcessEnds) {
  const TaskId first = add(10, 1, "train.py").id;
  add(11, 10, "train.py");
  add(12, 10, "train.py");
  Membership membership;
  auto groups = around({11});
  membership.carry_over(groups, table);
  table.erase(10);
  add(13, 1, "train.py");
  groups = around({11, 12, 13});
  membership.carry_over(groups, table);
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_EQ(groups[0].id, first);
  EXPECT_THAT(groups[0].pids, ElementsAre(11, 12));
}

TEST_F(Workloads, JobsFromOneShellOrOneScriptStayApart) {
  add(10, 1, "bash", Role::wrapper);
  add(11, 10, "sweep.py");
  add(12, 11, "train.py");
  add(13, 10, "train.py");
  const auto groups = around({12, 13});
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_THAT(groups[0].pids, ElementsAre(12));
}

TEST_F(Workloads, ASlurmStepIsOneWorkload) {
  for (const int pid : {11, 12})
    add(pid, 1, "train.py").cgroup = "/slurm/uid_1/job_7/step_0/task_" + std::to_string(pid);
  add(13, 1, "train.py").cgroup = "/slurm/uid_1/job_7/step_1/task_0";
  EXPECT_THAT(around({11, 12, 13}).at(0).pids, ElementsAre(11, 12));
}

TEST_F(Workloads, APbsOrLsfJobIsOneWorkload) {
  for (const std::string job : {"/pbs_jobs.service/jobs/7", "/lsf/cluster/job.7"}) {
    for (const int pid : {11, 12}) add(pid, 1, "train.py").cgroup = job + ".1/" + std::to_string(pid);
    add(13, 1, "train.py").cgroup = job + ".2/1";
    EXPECT_THAT(around({11, 12, 13}).at(0).pids, ElementsAre(11, 12)) << job;
  }
}

TEST_F(Workloads, APidStandsForItsDescendantsButNeverForUs) {
  add(10, 1, "bash", Role::wrapper);
  add(11, 10, "train.py");
  add(12, 10, "gone").state = 'Z';
  add(999, 10, "threadfit");
  const auto groups = groups_under(table, std::vector{10, 11}, 999);
  ASSERT_EQ(groups.size(), 1U);
  EXPECT_THAT(groups[0].pids, ElementsAre(10, 11));
}

}  // namespace
}  // namespace threadfit
