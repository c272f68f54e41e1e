#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/devices/event.h"
#include "model/devices/health_record.h"
#include "store/sqlite.h"

// Ways to read the store that change nothing.
namespace gputally {

// Opens a database that no process is writing, in a way that makes, changes and locks no file, and
// so works on a disk that is full or read-only. Nothing if it has no tables yet.
std::optional<sqlite::Connection> OpenAtRest(const std::string& path);

// For a thread of the daemon that has the store in `directory` open. It holds up no write.
sqlite::Connection OpenBesideWriter(const std::string& directory);

// For commands; these work whether or not a daemon has the store open. They give false or nothing
// if there is no store, and throw std::runtime_error if it cannot be read. `select` may be called
// more than once, and then its last result stands.
bool ReadStored(const std::string& directory,
                const std::function<void(sqlite::Connection&)>& select);
// With the draft of a daemon that was killed, or still runs.
bool ReadStoredUsage(const std::string& directory,
                     const std::function<void(sqlite::Connection&)>& select);
std::optional<HealthRecord> ReadStoredHealth(const std::string& directory);
std::optional<std::vector<Event>> ReadStoredEvents(const std::string& directory,
                                                   const EventQuery& query);

}  // namespace gputally
