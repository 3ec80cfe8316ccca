#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/history/sqlite.hpp"
#include "model/job_record.hpp"

namespace threadfit {

constexpr const char* history_file_name = "history.db";

// The job history: one SQLite file, with a write-ahead log beside it. What `save` has returned from outlives a kill of
// the process. A power cut can lose the last records, but does not damage the file.
//
// Every call throws sqlite::Damaged if the file is beyond use, and InspectionError for any other failure.
class JobStore {
 public:
  // To write, it makes the file if there is none. One that is damaged or of a newer format is left as it is.
  JobStore(const std::string& path, sqlite::Access access);

  // All or none. Each replaces the record with its id, if there is one.
  void save(const std::vector<JobRecord>& records) const;

  std::vector<JobRecord> running_jobs() const;

  // Fails once `should_stop` returns true.
  JobList find(const JobQuery& query, const std::function<bool()>& should_stop = [] { return false; }) const;

  // Deletes some of the finished jobs that ended before that time, or of the oldest if the file is over that size.
  // Returns false once there is nothing more to delete.
  bool trim(double oldest_end_time, std::int64_t most_bytes) const;

  // Moves the log into the file, so that a copy of the file alone is whole.
  void checkpoint() const;

  bool has_moved() const { return database_.has_moved(); }

 private:
  sqlite::Database database_;
  bool has_tables_;
};

}  // namespace threadfit
