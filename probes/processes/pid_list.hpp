#pragma once

#include <vector>

#include "model/recorded/process_entry.hpp"
#include "probes/file.hpp"

namespace threadfit {

// To list /proc, the kernel visits every thread of the host. But it hands out ids in rising order, so while few tasks
// are born it is enough to try the ids that it has handed out since the last time.
class PidList {
 public:
  // In rising order: every process, and perhaps some ids that are no process's.
  std::vector<int> read(const Descriptor& proc, const ProcessTable& known);

 private:
  int tried_up_to_ = 0;
  int last_pid_ = 0;
  int reads_since_listing_ = 0;
};

}  // namespace threadfit
