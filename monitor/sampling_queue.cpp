#include "monitor/sampling_queue.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace threadfit {
namespace {

constexpr std::size_t most_in_a_burst = 16;
constexpr double start_up_seconds = 10;       // in which a job still imports and loads
constexpr int newcomer_bursts = 6;            // enough to raise a fault that shows only after start-up
constexpr double hurried_gap_seconds = 1.1;   // so that the three windows of a clear fault span 3 s
constexpr double overdue_after_routines = 6;  // a routine burst that has waited this many turns

double demand_of(const Usage& usage) {
  return usage.run_cpus + usage.wait_cpus.value_or(0);
}

// By a quarter, and by more than a helper thread's worth.
bool differs(double before, double now) {
  return std::abs(now - before) > std::max(0.3, 0.25 * std::max(before, now));
}

}  // namespace

// Queueing counts, since a job on a crowded node gets little CPU time however much it wants.
bool is_worth_sampling(const Usage& usage) {
  constexpr double least_cpus = 0.05;
  return usage.busy_threads > 0 && demand_of(usage) >= least_cpus;
}

void SamplingQueue::configure(const Settings& settings) {
  // Sweeps are not quite regular.
  routine_seconds_ = (settings.sweeps_between_profiles - 0.5) * settings.interval_seconds;
  // An operator who asks for more windows than usual wants to hear only of faults that last.
  hurries_ = settings.hysteresis.windows_to_raise <= Hysteresis{}.windows_to_raise;
}

void SamplingQueue::note(TaskId workload, const Usage& usage, const Seen& seen) {
  Entry& entry = workloads_[workload];
  entry.is_worth_sampling = is_worth_sampling(usage);
  entry.seen = seen;
  entry.shape = {usage.busy_threads, demand_of(usage)};
  if (std::exchange(entry.is_being_sampled, false)) entry.sampled_shape = entry.shape;
}

std::optional<Urgency> SamplingQueue::urgency_of(TaskId id, const Entry& entry, double now) const {
  if (!entry.is_worth_sampling) return std::nullopt;
  const bool is_newcomer = !entry.is_in_a_crowd && entry.bursts < newcomer_bursts;
  if (!entry.sampled_at) return is_newcomer ? Urgency::newcomer : Urgency::overdue;
  if (entry.seen.is_unsettled) return is_newcomer ? Urgency::newcomer : Urgency::unsettled;
  const bool has_changed = differs(entry.sampled_shape.busy_threads, entry.shape.busy_threads) ||
                           differs(entry.sampled_shape.demand_cpus, entry.shape.demand_cpus);
  const bool was_starting = *entry.sampled_at < start_seconds(id) + start_up_seconds;
  if (has_changed && was_starting && is_newcomer) return Urgency::newcomer;
  const double age = now - *entry.sampled_at;
  const bool has_started = was_starting && age > start_up_seconds / 3;
  if (has_changed || has_started || age > overdue_after_routines * routine_seconds_) return Urgency::overdue;
  return age > routine_seconds_ ? std::optional(Urgency::routine) : std::nullopt;
}

double SamplingQueue::hurried_at(const Entry& entry) const {
  if (!entry.sampled_at) return entry.is_passed_over ? INFINITY : entry.seen.time;
  return hurries_ && entry.seen.is_unsettled && entry.seen.is_clear_fault ? *entry.sampled_at + hurried_gap_seconds
                                                                          : INFINITY;
}

// Its urgency, if it may be sampled now.
std::optional<Urgency> SamplingQueue::due_as(TaskId id, double now, const ProbeBudget& budget,
                                             bool is_between_sweeps) const {
  const Entry& entry = workloads_.at(id);
  const auto urgency = urgency_of(id, entry, now);
  return urgency && budget.allows(*urgency) && (!is_between_sweeps || hurried_at(entry) <= now) ? urgency
                                                                                                : std::nullopt;
}

bool SamplingQueue::has_newcomer_due(double now, const ProbeBudget& budget, bool is_between_sweeps) const {
  return std::ranges::any_of(workloads_, [&](const auto& row) {
    return due_as(row.first, now, budget, is_between_sweeps) == Urgency::newcomer;
  });
}

std::vector<TaskId> SamplingQueue::take_due(double now, const ProbeBudget& budget, bool is_between_sweeps) {
  // Of equals, the one that wants the most CPUs has the most to lose.
  std::vector<std::tuple<Urgency, double, double, TaskId>> due;
  for (const auto& [id, entry] : workloads_) {
    const auto urgency = due_as(id, now, budget, is_between_sweeps);
    if (!urgency) continue;
    // The youngest keeps its turn until its verdict is in, however many others are waiting for theirs.
    const double priority = *urgency == Urgency::newcomer ? start_seconds(id) : now - entry.sampled_at.value_or(0);
    due.emplace_back(*urgency, priority, entry.shape.demand_cpus, id);
  }
  std::ranges::sort(due, std::greater<>());
  const bool has_newcomers = !due.empty() && std::get<Urgency>(due.front()) == Urgency::newcomer;
  if (has_newcomers) std::erase_if(due, [](const auto& row) { return std::get<Urgency>(row) != Urgency::newcomer; });
  const bool is_crowd = has_newcomers && due.size() > most_in_a_burst;
  std::vector<TaskId> taken;
  for (const auto& [urgency, priority, demand, id] : due) {
    Entry& entry = workloads_.at(id);
    entry.is_passed_over = taken.size() == most_in_a_burst;
    entry.is_in_a_crowd |= is_crowd && !taken.empty();
    if (entry.is_passed_over) continue;
    entry.sampled_at = now;
    entry.is_being_sampled = true;
    ++entry.bursts;
    taken.push_back(id);
  }
  return taken;
}

double SamplingQueue::next_due_at(const ProbeBudget& budget) const {
  double next = INFINITY;
  for (const auto& [id, entry] : workloads_) {
    const auto urgency = urgency_of(id, entry, entry.seen.time);
    if (urgency && budget.allows(*urgency)) next = std::min(next, hurried_at(entry));
  }
  return next;
}

bool SamplingQueue::is_starting(TaskId workload) const {
  const auto found = workloads_.find(workload);
  return found != workloads_.end() && found->second.bursts == 2;
}

bool SamplingQueue::will_settle(TaskId workload, const ProbeBudget& budget) const {
  const auto found = workloads_.find(workload);
  if (found == workloads_.end()) return false;
  const Entry& entry = found->second;
  const auto urgency = urgency_of(workload, entry, entry.seen.time);
  return entry.seen.is_unsettled && !entry.is_passed_over && urgency && budget.allows(*urgency);
}

}  // namespace threadfit
