#pragma once

#include <vector>

#include "model/job_record.hpp"
#include "model/report.hpp"

// One report on a job, from what was seen on each of its nodes.
namespace threadfit {

// Each report must have a host's name in its origin. Of several jobs, it takes the one that is on the most nodes.
// Throws InputError if they have no job in common.
Report merge_reports(std::vector<Report> reports);

// Puts the slow node's record first, with a finding that says so, and fills in the list's `nodes`.
void compare_records(JobList& list);

}  // namespace threadfit
