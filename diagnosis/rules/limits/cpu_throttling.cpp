#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/pool_sizes.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/wording.hpp"
#include "diagnosis/workloads/cgroup_owner.hpp"
#include "diagnosis/workloads/identity.hpp"

namespace threadfit {
namespace {

constexpr double least_seen_waiting = 0.2;  // of its CPU time, for stacks to stand in for samples

// What the launcher calls the holder of the quota. None unless that is the job's own allocation, pod, container or
// service: any other quota also governs other jobs.
std::optional<std::string> own_quota_holder(const Launcher& launcher, const Launch& launch, const Quota& quota) {
  // A pod's quota is the sum of its containers' limits.
  if (launcher.starts == Starts::batch_jobs || launcher.starts == Starts::pods) return launch.owner;
  const CgroupOwner holder = owner_of(quota.path);
  if (launcher.starts == Starts::containers && !holder.container.empty()) return holder.container;
  if (launcher.starts == Starts::services && holder.unit == launch.owner) {
    return (launch.is_user_unit ? "the user unit " : "") + launch.owner;
  }
  return std::nullopt;
}

std::string how_to_raise(const Facts& facts, const Quota& quota, long cpus) {
  const Launcher* scheduler = find_scheduler(facts.workload);
  const Launcher& launcher = scheduler != nullptr ? *scheduler : find_launcher(facts.launch.launcher);
  const auto holder = own_quota_holder(launcher, facts.launch, quota);
  if (!holder || launcher.cpus_request.empty()) {
    return fmt::format("ask whoever manages cgroup {} for {} CPUs; other jobs may share it", quota.path, cpus);
  }
  return fmt::format(fmt::runtime(launcher.cpus_request), fmt::arg("cpus", cpus), fmt::arg("percent", cpus * 100),
                     fmt::arg("owner", *holder));
}

Outcome check_cpu_throttling(const Facts& facts) {
  const auto& reading = facts.budget.quota;
  if (!reading) return reading.missing();
  if (facts.queue_cause != QueueCause::quota || !*reading) return Clear{};
  const Quota& quota = **reading;

  const Team* team = facts.largest_team();
  const double wanted = std::min<double>(facts.run + facts.queued, facts.budget.mask.size());
  const double gain_from_quota = std::max(1.0, facts.over_run(wanted));
  Finding finding{.message = fmt::format("a CPU quota of {:.3g} stops it in {:.0f}% of periods", quota.cpus,
                                         100 * quota.throttled_share),
                  .details = {describe_waiting(facts)},
                  .evidence = scheduling_evidence(facts)};
  finding.evidence.insert(
      {{"quota_cpus", quota.cpus}, {"throttled_share", quota.throttled_share}, {"cgroup", quota.path}});
  if (team != nullptr) finding.details.insert(finding.details.begin(), describe_team(facts, *team->pool));
  finding.details.push_back(fmt::format(
      "the quota is set on cgroup {}{}", quota.path,
      quota.others >= 0.1 ? fmt::format(", where other processes use {:.1f} CPUs of it", quota.others) : ""));

  Intent intent;
  const Forecast fitted = team != nullptr ? shrink_pools(facts, intent) : Forecast{};
  const long enough = std::lround(std::ceil(wanted + quota.others - 0.1));
  const auto raise = fmt::format("raise the quota ({})", how_to_raise(facts, quota, enough));
  // A team that outnumbers its quota was sized for CPUs that it does not have. Anything else just has a small quota.
  const bool missized = team != nullptr && facts.busy_threads > std::ceil(quota.cpus - quota.others) &&
                        gain_from_quota >= least_warning_gain;
  const bool sees_spinning = facts.time.sampled ? facts.saw_whole_steps() : facts.waiting_share() >= least_seen_waiting;
  const bool pays = sees_spinning && fitted.typical >= least_warning_gain;
  if (intent.resize && (pays || missized)) {
    apply_forecast(finding, fitted, facts.saw_whole_steps());
    finding.severity = std::max(Severity::warning, finding.severity);
    if (!pays) finding.details.push_back(fmt::format("for up to {:.1f}x, {}", gain_from_quota, raise));
    return Verdict{finding, intent};
  }
  if (facts.time.sampled || team == nullptr) {
    finding.details.emplace_back("little of the quota is wasted, so only a larger one makes it much faster");
    finding.speedup = up_to(gain_from_quota);
  }
  return Verdict{
      finding, {.manual = {"to go faster, " + raise}}, team != nullptr && is_close_to_warning(fitted.typical)};
}

}  // namespace

Rule cpu_throttling_rule() {
  return {
      {.rule = "cpu-throttling",
       .summary = "A cgroup's CPU quota keeps stopping the job",
       .detects = "The job's cgroup, or one above it, uses up its quota in at least a quarter of periods, and the "
                  "job's threads wait as a result. Docker's --cpus, Kubernetes' CPU limits and systemd's CPUQuota "
                  "are such quotas.",
       .cost = "A quota leaves the affinity mask alone, so most runtimes start a thread for each CPU of the host. "
               "Their spinning is charged to the quota like work, and then all of them stop until the next period.",
       .fine = "A job that fits its quota is seldom stopped. One that spends all of it on useful work, with no "
               "more threads than that takes, gets a note: only a larger quota would help.",
       .fix = "Size the pools to the quota, rounded down, or raise the quota. Pinning does not help.",
       .gain = "The what-if model, with pools that fit the quota. Where the fix is a larger quota, at most the CPUs "
               "wanted over the CPUs granted."},
      check_cpu_throttling,
      WithGpu::can_starve,
      Blame::spinning};
}

}  // namespace threadfit
