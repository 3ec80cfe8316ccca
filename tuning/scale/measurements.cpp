#include "tuning/scale/measurements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "model/errors.hpp"
#include "model/text.hpp"
#include "tuning/scale/curves.hpp"
#include "tuning/scale/runs.hpp"
#include "tuning/scale/table/columns.hpp"
#include "tuning/scale/table/results.hpp"
#include "tuning/scale/table/table_layout.hpp"

namespace threadfit {
namespace {

constexpr int largest_count = 100'000;
constexpr std::size_t most_counts = 2000;
constexpr double clear_gain = 1.5;  // well above the noise between runs

using ValuesByCount = std::map<int, std::vector<double>>;  // by count

bool is_summary(const Row& row) {
  const auto label = std::ranges::find_if_not(row.cells, &std::string::empty);
  return is_called(*label, "total*,grand total,sum,average,mean,all");
}

// Drops a last row such as "Total". If other rows have such a label too, it is only the name of what was measured.
void leave_out_summary(Table& table) {
  if (std::ranges::count_if(table.rows, is_summary) != 1 || !is_summary(table.rows.back())) return;
  table.warnings.push_back(fmt::format("left out line {}, which sums up the others", table.rows.back().line));
  table.rows.pop_back();
}

ValuesByCount values_by_count(const Table& table, std::size_t count_column, std::size_t result_column,
                              const Results& results) {
  const auto counts = parse_column(table.cells(count_column), table.delimiter);
  ValuesByCount values;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const double value = results.values[i];
    if (counts[i] < 1 || counts[i] > largest_count || counts[i] != std::floor(counts[i]))
      refuse(table.rows[i].at(count_column), "is not a whole count from 1 to 100000");
    if (value < 1e-30 || value > 1e30)
      refuse(table.rows[i].at(result_column), "is not a result above zero and below 1e30");
    values[static_cast<int>(counts[i])].push_back(value);
  }
  if (values.size() > most_counts) throw InputError("it has more than the limit of 2000 different counts");
  return values;
}

// Whether the values rise from the first count to the second, and clearly so further on.
bool rises_like_a_rate(const ValuesByCount& values) {
  if (values.size() < 2) return false;
  const double first = std::ranges::max(values.begin()->second);
  const auto passes = [&](const auto& at, double factor) { return std::ranges::min(at.second) > factor * first; };
  return passes(*std::next(values.begin()), 1) &&
         std::ranges::any_of(values, [&](const auto& at) { return passes(at, clear_gain); });
}

// If neither an option nor the header says whether higher is better, the column is read as a rate, like `tune`'s
// --metric, but only if its values rise with the count.
Better settle_direction(Table& table, std::size_t column, const Results& results, const ValuesByCount& values,
                        const TableOptions& options) {
  if (options.better != Better::unknown) return options.better;
  const Heading heading = result_heading(table, column, results.unit);
  if (heading.better != Better::unknown) return heading.better;
  const auto doubt = fmt::format("'{}' does not say whether higher or lower is better", printable(table.name(column)));
  if (!rises_like_a_rate(values))
    throw InputError(fmt::format("line {}: {}; add --lower-is-better for a time, or --higher-is-better for a rate",
                                 table.header.line, doubt));
  table.warnings.push_back(doubt + ", and is read as a rate; for a time, add --lower-is-better");
  return Better::higher;
}

std::string unit_name(const std::string& header, const std::string& in_cells) {
  const auto suffix = " (" + in_cells + ')';
  return printable(in_cells.empty() || header.ends_with(suffix) ? header : header + suffix);
}

}  // namespace

Measurements parse_measurements(std::string_view text, const TableOptions& options) {
  Table table = read_table(text, options);
  select_rows(table, options.where);
  keep_finished_runs(table);
  leave_out_summary(table);
  if (table.rows.empty()) throw InputError("no run is left: " + listed(table.warnings));
  const auto count_column = choose_count(table, options);
  const auto result_column = choose_result(table, count_column, options);
  const auto& header = table.name(result_column);
  // Such as a footnote, or a run that failed.
  table.leave_out([&](const Row& row) { return is_missing(row.at(result_column).text); }, "without a result");
  if (table.rows.empty())
    throw InputError(fmt::format("line {}: there is no result under '{}'", table.header.line, header));

  const Results results = parse_results(table.cells(result_column), header, table.delimiter);
  const ValuesByCount values = values_by_count(table, count_column, result_column, results);
  require_one_curve(table, count_column, result_column, options);
  const Better better = settle_direction(table, result_column, results, values, options);
  Measurements measurements{.noun = std::string(heading_of(table.name(count_column)).noun),
                            .unit = {unit_name(header, results.unit), better == Better::lower},
                            .rates = values,
                            .warnings = table.warnings,
                            .columns = Columns{printable(table.name(count_column)), printable(header)}};
  for (auto& [count, rates] : measurements.rates) {
    for (double& rate : rates) rate = measurements.unit.convert(rate);
  }
  return measurements;
}

}  // namespace threadfit
