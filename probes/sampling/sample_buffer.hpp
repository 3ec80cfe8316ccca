#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "probes/file.hpp"
#include "probes/inspection/memory_map.hpp"

namespace threadfit {

struct RawSample {
  std::uint64_t address = 0;    // the user instruction, also while the thread is in the kernel
  std::uint64_t call_hint = 0;  // on x86-64 a system call's second argument, on arm64 its number
  bool in_kernel = false;
  double time = 0;  // seconds since boot
};

struct ProfiledThread {
  int pid = 0;
  int tid = 0;
};

// What one thread has done since it was last asked.
struct ThreadEvents {
  std::vector<RawSample> samples;
  std::uint64_t stack_pointer = 0;      // at the last of those
  std::vector<ProfiledThread> started;  // threads and processes
  std::vector<CodeMapping> mapped;
  bool has_exited = false;
};

using EventsByThread = std::map<int, ThreadEvents>;

// Samples one thread on the software clock, which needs no hardware counters. The thread is never stopped.
class SampleBuffer {
 public:
  static Reading<SampleBuffer> open(int tid, double period_seconds);

  // Samples whatever runs on that CPU, which adds nothing to a context switch. It takes root or CAP_PERFMON.
  static Reading<SampleBuffer> open_for_cpu(int cpu, double period_seconds);

  bool sees_kernel() const { return sees_kernel_; }

  // It has room for about 290 samples, and drops later ones until this is called.
  void drain(EventsByThread& events);

 private:
  struct Unmap {
    void operator()(void* ring) const;
  };

  static Reading<SampleBuffer> map(const Descriptor& event, bool sees_kernel);

  std::unique_ptr<void, Unmap> ring_;  // keeps the event alive, so that a burst holds no descriptors
  bool sees_kernel_ = false;
};

}  // namespace threadfit
