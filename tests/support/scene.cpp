#include "tests/support/scene.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "diagnosis/recorded.hpp"
#include "exporters/time_words.hpp"
#include "model/tables/runtimes.hpp"

namespace threadfit::test {
namespace {

constexpr int first_pid = Scene::first_pid;
constexpr int ids_per_process = 1000;

std::uint64_t ns(double seconds) {
  return static_cast<std::uint64_t>(seconds * 1e9);
}

// Puts threads on CPUs, and keeps each CPU's load.
struct Scheduler {
  CpuSet all;
  std::map<int, double> load;
  std::map<CpuSet, std::size_t> turns;

  int place(const Thread& thread) {
    const CpuSet mask = thread.mask.value_or(all);
    const auto cpus = mask.members();
    const int cpu = thread.cpu ? *thread.cpu : cpus[turns[mask]++ % cpus.size()];
    load[cpu] += thread.run;
    return cpu;
  }
};

std::shared_ptr<const Inspection> inspect(const Process& process) {
  std::vector<LoadedRuntime> loaded;
  loaded.reserve(process.runtimes.size());
  for (const auto& id : process.runtimes) {
    loaded.push_back({id, id + ".so", find_runtime(id)->threads == Threads::openmp,
                      id == "openblas" ? process.live_threads : std::nullopt});
  }
  return std::make_shared<Inspection>(Inspection{.command = {"train.py"},
                                                 .runtimes = loaded,
                                                 .environment = process.environment,
                                                 .bytes_by_node = process.bytes_by_node,
                                                 .memory_limits = process.memory_limits,
                                                 .bytes_below_peak = process.bytes_below_peak,
                                                 .has_uncapped_malloc = process.has_uncapped_malloc,
                                                 .current_environment = process.current_environment,
                                                 .task_limits = process.task_limits,
                                                 .deadlock = process.deadlock});
}

ProcessSample sample(const Process& process, int pid, double seconds, Scheduler& scheduler, Profile& profile) {
  ProcessSample sampled{.id = {pid, 1},
                        .parent = pid == first_pid ? 1 : first_pid,
                        .minor_faults = static_cast<std::uint64_t>(process.minor_faults_per_second * seconds),
                        .resident_bytes = static_cast<std::uint64_t>(process.growth_bytes_per_second * seconds),
                        .disk_bytes = static_cast<std::uint64_t>(process.disk_bytes_per_second * seconds),
                        .inspection = inspect(process)};
  for (const Thread& thread : process.threads) {
    const int tid = pid + static_cast<int>(sampled.threads.size());
    double system = 0;
    for (auto [share, site] : thread.doing) {
      site.pid = pid;
      site.tid = tid;
      site.samples = static_cast<int>(share * thread.run * 5000);
      profile.sites.push_back(site);
      system += site.mode != Mode::user ? share * thread.run : 0;
    }
    sampled.affinities.push_back(thread.mask.value_or(scheduler.all));
    sampled.threads.push_back({.id = {tid, 1},
                               .run_ns = ns(thread.run * seconds),
                               .wait_ns = ns(thread.queued * seconds),
                               .timeslices = static_cast<std::uint64_t>(thread.switches_per_second * seconds),
                               .system_ns = ns(system * seconds),
                               .last_cpu = scheduler.place(thread),
                               .affinity = static_cast<std::uint16_t>(sampled.threads.size()),
                               .state = thread.state});
    sampled.cpu_ns += ns(thread.run * seconds);
    sampled.system_ns += ns(system * seconds);
  }
  return sampled;
}

Snapshot snapshot_at(const Scene& scene, double seconds) {
  Scheduler scheduler{scene.cpuset.value_or(scene.machine.topology.all())};
  Profile profile{.taken_at = scene.age_seconds + 1,
                  .seconds = 1,
                  .sees_kernel = true,
                  .counters = scene.counters,
                  .callers = scene.callers,
                  .births = scene.births};
  WorkloadSample workload{.id = {first_pid, 1},
                          .name = "train.py",
                          .profile = Missing{"sampling is off"},
                          .is_service_program = scene.is_service_program};
  for (const Process& process : scene.processes) {
    const int pid = first_pid + ids_per_process * static_cast<int>(workload.processes.size());
    workload.processes.push_back(sample(process, pid, seconds, scheduler, profile));
    workload.processes.back().cgroup = scene.cgroup;
  }
  if (scene.sampled) workload.profile = std::make_shared<const Profile>(profile);

  Snapshot snapshot{.time = scene.age_seconds + seconds,
                    .cpus = std::vector<CpuTimes>{},
                    .workloads = {workload},
                    .gpus = scene.gpus};
  for (const Thread& neighbour : scene.neighbours) {
    scheduler.place(neighbour);
    snapshot.neighbours.push_back({{500 + static_cast<int>(snapshot.neighbours.size()), 1},
                                   "backup",
                                   "/other",
                                   ns(neighbour.run * seconds),
                                   neighbour.mask.value_or(scheduler.all)});
  }
  for (const Cpu& cpu : scene.machine.topology.cpus) {
    const double idle = std::max(0.0, 1 - scheduler.load[cpu.id] - scene.steal_share);
    snapshot.cpus->push_back(
        {.cpu = cpu.id, .idle_ns = ns(idle * seconds), .steal_ns = ns(scene.steal_share * seconds)});
  }
  auto& cgroup = snapshot.cgroups[scene.cgroup] = {std::vector<QuotaSample>{}, scene.cpuset};
  if (scene.quota) {
    cgroup.quotas->push_back({scene.quota_cgroup.empty() ? scene.cgroup : scene.quota_cgroup, *scene.quota,
                              static_cast<std::uint64_t>(100 * seconds),
                              static_cast<std::uint64_t>(100 * seconds * scene.throttled_share)});
  }
  return snapshot;
}

}  // namespace

Machine make_machine(int packages, int cores_per_package, int threads_per_core) {
  Machine machine{.topology = {.numa_nodes = packages},
                  .processor = Processor{.architecture = "x86_64",
                                         .vendor = "GenuineIntel",
                                         .model_name = "Xeon Platinum",
                                         .flags = {"sse4_2", "avx", "avx2", "fma", "avx512f", "avx512vl"}}};
  const int cores = packages * cores_per_package;
  for (int core = 0; core < cores; ++core) {
    const int package = core / cores_per_package;
    for (int sibling = 0; sibling < threads_per_core; ++sibling) {
      machine.topology.cpus.push_back({core + sibling * cores, core, package, package, package});
    }
  }
  return machine;
}

Doing kernel(double share, const std::string& runtime, int bits) {
  return {share,
          {.module = runtime + ".so",
           .runtime = runtime,
           .symbol = "sgemm_kernel",
           .loop = {.instructions = 40,
                    .arithmetic = 24,
                    .multiplies = 16,
                    .bits = bits,
                    .fused = bits > 128,
                    .legacy = bits <= 128}}};
}

Doing spinning(double share, const std::string& runtime) {
  return {share, {.module = runtime + ".so", .runtime = runtime, .loop = {.instructions = 4, .spins = true}}};
}

Doing branching(double share, const std::string& runtime, const std::string& symbol) {
  return {share, {.module = runtime + ".so", .runtime = runtime, .symbol = symbol, .loop = {.instructions = 30}}};
}

Doing interpreting(double share) {
  return {share, {.module = "python3", .runtime = "python", .loop = {.instructions = 20}}};
}

Doing in_kernel(double share, Mode mode) {
  return {share, {.module = "libc.so.6", .mode = mode}};
}

std::vector<Thread> times(int count, const Thread& thread) {
  return std::vector<Thread>(count, thread);
}

Recording Scene::record(int steps) const {
  Recording recording{machine};
  for (int step = 0; step <= steps; ++step) recording.snapshots.push_back(snapshot_at(*this, 1.0 * step / steps));
  return recording;
}

WorkloadReport Scene::diagnose() const {
  return threadfit::diagnose(record()).workloads.at(0);
}

Recording Scene::record(Stacks stacks) const {
  Recording recording = record();
  recording.snapshots.back().workloads[0].stacks = std::make_shared<const Stacks>(std::move(stacks));
  return recording;
}

WorkloadReport Scene::diagnose(Stacks stacks) const {
  return threadfit::diagnose(record(std::move(stacks))).workloads.at(0);
}

Scene blas_job_on(int cpus) {
  const double run = std::min(1.0, cpus / 8.0);
  const double spin = cpus < 8 ? 0.9 : 0.05;
  const Thread thread{run, 1 - run, {spinning(spin, "openblas"), kernel(1 - spin, "openblas")}};
  return {make_machine(1, cpus, 1), {{.runtimes = {"openblas"}, .threads = times(8, thread)}}};
}

std::vector<std::string> absurd_figures(const Report& report) {
  constexpr double whole = 1.001;
  std::vector<std::string> names;
  const auto check = [&](const std::string& name, std::optional<double> value, double most = 1e100) {
    if (value && (std::isnan(*value) || *value < 0 || *value > most)) names.push_back(name);
  };
  check("seconds", report.seconds);
  for (const auto& [cpu, load] : report.cpu_loads) check("load", load, whole);
  for (const auto& workload : report.workloads) {
    const Usage& usage = workload.usage;
    check("run", usage.run_cpus);
    check("wait", usage.wait_cpus);
    check("budget", usage.budget_cpus);
    check("throttled", usage.throttled_cpus);
    check("wasted", usage.wasted_cpus);
    check("busy threads", usage.busy_threads);
    check("spin", usage.spin_share, whole);
    check("local memory", usage.local_memory_share, whole);
    check("instructions a cycle", usage.instructions_per_cycle);
    for (const auto& [bits, share] : usage.share_by_bits) check("width", share, whole);
    for (const auto& [event, rate] : usage.events_per_second) check(event, rate);
    if (const auto& time = workload.time) {
      double sum = 0;
      for (const TimeLine& line : time_lines) {
        check(std::string(line.key), *time.*line.share, whole);
        sum += *time.*line.share;
      }
      check("time that is unaccounted for", std::abs(sum - 1), whole - 1);
    }
    for (const auto& thread : workload.busy) {
      check("thread's run", thread.run_cpus);
      check("thread's wait", thread.wait_cpus, whole);
    }
    for (const auto& finding : workload.findings) {
      if (finding.speedup) check(finding.rule, finding.speedup->low * finding.speedup->high);
      for (const auto& [key, value] : finding.evidence) {
        if (const auto* number = std::get_if<double>(&value)) check(key, *number);
      }
    }
  }
  return names;
}

std::string verdict_of(const WorkloadReport& workload) {
  return has_faults(workload.findings) ? workload.findings.front().rule : "healthy";
}

const Finding* find(const WorkloadReport& workload, std::string_view rule) {
  const auto found = std::ranges::find(workload.findings, rule, &Finding::rule);
  return found != workload.findings.end() ? &*found : nullptr;
}

bool is_unchecked(const WorkloadReport& workload, std::string_view rule) {
  return std::ranges::contains(workload.not_checked, rule, &NotChecked::rule);
}

}  // namespace threadfit::test
