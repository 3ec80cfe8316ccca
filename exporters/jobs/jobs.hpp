#pragma once

#include <ctime>
#include <string>

#include "exporters/text/page.hpp"
#include "model/job_record.hpp"

// What `threadfit jobs` prints: a list, totals by user or account, or with an id each job's own report.
namespace threadfit {

std::string render_text(const JobList& list, const JobQuery& query, TerminalStyle style);
std::string render_html(const JobList& list, const JobQuery& query);
std::string render_json(const JobList& list, const JobQuery& query);
std::string render_csv(const JobList& list, const JobQuery& query);

// The webhook's body for a job that has ended.
std::string render_end_event(const JobRecord& job, const std::string& instance, std::time_t time);

}  // namespace threadfit
