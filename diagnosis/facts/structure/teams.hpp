#pragma once

#include <span>
#include <vector>

#include "diagnosis/facts/structure/pools.hpp"
#include "diagnosis/facts/threads/account.hpp"

namespace threadfit {

// The busy threads of one process. Each of its `callers` leads `threads` threads, itself included, which wait for each
// other at barriers. Threads that are independent are callers with one thread each. Times are in CPUs.
struct Team {
  const ProcessWindow* process = nullptr;
  const Pool* pool = nullptr;  // null if no known control sizes it
  int callers = 1;
  int threads = 1;
  Account time;                   // of all its threads
  Account leaders;                // of the callers alone
  double serial = 0;              // the work that the callers do while the others wait
  double barrier = 0;             // the callers' time spent waiting for their own teams, awake or asleep
  double outside = 0;             // and for what no thread count changes: requests, other ranks, a GPU or storage
  double longest_queued = 0;      // of any one member, which is how long all the others are held up
  double late_members_work = 0;   // of that member, if it queues far longer than the rest
  bool is_loaders_own = false;    // it is in a loader, and its runtime has no pool outside the loaders
  bool is_between_steps = false;  // in the samples its leader sleeps, and the others only wait for it

  // Its members wait for each other, so the slowest sets the pace.
  bool has_barriers() const { return threads > 1 && pool->runtime->waits_at_barriers; }
};

// One for each busy process. They point into `pools`.
std::vector<Team> find_teams(std::span<const ProcessAccount> accounts, std::span<const Pool> pools,
                             const TimeSplit& split);

}  // namespace threadfit
