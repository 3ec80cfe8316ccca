#include "formats/history/job_store.hpp"

#include "formats/history/search.hpp"
#include "formats/history/tables.hpp"

namespace threadfit {
namespace {

// The kernel caches the file anyway, so SQLite gets 64 KiB of the daemon's memory. NORMAL waits for the disk only when
// the log is moved into the file, which is at 1 MiB.
constexpr auto settings =
    "PRAGMA cache_size = -64; PRAGMA temp_store = MEMORY; PRAGMA synchronous = NORMAL;"
    "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 1048576";

// So few that neither a user's question nor the end of a job waits long behind them.
constexpr int most_deleted_at_once = 200;

}  // namespace

JobStore::JobStore(const std::string& path, sqlite::Access access)
    : database_(path, access), has_tables_(prepare_tables(database_, access)) {
  database_.execute(settings);
}

void JobStore::save(const std::vector<JobRecord>& records) const {
  if (!records.empty()) database_.transaction([&] { write_records(database_, records); });
}

std::vector<JobRecord> JobStore::running_jobs() const {
  std::vector<JobRecord> records;
  auto rows = database_.prepare(select_records() + " WHERE is_running");
  while (rows.next_row()) records.push_back(read_record(rows));
  return records;
}

JobList JobStore::find(const JobQuery& query, const std::function<bool()>& should_stop) const {
  JobList list;
  if (has_tables_) database_.transaction([&] { list = search(database_, query); }, should_stop);
  return list;
}

bool JobStore::trim(double oldest_end_time, std::int64_t most_bytes) const {
  const auto used_pages = database_.number("PRAGMA page_count") - database_.number("PRAGMA freelist_count");
  const bool is_too_large = used_pages * database_.number("PRAGMA page_size") > most_bytes;
  bool has_deleted = false;
  database_.transaction([&] {
    database_
        .prepare(
            "DELETE FROM jobs WHERE number IN "
            "(SELECT number FROM jobs WHERE end_time < :oldest AND NOT is_running ORDER BY end_time LIMIT :most)")
        .bind("oldest", is_too_large ? end_of_time : oldest_end_time)
        .bind("most", most_deleted_at_once)
        .run();
    has_deleted = database_.number("SELECT changes()") > 0;
    if (has_deleted) database_.execute("PRAGMA incremental_vacuum");  // gives the freed pages back to the disk
  });
  return has_deleted;
}

void JobStore::checkpoint() const {
  database_.execute("PRAGMA wal_checkpoint(TRUNCATE)");
}

}  // namespace threadfit
