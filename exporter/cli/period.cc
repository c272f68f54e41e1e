#include "cli/period.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/dates.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "loop/now.h"
#include "supervisor/options.h"

namespace gputally {

WallTime TimeOption(const char* option, const std::string& text, WallTime now) {
  try {
    return std::max(WallTime(), ParseTime(text, now));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} {}", option, error.what()));
  }
}

Month MonthIn(const std::string& text, const Calendar& calendar, WallTime now) {
  const std::string word = LowerCase(Trim(text));
  const Month current = calendar.MonthOf(now);
  if (word == "this" || word == "last")
    return current - std::chrono::months(word == "last" ? 1 : 0);
  const std::optional<Month> month = ParseMonth(word);
  if (!month || month->year() < std::chrono::year(2000))
    throw UsageError(fmt::format(
        "--month is '{}', but must be a year and a month such as 2026-11, or last, or this",
        Printable(text, 40)));
  if (*month > current)
    throw UsageError(fmt::format("--month is {}, which has not begun", MonthName(*month)));
  return *month;
}

Interval IntervalOf(const PeriodOptions& options, const Settings& settings,
                    std::optional<Duration> length) {
  const WallTime now = WallNow();
  if (!options.month.empty()) {
    const Calendar calendar = CalendarFor(settings);
    const Month month = MonthIn(options.month, calendar, now);
    return {calendar.StartOf(month), calendar.EndOf(month)};
  }
  Interval period{WallTime(), WallTime::max()};
  if (!options.until.empty()) period.to = TimeOption("--until", options.until, now);
  if (!options.since.empty()) {
    period.from = TimeOption("--since", options.since, now);
  } else if (length) {
    period.from = std::max(WallTime(), std::min(period.to, now) - *length);
  }
  if (period.from >= period.to)
    throw UsageError("the period is empty: --since is not before --until");
  return period;
}

}  // namespace gputally
