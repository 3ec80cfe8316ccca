#include "tuning/tune/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <set>

namespace threadfit {
namespace {

constexpr int baseline_setting = 0;
constexpr std::size_t small_grid = 16;                       // settings, which are then all tried
constexpr std::array<std::size_t, 4> survivors{8, 5, 3, 3};  // the most that stay in each round of the race
constexpr int racing_runs = 19;
constexpr double hopeless = 0.4;  // a third slower than the best
constexpr int usual_pairs = 4;
constexpr int most_pairs = 12;
// As the logarithm of a speed-up, so 1%. Less is not worth a changed launch, and may be a side effect of measuring.
constexpr double negligible_log_gain = 0.01;

class Search {
 public:
  Search(const Grid& grid, const Bench& bench, Scores& scores)
      : grid_(grid), bench_(bench), scores_(scores), budget_(bench.seconds_left()), best_(grid.start) {
    settings_.insert(grid.cells.begin(), grid.cells.end());
    settings_.erase(Grid::impossible);
    int levels = 0;
    for (const Axis& axis : grid.axes) levels += axis.size;
    exploring_runs_ = static_cast<int>(
        settings_.size() <= small_grid ? settings_.size() : std::min<std::size_t>(settings_.size(), 3 * levels / 2));
  }

  Decision run() {
    explore();
    Decision decision;
    // A leader that fails when it is measured again is out, and those that it had beaten get another turn.
    for (bool again = true; again;) {
      const auto finalists = race();
      decision = confirm(finalists);
      again = decision.challenger ? !std::isfinite(scores_.score(*decision.challenger))
                                  : finalists.empty() && !scores_.ranking().empty();
    }
    decision.noise = scores_.noise();
    return decision;
  }

 private:
  // Early stages leave time for later ones, but never take less than half of the budget.
  bool can_afford(int setting, Stage stage) const {
    const int leader = scores_.ranking().empty() ? baseline_setting : scores_.ranking().front();
    const double pair = scores_.expected_seconds(baseline_setting) + scores_.expected_seconds(leader);
    const double kept =
        stage == Stage::exploring ? std::min(0.5 * budget_, 7 * pair) : std::min(0.4 * budget_, usual_pairs * pair);
    return bench_.seconds_left() > kept + scores_.expected_seconds(setting);
  }

  Trial measure(int setting, Stage stage, int runs_to_come) {
    Trial trial = bench_.run(setting, stage, runs_to_come);
    scores_.add(trial);
    return trial;
  }

  void try_once(int setting, bool is_essential = false) {
    if (setting == Grid::impossible || scores_.was_tried(setting)) return;
    if (is_essential ? bench_.seconds_left() > 0 : can_afford(setting, Stage::exploring)) {
      measure(setting, Stage::exploring, std::max(1, --exploring_runs_) + racing_runs / 2 + 2 * usual_pairs);
    } else {
      ran_short_ = true;
    }
  }

  // Tries them all, moves to the best, and says whether that was a move.
  bool visit(const std::vector<Point>& points) {
    const Point before = best_;
    for (const Point& point : points) {
      try_once(grid_.at(point));
      if (scores_.score(grid_.at(point)) > scores_.score(grid_.at(best_))) best_ = point;
    }
    return best_ != before;
  }

  // The points within reach along an axis. Among unordered levels every one is.
  std::vector<Point> steps(const Point& from, std::size_t axis, int reach = 1) const {
    std::vector<Point> points;
    for (int level = grid_.axes[axis].size - 1; level >= 0; --level) {
      const int distance = std::abs(level - from[axis]);
      if (distance > 0 && (distance <= reach || !grid_.axes[axis].is_ordered)) points.emplace_back(from)[axis] = level;
    }
    return points;
  }

  // About five levels across a whole axis, so that a climb starts on the right hill.
  std::vector<Point> survey(std::size_t axis) const {
    const int top = grid_.axes[axis].size - 1;
    std::vector<Point> points;
    for (int i = 4; i >= 0 && grid_.axes[axis].is_ordered; --i) points.emplace_back(best_)[axis] = (i * top + 2) / 4;
    return points;
  }

  bool climb() {
    bool moved = false;
    for (std::size_t axis = 0; axis < grid_.axes.size(); ++axis) {
      while (visit(steps(best_, axis))) moved = true;
    }
    return moved;
  }

  // The best thread count depends on nearly everything else, so each neighbour gets to look for its own. Two steps
  // at a time cross the dip that follows a full package.
  bool climb_beside() {
    const Point home = best_;
    std::vector<Point> summits;
    for (std::size_t axis = 0; axis < grid_.axes.size(); ++axis) {
      for (const Point& aside : axis == 0 ? std::vector<Point>{home} : steps(home, axis)) {
        if (!(scores_.score(grid_.at(aside)) > scores_.score(grid_.at(home)) - hopeless)) continue;
        for (best_ = aside; visit(steps(best_, 0, 2));) continue;
        summits.push_back(best_);
      }
    }
    best_ = home;
    return visit(summits);
  }

  void explore() {
    for (const int setting : grid_.always) try_once(setting, true);
    visit({grid_.start});
    for (std::size_t axis = 0; axis < grid_.axes.size(); ++axis) {
      visit(survey(axis));
      while (visit(steps(best_, axis))) continue;
    }
    while (climb() || climb_beside()) continue;
    // Where all that was tried has failed there is no slope to follow.
    for (const int setting : settings_) {
      if (settings_.size() <= small_grid || !std::isfinite(scores_.score(grid_.at(best_)))) try_once(setting);
    }
  }

  // Repeats the leaders in shuffled rounds, so that drift favours none. Returns those that are left, the best first.
  std::vector<int> race() {
    std::vector<int> runners = scores_.ranking();
    const auto drop_losers = [&] {
      std::ranges::stable_sort(runners, std::greater{}, [&](int setting) { return scores_.score(setting); });
      const int leader = runners.empty() ? baseline_setting : runners.front();
      std::erase_if(runners, [&](int setting) {
        return !std::isfinite(scores_.score(setting)) || scores_.is_slower(setting, leader);
      });
    };
    drop_losers();
    int runs_to_come = racing_runs;
    for (const std::size_t most : survivors) {
      runners.resize(std::min(most, runners.size()));
      if (runners.size() < 2) break;
      auto order = runners;
      std::ranges::shuffle(order, random_);
      for (const int setting : order) {
        if (can_afford(setting, Stage::racing)) measure(setting, Stage::racing, --runs_to_come / 2 + 2 * usual_pairs);
      }
      drop_losers();
    }
    return runners;
  }

  Decision confirm(std::vector<int> finalists) {
    using enum Decision::Kind;
    const int leader = finalists.empty() ? baseline_setting : finalists.front();
    std::erase(finalists, baseline_setting);
    if (finalists.empty())
      return {std::isfinite(scores_.score(baseline_setting)) && !ran_short_ ? no_difference : unconfirmed};
    const int challenger = finalists.front();
    Decision decision{.kind = unconfirmed, .best = leader, .challenger = challenger};
    std::vector<double> logs;
    std::vector<double> baseline_logs;
    const auto pair_seconds = [&] {
      return scores_.expected_seconds(baseline_setting) + scores_.expected_seconds(challenger);
    };
    for (int pair = 0; pair < most_pairs && bench_.seconds_left() > pair_seconds(); ++pair) {
      // Each goes first in turn.
      std::map<int, std::optional<double>> rates;
      for (const int setting :
           pair % 2 == 0 ? std::array{challenger, baseline_setting} : std::array{baseline_setting, challenger}) {
        rates[setting] = measure(setting, Stage::confirming, std::max(2, 2 * (usual_pairs - pair))).rate;
      }
      if (!std::isfinite(scores_.score(challenger))) break;
      if (!rates[challenger] || !rates[baseline_setting]) continue;
      logs.push_back(std::log(*rates[challenger]));
      baseline_logs.push_back(std::log(*rates[baseline_setting]));
      if (++decision.pairs >= 2 && judge(decision, difference_of(logs, baseline_logs))) break;
    }
    // When time is up, a lead that is within the noise is no reason to change the launch.
    if (decision.kind != unconfirmed) return decision;
    if (!decision.gain) {
      if (!scores_.is_slower(baseline_setting, challenger)) decision.best = baseline_setting;
    } else if (difference_of(logs, baseline_logs).mean < 3 * *scores_.noise() * std::sqrt(2.0 / decision.pairs)) {
      decision.kind = no_difference;
      decision.best = baseline_setting;
    }
    return decision;
  }

  // Brings the decision up to date, and says whether more runs would add nothing.
  static bool judge(Decision& decision, const Difference& gain) {
    using enum Decision::Kind;
    const int pairs = decision.pairs;
    const bool is_faster = gain.mean - gain.margin > negligible_log_gain;
    const bool is_precise = gain.margin < std::max(0.03, gain.mean / 4);
    const bool is_futile = gain.mean < negligible_log_gain + (pairs >= 6 ? gain.error : 0) ||
                           gain.mean + gain.margin < 3 * negligible_log_gain;
    decision.gain = {std::exp(gain.mean - gain.margin), std::exp(gain.mean + gain.margin)};
    decision.kind = is_faster ? faster : is_futile || pairs == most_pairs ? no_difference : unconfirmed;
    decision.best = decision.kind == no_difference ? baseline_setting : *decision.challenger;
    return is_faster ? (pairs >= 3 && is_precise) || pairs >= 6 : is_futile && pairs >= usual_pairs;
  }

  const Grid& grid_;
  const Bench& bench_;
  Scores& scores_;
  double budget_;
  Point best_;
  std::set<int> settings_;
  int exploring_runs_ = 0;  // an estimate of those to come
  bool ran_short_ = false;
  std::mt19937 random_{1};
};

}  // namespace

Decision search(const Grid& grid, const Bench& bench, Scores& scores) {
  return Search(grid, bench, scores).run();
}

}  // namespace threadfit
