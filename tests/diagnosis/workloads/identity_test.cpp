#include "diagnosis/workloads/identity.hpp"

#include <gmock/gmock.h>

#include "probes/inspection/owner.hpp"
#include "tests/support/temp_dir.hpp"

namespace threadfit::test {
namespace {

const std::string container_id(64, 'c');

ProcessWindow process_in(const std::string& cgroup, const Inspection& inspection) {
  return {.cgroup = cgroup, .inspection = std::make_shared<const Inspection>(inspection)};
}

Identity identity_in(const std::string& cgroup, const Environment& environment = {}) {
  return find_identity({.processes = {process_in(cgroup, {.environment = environment})}});
}

std::string slurm_step_in(const std::string& cgroup, const Environment& environment = {}) {
  const auto identity = identity_in(cgroup, environment);
  return identity.slurm_job + '.' + identity.slurm_step;
}

TEST(Identity, FindsTheSlurmJobOnEveryKindOfPath) {
  const Environment job_7{{"SLURM_JOB_ID", "7"}, {"SLURM_STEP_ID", "2"}};
  const std::string sluid = "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_1/user/task_0";
  EXPECT_EQ(slurm_step_in("/:/slurm_n1/uid_1000/job_41/step_batch:/system.slice/slurmd.service"), "41.batch");
  EXPECT_EQ(slurm_step_in("/system.slice/n1_slurmstepd.scope/job_41/step_0/user/task_3"), "41.0");
  EXPECT_EQ(slurm_step_in(sluid, job_7), "7.1");
  EXPECT_EQ(slurm_step_in(sluid), "sEKNKTV3WPV500.1");
  EXPECT_EQ(slurm_step_in("/system.slice/slurmd.service", job_7), "7.2");
}

TEST(Identity, TrustsTheCgroupOverTheEnvironment) {
  EXPECT_EQ(slurm_step_in("/slurm/uid_1/job_41/step_0", {{"SLURM_JOB_ID", "7"}}), "41.0");
  EXPECT_EQ(slurm_step_in("/", {{"SLURM_JOB_ID", "anything"}}), ".");
}

// "SCHEDULER JOB ACCOUNT ARRAY TASK", with nothing for what is not known.
std::string batch_job_in(const std::string& cgroup, const Environment& environment = {}) {
  const auto identity = identity_in(cgroup, environment);
  return identity.scheduler + ' ' + identity.job + ' ' + identity.account + ' ' + identity.array_job + ' ' +
         identity.array_task;
}

TEST(Identity, FindsEachSchedulersJobAccountAndArray) {
  const Environment slurm{{"SLURM_JOB_ID", "43"},
                          {"SLURM_JOB_ACCOUNT", "vision"},
                          {"SLURM_ARRAY_JOB_ID", "41"},
                          {"SLURM_ARRAY_TASK_ID", "0"}};
  const Environment pbs{{"PBS_JOBID", "42[3].head"}, {"PBS_ACCOUNT", "speech"}};
  const Environment lsf{{"LSB_JOBID", "19"}, {"LSB_JOBINDEX", "3"}, {"LSB_PROJECT_NAME", "maps"}};
  EXPECT_EQ(batch_job_in("/slurm/uid_1/job_43/step_0", slurm), "slurm 43 vision 41 0");
  EXPECT_EQ(batch_job_in("/pbs_jobs.service/jobid/42[3].head/child"), "pbs 42[3].head  42 3");
  EXPECT_EQ(batch_job_in("/pbs_jobs.service/jobs/42.1/1"), "pbs 42   ");
  EXPECT_EQ(batch_job_in("/pbs_jobs.service/jobs/42.4/1", pbs), "pbs 42[3].head speech 42 3");
  EXPECT_EQ(batch_job_in("/system.slice/pbs.service", pbs), "pbs 42[3].head speech 42 3");
  EXPECT_EQ(batch_job_in("/torque/42.head.example.org"), "pbs 42.head.example.org   ");
  EXPECT_EQ(batch_job_in("/lsf/cluster/job.19[3].800.999/tsk.19.801"), "lsf 19[3]  19 3");
  EXPECT_EQ(batch_job_in("/", lsf), "lsf 19[3] maps 19 3");
  EXPECT_EQ(batch_job_in("/", {{"LSB_JOBID", "19"}, {"LSB_JOBINDEX", "0"}}), "lsf 19   ");
  EXPECT_EQ(batch_job_in("/user.slice/42.head"), "    ");
  EXPECT_EQ(identity_in("/", pbs).slurm_job, "");
}

TEST(Identity, IgnoresVariablesThatNameAnotherJobThanTheCgroup) {
  EXPECT_EQ(batch_job_in("/slurm/uid_1/job_43/step_0", {{"SLURM_JOB_ID", "7"}, {"SLURM_JOB_ACCOUNT", "theirs"}}),
            "slurm 43   ");
  EXPECT_EQ(batch_job_in("/pbs_jobs.service/jobs/42.1", {{"PBS_JOBID", "7.head"}}), "pbs 42   ");
  EXPECT_EQ(batch_job_in("/torque/42[1].head", {{"PBS_JOBID", "42[2].head"}}), "pbs 42[1].head  42 1");
  EXPECT_EQ(batch_job_in("/torque/42.head", {{"SLURM_JOB_ID", "7"}}), "pbs 42.head   ");
  EXPECT_EQ(batch_job_in("/", {{"PBS_JOBID", "7.head) on <b>"}}), "pbs    ");
}

TEST(Identity, FindsUnitsAndContainers) {
  EXPECT_EQ(identity_in("/system.slice/train.service").unit, "train.service");
  EXPECT_EQ(identity_in("/user.slice/user-1000.slice/session-3.scope").unit, "");
  for (const auto& path : {"/docker/" + container_id, "/machine.slice/libpod-" + container_id + ".scope/container",
                           "/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-" + container_id + ".scope"}) {
    EXPECT_EQ(identity_in(path).container, "cccccccccccc") << path;
  }
  EXPECT_EQ(identity_in("/machine.slice/libpod-conmon-" + container_id + ".scope").container, "");
}

TEST(Identity, IsThatOfTheProgramAndNotOfItsWrapper) {
  const auto identity = find_identity({.processes = {process_in("/", {.uid = 0, .command = {"sudo", Role::wrapper}}),
                                                     process_in("/", {.uid = 1000, .pod = "trainer-0"})}});
  EXPECT_EQ(identity.uid, 1000);
  EXPECT_EQ(identity.pod, "trainer-0");
  EXPECT_EQ(find_identity({.processes = {{}}}).uid, std::nullopt);
}

TEST(Identity, FindsThePodAmongTheKubeletsLogFolders) {
  const TempDir logs;
  logs.write("vision_trainer-0_0a1b2c3d-0000-4000-8000-00000000aaaa/main/0.log", "");
  logs.write("speech_server_0a1b2c3d-0000-4000-8000-00000000bbbb/main/0.log", "");
  const auto pod_in = [&](std::string_view cgroups) {
    const auto pod = find_pod(cgroups, logs.path);
    return pod ? pod->pod_namespace + '/' + pod->name : "none";
  };
  EXPECT_EQ(pod_in("0::/kubepods/burstable/pod0a1b2c3d-0000-4000-8000-00000000aaaa/c"), "vision/trainer-0");
  EXPECT_EQ(pod_in("0::/../kubepods-burstable-pod0a1b2c3d_0000_4000_8000_00000000bbbb.slice/c"), "speech/server");
  EXPECT_EQ(pod_in("0::/kubepods/pod0a1b2c3d-0000-4000-8000-00000000cccc/c"), "none");
  EXPECT_FALSE(find_pod("0::/kubepods/pod1/c", logs.path / "absent"));
}

}  // namespace
}  // namespace threadfit::test
