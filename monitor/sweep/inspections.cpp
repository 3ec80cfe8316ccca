#include "monitor/sweep/inspections.hpp"

#include <algorithm>

#include "diagnosis/workloads/workloads.hpp"
#include "model/tables/runtimes.hpp"
#include "probes/clock.hpp"
#include "probes/inspection/inspector.hpp"

namespace threadfit {
namespace {

// Reading a process's maps delays its own mmap calls, so even one that keeps changing is left alone in between.
constexpr long sweeps_between_inspections = 4;
constexpr long sweeps_until_stale = 30;  // pools are resized, and pages move, without a trace in the counters
constexpr std::size_t max_pending = 4096;
constexpr std::uint64_t notable_work_ns = 20'000'000;
constexpr std::uint64_t least_framework_bytes = 1 << 20;

// A program loads its libraries as it starts, and an interpreter at any time. On a crowded CPU or a slow mount a start
// can take any time at all, but little of that is CPU time.
bool may_become_ml(const ProcessEntry& process, std::uint64_t cpu_ns_at_inspection) {
  constexpr double start_up_seconds = 10;
  constexpr std::uint64_t start_up_cpu_ns = 1'000'000'000;
  constexpr double least_gap_seconds = 0.5;
  const Inspection& last = *process.inspection;
  if (is_ml_process(process) || seconds_since_boot() < last.taken_at + least_gap_seconds) return false;
  return last.taken_at < start_seconds(process.id) + start_up_seconds || cpu_ns_at_inspection < start_up_cpu_ns ||
         has_runtime(last, &Runtime::is_interpreter);
}

ProcessEntry* find_process(ProcessTable& table, TaskId id) {
  const auto found = table.find(id.id);
  return found != table.end() && found->second.id == id ? &found->second : nullptr;
}

}  // namespace

bool Inspections::is_due(const ProcessEntry& process) const {
  const auto found = seen_.find(process.id);
  if (!process.inspection || found == seen_.end()) return true;
  const Seen& seen = found->second;
  const bool remapped = seen.virtual_bytes != process.virtual_bytes;
  // A sleeper that a sweep happens to find runnable counts as busy, but has not done anything.
  const bool has_woken = process.busy && !seen.busy && (remapped || process.cpu_ns > seen.cpu_ns + notable_work_ns);
  if (seen.comm != process.comm || has_woken || (process.is_stuck && !seen.is_stuck)) return true;
  const bool has_grown = process.virtual_bytes > seen.most_virtual_bytes + least_framework_bytes;
  if (has_grown && may_become_ml(process, seen.cpu_ns)) return true;
  return repeats_allowed_ && sweep_ - seen.sweep >= (remapped ? sweeps_between_inspections : sweeps_until_stale);
}

void Inspections::want(const ProcessEntry& process) {
  if (process.kernel_thread || pending_.contains(process.id) || pending_.size() >= max_pending) return;
  if (!is_due(process)) return;
  Seen& seen = seen_[process.id];
  // After an exec, the size of the program before says nothing.
  if (!process.inspection || seen.comm != process.comm) seen.most_virtual_bytes = 0;
  seen = {.comm = process.comm,
          .virtual_bytes = process.virtual_bytes,
          .most_virtual_bytes = std::max(seen.most_virtual_bytes, process.virtual_bytes),
          .cpu_ns = process.cpu_ns,
          .sweep = sweep_,
          .busy = process.busy,
          .is_stuck = process.is_stuck};
  const bool locate = several_nodes_ && process.busy;
  const auto inspect = [pid = process.id.id, comm = process.comm, locate] {
    return inspect_process(pid, comm, locate);
  };
  pending_[process.id] = {process.execs, background_.submit(inspect)};
}

void Inspections::collect(ProcessTable& table, double wait_seconds) {
  ++sweep_;
  store_finished(table, wait_seconds);
  // A pass over all of them is costly, and those of processes that have ended do no harm for a while.
  if (sweep_ % sweeps_between_inspections != 0) return;
  std::erase_if(seen_, [&](const auto& row) { return find_process(table, row.first) == nullptr; });
}

void Inspections::store_finished(ProcessTable& table, double wait_seconds) {
  const double deadline = seconds_since_boot() + wait_seconds;
  for (auto job = pending_.begin(); job != pending_.end();) {
    auto& [id, pending] = *job;
    while (seconds_since_boot() < deadline && !is_ready(pending.result, 0.02)) background_.keep_moving();
    if (!is_ready(pending.result)) {
      ++job;
      continue;
    }
    auto* process = find_process(table, id);
    auto inspection = take(pending.result);
    if (process != nullptr && process->execs == pending.execs && inspection) {
      process->inspection = std::make_shared<Inspection>(std::move(*inspection));
    }
    job = pending_.erase(job);
  }
  background_.keep_moving();
}

}  // namespace threadfit
