#pragma once

#include <map>

#include "diagnosis/window/window.hpp"
#include "model/tables/runtimes.hpp"

namespace threadfit {

// What Python's stacks say about one process, where there are no instruction samples. They say less: which library is
// called and whether the interpreter moves, but not what the library does.
struct StackTime {
  // Shares of its Python threads' CPU time.
  double interpreting = 0;
  double in_products = 0;

  // Shares of its native threads' CPU time.
  double helpers_in_products = 0;
  double helpers_spinning = 0;  // while their caller has no work for them

  std::map<const Runtime*, double> cpus_by_runtime;  // in calls to each one
};

// For the processes with enough stacks.
std::map<const ProcessWindow*, StackTime> find_stack_times(const WorkloadWindow& workload);

// The CPUs of a process's threads other than its main one.
double helpers_run(const ProcessWindow& process);

}  // namespace threadfit
