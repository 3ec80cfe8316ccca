#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/recorded/profile.hpp"
#include "probes/sampling/sample_buffer.hpp"

namespace threadfit {

// The threads of one workload that are to be sampled.
using ProfileRequest = std::vector<ProfiledThread>;

// What was seen of one process, as addresses.
struct RawProcess {
  std::map<int, std::vector<RawSample>> samples;   // by thread
  std::vector<std::vector<std::uint64_t>> stacks;  // see `read_stack_words`
  // These two are only for a process that began during the burst, since it may be gone by the end.
  int started_by = 0;
  std::vector<CodeMapping> mappings;  // the oldest first
};

// One workload while it is being sampled. It takes in the threads and processes that the sampled ones start.
class Burst {
 public:
  // With a `duty` under 1 it samples the threads' CPUs if it may. Otherwise it samples the threads for that share of
  // the time, and that much more often while it does.
  Burst(const ProfileRequest& request, double period_seconds, double duty);

  // When to `resume`, for a stretch of sampling that is to end at that time. Infinite while it samples.
  double resume_at(double stretch_end) const;
  void resume();

  // Ends a stretch, unless it samples all the time. Even a disabled event costs each context switch, so they are
  // closed.
  void pause();

  // Empties the buffers, and starts sampling the newborn.
  void poll();

  // Reads the stack of one thread that the last poll found running, each of them in turn.
  void read_a_stack();

  // While it does, the sooner the next poll, the more of their lives is seen.
  bool follows_births() const;

  // Whether the kernel's time is sampled too, or why nothing is.
  const Reading<bool>& sees_kernel() const { return sees_kernel_; }
  Births births() const;

  // Stops sampling.
  std::map<int, RawProcess> finish();

 private:
  struct Watched {
    ProfiledThread thread;
    std::optional<SampleBuffer> buffer;  // none if the CPUs are sampled
    std::uint64_t stack_pointer = 0;     // 0 unless it ran before the last poll
    bool has_exited = false;
  };

  double sampled_share() const;
  bool sample_cpus_of(const ProfileRequest& request, double period_seconds);
  void take(std::size_t index, ThreadEvents events);
  bool watch(ProfiledThread thread);
  void follow(ProfiledThread child, int parent_pid);

  double period_seconds_;
  double duty_;
  double began_at_;
  std::optional<double> resumed_at_;
  double sampled_seconds_ = 0;  // before that
  ProfileRequest paused_;
  std::size_t most_watched_;
  Reading<bool> sees_kernel_ = Missing{"it has no threads"};
  std::vector<SampleBuffer> cpu_buffers_;
  std::vector<Watched> watched_;
  std::map<int, RawProcess> processes_;
  Births births_;
  std::size_t stacks_read_ = 0;
};

}  // namespace threadfit
