#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "model/fields.hpp"

namespace threadfit {

// What is kept of a Python stack: the user's innermost line, and what it was calling. See `find_user_line`.
// It is empty for time outside any Python frame.
struct SourceLine {
  std::string file;
  std::optional<int> line;
  std::string function;
  std::string callee;

  auto operator<=>(const SourceLine&) const = default;

  THREADFIT_FIELDS(file, line, function, callee);
};

// One process's time at one of those, in seconds.
struct LineTime {
  int pid = 0;
  int line = 0;             // an index into `Stacks::lines`
  double running = 0;       // CPU time
  double with_gil = 0;      // the part of that in which the thread held the GIL
  double in_pools = 0;      // the part that native threads ran on its behalf
  double storage = 0;       // threads in uninterruptible sleep
  double waiting = 0;       // the main thread, asleep
  double starting = 0;      // running or waiting, to start a process or a thread
  double interpreting = 0;  // the part of `with_gil` that was not spent in one long native call
  double in_products = 0;   // Python threads' CPU time in matrix products and factorisations
  double compiling = 0;     // running or waiting, while a JIT traces or compiles
  double compilations = 0;  // the count of those that were seen to begin

  // All that add up.
  static constexpr auto amounts() {
    return std::array{&LineTime::running,   &LineTime::with_gil,    &LineTime::in_pools,     &LineTime::storage,
                      &LineTime::waiting,   &LineTime::starting,    &LineTime::interpreting, &LineTime::in_products,
                      &LineTime::compiling, &LineTime::compilations};
  }

  THREADFIT_FIELDS(pid, line, running, with_gil, in_pools, storage, waiting, starting, interpreting, in_products,
                   compiling, compilations);
};

// A workload's Python stacks over an observation. A workload without Python has no lines.
struct Stacks {
  std::string folder;  // its working directory
  std::vector<SourceLine> lines;
  std::vector<LineTime> times;
  std::string unread;  // why the stacks of one of its processes could not be read, with the remedy

  THREADFIT_FIELDS(folder, lines, times, unread);
};

}  // namespace threadfit
