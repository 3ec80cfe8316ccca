#include "tuning/scale/table/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "model/errors.hpp"
#include "model/text.hpp"
#include "tuning/scale/table/headings.hpp"

namespace threadfit {
namespace {

constexpr std::size_t most_columns = 1000;

// Blanks, no-break spaces and apostrophes only ever group digits.
std::string without_spacing(std::string text) {
  for (const std::string_view mark : {"\u00a0", "\u202f", "\u2019", "'", " "}) {
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark, at)) text.erase(at, mark.size());
  }
  return text.starts_with('+') ? text.substr(1) : text;
}

// Its value, if it is well formed with that decimal mark and the other one between thousands.
std::optional<double> read_with(std::string text, char decimal) {
  const char thousands = decimal == '.' ? ',' : '.';
  if (text.contains(thousands)) {
    const auto whole = std::string_view(text).substr(0, text.find(decimal));
    if (whole.starts_with('0') || whole.size() % 4 == 0 || text.rfind(thousands) > whole.size()) return std::nullopt;
    for (std::size_t i = 0; i < whole.size(); ++i) {
      if ((whole[i] == thousands) != ((whole.size() - i) % 4 == 0)) return std::nullopt;
    }
    std::erase(text, thousands);
  }
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() && std::isfinite(value) ? std::optional(value)
                                                                                          : std::nullopt;
}

}  // namespace

std::vector<Cell> Table::cells(std::size_t column) const {
  std::vector<Cell> found;
  found.reserve(rows.size());
  for (const Row& row : rows) found.push_back(row.at(column));
  return found;
}

std::optional<std::size_t> Table::column_called(std::string_view phrases) const {
  for (std::size_t column = 0; column < width(); ++column) {
    if (is_called(name(column), phrases)) return column;
  }
  return std::nullopt;
}

void Table::leave_out(const std::function<bool(const Row&)>& is_unwanted, std::string_view reason) {
  const auto first = std::ranges::find_if(rows, is_unwanted);
  if (first == rows.end()) return;
  const int line = first->line;
  const auto removed = static_cast<long>(std::erase_if(rows, is_unwanted));
  warnings.push_back(fmt::format("left out {} {}, from line {}", counted(removed, "row"), reason, line));
}

bool is_numeric(std::string_view cell) {
  if (cell.starts_with('+') || cell.starts_with('-')) cell.remove_prefix(1);
  if (cell.starts_with('.') || cell.starts_with(',')) cell.remove_prefix(1);
  return has_digit(cell.substr(0, 1)) && !matches(cell, "*-*-*") && !matches(cell.substr(0, 6), "*/*/*");
}

bool has_digit(std::string_view cell) {
  return cell.find_first_of("0123456789") != std::string_view::npos;
}

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 11> marks{"",    "-",   "na",   "n/a",  "#n/a",  "<na>",
                                                   "nan", "nat", "null", "none", "\u2014"};
  return matches_any(lower_case(cell), marks);
}

void refuse(const Cell& cell, std::string_view cause) {
  throw InputError(fmt::format("line {}: '{}' {}", cell.line, cell.text.substr(0, 40), cause));
}

std::optional<Row> RowReader::next() {
  while (!text_.empty()) {
    Row row{line_};
    for (std::size_t column = 0;; ++column) {
      // Spreadsheets pad rows with thousands of empty cells, which cost nothing here.
      if (auto cell = take_cell(row); !cell.empty()) {
        if (column >= most_columns)
          throw InputError(fmt::format("line {} has more than the limit of {} columns", row.line, most_columns));
        row.cells.resize(column);
        row.cells.push_back(std::move(cell));
      }
      if (!text_.starts_with(delimiter_)) break;
      text_.remove_prefix(1);
    }
    text_.remove_prefix(text_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text_.size()));
    ++line_;
    if (!row.cells.empty()) return row;
  }
  return std::nullopt;
}

// Removes one cell from the text, and leaves what ends it.
std::string RowReader::take_cell(Row& row) {
  text_.remove_prefix(std::min(text_.size(), text_.find_first_not_of(' ')));
  std::string cell;
  bool quoted = text_.starts_with('"');
  std::size_t at = quoted ? 1 : 0;
  for (; at < text_.size(); ++at) {
    const char letter = text_[at];
    if (!quoted && (letter == delimiter_ || letter == '\n' || letter == '\r')) break;
    if (letter == '\n') ++line_;
    if (quoted && letter == '"' && !text_.substr(at + 1).starts_with('"')) {
      quoted = false;
      continue;
    }
    cell += letter;
    if (quoted && letter == '"') ++at;
  }
  text_.remove_prefix(at);
  row.has_open_quote = quoted;
  return std::string(trim(cell));
}

std::vector<double> parse_column(const std::vector<Cell>& cells, char delimiter) {
  std::vector<double> with_point;
  std::vector<double> with_comma;
  const Cell* needs_point = nullptr;
  const Cell* needs_comma = nullptr;
  for (const Cell& cell : cells) {
    if (cell.text.size() > 64) refuse(cell, "is not a number");
    const auto text = without_spacing(cell.text);
    const auto point = read_with(text, '.');
    const auto comma = read_with(text, ',');
    if (!point && !comma) refuse(cell, "is not a number");
    if (!comma) needs_point = &cell;
    if (!point) needs_comma = &cell;
    if (needs_point != nullptr && needs_comma != nullptr) {
      refuse(*needs_comma, fmt::format("has a decimal comma, but line {} has a decimal point", needs_point->line));
    }
    with_point.push_back(point.value_or(0));
    with_comma.push_back(comma.value_or(0));
  }
  if (needs_comma != nullptr) return with_comma;
  if (needs_point != nullptr || with_point == with_comma) return with_point;
  const auto marked = [&](char mark) {
    return std::ranges::count_if(cells, [&](const Cell& cell) { return cell.text.contains(mark); });
  };
  if (delimiter == ';' && marked(',') == std::ssize(cells)) return with_comma;
  if (delimiter != ';' && marked(',') == 0) return with_point;
  refuse(cells[std::ranges::mismatch(with_point, with_comma).in1 - with_point.begin()],
         "may have decimals or thousands; write it without a thousands separator, or with one more decimal");
}

}  // namespace threadfit
