#include "probes/sampling/profiler.hpp"

#include <algorithm>
#include <map>

#include "probes/clock.hpp"
#include "probes/hang_guard.hpp"
#include "probes/sampling/counters.hpp"
#include "probes/sampling/duty.hpp"

namespace threadfit {
namespace {

// About 500 Hz, and out of step with the scheduler's tick.
constexpr double shortest_period_seconds = 0.002'003;
constexpr int most_samples_per_thread = 500;
constexpr int stacks_per_burst = 16;
// PAPI holds up to four descriptors for each thread that it counts.
constexpr std::size_t max_counted_per_workload = 8;
constexpr std::size_t max_counted_per_burst = 128;

std::vector<Reading<CounterSet>> attach_counters(const std::vector<ProfileRequest>& requests,
                                                 std::span<const double> duties) {
  std::vector<Reading<CounterSet>> counters;
  for (const auto& request : requests) {
    if (duties[counters.size()] < 1) {
      counters.emplace_back(Missing{"it switches between threads so often that counting would slow it"});
      continue;
    }
    const auto share = std::clamp<std::size_t>(max_counted_per_burst / requests.size(), 1, max_counted_per_workload);
    std::vector<int> tids;
    for (std::size_t i = 0; i < std::min(share, request.size()); ++i) tids.push_back(request[i].tid);
    const bool has_room = counters.size() < max_counted_per_burst;
    counters.push_back(has_room ? CounterSet::attach(tids) : Missing{"too many workloads are sampled at once"});
  }
  return counters;
}

// Polls seldom until a workload starts a thread, and from then on as often as it samples. A workload that is sampled in
// stretches has one before each of its stacks.
void poll_until(double end, std::span<Burst> bursts, double period, const std::stop_token& stop) {
  const double between_stacks = (end - seconds_since_boot()) / (stacks_per_burst + 1);
  double next_stack = seconds_since_boot() + between_stacks;
  for (double now = seconds_since_boot(); now < end && !stop.stop_requested();) {
    double wake = std::min(end, next_stack);
    const double stretch_end = wake;
    for (Burst& burst : bursts) {
      if (burst.resume_at(stretch_end) <= now) burst.resume();
      wake = std::min({wake, burst.resume_at(stretch_end), burst.follows_births() ? now + period : end});
    }
    sleep_until(wake, stop);
    std::ranges::for_each(bursts, &Burst::poll);
    now = seconds_since_boot();
    if (now < next_stack) continue;
    std::ranges::for_each(bursts, &Burst::read_a_stack);
    std::ranges::for_each(bursts, &Burst::pause);
    next_stack = now + between_stacks;
  }
  // A stop may come while the buffers are opened, and the first ones have samples by then.
  std::ranges::for_each(bursts, &Burst::poll);
}

Reading<TimedProfile> with_sites(Profile profile, std::map<int, RawProcess> processes) {
  if (processes.empty()) return TimedProfile{std::move(profile)};
  // A process can be stuck holding the lock on its own memory.
  const auto source = "process " + std::to_string(processes.begin()->first);
  auto named = unless_hung(source, [raw = std::move(processes)] { return name_code(raw); }).value_or(std::nullopt);
  if (!named) return Missing{"reading its code hangs, as on a network mount that does not answer"};
  profile.sites = std::move(named->sites);
  profile.callers = std::move(named->callers);
  return TimedProfile{std::move(profile), std::move(named->times)};
}

}  // namespace

std::vector<Reading<TimedProfile>> take_profiles(const std::vector<ProfileRequest>& requests, double seconds,
                                                 const std::stop_token& stop) {
  const double end = seconds_since_boot() + seconds;
  const double period = std::max(shortest_period_seconds, seconds / most_samples_per_thread);
  std::vector<Burst> bursts;
  bursts.reserve(requests.size());
  const auto duties = measure_duties(requests);
  // Threads that keep waking each other are all held up whenever one is sampled, so they are sampled half as often.
  const auto period_of = [&](std::size_t i) { return duties[i] < 1 ? 2 * period : period; };
  for (std::size_t i = 0; i < requests.size(); ++i) bursts.emplace_back(requests[i], period_of(i), duties[i]);
  auto counters = attach_counters(requests, duties);
  const double started = seconds_since_boot();
  poll_until(std::max(end, started + least_sampled_share * seconds), bursts, period, stop);

  const double now = seconds_since_boot();
  std::vector<Reading<TimedProfile>> profiles;
  std::vector<std::map<int, RawProcess>> raw;
  for (std::size_t i = 0; i < bursts.size(); ++i) {
    const auto& sees_kernel = bursts[i].sees_kernel();
    const Profile profile{.taken_at = now,
                          .seconds = now - started,
                          .period_seconds = period_of(i),
                          .sees_kernel = sees_kernel && *sees_kernel,
                          .counters = counters[i] ? counters[i]->read() : counters[i].missing(),
                          .births = bursts[i].births()};
    profiles.push_back(sees_kernel ? Reading(TimedProfile{profile}) : sees_kernel.missing());
    raw.push_back(bursts[i].finish());
  }
  counters.clear();  // nothing is counted or sampled during the slow part

  for (std::size_t i = 0; i < profiles.size(); ++i) {
    if (profiles[i]) profiles[i] = with_sites(std::move(profiles[i]->profile), std::move(raw[i]));
  }
  return profiles;
}

}  // namespace threadfit
