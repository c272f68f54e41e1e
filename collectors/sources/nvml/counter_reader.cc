#include "sources/nvml/counter_reader.h"

#include <algorithm>
#include <array>

namespace gputally::nvml {

std::optional<double> Recheck(Board& board, double value, const ReadCounter& read) {
  const std::optional<double> second = read();
  if (!second || second == value) return second;
  const std::optional<double> third = read();
  if (!third) return std::nullopt;
  std::array values = {value, *second, *third};
  if (!std::ranges::is_sorted(values)) board.CountInvalid();
  std::ranges::sort(values);
  return values[1];
}

std::optional<double> CounterReader::Read(Reading reading, const ReadCounter& read, unsigned link) {
  read_[reading] = true;
  std::optional<double> value = read();
  if (!value || known_.contains({reading, link})) return value;
  // A false 0 does no harm here: the true value then counts as a rise.
  if (*value > 0) value = Recheck(board_, *value, read);
  if (value) known_.emplace(reading, link);
  return value;
}

void CounterReader::Finish(GpuReport& report) {
  for (const Reading reading : Readings::Keys()) {
    report.repeated[reading] = KindOf(reading) == ReadingKind::kHardwareCounter && !read_[reading];
  }
  read_ = {};
  // The counters in such a report are ignored, so the next may be the first to count.
  if (report.condition != GpuCondition::kAnswering) known_.clear();
}

}  // namespace gputally::nvml
