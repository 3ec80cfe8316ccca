#include "daemon/service.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "daemon/journal.hpp"
#include "daemon/resident_memory.hpp"
#include "daemon/sandbox/publisher_process.hpp"
#include "daemon/sandbox/sample_orders.hpp"
#include "daemon/sandbox/seccomp_filter.hpp"
#include "model/errors.hpp"
#include "monitor/continuous_monitor.hpp"
#include "probes/clock.hpp"
#include "probes/gpu/nvml.hpp"
#include "probes/machine/machine.hpp"
#include "probes/machine/proc_mount.hpp"

namespace threadfit {
namespace {

// Blocked before any thread or process starts, so that only the sampler's wait sees them. The publisher outlives a
// signal to the whole group, and ends when the sampler does.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  return signals;
}

// Waits until `time`, in seconds since boot. Returns the signal that arrived, or -1 if none did.
int wait_for_signal(const sigset_t& signals, double time) {
  double whole = 0;
  const double fraction = std::modf(std::max(0.0, time - seconds_since_boot()), &whole);
  const timespec timeout{static_cast<time_t>(whole), static_cast<long>(fraction * 1e9)};
  return sigtimedwait(&signals, nullptr, &timeout);
}

Machine probe_machine() {
  Machine machine = read_machine();
  machine.probes = try_probes();
  if (auto gpu = try_gpu_probe()) machine.probes.push_back(std::move(*gpu));
  for (const auto& probe : machine.probes) {
    if (!probe.works) log(Priority::warning, fmt::format("the probe '{}' is off: {}", probe.name, probe.detail));
  }
  return machine;
}

class Sampler {
 public:
  Sampler(Settings settings, PublisherProcess& publisher, const Notifier& notifier)
      : settings_(std::move(settings)),
        publisher_(publisher),
        notifier_(notifier),
        monitor_(probe_machine(), settings_) {
    if (auto channel = publisher.take_orders()) orders_.emplace(std::move(*channel), settings_.sampling);
  }

  void run(const sigset_t& signals, const std::function<Settings()>& load) {
    sweep();
    notifier_.notify("READY=1");
    double ping_due = notifier_.watchdog_seconds() ? 0 : INFINITY;
    for (;;) {
      const int signal = wait_for_signal(signals, std::min({sweep_due_, monitor_.next_step_between(), ping_due}));
      if (signal == SIGINT || signal == SIGTERM) break;
      if (signal == SIGHUP) reload(load);
      // Whoever supervises us restarts both: a confined process cannot start another.
      if (signal == SIGCHLD) publisher_.ask(Ping{});
      if (seconds_since_boot() >= sweep_due_) sweep();
      if (seconds_since_boot() >= monitor_.next_step_between()) take_step(true);
      if (seconds_since_boot() < ping_due) continue;
      publisher_.ask(Ping{});  // so that the watchdog covers both processes
      notifier_.notify("WATCHDOG=1");
      ping_due = seconds_since_boot() + *notifier_.watchdog_seconds() / 3;
    }
    notifier_.notify("STOPPING=1");
  }

 private:
  // Running out of descriptors is temporary. Meanwhile the last report is served, and /healthz says how old it is.
  void take_step(bool is_between_sweeps) {
    const double started = seconds_since_boot();
    std::optional<Sweep> result;
    try {
      auto report = is_between_sweeps ? monitor_.step_between() : monitor_.step();
      if (!report) return;
      // hidepid is read last, so that jobs seen after /proc was remounted are not published under its old setting.
      result = {started, settings_.interval_seconds, std::move(*report), host_hides_processes(is_service_),
                is_between_sweeps};
    } catch (const InspectionError& error) {
      if (sweep_due_ == -INFINITY) throw;  // it has never worked
      if (!std::exchange(failing_, true)) log(Priority::error, fmt::format("sweeps are failing: {}", error.what()));
      return;
    }
    if (std::exchange(failing_, false)) log(Priority::info, "sweeps work again");
    publisher_.tell(std::move(*result));
  }

  void sweep() {
    const double interval = settings_.interval_seconds;
    const double started = seconds_since_boot();
    take_step(false);
    if (++sweeps_ == 2) release_start_up_pages();  // the first inspections are a part of starting up
    // After a pause, carry on from now instead of catching up.
    const double from = started - sweep_due_ < interval ? sweep_due_ : started;
    sweep_due_ = std::max(from + interval, seconds_since_boot() + interval / 4);
  }

  void reload(const std::function<Settings()>& load) {
    try {
      Settings settings = load();
      if (settings.service.run_as != settings_.service.run_as) throw InputError("a change of run_as needs a restart");
      if (settings.socket.path != settings_.socket.path) throw InputError("a change of socket needs a restart");
      if (settings.service.history.folder() != settings_.service.history.folder())
        throw InputError("a change of history.state_dir or history.enabled needs a restart");
      publisher_.ask(settings.service);
      monitor_.configure(settings);
      if (orders_) orders_->enable(settings.sampling);
      if (settings.interval_seconds != settings_.interval_seconds) sweep_due_ = seconds_since_boot();
      settings_ = std::move(settings);
      log(Priority::info, "reloaded the configuration");
    } catch (const InputError& error) {
      publisher_.tell(ReloadRefused{});
      log(Priority::error, fmt::format("kept the running configuration: {}", error.what()));
    }
  }

  Settings settings_;
  const PublisherProcess& publisher_;
  const Notifier& notifier_;
  bool is_service_ = getppid() == 1;  // asked once, since process 1 also adopts orphans
  ContinuousMonitor monitor_;
  std::optional<SampleOrders> orders_;
  double sweep_due_ = -INFINITY;
  long sweeps_ = 0;
  bool failing_ = false;
};

}  // namespace

void run_service(const std::function<Settings()>& load) {
  const sigset_t signals = block_signals();
  Settings settings = load();
  require_own_proc();
  const auto user = user_to_become(settings.service.run_as);
  // The folder comes first: its lock waits for the last daemon's publisher, which may still have the socket.
  std::optional<StateFolder> folder;
  if (const auto path = settings.service.history.folder(); !path.empty()) folder.emplace(path, user);
  PublisherProcess publisher(user, ListeningSocket::open(settings.socket), std::move(folder));
  const Notifier notifier;
  keep_sampling_privileges(user);
  // Each sweep frees a snapshot and makes another, whose pages would otherwise be faulted in afresh.
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  filter_system_calls();
  publisher.ask(settings.service);
  Sampler(std::move(settings), publisher, notifier).run(signals, load);
}

}  // namespace threadfit
