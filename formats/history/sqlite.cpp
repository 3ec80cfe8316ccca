#include "formats/history/sqlite.hpp"

#include <sqlite3.h>

#include <cmath>
#include <system_error>

#include "model/text.hpp"

namespace threadfit::sqlite {
namespace {

constexpr int lock_wait_ms = 2000;  // for someone who has the file open in the sqlite3 shell
constexpr int steps_between_stop_checks = 10'000;

void check(sqlite3* connection, int result) {
  if (result == SQLITE_OK) return;
  std::string message = printable(sqlite3_errmsg(connection));
  // Our SQL is fixed, so a plain error means that the tables are not the ones that it names.
  for (const int damage : {SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR, SQLITE_CONSTRAINT}) {
    if (result == damage) throw Damaged(message);
  }
  const int cause = sqlite3_system_errno(connection);
  if (cause != 0 && (result == SQLITE_IOERR || result == SQLITE_CANTOPEN))
    message += ": " + std::generic_category().message(cause);
  throw Error(message);
}

// SQLite resolves every link in a path, which takes the right to search each folder on the way. The daemon may lack
// that, and reaches its folder through /proc/self/fd instead. So this file system takes a path as it is given.
const char* file_system() {
  static sqlite3_vfs* const as_given = [] {
    static sqlite3_vfs copy = *sqlite3_vfs_find(nullptr);
    copy.zName = "as-given";
    copy.xFullPathname = [](sqlite3_vfs* /*self*/, const char* path, int size, char* out) {
      sqlite3_snprintf(size, out, "%s", path);
      return std::ssize(std::string_view(path)) < size ? SQLITE_OK : SQLITE_CANTOPEN;
    };
    sqlite3_vfs_register(&copy, 0);
    return &copy;
  }();
  return as_given->zName;
}

}  // namespace

Statement::Statement(sqlite3_stmt* statement) : statement_(statement, sqlite3_finalize) {}

bool Statement::next_row() {
  next_column_ = 0;
  if (sqlite3_step(statement_.get()) == SQLITE_ROW) return true;
  check(sqlite3_db_handle(statement_.get()), sqlite3_reset(statement_.get()));  // which repeats the step's error
  return false;
}

void Statement::run() {
  while (next_row()) continue;
}

int Statement::parameter(std::string_view name) const {
  return sqlite3_bind_parameter_index(statement_.get(), (':' + std::string(name)).c_str());
}

bool Statement::is_null(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

void Statement::set(int index, std::nullopt_t /*null*/) {
  sqlite3_bind_null(statement_.get(), index);
}

void Statement::set(int index, std::int64_t number) {
  sqlite3_bind_int64(statement_.get(), index, number);
}

// One number that is not finite would spoil every total for good.
void Statement::set(int index, double number) {
  sqlite3_bind_double(statement_.get(), index, std::isfinite(number) ? number : 0);
}

void Statement::set(int index, const std::string& text) {
  check(sqlite3_db_handle(statement_.get()),
        sqlite3_bind_text64(statement_.get(), index, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::get(int column, std::int64_t& number) const {
  number = sqlite3_column_int64(statement_.get(), column);
}

void Statement::get(int column, double& number) const {
  number = sqlite3_column_double(statement_.get(), column);
  if (!std::isfinite(number)) number = 0;
}

void Statement::get(int column, std::string& text) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column));
  text = printable(bytes != nullptr ? bytes : "");
}

Database::Database(const std::string& path, Access access) : connection_(nullptr, sqlite3_close_v2) {
  const int mode = access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* opened = nullptr;
  const int result = sqlite3_open_v2(path.c_str(), &opened, mode | SQLITE_OPEN_NOMUTEX, file_system());
  connection_.reset(opened);
  check(opened, result);
  sqlite3_busy_timeout(opened, lock_wait_ms);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  // Root may read a file that a lesser user wrote.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

void Database::execute(const std::string& sql) const {
  check(connection_.get(), sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

Statement Database::prepare(const std::string& sql) const {
  sqlite3_stmt* prepared = nullptr;
  check(connection_.get(), sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr));
  return Statement(prepared);
}

std::int64_t Database::number(const std::string& sql) const {
  Statement statement = prepare(sql);
  return statement.next_row() ? statement.next<std::int64_t>() : 0;
}

void Database::transaction(const std::function<void()>& work) const {
  transaction(work, [] { return false; });
}

void Database::transaction(const std::function<void()>& work, std::function<bool()> should_stop) const {
  const auto ask = [](void* function) { return (*static_cast<std::function<bool()>*>(function))() ? 1 : 0; };
  const auto stop_asking = [this] { sqlite3_progress_handler(connection_.get(), 0, nullptr, nullptr); };
  execute("BEGIN");
  try {
    sqlite3_progress_handler(connection_.get(), steps_between_stop_checks, ask, &should_stop);
    work();
    stop_asking();
    execute("COMMIT");
  } catch (...) {
    stop_asking();
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);  // some errors have done that already
    throw;
  }
}

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

}  // namespace threadfit::sqlite
