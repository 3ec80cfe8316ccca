#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr double flat_out = 0.8;

// The host's side: the processes that drive the GPUs, and the workers that prepare their input.
struct Feeders {
  int workers = 0;
  double worker_demand = 0;
  double driver_demand = 0;  // of the busiest thread of a driving process
  bool can_have_loaders = false;
  bool serves_requests = false;
  int busiest_other = 0;  // a process that is neither, such as a server's front end
  double other_demand = 0;
};

Feeders find_feeders(const Facts& facts, const GpuUse& gpu) {
  Feeders feeders;
  for (const ProcessAccount& account : facts.accounts) {
    const ProcessWindow& process = *account.process;
    double busiest = 0;
    for (const auto& [thread, time] : account.threads) {
      // Polling for the GPU or for other ranks is not work.
      busiest = std::max(busiest, thread->demand() * time.work() / std::max(thread->run, 0.01));
    }
    if (gpu.pids.contains(process.pid)) {
      feeders.driver_demand = std::max(feeders.driver_demand, busiest);
      for (const Runtime* runtime : runtimes_of(process)) {
        feeders.can_have_loaders |= !runtime->loader_name.empty();
        feeders.serves_requests |= runtime->serves_requests;
      }
    } else if (facts.role_of(process) == ProcessRole::loader && count_busy(process) > 0) {
      ++feeders.workers;
      feeders.worker_demand += busiest;
    } else if (facts.role_of(process) != ProcessRole::launcher && busiest > feeders.other_demand) {
      feeders.other_demand = busiest;
      feeders.busiest_other = process.pid;
    }
  }
  feeders.can_have_loaders &= !feeders.serves_requests;
  return feeders;
}

// Workers in proportion to the GPU's idle time, as far as there are cores beside the driving threads.
void ask_for_workers(Verdict& verdict, const Facts& facts, const GpuUse& gpu, int workers) {
  const int drivers = static_cast<int>(gpu.pids.size());
  const double now = std::max(1.0, 1.0 * workers / drivers);
  const int wanted = static_cast<int>(std::ceil(now * well_fed_gpu_share / gpu.busy));
  const int room = facts.budget.threads_in_permitted(facts.machine.topology) / drivers - 1;
  if (room <= now) {
    verdict.intent.manual.push_back(
        fmt::format("there are no cores left for more workers: ask for {} for each GPU, or make the "
                    "input cheaper (decode ahead of time, or on the GPU)",
                    wanted + 1));
    return;
  }
  const int count = std::min(wanted + 1, room);
  verdict.intent.use_permitted = facts.budget.threads_in_mask(facts.machine.topology) < (count + 1) * drivers;
  verdict.intent.manual.push_back(
      fmt::format("in the code, give each DataLoader num_workers={} and pin_memory=True", count));
  verdict.finding.speedup = up_to(std::min(well_fed_gpu_share / gpu.busy, count / now));
}

double mean_busy_share(const GpuUse& use) {
  double sum = 0;
  double active = 0;
  for (const GpuUsage& gpu : use.each) {
    sum += gpu.busy_share;
    active += gpu.busy_share >= least_active_gpu_share ? 1 : 0;
  }
  return sum / std::max(1.0, active);
}

Outcome check_gpu_starved(const Facts& facts) {
  if (!facts.gpu) return facts.gpu.missing();
  if (facts.active_gpu() == nullptr) return Clear{};
  GpuUse use = *facts.active_gpu();
  const Feeders feeders = find_feeders(facts, use);
  const bool workers_flat_out = feeders.workers > 0 && feeders.worker_demand >= flat_out * feeders.workers;
  // One process may use its GPUs in turn. With its loaders flat out, it more likely starves them all at once.
  if (workers_flat_out && use.pids.size() == 1) use.busy = std::min(use.busy, mean_busy_share(use));
  if (use.sets_the_pace()) return Clear{};
  // Where no thread on the host is fully busy either, the job is waiting for requests or for other nodes.
  if (!workers_flat_out && std::max(feeders.driver_demand, feeders.other_demand) < flat_out) return Clear{};
  if (!workers_flat_out && !facts.time.sampled && (feeders.serves_requests || use.pids.size() > 1)) {
    return Missing{"its GPU idles, but only samples can tell work from polling for requests or ranks: " +
                   facts.time.sampled.reason()};
  }

  Verdict verdict{
      {.severity = use.busy < starved_gpu_share ? severity_of(well_fed_gpu_share / use.busy) : Severity::note,
       .evidence = {{"gpu_busy_share", use.busy},
                    {"gpu_memory_busy_share", use.memory_busy},
                    {"workers", 1.0 * feeders.workers}}}};
  std::string cause;
  if (workers_flat_out) {
    cause = fmt::format("its {} cannot keep up", counted(feeders.workers, "loader worker"));
    ask_for_workers(verdict, facts, use, feeders.workers);
  } else if (feeders.other_demand >= flat_out) {
    cause = fmt::format("process {}, which works for it, runs flat out", feeders.busiest_other);
    verdict.intent.manual.emplace_back("spread that process's work over more processes, or make it cheaper");
  } else if (feeders.workers == 0 && feeders.can_have_loaders && use.memory_busy >= 0.15 * use.busy) {
    cause = "the thread that drives it also prepares the input";
    ask_for_workers(verdict, facts, use, 0);
    verdict.intent.manual.emplace_back(
        "if that thread loads no data, its time goes on launching kernels: use larger batches or CUDA graphs");
  } else {
    cause = "one thread cannot launch its tiny kernels fast enough";
    verdict.intent.manual.emplace_back(
        "launch fewer, larger kernels: larger batches, CUDA graphs, or torch.compile(mode=\"reduce-overhead\")");
    verdict.finding.speedup = around(well_fed_gpu_share / use.busy);
  }
  verdict.finding.message = fmt::format("its GPU idles {:.0f}% of the time, because {}", 100 * (1 - use.busy), cause);
  verdict.finding.details.push_back(
      fmt::format("the GPU's memory is busy {:.0f}% of the time, and the host uses {:.1f} of {:.3g} CPUs",
                  100 * use.memory_busy, facts.run, facts.budget.cpus()));
  return verdict;
}

}  // namespace

Rule gpu_starved_rule() {
  return {
      .text =
          {.rule = "gpu-starved",
           .summary = "The GPU idles because the host cannot feed it",
           .detects =
               "The job's GPU is busy under 65% of the time (a note up to 80%), while its loader workers, or the "
               "thread that drives the GPU, run flat out. If oversubscription, a quota, pinning, a neighbour or a "
               "disk is the cause, that finding is given instead, with the idle GPU as evidence.",
           .cost = "The most expensive part of the machine waits for the cheapest.",
           .fine =
               "A server between requests, and a job that only holds a GPU while it works on the CPU. Shared GPUs and "
               "MIG are not checked.",
           .fix =
               "More loader workers, as far as there are cores for them. For launch overhead, larger batches or CUDA "
               "graphs.",
           .gain =
               "At most what a fed GPU gives, 0.92 over its busy share, and no more than the ratio of the workers."},
      .check = check_gpu_starved,
      .with_gpu = WithGpu::always,
      .blames = Blame::work,
      .is_last_resort = true};
}

}  // namespace threadfit
