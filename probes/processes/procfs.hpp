#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/recorded/snapshot.hpp"

// Parsers for the counters in /proc.
namespace threadfit {

// A process's or a thread's `stat`. It points into the text that was parsed.
struct TaskStat {
  TaskId id;
  std::string_view comm;
  char state = 'S';
  int parent = 0;
  std::array<std::string_view, 40> fields;  // numbered as in proc(5)

  std::uint64_t number(std::size_t field) const;
  std::uint64_t time_ns(std::size_t field) const;  // of a field that counts clock ticks
  std::uint64_t reaped_ns() const;                 // the CPU time of the children that it has waited for
  bool is_fork() const;                            // it has not called exec since it was forked
};

struct Schedstat {
  std::uint64_t run_ns = 0;
  std::uint64_t wait_ns = 0;
  std::uint64_t timeslices = 0;
};

std::optional<TaskStat> parse_stat(std::string_view text);
std::optional<Schedstat> parse_schedstat(std::string_view text);
std::vector<CpuTimes> parse_cpu_times(std::string_view proc_stat);

// The number after `key` in a file of "key value" lines.
std::optional<std::uint64_t> parse_keyed_number(std::string_view text, std::string_view key);

Reading<std::vector<CpuTimes>> read_cpu_times();
std::optional<std::uint64_t> read_host_disk_bytes();

// Whether this kernel reports run-queue waits.
bool kernel_has_wait_times();

}  // namespace threadfit
