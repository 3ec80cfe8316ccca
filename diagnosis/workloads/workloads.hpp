#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/recorded/process_entry.hpp"

namespace threadfit {

// The processes of one workload.
struct ProcessGroup {
  TaskId id;  // of its first process
  std::string name;
  std::vector<int> pids;  // parents before their children
};

// Null if it is not in the table.
const ProcessEntry* parent_of(const ProcessTable& table, const ProcessEntry& process);

// False for null, and for a process that has not been inspected.
bool has_role(const ProcessEntry* process, Role role);

// Whether it has loaded a framework, a maths library, OpenMP or MPI.
bool is_ml_process(const ProcessEntry& process);

// One workload for each of these processes, or one for all, with the descendants. `own_pid` is never a member.
std::vector<ProcessGroup> groups_under(const ProcessTable& table, std::span<const int> roots, int own_pid,
                                       bool as_one = false);

// The workloads that these processes belong to: up to their launcher, across their Slurm step or container, and
// down to every descendant.
std::vector<ProcessGroup> groups_around(const ProcessTable& table, std::span<const int> members, int own_pid);

}  // namespace threadfit
