#pragma once

#include <optional>
#include <string>

#include "store/sqlite.h"

namespace gputally {

// Opens a database that no process is writing, in a way that makes, changes and locks no file, and
// so works on a disk that is full or read-only. Nothing if it has no tables yet.
std::optional<sqlite::Connection> OpenAtRest(const std::string& path);

}  // namespace gputally
