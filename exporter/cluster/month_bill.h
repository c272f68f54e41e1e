// A month's bill from the month totals in Prometheus. docs/billing.md has the queries.
#pragma once

#include <string>
#include <vector>

#include "cluster/lacks.h"
#include "cluster/prometheus.h"
#include "model/accounting/calendar.h"
#include "record/report.h"

namespace gputally {

// Whether the totals have all of these keys of a report.
bool MonthTotalsHave(const std::vector<std::string>& keys);

struct MonthBill {
  Report report;    // Rows with the same values are yet to be summed.
  Interval period;  // As the nodes have it, or else as `calendar` does.
};

// Adds to `lacks` all evidence that the bill is incomplete. Throws std::runtime_error.
MonthBill AskForMonth(const QueryApi& prometheus, Month month, const std::vector<std::string>& keys,
                      const Calendar& calendar, WallTime now, Lacks& lacks);

}  // namespace gputally
