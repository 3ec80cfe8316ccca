#pragma once

#include <string_view>
#include <vector>

#include "diagnosis/facts/threads/activity.hpp"
#include "model/machine.hpp"

namespace threadfit {

// What decided a pool's size.
enum class CountSource {
  runtime_default,
  variable,
  variable_in_code,  // that the script sets before it loads the library
  option,
  unexplained,  // the program's own code, or a default that the table does not have
  unreadable,   // the environment could not be read
};

// The threads with which one runtime does one process's parallel work. A pool can have a single thread.
struct Pool {
  const ProcessWindow* process = nullptr;
  const Runtime* runtime = nullptr;  // whose controls set its size
  const Runtime* layer = nullptr;    // whose threads these are: an OpenMP library, or `runtime` itself
  int threads = 1;                   // for each caller
  int callers = 1;                   // threads that each drive a team of their own
  CountSource source = CountSource::runtime_default;
  std::string_view variable;  // the strongest one that is set, even if code overrides it
  double work = 0;            // CPUs; 0 if neither samples nor stacks show it
  int threads_sampled = 0;    // that ran its tasks
  bool takes_turns = false;   // no one thread leads it all along, so more of them are seen than run at once

  bool is_team() const { return threads > 1; }
};

// The pools that are running, a process's hottest first. Without samples, each one that may be running.
std::vector<Pool> find_pools(const WorkloadWindow& workload, const TimeSplit& time, const Topology& topology);

}  // namespace threadfit
