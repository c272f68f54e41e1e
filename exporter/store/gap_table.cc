#include "store/gap_table.h"

#include <algorithm>
#include <iterator>
#include <string>

namespace gputally {

void AddGap(sqlite::Connection& database, const Gap& gap) {
  database.Prepare("INSERT INTO gaps VALUES (NULL, ?, ?, ?, ?)")
      .With(std::string(kGapNames[static_cast<size_t>(gap.kind)]), gap.from, gap.to, gap.gpus)
      .Step();
}

std::vector<Gap> SelectGaps(sqlite::Connection& database, Interval period) {
  std::vector<Gap> gaps;
  sqlite::Statement rows = database.Prepare(
      "SELECT * FROM gaps WHERE to_unix_us > ? AND from_unix_us < ? ORDER BY from_unix_us");
  for (rows.With(period.from, period.to); rows.Step();) {
    // A kind that a later release has added still tells that something is lacking.
    const auto* name = std::ranges::find(kGapNames, rows.Text(1));
    const auto kind =
        name == std::end(kGapNames) ? Gap::Kind::kLost : static_cast<Gap::Kind>(name - kGapNames);
    gaps.push_back({kind, rows.Time(2), rows.Time(3), rows.Int(4)});
  }
  return gaps;
}

}  // namespace gputally
