#pragma once

#include <optional>

#include "model/accounting/record_clock.h"
#include "store/sqlite.h"

// What the store keeps of the RecordClock, and does for it.
namespace gputally {

// For a store that has records but no clock, as one of schema 2: a clock that stopped at the newest
// record, in an unknown boot.
std::optional<ClockState> SelectClock(sqlite::Connection& database);

// These two work in the caller's transaction.
void ReplaceClock(sqlite::Connection& database, const ClockState& clock);
void Redate(sqlite::Connection& database, const Redating& redating);

// See ClockState::DateAtAge. Nothing until a daemon has stored its clock.
std::optional<WallTime> DateAtAge(sqlite::Connection& database, Duration age, WallTime now);

}  // namespace gputally
