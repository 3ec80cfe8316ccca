#include "daemon/socket/listening_socket.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "daemon/journal.hpp"
#include "model/errors.hpp"
#include "probes/unix_socket.hpp"

namespace threadfit {
namespace {

// Only a socket on which nobody listens is ever removed.
void make_way(const std::string& path) {
  struct stat file{};
  if (lstat(path.c_str(), &file) != 0) return;
  if (!S_ISSOCK(file.st_mode)) throw InputError(fmt::format("cannot listen on {}: it is not a socket", path));
  if (connect_to(path)) throw InputError(fmt::format("cannot listen on {}: another daemon does", path));
  if (errno == ECONNREFUSED) unlink(path.c_str());
}

}  // namespace

ListeningSocket::ListeningSocket(std::string path)
    : path_(std::move(path)), socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  make_way(path_);
  const sockaddr_un address = unix_address(path_);
  // Not chmod, which would follow a link that someone had put there meanwhile.
  const mode_t mask = umask(0111);
  const bool is_bound =
      socket_.get() >= 0 && bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  umask(mask);
  if (!is_bound || listen(socket_.get(), SOMAXCONN) != 0)
    throw InputError(fmt::format("cannot listen on {}: {}", path_, error_text(errno)));
  lstat(path_.c_str(), &file_);
}

std::optional<ListeningSocket> ListeningSocket::open(const SocketSettings& settings) {
  if (settings.path.empty()) return std::nullopt;
  // Only the service's unit makes the default folder.
  const auto folder = settings.path.substr(0, settings.path.rfind('/'));
  if (!settings.is_chosen && access(folder.c_str(), F_OK) != 0) return std::nullopt;
  try {
    ListeningSocket listening(settings.path);
    log(Priority::info, "answering users at " + settings.path);
    return listening;
  } catch (const InputError& error) {
    if (settings.is_chosen) throw;
    log(Priority::warning,
        fmt::format("users cannot ask this daemon for samples or jobs ({}); see --socket", error.what()));
    return std::nullopt;
  }
}

void ListeningSocket::remove_file() const {
  struct stat now{};
  if (lstat(path_.c_str(), &now) == 0 && now.st_dev == file_.st_dev && now.st_ino == file_.st_ino)
    unlink(path_.c_str());
}

}  // namespace threadfit
