#include "formats/history/tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "formats/history/job_schema.hpp"
#include "formats/json_size.hpp"

namespace threadfit {
namespace {

constexpr int application_id = 0x74666974;  // "tfit", by which file(1) and we know the file
constexpr std::size_t most_diagnosis_depth = 8;
constexpr std::size_t most_diagnosis_bytes = 1 << 20;

// The words of findings are most of a record, so they are kept apart from what is searched and sorted.
constexpr auto job_tables = R"(
CREATE TABLE jobs (
  number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, host TEXT NOT NULL,
  uid INTEGER, user TEXT NOT NULL, scheduler TEXT NOT NULL, job TEXT NOT NULL, step TEXT NOT NULL,
  account TEXT NOT NULL, array_job TEXT NOT NULL, array_task TEXT NOT NULL,
  unit TEXT NOT NULL, container TEXT NOT NULL, pod TEXT NOT NULL, pod_namespace TEXT NOT NULL,
  boot_id TEXT NOT NULL, pid INTEGER NOT NULL, start_ns INTEGER NOT NULL,
  start_time REAL NOT NULL, end_time REAL NOT NULL, watched_seconds REAL NOT NULL,
  is_running INTEGER NOT NULL, end_was_missed INTEGER NOT NULL, peak_memory_bytes INTEGER,
  cpu_seconds REAL NOT NULL, useful_cpu_seconds REAL, wasted_cpu_seconds REAL,
  allocated_cpu_seconds REAL, idle_cpu_seconds REAL, gpu_seconds REAL, gpu_busy_seconds REAL);
CREATE INDEX jobs_by_end ON jobs (end_time);
CREATE INDEX jobs_by_owner ON jobs (uid, end_time);
CREATE INDEX jobs_by_job ON jobs (job) WHERE job != '';
CREATE INDEX jobs_by_array ON jobs (array_job) WHERE array_job != '';
CREATE INDEX running_jobs ON jobs (is_running) WHERE is_running;
CREATE TABLE diagnoses (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
)";

// The sums of the jobs that ended in each hour, so that a total need not read every job. Jobs are summed only with
// those that lack the same figures, which `unknown` has a bit for each of, so a sum is NULL just where theirs are.
constexpr auto totals_table = R"(
CREATE TABLE hourly_totals (
  hour INTEGER, uid INTEGER, user TEXT, account TEXT, unknown INTEGER, jobs INTEGER NOT NULL, seconds REAL NOT NULL,
  cpu_seconds REAL NOT NULL, useful_cpu_seconds REAL, wasted_cpu_seconds REAL,
  allocated_cpu_seconds REAL, idle_cpu_seconds REAL, gpu_seconds REAL, gpu_busy_seconds REAL,
  PRIMARY KEY (hour, uid, user, account, unknown)) WITHOUT ROWID;
)";

// The body of a trigger, which adds the row `new` to its hour's sums, or takes the row `old` from them.
std::string change_totals(std::string_view row) {
  const bool adds = row == "new";
  std::vector<std::string> unknown;
  std::vector<std::string> values;
  std::vector<std::string> changes;
  for (const auto column : split(JobUse::field_names, ", ")) {
    unknown.push_back(fmt::format("({}.{} IS NULL) * {}", row, column, 1 << unknown.size()));
    values.push_back(fmt::format("new.{}", column));
    changes.push_back(fmt::format("{0} = {0} {1} {2}.{0}", column, adds ? '+' : '-', row));
  }
  const auto key = fmt::format("CAST({0}.end_time / {1} AS INTEGER), ifnull({0}.uid, -1), {0}.user, {0}.account, {2}",
                               row, seconds_per_hour, fmt::join(unknown, " + "));
  const auto update = fmt::format("SET jobs = jobs {0} 1, seconds = seconds {0} ({1}.end_time - {1}.start_time), {2}",
                                  adds ? '+' : '-', row, fmt::join(changes, ", "));
  if (adds) {
    return fmt::format(
        "INSERT INTO hourly_totals VALUES ({}, 1, new.end_time - new.start_time, {})\n"
        "ON CONFLICT DO UPDATE {};\n",
        key, fmt::join(values, ", "), update);
  }
  return fmt::format(
      "UPDATE hourly_totals {0} WHERE (hour, uid, user, account, unknown) = ({1});\n"
      "DELETE FROM hourly_totals WHERE (hour, uid, user, account, unknown) = ({1}) AND jobs = 0;\n",
      update, key);
}

void create_tables(const sqlite::Database& database) {
  database.execute("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
  database.transaction([&] {
    database.execute(job_tables);
    database.execute(totals_table);
    database.execute(
        fmt::format("CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN\n{0}END;"
                    "CREATE TRIGGER job_changed AFTER UPDATE ON jobs BEGIN\n{1}{0}END;"
                    "CREATE TRIGGER job_deleted AFTER DELETE ON jobs BEGIN\n{1}DELETE FROM diagnoses WHERE number = "
                    "old.number; END;"
                    "PRAGMA application_id = {2}; PRAGMA user_version = {3}",
                    change_totals("new"), change_totals("old"), application_id, history_format));
  });
}

// Calls `visit(name, field)` for each field that is a column of `jobs`.
void for_each_job_column(JobRecord& record, auto visit) {
  for_each_key(record, [&]<class T>(std::string_view name, T& field) {
    if constexpr (std::same_as<T, JobUse>) {
      for_each_key(field, visit);
    } else if constexpr (!std::same_as<T, JobDiagnosis>) {
      visit(name, field);
    }
  });
}

std::vector<std::string_view> job_columns() {
  std::vector<std::string_view> names;
  JobRecord any;
  for_each_job_column(any, [&](std::string_view name, const auto& /*field*/) { names.push_back(name); });
  return names;
}

// A job's figures are still worth having without it.
JobDiagnosis parse_diagnosis(const std::string& text) {
  try {
    if (measure_json(text).depth > most_diagnosis_depth) throw std::invalid_argument("it is nested too deeply");
    std::size_t bytes_left = most_diagnosis_bytes;
    return Decoder(nlohmann::json::parse(text), bytes_left).as<JobDiagnosis>();
  } catch (const std::exception&) {
    return {.not_checked = "its findings in the history are damaged"};
  }
}

}  // namespace

bool prepare_tables(const sqlite::Database& database, sqlite::Access access) {
  const auto format = database.number("PRAGMA user_version");
  const bool is_ours = database.number("PRAGMA application_id") == application_id;
  if (is_ours && format > history_format) {
    throw InspectionError(fmt::format("it is of format {}, from a newer threadfit, and this one knows only format {}",
                                      format, history_format));
  }
  if (is_ours && format == history_format) return true;
  if (database.number("SELECT count(*) FROM sqlite_schema") > 0) throw sqlite::Damaged("it is not a job history");
  if (access == sqlite::Access::write) create_tables(database);
  return access == sqlite::Access::write;
}

std::string use_columns() {
  return std::string(JobUse::field_names);
}

JobUse read_use(sqlite::Statement& row) {
  JobUse use;
  use.visit_fields([&](auto&... fields) { (row.read(fields), ...); });
  return use;
}

void write_records(const sqlite::Database& database, const std::vector<JobRecord>& records) {
  const auto columns = job_columns();
  auto job = database.prepare(
      fmt::format("INSERT INTO jobs ({0}) VALUES (:{1}) ON CONFLICT DO UPDATE SET ({0}) = (:{1})",
                  fmt::format("{}", fmt::join(columns, ", ")), fmt::format("{}", fmt::join(columns, ", :"))));
  auto diagnosis = database.prepare("INSERT OR REPLACE INTO diagnoses SELECT number, :json FROM jobs WHERE id = :id");
  for (JobRecord record : records) {
    for_each_job_column(record, [&](std::string_view name, const auto& field) { job.bind(name, field); });
    job.run();
    const auto json = nlohmann::json(record.diagnosis).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    diagnosis.bind("id", record.id).bind("json", json).run();
  }
}

std::string select_records() {
  return fmt::format("SELECT {}, json FROM jobs LEFT JOIN diagnoses USING (number)", fmt::join(job_columns(), ", "));
}

JobRecord read_record(sqlite::Statement& row) {
  JobRecord record;
  for_each_job_column(record, [&](std::string_view /*name*/, auto& field) { row.read(field); });
  record.diagnosis = parse_diagnosis(row.next<std::string>());
  return record;
}

}  // namespace threadfit
