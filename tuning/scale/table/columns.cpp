#include "tuning/scale/table/columns.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "exporters/launch/launch_text.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"
#include "tuning/scale/table/counts_in_text.hpp"
#include "tuning/scale/table/results.hpp"

namespace threadfit {
namespace {

constexpr std::size_t most_choices = 16;

struct Candidate {
  std::size_t column = 0;
  Heading heading;
};
using Candidates = std::vector<Candidate>;

// The first cell that looks like a measurement, or an empty one.
std::string first_number(const Table& table, std::size_t column) {
  const auto row = std::ranges::find_if(table.rows, [&](const Row& each) { return is_numeric(each.at(column).text); });
  return row == table.rows.end() ? "" : row->at(column).text;
}

// The cells that are filled in.
std::vector<std::string> texts_of(const Table& table, std::size_t column) {
  std::vector<std::string> texts;
  for (auto& cell : table.cells(column)) {
    if (!is_missing(cell.text)) texts.push_back(std::move(cell.text));
  }
  return texts;
}

bool is_constant(const Table& table, std::size_t column) {
  const auto texts = texts_of(table, column);
  return std::ranges::adjacent_find(texts, std::not_equal_to{}) == texts.end();
}

void keep_highest_rank(Candidates& candidates) {
  int highest = 0;
  for (const auto& candidate : candidates) highest = std::max(highest, candidate.heading.rank);
  std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.heading.rank < highest; });
}

// Of "time_mean", "time_median" and "time_min", only the first stays.
void keep_typical_statistics(const Table& table, Candidates& candidates) {
  std::vector<Statistic> statistics;
  for (const auto& candidate : candidates) statistics.push_back(statistic_of(table.name(candidate.column)));
  std::erase_if(candidates, [&](const Candidate& candidate) {
    const auto own = statistic_of(table.name(candidate.column));
    return std::ranges::any_of(
        statistics, [&](const Statistic& other) { return other.quantity == own.quantity && other.rank > own.rank; });
  });
}

// `role` is "count" or "result", as the options are called.
std::size_t only_candidate(const Table& table, const Candidates& candidates, std::string_view role,
                           std::optional<std::size_t> taken = std::nullopt) {
  if (candidates.size() == 1 && candidates.front().heading.is_sure) return candidates.front().column;
  std::vector<std::string> choices;
  const auto offer = [&](std::size_t column) {
    choices.push_back(fmt::format("--{} {}", role, shell_quoted(table.name(column))));
  };
  for (const auto& candidate : candidates) offer(candidate.column);
  // Where no header is sure, any column of numbers may be the one.
  const bool has_sure = std::ranges::any_of(candidates, [](const Candidate& each) { return each.heading.is_sure; });
  for (std::size_t column = 0; column < table.width() && !has_sure; ++column) {
    const bool is_offered = std::ranges::contains(candidates, column, &Candidate::column);
    const auto meaning = heading_of(table.name(column)).meaning;
    if (is_offered || column == taken || table.name(column).empty() || first_number(table, column).empty()) continue;
    if (role == "result" || meaning == Meaning::unknown) offer(column);
  }
  if (choices.empty())
    throw InputError(fmt::format("line {}: no column holds a {}; add one to the table", table.header.line, role));
  throw InputError(fmt::format("line {}: the header leaves doubt about which column is the {}; add {}",
                               table.header.line, role, one_of(choices)));
}

bool is_from_hyperfine(const Table& table) {
  const auto has = [&](const char* name) { return table.column_called(name).has_value(); };
  return has("command") && has("mean") && has("user") && has("system");
}

Candidates count_candidates(const Table& table, const TableOptions& options) {
  Candidates candidates;
  for (std::size_t column = 0; column < table.width(); ++column) {
    const Heading heading = heading_of(table.name(column));
    const auto number = first_number(table, column);
    if (heading.meaning == Meaning::count && table.name(column) != options.result && !number.empty() &&
        !number.ends_with('%'))
      candidates.push_back({column, heading});
  }
  keep_highest_rank(candidates);
  // A column that never changes, or that repeats another, leaves no doubt.
  for (auto i = std::ssize(candidates) - 1; i >= 0 && candidates.size() > 1; --i) {
    const auto texts = texts_of(table, candidates[i].column);
    const bool repeats_first = i > 0 && texts == texts_of(table, candidates.front().column);
    if (repeats_first || is_constant(table, candidates[i].column)) candidates.erase(candidates.begin() + i);
  }
  return candidates;
}

}  // namespace

std::string one_of(std::vector<std::string> choices) {
  if (choices.size() > most_choices) {
    choices[most_choices - 1] = fmt::format("one of {} more", choices.size() - most_choices + 1);
    choices.resize(most_choices);
  }
  std::string text;
  for (std::size_t i = 0; i < choices.size(); ++i)
    text += (i == 0 ? "" : i + 1 == choices.size() ? " or " : ", ") + choices[i];
  return text;
}

std::size_t column_named(const Table& table, std::string_view name, std::string_view option) {
  const auto& headers = table.header.cells;
  const bool is_exact = std::ranges::contains(headers, name);
  const auto is_meant = [&](const std::string& header) {
    return is_exact ? header == name : lower_case(header) == lower_case(name);
  };
  const auto found = std::ranges::count_if(headers, is_meant);
  if (found == 1) return std::ranges::find_if(headers, is_meant) - headers.begin();
  if (found > 1)
    throw InputError(fmt::format("line {}: {} columns are called '{}'; rename one", table.header.line, found, name));
  std::vector<std::string> names;
  for (const auto& header : headers) {
    if (!header.empty()) names.push_back(shell_quoted(header));
  }
  throw InputError(
      fmt::format("line {}: no column is called '{}'; {} takes {}", table.header.line, name, option, one_of(names)));
}

std::size_t choose_count(Table& table, const TableOptions& options) {
  if (options.count) {
    const auto column = column_named(table, *options.count, "--count");
    if (!first_number(table, column).empty()) return column;
    if (extract_counts(table, column, /*is_named=*/true)) return table.width() - 1;
    throw InputError(fmt::format("line {}: found no one count in each cell under '{}'; give it a column of its own",
                                 table.header.line, table.name(column)));
  }
  auto candidates = count_candidates(table, options);
  if (const auto command = table.column_called("command"); command && candidates.empty()) {
    if (extract_counts(table, *command, /*is_named=*/false)) return table.width() - 1;
    candidates.push_back({*command});
  }
  return only_candidate(table, candidates, "count");
}

Heading result_heading(const Table& table, std::size_t column, std::string_view unit) {
  const auto& name = table.name(column);
  Heading heading = heading_of(name);
  if (is_from_hyperfine(table) && is_called(name, "mean,median,min,max")) return heading_of(name + " time");
  // A unit in the cells says more than a vague header, as "s/it" does under "speed".
  const Heading of_unit = heading_of(unit);
  if (of_unit.better == Better::unknown || heading.meaning == Meaning::detail) return heading;
  if (heading.meaning != Meaning::result) return {Meaning::result, 1, of_unit.is_sure, of_unit.better};
  const bool contradicts = heading.better != Better::unknown && heading.better != of_unit.better;
  if (contradicts && !mentions(name, "speed,rate")) return {Meaning::result, heading.rank};
  heading.is_sure = heading.is_sure || heading.better == Better::unknown;
  heading.better = of_unit.better;
  return heading;
}

std::size_t choose_result(const Table& table, std::size_t count_column, const TableOptions& options) {
  if (options.result) {
    const auto column = column_named(table, *options.result, "--result");
    if (column == count_column)
      throw InputError("'" + table.name(column) + "' cannot be both the count and the result");
    return column;
  }
  Candidates candidates;
  Candidates without_numbers;
  for (std::size_t column = 0; column < table.width(); ++column) {
    const auto number = first_number(table, column);
    Heading heading = result_heading(table, column, unit_of(number));
    if (column == count_column || heading.meaning != Meaning::result) continue;
    if (heading.better == Better::unknown && options.better != Better::unknown) heading.is_sure = true;
    // A benchmark that runs for a fixed time has its result in another column.
    if (table.width() > 2 && table.rows.size() > 2 && is_constant(table, column)) heading.is_sure = false;
    (number.empty() ? without_numbers : candidates).push_back({column, heading});
  }
  if (candidates.empty()) candidates = without_numbers;
  keep_highest_rank(candidates);
  keep_typical_statistics(table, candidates);
  // Among times, plain "seconds" is the whole run, and others such as "load_seconds" are parts of it.
  const auto is_time = [](const Candidate& each) { return each.heading.better == Better::lower; };
  const auto is_part = [&](const Candidate& each) { return !is_called(table.name(each.column), "seconds"); };
  if (std::ranges::all_of(candidates, is_time) && !std::ranges::all_of(candidates, is_part))
    std::erase_if(candidates, is_part);
  return only_candidate(table, candidates, "result", count_column);
}

}  // namespace threadfit
