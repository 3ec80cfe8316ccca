#include "probes/machine/names.hpp"

#include <pwd.h>
#include <sys/utsname.h>

#include <array>

#include "model/text.hpp"

namespace threadfit {

std::string read_host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

std::string read_user_name(int uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> storage;
  getpwuid_r(uid, &entry, storage.data(), storage.size(), &found);
  return found != nullptr ? printable(found->pw_name) : "";
}

std::optional<int> read_user_id(const std::string& name) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> storage;
  if (!name.empty()) getpwnam_r(name.c_str(), &entry, storage.data(), storage.size(), &found);
  return found != nullptr ? std::optional(static_cast<int>(found->pw_uid)) : std::nullopt;
}

}  // namespace threadfit
