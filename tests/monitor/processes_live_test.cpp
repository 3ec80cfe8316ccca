// Processes and their cgroups change, end and hide while they are watched.

#include <gmock/gmock.h>
#include <linux/sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "monitor/continuous_monitor.hpp"
#include "probes/machine/machine.hpp"
#include "tests/daemon/live_daemon.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/temp_cgroup.hpp"

namespace threadfit::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

// Once through BPF, and once through /proc.
struct Watching : testing::TestWithParam<bool> {
  void SetUp() override {
    if (GetParam()) NEEDS(host::bpf());
    Collector collector(read_machine().topology);
    collector.configure(settings_for("any"));
    ASSERT_EQ(collector.bpf_status().works, GetParam()) << collector.bpf_status().detail;
  }

  static Settings settings_for(const std::string& name) {
    return {.selection = {.match = name}, .interval_seconds = 0.1, .bpf = GetParam()};
  }
};
INSTANTIATE_TEST_SUITE_P(Bpf, Watching, testing::Bool());

TEST_P(Watching, AReusedPidInheritsNothing) {
  NEEDS(host::namespaces());  // choosing a PID takes the same capability
  SlowJob slow;
  ContinuousMonitor monitor(read_machine(), settings_for(slow.name));
  ASSERT_TRUE(eventually([&] {
    const Report report = monitor.step();
    return !report.workloads.empty() && has_faults(report.workloads[0].findings);
  }));

  int pid = slow.job.pid();
  slow.job.kill();
  const std::string namesake = slow.folder.path / (slow.name + "-2");
  std::filesystem::create_symlink("/bin/sleep", namesake);
  clone_args reuse{.exit_signal = SIGCHLD, .set_tid = reinterpret_cast<std::uint64_t>(&pid), .set_tid_size = 1};
  const long child = syscall(SYS_clone3, &reuse, sizeof(reuse));
  if (child == 0) _exit(execl(namesake.c_str(), namesake.c_str(), "60", nullptr));
  ASSERT_EQ(child, pid) << std::strerror(errno);

  EXPECT_TRUE(eventually([&] {
    const Report report = monitor.step();
    if (report.workloads.empty()) return false;
    EXPECT_EQ(report.workloads[0].name, slow.name + "-2");
    EXPECT_THAT(report.workloads[0].pids, testing::ElementsAre(pid));
    EXPECT_EQ(report.workloads[0].threads, 1);
    EXPECT_THAT(report.workloads[0].findings, testing::IsEmpty());
    return true;
  }));
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
}

TEST_P(Watching, AnExecStartsAfresh) {
  const TempDir folder;
  const auto name = "sh-" + std::to_string(getpid());
  const std::string shell = folder.path / name;
  std::filesystem::create_symlink("/bin/sh", shell);
  // On each signal it runs its next argument: first itself under another setting, then something else.
  const auto script = R"(next=$1; shift; trap "$next" USR1; echo ready; while :; do :; done)";
  Job job({shell, "-c", script, shell, R"(OMP_NUM_THREADS=1 exec "$0" -c "$1" "$0" "$2")", script, "exec sleep 60"},
          {.env = {{"OMP_NUM_THREADS", "8"}}});
  Collector collector(read_machine().topology);
  collector.configure(settings_for(name));
  collector.allow_reinspection(false);
  const auto setting = [&]() -> std::string {
    const Snapshot snapshot = collector.sweep(nullptr);
    if (snapshot.workloads.empty()) return "none";
    return snapshot.workloads[0].processes[0].inspection->environment->at("OMP_NUM_THREADS");
  };
  ASSERT_TRUE(eventually([&] { return setting() == "8"; }));

  kill(job.pid(), SIGUSR1);
  ASSERT_EQ(job.read_line(), "ready");
  EXPECT_TRUE(eventually([&] { return setting() == "none"; }));
  EXPECT_TRUE(eventually([&] { return setting() == "1"; }));

  kill(job.pid(), SIGUSR1);
  EXPECT_TRUE(eventually([&] { return setting() == "none"; }));
  collector.discover(10);
  EXPECT_EQ(setting(), "none");
}

TEST_P(Watching, AQuotaThatChangesAndThenGoesWithItsGroup) {
  NEEDS(host::cpu_cgroup());
  const TempCgroup group;
  ASSERT_TRUE(group.set_quota(0.25));
  const Job job(group.inside({omp_job, "170", "coarse"}), {.env = {{"OMP_NUM_THREADS", "1"}}, .cpus = own_cpus(1)});
  ContinuousMonitor monitor(read_machine(),
                            {.selection = {.pids = {job.pid()}}, .interval_seconds = 0.1, .bpf = GetParam()});
  monitor.step();
  const auto comes_to = [&](double budget_cpus) {
    return eventually([&] {
      const auto workload = monitor.step().workloads.at(0);
      EXPECT_GE(workload.usage.run_cpus, 0);
      const bool throttled = std::ranges::contains(workload.findings, "cpu-throttling", &Finding::rule);
      const bool ruled_out = std::ranges::contains(workload.ruled_out, "cpu-throttling");
      return workload.usage.budget_cpus == budget_cpus && (budget_cpus < 1 ? throttled : ruled_out && !throttled);
    });
  };
  EXPECT_TRUE(comes_to(0.25));
  ASSERT_TRUE(group.set_quota(0.125));
  EXPECT_TRUE(comes_to(0.125));
  ASSERT_TRUE(group.remove_from_under(job.pid()));
  EXPECT_TRUE(comes_to(1));
}

TEST(Churn, AThousandShortProcessesASecondStayOneWorkload) {
  const SlowJob slow;
  const std::string forker = slow.folder.path / ("f" + slow.name);
  std::filesystem::create_symlink(BUILD_DIR "/tests/churn_job", forker);
  Job churn({forker, "1000"});
  Daemon daemon({"--match", slow.name});
  daemon.await_log("[oversubscription] on workload " + slow.name);
  while (std::stoi(churn.read_line()) < 5000) EXPECT_LE(value_in(daemon.metrics(), "threadfit_workloads").value(), 2);
  EXPECT_EQ(fetch(daemon.url() + "/healthz").status, 200);
  churn.kill();
  EXPECT_TRUE(eventually([&] { return value_in(daemon.metrics(), "threadfit_workloads") == 1; }));
}

TEST(Hidepid, AUserSeesOwnJobsAndIsToldWhyNotOthers) {
  NEEDS(host::root(), host::namespaces());
  const Words isolate{"unshare", "--pid", "--mount", "--fork", "--kill-child"};
  const TempDir folder;
  std::filesystem::permissions(folder.path, std::filesystem::perms::all);
  for (const auto& file : {threadfit_binary, omp_job}) std::filesystem::copy(file, folder.path);
  const auto script = R"(cd "$0"; mount -t proc -o "hidepid=$1" proc /proc
      user="setpriv --reuid=65534 --regid=65534 --clear-groups"
      mkfifo "out$1"; OMP_NUM_THREADS=8 taskset -c "$2" $user ./omp_job >"out$1" & read -r ready <"out$1"
      $user ./threadfit diagnose --format=json; $user ./threadfit diagnose 1)";
  for (const auto* level : {"1", "2"}) {
    Words command = isolate;
    command.insert(command.end(), {"sh", "-c", script, folder.path, level, own_cpus(1).to_string()});
    const auto finished = run(command);
    EXPECT_THAT(json::parse(finished.out).at("workloads").at(0).at("findings").dump(), HasSubstr("oversubscription"));
    EXPECT_THAT(finished.err, HasSubstr("/proc hides process 1 (hidepid)"));
    EXPECT_EQ(finished.status, 3);
  }
}

}  // namespace
}  // namespace threadfit::test
