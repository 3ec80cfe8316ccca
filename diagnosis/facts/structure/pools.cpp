#include "diagnosis/facts/structure/pools.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/structure/pool_source.hpp"

namespace threadfit {
namespace {

constexpr double least_share = 0.02;  // of a process's samples, for a runtime to count as running

bool uses_openmp(const ProcessWindow& process, const Runtime& runtime) {
  if (runtime.threads == Threads::openmp || runtime.kind == Kind::openmp) return true;
  if (!process.inspection || !process.inspection->runtimes) return false;
  return std::ranges::any_of(*process.inspection->runtimes,
                             [&](const LoadedRuntime& file) { return file.id == runtime.id && file.uses_openmp; });
}

const Runtime* openmp_of(const ProcessWindow& process) {
  const auto all = runtimes_of(process);
  const auto found = std::ranges::find(all, Kind::openmp, &Runtime::kind);
  return found == all.end() ? nullptr : *found;
}

Pool make_pool(const ProcessWindow& process, const Runtime& runtime, double work) {
  const Runtime* openmp = uses_openmp(process, runtime) && runtime.kind != Kind::openmp ? openmp_of(process) : nullptr;
  // An OpenMP build of a maths library ignores the library's own variable and follows OpenMP's.
  const bool follows_openmp =
      openmp != nullptr && runtime.threads == Threads::by_build && runtime.kind == Kind::library;
  return {.process = &process,
          .runtime = follows_openmp ? openmp : &runtime,
          .layer = openmp != nullptr ? openmp : &runtime,
          .work = work};
}

// Without samples, and for an OpenMP team seen only spinning: every loaded runtime that could be driving threads.
std::vector<Pool> possible_pools(const ProcessWindow& process) {
  std::vector<Pool> pools;
  for (const Runtime* runtime : runtimes_of(process)) {
    if (runtime->threads == Threads::none || embedder_of(process, *runtime) != nullptr) continue;
    const bool lent = std::ranges::any_of(pools, [&](const Pool& pool) { return pool.layer == runtime; });
    if (!lent && runtime->kind != Kind::support) pools.push_back(make_pool(process, *runtime, 0));
  }
  return pools;
}

// The CPUs that each runtime with threads accounts for, by working or by spinning.
std::map<const Runtime*, double> running_runtimes(const ProcessWindow& process, std::span<const CodeTime> code_times) {
  std::map<const Runtime*, double> cpus;
  std::set<const Runtime*> seen;
  for (const CodeTime& code : code_times) seen.insert(code.runtime);
  for (const CodeTime& code : code_times) {
    const Runtime* runtime = code.runtime;
    if (runtime == nullptr && is_parallel_work(code))
      runtime = code.scheduler != nullptr ? code.scheduler : openmp_of(process);
    if (runtime == nullptr || runtime->threads == Threads::none) continue;
    if (!code.is_waiting() && !is_parallel_work(code)) continue;
    const Runtime* embedder = embedder_of(process, *runtime);
    const bool driven = embedder != nullptr && (loaded(process, runtime->id) == nullptr || seen.contains(embedder));
    cpus[driven ? embedder : runtime] += code.cpus;
  }
  const double total = cpus_in(code_times);
  std::erase_if(cpus, [&](const auto& row) { return row.second < least_share * total; });
  return cpus;
}

std::vector<Pool> sampled_pools(const ProcessWindow& process, std::span<const CodeTime> code_times) {
  const auto running = running_runtimes(process, code_times);
  std::vector<Pool> pools;
  for (const auto& [runtime, cpus] : running) {
    if (!runtime->is_threading_layer()) pools.push_back(make_pool(process, *runtime, cpus));
  }
  for (const auto& [layer, cpus] : running) {
    const auto borrows = [&](const Pool& pool) { return pool.layer == layer; };
    if (!layer->is_threading_layer() || std::ranges::any_of(pools, borrows)) continue;
    if (layer->kind == Kind::support && !pools.empty()) continue;
    const auto possible = possible_pools(process);
    const auto borrower = std::ranges::find_if(possible, borrows);
    pools.push_back(borrower != possible.end() ? *borrower : make_pool(process, *layer, 0));
    pools.back().work = cpus;
  }
  std::ranges::stable_sort(pools, std::greater<>(), &Pool::work);
  return pools;
}

// Without samples a team shows in its shape: the thread that drives it works alongside long-lived others. The threads
// of an executor run independent tasks while the main thread sleeps.
bool has_team_shape(const ProcessWindow& process) {
  const auto* main = main_thread(process);
  const auto is_partner = [&](const ThreadWindow& thread) {
    return &thread != main && thread.is_steady() && is_busy(thread);
  };
  return main != nullptr && is_busy(*main) && std::ranges::any_of(process.threads, is_partner);
}

// Or its leader waits for something else, and the stacks show that its helpers run on.
bool spins_between_calls(const ProcessWindow& process, const TimeSplit& time) {
  const auto stacks = time.by_stacks.find(&process);
  return stacks != time.by_stacks.end() && stacks->second.helpers_spinning > 0.5;
}

// The threads that wait in this pool's layer, and the main thread, which drives them.
int count_members(const Pool& pool, std::span<const CodeTime> code_times, int busy) {
  std::set<int> members;
  std::set<int> sampled;
  for (const CodeTime& code : code_times) {
    sampled.insert(code.site->tid);
    const bool belongs = (code.runtime == pool.layer && code.is_waiting()) || code.site->tid == pool.process->pid;
    if (belongs) members.insert(code.site->tid);
  }
  // In a large job only some threads are sampled, and they stand for the others.
  return static_cast<int>(members.size() * std::max<std::size_t>(busy, sampled.size()) / sampled.size());
}

// Threads that run the interpreter are the program's own, and each one that calls a runtime gets a team.
int count_callers(std::span<const CodeTime> code_times) {
  std::set<int> interpreting;
  std::set<int> computing;
  for (const CodeTime& code : code_times) {
    if (code.activity == Activity::interpreter) interpreting.insert(code.site->tid);
    if (is_parallel_work(code)) computing.insert(code.site->tid);
  }
  std::erase_if(interpreting, [&](int tid) { return !computing.contains(tid); });
  return std::max(1, static_cast<int>(interpreting.size()));
}

// Outside Python nothing marks a caller. But OpenMP gives each one a team of the same size, so twice that many busy
// threads are two teams.
int count_native_callers(const Pool& pool, int busy, const Topology& topology) {
  const bool opens_team_for_each = pool.layer->kind == Kind::openmp && pool.runtime->count_options.empty();
  if (!opens_team_for_each || loads(*pool.process, &Runtime::is_interpreter)) return 1;
  const auto each = expected_size(pool, topology);
  return each && busy >= 2 * *each ? (busy + *each / 2) / *each : 1;
}

// Between sparse requests, the thread that drives a team is its only member that does not look busy.
bool has_resting_leader(const Pool& pool, std::span<const CodeTime> code_times) {
  const auto& process = *pool.process;
  const auto* main = main_thread(process);
  if (main == nullptr || is_busy(*main) || main->run <= 0) return false;
  const auto is_spin = [&](const CodeTime& code) {
    return code.runtime == pool.layer && code.activity == Activity::spin;
  };
  return cpus_in(code_times, is_spin) > 0.7 * cpus_in(code_times) && count_busy(process) <= process.affinity.size();
}

int count_sampled_threads(const Pool& pool, std::span<const CodeTime> code_times) {
  constexpr double least_cpus = 0.01;
  std::map<int, double> by_thread;
  for (const CodeTime& code : code_times) by_thread[code.site->tid] += code.scheduler == pool.runtime ? code.cpus : 0;
  return static_cast<int>(std::ranges::count_if(by_thread, [](const auto& row) { return row.second >= least_cpus; }));
}

// A pool of tasks is as large as the threads that it keeps busy at once, and so is one that a variable caps.
void allow_for_turns(Pool& pool, const Topology& topology) {
  constexpr double overlap_cpus = 0.3;  // a caller prepares the next call while the pool finishes the last
  if (pool.layer->kind == Kind::openmp || pool.callers > 1) return;
  double demand = 0;
  for (const auto& thread : pool.process->threads) demand += thread.demand();
  const int at_once = std::max(1, static_cast<int>(std::ceil(demand - overlap_cpus)));
  const bool is_capped = expected_size(pool, topology) == at_once;
  pool.takes_turns = pool.runtime->parallel_code == ParallelCode::tasks ? at_once <= pool.threads
                                                                        : is_capped && at_once < pool.threads;
  if (pool.takes_turns) pool.threads = at_once;
}

void measure(Pool& pool, std::span<const CodeTime> code_times, bool has_other_layers, const Topology& topology) {
  const auto& process = *pool.process;
  const int busy = std::max(1, count_busy(process) + (has_resting_leader(pool, code_times) ? 1 : 0));
  const auto* file = loaded(process, pool.layer->id);
  int live = file != nullptr ? file->live_threads.value_or(0) : 0;
  // scikit-learn holds BLAS to one thread around its own loops, and the count may have been read just then. A helper
  // that waits in the layer shows that it is larger at other times.
  if (live == 1 && has_other_layers && !code_times.empty() && count_members(pool, code_times, busy) > 1) live = 0;
  if (code_times.empty()) {
    // Told to use one thread, a runtime leaves many busy threads to be its callers.
    const bool is_told_one = live == 0 && pool.runtime->default_count != DefaultCount::one &&
                             expected_size(pool, topology) == 1 && process.affinity.size() > 1;
    pool.callers = is_told_one ? busy : 1;
    pool.threads = has_team_shape(process) ? busy / pool.callers : 1;
  } else {
    pool.threads_sampled = count_sampled_threads(pool, code_times);
    pool.callers = std::min(busy, count_callers(code_times));
    if (pool.callers == 1 && live == 0) pool.callers = count_native_callers(pool, busy, topology);
    pool.threads = (has_other_layers ? std::min(busy, count_members(pool, code_times, busy)) : busy) / pool.callers;
    if (live == 0) allow_for_turns(pool, topology);
  }
  // A team that is started afresh for each piece of work has no lasting leader either.
  double newborn_run = 0;
  for (const auto& thread : process.threads) newborn_run += thread.newborn ? thread.run : 0;
  pool.takes_turns |= pool.callers == 1 && pool.is_team() && newborn_run > 0.2 * process.run;
  pool.threads = std::max(1, live > 0 ? live : pool.threads);
  find_source(pool, live > 0, topology);
}

// Python's stacks show which of the possible pools are called. Those go first.
void weigh_by_stacks(std::vector<Pool>& pools, const StackTime& time) {
  for (const auto& [runtime, cpus] : time.cpus_by_runtime) {
    if (pools.empty() || cpus < least_share * pools.front().process->run) continue;
    const Runtime* embedder = embedder_of(*pools.front().process, *runtime);
    const Pool wanted = make_pool(*pools.front().process, embedder != nullptr ? *embedder : *runtime, 0);
    const auto pool = std::ranges::find(pools, wanted.runtime, &Pool::runtime);
    if (pool != pools.end()) pool->work += cpus;
  }
  std::ranges::stable_sort(pools, std::greater<>(), &Pool::work);
}

// Without samples each pool is first taken to have all the busy threads. But several that are called share them out, if
// their usual sizes account for them all.
void share_out_threads(std::vector<Pool>& pools, const Topology& topology) {
  std::map<const Runtime*, int> sizes;  // by layer
  for (const Pool& pool : pools) {
    if (pool.work > 0) sizes.emplace(pool.layer, std::min(pool.threads, expected_size(pool, topology).value_or(1)));
  }
  int threads = 1;
  for (const auto& [layer, size] : sizes) threads += size - 1;
  if (sizes.size() < 2 || threads < count_busy(*pools.front().process)) return;
  std::erase_if(pools, [](const Pool& pool) { return pool.work == 0; });
  for (Pool& pool : pools) {
    pool.threads = sizes.at(pool.layer);
    find_source(pool, false, topology);
  }
}

}  // namespace

std::vector<Pool> find_pools(const WorkloadWindow& workload, const TimeSplit& time, const Topology& topology) {
  auto code_times_of = by_process(time.code_times);
  std::vector<Pool> pools;
  for (const auto& process : workload.processes) {
    if (count_busy(process) == 0) continue;
    const auto& code_times = code_times_of[&process];
    auto found = code_times.empty() ? possible_pools(process) : sampled_pools(process, code_times);
    if (const auto stacks = time.by_stacks.find(&process); stacks != time.by_stacks.end())
      weigh_by_stacks(found, stacks->second);
    const bool has_other_layers =
        std::ranges::any_of(found, [&](const Pool& pool) { return pool.layer != found[0].layer; });
    for (Pool& pool : found) measure(pool, code_times, has_other_layers, topology);
    if (code_times.empty()) share_out_threads(found, topology);
    // Without samples or a team's shape, nothing says whose the busy threads are.
    if (code_times.empty() && !has_team_shape(process) && !spins_between_calls(process, time)) {
      std::erase_if(found, [&](const Pool& pool) { return pool.is_team() || count_busy(process) > 1; });
    }
    pools.insert(pools.end(), found.begin(), found.end());
  }
  return pools;
}

}  // namespace threadfit
