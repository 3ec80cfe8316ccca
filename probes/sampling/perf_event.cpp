#include "probes/sampling/perf_event.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "model/text.hpp"

namespace threadfit {

Descriptor open_perf_event(perf_event_attr& attributes, int tid, int cpu) {
  attributes.size = sizeof(attributes);
  return opened(syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC));
}

Missing explain_perf_error(int error) {
  if (error == ESRCH) return {"its threads exited before they could be sampled"};
  if (error != EACCES && error != EPERM) return {"perf events do not work here: " + error_text(error)};
  if (const int level = perf_event_paranoid().value_or(0); level > 2) {
    return {
        fmt::format("perf_event_paranoid is {}; run with sudo, or: sudo sysctl kernel.perf_event_paranoid=2", level)};
  }
  if (error == EPERM) return {"a system-call filter denies perf events; in a container, add the capability PERFMON"};
  return {"sampling this process is not permitted; run as its owner or with sudo"};
}

std::optional<int> perf_event_paranoid() {
  const auto text = read_file("/proc/sys/kernel/perf_event_paranoid");
  return text ? parse_number<int>(trim(*text)) : std::nullopt;
}

}  // namespace threadfit
