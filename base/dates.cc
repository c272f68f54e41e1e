#include "base/dates.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <optional>

#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"

namespace gputally {
namespace {

using Microseconds = std::chrono::microseconds;
using Instant = std::chrono::sys_time<Microseconds>;

constexpr time_t kDay = 86'400;
constexpr char kDigits[] = "0123456789";
constexpr char kNotATime[] =
    "is not a time; write a date (2026-12-25), a date and time (2026-12-25 16:30) or an age (7d)";

[[noreturn]] void Refuse(std::string_view text, std::string_view problem) {
  throw UsageError(fmt::format("\"{}\" {}", Printable(text, 60), problem));
}

Instant FromUnix(time_t seconds) { return Instant(std::chrono::seconds(seconds)); }

std::tm LocalFields(Instant time) {
  const time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm fields{};
  // tzset has a lock of its own, but ThreadSanitizer cannot see that one.
  static std::mutex zone;
  const std::lock_guard lock(zone);
  tzset();
  localtime_r(&seconds, &fields);
  return fields;
}

time_t OffsetAt(time_t seconds) { return LocalFields(FromUnix(seconds)).tm_gmtoff; }

std::string Format(const std::tm& fields, const char* format) {
  char text[64];
  return {text, std::strftime(text, sizeof(text), format, &fields)};
}

std::string FormatOffset(time_t seconds) {
  const time_t minutes = std::abs(seconds) / 60;
  return fmt::format("{}{:02}:{:02}", seconds < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

// If `rest` starts with `format`, removes that part and stores it in `fields`.
bool Take(std::string& rest, const char* format, std::tm& fields) {
  std::tm taken = fields;
  const char* end = strptime(rest.c_str(), format, &taken);
  if (end == nullptr) return false;
  fields = taken;
  rest.erase(0, end - rest.c_str());
  return true;
}

Microseconds TakeFraction(std::string& rest) {
  if (!rest.starts_with('.') && !rest.starts_with(',')) return {};
  const std::string digits = rest.substr(1, rest.find_first_not_of(kDigits, 1) - 1);
  if (digits.empty()) return {};
  rest.erase(0, digits.size() + 1);
  return Microseconds(*ParseNumber<int>((digits + "00000").substr(0, 6)));
}

// The instant at which local clocks show what UTC clocks show at `shown`. Where the clocks change,
// mktime would silently choose, so the offsets before and after the change are both tried.
time_t FromLocal(time_t shown, bool is_start_of_day, std::string_view text) {
  const time_t before = OffsetAt(shown - kDay);
  const time_t after = OffsetAt(shown + kDay);
  const bool fits_before = OffsetAt(shown - before) == before;
  const bool fits_after = OffsetAt(shown - after) == after;
  if (fits_before != fits_after) return shown - (fits_before ? before : after);
  if (before == after || is_start_of_day) return shown - before;
  if (!fits_before) Refuse(text, "does not exist here: the clocks skip it for daylight saving");
  Refuse(text, fmt::format("comes twice here, as daylight saving ends; add {} or {}",
                           FormatOffset(before), FormatOffset(after)));
}

// `rest` is `text` in upper case.
Instant ParseDate(std::string rest, std::string_view text) {
  const size_t first_digits = std::min(rest.find_first_not_of(kDigits), rest.size());
  if (first_digits != 4) {
    const bool is_date = first_digits > 0 && Split(rest, "/.-").size() >= 3;
    Refuse(text, is_date ? "is ambiguous; write year, month and day, as in 2026-12-25" : kNotATime);
  }
  std::tm fields{};
  if (Split(rest, "/-").size() < 3) Refuse(text, kNotATime);
  const bool has_date = Take(rest, "%Y-%m-%d", fields) || Take(rest, "%Y/%m/%d", fields);
  if (!has_date || rest.find_first_of(kDigits) == 0) Refuse(text, "is not a date that exists");

  const bool has_time = Take(rest, " T%H:%M", fields) || Take(rest, " %H:%M", fields);
  const Microseconds fraction =
      has_time && Take(rest, ":%S", fields) ? TakeFraction(rest) : Microseconds(0);
  std::tm zone{};
  // Without a time, the "-16" of "2026-12-25-16" is more likely an hour than an offset.
  const bool has_zone =
      Take(rest, " UTC", zone) || Take(rest, " Z", zone) || (has_time && Take(rest, " %z", zone));
  if (!rest.empty()) {
    Refuse(text, "must end in a time from 00:00 to 23:59:59, and perhaps Z or an offset (+01:00)");
  }

  const std::tm written = fields;
  const time_t shown = timegm(&fields);  // Turns 30 February into a day of March.
  if (fields.tm_mday != written.tm_mday || fields.tm_sec != written.tm_sec) {
    Refuse(text, "is not a date that exists");
  }
  return FromUnix(has_zone ? shown - zone.tm_gmtoff : FromLocal(shown, !has_time, text)) + fraction;
}

}  // namespace

Instant ParseTime(std::string_view text, Instant now) {
  text = Trim(text);
  const std::string_view age = text.ends_with(" ago") ? text.substr(0, text.size() - 4) : text;
  if (const std::optional<Microseconds> length = ParseDuration(age)) return now - *length;

  std::string upper(text);
  for (char& c : upper) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  if (upper == "NOW") return now;
  if (upper != "TODAY" && upper != "YESTERDAY") return ParseDate(upper, text);
  const std::tm today = LocalFields(now);
  std::tm day = {.tm_mday = today.tm_mday - (upper == "TODAY" ? 0 : 1),
                 .tm_mon = today.tm_mon,
                 .tm_year = today.tm_year};
  return FromUnix(FromLocal(timegm(&day), /*is_start_of_day=*/true, text));
}

std::chrono::seconds LocalOffsetAt(Instant time) {
  return std::chrono::seconds(LocalFields(time).tm_gmtoff);
}

std::string FormatLocalTime(Instant time) { return Format(LocalFields(time), "%F %T"); }

std::string FormatRfc3339(Instant time) {
  const std::tm fields = LocalFields(time);
  return Format(fields, "%FT%T") + FormatOffset(fields.tm_gmtoff);
}

}  // namespace gputally
