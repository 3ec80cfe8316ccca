#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/recorded/recording.hpp"
#include "model/report.hpp"

// Builds the snapshots of a described machine and job, so that rules can be tested at any size.
namespace threadfit::test {

constexpr std::uint64_t second = 1'000'000'000;  // in the kernel's nanoseconds

// CPU numbers run through the cores first, then through their siblings, as on most servers.
Machine make_machine(int packages, int cores_per_package, int threads_per_core);

// A share of a thread's samples.
struct Doing {
  double share = 1;
  SampleSite site;
};
Doing kernel(double share, const std::string& runtime, int bits = 512);
Doing spinning(double share, const std::string& runtime);
Doing branching(double share, const std::string& runtime, const std::string& symbol = "");  // without arithmetic
Doing interpreting(double share);
Doing in_kernel(double share, Mode mode);

struct Thread {
  double run = 1;
  double queued = 0;
  std::vector<Doing> doing;
  std::optional<CpuSet> mask;  // all CPUs if not given
  std::optional<int> cpu;      // the next one of its mask if not given
  double switches_per_second = 20;
  char state = 'R';
};

// That many threads alike.
std::vector<Thread> times(int count, const Thread& thread);

struct Process {
  std::vector<std::string> runtimes;
  Environment environment;
  std::vector<Thread> threads;
  std::optional<int> live_threads;  // of OpenBLAS
  double minor_faults_per_second = 0;
  double growth_bytes_per_second = 0;
  double disk_bytes_per_second = 0;
  std::map<int, std::uint64_t> bytes_by_node{{0, 1 << 20}};
  Reading<std::vector<MemoryLimit>> memory_limits = std::vector<MemoryLimit>{{"", 1ULL << 40, 1ULL << 30}};
  std::uint64_t bytes_below_peak = 0;
  bool has_uncapped_malloc = true;
  std::optional<Environment> current_environment;
  std::vector<TaskLimit> task_limits;
  Reading<Deadlock> deadlock = Deadlock{};
};

struct Scene {
  Machine machine;
  std::vector<Process> processes;  // the first is the others' parent
  std::string cgroup = "/job";
  std::optional<CpuSet> cpuset;
  std::optional<double> quota;
  std::string quota_cgroup;  // the job's own if empty
  std::optional<bool> is_service_program = false;
  double throttled_share = 0;
  std::vector<Thread> neighbours;
  double steal_share = 0;
  bool sampled = true;
  Reading<Counters> counters = Missing{"no counters"};

  Reading<GpuBurst> gpus;
  std::vector<Caller> callers;
  Births births;
  double age_seconds = 100;

  static constexpr int first_pid = 1000;
  Recording record(int steps = 5) const;  // of one second
  WorkloadReport diagnose() const;

  // With these Python stacks.
  Recording record(Stacks stacks) const;
  WorkloadReport diagnose(Stacks stacks) const;
};

// Eight OpenBLAS threads on these CPUs: spinning if they are more than the CPUs, and healthy otherwise.
Scene blas_job_on(int cpus);

// The names of the figures that are negative, infinite or not a number, or that are shares above 1.
std::vector<std::string> absurd_figures(const Report& report);

// The rule of the first finding above a note, or "healthy".
std::string verdict_of(const WorkloadReport& workload);

// Null if there is none.
const Finding* find(const WorkloadReport& workload, std::string_view rule);
bool is_unchecked(const WorkloadReport& workload, std::string_view rule);

}  // namespace threadfit::test
