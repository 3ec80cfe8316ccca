#pragma once

#include <sys/types.h>

#include <cstddef>
#include <map>
#include <optional>

#include "model/reading.hpp"

namespace threadfit {

// What each user, and all together, may have the daemon do. It reads no clock.
class UserLimits {
 public:
  // With HTTP's 900, these fit the usual 1,024 descriptors.
  static constexpr int most_connections = 96;
  static constexpr int most_connections_each = 12;

  // A sampled thread takes 20 kB of locked memory, of which the unit allows 64 MB. A burst also follows up to 64 new
  // threads, so even the smallest counts as some.
  static constexpr std::size_t most_threads = 1536;
  static constexpr std::size_t most_threads_each = 512;
  static constexpr std::size_t least_threads_counted = 64;
  static constexpr std::size_t most_bursts = most_threads / least_threads_counted;

  // Of the history, by as many users. Each holds an answer of up to 8 MiB.
  static constexpr std::size_t most_searches = 4;

  // Of the daemon's CPU time. Even a request that is refused counts as a little.
  static constexpr double cpus_each = 0.2;
  static constexpr double most_saved_seconds = 5;
  static constexpr double least_charge_seconds = 0.01;

  // These two give the reason for a refusal, or count the thing until the matching call below.
  std::optional<Missing> connect(uid_t user, double now);
  std::optional<Missing> start_burst(uid_t user, std::size_t threads, double now);

  void disconnect(uid_t user);
  void end_burst(uid_t user, std::size_t threads, double cpu_seconds);
  void charge(uid_t user, double cpu_seconds) { users_[user].spent_seconds += cpu_seconds; }

 private:
  struct Use {
    int connections = 0;
    std::size_t threads = 0;
    double spent_seconds = 0;  // falls by `cpus_each` every second
  };

  void advance(double now);

  std::map<uid_t, Use> users_;
  Use total_;
  double updated_at_ = 0;
};

}  // namespace threadfit
