#pragma once

#include <optional>
#include <string>

namespace threadfit {

std::string read_host_name();

// Empty if there is no such user. It may ask a directory server, and so block: keep it off the main loop.
std::string read_user_name(int uid);
std::optional<int> read_user_id(const std::string& name);

}  // namespace threadfit
