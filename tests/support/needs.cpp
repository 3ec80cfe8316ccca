#include "tests/support/needs.hpp"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <string_view>

#include "tests/support/live.hpp"
#include "tests/support/temp_cgroup.hpp"

namespace threadfit::test {
namespace {

bool is_ci() {
  const char* value = std::getenv("CI");
  return value != nullptr && std::string_view(value) == "true";
}

// Whether a system call gave a descriptor, which is then closed.
bool opens(long descriptor) {
  return descriptor >= 0 && close(static_cast<int>(descriptor)) == 0;
}

bool succeeds(const Words& command) {
  return run(command).status == 0;
}

std::string text_of(const std::string& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

// Loads "return 0" as a tracing program, which takes the same capabilities as a task iterator.
bool can_load_bpf() {
  const std::array<bpf_insn, 2> code{{{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof(attributes));
  attributes.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
  attributes.insns = reinterpret_cast<std::uint64_t>(code.data());
  attributes.insn_cnt = code.size();
  attributes.license = reinterpret_cast<std::uint64_t>("");
  return opens(syscall(SYS_bpf, BPF_PROG_LOAD, &attributes, sizeof(attributes)));
}

}  // namespace

Unmet unmet_among(std::initializer_list<Need> needs) {
  Unmet unmet;
  for (const Need& need : needs) {
    if (need.is_met) continue;
    unmet.names += (unmet.names.empty() ? "" : "; ") + need.name;
    if (is_ci() && !need.ci_may_lack) unmet.is_failure = true;
  }
  return unmet;
}

namespace host {

Need root() {
  return {"root", geteuid() == 0};
}

Need two_cpus() {
  return {"2 CPUs", own_cpus(2).size() == 2};
}

Need perf_events() {
  perf_event_attr clock{.type = PERF_TYPE_SOFTWARE, .size = sizeof(clock), .config = PERF_COUNT_SW_CPU_CLOCK};
  clock.exclude_kernel = 1;
  return {"perf events", opens(syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0))};
}

Need bpf() {
  utsname system{};
  uname(&system);
  return {"the right to load BPF, on Linux 5.11 or later with BTF",
          strverscmp(system.release, "5.11") >= 0 && access("/sys/kernel/btf/vmlinux", R_OK) == 0 && can_load_bpf()};
}

Need page_queries() {
  return {"the system call move_pages", syscall(SYS_move_pages, 0, 0L, nullptr, nullptr, nullptr, 0) == 0};
}

Need namespaces() {
  return {"the right to make PID and mount namespaces",
          succeeds({"unshare", "--pid", "--fork", "--mount-proc", "true"})};
}

Need mounted_cgroups() {
  return {"a mounted cgroup file system", text_of("/proc/self/mountinfo").contains(" - cgroup")};
}

Need cpu_cgroup() {
  return {"a writable cgroup with the cpu controller", TempCgroup("-trial").set_quota(1)};
}

Need fuse() {
  return {"FUSE", std::ifstream("/dev/fuse").is_open()};
}

Need set_id_programs() {
  struct statvfs mount{};
  return {"a temporary folder that allows set-id programs",
          statvfs(std::filesystem::temp_directory_path().c_str(), &mount) == 0 && (mount.f_flag & ST_NOSUID) == 0};
}

Need program(const std::string& name) {
  return {"the program " + name, succeeds({"sh", "-c", R"(command -v "$0")", name})};
}

Need python_module(const std::string& name) {
  return {"the Python module " + name, succeeds({"python3", "-c", "import " + name})};
}

Need shared_data() {
  return {.name = "the folder " + shared_data_folder,
          .is_met = std::filesystem::exists(shared_data_folder),
          .ci_may_lack = true};
}

Need two_cores() {
  std::set<std::string> cores;
  for (const int cpu : own_cpus(2).members()) {
    cores.insert(text_of("/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/thread_siblings_list"));
  }
  return {.name = "its first 2 CPUs on separate cores", .is_met = cores.size() == 2, .ci_may_lack = true};
}

Need avx512() {
  // Every processor with AVX-512VL has the rest of x86-64-v4.
  return {.name = "AVX-512", .is_met = text_of("/proc/cpuinfo").contains(" avx512vl"), .ci_may_lack = true};
}

Need no_nvidia_driver() {
  return {.name = "a host without NVIDIA's driver",
          .is_met = !std::filesystem::exists("/proc/driver/nvidia"),
          .ci_may_lack = true};
}

}  // namespace host
}  // namespace threadfit::test
