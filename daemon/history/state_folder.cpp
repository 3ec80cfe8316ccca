#include "daemon/history/state_folder.hpp"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "formats/history/job_store.hpp"
#include "probes/clock.hpp"

namespace threadfit {
namespace {

namespace fs = std::filesystem;

// SQLite's files. The database is last, since a new one would delete the log that an old one had left behind.
constexpr std::array suffixes{"-wal", "-shm", "-journal", ""};

// The last daemon's publisher may still be saving, and then sending its last pushes.
constexpr double lock_wait_seconds = 8;
constexpr double lock_poll_seconds = 0.02;

std::string history_file(std::string_view suffix) {
  return std::string(history_file_name).append(suffix);
}

std::string path_of(const Descriptor& folder) {
  return fmt::format("/proc/self/fd/{}/.", folder.get());
}

// A folder that is given away must be no one else's, as /var/lib is. The daemon's own socket may be in it.
bool holds_only_a_history(const Descriptor& folder) {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(path_of(folder), error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(history_file_name) && name != "lost+found" && !entry.is_socket(error)) return false;
  }
  return !error;
}

}  // namespace

StateFolder::StateFolder(std::string path, const std::optional<SystemUser>& user) : path_(std::move(path)) {
  std::error_code error;
  if (fs::create_directories(path_, error)) fs::permissions(path_, fs::perms::owner_all, error);
  folder_ = Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder_) {
    throw InputError(
        fmt::format("cannot keep the history in {}: {}", path_, error ? error.message() : error_text(errno)));
  }
  lock();
  if (user) give_to(*user);
}

// A file system without locks is used all the same.
void StateFolder::lock() const {
  const double deadline = seconds_since_boot() + lock_wait_seconds;
  while (flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (seconds_since_boot() > deadline)
      throw InputError(fmt::format("cannot keep the history in {}: another daemon does", path_));
    sleep_until(seconds_since_boot() + lock_poll_seconds);
  }
}

// What fails here shows when the folder or the file is used. A link is never followed, as it could lead anywhere.
void StateFolder::give_to(const SystemUser& user) const {
  const auto give = [&](const Descriptor& file) { return fchownat(file.get(), "", user.uid, user.gid, AT_EMPTY_PATH); };
  struct stat status{};
  const bool is_shared = fstat(folder_.get(), &status) != 0 || (status.st_mode & S_ISVTX) != 0;  // as /tmp is
  if (!is_shared && holds_only_a_history(folder_)) give(folder_);
  for (const char* suffix : suffixes) {
    const Descriptor file(openat(folder_.get(), history_file(suffix).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1) give(file);
  }
}

std::optional<Missing> StateFolder::why_unwritable() const {
  if (faccessat(folder_.get(), ".", W_OK | X_OK, 0) == 0) return std::nullopt;
  return Missing{fmt::format("cannot keep the history in {}, as uid {}: {}; name a new folder, or one of that user's",
                             path_, getuid(), error_text(errno))};
}

std::string StateFolder::history_path() const {
  return path_of(folder_) + '/' + history_file_name;
}

void StateFolder::set_history_mode(mode_t mode) const {
  for (const char* suffix : suffixes) fchmodat(folder_.get(), history_file(suffix).c_str(), mode, 0);
}

void StateFolder::unseal_history() const {
  // SQLite would let every user read a new file. The others get the mode of this one.
  const Descriptor made(openat(folder_.get(), history_file_name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  set_history_mode(0600);
}

void StateFolder::seal_history() const {
  set_history_mode(0400);
}

std::string StateFolder::set_history_aside() const {
  std::string name;
  for (int number = 1; name.empty() || faccessat(folder_.get(), name.c_str(), F_OK, 0) == 0; ++number) {
    name = history_file(fmt::format(".damaged-{}", number));
  }
  for (const char* suffix : suffixes) {
    if (renameat(folder_.get(), history_file(suffix).c_str(), folder_.get(), (name + suffix).c_str()) != 0 &&
        errno != ENOENT) {
      throw InspectionError("it is damaged, and cannot be renamed: " + error_text(errno));
    }
  }
  return name;
}

}  // namespace threadfit
