#include <fmt/format.h>
#include <fmt/ranges.h>

#include "exporters/jobs/job_json.hpp"
#include "exporters/jobs/jobs.hpp"

namespace threadfit {
namespace {

// A spreadsheet runs a cell that begins with one of these, even in quotes, but not after an apostrophe.
bool starts_formula(std::string_view text) {
  const auto first = text.find_first_not_of(" \"");
  return first != std::string_view::npos && std::string_view("=+-@").contains(text[first]);
}

// As RFC 4180 has it. Where the decimal mark is a comma, spreadsheets begin a new cell at a semicolon too.
std::string text_cell(std::string_view text) {
  std::string cell;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if ((i == 0 || text[i - 1] == ';') && starts_formula(text.substr(i))) cell += '\'';
    cell.append(text[i] == '"' ? 2 : 1, text[i]);
  }
  return text.find_first_of(",;\"") == std::string_view::npos ? cell : '"' + cell + '"';
}

// A list becomes one cell, and of a finding only the rule is given.
std::string cell_of(const Json& value) {
  if (value.is_string()) return text_cell(value.get_ref<const std::string&>());
  if (!value.is_array()) return value.is_null() ? "" : value.dump();
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back((item.is_object() ? item.at("rule") : item).get<std::string>());
  return text_cell(fmt::format("{}", fmt::join(items, "; ")));
}

std::string line_of(const Json& object, bool is_header) {
  std::vector<std::string> cells;
  for (const auto& item : object.items()) cells.push_back(is_header ? item.key() : cell_of(item.value()));
  return fmt::format("{}\n", fmt::join(cells, ","));
}

}  // namespace

std::string render_csv(const JobList& list, const JobQuery& query) {
  std::string text =
      line_of(query.by == JobGrouping::none ? json_of(JobRecord{}) : json_of(JobTotal{}, query.by), true);
  for (const JobRecord& job : list.jobs) text += line_of(json_of(job), false);
  for (const JobTotal& group : list.groups) text += line_of(json_of(group, query.by), false);
  return text;
}

}  // namespace threadfit
