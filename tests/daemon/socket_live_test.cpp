#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "formats/socket_messages.hpp"
#include "probes/unix_socket.hpp"
#include "tests/daemon/live_daemon.hpp"
#include "tests/support/needs.hpp"

namespace threadfit::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Ordinary users, who need no account.
constexpr int ada = 64101;
constexpr int bob = 64102;
constexpr int service = 64103;

bool is_sampled(const json& workload) {
  return workload.at("usage").at("spin_share").is_number();
}

// Speaks the protocol as that user.
class Client {
 public:
  Client(int user, const std::string& path) {
    if (setegid(user) == 0 && seteuid(user) == 0) socket_ = connect_to(path);
    if (seteuid(0) != 0 || setegid(0) != 0 || !socket_) throw std::runtime_error("cannot connect");
  }

  void say(const std::string& line) const { send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL); }
  void finish() const { shutdown(socket_.get(), SHUT_WR); }

  // For each process's first thread, as a workload of its own.
  void request(const std::vector<int>& pids, double seconds = 0.2) const {
    SampleRequest request{getpid(), seconds};
    for (const int pid : pids) request.workloads.push_back({{pid, pid}});
    say(write_request(request));
  }

  // Until the daemon hangs up.
  std::string hear() const {
    std::string text;
    std::array<char, 4096> chunk;
    for (ssize_t length = 0; (length = recv(socket_.get(), chunk.data(), chunk.size(), 0)) > 0;)
      text.append(chunk.data(), length);
    return text;
  }

 private:
  Descriptor socket_;
};

class DaemonSocket : public testing::Test {
 protected:
  void SetUp() override {
    NEEDS(host::root(), host::perf_events());
    fs::permissions(folder.path, fs::perms::all | fs::perms::sticky_bit);
    fs::copy_file(threadfit_binary, threadfit);
    fs::copy_file(omp_job, job_program);
    fs::copy_file(BUILD_DIR "/tests/without_perf", without_perf);
  }

  void start_daemon(const Words& options = {}) {
    daemon.emplace(joined({"--socket", path, "--match", "nothing-at-all"}, options));
  }

  Job start_job(const Words& launcher) const {
    return Job(joined(launcher, {job_program, "60"}), {.env = {{"OMP_NUM_THREADS", "1"}}});
  }

  // By a user without perf rights.
  Finished diagnose(int user, const Words& options, const Words& wrapper = {}) const {
    return run(as(
        user,
        joined(joined(wrapper, {without_perf, threadfit, "diagnose", "--format", "json", "--socket", path}), options)));
  }

  json workload_of(int user, int pid, const Words& wrapper = {}) const {
    return json::parse(diagnose(user, {std::to_string(pid), "--duration", "500ms"}, wrapper).out).at("workloads").at(0);
  }

  std::string answer_to(int user, const std::vector<int>& pids, double seconds = 0.2) const {
    const Client caller(user, path);
    caller.request(pids, seconds);
    return caller.hear();
  }

  TempDir folder;
  std::string path = folder.path / "socket";
  std::string threadfit = folder.path / "threadfit";
  std::string job_program = folder.path / "private-job";
  std::string without_perf = folder.path / "without_perf";
  std::optional<Daemon> daemon;
};

TEST_F(DaemonSocket, AUserWithoutPerfRightsGetsAFaultThatNeedsSamples) {
  NEEDS(host::two_cpus());
  const Job job(as(ada, {job_program, "60", "sparse"}), {.env = {{"OMP_WAIT_POLICY", "ACTIVE"}}, .cpus = own_cpus(2)});
  const auto alone = diagnose(ada, {std::to_string(job.pid())});
  EXPECT_THAT(alone.err, AllOf(HasSubstr("no daemon answers"), HasSubstr("watching without it")));
  const json blind = json::parse(alone.out).at("workloads").at(0);
  EXPECT_FALSE(is_sampled(blind));
  EXPECT_THAT(blind.at("findings").dump(), Not(HasSubstr("spin-waste")));

  start_daemon();
  EXPECT_TRUE(eventually([&] { return contains(workload_of(ada, job.pid()).at("findings").dump(), "spin-waste"); }));
  const auto top = run(as(ada, {without_perf, threadfit, "top", "--socket", path}));
  EXPECT_THAT(top.out, AllOf(HasSubstr("private-job"), Not(HasSubstr("unknown")))) << top.err;
}

TEST_F(DaemonSocket, ACommandIsSampledFromItsStartToItsEnd) {
  start_daemon();
  const auto finished = diagnose(ada, {"--", "env", "OMP_NUM_THREADS=1", job_program, "2"});
  EXPECT_TRUE(is_sampled(json::parse(finished.out).at("workloads").at(0))) << finished.out << finished.err;
}

TEST_F(DaemonSocket, WorkersThatComeAndGoAreStillNamed) {
  NEEDS(host::program("python3"));
  start_daemon();
  const Job job(as(ada, {"/usr/bin/python3", "-c", R"(
import multiprocessing
data = [[i] for i in range(500_000)]
print("ready", flush=True)
while True:
    with multiprocessing.Pool(2) as pool: pool.map(abs, [1, 2]))"}));
  EXPECT_TRUE(eventually([&] { return contains(workload_of(ada, job.pid()).at("findings").dump(), "worker-churn"); }));
}

TEST_F(DaemonSocket, AnotherUserGetsNothingAndRootEverything) {
  start_daemon();
  const Job adas = start_job(as(ada, {}));
  const Job bobs = start_job(as(bob, {}));
  const json refused = workload_of(bob, adas.pid());
  EXPECT_FALSE(is_sampled(refused));
  EXPECT_THAT(refused.at("not_checked").dump(), HasSubstr("the daemon refused to sample it: it samples only your own"));
  EXPECT_EQ(json::parse(diagnose(bob, {"--duration", "200ms"}).out).at("workloads").size(), 1);

  constexpr int no_such_pid = 1 << 23;
  EXPECT_EQ(answer_to(bob, {adas.pid()}), answer_to(bob, {no_such_pid}));
  const auto two = read_answer(answer_to(bob, {adas.pid(), bobs.pid()}));
  EXPECT_FALSE(two->at(0));
  EXPECT_FALSE(two->at(1)->profile.sites.empty());
  EXPECT_FALSE(read_answer(answer_to(0, {adas.pid()}))->at(0)->profile.sites.empty());

  // One workload of mixed owners, in which another's thread also goes under the caller's own process.
  const Client caller(bob, path);
  caller.say(
      write_request({getpid(), 0.2, {{{adas.pid(), adas.pid()}, {bobs.pid(), adas.pid()}, {bobs.pid(), bobs.pid()}}}}));
  const auto mixed = read_answer(caller.hear());
  EXPECT_THAT(mixed->at(0)->profile.sites,
              AllOf(Not(testing::IsEmpty()), testing::Each(testing::Field(&SampleSite::tid, bobs.pid()))));
}

TEST_F(DaemonSocket, AUsersOwnPrivilegedProcessesAreNotSampled) {
  NEEDS(host::set_id_programs());
  start_daemon();
  const auto is_refused = [&](const Words& launcher) {
    const Job job = start_job(launcher);
    return contains(answer_to(ada, {job.pid()}), "only your own");
  };
  EXPECT_FALSE(is_refused(as(ada, {})));
  EXPECT_TRUE(is_refused(as(ada, {"--inh-caps=+net_raw", "--ambient-caps=+net_raw"})));
  for (const int mode : {04755, 02755, 0711}) {  // a program that its user may not read is not dumpable
    chmod(job_program.c_str(), mode);
    // Through env, since setpriv itself can still read everything.
    EXPECT_TRUE(is_refused(as(ada, {"env"}))) << std::oct << mode;
  }
  constexpr int nobody = 65534;  // whom the daemon has become
  EXPECT_THAT(answer_to(nobody, {daemon->pid(), daemon->publisher_pid()}), HasSubstr("only your own"));
}

TEST_F(DaemonSocket, NamespacesGiveNoMoreRights) {
  NEEDS(host::namespaces());
  start_daemon();
  const Words rootless{"unshare", "--map-root-user"};
  const Job adas = start_job(as(ada, rootless));
  EXPECT_TRUE(is_sampled(workload_of(ada, adas.pid())));
  EXPECT_THAT(answer_to(bob, {adas.pid()}), HasSubstr("only your own"));

  const auto inside = run(joined({"unshare", "--pid", "--fork", "--mount-proc"},
                                 as(ada, {threadfit, "diagnose", "--socket", path, "--", job_program, "1.5"})));
  EXPECT_THAT(inside.out, HasSubstr("another PID namespace")) << inside.err;
}

TEST_F(DaemonSocket, AnotherUsersDaemonIsNotTrusted) {
  daemon.emplace(Words{"--socket", path}, as(bob, {threadfit}));
  const Job job = start_job(as(ada, {}));
  const Words briefly{std::to_string(job.pid()), "--duration", "100ms"};
  EXPECT_THAT(diagnose(ada, briefly).err, HasSubstr("is not trusted"));
  EXPECT_EQ(diagnose(bob, briefly).err, "");
  kill(daemon->pid(), SIGTERM);
  EXPECT_EQ(daemon->wait(), 0);
  EXPECT_FALSE(fs::exists(path));
}

TEST_F(DaemonSocket, OneUserCannotHoldUpAnother) {
  start_daemon();
  const Job adas = start_job(as(ada, {}));
  const Job bobs = start_job(as(bob, {}));
  std::vector<Client> long_bursts;
  for (int i = 0; i < 8; ++i) long_bursts.emplace_back(bob, path).request({bobs.pid()}, 60);
  EXPECT_THAT(answer_to(bob, {bobs.pid()}), HasSubstr("as much for you as it may"));
  std::vector<Client> silent;
  for (int i = 0; i < 4; ++i) silent.emplace_back(bob, path).say("{");
  EXPECT_THAT(Client(bob, path).hear(), HasSubstr("too many connections"));
  EXPECT_THAT(answer_to(ada, {adas.pid()}), HasSubstr("private-job"));
  EXPECT_EQ(silent.back().hear(), "");

  long_bursts.back().finish();
  EXPECT_LT(read_answer(long_bursts.back().hear())->at(0)->profile.seconds, 59);
  long_bursts.clear();
  EXPECT_TRUE(eventually([&] { return contains(answer_to(bob, std::vector(384, bobs.pid())), "private-job"); }));

  const Client endless(bob, path);
  endless.say(std::string(20'000, 'x'));
  EXPECT_THAT(endless.hear(), HasSubstr("too long"));
}

TEST_F(DaemonSocket, OnlyADeadSocketIsReplacedAndOnlyThePublisherHoldsIt) {
  const auto another = [&](const std::string& socket) {
    return run_threadfit({"daemon", "--listen", "127.0.0.1:0", "--socket", socket});
  };
  start_daemon();
  EXPECT_THAT(another(path).err, HasSubstr("another daemon does"));
  EXPECT_THAT(another(job_program).err, HasSubstr("it is not a socket"));
  EXPECT_EQ(another(folder.path / "absent/socket").status, 2);
  // The sampler lives on, stopped, so the socket dies only if that does not hold it.
  kill(daemon->pid(), SIGSTOP);
  kill(daemon->publisher_pid(), SIGKILL);
  EXPECT_TRUE(eventually([&] { return !connect_to(path); }));
  start_daemon({"--no-sampling"});
  EXPECT_THAT(answer_to(0, {getpid()}), HasSubstr("sampling is switched off"));
}

// In a /run of the test's own, and under an account like the one that systemd makes.
TEST_F(DaemonSocket, TheDefaultSocketNeedsNoOptionAndIsNotNeeded) {
  NEEDS(host::namespaces());
  const auto in_own_run = [](const std::string& script) {
    return Words{
        "unshare", "--mount", "sh", "-c", "mount -t tmpfs -o mode=755 none /run && " + script + " && exec \"$@\"",
        "sh"};
  };
  const Words start{threadfit, "daemon", "--listen", "127.0.0.1:0", "--match", "nothing-at-all"};
  Child homeless(joined(in_own_run("true"), start));
  EXPECT_THAT(homeless.read_error_line(), HasSubstr("serving "));

  const std::string rights = "+sys_ptrace,+dac_read_search,+perfmon,+sys_admin";
  Child packaged(joined(in_own_run("install -d -o " + std::to_string(service) + " /run/threadfit && umask 077"),
                        as(service, joined({"--inh-caps=" + rights, "--ambient-caps=" + rights}, start))));
  ASSERT_THAT(packaged.read_error_line(), HasSubstr("answering users at /run/threadfit/threadfit.sock"));
  const Job job = start_job(as(ada, {}));
  const auto finished =
      run(joined({"nsenter", "--mount", "--target", std::to_string(packaged.pid())},
                 as(ada, {without_perf, threadfit, "diagnose", "--format", "json", std::to_string(job.pid())})));
  EXPECT_TRUE(is_sampled(json::parse(finished.out).at("workloads").at(0))) << finished.out;
}

}  // namespace
}  // namespace threadfit::test
