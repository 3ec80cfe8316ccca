#include "monitor/continuous_monitor.hpp"

#include <malloc.h>

#include <algorithm>
#include <set>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/steadiness.hpp"
#include "diagnosis/window/rest.hpp"
#include "diagnosis/window/window.hpp"
#include "probes/clock.hpp"
#include "probes/machine/topology.hpp"

namespace threadfit {
namespace {

constexpr double shortest_window_seconds = 0.5;
constexpr double longest_look_seconds = 3;     // naming the sampled code can hang on a dead mount
constexpr double inspection_wait_seconds = 2;  // for those that may show a new workload

bool contains(const Snapshot& snapshot, TaskId workload) {
  return std::ranges::contains(snapshot.workloads, workload, &WorkloadSample::id);
}

bool is_clear_fault(const WorkloadReport& window) {
  return has_faults(window.findings) && window.findings.front().confidence != Confidence::worth_a_try &&
         (window.findings.front().severity == Severity::critical || !is_in_doubt(window));
}

double boot_unix_seconds() {
  return static_cast<double>(read_clock(CLOCK_REALTIME).value_or(0)) / 1e9 - seconds_since_boot();
}

}  // namespace

ContinuousMonitor::ContinuousMonitor(Machine machine, const Settings& settings)
    : machine_(std::move(machine)), collector_(machine_.topology), last_search_at_(seconds_since_boot()) {
  configure(settings);
}

void ContinuousMonitor::configure(const Settings& settings) {
  collector_.configure(settings);
  collector_.describe_probes(machine_.probes);
  profiles_.enable(settings.sampling);
  queue_.configure(settings);
  // At short intervals windows overlap, and a streak must outlast one of them to mean anything.
  const int overlapping = static_cast<int>(shortest_window_seconds / settings.interval_seconds) + 1;
  tracker_.configure({std::max(settings.hysteresis.windows_to_raise, overlapping),
                      std::max(settings.hysteresis.windows_to_clear, overlapping)});
  judged_.clear();  // the rules may have changed
  settings_ = settings;
}

// At shorter intervals, the regular sweeps are as close a look.
bool ContinuousMonitor::looks_closely() const {
  return settings_.interval_seconds >= 2 * longest_burst_seconds;
}

// One that hangs holds up only its own workloads.
bool ContinuousMonitor::awaits_burst() const {
  return profiles_.is_sampling() && newest().time < last_burst_at_ + longest_look_seconds;
}

// Newcomers wait only for each other, and not for an earlier burst that is still naming a crowd's code.
bool ContinuousMonitor::awaits_newcomers() const {
  const auto is_sampling = [&](TaskId id) { return profiles_.is_sampling(id); };
  return awaits_burst() && std::ranges::any_of(newcomers_in_last_burst_, is_sampling);
}

// When CPUs have gone offline or come online, the topology and every mask read so far are out of date.
Snapshot ContinuousMonitor::sweep_current_cpus() {
  auto snapshot = collector_.sweep(history_.empty() ? nullptr : &newest());
  if (!snapshot.cpus) return snapshot;
  const CpuSet listed = listed_cpus(*snapshot.cpus);
  if (listed_cpus_.empty()) listed_cpus_ = listed;
  if (listed == listed_cpus_) return snapshot;
  machine_.topology = read_topology({});
  collector_.set_online(machine_.topology.all());
  listed_cpus_ = listed;
  return collector_.sweep(nullptr);
}

// Nothing after this throws, so every workload that it finds gone is reported as ended.
Snapshot ContinuousMonitor::sweep() {
  auto snapshot = sweep_current_cpus();
  const auto peaks = collector_.read_peaks();
  meter_.add(snapshot, collector_.table(), exits_.exits(), last_search_at_);
  for (const auto& [workload, bytes] : peaks) meter_.note_peak(workload, bytes);
  exits_.follow(meter_.lineages());
  profiles_.attach(snapshot, 0);
  gpus_.attach(snapshot, 0);
  gpus_.expire(snapshot, settings_.interval_seconds);
  gpus_.keep_nvml();
  if (look_) look_->add(snapshot);
  return snapshot;
}

void ContinuousMonitor::judge(std::vector<WorkloadReport> windows) {
  for (WorkloadReport& window : windows) {
    const bool is_clear = is_clear_fault(window);
    lifetimes_.judge(window);
    judged_.insert(window.id);
    tracker_.apply(window);
    queue_.note(window.id, window.usage, {newest().time, tracker_.is_unsettled(window.id), is_clear});
    latest_[window.id] = std::move(window);
  }
}

// So short a window shows what a workload is and whether it runs, but is no ground for a finding.
bool ContinuousMonitor::list_newcomers() {
  const auto is_new = [&](TaskId id) { return !latest_.contains(id); };
  if (std::ranges::none_of(newest().workloads, is_new, &WorkloadSample::id)) return false;
  auto windows = diagnose(machine_, between_, settings_.rules, is_new).workloads;
  for (WorkloadReport& window : windows) {
    window.findings.clear();
    window.plan = {};
    window.usage.wasted_cpus = 0;
    queue_.note(window.id, window.usage, {newest().time});
    latest_[window.id] = std::move(window);
  }
  return !windows.empty();
}

bool ContinuousMonitor::finish_close_look() {
  if (!look_ || look_->seconds() < longest_burst_seconds) return false;
  const auto is_sampling = [&](TaskId id) { return profiles_.is_sampling(id); };
  const bool awaits_probes = std::ranges::any_of(look_->workloads(), is_sampling) || gpus_.is_reading();
  if (awaits_probes && look_->seconds() < longest_look_seconds) return false;
  const auto is_covered = [&](TaskId id) { return look_->covers(id); };
  judge(diagnose(machine_, look_->snapshots(), settings_.rules, is_covered).workloads);
  look_.reset();
  return true;
}

void ContinuousMonitor::sample_those_due(std::span<const Snapshot> snapshots, bool is_between_sweeps) {
  const Snapshot& now = snapshots.back();
  // On a crowded node a burst on many jobs can take seconds, and a new job does not wait for it.
  const bool is_for_newcomers = queue_.has_newcomer_due(now.time, budget_, is_between_sweeps);
  const bool looks_at_newcomers = look_ && !newcomers_in_last_burst_.empty();
  if (is_for_newcomers ? looks_at_newcomers || awaits_newcomers() : look_ || awaits_burst()) return;
  auto due = queue_.take_due(now.time, budget_, is_between_sweeps);
  std::erase_if(due, [&](TaskId id) { return profiles_.is_sampling(id); });
  if (!due.empty()) {
    last_burst_at_ = now.time;
    newcomers_in_last_burst_ = is_for_newcomers ? due : std::vector<TaskId>();
  }
  for (const auto& workload : now.workloads) {
    const bool may_differ = tracker_.is_unsettled(workload.id) || queue_.is_starting(workload.id);
    if (may_differ && std::ranges::contains(due, workload.id)) collector_.reinspect(workload);
  }
  const double seconds = std::min(longest_burst_seconds, 0.7 * settings_.interval_seconds);
  profiles_.start(snapshots.front(), now, due, {.seconds = seconds, .is_hurried = is_for_newcomers});
  if (!due.empty() || (!is_between_sweeps && budget_.allows(Urgency::routine))) gpus_.start(now, seconds);
  if (!due.empty() && looks_closely()) look_.emplace(due, now);
}

// Every new process must be inspected, so that has a budget apart, and a build next door cannot stop the sampling.
void ContinuousMonitor::update_budgets() {
  constexpr double inspections_share = 0.25;
  const double cpus =
      settings_.probe_budget_cpus.value_or(default_probe_budget_cpus(machine_.topology.cpus.size(), latest_.size()));
  const double inspection = cpu_seconds_["inspection"] = collector_.inspection_cpu_seconds();
  const double sampling = cpu_seconds_["sampling"] = profiles_.cpu_seconds();
  const double gpu = cpu_seconds_["gpu"] = gpus_.cpu_seconds();
  inspection_budget_.update(newest().time, inspection, inspections_share * cpus);
  budget_.update(newest().time, sampling + gpu + cpu_seconds_["close-look"], (1 - inspections_share) * cpus);
}

void ContinuousMonitor::plan_next_step() {
  const double now = seconds_since_boot();
  const double gap = seconds_between_steps(sweep_cpu_seconds_, budget_.allows(Urgency::newcomer));
  const double soon = std::max(now, newest().time + gap);
  const auto is_listed = [&](TaskId id) { return latest_.contains(id); };
  if (look_ || !std::ranges::all_of(newest().workloads, is_listed, &WorkloadSample::id)) {
    next_step_between_ = soon;
  } else {
    next_step_between_ = awaits_newcomers() ? INFINITY : std::max(soon, queue_.next_due_at(budget_));
  }
  next_sweep_between_ = next_step_between_;
  if (collector_.awaits_candidates() && now < awaits_candidates_until_) {
    next_step_between_ = std::min(next_step_between_, now + shortest_step_seconds);
  }
  if (!looks_closely()) next_step_between_ = INFINITY;
}

// Where a workload had no busy thread and no finding, and still only rests, its last verdict stands with new rates.
std::set<TaskId> ContinuousMonitor::renew_those_at_rest() {
  constexpr int sweeps_between_full_checks = 12;  // for what its counters do not show, such as a new quota
  std::set<TaskId> renewed;
  if (++sweeps_ % sweeps_between_full_checks == 0) return renewed;
  std::map<TaskId, const WorkloadSample*> earlier;
  for (const auto& workload : history_.front().workloads) earlier.emplace(workload.id, &workload);
  for (const auto& workload : history_.back().workloads) {
    const auto last = latest_.find(workload.id);
    if (last == latest_.end() || !earlier.contains(workload.id) || !judged_.contains(workload.id)) continue;
    Usage& usage = last->second.usage;
    if (usage.busy_threads > 0 || !last->second.findings.empty() || tracker_.is_unsettled(workload.id)) continue;
    const auto rest = measure_rest(*earlier.at(workload.id), workload, history_.back().time - history_.front().time);
    if (!rest) continue;
    usage.run_cpus = rest->run_cpus;
    if (usage.wait_cpus) usage.wait_cpus = rest->wait_cpus;
    lifetimes_.judge(last->second);
    renewed.insert(workload.id);
  }
  return renewed;
}

Report ContinuousMonitor::make_report() {
  Report report = host_;
  auto before = std::exchange(latest_, {});
  report.workloads.reserve(newest().workloads.size());
  for (const auto& sample : newest().workloads) {
    auto known = before.extract(sample.id);
    if (!known) continue;
    WorkloadReport& workload = report.workloads.emplace_back(known.mapped());
    workload.name = sample.name;
    if (sample.profile)
      workload.evidence_age.samples_seconds = std::max(0.0, newest().time - (*sample.profile)->taken_at);
    if (!workload.gpus.empty()) workload.evidence_age.gpu_seconds = gpus_.age_at(newest().time);
    if (!is_worth_sampling(workload.usage)) profiles_.pass_over(sample.id);
    latest_.insert(std::move(known));
  }
  for (auto& [id, workload] : before) {
    judged_.erase(id);
    tracker_.forget(id);
    queue_.forget(id);
    report.ended.push_back(std::move(workload));
  }
  lifetimes_.fill(report, meter_.uses(), boot_unix_seconds());
  report.probe_cpu_seconds = cpu_seconds_;
  return report;
}

Report ContinuousMonitor::step() {
  const double started = thread_cpu_seconds();
  next_step_between_ = INFINITY;  // in case it throws
  collector_.allow_reinspection(inspection_budget_.allows(Urgency::routine));
  if (history_.empty()) {
    collector_.discover_afresh();  // so that each job that runs already is found whole, as the last daemon knew it
  } else {
    last_search_at_ = history_.back().time;
  }
  auto snapshot = sweep();
  const double swept = thread_cpu_seconds();
  between_.clear();
  history_.push_back(std::move(snapshot));
  while (history_.size() > 2 && history_.back().time - history_[1].time >= 0.9 * shortest_window_seconds) {
    history_.erase(history_.begin());
  }
  const auto at_rest = renew_those_at_rest();
  // A workload whose verdict is changing is judged only by close looks, as long as it can have them.
  host_ = diagnose(machine_, history_, settings_.rules, [&](TaskId id) {
    if (at_rest.contains(id) || (look_ && look_->covers(id))) return false;
    return !looks_closely() || !queue_.will_settle(id, budget_) || profiles_.is_sampling(id);
  });
  judge(std::exchange(host_.workloads, {}));
  finish_close_look();
  update_budgets();
  Report report = make_report();
  sample_those_due(history_, false);
  // Checking a workload at rest takes memory that the next sweeps will not need.
  if (std::exchange(workloads_at_rest_, at_rest.size()) != at_rest.size()) malloc_trim(0);
  cpu_seconds_["sweep"] += swept - started;
  cpu_seconds_["rules"] += thread_cpu_seconds() - swept;
  report.probe_cpu_seconds = cpu_seconds_;
  sweep_cpu_seconds_ = swept - started;
  awaits_candidates_until_ = seconds_since_boot() + inspection_wait_seconds;
  plan_next_step();
  return report;
}

std::optional<Report> ContinuousMonitor::step_between() {
  const double started = thread_cpu_seconds();
  next_step_between_ = INFINITY;  // in case it throws
  std::optional<Report> report;
  if (collector_.has_found_a_candidate() || seconds_since_boot() >= next_sweep_between_) {
    collector_.allow_reinspection(false);
    auto snapshot = sweep();
    sweep_cpu_seconds_ = thread_cpu_seconds() - started;
    if (between_.empty()) between_.push_back(history_.back());
    if (between_.size() > 1) between_.erase(between_.begin());
    between_.push_back(std::move(snapshot));
    const bool has_listed = list_newcomers();
    const bool has_judged = finish_close_look();
    const auto is_here = [&](const auto& row) { return contains(newest(), row.first); };
    update_budgets();
    if (has_listed || has_judged || !std::ranges::all_of(latest_, is_here)) report = make_report();
    sample_those_due(between_, true);
  }
  cpu_seconds_["close-look"] += thread_cpu_seconds() - started;
  plan_next_step();
  return report;
}

}  // namespace threadfit
