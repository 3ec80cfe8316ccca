#pragma once

#include <ctime>
#include <span>
#include <string>
#include <vector>

#include "model/job_record.hpp"

// The words and tables that the text and the HTML of `jobs` share. Times are in the local zone.
namespace threadfit {

struct JobTable {
  struct Column {
    std::string heading;
    bool is_number = false;
    std::vector<std::string> cells;
  };

  std::vector<Column> columns;
  std::size_t rows = 0;
};

// Of the jobs, or of the groups. A column that is empty in every row is left out, and other empty cells are dashes.
JobTable table_of(const JobList& list, const JobQuery& query);

// "Jobs of ada since 2027-01-03 20:31 UTC".
std::string describe(const JobQuery& query);

// "3 jobs used 2.0 h of CPU time, wasted 1.4 h of it (73%), and left 17 min of their allocations idle".
std::string describe(const JobTotal& total, std::string_view noun = "job");

// "user ada, on node17, Slurm job 4121.0, account physics, id gjn0a4k-412".
std::string describe_owner(const JobRecord& job);

// "train.py wasted 73% of its CPU time".
std::string headline_of(const JobRecord& job);

// A job's figures, each under a short label.
struct JobFigure {
  std::string label;
  std::string text;
};
std::vector<JobFigure> figures_of(const JobRecord& job);

// As a report would have them. The first detail of each says for how long it held.
std::vector<Finding> findings_of(const JobRecord& job);

// Whether each job gets a report of its own, and not a row.
inline bool is_report(const JobQuery& query) {
  return !query.id.empty() && query.by == JobGrouping::none;
}

// Those that get one: all, or of a job on several nodes only the leading node's.
std::span<const JobRecord> reported_jobs(const JobList& list);

// Within the years that can be printed.
std::time_t calendar_time(double unix_time);

}  // namespace threadfit
