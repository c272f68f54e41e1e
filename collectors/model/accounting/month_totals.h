// Each calendar month's totals, from which Prometheus gives a cluster's bill.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/accounting/amounts.h"
#include "model/accounting/calendar.h"
#include "model/accounting/owner.h"
#include "model/time.h"

namespace gputally {

// The months that are exported: this one, and the two before.
inline constexpr std::chrono::months kEarlierMonths{2};

// What one total sums.
struct MonthItem {
  std::string user;  // Empty for a pod, whose payer is its namespace.
  std::string account;
  std::string k8s_namespace;
  std::string model;
  std::string mig_profile;
  bool idle = false;  // Energy that was used while nobody held the GPU.

  void SetPayer(const Owner& owner) {
    user = owner.is_pod() ? "" : owner.user;
    account = owner.account;
    k8s_namespace = owner.k8s_namespace;
  }
  Owner Payer() const { return {.user = user, .k8s_namespace = k8s_namespace, .account = account}; }

  auto operator<=>(const MonthItem&) const = default;
};

// Names one total for good. Numbers count from 1 in each month of each record.
struct LineId {
  Month month;
  std::string record;
  int number = 0;

  auto operator<=>(const LineId&) const = default;
};

struct MonthLine {
  MonthItem item;
  Amounts amounts;
  WallTime last_charged;
  bool expired = false;  // It has lost its names and amounts, and only keeps its number taken.
};

using MonthLines = std::map<LineId, MonthLine>;

// Usage that is in no total yet: its labels are not final, or its month or its record is not known.
struct WaitingUsage {
  JobId job = kNoJob;  // Set while its labels are awaited.
  std::string record;  // Empty if it belongs to the one that is about to be known.
  MonthItem item;
  WallTime time;  // Its latest quarter of an hour. All of it is of one day and one month.
  Amounts amounts;
};

// For the store.
struct MonthChanges {
  MonthLines lines;                   // Those that have changed, as they now stand.
  std::vector<WaitingUsage> waiting;  // All of it.
  std::optional<Month> oldest;        // Earlier lines are to be deleted.
};

// All that the `month_` metrics show apart from the lines.
struct MonthStatus {
  std::string record;                // The current one; empty while nothing is to be shown.
  std::map<Month, WallTime> starts;  // Of the months that are shown.
  // Held GPU-seconds that are in no total yet, by month and record. It has every record with a
  // line.
  std::map<std::pair<Month, std::string>, double> pending;
  std::map<Month, double> missing;  // The bound that reports give.
  std::optional<Month> billed;      // Jobs that run may still add to this month and to later ones.
  Moment believed;                  // A time that no jump of the clock has put ahead.
};

}  // namespace gputally
