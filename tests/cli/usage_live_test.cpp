#include <gmock/gmock.h>

#include "model/text.hpp"
#include "tests/daemon/live_daemon.hpp"
#include "tests/support/live.hpp"

namespace threadfit::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string refusal_of(const Words& arguments) {
  const auto finished = run_threadfit(arguments);
  EXPECT_EQ(finished.status, 2) << finished.err;
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(finished.err, testing::MatchesRegex("threadfit: [^\n]+\n"));
  return finished.err;
}

Finished run_in_shell(const std::string& arguments) {
  return run({"sh", "-c", "\"$0\" " + arguments, threadfit_binary});
}

TEST(Usage, AWrongCommandIsNamedBesideTheRightOnes) {
  EXPECT_THAT(refusal_of({}), HasSubstr("the commands are diagnose, daemon"));
  EXPECT_THAT(refusal_of({"dignose", "12"}), HasSubstr("'dignose' is not a command; the commands are diagnose"));
  EXPECT_THAT(refusal_of({"--format", "json", "host"}), HasSubstr("'--format' is not a command"));
}

TEST(Usage, AWrongOptionIsBlamedAndNotTheWordsAfterIt) {
  EXPECT_THAT(refusal_of({"run", "--worker", "2", "--", "true"}),
              AllOf(HasSubstr("run has no option '--worker', only --workers"), HasSubstr("`threadfit run --help`")));
  EXPECT_THAT(refusal_of({"daemon", "--confg", "a.toml"}),
              AllOf(HasSubstr("no option '--confg'"), Not(HasSubstr("a.toml")), Not(HasSubstr("go after --"))));
  EXPECT_THAT(refusal_of({"plan", "4"}), HasSubstr("plan does not expect '4'"));
}

TEST(Usage, ACommandWithoutTheDashesIsToldAboutThem) {
  EXPECT_THAT(refusal_of({"diagnose", "python", "train.py"}), HasSubstr("putting -- before it"));
  EXPECT_THAT(refusal_of({"diagnose", "python", "train.py", "--lr", "3"}), HasSubstr("its own options go after --"));
}

TEST(Usage, DiagnoseStartsACommandExactlyAsTyped) {
  EXPECT_THAT(run_threadfit({"diagnose", "--", "printf", "<%s>", "[1,2]", "", "[]", "--", "--format"}).out,
              testing::StartsWith("<[1,2]><><[]><--><--format>"));
}

TEST(Usage, OptionsMayFollowPids) {
  const Job job({omp_job, "60"}, {.env = {{"OMP_NUM_THREADS", "1"}}});
  const auto finished =
      run_threadfit({"diagnose", std::to_string(job.pid()), "--format", "json", "--duration", "50ms"});
  EXPECT_EQ(nlohmann::json::parse(finished.out).at("workloads").at(0).at("name"), "omp_job");
}

TEST(Usage, AWrongValueIsNamedWithItsCause) {
  EXPECT_THAT(refusal_of({"host", "--format", "xml"}),
              HasSubstr("'xml' is not a choice; the choices are text and json"));
  EXPECT_THAT(refusal_of({"plan", "--placement", "spread"}), HasSubstr("compact and scatter"));
  EXPECT_THAT(refusal_of({"diagnose", "--match", "a", "--", "true"}), HasSubstr("cannot go with a PID or a command"));
  for (const auto* option : {"--sysroot", "--topology", "--cpuinfo"}) {
    EXPECT_THAT(refusal_of({"host", option, "/no/such/file"}), HasSubstr("/no/such/file"));
  }
}

TEST(Usage, OptionsAreListedInPlainWordsAndFitATerminal) {
  for (const auto* command : {"diagnose", "daemon", "top", "jobs", "host", "plan", "run", "tune", "scale", "explain"}) {
    const auto help = run_threadfit({command, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, AllOf(HasSubstr("Options:"), Not(HasSubstr("TEXT")), Not(HasSubstr("Excludes"))));
    for (const auto line : split(help.out, "\n")) {
      EXPECT_TRUE(!line.starts_with("  ") || line.size() <= 80) << line;
    }
  }
  EXPECT_THAT(run_threadfit({"run", "--help"}).out, HasSubstr("threadfit run [OPTIONS] -- COMMAND..."));
}

TEST(Usage, AFullOrClosedStdoutIsAnError) {
  for (const std::string arguments : {"--help", "--version", "explain"}) {
    const auto full = run_in_shell(arguments + " >/dev/full");
    EXPECT_EQ(full.status, 2) << arguments;
    EXPECT_EQ(full.err, "threadfit: cannot write to stdout: No space left on device\n");
    EXPECT_EQ(run_in_shell(arguments + " >&-").status, 2) << arguments;
  }
}

TEST(Usage, AFullOrClosedStderrKeepsTheExitStatus) {
  EXPECT_EQ(run_in_shell("explain nonsense 2>/dev/full").status, 2);
  EXPECT_EQ(run_in_shell("explain nonsense 2>&-").status, 2);
}

TEST(Usage, TheDaemonServesWithStdoutAndStderrClosed) {
  const auto address = free_address();
  const Child daemon(
      {"sh", "-c", R"(exec "$0" daemon --interval 50ms --listen "$1" >&- 2>&-)", threadfit_binary, address});
  EXPECT_TRUE(eventually([&] { return value_in(fetch(address + "/metrics").body, "threadfit_sweeps_total") >= 3; }));
}

}  // namespace
}  // namespace threadfit::test
