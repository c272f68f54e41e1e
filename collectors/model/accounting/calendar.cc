#include "model/accounting/calendar.h"

#include <algorithm>
#include <iterator>

namespace gputally {

std::string MonthName(Month month) {
  const unsigned number{month.month()};
  return std::to_string(int{month.year()}) + (number < 10 ? "-0" : "-") + std::to_string(number);
}

std::optional<Month> ParseMonth(std::string_view name) {
  const auto is_number = [](std::string_view text) {
    return std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
  };
  if (name.size() < 6 || name.size() > 7 || (name[4] != '-' && name[4] != '/') ||
      !is_number(name.substr(0, 4)) || !is_number(name.substr(5))) {
    return std::nullopt;
  }
  const Month month = std::chrono::year(std::stoi(std::string(name.substr(0, 4)))) /
                      std::stoi(std::string(name.substr(5)));
  return month.ok() ? std::optional(month) : std::nullopt;
}

WallTime Calendar::StartOf(Month month) const {
  const auto index = (month - std::chrono::year(kFirstYear) / 1).count();
  if (index >= 0 && index < std::ssize(starts_)) return starts_[index];
  return std::chrono::sys_days(month / 1);
}

Month Calendar::MonthOf(WallTime time) const {
  const std::chrono::year_month_day utc(std::chrono::floor<std::chrono::days>(time));
  const Month month = utc.year() / utc.month();
  if (time < StartOf(month)) return month - std::chrono::months(1);
  return time < EndOf(month) ? month : month + std::chrono::months(1);
}

}  // namespace gputally
