#include "diagnosis/window/rest.hpp"

namespace threadfit {

std::optional<Rest> measure_rest(const WorkloadSample& before, const WorkloadSample& after, double seconds) {
  constexpr double most_thread_cpus = 0.02;
  if (before.processes.size() != after.processes.size() || before.name != after.name || seconds <= 0)
    return std::nullopt;
  const auto most_ns = static_cast<std::uint64_t>(most_thread_cpus * seconds * 1e9);
  std::uint64_t run_ns = 0;
  std::uint64_t wait_ns = 0;
  for (std::size_t i = 0; i < after.processes.size(); ++i) {
    const ProcessSample& then = before.processes[i];
    const ProcessSample& now = after.processes[i];
    if (then.id != now.id || then.inspection != now.inspection || then.reaped_ns != now.reaped_ns ||
        then.threads.size() != now.threads.size() || now.cpu_ns < then.cpu_ns)
      return std::nullopt;
    run_ns += now.cpu_ns - then.cpu_ns;
    std::uint64_t explained_ns = most_ns;  // the rest is of threads that came and went
    for (std::size_t j = 0; j < now.threads.size(); ++j) {
      const ThreadSample& earlier = then.threads[j];
      const ThreadSample& thread = now.threads[j];
      // One that is awake both times may be starved or stuck, which its counters do not show yet.
      const bool stays_awake = thread.state != 'S' && (thread.state != 'R' || earlier.state == 'R');
      const std::uint64_t waited_ns = thread.wait_ns - earlier.wait_ns;
      if (earlier.id != thread.id || stays_awake || thread.run_ns - earlier.run_ns > most_ns || waited_ns > most_ns)
        return std::nullopt;
      wait_ns += waited_ns;
      explained_ns += thread.run_ns - earlier.run_ns;
    }
    if (now.cpu_ns - then.cpu_ns > explained_ns) return std::nullopt;
  }
  return Rest{static_cast<double>(run_ns) / 1e9 / seconds, static_cast<double>(wait_ns) / 1e9 / seconds};
}

}  // namespace threadfit
