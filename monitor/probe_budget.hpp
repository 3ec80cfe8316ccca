#pragma once

#include <algorithm>
#include <array>

namespace threadfit {

// 0.05% of a CPU for each of the host's CPUs, or for each job where those are more. On a small host, new jobs would
// use that up.
inline double default_probe_budget_cpus(std::size_t host_cpus, std::size_t jobs) {
  return 0.0005 * static_cast<double>(std::max({std::size_t{16}, host_cpus, jobs}));
}

// How much it matters that a probe runs now.
enum class Urgency {
  routine,
  overdue,    // the evidence is missing, old, or of another phase
  unsettled,  // a verdict is changing
  newcomer,   // a job's first verdict
};

// A token bucket that holds the background probes to an average share of one CPU. Unused CPU time is saved up to a
// limit. The less urgent a probe is, the more it must leave, so that a new job need not wait behind a full node's
// others.
class ProbeBudget {
 public:
  // `spent_seconds` is the probes' total so far.
  void update(double now, double spent_seconds, double cpus) {
    constexpr double least_saved_seconds = 0.6;  // a few bursts on large jobs
    constexpr double saving_seconds = 60;
    const bool is_first = updated_at_ == 0;
    most_saved_seconds_ = std::max(least_saved_seconds, saving_seconds * cpus);
    const double earned = is_first ? most_saved_seconds_ : (now - updated_at_) * cpus;
    saved_seconds_ = std::clamp(saved_seconds_ + earned - (spent_seconds - spent_seconds_), -1.25 * most_saved_seconds_,
                                most_saved_seconds_);
    updated_at_ = now;
    spent_seconds_ = spent_seconds;
  }

  bool allows(Urgency urgency) const {
    constexpr std::array share_to_leave{0.5, 0.25, 0.0, -1.0};
    return saved_seconds_ > share_to_leave.at(static_cast<std::size_t>(urgency)) * most_saved_seconds_;
  }

 private:
  double most_saved_seconds_ = 0;
  double saved_seconds_ = 0;
  double spent_seconds_ = 0;
  double updated_at_ = 0;
};

}  // namespace threadfit
