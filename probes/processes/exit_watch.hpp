#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "model/recorded/snapshot.hpp"
#include "probes/file.hpp"

namespace threadfit {

// A process, then its parent, and so on upwards.
using Lineage = std::vector<TaskId>;
constexpr std::size_t longest_lineage = 4;  // as in: the job, `timeout`, `sh -c`, and a shell that stays

// What could be read at the moment when a process exited. Its CPU time stays with it until it is reaped, and is then
// added to that of its parent's children.
struct Exit {
  double time = 0;               // seconds since boot
  std::optional<TaskId> holder;  // the first of its lineage that was still there
  std::uint64_t own_ns = 0;      // of the holder
  std::uint64_t reaped_ns = 0;
};

// Notes processes' exits as they happen, on a thread that sleeps until then. It costs the processes nothing.
class ExitWatch {
 public:
  ExitWatch() = default;
  ExitWatch(const ExitWatch&) = delete;
  ExitWatch& operator=(const ExitWatch&) = delete;
  ~ExitWatch();

  // Watches the first process of each lineage, and forgets all others. It passes over those that it cannot watch: all
  // before Linux 5.3, and any that would take more than a quarter of our descriptors.
  void follow(std::vector<Lineage> lineages);

  std::map<TaskId, Exit> exits() const;

 private:
  struct Watched {
    Lineage lineage;
    Descriptor pidfd;
    std::optional<Exit> exit;
  };

  bool start();
  void note_exits();

  Descriptor epoll_;
  Descriptor stop_;
  mutable std::mutex mutex_;
  std::map<int, Watched> watched_;  // by PID
  std::thread thread_;
};

}  // namespace threadfit
