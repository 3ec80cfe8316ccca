#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "model/errors.hpp"

struct sqlite3;
struct sqlite3_stmt;

// The few SQLite calls that the history needs, with ownership and exceptions.
namespace threadfit::sqlite {

// It may work later, as when the disk is full.
struct Error : InspectionError {
  using InspectionError::InspectionError;
};

// The file is not what we wrote, and no retry will help.
struct Damaged : Error {
  using Error::Error;
};

class Statement {
 public:
  // To the parameter `:name`, if the statement has it. An empty optional is NULL.
  template <class T>
  Statement& bind(std::string_view name, const T& value) {
    if (const int index = parameter(name); index > 0) set(index, value);
    return *this;
  }

  // Whether there is another row. After the last one, the statement can be bound and run again.
  bool next_row();
  void run();

  // Reads the row's next column. Text is made printable, since the file may not be as we left it.
  template <class T>
  void read(T& value) {
    get(next_column_++, value);
  }

  template <class T>
  T next() {
    T value{};
    read(value);
    return value;
  }

 private:
  friend class Database;
  explicit Statement(sqlite3_stmt* statement);

  int parameter(std::string_view name) const;
  bool is_null(int column) const;

  void set(int index, std::nullopt_t null);
  void set(int index, std::int64_t number);
  void set(int index, double number);
  void set(int index, const std::string& text);
  void set(int index, std::integral auto number) { set(index, static_cast<std::int64_t>(number)); }

  template <class T>
  void set(int index, const std::optional<T>& value) {
    value ? set(index, *value) : set(index, std::nullopt);
  }

  void get(int column, std::int64_t& number) const;
  void get(int column, double& number) const;
  void get(int column, std::string& text) const;

  template <std::integral T>
  void get(int column, T& number) const {
    std::int64_t wide = 0;
    get(column, wide);
    number = static_cast<T>(wide);
  }

  template <class T>
  void get(int column, std::optional<T>& value) const {
    value.reset();
    if (!is_null(column)) get(column, value.emplace());
  }

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  int next_column_ = 0;
};

enum class Access { read, write };

// For one thread at a time. Closing it writes nothing to the file.
class Database {
 public:
  Database(const std::string& path, Access access);

  void execute(const std::string& sql) const;
  Statement prepare(const std::string& sql) const;
  std::int64_t number(const std::string& sql) const;  // the first that it gives

  // All of `work` is done or none, and it sees the file in one state.
  void transaction(const std::function<void()>& work) const;

  // The same, but it fails once `should_stop` returns true.
  void transaction(const std::function<void()>& work, std::function<bool()> should_stop) const;

  // Whether the file has been deleted or replaced since it was opened.
  bool has_moved() const;

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace threadfit::sqlite
