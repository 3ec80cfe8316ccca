#include "config/addresses.hpp"

#include <fmt/format.h>

#include <cstdint>

#include "model/errors.hpp"
#include "model/text.hpp"
#include "probes/unix_socket.hpp"

namespace threadfit {

ListenAddress parse_listen_address(const std::string& text) {
  const auto colon = text.rfind(':');
  const auto port = text.substr(colon + 1);
  const auto host = colon == std::string::npos || colon == 0 ? "127.0.0.1" : text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (!parse_number<std::uint16_t>(port) || (!bracketed && host.find_first_of(":/ ") != std::string::npos)) {
    throw InputError(fmt::format("'{}' is not HOST:PORT, such as 127.0.0.1:9867 or [::1]:9867", text));
  }
  return {bracketed ? host.substr(1, host.size() - 2) : host, port};
}

void check_url(const std::string& url) {
  const bool is_web = url.starts_with("http://") || url.starts_with("https://");
  const auto rest = is_web ? url.substr(url.find("//") + 2) : "";
  if (rest.empty() || rest.starts_with('/') || rest.contains(' ') || printable(rest) != rest) {
    throw InputError("give a URL that starts with http:// or https://, names a host and has no spaces");
  }
}

SocketSettings chosen_socket(const std::string& path) {
  unix_address(path);
  return {.path = path, .is_chosen = true};
}

}  // namespace threadfit
