#include "formats/recording_checks.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <stdexcept>

#include "model/text.hpp"

namespace threadfit {
namespace {

// Far beyond anything real, and small enough that no sum or quotient of them overflows.
constexpr double most_seconds = 1e10;
constexpr double least_step_seconds = 1e-6;
constexpr double most_bytes_per_second = 1e15;
constexpr double most_quota_cpus = 1e12;
constexpr int most_in_a_loop = 1 << 20;
constexpr int most_in_a_profile = 1 << 28;
constexpr int most_vector_bits = 1 << 16;

void require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(problem);
}

bool is_within(double value, double least, double most) {
  return value >= least && value <= most;
}

bool is_cpu_number(int number) {
  return number >= 0 && number < CpuSet::max_cpus;
}

bool is_time(double seconds) {
  return is_within(seconds, 0, most_seconds);
}

template <class Items, class Key>
bool are_distinct(const Items& items, Key Items::value_type::* key) {
  std::set<Key> seen;
  return std::ranges::all_of(items, [&](const auto& item) { return seen.insert(item.*key).second; });
}

void check_profile(const Profile& profile) {
  require(is_time(profile.taken_at) && is_time(profile.seconds), "a profile's time is out of range");
  double samples = 0;
  for (const SampleSite& site : profile.sites) {
    samples += site.samples;
    const Loop& loop = site.loop;
    const auto is_count = [](int count) { return is_within(count, 0, most_in_a_loop); };
    require(site.samples >= 0, "a count of samples is negative");
    require(std::ranges::all_of(std::array{loop.instructions, loop.arithmetic, loop.multiplies}, is_count),
            "a count of instructions is out of range");
    require(loop.bits == 0 || is_within(loop.bits, 64, most_vector_bits), "a vector width is out of range");
  }
  require(samples <= most_in_a_profile, "a profile has too many samples");
  for (const Caller& caller : profile.callers) require(is_within(caller.share, 0, 1), "a share is out of range");
  if (const auto& births = profile.births) {
    const auto is_count = [](int count) { return is_within(count, 0, most_in_a_profile); };
    require(std::ranges::all_of(std::array{births->threads, births->processes, births->generated_code}, is_count),
            "a count of new threads is out of range");
  }
  if (!profile.counters) return;
  const double seconds = profile.counters->cpu_seconds;
  require(seconds == 0 || is_within(seconds, 1e-10, most_seconds), "the counters' CPU time is out of range");
}

void check_stacks(const Stacks& stacks) {
  for (const SourceLine& line : stacks.lines) require(line.line.value_or(0) >= 0, "a line number is negative");
  for (const LineTime& time : stacks.times) {
    require(time.line >= 0 && time.line < std::ssize(stacks.lines), "a time belongs to a line that is not listed");
    for (const auto amount : LineTime::amounts()) require(is_time(time.*amount), "a line's time is out of range");
  }
}

void check_joined_samples(const Profile& profile, std::ptrdiff_t lines) {
  for (const SampleSite& site : profile.sites) {
    for (const auto& [line, samples] : site.samples_by_line) {
      require(line >= 0 && line < lines, "a sample belongs to a line that is not listed");
      require(is_within(samples, 1, site.samples), "a line's count of samples is out of range");
    }
  }
}

void check_workload(const WorkloadSample& workload) {
  require(!workload.processes.empty(), "a workload has no processes");
  require(are_distinct(workload.processes, &ProcessSample::id), "a process is listed twice");
  for (const auto& process : workload.processes) {
    for (const auto& thread : process.threads) {
      require(thread.affinity < process.affinities.size() && is_cpu_number(thread.last_cpu),
              "a thread's CPUs are out of range");
    }
  }
  if (workload.stacks) check_stacks(**workload.stacks);
  if (!workload.profile) return;
  check_profile(**workload.profile);
  check_joined_samples(**workload.profile, workload.stacks ? std::ssize((*workload.stacks)->lines) : 0);
}

void check_gpu(const GpuReadings& readings) {
  const auto is_share = [](double share) { return is_within(share, 0, 1); };
  const auto is_speed = [](double bytes) { return bytes == 0 || is_within(bytes, 1, most_bytes_per_second); };
  require(std::ranges::all_of(readings.busy, is_share) && std::ranges::all_of(readings.memory_busy, is_share),
          "a GPU's busy share is out of range");
  require(std::ranges::all_of(readings.copied_bytes_per_second, is_speed) && is_speed(readings.link_bytes_per_second),
          "a GPU's traffic is out of range");
}

void check_host(const Snapshot& snapshot) {
  if (snapshot.cpus) {
    require(std::ranges::all_of(*snapshot.cpus, is_cpu_number, &CpuTimes::cpu), "a CPU's number is out of range");
    require(are_distinct(*snapshot.cpus, &CpuTimes::cpu), "a CPU is listed twice");
  }
  for (const auto& [key, cgroup] : snapshot.cgroups) {
    if (!cgroup.quotas) continue;
    for (const auto& quota : *cgroup.quotas) {
      require(is_within(quota.cpus, 1 / most_quota_cpus, most_quota_cpus), "a CPU quota is out of range");
    }
  }
  if (!snapshot.gpus) return;
  for (const auto& gpu : snapshot.gpus->gpus) {
    if (gpu.readings) check_gpu(*gpu.readings);
  }
}

}  // namespace

void check_machine(const Machine& machine) {
  const Topology& topology = machine.topology;
  require(!topology.cpus.empty(), "the machine has no CPUs");
  for (const Cpu& cpu : topology.cpus) {
    require(std::ranges::all_of(std::array{cpu.id, cpu.core, cpu.l3, cpu.node, cpu.package, cpu.kind}, is_cpu_number),
            "a CPU's number is out of range");
  }
  require(are_distinct(topology.cpus, &Cpu::id), "a CPU is listed twice");
  require(is_within(topology.numa_nodes, 1, CpuSet::max_cpus), "the number of NUMA nodes is out of range");
  require(!machine.processor || is_within(machine.processor->sve_bits, 0, most_vector_bits),
          "a vector width is out of range");
}

void check_command(const CommandRun& command) {
  require(command.timeline.size() <= most_stretches, "its timeline is too long");
  for (const Stretch& stretch : command.timeline) require(is_time(stretch.seconds), "its timeline is out of range");
  require(is_time(command.cpu_seconds.value_or(0) / CpuSet::max_cpus), "its CPU time is out of range");
  if (!command.crash || command.crash->forced_by.empty()) return;
  require(is_variable_name(command.crash->forced_by), "a crash is put down to something that is no variable's name");
}

void check_snapshot(const Snapshot& snapshot, const Snapshot* previous) {
  require(is_time(snapshot.time), "its time is out of range");
  require(previous == nullptr || snapshot.time - previous->time >= least_step_seconds,
          "its time is no later than that of the line before");
  require(are_distinct(snapshot.workloads, &WorkloadSample::id), "a workload is listed twice");
  for (const auto& workload : snapshot.workloads) check_workload(workload);
  check_host(snapshot);
}

}  // namespace threadfit
