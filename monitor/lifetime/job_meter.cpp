#include "monitor/lifetime/job_meter.hpp"

#include <algorithm>
#include <cmath>

#include "diagnosis/window/memory.hpp"
#include "diagnosis/window/step.hpp"

namespace threadfit {
namespace {

constexpr int deepest_family = 64;                            // a table read over time can hold a cycle of reused ids
constexpr double smoothing_seconds = 3;                       // sweeps can be too close together to give a rate each
constexpr double rounding_seconds = 10 * clock_tick_seconds;  // children's times are rounded, and clocks lag a tick

double seconds_of(std::uint64_t ns) {
  return static_cast<double>(ns) / 1e9;
}

void smooth(double& rate, double amount, double seconds) {
  if (seconds > 0) rate += (amount - rate * seconds) / std::max(seconds, smoothing_seconds);
}

// Takes as much of `amount` as it can off `credit`, and returns the rest.
double less_credit(double amount, double& credit) {
  const double used = std::min(amount, credit);
  credit -= used;
  return amount - used;
}

// Null if the process has been reaped.
const ProcessEntry* find_entry(const ProcessTable& table, TaskId id) {
  const auto found = table.find(id.id);
  return found != table.end() && found->second.id == id ? &found->second : nullptr;
}

}  // namespace

JobMeter::Process* JobMeter::parent_of(const Process& process) {
  const auto found = processes_.find(process.parent);
  return found != processes_.end() ? &found->second : nullptr;
}

void JobMeter::count(Process& process, const ProcessSample& sample, double now) {
  const double own = std::max(0.0, seconds_of(sample.cpu_ns) - process.own);
  const double reaped = std::max(0.0, seconds_of(sample.reaped_ns) - process.reaped);
  const double added = own + less_credit(less_credit(reaped, process.overdue), process.prepaid);
  process.own += own;
  process.reaped += reaped;
  // A child can go just after its parent was read, so its time may come one sweep late. If it does not come then, it
  // never will: the parent ignores SIGCHLD, or the child was an orphan.
  process.overdue = std::exchange(process.prepaid, 0);
  process.parent = sample.parent;
  if (std::exchange(process.was_counted, true)) {
    smooth(process.cpus, added, now - process.seen_at);
  } else {
    process.cpus = added / std::max(clock_tick_seconds, now - start_seconds(sample.id));
  }
  process.seen_at = now;
  uses_[*process.job].cpu_seconds += added;
}

void JobMeter::count_workload(const WorkloadSample& workload, double now, double last_search_at) {
  const auto [row, is_new] = uses_.try_emplace(workload.id, MeteredUse{.began_at = start_seconds(workload.id)});
  MeteredUse& use = row->second;
  for (const auto& sample : workload.processes) {
    Process& process = processes_[sample.id.id];
    // What it did as part of another workload, or before an exec, stays with that one.
    if (is_new && process.was_counted) use.began_at = std::max(use.began_at, process.seen_at);
    process.id = sample.id;
    process.job = workload.id;
    process.reaper.reset();
    count(process, sample, now);
  }
  if (is_new) use.watched_from = std::max(use.began_at, last_search_at);
  use.until = now;
  use.peak_memory_bytes = std::max(use.peak_memory_bytes, memory_of(workload));
}

// Processes that are no longer in a workload, but still on the host: zombies, orphans, and those that called exec.
void JobMeter::count_leavers(const ProcessTable& table, const std::map<TaskId, Exit>& exits, double now) {
  for (auto& [pid, process] : processes_) {
    if (!process.job || process.seen_at == now) continue;
    const ProcessEntry& entry = table.at(pid);
    if (const auto use = uses_.find(*process.job); use != uses_.end() && !process.is_zombie) {
      count(process, entry, now);
      const auto exit = exits.find(process.id);
      use->second.until = std::max(use->second.until, exit != exits.end() ? std::min(now, exit->second.time) : now);
    }
    process.parent = entry.parent;
    process.is_zombie = entry.state == 'Z';
    if (!process.is_zombie) process.job.reset();
  }
}

// The time of each process that has gone passes to its nearest ancestor that has not.
std::vector<JobMeter::Branch> JobMeter::pass_on_time(const std::vector<const Process*>& gone,
                                                     const ProcessTable& table) {
  std::map<TaskId, Branch> branches;
  for (const Process* process : gone) {
    const Process* top = process;
    Process* heir = parent_of(*process);
    for (int depth = 0; depth < deepest_family && heir != nullptr && find_entry(table, heir->id) == nullptr; ++depth) {
      if (heir->job) top = heir;
      heir = parent_of(*heir);
    }
    const double counted = process->own + process->reaped + process->prepaid + process->overdue;
    if (heir != nullptr) heir->prepaid += counted;
    if (heir != nullptr && heir->reaper) heir->reaper->has_lost_a_job = true;
    if (!top->job || top->is_zombie || (heir != nullptr && heir->job)) continue;
    Branch& branch = branches.try_emplace(top->id, Branch{top}).first->second;
    branch.counted += counted;
    branch.cpus += process->cpus;
  }
  std::vector<Branch> all;
  all.reserve(branches.size());
  for (const auto& [id, branch] : branches) all.push_back(branch);
  return all;
}

// All the time of a process and its children. If it had been reaped, that is what its ancestor has gained.
std::optional<double> JobMeter::seconds_at_exit(const Process& top, const Exit& exit, double elapsed) {
  if (exit.holder == top.id) return seconds_of(exit.own_ns + exit.reaped_ns);
  double of_wrappers = 0;
  Process* ancestor = parent_of(top);
  for (std::size_t i = 1; i < longest_lineage && ancestor != nullptr && ancestor->reaper; ++i) {
    Reaper& reaper = *ancestor->reaper;
    if (ancestor->id == exit.holder) {
      const double reaped = seconds_of(exit.reaped_ns);
      return reaped - std::exchange(reaper.reaped, reaped) - reaper.others_cpus * elapsed - of_wrappers;
    }
    of_wrappers += reaper.own + reaper.reaped;
    ancestor = parent_of(*ancestor);
  }
  return std::nullopt;
}

// Between the last sweep and an exit. Where the kernel's figure is lost, or mixed with another child's, the processes
// are taken to have kept their pace to the end.
void JobMeter::count_last_stretch(const Branch& branch, const ProcessTable& table, double now) {
  const Process& top = *branch.top;
  // Without word of the exit, its parent may still show what it used.
  Exit exit = branch.exit.value_or(Exit{now});
  if (const auto parent = table.find(top.parent); !branch.exit && parent != table.end()) {
    exit = {now, parent->second.id, parent->second.cpu_ns, parent->second.reaped_ns};
  }
  double elapsed = std::clamp(exit.time, top.seen_at, now) - top.seen_at;
  const auto total = seconds_at_exit(top, exit, elapsed);
  const double most = exit.holder == top.id ? INFINITY : elapsed * std::max(top.most_cpus, branch.cpus);
  const double rest = total.value_or(0) - branch.counted;
  const bool is_credible = total && rest > -rounding_seconds && rest < most + rounding_seconds;
  if (!branch.exit) {
    elapsed = is_credible && branch.cpus > 0 ? std::clamp(rest / branch.cpus, 0.0, elapsed) : elapsed / 2;
  }
  const double added = is_credible ? std::max(0.0, rest) : branch.cpus * elapsed;
  if (Process* parent = parent_of(top)) parent->prepaid += added;
  MeteredUse& use = uses_[*top.job];
  use.cpu_seconds += added;
  use.until = std::max(use.until, top.seen_at + elapsed);
}

void JobMeter::settle_gone(const ProcessTable& table, const std::map<TaskId, Exit>& exits, double now) {
  std::vector<const Process*> gone;
  for (const auto& [pid, process] : processes_) {
    if (find_entry(table, process.id) == nullptr) gone.push_back(&process);
  }
  auto branches = pass_on_time(gone, table);
  for (Branch& branch : branches) {
    if (const auto exit = exits.find(branch.top->id); exit != exits.end()) branch.exit = exit->second;
  }
  // Children of one parent each add to its total in turn.
  std::ranges::sort(branches, {}, [&](const Branch& branch) { return branch.exit ? branch.exit->time : now; });
  for (const Branch& branch : branches) count_last_stretch(branch, table, now);
  for (const Process* process : gone) processes_.erase(int{process->id.id});
}

void JobMeter::note_ancestor(const ProcessEntry& entry, double now) {
  Process& ancestor = processes_[entry.id.id];
  Reaper next{.read_at = now, .own = seconds_of(entry.cpu_ns), .reaped = seconds_of(entry.reaped_ns)};
  if (const auto& last = ancestor.reaper; last && last->read_at >= previous_sweep_at_) {
    next.others_cpus = last->others_cpus;
    if (!last->has_lost_a_job) smooth(next.others_cpus, std::max(0.0, next.reaped - last->reaped), now - last->read_at);
  }
  ancestor.id = entry.id;
  ancestor.parent = entry.parent;
  ancestor.reaper = next;
}

void JobMeter::follow_ancestors(const Snapshot& snapshot, const ProcessTable& table) {
  lineages_.clear();
  for (const auto& workload : snapshot.workloads) {
    for (const auto& sample : workload.processes) {
      Process& process = processes_.at(sample.id.id);
      if (const Process* parent = parent_of(process); parent != nullptr && parent->job) continue;
      CpuSet mask;
      for (const CpuSet& affinity : sample.affinities) mask |= affinity;
      process.most_cpus = mask.size();
      Lineage& lineage = lineages_.emplace_back(1, sample.id);
      for (auto entry = table.find(sample.parent); entry != table.end() && lineage.size() < longest_lineage;
           entry = table.find(entry->second.parent)) {
        lineage.push_back(entry->second.id);
        note_ancestor(entry->second, snapshot.time);
      }
    }
  }
}

void JobMeter::add(const Snapshot& snapshot, const ProcessTable& table, const std::map<TaskId, Exit>& exits,
                   double last_search_at) {
  std::erase_if(uses_, [&](const auto& row) { return !std::ranges::binary_search(listed_, row.first); });
  settle_gone(table, exits, snapshot.time);
  listed_.clear();
  for (const auto& workload : snapshot.workloads) {
    count_workload(workload, snapshot.time, last_search_at);
    listed_.push_back(workload.id);
  }
  std::ranges::sort(listed_);
  count_leavers(table, exits, snapshot.time);
  follow_ancestors(snapshot, table);
  previous_sweep_at_ = snapshot.time;
}

void JobMeter::note_peak(TaskId job, std::uint64_t bytes) {
  const auto use = uses_.find(job);
  if (use != uses_.end()) use->second.peak_memory_bytes = std::max(use->second.peak_memory_bytes, bytes);
}

}  // namespace threadfit
