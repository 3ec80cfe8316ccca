#include "probes/processes/threads.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "probes/clock.hpp"
#include "probes/file.hpp"
#include "probes/processes/procfs.hpp"

namespace threadfit {
namespace {

constexpr int sweeps_until_parked = 8;
constexpr double longest_gap_seconds = 5;  // a process that does not run at all is not read

template <class Threads>
auto* find_thread(Threads& threads, int tid) {
  const auto found =
      std::ranges::lower_bound(threads, tid, {}, [](const ThreadSample& thread) { return thread.id.id; });
  return found != threads.end() && found->id.id == tid ? &*found : nullptr;
}

std::uint64_t total_run_ns(const ProcessSample& process) {
  std::uint64_t total = 0;
  for (const auto& thread : process.threads) total += thread.run_ns;
  return total;
}

enum class Update { gone, unchanged, changed };

// A sleeping thread's affinity can change unnoticed, but that matters only once it runs, and then it is read again.
Update update(ThreadSample& thread, int tid, const Descriptor& tasks, ProcessSample& process, double elapsed_ns) {
  std::array<char, 1024> buffer;
  const auto folder = std::to_string(tid);
  const auto schedstat = parse_schedstat(read_short_file(tasks, folder + "/schedstat", buffer)).value_or(Schedstat{});
  if (thread.state == 'S' && schedstat.run_ns > 0 && thread.run_ns == schedstat.run_ns &&
      thread.timeslices == schedstat.timeslices) {
    return Update::unchanged;
  }
  // One that only wakes for a moment now and then, as a timer does, plays no part in any verdict.
  const bool has_only_stirred = thread.state == 'S' && thread.timeslices > 0 && schedstat.run_ns > thread.run_ns &&
                                static_cast<double>(schedstat.run_ns - thread.run_ns) < 1e-4 * elapsed_ns &&
                                static_cast<double>(schedstat.wait_ns - thread.wait_ns) < 1e-2 * elapsed_ns;
  if (has_only_stirred) {
    thread.run_ns = schedstat.run_ns;
    thread.wait_ns = schedstat.wait_ns;
    thread.timeslices = schedstat.timeslices;
    return Update::changed;
  }
  const auto stat = parse_stat(read_short_file(tasks, folder + "/stat", buffer));
  const auto affinity = read_affinity(tid);
  if (!stat || affinity.empty()) return Update::gone;
  const auto user_ns = stat->time_ns(14);    // utime
  const auto system_ns = stat->time_ns(15);  // stime
  thread = {.id = stat->id,
            .run_ns = schedstat.timeslices > 0 ? schedstat.run_ns : user_ns + system_ns,
            .wait_ns = schedstat.wait_ns,
            .timeslices = schedstat.timeslices,
            .system_ns = system_ns,
            .last_cpu = static_cast<int>(stat->number(39)),  // processor
            .affinity = process.intern(affinity),
            .state = stat->state};
  return Update::changed;
}

}  // namespace

bool ProcfsThreads::read_recently_run(ProcessSample& process, const ProcessSample& previous) {
  const auto tasks = open_directory(process_path(process.id.id, "task"));
  process.threads = previous.threads;
  // A thread that runs between our reads upsets the sum, so that gets a second try.
  for (int attempt = 0; attempt < 2; ++attempt) {
    for (auto& [tid, quiet_sweeps] : recently_run_) {
      auto* thread = find_thread(process.threads, tid);
      const Update result = thread != nullptr ? update(*thread, tid, tasks, process, elapsed_ns_) : Update::gone;
      if (result == Update::gone) return false;
      if (result == Update::changed) quiet_sweeps = 0;
    }
    if (process_cpu_ns(process.id.id) == total_run_ns(process) + exited_ns_) return true;
    if (recently_run_.size() * 4 > process.threads.size()) break;
  }
  return false;
}

void ProcfsThreads::read_all(ProcessSample& process, const ProcessSample* previous) {
  const auto clock_ns = process_cpu_ns(process.id.id).value_or(0);
  const auto tasks = open_directory(process_path(process.id.id, "task"));
  const auto tids = list_ids(tasks);
  process.threads.clear();
  process.threads.reserve(tids.size());
  for (const int tid : tids) {
    const auto* before = previous != nullptr ? find_thread(previous->threads, tid) : nullptr;
    ThreadSample thread = before != nullptr ? *before : ThreadSample{};
    const Update result = update(thread, tid, tasks, process, elapsed_ns_);
    if (result != Update::gone) process.threads.push_back(thread);
    if (result == Update::changed && (previous != nullptr || thread.state != 'S')) recently_run_[tid] = 0;
  }
  std::erase_if(recently_run_, [&](const auto& row) { return find_thread(process.threads, row.first) == nullptr; });
  exited_ns_ = std::max(exited_ns_, clock_ns - std::min(clock_ns, total_run_ns(process)));
}

void ProcfsThreads::read(ProcessSample& process, const ProcessSample* previous) {
  const double now = seconds_since_boot();
  elapsed_ns_ = read_at_ > 0 ? std::min(now - read_at_, longest_gap_seconds) * 1e9 : 0;
  read_at_ = now;
  if (previous != nullptr) process.affinities = previous->affinities;
  // Where most threads run, the shortcut would only read them twice.
  const bool mostly_parked = previous != nullptr && recently_run_.size() * 2 <= previous->threads.size();
  if (!mostly_parked || !read_recently_run(process, *previous)) read_all(process, previous);
  // A sleeper has only to stir in order to stop.
  const auto has_state = [&](char state) {
    return std::ranges::contains(process.threads, state, &ThreadSample::state);
  };
  if (has_state('T') && has_state('S')) read_all(process, nullptr);
  process.drop_unused_affinities();
  for (auto thread = recently_run_.begin(); thread != recently_run_.end();) {
    thread = ++thread->second > sweeps_until_parked ? recently_run_.erase(thread) : std::next(thread);
  }
}

CpuSet read_affinity(int tid) {
  // The raw call says how many bytes it filled, which spares clearing and scanning room for 8,192 CPUs.
  std::array<std::uint64_t, CpuSet::max_cpus / 64> words;
  const long bytes = syscall(SYS_sched_getaffinity, tid, sizeof(words), words.data());
  return CpuSet::from_words(std::span(words).first(std::max(bytes, 0L) / sizeof(words[0])));
}

}  // namespace threadfit
