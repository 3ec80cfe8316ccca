#include "probes/processes/procfs.hpp"

#include "model/text.hpp"
#include "probes/clock.hpp"
#include "probes/file.hpp"

namespace threadfit {

std::uint64_t TaskStat::number(std::size_t field) const {
  return parse_number<std::uint64_t>(fields.at(field)).value_or(0);
}

std::uint64_t TaskStat::time_ns(std::size_t field) const {
  return ticks_to_ns(number(field));
}

std::uint64_t TaskStat::reaped_ns() const {
  return time_ns(16) + time_ns(17);  // cutime, cstime
}

bool TaskStat::is_fork() const {
  constexpr std::uint64_t forked_flag = 0x40;  // PF_FORKNOEXEC
  return (number(9) & forked_flag) != 0;
}

std::optional<TaskStat> parse_stat(std::string_view text) {
  // The name may hold spaces, parentheses and newlines, so it ends at the last parenthesis.
  const auto open = text.find(" (");
  const auto close = text.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  const auto id = parse_number<int>(text.substr(0, open));

  TaskStat stat{.comm = text.substr(open + 2, close - open - 2)};
  auto rest = text.substr(close + 1);
  for (std::size_t i = 3; i < stat.fields.size(); ++i) stat.fields[i] = take_word(rest);
  if (!id || stat.fields.back().empty()) return std::nullopt;
  stat.id = {*id, stat.time_ns(22)};  // starttime
  stat.state = stat.fields[3].front();
  stat.parent = static_cast<int>(stat.number(4));
  return stat;
}

std::optional<Schedstat> parse_schedstat(std::string_view text) {
  const auto run = parse_number<std::uint64_t>(take_word(text));
  const auto wait = parse_number<std::uint64_t>(take_word(text));
  const auto timeslices = parse_number<std::uint64_t>(take_word(text));
  if (!run || !wait || !timeslices) return std::nullopt;
  return Schedstat{*run, *wait, *timeslices};
}

std::vector<CpuTimes> parse_cpu_times(std::string_view proc_stat) {
  std::vector<CpuTimes> cpus;
  for (auto line = take_word(proc_stat, "\n"); line.starts_with("cpu"); line = take_word(proc_stat, "\n")) {
    const auto fields = split(line, " ");
    const auto cpu = parse_number<int>(fields[0].substr(3));
    if (!cpu || fields.size() < 9) continue;
    const auto ns = [&](std::size_t field) {
      return ticks_to_ns(parse_number<std::uint64_t>(fields[field]).value_or(0));
    };
    cpus.push_back(
        {.cpu = *cpu, .idle_ns = ns(4), .iowait_ns = ns(5), .steal_ns = ns(8), .task_ns = ns(1) + ns(2) + ns(3)});
  }
  return cpus;
}

std::optional<std::uint64_t> parse_keyed_number(std::string_view text, std::string_view key) {
  for (auto at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    auto line = text.substr(at, text.find('\n', at) - at);
    if (take_word(line, " \t") == key) return parse_number<std::uint64_t>(take_word(line, " \t"));
  }
  return std::nullopt;
}

Reading<std::vector<CpuTimes>> read_cpu_times() {
  const auto text = read_file("/proc/stat");
  if (!text) return Missing{"cannot read /proc/stat: " + text.reason()};
  auto cpus = parse_cpu_times(*text);
  if (cpus.empty()) return Missing{"/proc/stat lists no CPU"};
  return cpus;
}

std::optional<std::uint64_t> read_host_disk_bytes() {
  const auto text = read_file("/proc/vmstat");
  const auto kilobytes_in = text ? parse_keyed_number(*text, "pgpgin") : std::nullopt;
  const auto kilobytes_out = text ? parse_keyed_number(*text, "pgpgout") : std::nullopt;
  if (!kilobytes_in || !kilobytes_out) return std::nullopt;
  return (*kilobytes_in + *kilobytes_out) * 1024;
}

bool kernel_has_wait_times() {
  // Kernels that keep no statistics print zeros, though we have plainly been given a CPU.
  const auto text = read_file("/proc/self/schedstat");
  return text && parse_schedstat(*text).value_or(Schedstat{}).timeslices > 0;
}

}  // namespace threadfit
