#include "probes/clock.hpp"

#include <unistd.h>

#include <chrono>
#include <ctime>
#include <future>

namespace threadfit {
namespace {

constexpr std::uint64_t ns_per_second = 1'000'000'000;

thread_local double charged_seconds = 0;

}  // namespace

std::optional<std::uint64_t> read_clock(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return time.tv_sec * ns_per_second + time.tv_nsec;
}

double seconds_since_boot() {
  return static_cast<double>(read_clock(CLOCK_BOOTTIME).value_or(0)) / ns_per_second;
}

double thread_cpu_seconds() {
  return static_cast<double>(read_clock(CLOCK_THREAD_CPUTIME_ID).value_or(0)) / ns_per_second + charged_seconds;
}

void charge_thread(double cpu_seconds) {
  charged_seconds += cpu_seconds;
}

// Not on a condition variable: where libstdc++ was built for an old glibc, that waits by the wall clock, which can be
// set back.
void sleep_until(double time, const std::stop_token& stop) {
  std::promise<void> stopped;
  const auto woken = stopped.get_future();
  const std::stop_callback wake(stop, [&] { stopped.set_value(); });
  woken.wait_for(std::chrono::duration<double>(time - seconds_since_boot()));
}

std::optional<std::uint64_t> process_cpu_ns(int pid) {
  // The id that clock_getcpuclockid builds, without its extra system call to validate it.
  return read_clock(static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | 2));
}

std::uint64_t ticks_to_ns(std::uint64_t ticks) {
  static const auto ns_per_tick = ns_per_second / sysconf(_SC_CLK_TCK);
  return ticks * ns_per_tick;
}

}  // namespace threadfit
