#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/time.h"

namespace gputally {

using Month = std::chrono::year_month;

// "2026-11", and back.
std::string MonthName(Month month);
std::optional<Month> ParseMonth(std::string_view name);

// The months of one time zone.
class Calendar {
 public:
  static constexpr int kFirstYear = 2025;
  static constexpr int kMonths = 600;

  // `starts` are those of the months from January of kFirstYear on. All other months are UTC's.
  explicit Calendar(std::vector<WallTime> starts = {}) : starts_(std::move(starts)) {}

  WallTime StartOf(Month month) const;
  WallTime EndOf(Month month) const { return StartOf(month + std::chrono::months(1)); }
  Month MonthOf(WallTime time) const;

 private:
  std::vector<WallTime> starts_;
};

}  // namespace gputally
