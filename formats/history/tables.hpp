#pragma once

#include <string>
#include <vector>

#include "formats/history/sqlite.hpp"
#include "model/job_record.hpp"

// The history's tables, and how a record is spelt in them.
namespace threadfit {

constexpr int history_format = 1;
constexpr int seconds_per_hour = 3600;

// Makes the tables in a file that has none. Throws sqlite::Damaged if it has others, and InspectionError if it is of a
// newer format, in both cases before anything is written. Returns false for an empty file that may only be read.
bool prepare_tables(const sqlite::Database& database, sqlite::Access access);

// The columns of a JobUse, in the order of its fields and with commas between.
std::string use_columns();
JobUse read_use(sqlite::Statement& row);

// Adds each record, or replaces the one with its id.
void write_records(const sqlite::Database& database, const std::vector<JobRecord>& records);

// SQL for whole records, to which a WHERE clause can be added; and the record in one of its rows.
std::string select_records();
JobRecord read_record(sqlite::Statement& row);

}  // namespace threadfit
