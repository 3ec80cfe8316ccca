#include <gmock/gmock.h>

#include <random>

#include "exporters/launch/tuning_command.hpp"
#include "model/text.hpp"
#include "probes/file.hpp"
#include "tests/support/needs.hpp"
#include "tests/tuning/tune_runs.hpp"

namespace threadfit::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

const std::string awkward_utf8 = "\033[2J\u009b\u202e\x7f'\"$(exit 9)`x`\\x41!!\t\n</script><b>é";
const std::string awkward = awkward_utf8 + "\xff\xc3";

void expect_inert(const std::string& output) {
  EXPECT_FALSE(output.empty());
  for (const auto line : split(output, "\n")) EXPECT_EQ(printable(line), line);
}

void expect_inert(const Finished& finished, const std::string& format) {
  EXPECT_EQ(finished.status, 0) << finished.err;
  expect_inert(finished.out + finished.err);
  EXPECT_TRUE(format != "json" || json::accept(finished.out));
  EXPECT_TRUE(format != "html" || !finished.out.contains("</script"));
}

std::string line_after(const std::string& label, const std::string& report) {
  const auto lines = split(report, "\n");
  const auto found = std::ranges::find(lines, label, trim);
  return lines.end() - found >= 2 ? std::string(found[1]) : "exit 1";
}

Finished paste(const std::string& line) {
  return run({"bash", "-c", "PATH=" BUILD_DIR ":$PATH\n" + line});
}

std::string script_in(const TempDir& folder, const std::string& name, const std::string& text) {
  const auto path = folder.write(name, "#!/bin/sh\n" + text);
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

TEST(UsersText, ArgumentsReachTheCommandAsTyped) {
  const Words words{"[1,2]", "[]", "", "--", "++", "%%", "{}", "--workers", "tune", awkward};
  std::string expected;
  for (const auto& word : words) expected += word + '|';
  for (Words command : {Words{"run", "--", "printf", "%s|"}, Words{"run", "printf", "%s|"}}) {
    command.insert(command.end(), words.begin(), words.end());
    EXPECT_EQ(run_threadfit(command).out, expected);
  }
  const TempDir folder;
  const std::string seen = folder.path / "seen";
  Words command = tune_command({"--metric", score, "--threads", "1"}, R"(printf '%s|' "$@" >"$0"; echo score=1)");
  command.push_back(seen);
  command.insert(command.end(), words.begin(), words.end());
  EXPECT_EQ(run(command).status, 0);
  EXPECT_EQ(*read_file(seen), expected);
}

TEST(UsersText, TheWinningLineStartsWhatWasMeasured) {
  const TempDir folder;
  const auto job = script_in(folder, "lr=0.1 \033",
                             R"(printf '%s|' "$@" "$ENGINE" "${OLD-unset}"; echo score=$((${#1} + ${#ENGINE})))");
  const auto tuned = run(in_bash(R"(OLD=1 "$1" tune --metric "$2" --threads 1 --param "name=a,$3" --env "ENGINE=a,$3" )"
                                 R"(--env OLD= -- "$4" {name} '' 'a  b' '~' '*')",
                                 {threadfit_binary, score, awkward, job}));
  expect_inert(tuned, "text");
  EXPECT_THAT(paste("export OLD=1\n" + line_after("start it with:", tuned.out)).out,
              testing::StartsWith(awkward + "||a  b|~|*|" + awkward + "|unset|score="));
}

TEST(UsersText, RandomBytesSurviveBash) {
  std::mt19937 random(1);
  Words command{"printf", "%s|"};
  std::string expected;
  for (int i = 0; i < 500; ++i) {
    std::string& word = command.emplace_back(random() % 6, ' ');
    for (char& letter : word) letter = static_cast<char>(1 + random() % (i % 2 == 0 ? 255 : 127));
    expected += word + '|';
  }
  const auto line = command_line_of({}, command);
  EXPECT_EQ(printable(line), line);
  EXPECT_EQ(paste(line).out, expected);
}

TEST(UsersText, AProgramIsNeverTakenForAnAssignmentOrAKeyword) {
  const TempDir folder;
  for (const std::string name : {"a=b", "time"}) {
    script_in(folder, name, "echo ran");
    for (const EnvironmentChanges& env : {EnvironmentChanges{}, EnvironmentChanges{{"OLD", std::nullopt}}}) {
      EXPECT_EQ(paste("PATH=" + folder.path.string() + ":$PATH\n" + command_line_of({{env}}, {name})).out, "ran\n");
    }
  }
}

TEST(UsersText, TheLineForSeveralCopiesKeepsTheUsersVariables) {
  NEEDS(host::two_cpus());
  const Setting setting{.plan = {{{"MKL_NUM_THREADS", "7"}, {"OMP_PROC_BIND", "true"}}},
                        .copies = 2,
                        .threads = 1,
                        .placement = Placement::compact};
  EXPECT_EQ(paste(command_line_of(setting, {"sh", "-c", "echo $MKL_NUM_THREADS $OMP_PROC_BIND"})).out,
            "7 true\n7 true\n");
}

TEST(UsersText, AVariedPathChoosesTheProgram) {
  const TempDir folder;
  script_in(folder, "slow/job", "echo score=1");
  script_in(folder, "fast/job", "echo score=2");
  const auto tuned = run({"env", "PATH=" + (folder.path / "slow").string(), threadfit_binary, "tune", "--metric", score,
                          "--threads", "1", "--env", "PATH=" + (folder.path / "fast").string(), "--", "job"});
  EXPECT_THAT(tuned.out, HasSubstr("2.00x as fast"));
}

TEST(UsersText, StaysInertInEveryFormatAndNoSecretLeaks) {
  const TempDir folder;
  const auto job = script_in(folder, "\033[2J<b>\xff", R"(sleep 0.02; echo "$TOKEN score=${#1}")");
  const std::string plan = folder.path / "plan.json";
  for (const char* format : {"text", "json", "html"}) {
    const auto tuned = run({"env",
                            "TOKEN=hunter2",
                            "ENGINE=hunter2",
                            threadfit_binary,
                            "tune",
                            "--format",
                            format,
                            "--metric",
                            score,
                            "--threads",
                            "1",
                            "--save",
                            plan,
                            "--param",
                            "name=a," + awkward_utf8,
                            "--env",
                            "ENGINE=" + awkward_utf8,
                            "--",
                            job,
                            "{name}"});
    expect_inert(tuned, format);
    expect_inert(*read_file(plan));
    EXPECT_THAT(tuned.out + tuned.err + *read_file(plan), Not(HasSubstr("hunter2")));
  }
  EXPECT_EQ(run_threadfit({"run", "--plan", plan, "--", "printf", "%s", "{name}"}).out, awkward_utf8);
}

TEST(UsersText, PlanAndRunShowNoValueOfTheEnvironment) {
  for (const char* format : {"text", "json"}) {
    const auto planned = run({"env", "TOKEN=hunter2", "OMP_PLACES=hunter2", "CUDA_VISIBLE_DEVICES=hunter2",
                              threadfit_binary, "plan", "--format", format});
    EXPECT_THAT(planned.out, testing::AllOf(HasSubstr("OMP_PLACES"), Not(HasSubstr("hunter2"))));
  }
  EXPECT_THAT(run({"env", "LOCAL_RANK=hunter2", "LOCAL_WORLD_SIZE=2", threadfit_binary, "run", "--", "true"}).err,
              testing::AllOf(HasSubstr("LOCAL_RANK"), Not(HasSubstr("hunter2"))));
}

TEST(UsersText, AHeaderStaysInert) {
  const TempDir folder;
  const auto file = folder.write("a.csv", "threads,\"\033[2J\xff\n</script>$(x) per second\"\n1,10\n2,18\n4,30\n");
  for (const char* format : {"text", "json", "html"})
    expect_inert(run_threadfit({"scale", file, "--predict", "8", "--format", format}), format);
}

TEST(UsersText, RefusalsAreOneInertLine) {
  const TempDir folder;
  const auto table = folder.write("\033[2J\xff.csv", "threads,seconds\n1,\033[2J\xff\n");
  const auto doubtful = folder.write("doubtful.csv", "threads,\"\033[2J\xff\n$(x)\"\n1,2\n");
  const auto plan = folder.write("plan.json", R"({"schema": 1, "best": {"plan": {"env": {"\u001b\u009b": ""}}}})");
  for (const Words& arguments : std::vector<Words>{{"scale", table},
                                                   {"scale", awkward},
                                                   {"scale", doubtful},
                                                   {"scale", table, "--result", awkward},
                                                   {"plan", "--cpus", awkward},
                                                   {"run", "--", awkward},
                                                   {"run", "--plan", table, "--", "true"},
                                                   {"run", "--plan", plan, "--", "true"},
                                                   {"tune", "--env", awkward, "--", "true"},
                                                   {"tune", "--metric", '(' + awkward, "--", "true"},
                                                   {"tune", "--save", awkward, "--", "true"}}) {
    const auto refused = run_threadfit(arguments);
    EXPECT_EQ(refused.status, 2) << refused.err;
    EXPECT_EQ(std::ranges::count(refused.err, '\n'), 1);
    expect_inert(refused.err);
  }
  expect_inert(tune({}, R"(printf '\033[2J\377'; exit 1)").err);
}

}  // namespace
}  // namespace threadfit::test
