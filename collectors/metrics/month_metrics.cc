// Each calendar month's totals, and what a query needs to tell that they are incomplete.

#include <fmt/core.h>

#include "metrics/metric.h"

namespace gputally {
namespace {

// "202611.7", or "202611.8.idle".
std::string LineLabel(const LineId& id, const MonthLine& line) {
  return fmt::format("{}{:02}.{}{}", int{id.month.year()}, unsigned{id.month.month()}, id.number,
                     line.item.idle ? ".idle" : "");
}

Series OfLines(double Amounts::* part) {
  return {"`record`, `line`, `user`, `account`, `namespace`, `model`, `mig_profile`",
          [part](const Node& node, FamilyBuilder& family) {
            for (const auto& [id, line] : node.accounting().lines()) {
              const MonthItem& item = line.item;
              if (line.expired || (item.idle && part != &Amounts::joules) ||
                  (!item.mig_profile.empty() && part != &Amounts::held)) {
                continue;
              }
              const Owner payer = node.accounting().Published(item.Payer());
              family.Add({{"month", MonthName(id.month)},
                          {"record", id.record},
                          {"line", LineLabel(id, line)},
                          {"user", payer.user},
                          {"account", payer.account},
                          {"namespace", payer.k8s_namespace},
                          {"model", item.model},
                          {"mig_profile", item.mig_profile}},
                         line.amounts.*part);
            }
          }};
}

void AddMonthStarts(const Node& node, FamilyBuilder& family) {
  for (const auto& [month, start] : node.accounting().month_status().starts)
    family.Add({{"month", MonthName(month)}}, UnixSeconds(start));
}

void AddMonthStates(const Node& node, FamilyBuilder& family) {
  const MonthStatus& status = node.accounting().month_status();
  const bool has_jobs = node.accounting().HasRunningJobs();
  for (const auto& [key, pending] : status.pending) {
    const auto& [month, record] = key;
    const bool is_held = has_jobs && record == status.record && status.billed <= month;
    const char* state = pending > 0 ? "pending" : is_held ? "held" : "settled";
    family.Add({{"month", MonthName(month)}, {"record", record}, {"state", state}},
               UnixSeconds(status.believed.WallAt(node.now())));
  }
}

void AddPending(const Node& node, FamilyBuilder& family) {
  for (const auto& [key, pending] : node.accounting().month_status().pending) {
    if (pending > 0) family.Add({{"month", MonthName(key.first)}, {"record", key.second}}, pending);
  }
}

void AddMissing(const Node& node, FamilyBuilder& family) {
  const MonthStatus& status = node.accounting().month_status();
  for (const auto& [month, missing] : status.missing) {
    if (missing > 0) family.Add({{"month", MonthName(month)}, {"record", status.record}}, missing);
  }
}

}  // namespace

Section MonthSection() {
  return {
      "Months",
      "The totals of this calendar month and the two before, for the whole node. Each series has "
      "the\n"
      "label `month`, such as 2026-11. They need the store. See [Billing](billing.md).",
      {Counter("month_held_seconds_total",
               "Held time. With `mig_profile` it is that of MIG instances, not of whole GPUs.",
               OfLines(&Amounts::held)),
       Counter("month_busy_seconds_total", "Busy time of whole GPUs.", OfLines(&Amounts::busy)),
       Counter("month_energy_joules_total",
               "Energy of whole GPUs. A `line` that ends in .idle has what was used while nobody "
               "held them.",
               OfLines(&Amounts::joules)),
       Gauge("month_start_timestamp_seconds",
             "When the month begins on this node (billing.time_zone).", {"", AddMonthStarts}),
       Gauge("month_state_timestamp_seconds",
             "The present time, so that the greatest value tells a record's last state. With held, "
             "a job may still add to the month; with pending, some of it is in no total yet.",
             {"`record`, `state`: settled, held, pending", AddMonthStates}),
       Gauge(
           "month_pending_seconds",
           "Held time that is in no total yet, since its labels or its date are not final, or the "
           "disk has not taken it. Absent if there is none.",
           {"`record`", AddPending}),
       Gauge("month_missing_seconds",
             "The most held time that the gaps in the node's store can lack. Absent if there is "
             "none.",
             {"`record`", AddMissing})}};
}

}  // namespace gputally
