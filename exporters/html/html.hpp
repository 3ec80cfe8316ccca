#pragma once

#include <string>

#include "exporters/html/templates.hpp"
#include "model/report.hpp"

namespace threadfit {

// One self-contained page: findings and fixes, then the CPU map and what each workload's threads did.
std::string render_html(const Report& report);

// Only the host, under a notice that jobs are hidden.
std::string render_html_without_jobs(const Report& report);

// The report's sections, for use inside another page.
Html report_html(const Report& report);
Html nodes_html(const std::vector<NodeSummary>& nodes);
Html findings_html(const std::vector<Finding>& findings);

}  // namespace threadfit
