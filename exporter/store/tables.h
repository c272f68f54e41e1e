#pragma once

#include <cstdint>
#include <vector>

#include "model/devices/event.h"
#include "model/devices/health_record.h"
#include "store/sqlite.h"

// Between the model's values and the database's rows. The caller makes the transactions.
namespace gputally {

// Leaves out a fault whose reason this release does not know.
HealthRecord SelectRecord(sqlite::Connection& database);
void ReplaceRecord(sqlite::Connection& database, const HealthRecord& record);

// Oldest first. Leaves out an owner's label that this release does not know.
std::vector<Event> SelectEvents(sqlite::Connection& database, const EventQuery& query);
// The events of each GPU at the times at which its faults began.
std::vector<Event> SelectFaultEvents(sqlite::Connection& database, const HealthRecord& record);

int64_t NextEventId(sqlite::Connection& database);
// Replaces all events from `first_id` on, so that to repeat it stores nothing twice.
void InsertEvents(sqlite::Connection& database, int64_t first_id, const std::vector<Event>& events);

// Deletes up to `limit` of the oldest events that precede `before`, and returns how many.
int64_t DeleteEvents(sqlite::Connection& database, WallTime before, int64_t limit);

}  // namespace gputally
