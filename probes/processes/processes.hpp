#pragma once

#include <optional>
#include <span>

#include "model/recorded/process_entry.hpp"
#include "probes/processes/pid_list.hpp"

namespace threadfit {

struct KnownClock {
  int pid = 0;
  std::uint64_t cpu_ns = 0;
};

// Brings the table up to date, `seconds` after the last refresh. A process whose CPU clock stood still has not
// changed, so it costs one system call, or none if its clock is in `known`, which is sorted. Idle kernel threads are
// looked at only a few times a second. Throws InspectionError without /proc, or with that of another PID namespace.
void refresh_processes(ProcessTable& table, double seconds, std::span<const KnownClock> known = {},
                       PidList* list = nullptr);

// From now on, keeps the process's `reaped_ns` exact.
void follow_children(ProcessEntry& process);

// Read from and written to disks. Only its owner and root may know.
std::optional<std::uint64_t> read_disk_bytes(int pid);

// Resident pages of files and shared memory; 0 if the process has exited.
std::uint64_t read_shared_bytes(int pid);

// The most memory that it has had resident; 0 if the process has exited.
std::uint64_t read_peak_bytes(int pid);

// 0 if the process has exited.
std::size_t count_threads_of(int pid);

// The process that a thread belongs to; a process id stands for itself.
std::optional<int> process_of_task(int id);

}  // namespace threadfit
