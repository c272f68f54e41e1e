// Takes names out of the store's files. The functions throw std::runtime_error.
#pragma once

#include <string>

#include "record/user_traces.h"
#include "store/sqlite.h"

namespace gputally {

// Without `files`.
UserTraces SelectTraces(sqlite::Connection& database, const std::string& user);

// In one transaction of its own. The jobs, events and month totals stay; the `usage_` totals go.
void BlankUser(sqlite::Connection& database, const std::string& user);

// Writes every page anew, so that none has a remnant of what was deleted or changed.
void RewritePages(sqlite::Connection& database);
// The same for the write-ahead log. It fails while another connection is reading.
void EmptyLog(sqlite::Connection& database);

}  // namespace gputally
