#include "probes/processes/liveness.hpp"

#include "model/errors.hpp"
#include "model/text.hpp"
#include "probes/clock.hpp"
#include "probes/file.hpp"
#include "probes/processes/procfs.hpp"

namespace threadfit {

std::string read_boot_id() {
  const auto text = read_file("/proc/sys/kernel/random/boot_id");
  return text ? std::string(trim(*text)) : "";
}

bool process_is_alive(TaskId process) {
  if (process.id <= 0 || !process_cpu_ns(process.id)) return false;
  try {
    const auto text = read_file(process_path(process.id, "stat"));
    const auto stat = text ? parse_stat(*text) : std::nullopt;
    return !stat || (stat->id == process && stat->state != 'Z');
  } catch (const InspectionError&) {
    return true;  // we are out of descriptors, which says nothing about the process
  }
}

}  // namespace threadfit
