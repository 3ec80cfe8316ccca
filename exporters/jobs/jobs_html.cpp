#include "exporters/html/html.hpp"
#include "exporters/html/page.hpp"
#include "exporters/jobs/job_words.hpp"
#include "exporters/jobs/jobs.hpp"

namespace threadfit {
namespace {

Html table_html(const JobTable& table) {
  std::vector<Fields> headings;
  std::vector<std::vector<Fields>> cells(table.rows);
  for (const auto& column : table.columns) {
    headings.push_back({{"text", column.heading}, {"is_number", column.is_number}});
    for (std::size_t row = 0; row < table.rows; ++row)
      cells[row].push_back({{"text", column.cells[row]}, {"is_number", column.is_number}});
  }
  std::vector<Fields> rows;
  rows.reserve(cells.size());
  for (auto& row : cells) rows.push_back({{"cells", std::move(row)}});
  return render_template("jobs.mustache", {{"headings", std::move(headings)}, {"rows", std::move(rows)}});
}

// The parts of a bar of all the CPU time that it had, coloured as the report of `diagnose` colours them.
std::vector<Fields> shares_of(const JobUse& use) {
  const double all = use.cpu_seconds + use.idle_cpu_seconds.value_or(0);
  std::vector<Fields> shares;
  const auto add = [&](const std::string& colour, const std::string& words, std::optional<double> seconds) {
    if (!seconds || all <= 0) return;
    const double percent = 100 * *seconds / all;
    shares.push_back(
        {{"colour", colour}, {"words", words}, {"size", fixed(percent, 1)}, {"percent", fixed(percent, 0)}});
  };
  add("working", use.useful_cpu_seconds ? "useful" : "running", use.useful_cpu_seconds.value_or(use.cpu_seconds));
  add("waiting_for_threads", "wasted", use.wasted_cpu_seconds);
  add("idle", "idle", use.idle_cpu_seconds);
  return shares;
}

Html job_html(const JobRecord& job) {
  std::vector<Fields> figures;
  for (const auto& [label, text] : figures_of(job)) figures.push_back({{"label", label}, {"text", text}});
  return render_template("job.mustache", {{"name", job.name},
                                          {"owner", describe_owner(job)},
                                          {"shares", shares_of(job.use)},
                                          {"figures", std::move(figures)},
                                          {"findings_html", findings_html(findings_of(job))},
                                          {"launch_html", launch_html(job.diagnosis.launch_lines)}});
}

}  // namespace

std::string render_html(const JobList& list, const JobQuery& query) {
  if (list.total.jobs == 0) return render_page("No jobs", describe(query), {});
  if (!is_report(query)) return render_page(describe(query), describe(list.total), table_html(table_of(list, query)));
  Html reports;
  for (const JobRecord& job : reported_jobs(list)) reports += job_html(job);
  reports += nodes_html(list.nodes);
  const auto headline = list.jobs.size() == 1 ? headline_of(list.jobs.front()) : "Job " + query.id;
  return render_page(headline, describe(list.total, list.total.jobs > 1 ? "part" : "job"), std::move(reports));
}

}  // namespace threadfit
