#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/report.hpp"

namespace threadfit {

// What each user's jobs have used under each account, since the daemon started. The totals outlive the jobs, so a
// query over any range charges the right owner, whatever the jobs were called.
class OwnerTotals {
 public:
  // A job's owner can name any account, so further ones are summed as "other".
  static constexpr std::size_t most_accounts_of_a_user = 16;
  static constexpr double kept_seconds = 24 * 3600;  // after the owner's last job

  struct Owner {
    int uid = 0;
    std::string account;
    auto operator<=>(const Owner&) const = default;
  };

  struct Totals {
    std::string user;  // the last name that was known
    double idle_for_seconds = 0;
    Lifetime use;
  };

  // `seconds` have passed since the last report.
  void add(const Report& report, double seconds);

  const std::map<Owner, Totals>& all() const { return totals_; }

 private:
  Totals& totals_of(const Identity& identity);
  void charge(const WorkloadReport& workload, const Origin& origin);

  std::map<Owner, Totals> totals_;
  std::map<TaskId, Lifetime> charged_;
  double age_seconds_ = 0;
};

}  // namespace threadfit
