#pragma once

#include <map>
#include <span>
#include <vector>

#include "diagnosis/workloads/workloads.hpp"
#include "model/machine.hpp"
#include "probes/processes/processes.hpp"
#include "probes/processes/task_iterator.hpp"
#include "probes/processes/threads.hpp"

namespace threadfit {

// Reads the workloads' processes and threads: through BPF where that loads, else from /proc.
class Sweeper {
 public:
  explicit Sweeper(CpuSet online) : online_(std::move(online)) {}

  void set_online(CpuSet online);
  void use_bpf(bool wanted);
  ProbeStatus bpf_status() const { return probe_status("bpf", iterator_); }

  // A process's CPU clock costs the kernel a pass over its threads, which BPF is about to make anyway. So BPF reads the
  // last sweep's processes first, and this returns their clocks for the process table.
  std::vector<KnownClock> read_ahead(const Snapshot* previous);

  std::vector<WorkloadSample> sweep(const ProcessTable& table, std::span<const ProcessGroup> groups,
                                    const Snapshot* previous);

 private:
  struct Unread {
    ProcessSample* process = nullptr;
    const ProcessSample* before = nullptr;
  };

  bool update_by_bpf(const Snapshot& previous);
  bool take_from_bpf(ProcessSample& process);
  void read_threads(std::span<const Unread> unread, const std::vector<int>& all_pids);

  CpuSet online_;
  Reading<TaskIterator> iterator_;
  std::vector<int> asked_pids_;             // of BPF, in order
  std::vector<ProcessSample> read_by_bpf_;  // one for each of those
  std::map<TaskId, ProcfsThreads> procfs_;
};

}  // namespace threadfit
