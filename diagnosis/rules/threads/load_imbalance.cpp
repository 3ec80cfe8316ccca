#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/facts/structure/ranks.hpp"
#include "diagnosis/facts/structure/uneven_team.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// A member that others wait for hardly waits itself. Where all wait, it is for the network or for another node.
constexpr double least_busy_share = 0.7;
constexpr double most_coordinator_share = 0.1;
// Balancing seldom evens the work out fully, and the exchange itself takes some of the waiting.
constexpr double least_recovered_share = 0.3;

struct Rank {
  const ProcessWindow* process = nullptr;
  double busy = 0;
  bool is_sampled = false;
};

std::string name_of(const ProcessWindow& process) {
  const auto number = rank_number(process);
  return number ? fmt::format("rank {} (PID {})", *number, process.pid)
                : fmt::format("the rank with PID {}", process.pid);
}

// Its GPU idles while the others run collective kernels, which count as utilisation though they only wait.
Outcome check_gpus(const GpuUse& use) {
  if (!use.ranks_exchange()) return DoesNotApply{};
  const auto [idlest, busiest] = std::ranges::minmax(use.of_ranks, {}, &GpuUsage::busy_share);
  const double gain = well_fed_gpu_share / std::max(idlest.busy_share, 0.01);
  if (busiest.busy_share < pace_setting_gpu_share || idlest.busy_share >= starved_gpu_share) return Clear{};
  const auto& pids = (*std::ranges::find(use.gpus, idlest.index, &GpuSample::index))->pids;
  return Verdict{
      {.severity = severity_of(gain),
       .message = fmt::format("the other GPUs wait for GPU {} (PID {}), which is busy only {:.0f}% of the time",
                              idlest.index, pids.back(), 100 * idlest.busy_share),
       .details = {fmt::format("they show up to {:.0f}%, since waiting inside a collective counts as utilisation",
                               100 * busiest.busy_share)},
       .evidence = {{"slowest_gpu", 1.0 * idlest.index}, {"slowest_pid", 1.0 * pids.back()}},
       .speedup = between(1 + least_recovered_share * (gain - 1), gain)},
      {.manual = {"find what that rank's host does that the others do not (costlier samples, fewer loaders or CPUs, "
                  "logging, checkpoints), and share it out or move it off the step"}}};
}

Outcome judge(std::span<const Rank> ranks) {
  const Rank& slowest = *std::ranges::max_element(ranks, {}, &Rank::busy);
  double mean = 0;
  for (const Rank& rank : ranks) mean += rank.busy / static_cast<double>(ranks.size());
  // This is the inverse of the load balance among the POP efficiency metrics.
  const double gain = slowest.busy / std::max(mean, 0.01);
  if (slowest.busy < least_busy_share) return Clear{};
  if (gain < least_warning_gain) return Clear{.is_close = is_close_to_warning(gain)};
  const double others =
      (mean * static_cast<double>(ranks.size()) - slowest.busy) / static_cast<double>(ranks.size() - 1);
  Verdict verdict{
      {.severity = severity_of(gain),
       .message = fmt::format("{} wait{} for {}", counted(std::ssize(ranks) - 1, "rank"), ranks.size() == 2 ? "s" : "",
                              name_of(*slowest.process)),
       .details = {fmt::format(
           "it works {:.0f}% of the time, and the rest {:.0f}% on average; polling in MPI is not work",
           100 * slowest.busy, 100 * others)},
       .evidence = {{"slowest_pid", 1.0 * slowest.process->pid}, {"load_balance", 1 / gain}},
       .speedup = between(1 + least_recovered_share * (gain - 1), gain)},
      {.manual = {"in the code, give the ranks equal work: deal out long and short samples evenly, and share out or "
                  "overlap what only that rank does"}}};
  verdict.is_close = is_close_to_warning(gain);
  return verdict;
}

Outcome judge(const UnevenTeam& team) {
  const double gain = amdahl_gain(team.slowest_work, team.slowest_work / team.mean_work);
  if (gain < least_warning_gain) return Clear{.is_close = is_close_to_warning(gain)};
  // A step may outlast the watch, and its heavy share may fall to another member next time.
  return Verdict{
      {.severity = severity_of(gain),
       .message = fmt::format("{} {} threads wait for one of them (TID {}), which gets most of the work", team.members,
                              team.pool->runtime->name, team.slowest_tid),
       .details = {fmt::format("it is in parallel code {:.0f}% of the time, and the team {:.0f}% on average",
                               100 * std::min(1.0, team.slowest_work), 100 * team.mean_work)},
       .evidence = {{"slowest_tid", 1.0 * team.slowest_tid}, {"load_balance", team.mean_work / team.slowest_work}},
       .speedup = between(1 + least_recovered_share * (gain - 1), gain)},
      {.manual = {"in the code, balance the loop: shuffle its items, or hand them out in small chunks, with "
                  "schedule(dynamic) in OpenMP or set_parallel_chunksize in numba"}},
      true};
}

Outcome check_load_imbalance(const Facts& facts) {
  if (const GpuUse* gpu = facts.active_gpu()) return check_gpus(*gpu);
  if (const auto team = find_uneven_team(facts)) return judge(*team);
  std::vector<Rank> ranks;
  for (const ProcessAccount& account : facts.accounts) {
    // One that starts or ends in the window has no fair share of it.
    const bool is_steady = std::ranges::all_of(account.process->threads, [&](const ThreadWindow& thread) {
      return thread.tid != account.process->pid || thread.is_steady();
    });
    if (facts.role_of(*account.process) == ProcessRole::rank && is_steady && account.process->thread_count > 0 &&
        !account.process->is_restarted)
      ranks.push_back({account.process, busy_share_of(facts, account), account.is_sampled});
  }
  if (ranks.size() < 2 || facts.queue_cause != QueueCause::none) return DoesNotApply{};
  if (!facts.gpu) return facts.gpu.missing();
  if (!facts.time.sampled && std::ranges::any_of(ranks, [](const Rank& rank) { return can_poll(*rank.process); }))
    return Missing{"only samples can tell MPI's polling from work: " + facts.time.sampled.reason()};
  // A rank that runs and was not sampled has only been given the others' shares.
  const bool has_unknown = std::erase_if(ranks, [&](const Rank& rank) {
                             return facts.time.sampled && !rank.is_sampled && count_busy(*rank.process) > 0;
                           }) > 0;
  if (has_unknown && std::ranges::none_of(ranks, [](const Rank& rank) { return rank.busy >= least_busy_share; }))
    return Missing{"the ranks that were sampled all wait, perhaps for one that was not"};
  // One rank with next to no work beside several others only hands it out.
  const auto coordinates = [](const Rank& rank) { return rank.busy < most_coordinator_share; };
  if (ranks.size() > 2 && std::ranges::count_if(ranks, coordinates) == 1) std::erase_if(ranks, coordinates);
  // A launcher also starts tasks that never wait for each other. gloo's ranks sleep while they wait, and may leave no
  // sample in it.
  const bool exchanges =
      facts.total.for_peers > 0 || std::ranges::any_of(facts.workload.processes, is_from_training_launcher);
  return ranks.size() < 2 || !exchanges ? Outcome(DoesNotApply{}) : judge(ranks);
}

}  // namespace

Rule load_imbalance_rule() {
  return {{.rule = "load-imbalance",
           .summary = "The job's ranks or threads wait for one of them",
           .detects =
               "One rank of an MPI, gloo or NCCL job on this node works nearly all the time, while the others "
               "poll or sleep until it arrives. With GPUs, one GPU idles while the others wait inside "
               "collectives, which count as utilisation. Or one thread of a team gets most of a loop's work. "
               "The finding names that rank, GPU or thread. In a report on several nodes, it names the node that the "
               "others wait for, and what holds it back.",
           .cost = "Every step takes as long as its slowest member, however fast the others are.",
           .fine = "Ranks that all wait alike, for the network or another node. If the ranks queue for CPUs, that "
                   "finding is given instead.",
           .fix = "Give the ranks equal work, for example by dealing out long and short samples evenly, and share out "
                  "what only one rank does. In a team, hand the items out in small chunks.",
           .gain = "At most the slowest rank's busy time over the mean of all ranks, and at least 30% of the way "
                   "there. With GPUs, at most what feeding the idlest one gives."},
          check_load_imbalance,
          WithGpu::can_starve,
          Blame::work};
}

}  // namespace threadfit
