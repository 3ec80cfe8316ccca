#pragma once

#include "exporters/json/json_parts.hpp"
#include "model/job_record.hpp"

// One job's or one group's object. The CSV has the same columns.
namespace threadfit {

Json json_of(const JobRecord& job);
Json json_of(const JobTotal& total, JobGrouping by);

}  // namespace threadfit
