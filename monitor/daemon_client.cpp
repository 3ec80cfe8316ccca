#include "monitor/daemon_client.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "formats/socket_messages.hpp"
#include "model/errors.hpp"
#include "probes/clock.hpp"
#include "probes/machine/names.hpp"
#include "probes/unix_socket.hpp"

namespace threadfit {
namespace {

using TimedProfiles = std::vector<Reading<TimedProfile>>;

constexpr std::string_view service_account = "threadfit";
constexpr double naming_seconds = 10;   // that the daemon may take after the last sample
constexpr double history_seconds = 30;  // for our search, and those of others that are ahead of it
constexpr std::size_t most_answer_bytes = 64 << 20;
constexpr double renewal_seconds = 600;  // in a long observation, well before samples count as too old

// The service's account is made as it starts, and may have no name here. Only root can have given it that folder.
bool owns_service_folder(uid_t uid, const std::string& socket) {
  const auto folder = std::filesystem::path(default_socket_path).parent_path();
  struct stat status{};
  return std::filesystem::path(socket).parent_path() == folder && lstat(folder.c_str(), &status) == 0 &&
         status.st_uid == uid;
}

// Whoever answers learns our jobs' PIDs, and chooses the evidence behind the advice that we print.
bool is_trusted(uid_t uid, const std::string& socket) {
  return uid == 0 || uid == geteuid() || owns_service_folder(uid, socket) ||
         read_user_name(static_cast<int>(uid)) == service_account;
}

// The answer's line. Throws InputError if none comes.
std::string receive_line(const Descriptor& daemon, double deadline) {
  std::string line;
  std::array<char, 65536> chunk;
  while (!line.ends_with('\n') && line.size() < most_answer_bytes) {
    pollfd ready{daemon.get(), POLLIN};
    const double seconds_left = deadline - seconds_since_boot();
    if (poll(&ready, 1, std::max(0, static_cast<int>(1000 * seconds_left))) == 0)
      throw InputError("the daemon did not answer in time");
    const auto length = recv(daemon.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (length < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (length <= 0) break;
    line.append(chunk.data(), length);
  }
  return line;
}

Missing refused(const std::string& reason) {
  return {"the daemon refused to sample it: " + reason};
}

Reading<TimedProfiles> ask(const Descriptor& daemon, const std::vector<ProfileRequest>& requests, double seconds,
                           const std::stop_token& stop) {
  SampleRequest request{getpid(), std::clamp(seconds, 0.0, most_requested_seconds)};
  for (const auto& threads : requests) {
    auto& workload = request.workloads.emplace_back();
    for (const auto& [pid, tid] : threads) workload.push_back({pid, tid});
  }
  const double asked_at = seconds_since_boot();
  const auto line = write_request(request);
  // If this fails, a refusal may be waiting all the same.
  send(daemon.get(), line.data(), line.size(), MSG_NOSIGNAL);
  const std::stop_callback end_early(stop, [&] { shutdown(daemon.get(), SHUT_WR); });
  SampleAnswer answer;
  try {
    answer = read_answer(receive_line(daemon, asked_at + request.seconds + naming_seconds));
  } catch (const InputError& error) {
    return Missing{error.what()};
  }
  if (!answer) return refused(answer.reason());
  answer->resize(requests.size());
  TimedProfiles profiles;
  for (auto& workload : *answer) {
    // In a time namespace, the daemon's clock is not ours.
    if (workload) workload->profile.taken_at = std::clamp(workload->profile.taken_at, asked_at, seconds_since_boot());
    profiles.push_back(workload ? Reading(TimedProfile{std::move(workload->profile), std::move(workload->times)})
                                : refused(workload.reason()));
  }
  return profiles;
}

// The daemon samples for a minute at most, so a longer observation asks again now and then, and keeps the latest.
Reading<TimedProfiles> ask_until(double end, const Descriptor& daemon, const std::string& path,
                                 const std::vector<ProfileRequest>& requests, const std::stop_token& stop) {
  auto latest = ask(daemon, requests, end - seconds_since_boot(), stop);
  while (latest && end - seconds_since_boot() > renewal_seconds) {
    sleep_until(seconds_since_boot() + renewal_seconds - most_requested_seconds, stop);
    if (stop.stop_requested()) break;
    const auto again = connect_to_daemon(path);
    auto later = again ? ask(*again, requests, most_requested_seconds, stop) : again.missing();
    if (later) latest = std::move(later);
  }
  return latest;
}

}  // namespace

Reading<Descriptor> connect_to_daemon(const std::string& path) {
  Descriptor daemon = connect_to(path);
  if (!daemon) return Missing{fmt::format("no daemon answers at {}: {}", path, error_text(errno))};
  const auto peer = peer_of(daemon);
  if (!peer || !is_trusted(peer->uid, path))
    return Missing{fmt::format("{} is not trusted, as it is served by neither root, the service nor you", path)};
  return daemon;
}

JobList ask_for_jobs(const Descriptor& daemon, const JobQuery& query) {
  const auto line = write_job_query(query);
  send(daemon.get(), line.data(), line.size(), MSG_NOSIGNAL);  // if this fails, a refusal may be waiting
  try {
    auto list = read_job_list(receive_line(daemon, seconds_since_boot() + history_seconds));
    if (!list) throw InspectionError("the daemon refused: " + list.reason());
    return std::move(*list);
  } catch (const InputError& error) {
    throw InspectionError(error.what());
  }
}

TimedProfiles get_profiles(const SocketSettings& socket, const std::vector<ProfileRequest>& requests, double seconds,
                           const std::stop_token& stop) {
  if (socket.path.empty()) return take_profiles(requests, seconds, stop);
  const double end = seconds_since_boot() + seconds;
  const auto own = SampleBuffer::open(gettid(), 1);
  if (own && own->sees_kernel() && !socket.is_chosen) return take_profiles(requests, seconds, stop);
  const auto daemon = connect_to_daemon(socket.path);
  if (!daemon) return take_profiles(requests, seconds, stop);
  auto profiles = ask_until(end, *daemon, socket.path, requests, stop);
  if (profiles) return std::move(*profiles);

  // Our own samples are better than none, but someone who named the socket wants to know that it refused.
  const double seconds_left = end - seconds_since_boot();
  auto fallback = own && !socket.is_chosen && seconds_left > 0 ? take_profiles(requests, seconds_left, stop)
                                                               : TimedProfiles(requests.size());
  for (auto& profile : fallback) {
    if (!profile) profile = profiles.missing();
  }
  return fallback;
}

}  // namespace threadfit
