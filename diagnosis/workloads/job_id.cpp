#include "diagnosis/workloads/job_id.hpp"

#include <algorithm>
#include <cstdint>

#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr std::size_t most_server_bytes = 253;  // as for any host's name

bool is_host_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789.-_";
  return name.size() <= most_server_bytes && lower_case(name).find_first_not_of(allowed) == std::string::npos;
}

}  // namespace

std::string JobId::text() const {
  return number + (task.empty() ? "" : '[' + task + ']') + (server.empty() ? "" : '.' + server);
}

std::optional<JobId> parse_job_id(std::string_view text) {
  auto number = text.substr(0, text.find('.'));
  auto server = text.substr(std::min(number.size() + 1, text.size()));
  std::string_view task;
  if (const auto open = number.find('['); open != std::string_view::npos && number.ends_with(']')) {
    task = number.substr(open + 1, number.size() - open - 2);
    number = number.substr(0, open);
    if (!parse_number<unsigned>(task)) return std::nullopt;
  }
  if (!parse_number<std::uint64_t>(number) || !is_host_name(server)) return std::nullopt;
  if (server.find_first_not_of("0123456789.") == std::string_view::npos) server = {};
  return JobId{std::string(number), std::string(task), std::string(server)};
}

}  // namespace threadfit
