#pragma once

#include <cstdint>
#include <map>

#include "model/recorded/snapshot.hpp"

namespace threadfit {

// Reads one process's threads from /proc, sweep after sweep. Most threads of most processes are parked. The process's
// CPU clock is the sum of its threads', so if those that ran lately account for all of it, no other can have run.
class ProcfsThreads {
 public:
  // Fills in the threads and affinities; none if the process has exited. `previous` may be null.
  void read(ProcessSample& process, const ProcessSample* previous);

 private:
  bool read_recently_run(ProcessSample& process, const ProcessSample& previous);
  void read_all(ProcessSample& process, const ProcessSample* previous);

  std::map<int, int> recently_run_;  // threads that ran lately, with the sweeps since
  std::uint64_t exited_ns_ = 0;      // a lower bound on the time of threads that have exited
  double read_at_ = 0;
  double elapsed_ns_ = 0;  // since the read before
};

// Empty if the thread has exited.
CpuSet read_affinity(int tid);

}  // namespace threadfit
