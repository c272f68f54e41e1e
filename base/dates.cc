#include "base/dates.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <optional>

#include "base/file.h"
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

// The units of journalctl, sacct and Prometheus that ParseDuration lacks, with systemd's lengths.
constexpr std::pair<std::string_view, std::string_view> kLongUnits[] = {
    {"sec", "1s"},  {"second", "1s"},    {"min", "1m"},    {"minute", "1m"},
    {"hr", "1h"},   {"hour", "1h"},      {"day", "1d"},    {"w", "7d"},
    {"week", "7d"}, {"month", "30.44d"}, {"y", "365.25d"}, {"year", "365.25d"}};

// "7d", "1 week 2 days ago", "-2h" or "now-7days".
std::optional<Microseconds> ParseAge(std::string_view text) {
  if (text.ends_with(" ago")) {
    text.remove_suffix(4);
  } else if (text.starts_with('-') || text.starts_with("now-")) {
    text.remove_prefix(text.find('-') + 1);
  }
  if (const std::optional<Microseconds> length = ParseDuration(text)) return length;
  constexpr char kNumber[] = "0123456789.";
  double total = 0;
  do {
    const std::string_view digits = text.substr(0, text.find_first_not_of(kNumber));
    text.remove_prefix(digits.size());
    const std::string_view rest = text.substr(0, text.find_first_of(kNumber));
    text.remove_prefix(rest.size());
    std::string unit = Trim(rest) == "M" ? "month" : LowerCase(Trim(rest));
    if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
    const auto* known = std::ranges::find(kLongUnits, unit, [](auto each) { return each.first; });
    const std::optional<Microseconds> length =
        ParseDuration(known != std::end(kLongUnits) ? std::string(known->second) : "1" + unit);
    const std::optional<double> count = ParseNumber<double>(digits);
    if (!length || !count) return std::nullopt;
    total += *count * static_cast<double>(length->count());
  } while (!text.empty());
  constexpr double kTenYears = 3653 * 86'400e6;
  return total <= kTenYears ? std::optional(Microseconds(std::llround(total))) : std::nullopt;
}

// "@1798000000", or as Prometheus writes it, without the sign. Fewer digits may be a date.
std::optional<Instant> ParseUnixTime(std::string_view text) {
  const bool is_marked = text.starts_with('@');
  const double seconds = ParseNumber<double>(text.substr(is_marked ? 1 : 0)).value_or(-1);
  if (!(seconds >= (is_marked ? 0 : 1e9) && seconds < 1e10)) return std::nullopt;
  return Instant(Microseconds(std::llround(seconds * 1e6)));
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
  if (const std::optional<Microseconds> length = ParseAge(text)) return now - *length;
  if (const std::optional<Instant> time = ParseUnixTime(text)) return *time;
  std::string upper(text);
  for (char& c : upper) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  if (upper == "NOW") return now;
  const std::tm today = LocalFields(now);
  const auto start_of = [&](int months, int day) {
    std::tm fields = {.tm_mday = day, .tm_mon = today.tm_mon + months, .tm_year = today.tm_year};
    return FromUnix(FromLocal(timegm(&fields), /*is_start_of_day=*/true, text));
  };
  if (upper == "TODAY" || upper == "MIDNIGHT") return start_of(0, today.tm_mday);
  if (upper == "YESTERDAY") return start_of(0, today.tm_mday - 1);
  if (upper == "TOMORROW") return start_of(0, today.tm_mday + 1);
  if (upper == "THIS MONTH") return start_of(0, 1);
  if (upper == "LAST MONTH") return start_of(-1, 1);
  if (upper == "NOON") upper = "12:00";
  const size_t first_digits = upper.find_first_not_of(kDigits);
  if (first_digits <= 2 && upper[first_digits] == ':') upper = Format(today, "%F ") + upper;
  const bool is_month = first_digits == 4 && upper.size() == 7 && upper[4] == '-';
  return ParseDate(is_month ? upper + "-01" : upper, text);
}

std::chrono::seconds LocalOffsetAt(Instant time) {
  return std::chrono::seconds(LocalFields(time).tm_gmtoff);
}

bool IsTimeZone(const std::string& name) {
  const char* directory = std::getenv("TZDIR");
  const std::string path =
      fmt::format("{}/{}", directory != nullptr ? directory : "/usr/share/zoneinfo", name);
  return name == "UTC" ||
         (name.find("..") == std::string::npos && ReadFile(path).value_or("").starts_with("TZif"));
}

void UseTimeZone(const std::string& name) {
  if (!name.empty()) setenv("TZ", name.c_str(), 1);
}

// The C library knows only the zone in TZ.
std::vector<Instant> MonthStarts(const std::string& zone, int year, int months) {
  const char* variable = std::getenv("TZ");
  const auto before = variable != nullptr ? std::optional<std::string>(variable) : std::nullopt;
  UseTimeZone(zone);
  std::vector<Instant> starts;
  for (int month = 0; month < months; ++month) {
    std::tm first = {.tm_mday = 1, .tm_mon = month, .tm_year = year - 1900};
    starts.push_back(FromUnix(FromLocal(timegm(&first), /*is_start_of_day=*/true, "")));
  }
  before ? setenv("TZ", before->c_str(), 1) : unsetenv("TZ");
  tzset();
  return starts;
}

std::string FormatLocalTime(Instant time) { return Format(LocalFields(time), "%F %T"); }

std::string FormatRfc3339(Instant time) {
  const std::tm fields = LocalFields(time);
  return Format(fields, "%FT%T") + FormatOffset(fields.tm_gmtoff);
}

}  // namespace gputally
