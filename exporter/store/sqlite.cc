#include "store/sqlite.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gputally::sqlite {
namespace {

constexpr int kBusyTimeoutMs = 1000;

void RequireOk(sqlite3* connection, int code) {
  if (code == SQLITE_OK) return;
  std::string message = Printable(sqlite3_errmsg(connection));
  // Our statements are fixed, so SQLITE_ERROR means that a table or a column is not there.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) {
    throw Damaged(message);
  }
  if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) {
    const int cause = sqlite3_system_errno(connection);
    if (cause != 0) message += fmt::format(" ({})", ErrorText(cause));
  }
  throw Error(message);
}

std::string Uri(const std::string& path, const std::string& parameters) {
  std::string uri = "file://";
  for (const char c : path) {
    const bool is_syntax = c == '%' || c == '?' || c == '#';
    uri += is_syntax ? fmt::format("%{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return uri + "?" + parameters;
}

}  // namespace

Statement::Statement(sqlite3* connection, const char* sql) {
  sqlite3_stmt* handle = nullptr;
  RequireOk(connection, sqlite3_prepare_v2(connection, sql, -1, &handle, nullptr));
  handle_.reset(handle);
}

Statement& Statement::WithAll(const std::vector<Value>& values) {
  sqlite3_reset(handle_.get());
  int index = 0;
  for (const Value& value : values)
    std::visit([&](const auto& each) { Bind(++index, each); }, value);
  return *this;
}

bool Statement::Step() {
  const int code = sqlite3_step(handle_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) Require(code);
  return code == SQLITE_ROW;
}

bool Statement::IsNull(int column) const {
  return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL;
}

int Statement::Int(int column) const { return sqlite3_column_int(handle_.get(), column); }

int64_t Statement::Int64(int column) const { return sqlite3_column_int64(handle_.get(), column); }

double Statement::Real(int column) const { return sqlite3_column_double(handle_.get(), column); }

std::string Statement::Text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return bytes == nullptr ? "" : std::string(bytes, sqlite3_column_bytes(handle_.get(), column));
}

void Statement::Bind(int index, int64_t value) {
  Require(sqlite3_bind_int64(handle_.get(), index, value));
}

void Statement::Bind(int index, double value) {
  Require(sqlite3_bind_double(handle_.get(), index, value));
}

void Statement::Bind(int index, const std::string& value) {
  Require(sqlite3_bind_text64(handle_.get(), index, value.data(), value.size(), SQLITE_TRANSIENT,
                              SQLITE_UTF8));
}

void Statement::Bind(int index, std::nullopt_t /*null*/) {
  Require(sqlite3_bind_null(handle_.get(), index));
}

void Statement::Require(int code) const { RequireOk(sqlite3_db_handle(handle_.get()), code); }

Connection::Connection(const std::string& absolute_path, const std::string& parameters)
    : Connection(Uri(absolute_path, parameters).c_str()) {}

Connection::Connection(const char* name) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(
      name, &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI, nullptr);
  handle_.reset(handle);
  RequireOk(handle, code);
  sqlite3_busy_timeout(handle, kBusyTimeoutMs);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

Connection Connection::Temporary() {
  Connection database("");
  database.Execute("PRAGMA cache_size = -16384");
  return database;
}

void Connection::CopyTo(Connection& target) {
  sqlite3* copy = target.handle_.get();
  sqlite3_backup* backup = sqlite3_backup_init(copy, "main", handle_.get(), "main");
  if (backup == nullptr) RequireOk(copy, sqlite3_errcode(copy));
  const int code = sqlite3_backup_step(backup, -1);
  RequireOk(copy, sqlite3_backup_finish(backup));
  // Finishing does not report a lock that kept the copy from being made.
  if (code != SQLITE_DONE) throw Error(sqlite3_errstr(code));
}

void Connection::Execute(const std::string& sql) {
  RequireOk(handle_.get(), sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

int64_t Connection::Number(const char* sql) {
  Statement statement = Prepare(sql);
  return statement.Step() ? statement.Int64(0) : 0;
}

bool Connection::HasMoved() {
  int moved = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Connection::CheckpointOnClose() {
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

}  // namespace gputally::sqlite
