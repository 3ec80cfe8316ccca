#include "tuning/tune/tuner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnosis/recorded.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"
#include "probes/clock.hpp"
#include "probes/machine/machine.hpp"
#include "tuning/launch/allowance.hpp"
#include "tuning/launch/placeholders.hpp"
#include "tuning/launch/process/watcher.hpp"
#include "tuning/launch/workers.hpp"
#include "tuning/scale/scaling.hpp"
#include "tuning/tune/metric.hpp"
#include "tuning/tune/runner.hpp"
#include "tuning/tune/search.hpp"

namespace threadfit {
namespace {

constexpr std::size_t most_explained = 3;
constexpr double closing_seconds = 0.5;  // of the budget, for stopping a trial and reporting

// One variant's rate at each thread count: of those measured at enough counts, the one that gets furthest.
std::pair<Measurements, std::string> scaling_line(const Grid& grid, const Tuning& tuning) {
  std::map<int, double> rates;
  for (const Standing& standing : tuning.standings) {
    if (standing.rate) rates[standing.setting] = *standing.rate;
  }
  std::pair<Measurements, std::string> best;
  std::pair<std::size_t, double> best_merit;
  for (long first = 0; first < grid.size(); first += grid.axes[0].size) {
    std::pair<Measurements, std::string> line{{.unit = tuning.unit}, ""};
    double top = 0;
    for (long cell = first; cell < first + grid.axes[0].size; ++cell) {
      if (!rates.contains(grid.cells[cell])) continue;
      const Setting& setting = tuning.settings[grid.cells[cell]];
      if (!setting.threads) continue;
      line.first.rates[*setting.threads * setting.workers] = {rates[grid.cells[cell]]};
      if (line.second.empty()) line.second = setting.variant;
      top = std::max(top, rates[grid.cells[cell]]);
    }
    const std::pair merit(std::min<std::size_t>(5, line.first.rates.size()), top);
    if (merit <= best_merit) continue;
    best_merit = merit;
    best = std::move(line);
  }
  return best;
}

class Tuner {
 public:
  Tuner(const TuneRequest& request, const std::function<void(const Progress&)>& show)
      : request_(request),
        show_(show),
        machine_(read_machine()),
        allowance_(read_allowance(machine_.topology)),
        runner_([this] { report_progress(); }) {
    check_choices(request.choices, allowance_);
    if (!request.metric.empty()) metric_.emplace(request.metric);
    tuning_.unit = metric_ ? Unit{metric_->name(), request.lower_is_better} : Unit{"seconds", true};
    tuning_.program = printable(base_name(request.choices.command.front()));
    tuning_.settings = {baseline_of(request.choices, machine_.topology, allowance_)};
  }

  Tuning run() {
    const WarmUpFacts known = warm_up();
    Space space = make_space(request_.choices, machine_.topology, allowance_, known);
    tuning_.settings = std::move(space.settings);
    const Bench bench{[this](int setting, Stage stage, int runs_to_come) {
                        announce(std::string(to_string(stage)), setting, runs_to_come);
                        return measure(setting, stage);
                      },
                      [this] { return seconds_left(); }};
    tuning_.decision = search(space.grid, bench, scores_);
    tuning_.standings = scores_.standings();
    explain_losers();
    if (const auto [line, variant] = scaling_line(space.grid, tuning_); line.rates.size() >= 2) {
      tuning_.scaling = analyse_scaling(line, machine_.topology.count(&Cpu::core, allowance_.cpus));
      tuning_.scaled_variant = variant;
    }
    add_notes(known);
    tuning_.interrupted = runner_.is_interrupted();
    tuning_.seconds = seconds_since_boot() - begin_;
    return std::move(tuning_);
  }

 private:
  double seconds_left() const {
    const double usable = request_.budget_seconds - std::min(closing_seconds, request_.budget_seconds / 2);
    return runner_.is_interrupted() ? 0 : std::max(0.0, begin_ + usable - seconds_since_boot());
  }

  void announce(std::string activity, int setting, int runs_to_come) {
    progress_ = {std::move(activity), tuning_.settings[setting].name(), static_cast<int>(tuning_.trials.size()) + 1};
    const double typical = scores_.expected_seconds(Grid::impossible);
    expected_end_ = seconds_since_boot() + (typical > 0 ? runs_to_come * typical : seconds_left());
    report_progress();
  }

  void report_progress() {
    progress_.seconds = seconds_since_boot() - begin_;
    progress_.seconds_left = std::clamp(expected_end_ - seconds_since_boot(), 0.0, seconds_left());
    show_(progress_);
  }

  // A run that takes three times as long as the baseline has lost. Under a metric it may just be doing more work.
  double time_limit(int setting) const {
    if (request_.timeout_seconds > 0) return request_.timeout_seconds;
    if (setting == 0) return request_.budget_seconds;
    const double baseline = scores_.expected_seconds(0);
    return metric_ ? 10 * baseline + 5 : 3 * baseline * tuning_.settings[setting].copies + 1;
  }

  // Copies of the command add up their rates, unless {workers} lets them share one job between them.
  Reading<double> rate_of(const Run& run) const {
    if (run.outcome == TrialOutcome::timed_out) return Missing{fmt::format("stopped after {:.1f} s", run.seconds)};
    if (run.outcome != TrialOutcome::ok) return Missing{fmt::format("exit status {}", run.status)};
    if (!metric_)
      return (has_placeholder(request_.choices.command, "workers") ? 1 : static_cast<double>(run.outputs.size())) /
             run.seconds;
    double sum = 0;
    for (const auto& output : run.outputs) {
      auto value = metric_->find_in(output);
      if (!value) return value;
      sum += tuning_.unit.convert(*value);
    }
    return sum;
  }

  Trial measure(int setting, Stage stage, const std::function<void(int)>& started = {}) {
    const double limit = time_limit(setting);
    const double left = seconds_left();
    if (left == 0) return {setting, stage, TrialOutcome::cut_short};
    const auto starts = starts_of(tuning_.settings[setting], request_.choices.command, machine_.topology, allowance_);
    Trial trial{setting, stage};
    try {
      const Run run = runner_.run(starts, std::min(limit, left), started);
      trial = {setting, stage,
               run.outcome == TrialOutcome::timed_out && left < limit ? TrialOutcome::cut_short : run.outcome,
               run.seconds, run.cpu_seconds};
      last_output_ = run.outputs.front();
      if (const auto rate = rate_of(run)) {
        trial.rate = *rate;
      } else if (trial.outcome != TrialOutcome::cut_short) {
        trial.problem = rate.reason();
        if (trial.outcome == TrialOutcome::ok) trial.outcome = TrialOutcome::failed;
      }
    } catch (const InputError&) {
      if (setting == 0) throw;
      trial = {
          .setting = setting, .stage = stage, .outcome = TrialOutcome::failed, .problem = "it could not be started"};
    }
    return tuning_.trials.emplace_back(trial);
  }

  std::pair<Trial, Recording> watch(int setting) {
    constexpr double observation_seconds = 0.4;
    std::optional<Watcher> watcher;
    const Trial trial = measure(setting, Stage::watching,
                                [&](int pid) { watcher.emplace(machine_, Settings{}, pid, observation_seconds); });
    scores_.add(trial);
    return {trial, watcher ? watcher->finish() : Recording{.machine = machine_}};
  }

  // It fills the caches, proves that the command works and shows what it loads.
  WarmUpFacts warm_up() {
    announce("warming up", 0, 0);
    const auto [trial, recording] = watch(0);
    if (trial.outcome == TrialOutcome::cut_short && !runner_.is_interrupted()) {
      throw InputError(
          fmt::format("one run takes more than the budget of {:g}s; raise --budget, or give the command less to do",
                      request_.budget_seconds));
    }
    if (!trial.problem.empty()) {
      const auto lines = split(last_output_, "\r\n");
      throw InputError(fmt::format("the unchanged command failed: {}{}", trial.problem,
                                   lines.empty() ? "" : fmt::format("; its last line was: {:.200}", lines.back())));
    }
    tuning_.baseline = diagnose(recording);
    if (!tuning_.baseline.workloads.empty()) tuning_.program = tuning_.baseline.workloads.front().name;
    return facts_from(recording, tuning_.baseline);
  }

  static void keep_faults(Standing& standing, const Report& report) {
    if (report.workloads.empty()) return;
    standing.findings = report.workloads.front().findings;
    std::erase_if(standing.findings, [](const Finding& finding) { return finding.severity == Severity::note; });
  }

  // Watches a few, from the slowest up. One of several copies would only blame the others.
  void explain_losers() {
    std::vector<Standing*> losers;
    for (Standing& standing : tuning_.standings) {
      if (standing.setting == 0) keep_faults(standing, tuning_.baseline);
      if (standing.setting != 0 && standing.is_slower && tuning_.settings[standing.setting].copies == 1)
        losers.insert(losers.begin(), &standing);
    }
    const std::size_t count = tuning_.baseline.workloads.empty() ? 0 : std::min(most_explained, losers.size());
    for (std::size_t i = 0; i < count; ++i) {
      Standing& loser = *losers[i * losers.size() / count];
      if (seconds_left() < 1.3 * scores_.expected_seconds(loser.setting)) continue;
      announce("explaining", loser.setting, static_cast<int>(count - i));
      keep_faults(loser, diagnose(watch(loser.setting).second));
    }
  }

  void add_notes(const WarmUpFacts& known) {
    auto& notes = tuning_.notes;
    if (tuning_.baseline.workloads.empty()) notes.emplace_back("the command ended too soon to be diagnosed");
    for (const Runtime& runtime : known.loaded) {
      const bool ignores_counts =
          runtime.kind == Kind::framework && runtime.plan_variables.empty() && !runtime.count_call.empty();
      if (!ignores_counts || has_placeholder(request_.choices.command, "threads")) continue;
      notes.push_back(fmt::format("no variable sets the thread count of {}; put {{threads}} in the command, and use {}",
                                  runtime.name, fmt::format(fmt::runtime(runtime.count_call), "that number")));
    }
    for (const int workers : request_.choices.workers) {
      if (std::ranges::contains(tuning_.settings, workers, &Setting::workers)) continue;
      notes.push_back(
          fmt::format("{} workers were not tried: --threads counts the threads of all workers together, and none of "
                      "its counts lies from {} to {}",
                      workers, workers, most_threads(allowance_)));
    }
    for (const auto& step : known.plan.manual) notes.push_back("the diagnosis also advises: " + step);
  }

  const double begin_ = seconds_since_boot();
  const TuneRequest& request_;
  const std::function<void(const Progress&)>& show_;
  Machine machine_;
  Allowance allowance_;
  Runner runner_;
  std::optional<Metric> metric_;
  Scores scores_;
  Tuning tuning_;
  Progress progress_;
  double expected_end_ = 0;
  std::string last_output_;
};

}  // namespace

Tuning tune(const TuneRequest& request, const std::function<void(const Progress&)>& show) {
  return Tuner(request, show).run();
}

}  // namespace threadfit
