#include "daemon/history/job_ledger.hpp"

#include <gmock/gmock.h>

#include "exporters/metrics/owner_totals.hpp"
#include "tests/daemon/full_report.hpp"

namespace threadfit::test {
namespace {

// The job of `full_report` at this age, of which the daemon has watched the last part. It wastes half of its 2 CPUs.
Report after(double seconds, double watched_seconds) {
  Report report = full_report();
  report.workloads[0].lifetime = {.start_unix_seconds = 1000,
                                  .seconds = seconds,
                                  .watched_seconds = watched_seconds,
                                  .cpu_seconds = 2 * seconds,
                                  .wasted_cpu_seconds = watched_seconds,
                                  .seconds_by_rule = {{"oversubscription", watched_seconds}}};
  return report;
}

Report ended(Report report) {
  report.ended = std::exchange(report.workloads, {});
  return report;
}

JobLedger ledger_of(const std::string& boot, bool processes_live = true) {
  return JobLedger({"node1", boot, [processes_live](TaskId /*id*/) { return processes_live; }});
}

TEST(JobLedger, KeepsAFindingThatClearedBeforeTheEnd) {
  JobLedger ledger = ledger_of("boot");
  ledger.add(after(10, 10), {{1000, "trainer"}}, 1010);
  Report last = after(30, 30);
  last.workloads[0].findings.clear();
  last.workloads[0].plan = {};
  const JobRecord job = ledger.add(ended(last), {}, 1030).at(0);
  EXPECT_EQ(std::tuple(job.user, job.account, job.seconds(), job.is_running),
            std::tuple("trainer", "physics", 30, false));
  EXPECT_EQ(job.diagnosis.main_fault()->fix, "restart with OMP_NUM_THREADS=2");
  EXPECT_THAT(job.diagnosis.launch_lines, testing::Not(testing::IsEmpty()));
}

TEST(JobLedger, AJobThatOutlivesTheDaemonKeepsOneRecordAndIsNotCountedTwice) {
  JobLedger first = ledger_of("boot");
  first.add(after(100, 100), {}, 1100);
  const auto stored = first.unsaved(true);
  for (const bool sees_it_first : {false, true}) {
    JobLedger second = ledger_of("boot");
    if (sees_it_first) second.add(after(111, 1), {}, 1111);
    second.resume(stored);
    const JobRecord job = second.add(ended(after(150, 40)), {}, 1150).at(0);
    EXPECT_EQ(job.id, stored.at(0).id);
    EXPECT_EQ(std::tuple(job.use.cpu_seconds, job.use.wasted_cpu_seconds), std::tuple(300, 140));
    EXPECT_EQ(job.diagnosis.main_fault()->seconds, 140);
  }
}

TEST(JobLedger, AJobThatEndedUnwatchedSaysSo) {
  JobLedger first = ledger_of("boot");
  first.add(after(100, 100), {}, 1100);
  for (JobLedger later : {ledger_of("boot", false), ledger_of("another boot")}) {
    later.resume(first.unsaved(true));
    later.add({}, {}, 5000);
    const JobRecord job = later.unsaved(false).at(0);
    EXPECT_EQ(std::tuple(job.is_running, job.end_was_missed, job.end_time), std::tuple(false, true, 1100));
  }
}

TEST(OwnerTotals, ChargeEachUserTheirOwnAndNothingFromBeforeTheDaemon) {
  OwnerTotals totals;
  totals.add(after(500, 0), 0);
  totals.add(ended(after(510, 10)), 10);
  Report namesake = after(4, 4);
  namesake.workloads[0].id = {999, 2};
  namesake.workloads[0].identity.uid = 1001;
  totals.add(ended(namesake), 5);
  totals.add({}, 5);
  const auto figures = [&](int uid) {
    const Lifetime& use = totals.all().at({uid, "physics"}).use;
    return std::pair(use.cpu_seconds, *use.wasted_cpu_seconds);
  };
  EXPECT_EQ(figures(1000), std::pair(20.0, 10.0));
  EXPECT_EQ(figures(1001), std::pair(8.0, 4.0));
  totals.add({}, OwnerTotals::kept_seconds);
  EXPECT_THAT(totals.all(), testing::IsEmpty());
}

TEST(OwnerTotals, OneUserCannotMakeSeriesWithoutEnd) {
  OwnerTotals totals;
  for (int i = 0; i < 100; ++i) {
    Report report = after(1, 1);
    report.workloads[0].identity.account = std::to_string(i);
    totals.add(ended(report), 2);
  }
  EXPECT_EQ(totals.all().size(), OwnerTotals::most_accounts_of_a_user + 1);
  EXPECT_EQ(totals.all().at({1000, "other"}).use.cpu_seconds, 2 * 84);
}

}  // namespace
}  // namespace threadfit::test
