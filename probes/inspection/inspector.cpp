#include "probes/inspection/inspector.hpp"

#include <algorithm>
#include <set>

#include "model/tables/runtimes.hpp"
#include "model/text.hpp"
#include "probes/clock.hpp"
#include "probes/code/elf_file.hpp"
#include "probes/file.hpp"
#include "probes/hang_guard.hpp"
#include "probes/inspection/command_line.hpp"
#include "probes/inspection/current_environment.hpp"
#include "probes/inspection/deadlock.hpp"
#include "probes/inspection/memory_map.hpp"
#include "probes/inspection/memory_nodes.hpp"
#include "probes/inspection/owner.hpp"
#include "probes/inspection/task_limits.hpp"
#include "probes/machine/cgroups.hpp"
#include "probes/processes/procfs.hpp"

namespace threadfit {
namespace {

constexpr std::size_t max_runtimes = 64;  // a process can map as many copies of a library as it likes

// OpenMP being in the process says nothing about a library that is built with or without it: only its own imports do.
LoadedRuntime with_build_details(LoadedRuntime loaded, int pid, const CodeMapping& mapping,
                                 std::string_view count_symbol) {
  const auto file = ElfFile::open(pid, mapping);
  if (!file) return loaded;
  loaded.uses_openmp = file->imports_openmp();
  const auto address = count_symbol.empty() ? std::nullopt : file->address_of(count_symbol);
  int count = 0;
  if (address && read_memory(pid, *address, std::as_writable_bytes(std::span(&count, 1))) && count > 0) {
    loaded.live_threads = count;
  }
  return loaded;
}

LoadedRuntime examine(int pid, const Runtime& runtime, const CodeMapping& mapping) {
  LoadedRuntime loaded{.id = std::string(runtime.id),
                       .file = printable(base_name(mapping.path)),
                       .uses_openmp = runtime.threads == Threads::openmp};
  if (runtime.threads != Threads::by_build && runtime.count_symbol.empty()) return loaded;
  const auto read = [=, symbol = runtime.count_symbol] { return with_build_details(loaded, pid, mapping, symbol); };
  return unless_hung(mapping.device, read).value_or(loaded);
}

std::vector<LoadedRuntime> find_runtimes(int pid, std::string_view comm, std::span<const CodeMapping> mappings) {
  std::vector<LoadedRuntime> loaded;
  const auto is_listed = [&](const Runtime& runtime) {
    return std::ranges::find(loaded, runtime.id, &LoadedRuntime::id) != loaded.end();
  };
  std::set<std::string_view> files;  // one file can have several code segments
  for (const auto& mapping : mappings) {
    const auto* runtime = files.insert(mapping.path).second ? runtime_of_file(mapping.path) : nullptr;
    if (runtime == nullptr || loaded.size() == max_runtimes) continue;
    // Copies of a library that brings threads are separate pools; a framework's many files are not.
    const bool each_file_counts = runtime->kind == Kind::openmp || runtime->threads == Threads::by_build;
    if (each_file_counts || !is_listed(*runtime)) loaded.push_back(examine(pid, *runtime, mapping));
  }
  if (const auto* runtime = runtime_of_program(comm); runtime != nullptr && !is_listed(*runtime)) {
    loaded.push_back({.id = std::string(runtime->id), .uses_openmp = runtime->threads == Threads::openmp});
  }
  return loaded;
}

void add_marked_runtimes(Inspection& inspection) {
  if (!inspection.runtimes || !inspection.environment) return;
  for (const Runtime& runtime : runtimes()) {
    const auto found = inspection.environment->find(runtime.marker.name);
    if (found != inspection.environment->end() && found->second == runtime.marker.value)
      inspection.runtimes->push_back({.id = std::string(runtime.id)});
  }
}

// Its cgroups' limits, then the host's.
Reading<std::vector<MemoryLimit>> find_memory_limits(int pid) {
  static const CgroupMounts mounts = read_cgroup_mounts();
  auto limits = read_memory_limits(mounts, read_cgroup_paths(pid));
  if (!limits) return limits;
  const auto meminfo = read_file("/proc/meminfo");
  const auto total_kib = meminfo ? parse_keyed_number(*meminfo, "MemTotal:") : std::nullopt;
  const auto available_kib = meminfo ? parse_keyed_number(*meminfo, "MemAvailable:") : std::nullopt;
  if (!total_kib || !available_kib) return Missing{"/proc/meminfo does not say how much memory is available"};
  limits->push_back({.limit_bytes = *total_kib * 1024, .used_bytes = (*total_kib - *available_kib) * 1024});
  return limits;
}

std::optional<std::uint64_t> read_bytes_below_peak(int pid) {
  const auto status = read_file(process_path(pid, "status"));
  const auto peak_kib = status ? parse_keyed_number(*status, "VmHWM:") : std::nullopt;
  const auto resident_kib = status ? parse_keyed_number(*status, "VmRSS:") : std::nullopt;
  if (!peak_kib || !resident_kib) return std::nullopt;
  return (*peak_kib - std::min(*peak_kib, *resident_kib)) * 1024;
}

// From 2.34 the C library's file bears no version, so go by a function that came with 2.35.
bool has_glibc_2_35(int pid, std::span<const CodeMapping> mappings) {
  const auto libc =
      std::ranges::find(mappings, "libc.so.6", [](const auto& mapping) { return base_name(mapping.path); });
  if (libc == mappings.end()) return false;
  // Most processes of a host have the same file, and the search is half of an inspection.
  thread_local std::tuple<std::string, std::string, std::optional<std::uint64_t>> last_with_it;
  const auto identity = std::tuple(libc->path, libc->device, libc->inode);
  if (identity == last_with_it) return true;
  const auto exports_it = [pid, mapping = *libc] {
    const auto file = ElfFile::open(pid, mapping);
    return file && file->exports("epoll_pwait2");
  };
  const bool has_it = unless_hung(libc->device, exports_it).value_or(false);
  if (has_it) last_with_it = identity;
  return has_it;
}

}  // namespace

Inspection inspect_process(int pid, std::string_view comm, bool locate_memory) {
  Inspection inspection{.taken_at = seconds_since_boot()};
  read_owner(pid, inspection);
  const auto cmdline = read_file(process_path(pid, "cmdline"));
  inspection.command = parse_command_line(cmdline ? *cmdline : "", comm);

  if (const auto mappings = read_code_mappings(pid)) {
    inspection.runtimes = find_runtimes(pid, comm, *mappings);
    inspection.has_uncapped_malloc = has_glibc_2_35(pid, *mappings);
    // libffi keeps a page or two of trampolines, which are not kernels.
    inspection.has_generated_code = std::ranges::any_of(*mappings, [](const CodeMapping& mapping) {
      return mapping.path.empty() && mapping.end - mapping.start > 8192;
    });
    // Only for jobs, since every busy process of the host is inspected.
    if (has_runtime(inspection, [](const Runtime& runtime) { return runtime.kind != Kind::support; })) {
      inspection.deadlock = find_deadlock(pid);
      if (has_runtime(inspection, &Runtime::is_interpreter))
        inspection.current_environment = read_current_environment(pid, *mappings);
    }
  } else {
    inspection.runtimes = mappings.missing();
  }

  const auto environ = read_file(process_path(pid, "environ"));
  inspection.environment = environ ? parse_environment(*environ) : explain_denied("environment", errno);
  add_marked_runtimes(inspection);
  inspection.memory_limits = find_memory_limits(pid);
  inspection.task_limits = read_task_limits(pid);
  inspection.bytes_below_peak = read_bytes_below_peak(pid);
  if (locate_memory) inspection.bytes_by_node = estimate_bytes_by_node(pid);
  return inspection;
}

}  // namespace threadfit
