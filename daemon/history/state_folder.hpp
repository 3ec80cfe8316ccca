#pragma once

#include <optional>
#include <string>

#include "daemon/sandbox/privileges.hpp"
#include "probes/file.hpp"

namespace threadfit {

// The folder that holds the history. It is locked, so that no second daemon uses it, and is reached through its
// descriptor, so that the daemon's user need not be let into the folders above it.
class StateFolder {
 public:
  // Makes it if need be. Root gives it to `user` if it holds nothing but a history, so this comes before root is given
  // up. Throws InputError.
  StateFolder(std::string path, const std::optional<SystemUser>& user);

  // Nothing if we can make files in it.
  std::optional<Missing> why_unwritable() const;

  const std::string& path() const { return path_; }  // for messages
  std::string history_path() const;                  // for opening

  // The sampler has the same user as the publisher, but cannot change a file's mode. So the history's files are
  // writable only for the moment in which the publisher opens them.
  void unseal_history() const;
  void seal_history() const;

  // Renames the history's files, and returns the new name. Throws InspectionError if it cannot.
  std::string set_history_aside() const;

 private:
  void give_to(const SystemUser& user) const;
  void lock() const;
  void set_history_mode(mode_t mode) const;

  std::string path_;
  Descriptor folder_;
};

}  // namespace threadfit
