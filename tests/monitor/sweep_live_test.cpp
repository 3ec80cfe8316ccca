#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <latch>
#include <semaphore>
#include <thread>

#include "monitor/probe_budget.hpp"
#include "probes/clock.hpp"
#include "probes/inspection/memory_nodes.hpp"
#include "probes/processes/processes.hpp"
#include "probes/processes/task_iterator.hpp"
#include "probes/processes/threads.hpp"
#include "tests/support/live.hpp"
#include "tests/support/needs.hpp"

namespace threadfit::test {
namespace {

ProcessSample from_procfs(int pid, ProcfsThreads& reader, const ProcessSample* previous = nullptr) {
  ProcessSample process{.id = {pid}};
  reader.read(process, previous);
  return process;
}

// All that both sweeps must agree on. System time is left out: /proc scales it to the run time, and BPF does not.
auto rows_of(const ProcessSample& process) {
  std::vector<std::tuple<TaskId, std::uint64_t, std::uint64_t, std::uint64_t, int, std::string, char>> rows;
  rows.reserve(process.threads.size());
  for (const auto& thread : process.threads) {
    rows.emplace_back(thread.id, thread.run_ns, thread.wait_ns, thread.timeslices, thread.last_cpu,
                      process.affinities[thread.affinity].to_string(), thread.state);
  }
  return rows;
}

TEST(Sweep, BpfAndProcfsAgreeOnAStoppedJob) {
  NEEDS(host::bpf());
  auto iterator = TaskIterator::load(read_affinity(1));
  ASSERT_TRUE(iterator) << iterator.reason();
  const Job job({omp_job}, {.env = {{"OMP_NUM_THREADS", "700"}, {"OMP_PROC_BIND", "true"}}});
  kill(job.pid(), SIGSTOP);
  ProcfsThreads reader;
  const auto all_stopped = [&] {
    return std::ranges::count(from_procfs(job.pid(), reader).threads, 'T', &ThreadSample::state) == 700;
  };
  while (!all_stopped()) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));  // until the last of them has left its CPU

  const auto swept = iterator->read_threads({job.pid()});
  ASSERT_EQ(swept.size(), 1U);
  EXPECT_EQ(rows_of(swept.at(0)), rows_of(from_procfs(job.pid(), reader)));
  EXPECT_EQ(swept.at(0).cpu_ns, process_cpu_ns(job.pid()));
}

// 700 records are more than the kernel's buffer holds.
TEST(Sweep, TheQuickPassGivesWhatAFullOneWouldUntilAThreadComesOrGoes) {
  NEEDS(host::bpf());
  auto iterator = TaskIterator::load(read_affinity(1));
  ASSERT_TRUE(iterator) << iterator.reason();
  const Job job({BUILD_DIR "/tests/thread_farm", "1", "700", "0"});
  auto swept = iterator->read_threads({job.pid()});
  kill(job.pid(), SIGSTOP);  // which wakes every sleeper
  ProcfsThreads reader;
  while (std::ranges::count(from_procfs(job.pid(), reader).threads, 'T', &ThreadSample::state) < 700)
    std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  for (int pass = 0; pass < 2; ++pass) {
    ASSERT_TRUE(iterator->update(swept));
    EXPECT_EQ(rows_of(swept.at(0)), rows_of(from_procfs(job.pid(), reader)));
    EXPECT_EQ(swept.at(0).cpu_ns, process_cpu_ns(job.pid()));
  }

  swept = iterator->read_threads({getpid()});
  auto stale = swept;
  ASSERT_TRUE(iterator->update(swept));
  std::thread([] {}).join();
  EXPECT_FALSE(iterator->update(swept));
  iterator->read_threads({getpid()});
  EXPECT_FALSE(iterator->update(stale)) << "these are not what it last gave";
}

TEST(Sweep, FindsANewProcessWithoutListingThemAll) {
  PidList list;
  ProcessTable table;
  for (int sweep = 0; sweep < 3; ++sweep) refresh_processes(table, 1, {}, &list);
  Job job({omp_job}, {.env = {{"OMP_NUM_THREADS", "3"}}});
  refresh_processes(table, 1, {}, &list);
  EXPECT_TRUE(table.contains(job.pid()));
  for (const int tid : list_ids(open_directory(process_path(job.pid(), "task"))))
    EXPECT_EQ(table.contains(tid), tid == job.pid()) << "a thread is no process";
  job.kill();
  refresh_processes(table, 1, {}, &list);
  EXPECT_FALSE(table.contains(job.pid()));
}

// The iterator is asked directly, since a sweep would hide its failure by reading /proc instead.
TEST(Sweep, BpfGivesANamespacesOwnIds) {
  NEEDS(host::bpf(), host::namespaces());
  if (getpid() != 1) {  // run this test again, as the first process of a new namespace
    const auto inside =
        run({"unshare", "--pid", "--fork", "--mount-proc", std::filesystem::read_symlink("/proc/self/exe"),
             "--gtest_filter=Sweep.BpfGivesANamespacesOwnIds"});
    EXPECT_THAT(inside.out, testing::HasSubstr("[       OK ] Sweep.BpfGivesANamespacesOwnIds"));
    return;
  }
  auto iterator = TaskIterator::load(read_affinity(1));
  ASSERT_TRUE(iterator) << iterator.reason();
  const Job job({omp_job}, {.env = {{"OMP_NUM_THREADS", "3"}}});
  const auto swept = iterator->read_threads({job.pid()});
  std::vector<int> ids;
  for (const auto& thread : swept.at(0).threads) ids.push_back(thread.id.id);
  EXPECT_THAT(ids, testing::ElementsAre(job.pid(), job.pid() + 1, job.pid() + 2));
}

TEST(Sweep, ARecordingHasANamespacesOwnIds) {
  NEEDS(host::namespaces());
  const TempDir folder;
  const std::string file = folder.path / "seen.jsonl";
  const auto finished = run(
      {"unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
       R"(OMP_NUM_THREADS=3 "$0" >/dev/null & "$1" diagnose --duration=300ms --record "$2" $! >/dev/null; tail -n 1 "$2")",
       omp_job, threadfit_binary, file});
  const auto threads = nlohmann::json::parse(finished.out).at("workloads").at(0).at("processes").at(0).at("threads");
  ASSERT_EQ(threads.size(), 3U);
  EXPECT_EQ(threads[0][0], 2);
  EXPECT_LT(threads[2][0], 20);
}

TEST(Sweep, ProcfsNoticesAParkedThreadThatWakes) {
  std::latch end(1);
  std::binary_semaphore wake(0);
  std::binary_semaphore done(0);
  std::atomic<int> tid = 0;
  std::vector<std::jthread> threads;
  threads.reserve(21);
  for (int i = 0; i < 20; ++i) threads.emplace_back([&] { end.wait(); });
  threads.emplace_back([&] {
    tid = gettid();
    done.release();
    wake.acquire();
    while (thread_cpu_seconds() < 0.05) std::this_thread::yield();
    done.release();
    end.wait();
  });
  done.acquire();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  ProcfsThreads reader;
  ProcessSample last = from_procfs(getpid(), reader);
  for (int sweep = 0; sweep < 12; ++sweep) last = from_procfs(getpid(), reader, &last);
  wake.release();
  done.acquire();
  const auto now = from_procfs(getpid(), reader, &last);
  end.count_down();
  const auto woken =
      std::ranges::find(now.threads, tid.load(), [](const ThreadSample& thread) { return thread.id.id; });
  ASSERT_NE(woken, now.threads.end());
  EXPECT_GE(woken->run_ns, 40'000'000U);
}

TEST(MemoryNodes, TheEstimateFindsResidentMemoryOnly) {
  NEEDS(host::page_queries());
  const Job job({omp_job, "60", "stream"},
                {.env = {{"OMP_NUM_THREADS", "8"}}});  // 64 MiB of data, and as much of empty stacks
  const auto bytes_by_node = estimate_bytes_by_node(job.pid());
  ASSERT_TRUE(bytes_by_node) << bytes_by_node.reason();
  double bytes = 0;
  for (const auto& [node, held] : *bytes_by_node) bytes += static_cast<double>(held);
  EXPECT_NEAR(bytes / (1 << 20), 72, 12);
}

TEST(ProbeBudget, RoutineWorkStopsFirstAndResumesWithTime) {
  ProbeBudget budget;
  budget.update(1, 0.4, 0.001);
  EXPECT_TRUE(budget.allows(Urgency::unsettled) && !budget.allows(Urgency::routine));
  budget.update(2, 0.7, 0.001);
  EXPECT_FALSE(budget.allows(Urgency::unsettled));
  EXPECT_TRUE(budget.allows(Urgency::newcomer));
  budget.update(1002, 0.7, 0.001);
  EXPECT_TRUE(budget.allows(Urgency::routine));
}

}  // namespace
}  // namespace threadfit::test
