#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/arrears.h"
#include "model/accounting/grants.h"
#include "model/accounting/job_owners.h"
#include "model/accounting/late_names.h"
#include "model/accounting/ledger.h"
#include "model/accounting/presence.h"
#include "model/accounting/usage_record.h"
#include "model/devices/devices.h"

namespace gputally {

// Who is charged for each GPU's time and energy. Not thread-safe.
class Accounting {
 public:
  using BillSink = std::function<void(const Bill&)>;

  // What belongs to a GPU as a whole, and to none of its owners.
  struct GpuTotals {
    std::optional<double> split_seconds;
    std::optional<double> idle_joules;
    double held_idle_seconds = 0;  // How long it has been held and idle without a break.
    Time billed_until;
  };

  // With no options, owners are switched off and nothing is charged.
  explicit Accounting(std::optional<LedgerOptions> options);

  // `sink` gets every bill from now on, by its real owners even past the ledger's cap on series.
  void StreamBillsTo(BillSink sink) { sink_ = std::move(sink); }

  // What Slurm and the job map have given.
  Grants& grants() { return grants_; }
  // Bills the period of a report that Devices has just taken. `leases` are those of that period.
  void Post(const GpuReport& report, const Devices::Update& update, std::vector<Allocation> leases,
            Moment now);
  // For a GPU that has stopped answering: its owners' gauges become unknown.
  void Interrupt(const std::string& uuid);
  void Expire(Time now);
  // Bills what still waits for an owner's name, under the names that there are.
  void Flush() { StopWaiting(Time::max()); }

  // See Ledger::Restore.
  void Restore(const Ledger::Books& earlier, Time now);
  // Sets the `usage_*` counters. They must never reset, so give only what the store has taken.
  void SetUsageTotals(UsageTotals totals);

  const UsageTotals& usage_totals() const { return usage_totals_; }
  const Ledger::Books& books() const;
  bool enabled() const { return ledger_.has_value(); }
  const Ledger::Accounts& AccountsOn(const Gpu& gpu) const;
  // What Slurm and the job map say is given now.
  std::vector<Allocation> AllocationsOn(const Gpu& gpu) const {
    return grants_.On(gpu.identity.uuid);
  }
  GpuTotals TotalsOf(const Gpu& gpu) const;
  std::vector<Owner> OwnersAt(const std::string& uuid, WallTime time) const;
  // The owner without the labels that are not to be published.
  Owner Published(Owner owner) const;

 private:
  void StopWaiting(Time overdue);
  void Close(const std::string& uuid, BillingPeriod period);
  // Makes the period's bill and enters it in the ledger.
  Bill Enter(const std::string& uuid, BillingPeriod& period);
  void AddToTotals(const Bill& bill, const BillingPeriod& period);

  std::optional<Ledger> ledger_;
  BillSink sink_;
  UsageTotals usage_totals_;
  Grants grants_;
  JobOwners job_owners_;
  std::map<std::string, Arrears> arrears_;
  std::map<std::string, GpuTotals> totals_;
  std::map<std::string, LateNames> late_names_;
  std::map<std::string, Presence> presence_;
  std::set<std::string> interrupted_;
};

}  // namespace gputally
