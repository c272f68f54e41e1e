#include "sources/allocations/slurm_lists.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/text.h"

namespace gputally::slurm {
namespace {

constexpr size_t kMaxNumbers = 1024;

// "3" is the range from 3 to 3.
std::pair<std::string_view, std::string_view> Ends(std::string_view range) {
  const size_t dash = range.find('-');
  return {range.substr(0, dash), range.substr(dash + 1)};
}

// A range pads its numbers with zeros to the width of its first.
bool InRanges(std::string_view ranges, std::string_view digits) {
  const std::optional<uint64_t> number = ParseNumber<uint64_t>(digits);
  return number && std::ranges::any_of(Split(ranges, ","), [&](std::string_view range) {
           const auto [first, last] = Ends(range);
           const size_t width = std::max(first.size(), std::to_string(*number).size());
           const std::optional<uint64_t> low = ParseNumber<uint64_t>(first);
           return digits.size() == width && low && *low <= *number &&
                  number <= ParseNumber<uint64_t>(last);
         });
}

bool Matches(std::string_view pattern, std::string_view name) {
  const size_t open = pattern.find('[');
  const size_t close = pattern.find(']', open);
  if (close == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, open))) return false;
  name.remove_prefix(open);
  for (size_t digits = 1; digits <= name.size(); ++digits) {
    if (InRanges(pattern.substr(open + 1, close - open - 1), name.substr(0, digits)) &&
        Matches(pattern.substr(close + 1), name.substr(digits))) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<std::vector<int>> ParseRanges(std::string_view text) {
  std::vector<int> numbers;
  for (const std::string_view range : Split(text, ",")) {
    const auto first = ParseNumber<uint16_t>(Ends(range).first);
    const auto last = ParseNumber<uint16_t>(Ends(range).second);
    if (!first || !last || *last < *first) return std::nullopt;
    if (numbers.size() + *last - *first >= kMaxNumbers) return std::nullopt;
    for (int number = *first; number <= *last; ++number) numbers.push_back(number);
  }
  return numbers;
}

std::vector<std::string_view> SplitList(std::string_view list) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  bool inside = false;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i == list.size() || (list[i] == ',' && !inside)) {
      if (i > start) pieces.push_back(list.substr(start, i - start));
      start = i + 1;
    } else if (list[i] == '[' || list[i] == '(') {
      inside = true;
    } else if (list[i] == ']' || list[i] == ')') {
      inside = false;
    }
  }
  return pieces;
}

bool HasHost(std::string_view list, std::string_view name) {
  return std::ranges::any_of(SplitList(list),
                             [&](std::string_view pattern) { return Matches(pattern, name); });
}

}  // namespace gputally::slurm
