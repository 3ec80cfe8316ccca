#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "config/load.hpp"
#include "diagnosis/workloads/cgroup_owner.hpp"
#include "formats/socket_messages.hpp"
#include "model/tables/runtimes.hpp"
#include "probes/code/elf_file.hpp"
#include "probes/code/machine_code.hpp"
#include "probes/inspection/command_line.hpp"
#include "probes/inspection/memory_nodes.hpp"
#include "probes/machine/cgroups.hpp"
#include "probes/machine/processor.hpp"
#include "probes/processes/procfs.hpp"
#include "tests/fuzz/targets.hpp"

namespace threadfit {

void fuzz_kernel_text(std::string_view text) {
  parse_stat(text);
  parse_schedstat(text);
  parse_cpu_times(text);
  parse_keyed_number(text, "Uid:");
  parse_cpuinfo(text);
  parse_cgroup_mounts(text);
  owner_of(cgroup_key(parse_cgroup_paths(text)));
  for (const auto& mapping : parse_code_mappings(text)) runtime_of_file(mapping.path);
  parse_data_ranges(text);
  require_printable(parse_command_line(text, "comm").name);
  parse_environment(text);
  parse_seconds(text);
  if (const auto cpus = CpuSet::parse(text)) require(CpuSet::parse(cpus->to_string()) == cpus);
  require_printable(printable(text));
}

void fuzz_mapped_file(std::string_view bytes) {
  const auto code = std::as_bytes(std::span(bytes));
  x86::describe_loop(code, code.size() / 2);
  x86::kernel_entry(code, code.size() / 2, code.size());
  x86::disassemble(code, 0);
  arm64::describe_loop(code, code.size() / 8 * 4);
  arm64::kernel_entry(code, code.size() / 8 * 4, code.size());
  arm64::disassemble(code, 0);

  static const std::string path = std::filesystem::absolute("mapped-file");
  std::ofstream(path) << bytes;
  if (const auto file = ElfFile::open(getpid(), {.start = 0x1000, .end = 0x9000, .offset = 0x1000, .path = path})) {
    for (const auto& [address, name] : file->functions_at(std::array<std::uint64_t, 3>{0x1100, 0x1200, 0x1400})) {
      require_printable(name);
      runtime_of_symbol(name);
    }
    file->address_of("blas_cpu_number");
    file->imports_openmp();
  }
}

void fuzz_configuration(std::string_view text) {
  parse_settings(text, "input", std::array<std::string_view, 1>{"idle-cores"});
}

void fuzz_socket(std::string_view line) {
  const auto read = read_request(line);
  if (const auto* query = read ? std::get_if<JobQuery>(&*read) : nullptr) fuzz_job_query(*query);
  if (const auto* request = read ? std::get_if<SampleRequest>(&*read) : nullptr) {
    std::size_t threads = 0;
    for (const auto& workload : request->workloads) threads += workload.size();
    require(std::max(threads, request->workloads.size()) <= most_requested_threads);
    require(request->seconds >= 0 && request->seconds <= most_requested_seconds);
  }
  if (const auto answer = read_answer(line); !answer) require_printable(answer.reason());
}

}  // namespace threadfit
