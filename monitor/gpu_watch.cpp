#include "monitor/gpu_watch.hpp"

#include <utility>

#include "model/tables/runtimes.hpp"
#include "probes/gpu/nvml.hpp"

namespace threadfit {
namespace {

// Only the GPUs that a workload uses have readings.
std::set<int> pids_on_watched_gpus(const GpuBurst& burst) {
  std::set<int> pids;
  for (const auto& gpu : burst.gpus) {
    if (gpu.readings) pids.insert(gpu.pids.begin(), gpu.pids.end());
  }
  return pids;
}

}  // namespace

void GpuWatch::start(const Snapshot& snapshot, double seconds, const std::stop_token& stop) {
  std::vector<std::set<int>> jobs;
  for (const auto& workload : snapshot.workloads) {
    std::set<int> pids;
    for (const auto& process : workload.processes) {
      if (process.inspection && has_runtime(*process.inspection, &Runtime::drives_gpu)) pids.insert(process.id.id);
    }
    if (!pids.empty()) jobs.push_back(std::move(pids));
  }
  if (jobs.empty() || pending_.valid()) return;
  pending_ = background_.submit([jobs, seconds, stop] { return watch_gpus(jobs, seconds, stop); });
  pending_until_ = snapshot.time + seconds;
}

void GpuWatch::attach(Snapshot& snapshot, double wait_seconds) {
  if (pending_.valid() && is_ready(pending_, wait_seconds)) {
    const auto finished = take(pending_);
    latest_ = finished ? *finished : finished.missing();
    read_at_ = pending_until_;
    gpu_users_ = latest_ ? pids_on_watched_gpus(*latest_) : std::set<int>();
  }
  background_.keep_moving();
  snapshot.gpus = latest_;
}

void GpuWatch::expire(Snapshot& snapshot, double interval_seconds) {
  constexpr double oldest_seconds = 120;  // a GPU's load changes with each phase of a job
  if (!latest_ || age_at(snapshot.time) < std::max(oldest_seconds, 3 * interval_seconds)) return;
  latest_ = Missing{is_reading() ? "its GPU's readings are too old, as the driver does not answer"
                                 : "its GPU's readings are too old, as the probes' CPU budget is used up"};
  snapshot.gpus = latest_;
}

void GpuWatch::keep_nvml() {
  auto pids = std::exchange(gpu_users_, {});
  nvml_holder_.keep_moving();
  if (pids.empty() || (nvml_held_.valid() && !is_ready(nvml_held_))) return;
  nvml_held_ = nvml_holder_.submit([pids = std::move(pids)] { keep_nvml_while_used(pids); });
}

}  // namespace threadfit
