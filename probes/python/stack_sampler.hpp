#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/recorded/snapshot.hpp"
#include "probes/python/class_names.hpp"
#include "probes/python/interpreter_finder.hpp"
#include "probes/python/process_sampler.hpp"
#include "probes/python/product_lines.hpp"

namespace threadfit::python {

// What one round of sampling saw of one workload.
struct Round {
  std::vector<StackSample> samples;
  std::string unread;  // why one of its processes could not be sampled
};

// Samples the Python stacks of some processes, and of those that they start. It never stops them, and needs no perf
// events. A read can block for as long as its process holds the lock on its own memory: keep it off the main loop.
class StackSampler {
 public:
  // Counts time from now. What it has learnt about processes that are still watched is kept.
  void restart();

  // Each process, with its workload.
  void watch(const std::map<TaskId, TaskId>& workloads);

  // Looks at each process once, or at the next few dozen if more are running. By workload.
  std::map<TaskId, Round> take_round();

  // The process that it is reading, or 0. Any thread may ask.
  int reading() const { return reading_; }

  // Whether any process has been found to run Python.
  bool has_interpreters() const;

 private:
  struct Process {
    TaskId id;
    TaskId workload;
    std::string auxv;
    double program_since = 0;  // when we saw that change, or else when the process started
    double check_at = 0;       // for an exec
    double search_at = 0;      // for an interpreter, while it has none
    std::uint64_t checked_at_ns = 0;
    bool needs_restart = false;
    std::string unread;
    std::optional<ProcessSampler> sampler;
  };

  bool check_program(Process& process, double now);
  void adopt(int pid, TaskId workload);

  Descriptor proc_;
  InterpreterFinder finder_;
  ClassNames class_names_;
  ProductLines product_lines_;
  std::map<int, Process> processes_;
  std::set<int> strangers_;  // children that are not ours to watch
  double restarted_at_ = 0;
  int last_pid_ = 0;
  std::atomic<int> reading_ = 0;
};

}  // namespace threadfit::python
