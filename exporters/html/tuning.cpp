#include "exporters/html/tuning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "exporters/html/html.hpp"
#include "exporters/html/page.hpp"
#include "exporters/html/scaling.hpp"
#include "exporters/launch/tuning_command.hpp"
#include "exporters/text/scaling.hpp"
#include "exporters/text/tuning.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr int any_count = 0;  // the column of the settings that leave the threads alone

int column_of(const Setting& setting) {
  return setting.threads ? *setting.threads * setting.workers : any_count;
}

// How to start the best setting. Empty if that is the baseline.
std::vector<std::string> best_launch_lines(const Tuning& tuning) {
  if (tuning.decision.best == 0) return {};
  const Setting& best = tuning.settings[tuning.decision.best];
  std::vector<std::string> lines{command_line_of(best, {"COMMAND"})};
  for (const auto& [name, value] : best.params) lines.push_back(fmt::format("# with {{{}}} as {}", name, value));
  return lines;
}

// Blue is faster than the baseline and orange slower. The colour is strongest where |log(speed-up)| is `full_heat`.
Fields cell_fields(const Tuning& tuning, const Standing& standing, double full_heat) {
  const auto speedup = tuning.speedup_of(standing);
  const auto tooltip = fmt::format("{}: {}. {}", tuning.settings[standing.setting].name(),
                                   counted(standing.runs, "run"), remark_on(tuning, standing));
  if (!speedup) return {{"failed", true}, {"tooltip", tooltip}, {"label", standing.rate ? "?" : "failed"}};
  return {{"measured", true},
          {"tooltip", tooltip},
          {"speedup", times_text(*speedup)},
          {"colour", *speedup >= 1 ? "run" : "wait"},
          {"heat", fixed(4 + 42 * std::abs(std::log(*speedup)) / full_heat, 0)},
          {"is_best", standing.setting == tuning.decision.best}};
}

// The settings that failed, or that were slower for a diagnosed reason.
std::vector<Fields> losers_of(const Tuning& tuning) {
  std::vector<Fields> losers;
  for (const Standing& standing : tuning.standings) {
    if (standing.rate && (!standing.is_slower || standing.findings.empty())) continue;
    losers.push_back({{"setting", tuning.settings[standing.setting].name()}, {"reason", remark_on(tuning, standing)}});
  }
  return losers;
}

// A heat map, with a row for each variant and a column for each total of threads.
Html sweep_html(const Tuning& tuning) {
  if (tuning.standings.empty()) return {};
  std::set<int> columns;
  std::vector<std::string> variants;  // the fastest first
  std::map<std::pair<std::string, int>, const Standing*> standings;
  double full_heat = std::log(1.5);  // so that small differences stay pale, even where they are the largest
  for (const Standing& standing : tuning.standings) {
    const Setting& setting = tuning.settings[standing.setting];
    columns.insert(column_of(setting));
    if (!std::ranges::contains(variants, setting.variant)) variants.push_back(setting.variant);
    standings.try_emplace({setting.variant, column_of(setting)}, &standing);
    full_heat = std::max(full_heat, std::abs(std::log(tuning.speedup_of(standing).value_or(1))));
  }
  std::vector<std::string> headers;
  headers.reserve(columns.size());
  for (const int column : columns) headers.push_back(column == any_count ? "as is" : std::to_string(column));
  std::vector<Fields> rows;
  for (const auto& variant : variants) {
    std::vector<Fields> cells;
    for (const int column : columns) {
      const auto found = standings.find({variant, column});
      cells.push_back(found != standings.end() ? cell_fields(tuning, *found->second, full_heat)
                                               : Fields{{"not_run", true}});
    }
    rows.push_back({{"variant", variant}, {"cells", std::move(cells)}});
  }
  const auto losers = losers_of(tuning);
  return render_template("sweep.mustache", {{"columns", std::move(headers)},
                                            {"rows", std::move(rows)},
                                            {"has_losers", !losers.empty()},
                                            {"losers", losers}});
}

}  // namespace

std::string render_html(const Tuning& tuning) {
  Html main =
      render_template("tuning.mustache",
                      {{"explanation", explanation_of(tuning)},
                       {"launch_html", launch_html(best_launch_lines(tuning))},
                       {"notes", tuning.notes},
                       {"sweep_html", sweep_html(tuning)},
                       {"scaling_html", tuning.scaling ? scaling_html(*tuning.scaling, tuning.scaled_variant) : Html{}},
                       {"baseline_html", tuning.baseline.workloads.empty() ? Html{} : report_html(tuning.baseline)}});
  return render_page(tuning.program + ": " + headline_of(tuning),
                     host_line(tuning.baseline.host.machine) + " · " + effort_of(tuning), std::move(main));
}

}  // namespace threadfit
