#include "tuning/scale/table/table_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "model/errors.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr int most_rows_above_header = 100;
constexpr std::size_t most_cells = 10'000'000;

bool is_decoration(const Row& row) {
  const auto is_rule = [](const std::string& cell) { return cell.find_first_not_of("-=:+`") == std::string::npos; };
  // A spreadsheet's errors start like comments.
  constexpr std::array<std::string_view, 6> errors{"#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"};
  const auto& first = row.cells.front();
  return (first.starts_with('#') && !matches_any(first, errors)) || std::ranges::all_of(row.cells, is_rule);
}

// Where blanks separate the cells, a unit belongs to the word before it: "# threads time (s)" has two headers.
void join_words(Row& header) {
  auto& cells = header.cells;
  if (cells.front() == "#") cells.erase(cells.begin());
  for (auto i = std::ssize(cells) - 1; i > 0; --i) {
    if (!cells[i].starts_with('(') && !cells[i].starts_with('[')) continue;
    cells[i - 1] += ' ' + cells[i];
    cells.erase(cells.begin() + i);
  }
}

// A row that may be the header. Naming a count is one clue that it is, and naming a result another.
struct HeaderCandidate {
  Row row;
  std::optional<std::size_t> count_column;
  bool has_result = false;

  int clues() const { return (count_column ? 1 : 0) + (has_result ? 1 : 0); }
};

HeaderCandidate candidate_from(Row row, char delimiter, const TableOptions& options) {
  if (delimiter == ' ') join_words(row);
  HeaderCandidate candidate{row};
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const auto& cell = row.cells[column];
    const auto meaning = is_numeric(cell) ? Meaning::unknown : heading_of(cell).meaning;
    if (cell == options.count || (!candidate.count_column && (meaning == Meaning::count || is_called(cell, "command"))))
      candidate.count_column = column;
    if (cell == options.result || meaning == Meaning::result) candidate.has_result = true;
  }
  return candidate;
}

// A title can hold the same words as a header, so take the last candidate above the first row of numbers.
std::optional<Row> find_header(RowReader rows, char delimiter, int clues, const TableOptions& options) {
  std::optional<HeaderCandidate> header;
  for (int above = 0; above <= most_rows_above_header + 1; ++above) {
    const auto row = rows.next();
    if (!row) break;
    const bool has_number = std::ranges::any_of(row->cells, is_numeric);
    if (header && has_number && (clues == 2 ? has_digit(row->at(*header->count_column).text) : row->cells.size() > 1))
      return header->row;
    if (has_number && clues < 2) continue;
    if (clues < 2 && is_decoration(*row)) continue;
    auto candidate = candidate_from(*row, delimiter, options);
    if (candidate.row.cells.size() > 1 && candidate.clues() >= clues) header = std::move(candidate);
  }
  return std::nullopt;
}

// Prefers a header that names both a count and a result. Any other still gives the user column names to choose from.
Table find_layout(std::string_view text, const TableOptions& options) {
  for (const int clues : {2, 1, 0}) {
    for (const char delimiter : {'\t', ';', ',', '|', ' '}) {
      if (delimiter == ' ' && clues == 0) break;  // any sentence would do
      if (auto header = find_header({text, delimiter}, delimiter, clues, options))
        return {.header = std::move(*header), .delimiter = delimiter};
    }
  }
  throw InputError(
      "found no header above rows of numbers; it needs one like 'threads,throughput' or 'cores,seconds', "
      "with at most 100 rows above it");
}

void check_width(const Row& row, const Table& table) {
  // With blanks as the delimiter an empty cell vanishes, and the rest of its row would move to other columns.
  const bool may_have_moved =
      table.delimiter == ' ' && row.cells.size() < table.width() && std::ranges::count_if(row.cells, is_numeric) > 1;
  if (row.cells.size() <= table.width() && !may_have_moved) return;
  throw InputError(fmt::format("line {}: {} cells under {} headers{}", row.line, row.cells.size(), table.width(),
                               table.delimiter == ','   ? "; with commas inside numbers, separate cells by semicolons"
                               : table.delimiter == ' ' ? "; separate cells by commas or bars, as `sacct -P` does"
                                                        : ""));
}

}  // namespace

Table read_table(std::string_view text, const TableOptions& options) {
  if (text.contains('\0')) throw InputError("it is not UTF-8 text; save it as CSV UTF-8");
  if (text.starts_with("\ufeff")) text.remove_prefix(3);
  Table table = find_layout(text, options);
  RowReader rows(text, table.delimiter);
  while (auto row = rows.next()) {
    if (row->has_open_quote) throw InputError(fmt::format("line {}: a quote is opened and never closed", row->line));
    if (row->line <= table.header.line || is_decoration(*row) || row->cells == table.header.cells) continue;
    if (table.rows.empty() && std::ranges::none_of(row->cells, has_digit)) continue;  // a row of units
    check_width(*row, table);
    table.rows.push_back(std::move(*row));
    if (table.rows.size() * table.width() > most_cells)
      throw InputError("it has more than the limit of 10 million cells");
  }
  return table;
}

}  // namespace threadfit
