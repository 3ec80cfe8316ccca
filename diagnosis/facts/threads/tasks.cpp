#include "diagnosis/facts/threads/tasks.hpp"

#include <algorithm>
#include <map>

#include "model/text.hpp"

namespace threadfit {
namespace {

// A stack also holds what earlier calls left behind, so a caller must be on most of them.
constexpr double least_stack_share = 0.6;
constexpr double least_main_share = 0.6;  // of a thread's samples outside the system's libraries
constexpr double least_own_share = 0.05;

struct SampledThread {
  int pid = 0;
  int samples = 0;
  int interpreting = 0;
  int in_openmp_files = 0;
  int in_known_regions = 0;
  std::map<const Runtime*, int> by_runtime;  // of its work
};

// Only a few processes' stacks are read, and the first of them stands for the rest.
int stand_in(std::span<const Caller> callers, int pid) {
  return callers.empty() || std::ranges::contains(callers, pid, &Caller::pid) ? pid : callers.front().pid;
}

const Runtime* threading_layer_above(std::span<const Caller> callers, int pid) {
  pid = stand_in(callers, pid);
  for (const Caller& caller : callers) {
    const Runtime* runtime = find_runtime(caller.runtime);
    if (caller.pid == pid && caller.share >= least_stack_share && runtime != nullptr && runtime->is_threading_layer())
      return runtime;
  }
  return nullptr;
}

// The share of a process's stacks that held such a function.
double share_called_from(std::span<const Caller> callers, int pid, const Names& symbols) {
  if (symbols.empty()) return 0;
  pid = stand_in(callers, pid);
  double share = 0;
  for (const Caller& caller : callers) {
    if (caller.pid == pid && matches_any(caller.symbol, symbols)) share = std::max(share, caller.share);
  }
  return share;
}

// The tasks may spend most of their time in other libraries, such as a codec.
bool runs_tasks_of(const Runtime& runtime, int tid, const SampledThread& thread, std::span<const Caller> callers) {
  const auto samples_in = [&](const Runtime* each) {
    return thread.by_runtime.contains(each) ? thread.by_runtime.at(each) : 0;
  };
  const int own = samples_in(&runtime);
  if (own < least_own_share * thread.samples) return false;
  if (runtime.task_symbols.empty() && own >= least_main_share * thread.samples) return true;
  const bool is_pool_thread = tid != thread.pid && thread.interpreting == 0;
  return own + samples_in(nullptr) >= least_main_share * thread.samples &&
         (is_pool_thread || share_called_from(callers, thread.pid, runtime.task_symbols) >= least_stack_share);
}

const Runtime* scheduler_of(int tid, const SampledThread& thread, std::span<const Caller> callers) {
  for (const auto& [runtime, samples] : thread.by_runtime) {
    const bool has_tasks = runtime != nullptr && runtime->parallel_code == ParallelCode::tasks;
    if (has_tasks && runs_tasks_of(*runtime, tid, thread, callers)) return runtime;
  }
  // Where names show the parallel regions, they also show the serial part, which a few stacks cannot.
  if (thread.by_runtime.empty() || 2 * thread.in_known_regions >= thread.samples) return nullptr;
  const auto [main, samples] = *std::ranges::max_element(thread.by_runtime, {}, [](auto row) { return row.second; });
  if (samples < least_main_share * thread.samples || (main != nullptr && !main->is_threading_layer())) return nullptr;
  const Runtime* layer = threading_layer_above(callers, thread.pid);
  const bool is_stale = layer != nullptr && layer->kind == Kind::openmp && 2 * thread.in_openmp_files < samples;
  return is_stale ? nullptr : layer;
}

}  // namespace

void mark_tasks(std::span<CodeTime> code_times, std::span<const Caller> callers) {
  std::map<int, SampledThread> threads;
  for (const CodeTime& code : code_times) {
    if (code.is_waiting() || code.site->mode != Mode::user || is_system_library(code.site->module)) continue;
    SampledThread& thread = threads[code.site->tid];
    thread.pid = code.site->pid;
    thread.samples += code.site->samples;
    thread.in_known_regions += is_parallel_work(code) ? code.site->samples : 0;
    thread.in_openmp_files += code.site->imports_openmp ? code.site->samples : 0;
    (code.activity == Activity::interpreter ? thread.interpreting : thread.by_runtime[code.runtime]) +=
        code.site->samples;
  }
  std::map<int, const Runtime*> schedulers;
  for (const auto& [tid, thread] : threads) schedulers[tid] = scheduler_of(tid, thread, callers);
  for (CodeTime& code : code_times) {
    const Runtime* scheduler = schedulers[code.site->tid];
    if (code.runtime == nullptr || code.runtime == scheduler) code.scheduler = scheduler;
    code.is_sequential =
        code.site->module.empty() && code.runtime != nullptr &&
        share_called_from(callers, code.site->pid, code.runtime->sequential_symbols) >= least_stack_share;
  }
}

}  // namespace threadfit
