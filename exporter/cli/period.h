#pragma once

// The options by which `report`, `jobs` and `events` are given a period. All throw UsageError.

#include <optional>
#include <string>

#include "config/settings.h"
#include "model/accounting/calendar.h"
#include "model/time.h"

namespace gputally {

// Each may be empty.
struct PeriodOptions {
  std::string since;
  std::string until;
  std::string month;
};

// ParseTime, for the value of an option.
WallTime TimeOption(const char* option, const std::string& text, WallTime now);
Month MonthIn(const std::string& text, const Calendar& calendar, WallTime now);

// Without --since it begins `length` before its end, or in 1970. Without --until it has no end.
Interval IntervalOf(const PeriodOptions& options, const Settings& settings,
                    std::optional<Duration> length);

}  // namespace gputally
