#pragma once

#include <span>
#include <string>

#include "exporters/text/page.hpp"
#include "model/report.hpp"

namespace threadfit {

// `verbose` adds what a user need not act on, such as the rules that were ruled out.
std::string render_text(const Report& report, TerminalStyle style, bool verbose = false);
void add_workload(Page& page, const WorkloadReport& workload, bool verbose);
void add_finding(Page& page, const Finding& finding);
void add_nodes(Page& page, std::span<const NodeSummary> nodes);

std::string render_text(const HostReport& host, TerminalStyle style);

}  // namespace threadfit
