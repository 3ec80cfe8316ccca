#include "daemon/socket/user_limits.hpp"

#include <algorithm>
#include <utility>

namespace threadfit {
namespace {

constexpr auto busy = "it is busy with other requests; try again in a moment";

}  // namespace

void UserLimits::advance(double now) {
  const double earned_seconds = (now - std::exchange(updated_at_, now)) * cpus_each;
  for (auto& [user, use] : users_) use.spent_seconds = std::max(0.0, use.spent_seconds - earned_seconds);
  std::erase_if(users_, [](const auto& row) {
    return row.second.connections == 0 && row.second.threads == 0 && row.second.spent_seconds == 0;
  });
}

std::optional<Missing> UserLimits::connect(uid_t user, double now) {
  advance(now);
  Use& use = users_[user];
  if (use.spent_seconds >= most_saved_seconds) return Missing{"you have asked too much of it; try again in a moment"};
  use.spent_seconds += least_charge_seconds;
  // Root asks from each epilog, and many jobs can end at once.
  if (user != 0 && use.connections >= most_connections_each) return Missing{"you have too many connections to it"};
  if (total_.connections >= most_connections) return Missing{busy};
  ++use.connections;
  ++total_.connections;
  return std::nullopt;
}

void UserLimits::disconnect(uid_t user) {
  --users_[user].connections;
  --total_.connections;
}

std::optional<Missing> UserLimits::start_burst(uid_t user, std::size_t threads, double now) {
  advance(now);
  Use& use = users_[user];
  threads = std::max(threads, least_threads_counted);
  if (use.threads + threads > most_threads_each) return Missing{"it is already sampling as much for you as it may"};
  if (total_.threads + threads > most_threads) return Missing{busy};
  use.threads += threads;
  total_.threads += threads;
  return std::nullopt;
}

void UserLimits::end_burst(uid_t user, std::size_t threads, double cpu_seconds) {
  threads = std::max(threads, least_threads_counted);
  users_[user].threads -= threads;
  charge(user, cpu_seconds);
  total_.threads -= threads;
}

}  // namespace threadfit
