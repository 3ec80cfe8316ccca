#include <gmock/gmock.h>

#include "exporters/launch/launch_text.hpp"
#include "tests/support/scene.hpp"

namespace threadfit::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string user_unit = "/user.slice/user-1000.slice/user@1000.service/app.slice/serve.service";

Scene crowded_in(const std::string& cgroup, Environment environment = {}) {
  environment["OMP_NUM_THREADS"] = "8";
  const Thread thread{0.25, 0.75, {spinning(0.9, "libgomp"), kernel(0.1, "pytorch")}};
  return {make_machine(1, 2, 1), {{{"pytorch", "libgomp"}, environment, times(8, thread)}}, cgroup};
}

std::string first_launch_line(const Scene& scene) {
  const auto report = scene.diagnose();
  return launch_lines(report.plan, report.launch).at(0);
}

TEST(LaunchAdvice, AJobInSomeoneElsesServiceGetsAPlainLineAndKeepsItsLabel) {
  const Scene scene = crowded_in("/system.slice/cron.service");
  EXPECT_EQ(first_launch_line(scene), "MKL_NUM_THREADS=2 OMP_NUM_THREADS=2 COMMAND");
  EXPECT_EQ(scene.diagnose().identity.unit, "cron.service");
}

TEST(LaunchAdvice, AServicesOwnProgramGetsItsUnit) {
  Scene scene = crowded_in("/system.slice/serve.service");
  scene.is_service_program = true;
  EXPECT_THAT(first_launch_line(scene), StartsWith("# systemctl edit serve.service"));
  scene.cgroup = user_unit;
  EXPECT_THAT(first_launch_line(scene), StartsWith("# systemctl --user edit serve.service"));
}

TEST(LaunchAdvice, AnOlderRecordingNamesOnlyAUnitThatBearsTheProgramsName) {
  Scene scene = crowded_in("/system.slice/train.service");
  scene.is_service_program = std::nullopt;
  EXPECT_THAT(first_launch_line(scene), HasSubstr("systemctl edit train.service"));
  scene.cgroup = "/system.slice/atd.service";
  EXPECT_THAT(first_launch_line(scene), Not(HasSubstr("systemctl")));
}

TEST(LaunchAdvice, ABatchJobGetsItsSchedulersWords) {
  const std::vector<std::tuple<std::string, Environment, std::string, std::string>> jobs{
      {"/system.slice/pbs.service", {{"PBS_JOBID", "42.head"}}, "PBS job 42.head", "#PBS"},
      {"/:/pbs_jobs.service/jobid/42.head:/system.slice/pbs.service", {}, "PBS job 42.head", "#PBS"},
      {"/torque/42.head", {}, "PBS job 42.head", "#PBS"},
      {"/system.slice/lsfd.service", {{"LSB_JOBID", "7"}}, "LSF job 7", "#BSUB"},
      {"/lsf/cluster/job.7.800.999", {}, "LSF job 7", "#BSUB"},
      {"/system.slice/sgeexecd.service", {{"SGE_TASK_ID", "undefined"}, {"JOB_ID", "9"}}, "Grid Engine job 9", "#$"},
      {"/system.slice/condor.service", {{"_CONDOR_SLOT", "slot1"}}, "HTCondor job", "condor_submit"},
      {"/system.slice/slurmd.service", {{"SLURM_JOB_ID", "5"}, {"PBS_JOBID", "5"}}, "Slurm job 5", "srun"},
      {"/slurm/uid_1/job_5/step_0", {}, "Slurm job 5", "srun"},
      {"/job", {{"JOB_ID", "9"}}, "", "COMMAND"}};
  for (const auto& [cgroup, environment, owner, word] : jobs) {
    const Scene scene = crowded_in(cgroup, environment);
    EXPECT_EQ(scene.diagnose().launch.owner, owner);
    EXPECT_THAT(first_launch_line(scene), HasSubstr(word)) << cgroup;
  }
}

// The fix for one useful thread under a quota of half a CPU.
std::string quota_advice(Scene scene) {
  scene.processes[0].threads = {{0.5, 0.5, {interpreting(1)}}};
  scene.quota = 0.5;
  scene.throttled_share = 1;
  const auto report = scene.diagnose();
  const auto* finding = find(report, "cpu-throttling");
  return finding != nullptr ? finding->fix : "";
}

TEST(LaunchAdvice, OnlyAJobsOwnQuotaIsItsToRaise) {
  const auto asks = AllOf(HasSubstr("ask whoever manages"), Not(HasSubstr("CPUQuota")));
  EXPECT_THAT(quota_advice(crowded_in("/system.slice/cron.service")), asks);
  EXPECT_THAT(quota_advice(crowded_in("/system.slice/lsfd.service", {{"LSB_JOBID", "7"}})), HasSubstr("#BSUB -n 1"));

  Scene service = crowded_in(user_unit);
  service.is_service_program = true;
  EXPECT_THAT(quota_advice(service), HasSubstr("CPUQuota=100% in the user unit serve.service"));
  service.quota_cgroup = "/user.slice/user-1000.slice";
  EXPECT_THAT(quota_advice(service), asks);

  Scene container = crowded_in("/docker/" + std::string(64, 'c'));
  EXPECT_THAT(quota_advice(container), HasSubstr("docker update --cpus 1 cccccccccccc"));
  container.quota_cgroup = "/docker";
  EXPECT_THAT(quota_advice(container), asks);
}

TEST(LaunchAdvice, WorkersThatNarrowTheirOwnMasksAreToldSo) {
  const Thread worker{0.5, 0.5, {interpreting(1)}, CpuSet::range(0, 0)};
  Scene scene{make_machine(1, 8, 1), {{.runtimes = {"python"}, .threads = {{.run = 0, .state = 'S'}}}}};
  scene.processes.resize(3, {.runtimes = {"python"}, .threads = {worker}});
  const auto report = scene.diagnose();
  ASSERT_TRUE(has_faults(report.findings));
  EXPECT_THAT(report.findings.front().fix, testing::HasSubstr("sched_setaffinity"));
}

}  // namespace
}  // namespace threadfit::test
