#include "monitor/profiles.hpp"

#include <algorithm>

#include "formats/socket_messages.hpp"
#include "monitor/daemon_client.hpp"

namespace threadfit {
namespace {

constexpr double oldest_profile_seconds = 900;

// Each sampled thread takes 20 kB of locked memory.
constexpr std::size_t usual_threads_per_workload = 96;
constexpr std::size_t max_threads_per_burst = 384;
static_assert(max_threads_per_burst <= most_requested_threads);

const WorkloadSample* find_workload(const Snapshot& snapshot, TaskId id) {
  const auto found = std::ranges::find(snapshot.workloads, id, &WorkloadSample::id);
  return found == snapshot.workloads.end() ? nullptr : &*found;
}

// Threads that are running come first, and where there are too many, an even spread of them. Below the limit, add
// those that have run the most before, since work comes in phases.
ProfileRequest choose_threads(const WorkloadSample* before, const WorkloadSample& now, std::size_t limit) {
  std::map<TaskId, std::uint64_t> earlier_ns;
  for (const auto& process : before != nullptr ? before->processes : now.processes) {
    for (const auto& thread : process.threads) earlier_ns.emplace(thread.id, thread.run_ns);
  }
  ProfileRequest running;
  std::multimap<std::uint64_t, ProfiledThread, std::greater<>> sleeping;
  for (const auto& process : now.processes) {
    for (const auto& thread : process.threads) {
      const ProfiledThread chosen{process.id.id, thread.id.id};
      if (thread.state == 'R' || thread.run_ns > earlier_ns[thread.id] + 1'000'000) {
        running.push_back(chosen);
      } else {
        sleeping.emplace(thread.run_ns, chosen);
      }
    }
  }
  if (running.size() > limit) {
    ProfileRequest spread;
    // A fixed stride could match the size of the workers' pools and pick only their main threads. Steps of the golden
    // ratio, modulo 1, cannot.
    for (double position = 0; spread.size() < limit; position += 0.618034 - (position >= 0.381966 ? 1 : 0)) {
      const auto pick = running.begin() + static_cast<long>(position * static_cast<double>(running.size()));
      spread.push_back(*pick);
      running.erase(pick);
    }
    return spread;
  }
  for (auto next = sleeping.begin(); next != sleeping.end() && running.size() < limit; ++next) {
    running.push_back(next->second);
  }
  return running;
}

}  // namespace

void Profiles::start(const Snapshot& before, const Snapshot& now, std::span<const TaskId> workloads,
                     const BurstOptions& options) {
  if (!enabled_ || workloads.empty()) return;
  // The one rank that the others wait for can be any of them.
  std::size_t most_wanted = usual_threads_per_workload;
  for (const auto& workload : now.workloads) most_wanted = std::max(most_wanted, workload.processes.size());
  const auto limit = std::clamp<std::size_t>(max_threads_per_burst / workloads.size(), 2, most_wanted);
  Burst burst;
  std::vector<ProfileRequest> requests;
  for (const auto id : workloads.first(std::min(workloads.size(), max_threads_per_burst / limit))) {
    if (const auto* workload = find_workload(now, id)) {
      burst.workloads.push_back(id);
      requests.push_back(choose_threads(find_workload(before, id), *workload, limit));
    }
  }
  Background& worker = options.is_hurried ? hurried_ : background_;
  burst.profiles = worker.submit(
      [requests, options] { return get_profiles(options.socket, requests, options.seconds, options.stop); });
  bursts_.push_back(std::move(burst));
}

void Profiles::attach(Snapshot& snapshot, double wait_seconds, const std::map<TaskId, LineTimeline>& timelines) {
  background_.keep_moving();
  hurried_.keep_moving();
  // These are not kept, since their lines mean nothing beside a later observation's stacks.
  std::map<TaskId, std::shared_ptr<const Profile>> joined;
  for (auto& burst : bursts_) {
    if (!is_ready(burst.profiles, wait_seconds)) continue;
    auto profiles = take(burst.profiles);
    for (std::size_t i = 0; i < burst.workloads.size(); ++i) {
      auto timed = profiles ? std::move((*profiles)[i]) : profiles.missing();
      if (const auto timeline = timelines.find(burst.workloads[i]); timed && timeline != timelines.end())
        joined[burst.workloads[i]] =
            std::make_shared<const Profile>(timeline->second.join(timed->profile, timed->times));
      latest_[burst.workloads[i]] =
          timed ? Reading(std::make_shared<const Profile>(std::move(timed->profile))) : timed.missing();
    }
  }
  std::erase_if(bursts_, [](const Burst& burst) { return !burst.profiles.valid(); });

  const Missing none{enabled_ ? "no instruction samples have been taken yet" : "instruction sampling is switched off"};
  decltype(latest_) alive;
  for (auto& workload : snapshot.workloads) {
    auto latest = latest_.extract(workload.id);
    if (latest && latest.mapped() && snapshot.time - (*latest.mapped())->taken_at > oldest_profile_seconds) {
      latest.mapped() = Missing{"its instruction samples are too old, as the probes' CPU budget is used up"};
    }
    workload.profile = latest && enabled_ ? latest.mapped() : none;
    if (joined.contains(workload.id)) workload.profile = joined[workload.id];
    alive.insert(std::move(latest));
  }
  latest_ = std::move(alive);
}

void Profiles::pass_over(TaskId workload) {
  latest_.try_emplace(workload, Missing{"it has run too little for instruction samples to be taken"});
}

bool Profiles::is_sampling(TaskId workload) const {
  return std::ranges::any_of(bursts_,
                             [&](const Burst& burst) { return std::ranges::contains(burst.workloads, workload); });
}

}  // namespace threadfit
