#include "diagnosis/plan/what_if.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>
#include <utility>

#include "diagnosis/facts/process_facts.hpp"
#include "model/tuning/scaling_limits.hpp"

namespace threadfit {
namespace {

// What is not known about a job. The figures for crowded teams are from the lab's paired runs.
struct Assumptions {
  double sampling_errors = 0;     // standard errors by which the useful work was underestimated
  double crowded_work = 1;        // what a crowded team's work takes once its caches stay warm, as a share of now
  double least_crowding = 0;      // the share of that which holds however little it queues, as after each sleep
  double handover_seconds = 0;    // of work, lost whenever one process's team takes a CPU from another's
  double barrier_cost = 0;        // a team that fits still waits, for this share of its work
  double lone_cost = 0;           // and a single thread may be slower by this share than the samples suggest
  double shared_library = 0;      // the share of a runtime's code without arithmetic that more threads share out
  double barrier_exponent = 0;    // a barrier's time falls with the team's size to this power
  double imbalance_exponent = 0;  // and as it grows, since waiting for a slower member shrinks with that member's work
  double unseen_waiting = 0;      // without samples: a team's lost time, as a multiple of its share of time queued
  double unseen_parallel = 0;     // without samples: the share of a lone thread's work that is parallel
  Efficiency scaling;
};

constexpr Assumptions poor{.sampling_errors = 2,
                           .crowded_work = 1,
                           .barrier_cost = 0.3,
                           .lone_cost = 0.05,
                           .barrier_exponent = 0.3,
                           .imbalance_exponent = 0.3,
                           .unseen_waiting = 0.35,
                           .unseen_parallel = 0.5,
                           .scaling = poor_scaling};
constexpr Assumptions typical{.crowded_work = 0.9,
                              .handover_seconds = 20e-6,
                              .barrier_cost = 0.08,
                              .shared_library = 0.5,
                              .barrier_exponent = 0.6,
                              .imbalance_exponent = 1,
                              .unseen_waiting = 0.9,
                              .unseen_parallel = 0.85,
                              .scaling = typical_scaling};
constexpr Assumptions good{.sampling_errors = -2,
                           .crowded_work = 0.65,
                           .least_crowding = 1,
                           .handover_seconds = 20e-6,
                           .shared_library = 1,
                           .barrier_exponent = 1,
                           .imbalance_exponent = 2,
                           .unseen_waiting = 1,
                           .unseen_parallel = 1,
                           .scaling = good_scaling};

// Two things that can help or hurt, depending on the change, so both ends are tried.
struct Circumstances {
  double smt_yield = 1.15;    // what a core does with all its siblings busy, as a multiple of what it does with one
  bool outside_stays = true;  // waiting for requests or peers takes as long as now; otherwise it scales with the work
};
constexpr double most_smt_yield = 1.3;

constexpr double most_handover_share = 1.0 / 3;  // of a team's work
constexpr double most_waiting_kept = 0.5;        // a cured team keeps at most this share of its present waiting
constexpr double least_child_cpus = 0.01;        // less is a heartbeat, which does not grow with the job
constexpr double tolerated_overlap_cpus = 0.3;   // light helpers fit into the gaps of a team that fills the cores

// The cores' worth of work that so many threads get done.
double output(double threads, double cores, double cpus_per_core, double smt_yield) {
  const double on_siblings = std::clamp(threads - cores, 0.0, cores * (cpus_per_core - 1));
  return std::min(threads, cores) + (on_siblings > 0 ? on_siblings * (smt_yield - 1) / (cpus_per_core - 1) : 0);
}

double cpus_per_core(const Topology& topology, const CpuSet& cpus) {
  return std::max(1.0, 1.0 * cpus.size() / std::max(1, topology.count(&Cpu::core, cpus)));
}

class Model {
 public:
  Model(const Facts& facts, const Change& change, const Assumptions& assumed, Circumstances circumstances)
      : facts_(facts), change_(change), assumed_(assumed), circumstances_(circumstances), cores_(change.cores) {
    const CpuSet& mask = facts.budget.mask;
    const double siblings = cpus_per_core(facts.machine.topology, mask);
    const double busy =
        std::clamp<double>(facts.run + facts.queued + facts.budget.others_in_mask, 0.01, std::max(1, mask.size()));
    present_speed_ = output(busy, mask.size() / siblings, siblings, circumstances.smt_yield) / busy;
    siblings_ = cpus_per_core(facts.machine.topology, change.cpus);
    if (change.shares_cores) present_speed_ *= std::exchange(siblings_, 1) / circumstances.smt_yield;
    double paced_run = 0;
    for (const Team& team : facts.teams) paced_run += sets_a_pace(team) ? team.time.running() : 0;
    has_main_part_ = paced_run >= facts.run / 2;
    // Threads of one process share their page tables and much of their data, so a switch between them costs less.
    const bool between_processes = std::ranges::count_if(facts.teams, &Team::has_barriers) > 1;
    if (facts.queues_heavily()) handover_seconds_ = assumed.handover_seconds * (between_processes ? 1 : 0.5);
    present_cores_ = std::min(facts.run, mask.size() / siblings);
    for (const Team& team : facts.teams) {
      const int threads = threads_after(team, change);
      if (is_bystander(team)) {
        cores_ -= team.time.running();
      } else {
        (threads > 1 ? team_threads_ : lone_threads_) += team.callers * threads;
      }
    }
    // Loaders that are far ahead hardly run now, but they must keep up with a faster job.
    for (const auto& process : facts.workload.processes) {
      const bool is_light = facts.team_of(process) == nullptr && process.run >= least_child_cpus;
      if (!is_light || !may_feed(process)) continue;
      light_work_ += process.run * present_speed_;
      ++lone_threads_;
    }
    for (const Team& team : facts.teams) {
      if (!change.cures_waiting || !team.has_barriers() || !sets_a_pace(team)) continue;
      if (facts.role_of(*team.process) == ProcessRole::rank) continue;
      auto& [work, count] = copies_[kind_of(team)];
      work += work_of(team);
      ++count;
    }
    // Bystanders take turns with the job, and light ones fit into its gaps.
    cores_ = std::clamp(cores_ + tolerated_overlap_cpus, change.cores / 2, change.cores);
  }

  double gain() const {
    double pace = std::numeric_limits<double>::max();
    double all_work = light_work_;
    double lone_work = light_work_;
    double helper_work = 0;
    double helpers = 0;
    for (const Team& team : facts_.teams) {
      if (is_bystander(team)) continue;
      const double work = work_of(team);
      all_work += work;
      lone_work += threads_after(team, change_) == 1 ? work : 0;
      if (sets_a_pace(team)) {
        pace = std::min(pace, pace_of(team, work_of_a_copy(team, work)));
      } else {
        helper_work += work;
        helpers += team.callers;
      }
    }
    // Spinning teams hold their cores, so single threads share those that are left.
    // A team that grows keeps clear of them, since one thread too many costs more than one too few.
    const double slack = team_threads_ == 0 ? 0 : change_.least_threads > 1 ? -1 : tolerated_overlap_cpus;
    const double left = std::max(0.0, std::max(0.0, cores_ - team_threads_) + slack);
    const auto limit = [&](double supply, double work) { pace = work > 0 ? std::min(pace, supply / work) : pace; };
    limit(helpers, helper_work);
    limit(output(lone_threads_, left, siblings_, circumstances_.smt_yield), lone_work);
    limit(output(team_threads_ + lone_threads_, cores_, siblings_, circumstances_.smt_yield), all_work);
    if (all_work <= 0) return 1;
    // Independent threads that spread over more cores still share the memory and the power limit.
    const double lone_cores = team_threads_ == 0 ? pace * all_work : 0;
    const double added_share = std::max(0.0, 1 - present_cores_ / std::max(lone_cores, 0.01));
    return pace * (1 - 2 * added_share * (1 - assumed_.scaling.of_any_team));
  }

 private:
  // Loaders and other independent threads take whatever task is next, so only their sum counts.
  bool sets_a_pace(const Team& team) const {
    // The thread that drives a GPU looks busy whether it works or polls.
    const GpuUse* gpu = facts_.active_gpu();
    const bool drives_gpu = gpu != nullptr && gpu->pids.contains(team.process->pid);
    return team.pool != nullptr && !facts_.is_feeder(team) && !(drives_gpu && facts_.has_feeders(*team.process));
  }

  // A loader, or another copy of the job's program. A scheduler's daemons do not grow with the job.
  bool may_feed(const ProcessWindow& process) const {
    const ProcessRole role = facts_.role_of(process);
    const bool is_a_copy = process.inspection && facts_.workload.name.starts_with(process.inspection->command.name);
    return role == ProcessRole::loader || role == ProcessRole::worker || (role == ProcessRole::helper && is_a_copy);
  }

  // A logger or a monitor goes on using what it does now, however fast the job runs.
  bool is_bystander(const Team& team) const { return has_main_part_ && !sets_a_pace(team) && !facts_.is_feeder(team); }

  // Its queueing then says more.
  bool distrusts_samples_of(const Team& team) const { return change_.cures_waiting && facts_.missed_work_of(team); }

  // The seconds that one core would need for what the team does in a second now.
  double work_of(const Team& team) const {
    const double running = team.time.running();
    // Within a short window, the others may have finished a step that a late member is still working on.
    double work = std::max(team.time.work(),
                           team.has_barriers() && team.callers == 1 ? team.threads * team.late_members_work : 0);
    if (distrusts_samples_of(team)) work = running;
    if (facts_.time.sampled && facts_.run > 0 && !distrusts_samples_of(team)) {
      // The binomial error of the share of samples that are work.
      const double share = std::clamp(facts_.work() / facts_.run, 0.01, 1.0);
      work *= std::max(0.5, 1 + assumed_.sampling_errors * std::sqrt((1 - share) / (share * facts_.time.samples)));
    } else if (change_.cures_waiting && team.has_barriers()) {
      // Without perf samples we cannot see spinning, so a team is assumed to lose time in step with its queueing.
      work = std::min(work, running * (1 - assumed_.unseen_waiting * team.time.queued / (running + team.time.queued)));
    }
    work = std::clamp(work, 0.01 * running, std::max(running, 0.0));
    if (!change_.cures_waiting || !team.has_barriers()) return work * present_speed_;

    const double cost = threads_after(team, change_) > 1 ? assumed_.barrier_cost : assumed_.lone_cost;
    const double still_waiting = std::min(cost * work, most_waiting_kept * (running - work));
    const double handovers = switches_per_second(*team.process) * handover_seconds_;
    // Caches go cold as far as threads take turns on a CPU.
    const double turns = std::clamp(team.time.queued / std::max(running, 0.01), assumed_.least_crowding, 1.0);
    const double cold_share = (1 - assumed_.crowded_work) * turns;
    const double warm = std::min(work * (1 - cold_share), work - std::min(handovers, most_handover_share * work));
    return (warm + still_waiting) * present_speed_;
  }

  // Copies of one worker that crowd each other get uneven shares of the CPUs. That is luck, and only their sum counts.
  double work_of_a_copy(const Team& team, double own) const {
    const auto copies = copies_.find(kind_of(team));
    return copies != copies_.end() ? copies->second.first / copies->second.second : own;
  }

  using TeamKind = std::tuple<const Runtime*, int, int>;
  static TeamKind kind_of(const Team& team) { return {team.pool->runtime, team.callers, team.threads}; }

  double serial_share(const Team& team) const {
    if (distrusts_samples_of(team)) return 0;
    if (!facts_.time.sampled) {
      const double interpreting = team.time.interpreter / std::max(team.time.work(), 1e-9);
      return std::max(interpreting, team.threads == 1 || !change_.cures_waiting ? 1 - assumed_.unseen_parallel : 0);
    }
    const double shared_out = team.threads == 1 ? assumed_.shared_library * team.time.library : 0;
    const double share = std::clamp((team.serial - shared_out) / std::max(team.time.work(), 1e-9), 0.0, 1.0);
    const double samples = facts_.work_samples();
    const double error = std::sqrt(std::max(share * (1 - share), 1 / samples) / samples);
    // One thread runs a scheduler's tasks in a row, and nothing shows how many of them depend on each other.
    const bool runs_tasks = team.threads == 1 && team.pool->threads_sampled > 0;
    const double parallel = 1 - std::clamp(share + assumed_.sampling_errors * error, 0.0, 1.0);
    return 1 - parallel * (runs_tasks ? assumed_.unseen_parallel : 1);
  }

  double pace_of(const Team& team, double work) const {
    const int threads = threads_after(team, change_);
    // What a large team loses to its size is in its measured work already, and a smaller one is not assumed to win it
    // back.
    const double efficiency = std::min(1.0, assumed_.scaling.at(threads) / assumed_.scaling.at(team.threads));
    const double serial = serial_share(team);
    const double speed =
        threads > 1 ? output(team_threads_, cores_, siblings_, circumstances_.smt_yield) / team_threads_ : 1;
    double seconds = work * (serial + (1 - serial) / (threads * efficiency)) / speed;
    if (!change_.cures_waiting && (threads > 1 || team.threads == 1)) {
      const double growth = 1.0 * threads / team.threads;
      const double on_growing = team.threads > 1 ? -assumed_.imbalance_exponent : 0;
      seconds += team.barrier * std::pow(growth, growth > 1 ? on_growing : assumed_.barrier_exponent);
    }
    // A team that sleeps until its own loaders deliver goes as fast as they do.
    const double outside = team.outside - (facts_.has_feeders(*team.process) ? team.leaders.asleep : 0);
    const double waits = std::clamp(outside, 0.0, 0.99 * team.callers);
    seconds = std::max(seconds, 1e-6);
    return circumstances_.outside_stays ? team.callers / (seconds + waits) : (team.callers - waits) / seconds;
  }

  const Facts& facts_;
  const Change& change_;
  const Assumptions& assumed_;
  Circumstances circumstances_;
  double cores_;                // less what bystanders use
  bool has_main_part_ = false;  // teams with known pools use most of its time
  double light_work_ = 0;
  double present_speed_ = 1;  // of a thread, as a share of what it would do with a core to itself
  double siblings_ = 1;
  double present_cores_ = 0;
  double handover_seconds_ = 0;
  double team_threads_ = 0;  // after the change
  double lone_threads_ = 0;
  std::map<TeamKind, std::pair<double, int>> copies_;  // their work and their number
};

}  // namespace

int threads_after(const Team& team, const Change& change) {
  if (team.pool == nullptr) return team.threads;
  if (team.is_loaders_own && change.most_threads < CpuSet::max_cpus) return 1;
  const bool can_grow = !team.is_loaders_own && (team.threads > 1 || team.pool->callers == team.callers);
  return std::min(std::max(team.threads, can_grow ? change.least_threads : 1), change.most_threads);
}

double typical_gain(const Facts& facts, const Change& change) {
  return Model(facts, change, typical, {}).gain();
}

double amdahl_gain(const Facts& facts, const Change& change) {
  Assumptions ideal = typical;
  ideal.scaling = good_scaling;
  return Model(facts, change, ideal, {}).gain();
}

Forecast what_if(const Facts& facts, const Change& change) {
  const double middle = typical_gain(facts, change);
  const auto error = [&](const Assumptions& assumed, Circumstances circumstances) {
    return std::log(std::max(Model(facts, change, assumed, circumstances).gain(), 1e-3) / std::max(middle, 1e-3));
  };
  // The unknowns are independent, so the errors that they cause add in quadrature.
  double below = 0;
  double above = 0;
  for (const double each : {error(poor, {}), error(good, {}), error(typical, {.smt_yield = 1}),
                            error(typical, {.smt_yield = most_smt_yield}), error(typical, {.outside_stays = false})}) {
    (each < 0 ? below : above) += each * each;
  }
  return {middle, between(middle / std::exp(std::sqrt(below)), middle * std::exp(std::sqrt(above)))};
}

}  // namespace threadfit
