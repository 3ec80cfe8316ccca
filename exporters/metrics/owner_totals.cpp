#include "exporters/metrics/owner_totals.hpp"

#include <algorithm>

namespace threadfit {
namespace {

void add_growth(Lifetime& total, const Lifetime& before, const Lifetime& now) {
  total.cpu_seconds += std::max(0.0, now.cpu_seconds - before.cpu_seconds);
  for (const auto figure : {&Lifetime::wasted_cpu_seconds, &Lifetime::allocated_cpu_seconds,
                            &Lifetime::idle_cpu_seconds, &Lifetime::gpu_seconds, &Lifetime::gpu_busy_seconds}) {
    if (const auto value = now.*figure)
      total.*figure = (total.*figure).value_or(0) + std::max(0.0, *value - (before.*figure).value_or(0));
  }
}

}  // namespace

OwnerTotals::Totals& OwnerTotals::totals_of(const Identity& identity) {
  Owner owner{*identity.uid, identity.account};
  std::size_t accounts = 0;
  for (auto row = totals_.lower_bound({owner.uid}); row != totals_.end() && row->first.uid == owner.uid; ++row)
    ++accounts;
  if (accounts >= most_accounts_of_a_user && !totals_.contains(owner)) owner.account = "other";
  return totals_[owner];
}

void OwnerTotals::charge(const WorkloadReport& workload, const Origin& origin) {
  const Lifetime& life = *workload.lifetime;
  const auto charged = charged_.find(workload.id);
  // What a job used before we started was the last daemon's to count.
  const bool is_older_than_us = life.seconds > age_seconds_;
  Totals& totals = totals_of(workload.identity);
  add_growth(totals.use, charged != charged_.end() ? charged->second : is_older_than_us ? life : Lifetime{}, life);
  totals.idle_for_seconds = 0;
  if (const auto name = origin.user_names.find(*workload.identity.uid); name != origin.user_names.end())
    totals.user = name->second;
  charged_[workload.id] = life;
}

void OwnerTotals::add(const Report& report, double seconds) {
  age_seconds_ += seconds;
  for (auto& [owner, totals] : totals_) totals.idle_for_seconds += seconds;
  const auto is_known = [](const WorkloadReport& workload) { return workload.lifetime && workload.identity.uid; };
  for (const WorkloadReport& workload : report.ended) {
    if (is_known(workload)) charge(workload, report.origin);
  }
  std::map<TaskId, Lifetime> running;
  for (const WorkloadReport& workload : report.workloads) {
    if (is_known(workload)) charge(workload, report.origin);
    running.insert(charged_.extract(workload.id));
  }
  charged_ = std::move(running);
  std::erase_if(totals_, [](const auto& row) { return row.second.idle_for_seconds > kept_seconds; });
}

}  // namespace threadfit
