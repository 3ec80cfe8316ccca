#include "tuning/scale/table/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "model/text.hpp"
#include "tuning/scale/table/headings.hpp"

namespace threadfit {
namespace {

constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;
constexpr std::size_t longest_unit = 20;

// Where the last number ends.
std::size_t number_end(std::string_view text) {
  return text.find_last_of("0123456789") + 1;
}

// "6.17 ± 0.07 t/s" gives "6.17 t/s", and "1.2 s ± 40 ms" gives "1.2 s".
std::string without_deviation(std::string_view text) {
  const auto at = std::min({text.find("±"), text.find("+/-"), text.find("+-")});
  if (at == std::string_view::npos) return std::string(text);
  const auto value = trim(text.substr(0, at));
  const auto after = text.substr(number_end(text));
  return std::string(value) + std::string(number_end(value) < value.size() || trim(after) == "%" ? "" : after);
}

std::optional<double> seconds_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 7> units{{
      {"ns", 1e-9},
      {"us,µs,μs", 1e-6},
      {"ms,msec", 1e-3},
      {"s,sec,secs,second,seconds", 1},
      {"m,min,mins,minute,minutes", minute},
      {"h,hr,hrs,hour,hours", hour},
      {"d,day,days", day},
  }};
  for (const auto& [names, seconds] : units) {
    if (matches_any(unit, split(names, ","))) return seconds;
  }
  return std::nullopt;
}

// One number of a duration, and the seconds in its unit.
struct Part {
  std::string number;
  double seconds = 1;
};

// "1:02:03" or "2:03.45". Two fields are minutes and seconds, unless `hours_first`.
bool add_clock(std::string_view text, bool hours_first, std::vector<Part>& parts) {
  const auto fields = split(text, ":");
  if (std::ssize(fields) != std::ranges::count(text, ':') + 1 || fields.size() > 3) return false;
  double seconds = fields.size() == 3 || hours_first ? hour : minute;
  for (std::size_t i = 0; i < fields.size(); ++i, seconds /= 60) {
    const auto whole = i + 1 == fields.size() ? fields[i].substr(0, fields[i].find_first_of(".,")) : fields[i];
    const auto number = parse_number<unsigned>(whole);
    if (!number || (i > 0 && *number >= 60)) return false;
    parts.push_back({std::string(fields[i]), seconds});
  }
  return true;
}

std::string_view take_until(std::string_view& text, std::size_t end) {
  const auto taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

// "2m3.450s", "800 ms", Slurm's "1-02:03:04" or pandas's "0 days 00:02:03.45". Empty if it is no duration.
std::vector<Part> parts_of(std::string_view text, bool hours_first) {
  std::vector<Part> parts;
  constexpr std::string_view gnu_label = "elapsed";  // GNU time's default is "2:03.45elapsed"
  if (text.ends_with(gnu_label)) text.remove_suffix(gnu_label.size());
  while (!text.empty()) {
    const auto number = take_until(text, text.find_first_not_of("0123456789.,:"));
    if (number.contains(':'))
      return text.empty() && add_clock(number, hours_first || !parts.empty(), parts) ? parts : std::vector<Part>{};
    auto unit = trim(take_until(text, text.find_first_of("0123456789")));
    if (unit.ends_with(',')) unit.remove_suffix(1);  // Python's "1 day, 2:03:04"
    const auto seconds = unit == "-" && matches(text, "*:*") ? day : seconds_in(unit);
    if (number.empty() || !seconds || (!parts.empty() && *seconds >= parts.back().seconds)) return {};
    parts.push_back({std::string(number), *seconds});
  }
  return parts;
}

std::vector<double> parse_durations(const std::vector<Cell>& cells, int example_line, bool hours_first) {
  std::vector<double> values;
  for (const Cell& cell : cells) {
    const auto parts = parts_of(cell.text, hours_first);
    if (parts.empty()) refuse(cell, fmt::format("is not a duration, as line {} is; use one form", example_line));
    double& seconds = values.emplace_back();
    for (const auto& [number, unit] : parts) {
      // Nobody groups thousands beside minutes, so there a comma is a decimal mark, as in bash's "0m3,450s".
      auto text = number;
      if (parts.size() > 1) std::ranges::replace(text, ',', '.');
      seconds += unit * parse_column({{cell.line, text}}, ',').front();
    }
  }
  return values;
}

// Takes the "s" off "2.5 s", if the first cell has such a unit. The others must have the same.
std::string take_unit(std::vector<Cell>& cells) {
  auto unit = unit_of(cells.front().text);
  if (unit.empty()) return "";
  for (Cell& cell : cells) {
    if (unit_of(cell.text) != unit)
      refuse(cell, fmt::format("is not in '{}', as line {} is; use one unit", unit, cells.front().line));
    cell.text.resize(number_end(cell.text));
  }
  return unit;
}

}  // namespace

std::string unit_of(std::string_view cell) {
  const auto text = without_deviation(cell);
  const auto unit = trim(std::string_view(text).substr(number_end(text)));
  if (!is_numeric(text) || unit.empty() || unit.size() > longest_unit) return "";
  return std::isalpha(static_cast<unsigned char>(unit.front())) != 0 || seconds_in(unit) ? std::string(unit) : "";
}

Results parse_results(std::vector<Cell> cells, std::string_view header, char delimiter) {
  for (Cell& cell : cells) cell.text = without_deviation(cell.text);
  const bool hours_first = mentions(header, "hh mm,h mm,hours") && !mentions(header, "ss");
  // A column in one unit keeps it.
  const auto first_unit = unit_of(cells.front().text);
  const auto duration = std::ranges::find_if(cells, [&](const Cell& cell) {
    const auto parts = parts_of(cell.text, hours_first).size();
    return parts > 1 || (parts == 1 && unit_of(cell.text) != first_unit);
  });
  if (duration != cells.end()) return {parse_durations(cells, duration->line, hours_first), "s"};
  auto unit = take_unit(cells);
  return {parse_column(cells, delimiter), std::move(unit)};
}

}  // namespace threadfit
