#pragma once

#include <memory>
#include <vector>

#include "model/recorded/snapshot.hpp"

struct bpf_link;
struct bpf_object;

namespace threadfit {

// Reads threads through a BPF program, in one pass and without opening a file for each.
class TaskIterator {
 public:
  static Reading<TaskIterator> load(const CpuSet& online);

  // One sample for each of these PIDs, which must be sorted: its threads and affinities, and its CPU time unless a
  // thread came or went meanwhile. Where it has no threads, /proc must be read instead.
  std::vector<ProcessSample> read_threads(const std::vector<int>& pids);

  // Brings up to date what the last call of either function gave, at a small part of the cost. False if a thread has
  // come or gone since, or if these are not that call's samples; they are then spoilt.
  bool update(std::vector<ProcessSample>& processes);

 private:
  struct Close {
    void operator()(bpf_object* object) const;
    void operator()(bpf_link* link) const;
  };

  struct Place {
    std::uint32_t process = 0;
    std::uint32_t thread = 0;
  };

  void ask_for(const std::vector<int>& pids);

  std::unique_ptr<bpf_object, Close> object_;
  std::unique_ptr<bpf_link, Close> full_pass_;
  std::unique_ptr<bpf_link, Close> quick_pass_;
  int wanted_map_ = -1;
  int globals_map_ = -1;
  std::vector<Place> places_;             // by slot; empty unless `update` can follow
  std::vector<std::uint64_t> clocks_;     // that the last call gave
  std::vector<std::uint64_t> exited_ns_;  // of each process's ended threads
  std::vector<int> wanted_;
  CpuSet online_;
  std::uint32_t mask_words_ = 1;
};

}  // namespace threadfit
