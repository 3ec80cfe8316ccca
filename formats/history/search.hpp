#pragma once

#include "formats/history/sqlite.hpp"
#include "model/job_record.hpp"

namespace threadfit {

constexpr double end_of_time = 1e12;  // a Unix time that is later than any job

// The jobs that a query asks for, and their totals. Call it within a transaction, so that the two agree.
JobList search(const sqlite::Database& database, const JobQuery& query);

}  // namespace threadfit
