#pragma once

#include <algorithm>

namespace threadfit {

// A larger host runs more jobs, and each needs its samples. This is a two-thousandth of the host.
inline double default_probe_budget_cpus(int host_cpus) {
  return 0.0005 * std::max(2, host_cpus);
}

// A token bucket that holds the background probes to an average share of one CPU. Unused CPU time is saved up to a
// limit. Routine probes may spend only the upper half, so that new workloads and changing verdicts need not wait.
class ProbeBudget {
 public:
  // `spent_seconds` is the probes' total so far.
  void update(double now, double spent_seconds, double cpus) {
    const double earned = updated_at_ > 0 ? (now - updated_at_) * cpus : 0;
    saved_seconds_ =
        std::clamp(saved_seconds_ + earned - (spent_seconds - spent_seconds_), -most_saved_seconds, most_saved_seconds);
    updated_at_ = now;
    spent_seconds_ = spent_seconds;
  }

  bool allows_urgent() const { return saved_seconds_ > 0; }
  bool allows_routine() const { return saved_seconds_ > most_saved_seconds / 2; }

 private:
  static constexpr double most_saved_seconds = 0.6;

  double saved_seconds_ = most_saved_seconds;
  double spent_seconds_ = 0;
  double updated_at_ = 0;
};

}  // namespace threadfit
