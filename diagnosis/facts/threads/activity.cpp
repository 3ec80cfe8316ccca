#include "diagnosis/facts/threads/activity.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/threads/tasks.hpp"
#include "diagnosis/window/step.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr int least_samples = 20;

Activity activity_of(const SampleSite& site, const Runtime* runtime) {
  if (site.mode == Mode::yield) return Activity::spin;
  if (site.mode == Mode::futex) return Activity::sync;
  if (site.mode == Mode::fault || site.mode == Mode::memory_call) return Activity::memory;
  if (runtime != nullptr && runtime->drives_gpu()) return site.loop.spins ? Activity::gpu : Activity::work;
  // Apart from its reductions, a messaging library only moves data and waits for it.
  if (runtime != nullptr && runtime->kind == Kind::messaging && site.loop.arithmetic == 0) return Activity::peers;
  if (site.loop.spins || site.symbol.ends_with("sched_yield")) return Activity::spin;
  if (runtime == nullptr || site.mode != Mode::user) return Activity::work;
  // A scheduler's library holds no work of its own, and Debian's have no symbols to say more.
  // rayon has none, and the work is compiled into its functions.
  if (runtime->is_threading_layer() && !runtime->libraries.empty()) return Activity::spin;
  if (site.loop.multiplies == 0 && matches_any(site.symbol, runtime->wait_symbols)) return Activity::spin;
  return runtime->is_interpreter ? Activity::interpreter : Activity::work;
}

// Generated code has no file. Of the runtimes that can generate it, one whose other code is running made it.
const Runtime* find_generator(const ProcessWindow& process, const Profile& profile) {
  const Runtime* generator = nullptr;
  for (const Runtime& runtime : runtimes()) {
    if (!runtime.generates_code) continue;
    const Runtime* embedder = embedder_of(process, runtime);
    if (embedder == nullptr && loaded(process, runtime.id) == nullptr) continue;
    if (generator == nullptr) generator = &runtime;
    const bool running = embedder != nullptr && std::ranges::any_of(profile.sites, [&](const SampleSite& site) {
                           return site.pid == process.pid && site.runtime == runtime.id;
                         });
    if (running) return &runtime;
  }
  return generator;
}

// A profile outlives many windows. Meanwhile its PID can pass to another process, or the process to another program.
bool is_of_an_earlier_program(const SampleSite& site, const Profile& profile, const ProcessWindow& process) {
  if (process.is_restarted || site.started_by != 0) return false;
  const double began = std::max(0.0, profile.taken_at - profile.seconds);
  if (began + clock_tick_seconds < process.program_since) return true;
  // An exec before the window still shows, if a library that was sampled is no longer there.
  const auto& inspection = process.inspection;
  if (!inspection || !inspection->runtimes || inspection->taken_at <= profile.taken_at) return false;
  if (site.runtime.empty() || inspection->find(site.runtime) != nullptr) return false;
  const Runtime* library = runtime_of_file(site.module);
  return library != nullptr && library->id == site.runtime;
}

std::vector<CodeTime> find_code_times(const WorkloadWindow& workload, const Profile& profile) {
  std::map<int, const ProcessWindow*> processes;
  for (const auto& process : workload.processes) processes.emplace(process.pid, &process);
  for (const SampleSite& site : profile.sites) {
    const auto process = processes.find(site.pid);
    if (process != processes.end() && is_of_an_earlier_program(site, profile, *process->second))
      processes.erase(process);
  }
  std::map<int, const Runtime*> generators;
  std::map<std::string_view, const Runtime*> by_module;
  std::vector<CodeTime> code_times;
  for (const SampleSite& site : profile.sites) {
    const auto process = processes.find(site.pid);
    if (process == processes.end() || site.samples <= 0) continue;
    // Without page faults, the kernel was entered by an interrupt, and those take from all lines alike.
    const double faults = process->second->minor_faults_per_second + process->second->major_faults_per_second;
    if (site.mode == Mode::fault && faults == 0 && !process->second->is_restarted) continue;
    if (site.module.empty() && !generators.contains(site.pid)) {
      generators[site.pid] = find_generator(*process->second, profile);
    }
    const Runtime* runtime = site.module.empty() ? generators[site.pid] : find_runtime(site.runtime);
    // The table may have gained the library since the recording was made.
    if (runtime == nullptr && !site.module.empty()) {
      const auto [entry, is_new] = by_module.try_emplace(site.module);
      runtime = entry->second = is_new ? runtime_of_file(site.module) : entry->second;
    }
    code_times.push_back({&site, process->second, runtime, activity_of(site, runtime)});
  }
  return code_times;
}

// A polling loop also reads the clock, yields and polls its sockets, all outside the messaging library.
void extend_polling(std::vector<CodeTime>& code_times) {
  static const Names calls{"*clock_gettime*", "*gettimeofday*", "*poll", "*epoll_*wait*", "*sched_yield"};
  const auto is_polling_call = [](const SampleSite& site) {
    return site.mode == Mode::yield || site.module == "[vdso]" || matches_any(site.symbol, calls);
  };
  // A team's leader may yield to its team too, so the calls must be the lesser part.
  std::map<int, int> lead_of_library;
  for (const CodeTime& code : code_times) {
    if (code.activity == Activity::peers) lead_of_library[code.site->tid] += code.site->samples;
  }
  if (lead_of_library.empty()) return;
  for (const CodeTime& code : code_times) {
    if (is_polling_call(*code.site)) lead_of_library[code.site->tid] -= code.site->samples;
  }
  for (CodeTime& code : code_times) {
    if (lead_of_library[code.site->tid] > 0 && is_polling_call(*code.site)) code.activity = Activity::peers;
  }
}

// Where the kernel was not sampled, its time is put down to what the counters show to be frequent.
KernelTime estimate_kernel_time(const TimeSplit& split, const ProcessWindow& process) {
  constexpr double most_seconds_per_fault = 3e-6;
  constexpr double most_seconds_per_switch = 20e-6;
  // System time is read less often than the process's clock, and can overtake it.
  const double system = std::min(process.system, process.run);
  const double memory = std::min(system, process.minor_faults_per_second * most_seconds_per_fault);
  // Samples that were due inside sched_yield land on its way out.
  const bool yields = std::ranges::any_of(split.code_times, [&](const CodeTime& code) {
    return code.process == &process && code.site->symbol.ends_with("sched_yield");
  });
  if (yields) return {.memory = memory, .spin = system - memory};
  const double switching = count_busy(process) > 1 ? switches_per_second(process) * most_seconds_per_switch : 0;
  return {.memory = memory, .sync = std::min(system - memory, switching)};
}

// Only the first part of short-lived workers' time is sampled, so their samples and the others' are weighed apart.
// False if they have too few.
bool weigh_newborn_apart(std::vector<CodeTime>& code_times, const WorkloadWindow& workload) {
  std::set<int> steady;
  double run = 0;
  double steady_run = 0;
  for (const auto& process : workload.processes) {
    run += process.run;
    for (const auto& thread : process.threads) {
      if (thread.newborn || process.is_restarted) continue;
      steady.insert(thread.tid);
      steady_run += thread.run;
    }
  }
  int samples = 0;
  for (const CodeTime& code : code_times) samples += steady.contains(code.site->tid) ? 0 : code.site->samples;
  if (samples < least_samples || steady_run >= run) return false;
  // The kernel's ticks say little about such short lives, so where it was sampled the samples decide.
  if ((*workload.profile)->sees_kernel) {
    for (CodeTime& code : code_times) code.cpus = code.site->samples;
  }
  const auto is_newborn = [&](const CodeTime& code) { return !steady.contains(code.site->tid); };
  const double of_newborn = cpus_in(code_times, is_newborn);
  const double of_steady = cpus_in(code_times) - of_newborn;
  for (CodeTime& code : code_times)
    code.cpus *=
        is_newborn(code) ? (run - steady_run) / std::max(of_newborn, 1e-9) : steady_run / std::max(of_steady, 1e-9);
  return true;
}

// Samples give shares, and the window gives the user and system time to share out. The time of newborn threads that
// were not sampled stays unexplained, unless they are a team that its leader starts afresh for each piece of work.
void weigh_code_times(std::vector<CodeTime>& code_times, const WorkloadWindow& workload) {
  double run = 0;
  double system = 0;
  double steady_run = 0;
  for (const auto& process : workload.processes) {
    run += process.run;
    system += std::min(process.system, process.run);
    for (const auto& thread : process.threads) steady_run += thread.newborn ? 0 : thread.run;
  }
  double team_samples = 0;
  double user_samples = 0;
  double kernel_samples = 0;
  for (const CodeTime& code : code_times) {
    (code.site->mode == Mode::user ? user_samples : kernel_samples) += code.site->samples;
    team_samples += code.activity == Activity::spin || is_parallel_work(code) ? code.site->samples : 0;
  }
  for (CodeTime& code : code_times) {
    const bool user = code.site->mode == Mode::user;
    code.cpus = code.site->samples * (user ? (run - system) / user_samples : system / kernel_samples);
  }
  if (code_times.empty()) return;
  const auto& births = (*workload.profile)->births;
  if (births && births->threads + births->processes > 0 && weigh_newborn_apart(code_times, workload)) return;
  const bool leads_team = team_samples > 0.6 * (user_samples + kernel_samples);
  for (CodeTime& code : code_times) code.cpus *= leads_team || steady_run >= run ? 1 : steady_run / run;
}

}  // namespace

TimeSplit split_time(const WorkloadWindow& workload) {
  TimeSplit split;
  if (workload.profile) {
    split.code_times = find_code_times(workload, **workload.profile);
    for (const CodeTime& code : split.code_times) split.samples += code.site->samples;
    split.sampled = split.samples >= least_samples ? Reading(true) : Missing{"too few instruction samples were taken"};
  } else {
    split.sampled = workload.profile.missing();
  }
  if (!split.sampled) split.code_times.clear();

  extend_polling(split.code_times);
  if (split.sampled) mark_tasks(split.code_times, (*workload.profile)->callers);
  weigh_code_times(split.code_times, workload);
  const auto total = [&](Activity activity) {
    return cpus_in(split.code_times, [&](const CodeTime& code) { return code.activity == activity; });
  };
  split.spin = total(Activity::spin) + total(Activity::peers);
  split.sync = total(Activity::sync);
  split.memory = total(Activity::memory);
  split.interpreter = total(Activity::interpreter);
  if (!split.sampled || !(*workload.profile)->sees_kernel) {
    for (const auto& process : workload.processes) {
      const KernelTime kernel = split.unsampled_kernel[&process] = estimate_kernel_time(split, process);
      split.memory += kernel.memory;
      split.spin += kernel.spin;
      split.sync += kernel.sync;
    }
  }
  if (!split.sampled) split.by_stacks = find_stack_times(workload);
  for (const auto& [process, time] : split.by_stacks) {
    split.spin += time.helpers_spinning * helpers_run(*process);
    split.interpreter += time.interpreting * (process->run - helpers_run(*process));
  }
  return split;
}

std::map<const ProcessWindow*, std::vector<CodeTime>> by_process(std::span<const CodeTime> code_times) {
  std::map<const ProcessWindow*, std::vector<CodeTime>> grouped;
  for (const CodeTime& code : code_times) grouped[code.process].push_back(code);
  return grouped;
}

bool is_parallel_work(const CodeTime& code) {
  static const Names outlined_regions{"*._omp_fn.*", "*omp_outlined*"};
  const SampleSite& site = *code.site;
  if (code.activity != Activity::work || site.mode != Mode::user) return false;
  if (code.is_sequential) return false;
  if (code.scheduler != nullptr || matches_any(site.symbol, outlined_regions)) return true;
  if (code.runtime == nullptr) return site.imports_openmp && site.symbol.empty();
  if (code.runtime->threads == Threads::none || code.runtime->parallel_code == ParallelCode::tasks) return false;
  if (code.runtime->parallel_code == ParallelCode::openmp_files) return site.imports_openmp;
  return code.runtime->parallel_code == ParallelCode::all || site.loop.arithmetic > 0 || site.module.empty();
}

}  // namespace threadfit
