#include "model/tables/launchers.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "model/tables/allowed_variables.hpp"

namespace threadfit {
namespace {

TEST(Launchers, EachRowIsFoundByItsIdAndAnUnknownIdIsTheShell) {
  for (const Launcher& launcher : launchers()) EXPECT_EQ(&find_launcher(launcher.id), &launcher) << launcher.id;
  EXPECT_EQ(find_launcher("no such launcher").id, "shell");
}

// Advice is formatted only when a job needs it, so a misspelt placeholder would otherwise show on a user's machine.
TEST(Launchers, AdviceUsesOnlyThePlaceholdersOfItsColumn) {
  const auto fill = [](std::string_view text, auto... names) {
    return fmt::format(fmt::runtime(text), fmt::arg(names, 1)...);
  };
  for (const Launcher& launcher : launchers()) {
    SCOPED_TRACE(launcher.id);
    EXPECT_NO_THROW(fill(launcher.command_line, "set", "unset", "taskset", "unbind"));
    EXPECT_NO_THROW(fill(launcher.place_compact, "cpus", "threads"));
    EXPECT_NO_THROW(fill(launcher.place_scatter, "cpus", "threads"));
    EXPECT_NO_THROW(fill(launcher.unbind_advice, "cores"));
    EXPECT_NO_THROW(fill(launcher.cpus_request, "cpus", "percent", "owner"));
    EXPECT_NO_THROW(fill(launcher.exclude_request, "node"));
  }
}

TEST(Launchers, EachRowHasTheWordsThatItsMessagesNeed) {
  for (const Launcher& launcher : launchers()) {
    SCOPED_TRACE(launcher.id);
    EXPECT_EQ(launcher.starts == Starts::batch_jobs, !launcher.name.empty());
    EXPECT_EQ(launcher.syntax == Syntax::batch_script, !launcher.where_to_export.empty());
    EXPECT_EQ(launcher.unbind_variables.empty(), launcher.unbind_option.empty());
    EXPECT_TRUE(!launcher.command.empty() || (launcher.ranks.empty() && !launcher.can_bind()));
  }
}

TEST(AllowedVariables, KeepOnlyWhatTheDiagnosisReads) {
  for (const auto* name : {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_CPUS_ON_NODE", "SYSTEMD_EXEC_PID", "KMP_BLOCKTIME"})
    EXPECT_EQ(allowed_value(name, "7"), "7") << name;
  for (const auto* name : {"", "HF_TOKEN", "OMP_THREAD_LIMIT", "LOCAL_WORLD_SIZE"})
    EXPECT_EQ(allowed_value(name, "7"), "") << name;
  EXPECT_EQ(allowed_value("RANK", "17"), "17");
  EXPECT_EQ(allowed_value("RANK", "colonel"), "");
  EXPECT_EQ(allowed_value("XLA_FLAGS", "--xla_dump_to=/a --xla_cpu_max_isa=AVX --b"), "--xla_cpu_max_isa=AVX");
  EXPECT_EQ(allowed_value("XLA_FLAGS", "--xla_dump_to=/a"), "");
}

}  // namespace
}  // namespace threadfit
