#include "probes/processes/processes.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "model/errors.hpp"
#include "model/text.hpp"
#include "probes/clock.hpp"
#include "probes/file.hpp"
#include "probes/inspection/deadlock.hpp"
#include "probes/machine/proc_mount.hpp"
#include "probes/processes/procfs.hpp"

namespace threadfit {
namespace {

constexpr double busy_cpus = 0.02;
constexpr std::uint64_t kernel_thread_flag = 0x00200000;  // PF_KTHREAD

// A process's `stat` costs the kernel a pass over all of its threads. So it is read again only once the process
// has run this long, or has run a little and then gone unread for this many refreshes.
constexpr std::uint64_t notable_ns = 1'000'000;
constexpr std::uint64_t notable_ns_per_thread = 10'000;
constexpr std::uint64_t notable_trickle_ns = 20'000'000;  // more, for one that only wakes now and then
constexpr int max_refreshes_unread = 30;

// Most of a host's processes are the kernel's, several for each CPU, and nearly all of them sleep.
constexpr double longest_kernel_gap_seconds = 0.25;

// False if the process is gone, which is routine.
bool reread(ProcessEntry& entry, int pid, std::uint64_t cpu_ns, const Descriptor& proc) {
  std::array<char, 1024> buffer;
  const auto stat = parse_stat(read_short_file(proc, std::to_string(pid) + "/stat", buffer));
  if (!stat) return false;
  if (stat->id != entry.id) entry = {{.id = stat->id}};
  // A script that restarts itself under new settings keeps its name, but nothing else that was learnt about it holds.
  const auto stack_address = stat->number(28);  // startstack; 0 unless we may inspect the process
  if (stack_address != 0 && stack_address != entry.stack_address) {
    entry.execs += entry.stack_address != 0 ? 1 : 0;
    entry.stack_address = stack_address;
    entry.inspection = nullptr;
  }
  const auto threads = stat->number(20);
  entry.reread_at_cpu_ns = cpu_ns + notable_ns + notable_ns_per_thread * threads;
  entry.refreshes_unread = 0;
  entry.parent = stat->parent;
  // A main thread that has exited shows as a zombie while the other threads carry on.
  entry.state =
      stat->state == 'Z' && list_ids(open_directory(process_path(pid, "task"))).size() > 1 ? 'S' : stat->state;
  entry.comm = printable(stat->comm);
  entry.session = static_cast<int>(stat->number(6));
  entry.kernel_thread = (stat->number(9) & kernel_thread_flag) != 0;  // flags
  entry.minor_faults = stat->number(10);                              // minflt
  entry.major_faults = stat->number(12);                              // majflt
  entry.system_ns = stat->time_ns(15);                                // stime
  entry.virtual_bytes = stat->number(23);                             // vsize
  entry.resident_bytes = stat->number(24) * sysconf(_SC_PAGESIZE);    // rss
  entry.reaped_ns = stat->reaped_ns();
  entry.is_fork = !entry.kernel_thread && stat->is_fork();
  entry.cgroup_is_stale = true;
  return true;
}

bool refresh(ProcessEntry& entry, int pid, std::optional<std::uint64_t> cpu_ns, const Descriptor& proc,
             const ProcessTable& table, double seconds) {
  if (!cpu_ns) return false;
  const bool ran = *cpu_ns != entry.cpu_ns;
  entry.refreshes_unread += ran || entry.refreshes_unread > 0 ? 1 : 0;
  const auto spent_ns = static_cast<double>(*cpu_ns - std::min(*cpu_ns, entry.cpu_ns));
  const bool ran_hard = seconds > 0 && spent_ns > busy_cpus * seconds * 1e9;
  const bool ran_enough = *cpu_ns >= entry.reread_at_cpu_ns + (ran_hard ? 0 : notable_trickle_ns);
  // A clock that went backwards is another process's.
  const bool changed = *cpu_ns < entry.cpu_ns || ran_enough || entry.state != 'S' || entry.follows_children;
  const bool orphaned = entry.parent != 0 && !table.contains(entry.parent);
  const bool due = entry.id.id == 0 || (ran && changed) || orphaned || entry.refreshes_unread > max_refreshes_unread;
  if (due && !reread(entry, pid, *cpu_ns, proc)) return false;
  // A throttled, starved or disk-bound job may get little CPU time, but it wants more.
  const bool held_back = entry.state == 'R' || entry.state == 'D';
  entry.busy = held_back || ran_hard;
  entry.reread = due;
  entry.cpu_ns = *cpu_ns;
  // Asked when it comes to rest, and again only if it has run for more than a timer's tick or two.
  if (entry.reread && ran) entry.is_stuck = entry.was_asked_if_stuck = false;
  if (entry.is_fork && entry.state == 'S' && !ran && !std::exchange(entry.was_asked_if_stuck, true)) {
    const auto is_stuck = waits_for_own_threads(pid);
    entry.is_stuck = is_stuck && *is_stuck;
  }
  return true;
}

}  // namespace

void refresh_processes(ProcessTable& table, double seconds, std::span<const KnownClock> known, PidList* list) {
  if (table.empty()) require_own_proc();
  const auto proc = open_directory("/proc");
  const auto pids = list != nullptr ? list->read(proc, table) : list_ids(proc);
  if (pids.empty()) throw InspectionError("cannot list the processes in /proc: is it mounted?");
  auto row = table.begin();
  for (const int pid : pids) {
    while (row != table.end() && row->first < pid) row = table.erase(row);
    if (row == table.end() || row->first != pid) row = table.try_emplace(row, pid);
    ProcessEntry& entry = row->second;
    entry.seconds_unseen += seconds;
    if (entry.kernel_thread && !entry.busy && entry.seconds_unseen < longest_kernel_gap_seconds) {
      ++row;
      continue;
    }
    const auto clock = std::ranges::lower_bound(known, pid, {}, &KnownClock::pid);
    const auto cpu_ns = clock != known.end() && clock->pid == pid ? clock->cpu_ns : process_cpu_ns(pid);
    const bool lives = refresh(entry, pid, cpu_ns, proc, table, std::exchange(entry.seconds_unseen, 0));
    row = lives ? std::next(row) : table.erase(row);
  }
  table.erase(row, table.end());
}

void follow_children(ProcessEntry& process) {
  if (std::exchange(process.follows_children, true) || process.refreshes_unread == 0) return;
  const auto text = read_file(process_path(process.id.id, "stat"));
  const auto stat = text ? parse_stat(*text) : std::nullopt;
  if (stat && stat->id == process.id) process.reaped_ns = stat->reaped_ns();
}

std::optional<std::uint64_t> read_disk_bytes(int pid) {
  const auto text = read_file(process_path(pid, "io"));
  if (!text) return std::nullopt;
  const auto read = parse_keyed_number(*text, "read_bytes:");
  const auto written = parse_keyed_number(*text, "write_bytes:");
  if (!read || !written) return std::nullopt;
  return *read + *written;
}

std::uint64_t read_shared_bytes(int pid) {
  const auto text = read_file(process_path(pid, "statm"));
  const auto fields = text ? split(*text, " ") : std::vector<std::string_view>{};
  return fields.size() > 2 ? parse_number<std::uint64_t>(fields[2]).value_or(0) * sysconf(_SC_PAGESIZE) : 0;
}

std::uint64_t read_peak_bytes(int pid) {
  const auto status = read_file(process_path(pid, "status"));
  return status ? parse_keyed_number(*status, "VmHWM:").value_or(0) * 1024 : 0;
}

std::size_t count_threads_of(int pid) {
  // The folder has a link for each, and two of its own.
  struct stat folder{};
  return stat(process_path(pid, "task").c_str(), &folder) == 0 ? folder.st_nlink - 2 : 0;
}

std::optional<int> process_of_task(int id) {
  const auto status = read_file(process_path(id, "status"));
  const auto pid = status ? parse_keyed_number(*status, "Tgid:") : std::nullopt;
  if (!pid) return std::nullopt;
  return static_cast<int>(*pid);
}

}  // namespace threadfit
