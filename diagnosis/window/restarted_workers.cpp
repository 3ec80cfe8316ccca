#include "diagnosis/window/restarted_workers.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "model/tables/runtimes.hpp"

namespace threadfit {
namespace {

constexpr double least_ended_cpus = 0.1;

// Workers that followed one another, the latest last.
using Succession = std::vector<const ProcessWindow*>;

// A shell that runs one program after another has no pool.
bool may_have_a_pool(const ProcessWindow& parent) {
  const auto is_job = [](const Runtime& runtime) { return runtime.is_interpreter || runtime.kind != Kind::support; };
  return parent.inspection && has_runtime(*parent.inspection, is_job) && parent.unseen_run >= least_ended_cpus / 10;
}

std::vector<Succession> find_successions(const WorkloadWindow& workload, const ProcessWindow& parent) {
  Succession passing;
  double ended_run = parent.unseen_run;
  for (const auto& child : workload.processes) {
    if (child.parent != parent.pid || (child.first_snapshot == 0 && child.thread_count > 0)) continue;
    passing.push_back(&child);
    ended_run += child.thread_count == 0 ? child.run : 0;
  }
  std::ranges::stable_sort(passing, {}, &ProcessWindow::first_snapshot);
  if (passing.empty() || passing.back()->first_snapshot == 0 || ended_run < least_ended_cpus) return {};
  std::vector<Succession> successions;
  for (const ProcessWindow* worker : passing) {
    const auto vacant = std::ranges::find_if(
        successions, [&](const Succession& each) { return each.back()->last_snapshot < worker->first_snapshot; });
    (vacant != successions.end() ? *vacant : successions.emplace_back()).push_back(worker);
  }
  return successions;
}

// Each worker's main thread is added to the first, its oldest helper to the second, and so on.
void add_threads(ProcessWindow& joined, const ProcessWindow& worker) {
  for (std::size_t i = 0; i < worker.threads.size(); ++i) {
    const ThreadWindow& thread = worker.threads[i];
    if (i == joined.threads.size()) joined.threads.push_back({.tid = i == 0 ? joined.pid : thread.tid});
    ThreadWindow& sum = joined.threads[i];
    for (const auto rate : {&ThreadWindow::run, &ThreadWindow::queued, &ThreadWindow::system, &ThreadWindow::runnable,
                            &ThreadWindow::blocked, &ThreadWindow::timeslices_per_second}) {
      sum.*rate += thread.*rate;
    }
    sum.last_cpu = thread.last_cpu;
    sum.affinity = thread.affinity;
  }
}

ProcessWindow join(const Succession& workers, const ProcessWindow& parent) {
  const ProcessWindow& latest = *workers.back();
  ProcessWindow joined{.pid = latest.pid,
                       .parent = parent.pid,
                       .comm = latest.comm,
                       .cgroup = parent.cgroup,
                       .is_restarted = true,
                       .affinity = latest.affinity,
                       .inspection = latest.comm == parent.comm ? parent.inspection : nullptr};
  for (const ProcessWindow* worker : workers) {
    for (const auto rate : {&ProcessWindow::run, &ProcessWindow::system, &ProcessWindow::minor_faults_per_second,
                            &ProcessWindow::major_faults_per_second}) {
      joined.*rate += worker->*rate;
    }
    joined.thread_count =
        std::max({joined.thread_count, worker->thread_count, static_cast<int>(worker->threads.size())});
    if (worker->comm != parent.comm) joined.comm = worker->comm;
    // One that was inspected as it began may not have loaded its libraries yet.
    const auto libraries = [](const auto& seen) { return seen && seen->runtimes ? seen->runtimes->size() : 0; };
    if (libraries(worker->inspection) >= libraries(joined.inspection)) joined.inspection = worker->inspection;
    add_threads(joined, *worker);
  }
  return joined;
}

// What was not seen is taken to be like what was.
void scale_to(ProcessWindow& joined, double run) {
  constexpr double least_seen = 1e-6;
  const double factor = run / std::max(joined.run, least_seen);
  joined.system = std::min(run, joined.system * factor);
  joined.minor_faults_per_second *= factor;
  joined.run = run;
  if (joined.threads.empty()) joined.threads.push_back({.tid = joined.pid, .run = 1, .affinity = joined.affinity});
  joined.thread_count = std::max(1, joined.thread_count);
  double seen = least_seen;
  for (const auto& thread : joined.threads) seen += thread.run;
  for (auto& thread : joined.threads) {
    thread.run = std::min(1.0, thread.run * run / seen);
    thread.queued = std::min(1 - thread.run, thread.queued * run / seen);
    thread.timeslices_per_second *= run / seen;
  }
}

// Gives the samples of each worker, even one that no snapshot saw, to one of the joined processes.
void move_samples(Profile& profile, std::span<const ProcessWindow> joined, std::map<int, std::size_t> places,
                  const std::set<int>& staying) {
  std::map<int, std::set<int>> tids;
  for (const SampleSite& site : profile.sites) {
    const bool is_unseen = site.started_by == joined.front().parent && !staying.contains(site.pid);
    if (is_unseen) places.try_emplace(site.pid, places.size() % joined.size());
    if (places.contains(site.pid)) tids[site.pid].insert({site.pid, site.tid});
  }
  for (SampleSite& site : profile.sites) {
    if (!places.contains(site.pid)) continue;
    const ProcessWindow& process = joined[places[site.pid]];
    const auto position = std::distance(tids[site.pid].begin(), tids[site.pid].find(site.tid));
    site.tid = process.threads[std::min(position, std::ssize(process.threads) - 1)].tid;
    site.pid = process.pid;
  }
  for (Caller& caller : profile.callers) {
    if (places.contains(caller.pid)) caller.pid = joined[places[caller.pid]].pid;
  }
}

// Workers that live for milliseconds slip between all the snapshots, and show only in the samples.
std::vector<ProcessWindow> find_unseen_workers(const WorkloadWindow& workload, const ProcessWindow& parent) {
  if (!workload.profile || parent.unseen_run < least_ended_cpus) return {};
  std::set<int> pids;
  bool runs_its_code = false;  // or else another program, such as a shell
  for (const SampleSite& site : (*workload.profile)->sites) {
    if (site.started_by != parent.pid || std::ranges::contains(workload.processes, site.pid, &ProcessWindow::pid))
      continue;
    runs_its_code |= parent.inspection->find(site.runtime) != nullptr;
    if (std::ssize(pids) < std::lround(std::ceil(parent.unseen_run))) pids.insert(site.pid);
  }
  std::vector<ProcessWindow> workers;
  for (const int pid : pids) {
    const ProcessWindow unseen{.pid = pid, .comm = runs_its_code ? parent.comm : "", .affinity = parent.affinity};
    workers.push_back(join({&unseen}, parent));
  }
  return workers;
}

void fold_children(WorkloadWindow& workload, const ProcessWindow& parent) {
  std::vector<ProcessWindow> joined;
  std::map<int, std::size_t> places;
  double replaced = 0;  // a worker that renames itself as it starts looks as if it had called exec
  double seen = 0;
  for (const Succession& workers : find_successions(workload, parent)) {
    for (const ProcessWindow* worker : workers) {
      places[worker->pid] = joined.size();
      replaced += worker->replaced_run;
      seen += worker->run;
    }
    joined.push_back(join(workers, parent));
  }
  if (joined.empty()) joined = find_unseen_workers(workload, parent);
  if (joined.empty()) return;
  const double unseen = parent.unseen_run + replaced;
  for (auto& process : joined)
    scale_to(process, process.run + unseen * (seen > 0 ? process.run / seen : 1.0 / std::ssize(joined)));
  workload.unseen_run = std::max(0.0, workload.unseen_run - parent.unseen_run);
  workload.replaced_run = std::max(0.0, workload.replaced_run - replaced);
  std::erase_if(workload.processes, [&](const ProcessWindow& process) { return places.contains(process.pid); });
  if (workload.profile) {
    std::set<int> staying;
    for (const auto& process : workload.processes) staying.insert(process.pid);
    Profile profile = **workload.profile;
    move_samples(profile, joined, places, staying);
    workload.profile = std::make_shared<const Profile>(std::move(profile));
  }
  std::ranges::move(joined, std::back_inserter(workload.processes));
}

}  // namespace

void fold_restarted_workers(WorkloadWindow& workload) {
  std::vector<ProcessWindow> parents;
  std::ranges::copy_if(workload.processes, std::back_inserter(parents), [](const ProcessWindow& process) {
    return process.first_snapshot == 0 && process.thread_count > 0 && may_have_a_pool(process);
  });
  for (const ProcessWindow& parent : parents) fold_children(workload, parent);
}

}  // namespace threadfit
