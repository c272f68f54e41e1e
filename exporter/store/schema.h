#pragma once

#include <cstdint>

#include "store/sqlite.h"

namespace gputally {

inline constexpr int kFirstSchemaVersion = 2;
inline constexpr int kSchemaVersion = 3;

// Throws std::runtime_error for the version of a newer release.
void RequireKnownVersion(int64_t version);

// 0 for a database with no tables yet. Throws std::runtime_error
// if a newer release wrote it, and sqlite::Damaged if another program did.
int SchemaVersion(sqlite::Connection& database);

// Brings the schema up to that version.
void Migrate(sqlite::Connection& database, int target = kSchemaVersion);

// Reads every page. Throws sqlite::Damaged if one is bad, or a table is missing.
void RequireIntact(sqlite::Connection& database);

// Readies a connection for writing, and migrates the database.
void PrepareForWriting(sqlite::Connection& database);

}  // namespace gputally
