#pragma once

#include <cstdint>
#include <vector>

#include "model/health/health_record.h"
#include "record/event_list.h"
#include "store/sqlite.h"

// Between the model's values and the database's rows. The caller makes the transactions.
namespace gputally {

// What schema 3 adds to the tables of the health record.
inline constexpr char kHealthTablesUpgrade[] = R"(
CREATE TABLE health_loss (cause TEXT NOT NULL);
CREATE TABLE provable_resets (uuid TEXT NOT NULL);
CREATE TABLE boards (id INTEGER PRIMARY KEY, uuid TEXT NOT NULL UNIQUE, json TEXT NOT NULL);
CREATE INDEX weak_events ON events (uuid, time_unix_us) WHERE kind IN ('weak', 'weak_ended');
)";

// It reads schema 2 as well. Leaves out a fault whose reason this release does not know.
HealthRecord SelectRecord(sqlite::Connection& database);
void ReplaceRecord(sqlite::Connection& database, const HealthRecord& record);

// Oldest first. Leaves out an owner's label that this release does not know.
std::vector<Event> SelectEvents(sqlite::Connection& database, const EventQuery& query);
// The same as EventLister lists them. Its memory grows with the lines of that list.
std::vector<ListedEvent> SelectEventList(sqlite::Connection& database, const EventListQuery& query);
// The events of each GPU at the times at which its faults began.
std::vector<Event> SelectFaultEvents(sqlite::Connection& database, const HealthRecord& record);

int64_t NextEventId(sqlite::Connection& database);
// Replaces all events from `first_id` on, so that to repeat it stores nothing twice.
void InsertEvents(sqlite::Connection& database, int64_t first_id, const std::vector<Event>& events);

// Adds those of the events that the database does not have.
void AddMissingEvents(sqlite::Connection& database, const std::vector<Event>& events);

// Deletes up to `limit` of the oldest events that precede `before`, and returns how many.
int64_t DeleteEvents(sqlite::Connection& database, WallTime before, int64_t limit);

}  // namespace gputally
