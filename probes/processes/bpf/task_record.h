// What the BPF program writes for each thread. The words of its affinity mask follow.
#pragma once

#include <linux/types.h>

struct TaskRecord {
  __s32 pid;
  __s32 tid;
  __u64 start_ns;
  __u64 run_ns;
  __u64 wait_ns;
  __u64 timeslices;
  __u64 system_ns;
  __u64 exited_ns;     // of its process's threads that have exited
  __s32 thread_count;  // of its process
  __u16 last_cpu;
  __u16 state;  // a letter, as in /proc
  __u64 slot;   // its place among the records of the last full pass
};

// Threads beyond these are not remembered, so every pass is then a full one.
enum { slots_per_block = 64, slot_blocks = 1024 };

#ifdef __cplusplus
#include "model/recorded/snapshot.hpp"

namespace threadfit {

// The start time is rounded down to the clock tick, as in /proc, so that a thread has the same id from either source.
inline ThreadSample to_sample(const TaskRecord& record, std::uint16_t affinity, std::uint64_t tick_ns) {
  return {.id = {record.tid, record.start_ns - record.start_ns % tick_ns},
          .run_ns = record.run_ns,
          .wait_ns = record.wait_ns,
          .timeslices = record.timeslices,
          .system_ns = record.system_ns,
          .last_cpu = record.last_cpu,
          .affinity = affinity,
          .state = static_cast<char>(record.state)};
}

}  // namespace threadfit
#endif
