#include "monitor/sweep/sweeper.hpp"

#include <algorithm>

namespace threadfit {
namespace {

// The last sweep's processes. A sorted vector, as a map's nodes are costly for thousands.
class Earlier {
 public:
  explicit Earlier(const Snapshot* previous) {
    if (previous == nullptr) return;
    for (const auto& workload : previous->workloads) {
      for (const auto& process : workload.processes) rows_.emplace_back(process.id, &process);
    }
    std::ranges::sort(rows_);
  }

  const ProcessSample* find(TaskId id) const {
    const auto row = std::ranges::lower_bound(rows_, id, {}, &Row::first);
    return row != rows_.end() && row->first == id ? row->second : nullptr;
  }

 private:
  using Row = std::pair<TaskId, const ProcessSample*>;
  std::vector<Row> rows_;
};

// Everything but the threads.
ProcessSample start_sample(const ProcessEntry& entry, const ProcessSample* before) {
  const bool unchanged = before != nullptr && !entry.reread;
  ProcessSample process = entry;
  process.shared_bytes = unchanged ? before->shared_bytes : read_shared_bytes(entry.id.id);
  process.disk_bytes = unchanged ? before->disk_bytes : read_disk_bytes(entry.id.id);
  return process;
}

}  // namespace

void Sweeper::set_online(CpuSet online) {
  online_ = std::move(online);
  if (iterator_) iterator_ = TaskIterator::load(online_);
}

void Sweeper::use_bpf(bool wanted) {
  if (!wanted) {
    iterator_ = Missing{"it is switched off, so threads are read from /proc"};
  } else if (!iterator_) {
    iterator_ = TaskIterator::load(online_);
  }
}

bool Sweeper::update_by_bpf(const Snapshot& previous) {
  read_by_bpf_.assign(asked_pids_.size(), {});
  for (const auto& workload : previous.workloads) {
    for (const auto& process : workload.processes) {
      const auto asked = std::ranges::lower_bound(asked_pids_, process.id.id);
      if (asked == asked_pids_.end() || *asked != process.id.id) return false;
      ProcessSample& read = read_by_bpf_[asked - asked_pids_.begin()];
      read.cpu_ns = process.cpu_ns;
      read.affinities = process.affinities;
      read.threads = process.threads;
    }
  }
  return iterator_->update(read_by_bpf_);
}

std::vector<KnownClock> Sweeper::read_ahead(const Snapshot* previous) {
  if (!iterator_ || previous == nullptr || !update_by_bpf(*previous)) {
    read_by_bpf_.clear();
    if (iterator_) read_by_bpf_ = iterator_->read_threads(asked_pids_);
  }
  std::vector<KnownClock> clocks;
  for (std::size_t i = 0; i < read_by_bpf_.size(); ++i) {
    if (read_by_bpf_[i].cpu_ns > 0) clocks.push_back({asked_pids_[i], read_by_bpf_[i].cpu_ns});
  }
  return clocks;
}

bool Sweeper::take_from_bpf(ProcessSample& process) {
  const auto asked = std::ranges::lower_bound(asked_pids_, process.id.id);
  if (read_by_bpf_.empty() || asked == asked_pids_.end() || *asked != process.id.id) return false;
  ProcessSample& read = read_by_bpf_[asked - asked_pids_.begin()];
  process.affinities = std::move(read.affinities);
  process.threads = std::move(read.threads);
  if (read.cpu_ns > 0) process.cpu_ns = read.cpu_ns;
  return !process.threads.empty();
}

// A few newcomers cost less through /proc than another pass over every task of the host.
void Sweeper::read_threads(std::span<const Unread> unread, const std::vector<int>& all_pids) {
  const bool has_read_ahead = !read_by_bpf_.empty();
  asked_pids_ = all_pids;
  read_by_bpf_.clear();
  if (iterator_ && !has_read_ahead) read_by_bpf_ = iterator_->read_threads(asked_pids_);
  for (const auto& [process, before] : unread) {
    if (!take_from_bpf(*process)) procfs_[process->id].read(*process, before);
  }
  read_by_bpf_.clear();
}

std::vector<WorkloadSample> Sweeper::sweep(const ProcessTable& table, std::span<const ProcessGroup> groups,
                                           const Snapshot* previous) {
  const Earlier earlier(previous);
  std::erase_if(procfs_, [&](const auto& row) { return earlier.find(row.first) == nullptr; });
  std::vector<WorkloadSample> workloads;
  workloads.reserve(groups.size());
  std::vector<int> pids;
  std::vector<Unread> unread;
  for (const auto& group : groups) {
    auto& processes = workloads.emplace_back(WorkloadSample{group.id, group.name}).processes;
    processes.reserve(group.pids.size());  // so that the pointers stay good
    for (const int pid : group.pids) {
      const auto& entry = table.at(pid);
      const auto* before = earlier.find(entry.id);
      auto& process = processes.emplace_back(start_sample(entry, before));
      pids.push_back(pid);
      if (take_from_bpf(process)) continue;
      // Its clock shows whether any thread has run.
      if (before != nullptr && before->cpu_ns == entry.cpu_ns) {
        process.affinities = before->affinities;
        process.threads = before->threads;
      }
      if (process.threads.empty()) unread.push_back({&process, before});
    }
  }

  std::ranges::sort(pids);
  read_threads(unread, pids);

  // A process that exits mid-read is routine.
  for (auto& workload : workloads)
    std::erase_if(workload.processes, [](const auto& process) { return process.threads.empty(); });
  std::erase_if(workloads, [](const WorkloadSample& workload) { return workload.processes.empty(); });
  return workloads;
}

}  // namespace threadfit
