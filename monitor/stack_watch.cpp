#include "monitor/stack_watch.hpp"

#include <filesystem>
#include <mutex>
#include <random>

#include "model/text.hpp"
#include "monitor/line_tally.hpp"
#include "monitor/stack_pace.hpp"
#include "probes/clock.hpp"
#include "probes/processes/threads.hpp"

namespace threadfit {
namespace {

constexpr double stop_wait_seconds = 0.5;  // a round takes milliseconds, unless a read hangs

constexpr double least_spare_cpus = 0.5;

// Of the CPUs on which we may run, since boot.
double idle_seconds(const Snapshot& snapshot) {
  if (!snapshot.cpus) return 0;
  const CpuSet ours = read_affinity(0);
  double seconds = 0;
  for (const CpuTimes& cpu : *snapshot.cpus)
    seconds += ours.contains(cpu.cpu) ? static_cast<double>(cpu.idle_ns + cpu.iowait_ns) / 1e9 : 0;
  return seconds;
}

std::string folder_of(int pid) {
  std::error_code gone;
  return printable(std::filesystem::read_symlink(process_path(pid, "cwd"), gone).string());
}

}  // namespace

struct StackWatch::Reader {
  python::StackSampler sampler;
  StackPace pace;
};

struct StackWatch::Observation {
  double started_at = 0;
  double idle_seconds_at_start = 0;
  std::map<TaskId, std::string> folders;
  std::stop_source stop;

  std::mutex mutex;                              // for the rest, which the sampling thread uses too
  std::optional<std::map<TaskId, TaskId>> news;  // the processes to watch, with their workloads
  bool has_spare_cpu = false;
  std::map<TaskId, LineTally> tallies;
};

StackWatch::~StackWatch() {
  if (observation_) observation_->stop.request_stop();
}

void StackWatch::sample(Reader& reader, Observation& observation, double end) {
  // At even intervals we could fall into step with a loop of the job.
  std::minstd_rand random;
  std::uniform_real_distribution jitter(0.5, 1.5);
  const auto stop = observation.stop.get_token();
  reader.sampler.restart();
  for (double spent = thread_cpu_seconds(); !stop.stop_requested() && seconds_since_boot() < end;) {
    std::unique_lock lock(observation.mutex);
    if (const auto news = std::exchange(observation.news, std::nullopt)) reader.sampler.watch(*news);
    lock.unlock();
    const auto rounds = reader.sampler.take_round();
    lock.lock();
    for (const auto& [workload, round] : rounds) observation.tallies[workload].add(round);
    const bool has_spare = observation.has_spare_cpu;
    lock.unlock();
    const double now = seconds_since_boot();
    const double before = std::exchange(spent, thread_cpu_seconds());
    // Without Python there is only a start of it to look out for.
    constexpr double longest_search_pause = 0.1;
    const double pause = jitter(random) * reader.pace.seconds_after(now, spent - before, has_spare);
    const double search_pause = std::min(longest_search_pause, (now - observation.started_at) / 2);
    sleep_until(now + (reader.sampler.has_interpreters() ? pause : std::max(pause, search_pause)), stop);
  }
}

void StackWatch::start(const Snapshot& snapshot, double end) {
  if (observation_) observation_->stop.request_stop();
  // A reader is not shared with a job that may still be using it.
  if (!reader_ || sampling_.valid()) reader_ = std::make_shared<Reader>();
  std::erase_if(hung_, [](const auto& row) { return is_ready(row.second); });
  observation_ = std::make_shared<Observation>();
  observation_->started_at = snapshot.time;
  observation_->idle_seconds_at_start = idle_seconds(snapshot);
  follow(snapshot);
  sampling_ = background_.submit([reader = reader_, observation = observation_, end] {
    sample(*reader, *observation, end);
    return true;
  });
}

void StackWatch::follow(const Snapshot& snapshot) {
  std::map<TaskId, TaskId> workloads;
  for (const auto& workload : snapshot.workloads) {
    if (!observation_->folders.contains(workload.id)) observation_->folders[workload.id] = folder_of(workload.id.id);
    for (const auto& process : workload.processes) {
      if (!hung_.contains(process.id.id)) workloads[process.id] = workload.id;
    }
  }
  const double idle = idle_seconds(snapshot) - observation_->idle_seconds_at_start;
  const bool has_spare = idle > least_spare_cpus * (snapshot.time - observation_->started_at);
  const std::scoped_lock lock(observation_->mutex);
  observation_->news = std::move(workloads);
  observation_->has_spare_cpu = has_spare;
}

std::map<TaskId, LineTimeline> StackWatch::finish(Snapshot& snapshot) {
  observation_->stop.request_stop();
  background_.keep_moving();
  Reading<bool> outcome = true;
  if (is_ready(sampling_, stop_wait_seconds)) {
    outcome = take(sampling_);
  } else {
    if (reader_->sampler.reading() == 0)
      outcome = Missing{"the thread that reads stacks could not start or got no CPU"};
    hung_[reader_->sampler.reading()] = std::move(sampling_);
    reader_.reset();
  }

  const std::scoped_lock lock(observation_->mutex);
  std::map<TaskId, LineTimeline> timelines;
  for (auto& workload : snapshot.workloads) {
    const auto hangs = [&](const ProcessSample& process) { return hung_.contains(process.id.id); };
    const LineTally& tally = observation_->tallies[workload.id];
    Stacks stacks = tally.stacks();
    stacks.folder = observation_->folders[workload.id];
    if (!outcome) stacks.unread = outcome.reason();
    if (std::ranges::any_of(workload.processes, hangs))
      stacks.unread = "reading its memory hangs, as on a network mount that does not answer";
    workload.stacks = std::make_shared<const Stacks>(std::move(stacks));
    timelines.emplace(workload.id, tally.timeline());
  }
  return timelines;
}

}  // namespace threadfit
