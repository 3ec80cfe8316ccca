#include <fmt/format.h>

#include <algorithm>

#include "exporters/jobs/job_words.hpp"
#include "exporters/jobs/jobs.hpp"
#include "exporters/text/terminal.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// A longer cell pushes the rest of its own row aside, so one long name does not widen every row.
constexpr std::size_t widest_column = 32;

void add_table(Page& page, const JobTable& table) {
  std::vector<std::string> lines(table.rows + 1);
  for (const auto& [heading, is_number, cells] : table.columns) {
    std::size_t width = heading.size();
    for (const auto& cell : cells) width = std::max(width, std::min(cell.size(), widest_column));
    for (std::size_t row = 0; row < lines.size(); ++row) {
      const std::string& cell = row == 0 ? heading : cells[row - 1];
      lines[row] += is_number ? fmt::format("{:>{}}  ", cell, width) : fmt::format("{:<{}}  ", cell, width);
    }
  }
  for (const auto& line : lines) page.add({{&line == lines.data() ? Ink::bold : Ink::plain, std::string(trim(line))}});
}

void add_report(Page& page, const JobRecord& job) {
  page.line(0, Ink::bold, headline_of(job));
  page.line(2, describe_owner(job));
  for (const auto& [label, text] : figures_of(job)) page.line(2, Ink::dim, label + ':', text);
  for (const Finding& finding : findings_of(job)) add_finding(page, finding);
  if (!job.diagnosis.launch_lines.empty()) page.line(2, Ink::green, "start it with:");
  for (const auto& line : job.diagnosis.launch_lines) page.line(4, Ink::bold, line);
}

}  // namespace

std::string render_text(const JobList& list, const JobQuery& query, TerminalStyle style) {
  Page page(style);
  if (is_report(query)) {
    if (list.total.jobs > 1) page.line(0, Ink::bold, "job " + query.id + ':', describe(list.total, "part"));
    add_nodes(page, list.nodes);
    for (const JobRecord& job : reported_jobs(list)) {
      if (!page.lines().empty()) page.blank();
      add_report(page, job);
    }
    return page.text();
  }
  if (list.total.jobs == 0) {
    page.line(0, describe(query) + ": none. To look further back, give --since, such as --since 30d");
    return page.text();
  }
  page.line(0, Ink::dim, describe(query));
  add_table(page, table_of(list, query));
  page.line(0, describe(list.total));
  return page.text();
}

}  // namespace threadfit
