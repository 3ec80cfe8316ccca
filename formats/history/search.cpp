#include "formats/history/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "formats/history/tables.hpp"

// A query's values reach SQLite only as bound parameters. The SQL itself is put together from constants.
namespace threadfit {
namespace {

// Of `end_time`. The end is left out.
struct TimeRange {
  double from = 0;
  double to = 0;
};

TimeRange range_of(const JobQuery& query) {
  return {std::clamp(query.since.value_or(0), 0.0, end_of_time),
          std::clamp(query.until.value_or(end_of_time), 0.0, end_of_time)};
}

// Slurm spells a step 4121.0 and an array's task 4120_3. PBS and LSF spell the task 4120[3], and PBS adds its server,
// as in 4121.pbs01. `:stem` is what comes before those marks, so that an index can be used.
constexpr auto id_condition = R"(number IN (
  SELECT number FROM jobs WHERE id = :id UNION
  SELECT number FROM jobs WHERE job != '' AND job IN (:id, :stem) AND :id IN (job, job || '.' || step) UNION
  SELECT number FROM jobs WHERE job != '' AND job > :id || '.' AND job < :id || '/' UNION
  SELECT number FROM jobs WHERE array_job != '' AND array_job IN (:id, :stem)
    AND :id IN (array_job, array_job || '_' || array_task, array_job || '[' || array_task || ']')))";

// For both `jobs` and `hourly_totals`.
std::string owner_conditions(const JobQuery& query) {
  return std::string(query.uid ? " AND uid = :uid" : "") + (query.user.empty() ? "" : " AND user = :user") +
         (query.account.empty() ? "" : " AND account = :account");
}

std::string job_conditions(const JobQuery& query) {
  if (query.id.empty()) return "end_time >= :from AND end_time < :to" + owner_conditions(query);
  // The plus keeps SQLite from choosing the index of times over the few rows with that id.
  return fmt::format("{} AND +end_time >= :from AND +end_time < :to{}", id_condition, owner_conditions(query));
}

sqlite::Statement prepare(const sqlite::Database& database, const std::string& sql, const JobQuery& query,
                          TimeRange range) {
  auto statement = database.prepare(sql);
  statement.bind("id", query.id).bind("stem", query.id.substr(0, query.id.find_first_of("._[")));
  statement.bind("uid", query.uid).bind("user", query.user).bind("account", query.account);
  statement.bind("from", range.from).bind("to", range.to).bind("limit", std::max(0, query.limit));
  return statement;
}

std::vector<JobRecord> list_jobs(const sqlite::Database& database, const JobQuery& query) {
  constexpr std::array orders{"", "wasted_cpu_seconds DESC, ", "idle_cpu_seconds DESC, ", "cpu_seconds DESC, "};
  // Only the numbers are sorted, since whole records would take a hundred times the memory.
  const auto sql = fmt::format("SELECT number FROM jobs WHERE {} ORDER BY {}end_time DESC, number DESC LIMIT :limit",
                               job_conditions(query), orders.at(static_cast<std::size_t>(query.order)));
  auto numbers = prepare(database, sql, query, range_of(query));
  auto row = database.prepare(select_records() + " WHERE number = :number");
  std::vector<JobRecord> records;
  while (numbers.next_row()) {
    row.bind("number", numbers.next<std::int64_t>());
    while (row.next_row()) records.push_back(read_record(row));
  }
  return records;
}

// Adds up rows by user or account. SQL's GROUP BY would sort them all first.
class Groups {
 public:
  Groups(const sqlite::Database& database, const JobQuery& query) : database_(database), query_(query) {}

  void add_jobs(TimeRange range) {
    add_rows(fmt::format("SELECT {}, 1, end_time - start_time, {} FROM jobs WHERE {}", key_columns(), use_columns(),
                         job_conditions(query_)),
             range);
  }

  void add_whole_hours(TimeRange range) {
    add_rows(fmt::format("SELECT {}, jobs, seconds, {} FROM hourly_totals WHERE hour >= :from AND hour < :to{}",
                         key_columns(), use_columns(), owner_conditions(query_)),
             {range.from / seconds_per_hour, range.to / seconds_per_hour});
  }

  std::vector<JobTotal> take() {
    std::vector<JobTotal> totals;
    for (auto& [key, total] : by_key_) {
      if (query_.by == JobGrouping::user) total.name = name_or_uid(total.name, key.first);
      totals.push_back(std::move(total));
    }
    return totals;
  }

 private:
  // A uid and a name. A user goes by the uid, since the name may have changed, or may not always have been known.
  std::string_view key_columns() const {
    constexpr std::array columns{"NULL, ''", "nullif(uid, -1), user", "NULL, account"};
    return columns.at(static_cast<std::size_t>(query_.by));
  }

  void add_rows(const std::string& sql, TimeRange range) {
    for (auto row = prepare(database_, sql, query_, range); row.next_row();) {
      const auto uid = row.next<std::optional<int>>();
      const JobTotal part{row.next<std::string>(), row.next<std::int64_t>(), row.next<double>(), read_use(row)};
      JobTotal& total = by_key_[{uid, uid ? "" : part.name}];
      total.add(part);
      if (!part.name.empty()) total.name = part.name;
    }
  }

  const sqlite::Database& database_;
  const JobQuery& query_;
  std::map<std::pair<std::optional<int>, std::string>, JobTotal> by_key_;
};

// Whole hours come from their sums, and only the parts of an hour at either end from the jobs themselves.
std::vector<JobTotal> totals_by_group(const sqlite::Database& database, const JobQuery& query) {
  const TimeRange all = range_of(query);
  const TimeRange hours{std::ceil(all.from / seconds_per_hour) * seconds_per_hour,
                        std::floor(all.to / seconds_per_hour) * seconds_per_hour};
  Groups groups(database, query);
  if (query.id.empty() && hours.from < hours.to) {
    groups.add_jobs({all.from, hours.from});
    groups.add_whole_hours(hours);
    groups.add_jobs({hours.to, all.to});
  } else {
    groups.add_jobs(all);
  }
  return groups.take();
}

// A group has no end, so that order stands for the usual question: who wasted the most?
void sort_groups(std::vector<JobTotal>& groups, JobOrder order) {
  std::ranges::stable_sort(groups, std::greater<>(), [order](const JobTotal& group) {
    const JobUse& use = group.use;
    const auto first = order == JobOrder::cpu    ? use.cpu_seconds
                       : order == JobOrder::idle ? use.idle_cpu_seconds
                                                 : use.wasted_cpu_seconds;
    return std::tuple(first, use.idle_cpu_seconds, use.cpu_seconds);
  });
}

}  // namespace

JobList search(const sqlite::Database& database, const JobQuery& query) {
  JobList list;
  auto groups = totals_by_group(database, query);
  for (const JobTotal& group : groups) list.total.add(group);
  if (query.by == JobGrouping::none) {
    list.jobs = list_jobs(database, query);
  } else {
    sort_groups(groups, query.order);
    list.groups = std::move(groups);
  }
  return list;
}

}  // namespace threadfit
