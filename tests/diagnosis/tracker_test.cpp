#include "diagnosis/tracker.hpp"

#include <gmock/gmock.h>

namespace threadfit {
namespace {

// One letter a window: F a fault, . clear, ? not checked. The answer has F where the finding holds.
std::string track(std::string_view windows) {
  Tracker tracker;
  std::string held;
  for (const char window : windows) {
    Report report{.workloads = {{.id = {1, 1}}}};
    auto& workload = report.workloads[0];
    if (window == 'F') {
      workload.findings = {{.rule = "rule", .severity = Severity::warning}};
      workload.plan.manual = {"fix it"};
    }
    if (window == '?') workload.not_checked = {{"rule", "denied"}};
    tracker.apply(report);
    held += workload.findings.empty() ? '.' : 'F';
    EXPECT_EQ(workload.findings.empty(), workload.plan.empty());
  }
  return held;
}

TEST(Tracker, RaisesAndClearsAfterThreeWindows) {
  EXPECT_EQ(track("FFFF...."), "..FFFF..");
}

TEST(Tracker, ShortPhasesDoNotFlap) {
  EXPECT_EQ(track("FF.FF.FF."), ".........");
  EXPECT_EQ(track("FFF..F..F"), "..FFFFFFF");
}

TEST(Tracker, NotCheckedNeverCountsAsCleared) {
  EXPECT_EQ(track("FFF??????..."), "..FFFFFFFFF.");
}

TEST(Tracker, ANewProgramAnswersOnlyForWhatIsSeenInIt) {
  for (const bool is_slow_too : {false, true}) {
    Tracker tracker;
    const WorkloadReport slow{.name = "a.py", .findings = {{.rule = "rule", .severity = Severity::warning}}};
    for (int window = 0; window < 3; ++window) {
      Report report{.workloads = {slow}};
      tracker.apply(report);
    }
    const WorkloadReport unchecked{.not_checked = {{"rule", "denied"}}};
    Report report{.workloads = {is_slow_too ? slow : unchecked}};
    report.workloads[0].name = "b.py";
    tracker.apply(report);
    EXPECT_EQ(has_faults(report), is_slow_too);
  }
}

}  // namespace
}  // namespace threadfit
