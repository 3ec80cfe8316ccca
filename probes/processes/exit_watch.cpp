#include "probes/processes/exit_watch.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "model/errors.hpp"
#include "probes/clock.hpp"
#include "probes/processes/procfs.hpp"

namespace threadfit {
namespace {

constexpr int stop_key = 0;  // no process has this PID

bool add_to(const Descriptor& epoll, const Descriptor& source, int key) {
  epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.fd = key}};
  return epoll_ctl(epoll.get(), EPOLL_CTL_ADD, source.get(), &event) == 0;
}

std::size_t most_pidfds() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return descriptors.rlim_cur / 4;
}

Exit read_exit(const Lineage& lineage) {
  const double now = seconds_since_boot();
  try {
    for (const TaskId process : lineage) {
      const auto own_ns = process_cpu_ns(process.id);
      const auto text = read_file(process_path(process.id, "stat"));
      const auto stat = text ? parse_stat(*text) : std::nullopt;
      if (own_ns && stat && stat->id == process) return {now, process, *own_ns, stat->reaped_ns()};
    }
  } catch (const InspectionError&) {
    return {now};  // out of descriptors
  }
  return {now};
}

}  // namespace

ExitWatch::~ExitWatch() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

// It fails at the limit on descriptors or threads, and is then tried again.
bool ExitWatch::start() {
  if (thread_.joinable()) return true;
  epoll_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  if (!add_to(epoll_, stop_, stop_key)) return false;
  try {
    thread_ = std::thread([this] { note_exits(); });
  } catch (const std::system_error&) {
    return false;
  }
  return true;
}

void ExitWatch::note_exits() {
  for (;;) {
    epoll_event event{};
    if (epoll_pwait(epoll_.get(), &event, 1, -1, nullptr) < 0) {
      if (errno == EINTR) continue;
      return;
    }
    if (event.data.fd == stop_key) return;
    const std::scoped_lock lock(mutex_);
    const auto found = watched_.find(int{event.data.fd});
    if (found != watched_.end()) found->second.exit = read_exit(found->second.lineage);
  }
}

void ExitWatch::follow(std::vector<Lineage> lineages) {
  if (!lineages.empty() && !start()) return;
  const std::scoped_lock lock(mutex_);
  auto before = std::exchange(watched_, {});
  for (Lineage& lineage : lineages) {
    const TaskId process = lineage.front();
    if (auto known = before.extract(process.id); known && known.mapped().lineage.front() == process) {
      known.mapped().lineage = std::move(lineage);
      watched_.insert(std::move(known));
    } else if (watched_.size() + before.size() < most_pidfds()) {
      Descriptor pidfd(static_cast<int>(syscall(SYS_pidfd_open, process.id, 0)));
      if (add_to(epoll_, pidfd, process.id)) watched_[process.id] = {std::move(lineage), std::move(pidfd)};
    }
  }
}

std::map<TaskId, Exit> ExitWatch::exits() const {
  const std::scoped_lock lock(mutex_);
  std::map<TaskId, Exit> exits;
  for (const auto& [pid, watched] : watched_) {
    if (watched.exit) exits[watched.lineage.front()] = *watched.exit;
  }
  return exits;
}

}  // namespace threadfit
