#include "probes/sampling/burst.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "probes/clock.hpp"
#include "probes/hang_guard.hpp"
#include "probes/processes/threads.hpp"

namespace threadfit {
namespace {

constexpr double shortest_duty_period_seconds = 100e-6;  // a sample takes up to 10 µs
constexpr double shortest_stretch_seconds = 0.004;

// The first ones stand for those that come later, which are only counted.
constexpr int most_followed_threads = 256;
constexpr int most_followed_processes = 64;  // each costs a read of its maps
constexpr std::size_t most_followed_at_once = 64;
constexpr std::size_t most_processes_with_stacks = 2;
constexpr std::size_t most_idle_cpus = 64;
constexpr std::size_t most_mappings = 4096;
constexpr std::uint64_t least_stack_bytes = 1'500'000;  // some libraries make each new thread's stack executable

// A process can be stuck holding the lock on its own memory.
template <class Read>
auto from_memory_of(int pid, Read read) {
  return unless_hung("process " + std::to_string(pid), read);
}

}  // namespace

Burst::Burst(const ProfileRequest& request, double period_seconds, double duty)
    : period_seconds_(std::max(period_seconds * duty, shortest_duty_period_seconds)),
      duty_(duty),
      began_at_(seconds_since_boot()),
      paused_(request),
      most_watched_(request.size() + most_followed_at_once) {
  if (duty < 1 && sample_cpus_of(request, period_seconds)) duty_ = 1;
  resume();
  pause();  // which leaves `sees_kernel` known
  sampled_seconds_ = 0;
}

// A stretch that overran, as when we had to queue for a CPU, is taken off the next. One that would be too short for
// each thread to reach its first sample is saved up, unless it is the first.
double Burst::resume_at(double stretch_end) const {
  if (resumed_at_) return INFINITY;
  const double shortest = std::clamp(2 * period_seconds_ * static_cast<double>(paused_.size()),
                                     shortest_stretch_seconds, 4 * shortest_stretch_seconds);
  const double owed = duty_ * (stretch_end - began_at_) - sampled_seconds_;
  return owed >= shortest || sampled_seconds_ == 0 ? stretch_end - std::max(owed, shortest) : INFINITY;
}

void Burst::resume() {
  resumed_at_ = seconds_since_boot();
  for (const ProfiledThread& thread : std::exchange(paused_, {})) watch(thread);
}

void Burst::pause() {
  if (duty_ >= 1 || !resumed_at_) return;
  for (const Watched& each : watched_) paused_.push_back(each.thread);
  watched_.clear();
  sampled_seconds_ += seconds_since_boot() - *std::exchange(resumed_at_, {});
}

double Burst::sampled_share() const {
  if (duty_ >= 1) return 1;
  const double now = seconds_since_boot();
  return std::clamp((sampled_seconds_ + now - resumed_at_.value_or(now)) / (now - began_at_), duty_ / 2, 1.0);
}

// What is seen more than once is taken to go on between the stretches too.
Births Burst::births() const {
  const auto in_all = [share = sampled_share()](int seen) { return seen > 1 ? static_cast<int>(seen / share) : seen; };
  return {in_all(births_.threads), in_all(births_.processes), in_all(births_.generated_code)};
}

// Each of those CPUs is interrupted, whoever runs there, so this is not for a few threads that may roam a large host.
bool Burst::sample_cpus_of(const ProfileRequest& request, double period_seconds) {
  CpuSet cpus;
  for (const ProfiledThread& thread : request) cpus |= read_affinity(thread.tid);
  if (std::cmp_greater(cpus.size(), most_idle_cpus + 2 * request.size())) return false;
  std::vector<SampleBuffer> buffers;
  for (const int cpu : cpus.members()) {
    auto buffer = SampleBuffer::open_for_cpu(cpu, period_seconds);
    if (!buffer) return false;
    buffers.push_back(std::move(*buffer));
  }
  cpu_buffers_ = std::move(buffers);
  return !cpu_buffers_.empty();
}

bool Burst::watch(ProfiledThread thread) {
  if (!cpu_buffers_.empty()) {
    sees_kernel_ = true;
    watched_.push_back({thread});
    return true;
  }
  auto buffer = SampleBuffer::open(thread.tid, period_seconds_);
  if (!sees_kernel_) sees_kernel_ = buffer ? Reading(buffer->sees_kernel()) : buffer.missing();
  if (buffer) watched_.push_back({thread, std::move(*buffer)});
  return static_cast<bool>(buffer);
}

bool Burst::follows_births() const {
  return births_.threads + births_.processes > 0 && births_.threads <= most_followed_threads &&
         births_.processes <= most_followed_processes;
}

void Burst::follow(ProfiledThread child, int parent_pid) {
  const bool is_process = child.pid == child.tid;
  ++(is_process ? births_.processes : births_.threads);
  if (!follows_births() || watched_.size() >= most_watched_ || !watch(child) || !is_process) return;
  const int ancestor = processes_[parent_pid].started_by;
  RawProcess& process = processes_[child.pid];
  process.started_by = ancestor != 0 ? ancestor : parent_pid;
  const auto mappings = from_memory_of(child.pid, [child] { return read_code_mappings(child.pid); });
  if (mappings && *mappings) process.mappings = **mappings;
}

void Burst::take(std::size_t index, ThreadEvents events) {
  const ProfiledThread thread = watched_[index].thread;
  watched_[index].stack_pointer = events.stack_pointer;
  watched_[index].has_exited = events.has_exited;
  if (!events.samples.empty() || !events.mapped.empty()) {
    RawProcess& process = processes_[thread.pid];
    process.samples[thread.tid].append_range(events.samples);
    for (CodeMapping& mapping : events.mapped) {
      births_.generated_code += mapping.path.empty() && mapping.end - mapping.start < least_stack_bytes ? 1 : 0;
      if (process.started_by != 0 && process.mappings.size() < most_mappings)
        process.mappings.push_back(std::move(mapping));
    }
  }
  for (const ProfiledThread& child : events.started) follow(child, thread.pid);
}

// What the CPUs' buffers hold of other jobs goes no further than here.
void Burst::poll() {
  EventsByThread events;
  for (SampleBuffer& buffer : cpu_buffers_) buffer.drain(events);
  for (Watched& each : watched_) {
    if (each.buffer) each.buffer->drain(events);
  }
  // The newborn join the end, and may have events already.
  for (std::size_t i = 0; i < watched_.size(); ++i) take(i, std::exchange(events[watched_[i].thread.tid], {}));
  std::erase_if(watched_, [](const Watched& each) { return each.has_exited; });
}

void Burst::read_a_stack() {
  std::vector<const Watched*> running;
  for (const Watched& each : watched_) {
    if (each.stack_pointer != 0) running.push_back(&each);
  }
  if (running.empty()) return;
  // A few processes stand for the others, so that each has enough stacks.
  std::set<int> pids;
  std::erase_if(running, [&](const Watched* each) {
    if (pids.size() < most_processes_with_stacks) pids.insert(each->thread.pid);
    return !pids.contains(each->thread.pid);
  });
  const Watched& chosen = *running[stacks_read_++ % running.size()];
  const int pid = chosen.thread.pid;
  auto words = from_memory_of(pid, [pid, top = chosen.stack_pointer] { return read_stack_words(pid, top); });
  if (words && !words->empty()) processes_[pid].stacks.push_back(std::move(*words));
}

std::map<int, RawProcess> Burst::finish() {
  watched_.clear();
  cpu_buffers_.clear();
  return std::move(processes_);
}

}  // namespace threadfit
