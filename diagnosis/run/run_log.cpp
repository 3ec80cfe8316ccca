#include "diagnosis/run/run_log.hpp"

#include <algorithm>
#include <limits>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/window/memory.hpp"

namespace threadfit {
namespace {

void join_neighbours(std::vector<Stretch>& timeline) {
  std::vector<Stretch> joined;
  for (const Stretch& stretch : timeline) {
    if (!joined.empty() && joined.back().observation == stretch.observation) {
      joined.back().seconds += stretch.seconds;
    } else {
      joined.push_back(stretch);
    }
  }
  timeline = std::move(joined);
}

// Gives a stretch's time to the nearest other one of the same observation. The order of a job that alternates without
// end gets coarser, but each observation keeps its total.
void shorten(std::vector<Stretch>& timeline) {
  std::map<int, std::size_t> last_of;
  std::pair<std::size_t, std::size_t> best;
  double least_moved = std::numeric_limits<double>::max();
  std::vector<double> starts{0};
  for (std::size_t i = 0; i < timeline.size(); ++i) {
    starts.push_back(starts.back() + timeline[i].seconds);
    const auto [earlier, is_first] = last_of.try_emplace(timeline[i].observation, i);
    const double moved = timeline[i].seconds * (starts[i] - starts[earlier->second]);
    if (!is_first && moved < least_moved) {
      least_moved = moved;
      best = {earlier->second, i};
    }
    earlier->second = i;
  }
  timeline[best.first].seconds += timeline[best.second].seconds;
  timeline.erase(timeline.begin() + static_cast<long>(best.second));
  join_neighbours(timeline);
}

}  // namespace

void RunLog::cover_until(double time) {
  if (timeline_.empty() || time <= covered_until_) return;
  timeline_.back().seconds += time - covered_until_;
  covered_until_ = time;
}

void RunLog::add(std::vector<Snapshot> observation) {
  const Report report = diagnose(machine_, observation, {});
  if (report.workloads.empty()) return;
  const int number = added_++;
  for (Snapshot& snapshot : observation) {
    snapshot.observation = number;
    for (const auto& workload : snapshot.workloads)
      peak_memory_bytes_ = std::max(peak_memory_bytes_, memory_of(workload));
  }
  // The pause between two observations is divided between them.
  cover_until((last_seen_at_ + observation.front().time) / 2);
  timeline_.push_back({.observation = number});
  last_seen_at_ = observation.back().time;
  cover_until(last_seen_at_);

  const WorkloadReport& workload = report.workloads.front();
  const auto fault = has_faults(workload.findings) ? workload.findings.front().rule : "";
  kept_[number] = {std::move(observation), Average(workload, 1), fault};
  if (kept_.size() > most_observations) drop_most_redundant();
  if (timeline_.size() > most_stretches) shorten(timeline_);
}

void RunLog::drop_most_redundant() {
  // Even observations that look the same differ a little, so those that stand for the least time go first.
  constexpr double least_distance = 0.05;
  std::map<int, double> seconds;
  for (const Stretch& stretch : timeline_) seconds[stretch.observation] += stretch.seconds;
  int dropped = 0;
  int heir = 0;
  double least_loss = std::numeric_limits<double>::max();
  for (const auto& [number, one] : kept_) {
    if (number == added_ - 1) continue;  // the time that it stands for is still growing
    for (const auto& [other_number, other] : kept_) {
      const double distance = one.behaviour.distance_to(other.behaviour) + (one.fault != other.fault ? 1 : 0);
      const double loss = seconds[number] * (least_distance + distance);
      if (number == other_number || loss > least_loss) continue;
      std::tie(dropped, heir, least_loss) = std::tuple(number, other_number, loss);
    }
  }
  kept_.erase(dropped);
  for (Stretch& stretch : timeline_) stretch.observation = stretch.observation == dropped ? heir : stretch.observation;
  join_neighbours(timeline_);
}

void RunLog::give_up() {
  if (timeline_.size() >= most_stretches) shorten(timeline_);
  timeline_.push_back({.observation = -1});
}

Recording RunLog::finish(double ended_at) && {
  if (timeline_.empty()) give_up();  // it ended unseen, but took its time
  cover_until(ended_at);
  Recording recording{.machine = std::move(machine_),
                      .command = CommandRun{.timeline = std::move(timeline_), .peak_memory_bytes = peak_memory_bytes_}};
  for (auto& [number, kept] : kept_) std::ranges::move(kept.snapshots, std::back_inserter(recording.snapshots));
  return recording;
}

}  // namespace threadfit
