#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "model/time.h"

// SQLite's handles, with RAII and exceptions.
namespace gputally::sqlite {

// The database could not be read or written. The message does not name the file.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The file is not what gputally wrote, so trying again will not help.
class Damaged : public Error {
 public:
  using Error::Error;
};

// Null, a number, or the bytes of a text or a blob.
using Value = std::variant<std::monostate, int64_t, double, std::string>;

// Must not outlive its connection.
class Statement {
 public:
  Statement(sqlite3* connection, const char* sql);

  // Starts the statement afresh, with these values for its parameters.
  template <typename... Values>
  Statement& With(const Values&... values) {
    sqlite3_reset(handle_.get());
    int index = 0;
    (Bind(++index, values), ...);
    return *this;
  }
  Statement& WithAll(const std::vector<Value>& values);

  // Moves to the next row, if there is one. A statement that gives no rows is run by one call.
  bool Step();

  bool IsNull(int column) const;
  int Int(int column) const;
  int64_t Int64(int column) const;
  double Real(int column) const;
  std::optional<double> OptionalReal(int column) const {
    return IsNull(column) ? std::nullopt : std::optional(Real(column));
  }
  WallTime Time(int column) const { return WallTime(Duration(Int64(column))); }
  std::string Text(int column) const;

 private:
  void Bind(int index, int value) { Bind(index, int64_t{value}); }
  void Bind(int index, int64_t value);
  void Bind(int index, double value);
  void Bind(int index, WallTime value) { Bind(index, value.time_since_epoch().count()); }
  void Bind(int index, const std::string& value);
  void Bind(int index, std::nullopt_t null);
  void Bind(int index, std::monostate /*null*/) { Bind(index, std::nullopt); }
  template <typename T>
  void Bind(int index, const std::optional<T>& value) {
    value ? Bind(index, *value) : Bind(index, std::nullopt);
  }
  void Require(int code) const;

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_{nullptr, sqlite3_finalize};
};

// For one thread. Closing it rolls back an open transaction, and changes no file.
class Connection {
 public:
  // `parameters` are those of a SQLite URI, such as "mode=ro".
  Connection(const std::string& absolute_path, const std::string& parameters);

  // Empty databases that go with their connection. The first moves from memory to a file in $TMPDIR
  // once it is large.
  static Connection Temporary();
  static Connection InMemory() { return Connection(":memory:"); }

  // Replaces all that `target` has.
  void CopyTo(Connection& target);

  void Execute(const std::string& sql);
  Statement Prepare(const char* sql) { return {handle_.get(), sql}; }
  // The first column of the first row, or 0.
  int64_t Number(const char* sql);
  int64_t ChangedRows() { return sqlite3_changes(handle_.get()); }

  // Whether the file has been deleted or renamed since it was opened.
  bool HasMoved();
  void ForgetCachedPages() { sqlite3_db_release_memory(handle_.get()); }
  // Has closing move the write-ahead log into the database, and delete the log.
  void CheckpointOnClose();

 private:
  explicit Connection(const char* name);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
};

}  // namespace gputally::sqlite
