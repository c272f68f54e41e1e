#pragma once

#include "store/sqlite.h"

namespace gputally {

// The number of migrations that the database has had: 0 for a new one. Throws std::runtime_error
// if a newer release wrote it, and sqlite::Damaged if another program did.
int SchemaVersion(sqlite::Connection& database);

// False for a database that no daemon of this release has opened yet.
bool HasUsageTables(sqlite::Connection& database);

// Readies a connection for writing, and brings the schema up to date.
void PrepareForWriting(sqlite::Connection& database);

}  // namespace gputally
