#include "formats/history/job_store.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "tests/support/temp_dir.hpp"

namespace threadfit::test {
namespace {

using testing::ElementsAre;
using testing::Field;

constexpr double midnight = 1'799'971'200;

JobRecord job_of(int uid, int number, double end_time) {
  return {.id = "j-" + std::to_string(number),
          .name = "train.py",
          .uid = uid,
          .user = "user" + std::to_string(uid),
          .account = number % 2 == 0 ? "even" : "odd",
          .start_time = end_time - 100,
          .end_time = end_time,
          .is_running = false,
          .use = {.cpu_seconds = 10, .useful_cpu_seconds = 10.0 - uid, .wasted_cpu_seconds = uid}};
}

std::vector<std::string> ids_in(const JobList& list) {
  std::vector<std::string> ids;
  std::ranges::transform(list.jobs, std::back_inserter(ids), &JobRecord::id);
  return ids;
}

std::string bytes_of(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

class JobHistory : public testing::Test {
 protected:
  TempDir folder;
  std::string path = folder.path / history_file_name;
  JobStore store{path, sqlite::Access::write};
};

TEST_F(JobHistory, TotalsAgreeWithTheJobsWhereverTheRangeCutsAnHour) {
  std::vector<JobRecord> jobs;
  jobs.reserve(300);
  for (int i = 0; i < 300; ++i) jobs.push_back(job_of(1 + i % 3, i, midnight + 100.0 * i));
  store.save(jobs);
  for (const auto& [since, until] : {std::pair{0.0, 3e4}, {150.0, 250.0}, {3600.0, 7200.0}, {1234.0, 20'001.0}}) {
    JobQuery query{.since = midnight + since, .until = midnight + until, .limit = 1000};
    const JobList list = store.find(query);
    double wasted = 0;
    for (const JobRecord& job : list.jobs) wasted += *job.use.wasted_cpu_seconds;
    EXPECT_EQ(list.total.jobs, std::ceil(until / 100) - std::ceil(since / 100));
    EXPECT_EQ(list.total.jobs, list.jobs.size());
    EXPECT_EQ(list.total.use.wasted_cpu_seconds, wasted);
    EXPECT_FALSE(list.total.use.idle_cpu_seconds) << "none had an allocation";
  }
  EXPECT_THAT(
      store.find({.by = JobGrouping::user}).groups,
      ElementsAre(Field(&JobTotal::name, "user3"), Field(&JobTotal::name, "user2"), Field(&JobTotal::name, "user1")));
}

TEST_F(JobHistory, ARunningJobIsCountedOnceHoweverOftenItIsSaved) {
  JobRecord job = job_of(1, 1, midnight);
  for (int hour = 1; hour <= 3; ++hour) {
    job.end_time = midnight + 3600 * hour;
    job.use.cpu_seconds = 10 * hour;
    job.is_running = hour < 3;
    store.save({job});
    EXPECT_EQ(store.running_jobs().size(), job.is_running);
  }
  const JobTotal total = store.find({}).total;
  EXPECT_EQ(std::pair(total.jobs, total.use.cpu_seconds), std::pair(1L, 30.0));
}

TEST_F(JobHistory, FindsAJobByEachOfItsSchedulersSpellings) {
  store.save({{.id = "a", .job = "4121", .step = "0", .array_job = "4120", .array_task = "3", .end_time = 3},
              {.id = "b", .job = "4121", .step = "1", .end_time = 2},
              {.id = "c", .job = "42[3].head", .array_job = "42", .array_task = "3", .end_time = 1},
              {.id = "d", .job = "77.head", .end_time = 1}});
  const std::map<std::string, std::vector<std::string>> found{
      {"4121", {"a", "b"}}, {"4121.1", {"b"}}, {"4120_3", {"a"}}, {"42[3]", {"c"}},   {"77", {"d"}},
      {"b", {"b"}},         {"412", {}},       {"%", {}},         {"' OR 1=1 --", {}}};
  for (const auto& [id, ids] : found) EXPECT_EQ(ids_in(store.find({.id = id, .limit = 9})), ids) << id;
}

TEST_F(JobHistory, IsBoundedByAgeAndSizeButKeepsWhatRuns) {
  std::vector<JobRecord> jobs;
  jobs.reserve(3000);
  for (int i = 0; i < 3000; ++i) jobs.push_back(job_of(1, i, midnight + i));
  jobs[0].is_running = true;
  store.save(jobs);
  while (store.trim(midnight + 1000, 1 << 30)) continue;
  EXPECT_EQ(store.find({}).total.jobs, 2001);
  while (store.trim(0, 300'000)) continue;
  store.checkpoint();
  EXPECT_LE(std::filesystem::file_size(path), 300'000U);
  EXPECT_THAT(ids_in(store.find({.limit = 1})), ElementsAre("j-2999"));
  EXPECT_EQ(store.running_jobs().size(), 1U);
}

TEST_F(JobHistory, LeavesAFileOfANewerFormatAsItIs) {
  sqlite::Database(path, sqlite::Access::write).execute("PRAGMA user_version = 99");
  store.checkpoint();
  const auto before = bytes_of(path);
  EXPECT_THAT([&] { JobStore(path, sqlite::Access::write); },
              testing::ThrowsMessage<InspectionError>(testing::HasSubstr("newer threadfit")));
  EXPECT_EQ(bytes_of(path), before);
}

TEST_F(JobHistory, TheFirstFormatOpensWhole) {
  const std::string copy = folder.path / "old.db";
  std::filesystem::copy_file(SOURCE_DIR "/tests/data/history-v1.db", copy);
  const JobList list = JobStore(copy, sqlite::Access::write).find({.id = "4120_3", .limit = 9});
  ASSERT_EQ(list.jobs.size(), 1U);
  const JobRecord& job = list.jobs[0];
  EXPECT_EQ(std::tuple(job.name, job.user, job.host, job.job, job.account),
            std::tuple("train.py", "nobody", "node1", "4121", "physics"));
  EXPECT_GT(job.use.wasted_cpu_seconds, job.use.useful_cpu_seconds);
  EXPECT_GT(job.use.idle_cpu_seconds, 0);
  EXPECT_GT(job.peak_memory_bytes, 0U);
  EXPECT_EQ(list.total.use.cpu_seconds, job.use.cpu_seconds);
  const JobFinding& fault = job.diagnosis.findings.at(0);
  EXPECT_EQ(std::tuple(fault.rule, fault.severity), std::tuple("oversubscription", Severity::critical));
  EXPECT_GT(fault.seconds, 1);
  EXPECT_GT(fault.speedup_low, 1);
  EXPECT_THAT(job.diagnosis.launch_lines, testing::Contains(testing::HasSubstr("OMP_NUM_THREADS")));
  EXPECT_GT(job.diagnosis.ranks.at(0).queued_share, 0.5);
}

}  // namespace
}  // namespace threadfit::test
