#include "tuning/launch/ranks/node_ranks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include "model/text.hpp"
#include "probes/clock.hpp"
#include "probes/file.hpp"
#include "probes/inspection/command_line.hpp"
#include "probes/machine/names.hpp"
#include "probes/processes/own_process.hpp"

namespace threadfit {
namespace {

constexpr double gathering_seconds = 5;

// The PID at the other end, which is 0 in another PID namespace. Nothing unless that is our own user's.
std::optional<int> own_peer(const Descriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  const bool is_known = getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  return is_known && peer.uid == geteuid() ? std::optional(peer.pid) : std::nullopt;
}

std::vector<int> accept_ranks(const Descriptor& listener, int count) {
  const double deadline = seconds_since_boot() + gathering_seconds;
  std::vector<int> pids;
  pollfd event{listener.get(), POLLIN};
  while (std::ssize(pids) < count && seconds_since_boot() < deadline) {
    if (poll(&event, 1, 100) <= 0) continue;
    if (const auto pid = own_peer(Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))))
      pids.push_back(*pid);
  }
  std::erase(pids, 0);
  return pids;
}

}  // namespace

std::string launch_id(const Rank& rank, const Words& command) {
  std::string text = fmt::format("{} {}", geteuid(), rank.count_in_job);
  for (const auto name : rank.launcher->launch_variables) text.append(" ").append(own_variable(name));
  for (const Launcher& scheduler : launchers()) text.append(" ").append(own_variable(scheduler.id_variable));
  // A rank's script can run several commands in turn. Only the name counts, as each rank can have its own arguments.
  text += parse_command_line(fmt::to_string(fmt::join(command, std::string_view("\0", 1))), "").name;
  return fmt::format("{:016x}", std::hash<std::string>()(text));
}

std::string node_name(const Rank& rank) {
  const auto own = own_variable(rank.launcher->node_variable);
  std::string name = printable(own.empty() ? read_host_name() : own);
  std::ranges::replace(name, '/', '_');
  return name;
}

// They meet at a socket without a file: only one can bind it, and nothing is left behind.
std::optional<std::vector<int>> gather_node_ranks(const std::string& launch, const std::string& node, int count) {
  if (count < 2) return std::vector<int>();
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("threadfit-{}-{}", launch, node).copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
  const auto* place = reinterpret_cast<const sockaddr*>(&address);
  const double deadline = seconds_since_boot() + gathering_seconds;
  do {
    const Descriptor own = opened(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (bind(own.get(), place, sizeof(address)) == 0 && listen(own.get(), count) == 0)
      return accept_ranks(own, count - 1);
    if (connect(own.get(), place, sizeof(address)) == 0) {
      if (own_peer(own)) return std::nullopt;
      break;
    }
    sleep_until(seconds_since_boot() + 0.001);  // the first has bound it, and is about to listen
  } while (seconds_since_boot() < deadline);
  return std::vector<int>();
}

}  // namespace threadfit
