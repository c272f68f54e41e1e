#include "model/accounting/accounting.h"

#include <algorithm>
#include <iterator>

#include "model/accounting/attribution.h"
#include "model/accounting/device_facts.h"
#include "model/devices/work.h"

namespace gputally {

Accounting::Accounting(std::optional<LedgerOptions> options) {
  if (options) ledger_.emplace(std::move(*options));
}

void Accounting::Post(const GpuReport& report, const Devices::Update& update,
                      std::vector<Allocation> leases, Moment now) {
  if (!ledger_) return;
  const Gpu& gpu = *update.gpu;
  const std::vector<Slice>& slices = report.usage.slices;
  const std::string& uuid = gpu.identity.uuid;
  std::vector<Allocation> allocations =
      grants_.Take(uuid, slices.empty() ? Time::min() : slices.back().end);
  std::ranges::move(leases, std::back_inserter(allocations));
  interrupted_.erase(uuid);
  LateNames& late_names = late_names_[uuid];
  BillingPeriod newest{.usage = report.usage,
                       .allocations = std::move(allocations),
                       .busy = report.readings[Reading::kBusy],
                       .observed = report.readings[Reading::kObserved].value_or(0),
                       .video = gpu.UsesVideoEngines(),
                       .joules = update.joules,
                       .undated_joules = update.undated_joules,
                       .up = gpu.up(),
                       .listed = gpu.tally[Reading::kProcesses].has_value(),
                       .reported = now,
                       .devices = FactsOf(report, update)};
  for (BillingPeriod& period : late_names.Pass(std::move(newest))) Close(uuid, std::move(period));
  // While counters wait for a name, the gauges of the other owners stay fresh.
  if (auto present = late_names.Present()) Enter(uuid, *present);
}

void Accounting::Close(const std::string& uuid, BillingPeriod period) {
  const Bill bill = Enter(uuid, period);
  AddToTotals(bill, period);
  if (sink_) sink_(bill);
}

Bill Accounting::Enter(const std::string& uuid, BillingPeriod& period) {
  const std::vector<Slice>& slices = period.usage.slices;
  const Moment& now = period.reported;
  for (const Allocation& job : job_owners_.Unify(period.usage, period.allocations, now.steady)) {
    ledger_->Rename(job, now.steady);
  }
  const double dated_joules = period.joules.value_or(0) - period.undated_joules;
  Bill bill = Attribute(period.usage, period.allocations, dated_joules,
                        [this](Owner owner) { return Published(std::move(owner)); });
  if (period.undated_joules > 0) {
    bill.charges[{.owner = Owner::Unknown()}].joules += period.undated_joules;
  }
  if (!slices.empty()) {
    Arrears& arrears = arrears_[uuid];
    std::vector<Stay> owed = arrears.Find(period.allocations, slices.front().start);
    for (Stay& stay : owed) stay.tenant.owner = Published(std::move(stay.tenant.owner));
    for (const auto& [tenant, seconds] : HeldSeconds(owed)) bill.charges[tenant].held += seconds;
    std::ranges::move(owed, std::back_inserter(bill.stays));
    arrears.Note(bill.stays);
  }
  bill.gpu = uuid;
  bill.start = slices.empty() ? now.wall : now.WallAt(slices.front().start);
  bill.end = slices.empty() ? now.wall : now.WallAt(slices.back().end);
  bill.reported = now;
  bill.listed = period.listed;
  bill.devices = std::move(period.devices);
  AddUndescribedInstances(bill);
  ledger_->Post(bill, period.busy.has_value(), period.joules.has_value(), now.steady);
  if (period.listed) {
    presence_[uuid].Note(bill);
  } else {
    ledger_->DropGauges(uuid);
  }
  return bill;
}

void Accounting::AddToTotals(const Bill& bill, const BillingPeriod& period) {
  GpuTotals& totals = totals_[bill.gpu];
  totals.billed_until = period.reported.steady;
  const std::optional<double>& busy = period.busy;
  if (busy) totals.split_seconds = totals.split_seconds.value_or(0) + bill.split_seconds;
  if (period.joules) totals.idle_joules = totals.idle_joules.value_or(0) + bill.idle_joules;

  double held = 0;
  bool still_held = false;
  for (const auto& [tenant, charge] : bill.charges) {
    held += charge.held;
    still_held |= charge.allocated.has_value();
  }
  // Nobody saw whether the GPU was idle in the time that is billed in arrears.
  held = std::min(held, Seconds(bill.end - bill.start));
  const double observed = period.observed;
  // A report that falls between two samples observes nothing. It neither starts nor ends a spell.
  const bool known = busy && (observed > 0 || totals.held_idle_seconds > 0);
  const bool idle = period.up && known && !period.video && *busy <= kIdleBelow * observed;
  totals.held_idle_seconds = still_held && idle ? totals.held_idle_seconds + held : 0;
}

void Accounting::Interrupt(const std::string& uuid) {
  if (!ledger_) return;
  interrupted_.insert(uuid);
  ledger_->DropGauges(uuid);
  totals_[uuid].held_idle_seconds = 0;
}

void Accounting::Expire(Time now) {
  StopWaiting(now - kLongestWaitForName);
  job_owners_.Expire(now);
  if (ledger_) ledger_->Expire(now);
}

void Accounting::StopWaiting(Time overdue) {
  for (auto& [uuid, late_names] : late_names_) {
    for (BillingPeriod& period : late_names.Release(overdue)) Close(uuid, std::move(period));
    if (interrupted_.contains(uuid)) Interrupt(uuid);
  }
}

void Accounting::Restore(const Ledger::Books& earlier, Time now) {
  if (!ledger_) return;
  ledger_->Restore(earlier, now);
  for (const auto& [uuid, accounts] : ledger_->books()) {
    for (const auto& [tenant, account] : accounts) {
      if (account.came) job_owners_.Recall(tenant.owner, now);
    }
  }
}

void Accounting::SetUsageTotals(UsageTotals totals) {
  // Those of an earlier configuration may have a label that is now to be left out.
  std::erase_if(totals, [&](const auto& entry) {
    const UsageKey& key = entry.first;
    const Owner owner{.user = key.user, .k8s_namespace = key.k8s_namespace, .account = key.account};
    return !ledger_ || Published(owner) != owner;
  });
  usage_totals_ = std::move(totals);
}

const Ledger::Books& Accounting::books() const {
  static const Ledger::Books kNone;
  return ledger_ ? ledger_->books() : kNone;
}

const Ledger::Accounts& Accounting::AccountsOn(const Gpu& gpu) const {
  static const Ledger::Accounts kNone;
  return ledger_ ? ledger_->AccountsOn(gpu.identity.uuid) : kNone;
}

Accounting::GpuTotals Accounting::TotalsOf(const Gpu& gpu) const {
  const auto totals = totals_.find(gpu.identity.uuid);
  return totals == totals_.end() ? GpuTotals() : totals->second;
}

std::vector<Owner> Accounting::OwnersAt(const std::string& uuid, WallTime time) const {
  const auto presence = presence_.find(uuid);
  return presence == presence_.end() ? std::vector<Owner>() : presence->second.At(time);
}

Owner Accounting::Published(Owner owner) const {
  return ledger_ ? ledger_->Published(std::move(owner)) : Owner();
}

}  // namespace gputally
