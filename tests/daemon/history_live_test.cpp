#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "tests/daemon/live_daemon.hpp"
#include "tests/support/needs.hpp"

namespace threadfit::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr int first_user = 64101;
constexpr int second_user = 64102;

double children_cpu_seconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

class DaemonHistory : public testing::Test {
 protected:
  void SetUp() override {
    NEEDS(host::root());
    fs::permissions(folder.path, fs::perms::all | fs::perms::sticky_bit);
    fs::copy_file(threadfit_binary, threadfit);
    fs::copy_file(omp_job, program);
  }

  void start_daemon(const Words& options = {}, const Words& launcher = {threadfit_binary}) {
    daemon.emplace(joined({"--socket", socket, "--state-dir", state, "--match", name}, options), launcher);
    ASSERT_TRUE(eventually([&] { return daemon->sweeps() > 0; }));
  }

  Finished jobs(const Words& options, int user = 0) const {
    return run(as(user, joined({threadfit, "jobs", "--socket", socket}, options)));
  }

  json finished_jobs(std::size_t count) const {
    json found;
    EXPECT_TRUE(eventually([&] {
      found = json::parse(jobs({"--format=json"}).out).at("jobs");
      return found.size() == count &&
             std::ranges::none_of(found, [](const json& job) { return job.at("running") == true; });
    })) << found;
    return found;
  }

  void run_slow_job(int user, EnvironmentChanges env = {}, const std::string& seconds = "3") const {
    env.insert({{"OMP_NUM_THREADS", "8"}, {"GOMP_SPINCOUNT", "INFINITE"}});
    Job(as(user, {program, seconds}), {.env = env, .cpus = own_cpus(1)}).wait();
  }

  TempDir folder;
  std::string name = "job-" + std::to_string(getpid());
  std::string program = folder.path / name;
  std::string threadfit = folder.path / "threadfit";
  std::string socket = folder.path / "socket";
  std::string state = folder.path / "state";
  std::optional<Daemon> daemon;
};

TEST_F(DaemonHistory, CountsAJobsCpuTimeAsTheKernelDoesWithWorkersThatNoSweepSees) {
  start_daemon();
  fs::remove(program);
  fs::copy_file("/bin/sh", program);
  const double before = children_cpu_seconds();
  Child({program, "-c", R"(for i in $(seq 150); do sh -c 'i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done'; done)"})
      .wait();
  const double used = children_cpu_seconds() - before;
  EXPECT_NEAR(finished_jobs(1).at(0).at("cpu_seconds").get<double>(), used, 0.02 * used + 0.02);
}

TEST_F(DaemonHistory, ShowsUsersTheirOwnJobsWithWasteIdleCpusAndTheFix) {
  NEEDS(host::perf_events(), host::two_cpus());
  start_daemon();
  run_slow_job(first_user, {{"SLURM_JOB_ID", "71"}, {"SLURM_JOB_ACCOUNT", "physics"}, {"SLURM_CPUS_ON_NODE", "2"}});
  run_slow_job(second_user, {{"SLURM_JOB_ID", "72"}});
  const json job = finished_jobs(2).at(1);
  const double seconds = job.at("seconds");
  EXPECT_EQ(job.at("account"), "physics");
  EXPECT_GT(job.at("wasted_cpu_seconds"), 0.3 * job.at("cpu_seconds").get<double>());
  EXPECT_NEAR(job.at("allocated_cpu_seconds"), 2 * seconds, 0.1);
  EXPECT_GT(job.at("idle_cpu_seconds"), 0.9 * seconds);

  EXPECT_THAT(jobs({"71"}, first_user).out, AllOf(HasSubstr("[oversubscription]"), HasSubstr("OMP_NUM_THREADS=1")));
  EXPECT_THAT(jobs({"--by=user"}).out, AllOf(HasSubstr("64101"), HasSubstr("64102")));
  EXPECT_THAT(jobs({"--by=user"}, first_user).out, AllOf(HasSubstr("64101"), Not(HasSubstr("64102"))));
  EXPECT_THAT(jobs({"72"}, first_user).err, HasSubstr("no job '72' of yours"));
  EXPECT_THAT(jobs({"--user=64102"}, first_user).err, HasSubstr("only root"));
  EXPECT_THAT(run(as(first_user, {threadfit, "jobs", "--state-dir", state})).err, HasSubstr("Permission denied"));
}

TEST_F(DaemonHistory, KeepsNamesAsText) {
  start_daemon();
  const std::string hostile = "=1+1'); DROP TABLE jobs;--<script>\x1b[2J";
  run_slow_job(first_user, {{"SLURM_JOB_ID", "71"}, {"SLURM_JOB_ACCOUNT", hostile}}, "1");
  EXPECT_THAT(finished_jobs(1).at(0).at("account").get<std::string>(), HasSubstr("DROP TABLE jobs"));
  for (const std::string query : {"71", "--by=account"}) {
    EXPECT_THAT(jobs({query, "--format=csv"}).out, HasSubstr(R"("'=1+1'); DROP TABLE jobs;'--)"));
    EXPECT_THAT(jobs({query, "--format=html"}).out, AllOf(HasSubstr("&lt;script&gt;"), Not(HasSubstr("--<script>"))));
    EXPECT_THAT(jobs({query}).out, AllOf(HasSubstr("DROP TABLE"), Not(HasSubstr("\x1b"))));
  }
}

TEST_F(DaemonHistory, AJobKeepsItsRecordThroughAKill) {
  start_daemon();
  Job job({program, "60"}, {.env = {{"OMP_NUM_THREADS", "1"}}});
  ASSERT_TRUE(eventually([&] { return contains(jobs({}).out, "running"); }));
  const json before = json::parse(jobs({"--format=json"}).out).at("jobs").at(0);
  daemon->kill();
  start_daemon();
  ASSERT_TRUE(eventually([&] { return contains(daemon->metrics(), name); }));
  job.kill();
  const json after = finished_jobs(1).at(0);
  EXPECT_EQ(after.at("id"), before.at("id"));
  EXPECT_GT(after.at("cpu_seconds"), before.at("cpu_seconds"));
}

TEST_F(DaemonHistory, SetsADamagedFileAsideAndCarriesOn) {
  const std::string damage(8192, 'x');
  folder.write("state/history.db", damage);
  start_daemon();
  run_slow_job(first_user, {}, "1");
  finished_jobs(1);
  EXPECT_EQ(*read_file(state + "/history.db.damaged-1"), damage);
}

TEST_F(DaemonHistory, LosesNoJobToAFullDisk) {
  NEEDS(host::namespaces());
  fs::create_directory(state);
  start_daemon({}, {"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs -o size=1m,mode=700 none "$0" && exec "$@")",
                    state, threadfit_binary});
  finished_jobs(0);
  const std::string filler = process_path(daemon->pid(), "root") + state + "/filler";
  std::ofstream(filler) << std::string(2 << 20, 'x');
  run_slow_job(first_user, {}, "1");
  daemon->await_log("cannot save the history");
  EXPECT_THAT(jobs({}).err, HasSubstr("the latest jobs are missing"));
  EXPECT_TRUE(eventually([&] { return !contains(daemon->metrics(), name); }));
  fs::remove(filler);
  finished_jobs(1);
}

TEST_F(DaemonHistory, IsOutOfTheSamplersReach) {
  start_daemon();
  finished_jobs(0);
  for (const auto& link : fs::directory_iterator(process_path(daemon->pid(), "fd"))) {
    std::error_code closed;
    EXPECT_THAT(fs::read_symlink(link, closed).string(), Not(HasSubstr(state)));
  }
  for (const auto& file : fs::directory_iterator(state)) EXPECT_EQ(file.status().permissions(), fs::perms::owner_read);
}

TEST_F(DaemonHistory, AWebhookHearsOfAJobsEnd) {
  const Listener webhook;
  const auto settings =
      folder.write("settings.toml", "interval = '200ms'\nhttp.listen = '127.0.0.1:0'\npush.job_ends = true\n");
  const Daemon alone({"--config", settings, "--match", name, "--webhook", "http://" + webhook.address()});
  run_slow_job(first_user);
  json event;
  while (event["event"] != "ended") event = webhook.answer(200);
  EXPECT_EQ(event.at("job").at("user"), "64101");
  EXPECT_THAT(event.at("job").at("fix").get<std::string>(), HasSubstr("OMP_NUM_THREADS=1"));
}

}  // namespace
}  // namespace threadfit::test
