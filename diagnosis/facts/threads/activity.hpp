#pragma once

#include <map>
#include <span>
#include <vector>

#include "diagnosis/facts/threads/stack_time.hpp"
#include "diagnosis/window/window.hpp"
#include "model/tables/runtimes.hpp"

// What a workload's CPU time goes on.
namespace threadfit {

enum class Activity {
  work,
  interpreter,
  spin,    // waiting for another thread without giving up the CPU, sched_yield included
  sync,    // going to sleep and waking others
  peers,   // polling for other ranks
  gpu,     // polling for a GPU, which its driver does by design
  memory,  // page faults, and growing and shrinking the heap
};

// A profile's site, understood.
struct CodeTime {
  const SampleSite* site = nullptr;
  const ProcessWindow* process = nullptr;
  const Runtime* runtime = nullptr;  // whose code it is, generated code included; null if unknown
  Activity activity = Activity::work;
  double cpus = 0;
  const Runtime* scheduler = nullptr;  // that runs it as one of its tasks: see `mark_tasks`
  bool is_sequential = false;          // a small step of a loop whose steps depend on each other

  bool is_compiling() const { return runtime != nullptr && runtime->is_compiler; }
  bool is_waiting() const {
    return activity == Activity::spin || activity == Activity::sync || activity == Activity::peers;
  }
};

// The kernel's part of a process's time, as estimated from its counters.
struct KernelTime {
  double memory = 0;
  double spin = 0;
  double sync = 0;
};

struct TimeSplit {
  // False without instruction samples. The kernel's counters and Python's stacks then say what they can.
  Reading<bool> sampled;
  std::vector<CodeTime> code_times;
  double samples = 0;
  std::map<const ProcessWindow*, KernelTime> unsampled_kernel;
  std::map<const ProcessWindow*, StackTime> by_stacks;  // only without samples
  double spin = 0;                                      // all in CPUs; polling for peers included
  double sync = 0;
  double memory = 0;
  double interpreter = 0;

  double waiting() const { return spin + sync; }
};

TimeSplit split_time(const WorkloadWindow& workload);

std::map<const ProcessWindow*, std::vector<CodeTime>> by_process(std::span<const CodeTime> code_times);

// The CPUs spent in the code that the predicate picks.
template <class Predicate>
double cpus_in(std::span<const CodeTime> code_times, Predicate picks) {
  double cpus = 0;
  for (const CodeTime& code : code_times) cpus += picks(code) ? code.cpus : 0;
  return cpus;
}

inline double cpus_in(std::span<const CodeTime> code_times) {
  return cpus_in(code_times, [](const CodeTime&) { return true; });
}

// Whether more threads would share this work out.
bool is_parallel_work(const CodeTime& code);

}  // namespace threadfit
