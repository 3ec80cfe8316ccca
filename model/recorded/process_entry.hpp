#pragma once

#include <cstdint>
#include <map>

#include "model/recorded/snapshot.hpp"

namespace threadfit {

// What is kept about every process on the host, so that workloads can be found among them. It is the start of the
// process's next sample: `cgroup` is read only for processes that matter, and the threads only for workloads' samples.
struct ProcessEntry : ProcessSample {
  int session = 0;
  char state = 'S';
  bool cgroup_is_stale = true;
  std::uint64_t virtual_bytes = 0;
  std::uint64_t stack_address = 0;  // changes with each exec
  int execs = 0;                    // that we have seen
  bool kernel_thread = false;
  bool is_fork = false;   // it has not called exec since it was forked
  bool is_stuck = false;  // such a process, resting, whose main thread waits for its other threads
  bool was_asked_if_stuck = false;
  std::uint64_t reread_at_cpu_ns = 0;  // its `stat` is read again once `cpu_ns` reaches this
  int refreshes_unread = 0;            // refreshes that skipped its `stat` although it had run
  double seconds_unseen = 0;           // since its CPU clock was read
  bool reread = true;                  // the last refresh read its `stat`
  bool follows_children = false;       // `reaped_ns` is kept exact, since it is the parent of a watched process
  bool busy = false;                   // it ran enough, or was held back, to be worth inspecting
};

using ProcessTable = std::map<int, ProcessEntry>;

}  // namespace threadfit
