#include <gmock/gmock.h>

#include "tests/support/live.hpp"

namespace threadfit::test {
namespace {

using testing::HasSubstr;

const std::string dev = SOURCE_DIR "/dev";

TEST(Dev, StopsAndNamesThePackagesWhenItCannotInstallThem) {
  const TempDir tools;
  const auto add_tool = [&](const char* name, const std::string& script) {
    std::filesystem::permissions(tools.write(name, "#!/bin/sh\n" + script), std::filesystem::perms::owner_all);
  };
  for (const auto* name : {"dpkg-query", "sudo", "apt-get"}) add_tool(name, "exit 1");
  add_tool("cmake", "echo went on to build; exit 1");
  const auto finished = run({"env", "PATH=" + tools.path.string() + ":/usr/bin:/bin", dev, "diagnose"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("An administrator can run:\n  apt-get install --no-install-recommends clang"));
  EXPECT_THAT(finished.err, testing::Not(HasSubstr("went on")));
}

TEST(Dev, AnswersHelpAndNamesAWrongWord) {
  const auto help = run({dev, "--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, HasSubstr("usage: ./dev"));
  const auto wrong = run({dev, "host"});
  EXPECT_EQ(wrong.status, 2);
  EXPECT_THAT(wrong.err, HasSubstr("threadfit's own are in build/threadfit"));
  EXPECT_THAT(run({dev, "slow", "nonsense"}).err, HasSubstr("no suite tests/nonsense/run"));
}

}  // namespace
}  // namespace threadfit::test
