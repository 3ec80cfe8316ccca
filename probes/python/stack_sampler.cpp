#include "probes/python/stack_sampler.hpp"

#include <algorithm>
#include <array>

#include "probes/clock.hpp"
#include "probes/processes/procfs.hpp"

namespace threadfit::python {
namespace {

// These bound a round's time. Processes that are left out have their turn in the next.
constexpr int most_running_processes = 24;
constexpr int most_searches = 4;

// A young process is about to call exec or load libpython, and an old one seldom does.
constexpr double longest_between_checks_seconds = 0.25;
constexpr double longest_between_searches_seconds = 5;

}  // namespace

void StackSampler::restart() {
  restarted_at_ = seconds_since_boot();
  strangers_.clear();
  for (auto& [pid, process] : processes_) process.needs_restart = true;
}

void StackSampler::watch(const std::map<TaskId, TaskId>& workloads) {
  // One that has begun since the restart may be too new for the caller to know.
  std::erase_if(processes_,
                [&](const auto& row) { return row.second.needs_restart && !workloads.contains(row.second.id); });
  for (const auto& [id, workload] : workloads) {
    Process& process = processes_[id.id];
    if (process.id != id) process = {.id = id};
    process.workload = workload;
  }
}

// An older child that we were not told to watch belongs to another workload.
void StackSampler::adopt(int pid, TaskId workload) {
  constexpr double start_time_error_seconds = 0.01;
  if (processes_.contains(pid) || strangers_.contains(pid)) return;
  std::array<char, 1024> buffer;
  const auto stat = parse_stat(read_short_file(proc_, std::to_string(pid) + "/stat", buffer));
  if (!stat) return;
  if (start_seconds(stat->id) + start_time_error_seconds < restarted_at_) {
    strangers_.insert(pid);
  } else {
    processes_[pid] = {.id = stat->id, .workload = workload};
  }
}

// Gives the process a sampler if it runs Python. True if that took a search.
bool StackSampler::check_program(Process& process, double now) {
  const int pid = process.id.id;
  const auto auxv = read_file(process_path(pid, "auxv"));
  if (!auxv && (errno == EACCES || errno == EPERM)) process.unread = explain_denied("stacks", errno).reason;
  const std::string current = auxv ? *auxv : "";
  if (const bool is_first_check = process.check_at == 0; is_first_check || current != process.auxv) {
    process.auxv = current;
    process.program_since = is_first_check ? std::min(now, start_seconds(process.id)) : now;
    process.search_at = now;
    process.sampler.reset();
  }
  const double age = now - process.program_since;
  process.check_at = now + std::min(age / 2, longest_between_checks_seconds);
  if (process.sampler || current.empty() || now < process.search_at) return false;

  process.search_at = now + std::min(age, longest_between_searches_seconds);
  const auto codes = finder_.find(pid, current);
  process.unread = codes ? "" : codes.reason();
  if (codes && *codes) {
    const auto add_class = [this, pid](const std::string& file, int first_line, const std::string& name) {
      return class_names_.add_class(pid, file, first_line, name);
    };
    process.sampler.emplace(pid, StackReader(memory_of(pid), *codes, add_class));
    process.needs_restart = true;
  }
  return true;
}

bool StackSampler::has_interpreters() const {
  return std::ranges::any_of(processes_, [](const auto& row) { return static_cast<bool>(row.second.sampler); });
}

std::map<TaskId, Round> StackSampler::take_round() {
  if (!proc_) proc_ = open_directory("/proc");
  std::map<TaskId, Round> rounds;
  int running = 0;
  int searches = 0;
  for (auto left = processes_.size(); left > 0 && running < most_running_processes; --left) {
    auto next = processes_.upper_bound(last_pid_);
    if (next == processes_.end()) next = processes_.begin();
    Process& process = next->second;
    reading_ = last_pid_ = next->first;
    const auto cpu_ns = process_cpu_ns(last_pid_);
    if (!cpu_ns) {
      processes_.erase(next);
      continue;
    }
    const double now = seconds_since_boot();
    if (now >= process.check_at && *cpu_ns != process.checked_at_ns && searches < most_searches) {
      searches += check_program(process, now) ? 1 : 0;
      process.checked_at_ns = *cpu_ns;
    }
    Round& round = rounds[process.workload];
    if (!process.unread.empty()) round.unread = process.unread;
    const bool restarts = std::exchange(process.needs_restart, false);
    if (!process.sampler) continue;
    if (restarts) process.sampler->restart(proc_);
    std::vector<int> children;
    const auto earlier_samples = round.samples.size();
    running += process.sampler->sample(proc_, *cpu_ns, round.samples, children) ? 1 : 0;
    for (StackSample& sample : std::span(round.samples).subspan(earlier_samples)) {
      if (sample.kind == StackSample::Kind::running && !sample.holds_gil && !sample.stack->empty())
        sample.multiplies = product_lines_.contains(sample.pid, sample.stack->front());
    }
    for (const int child : children) adopt(child, process.workload);
  }
  reading_ = 0;
  return rounds;
}

}  // namespace threadfit::python
