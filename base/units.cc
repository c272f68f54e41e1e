#include "base/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.h"

namespace gputally {
namespace {

constexpr std::string_view kNumberCharacters = "0123456789.";

struct TimeUnit {
  std::string_view name;
  int64_t microseconds;
};

constexpr TimeUnit kTimeUnits[] = {{"d", 86'400'000'000}, {"h", 3'600'000'000}, {"m", 60'000'000},
                                   {"s", 1'000'000},      {"ms", 1'000},        {"us", 1}};

// Removes and returns the first `length` characters, or all if there are fewer.
std::string_view TakeFirst(std::string_view& text, size_t length) {
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<double> TakeNumber(std::string_view& text) {
  return ParseNumber<double>(TakeFirst(text, text.find_first_not_of(kNumberCharacters)));
}

}  // namespace

std::optional<std::chrono::microseconds> ParseDuration(std::string_view text) {
  if (text == "0") return std::chrono::microseconds(0);
  double total = 0;
  do {
    const std::optional<double> number = TakeNumber(text);
    const std::string_view name = Trim(TakeFirst(text, text.find_first_of(kNumberCharacters)));
    const auto* unit = std::ranges::find(kTimeUnits, name, &TimeUnit::name);
    if (!number || unit == std::end(kTimeUnits)) return std::nullopt;
    total += *number * static_cast<double>(unit->microseconds);
  } while (!text.empty());
  constexpr double kTenYears = 3650 * 86'400e6;
  if (total > kTenYears) return std::nullopt;
  return std::chrono::microseconds(std::llround(total));
}

std::string FormatDuration(std::chrono::microseconds duration) {
  std::string text;
  int64_t rest = duration.count();
  for (const TimeUnit& unit : kTimeUnits) {
    if (rest < unit.microseconds) continue;
    text += fmt::format("{}{}", rest / unit.microseconds, unit.name);
    rest %= unit.microseconds;
  }
  return text.empty() ? "0s" : text;
}

std::string FormatAge(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  return FormatDuration(std::chrono::seconds(whole < 60 ? whole : whole - whole % 60));
}

std::string FormatSpan(double seconds) {
  if (seconds >= 60 || seconds < 0.001) return FormatAge(seconds);
  return seconds < 1 ? fmt::format("{:.0f}ms", 1000 * seconds) : fmt::format("{:.3g}s", seconds);
}

std::optional<uint64_t> ParseSize(std::string_view text) {
  const std::optional<double> number = TakeNumber(text);
  std::string unit(Trim(text));
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (!number || unit.empty()) return std::nullopt;
  const size_t power = std::string_view("bkmgt").find(unit.front());
  const std::string suffix = unit.substr(1);
  const bool known_suffix =
      suffix.empty() || (power > 0 && (suffix == "i" || suffix == "ib" || suffix == "b"));
  if (power == std::string_view::npos || !known_suffix) return std::nullopt;
  const double bytes = *number * std::pow(suffix == "b" ? 1000 : 1024, power);
  if (bytes >= 0x1p62) return std::nullopt;
  return std::llround(bytes);
}

std::string FormatSize(double bytes) {
  constexpr std::string_view kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return fmt::format("{:g} {}", std::round(bytes * 10) / 10, kUnits[unit]);
}

}  // namespace gputally
