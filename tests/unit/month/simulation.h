#pragma once

#include <cstdint>
#include <vector>

#include "model/accounting/month_totals.h"
#include "record/receipt.h"
#include "record/report.h"
#include "unit/month/story.h"

namespace gputally::month {

// What gputally says at the end of a story.
struct Record {
  Report report;                  // By user, account and namespace, for the story's true dates.
  std::vector<Receipt> receipts;  // Of each run.
  UsageTotals counters;
  MonthLines months;
  std::vector<WaitingUsage> waiting;
  int64_t steps = 0;  // How many the simulation took.
};

// Runs gputally through the story. Around each change it keeps its real paces. While nothing
// changes, the GPUs report only every `quiet_pace`, which saves the simulation's time.
Record Simulate(const Story& story, Duration quiet_pace);

}  // namespace gputally::month
