#include "model/accounting/accounting.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "model/accounting/attribution.h"
#include "model/accounting/device_facts.h"
#include "model/inventory/work.h"

namespace gputally {
namespace {

// From Hopper on, instances tell of their activity. Before that, a process is taken to work.
bool AreInstancesIdle(const Gpu& gpu) {
  if (gpu.tally[Reading::kMigEnabled] != 1) return false;
  std::optional<double> load;
  for (const auto& [id, instance] : gpu.instances)
    load = std::max(load, instance.rates[Reading::kGraphicsActive]);
  return load ? *load <= kIdleBelow : gpu.tally[Reading::kProcesses] == 0;
}

}  // namespace

Accounting::Accounting(std::optional<LedgerOptions> options)
    : options_(options.value_or(LedgerOptions())), jobs_(options_) {
  if (options) ledger_.emplace(std::move(*options));
}

void Accounting::Post(const GpuReport& report, const Devices::Update& update,
                      std::vector<Allocation> leases, Moment now) {
  if (!ledger_) return;
  now = Dated(now);
  const std::string& uuid = update.gpu->identity.uuid;
  Usage usage = report.usage;
  const Time start = usage.slices.empty() ? now.steady : usage.slices.front().start;
  const Time end = usage.slices.empty() ? now.steady : usage.slices.back().end;
  if (!billable_from_) billable_from_ = start;
  lost_.erase(uuid);

  allocations_.SeeProcesses(uuid, usage);
  std::vector<Allocation> allocations =
      allocations_.Take(uuid, usage.slices.empty() ? Time::min() : end);
  std::ranges::move(leases, std::back_inserter(allocations));
  jobs_.Identify(uuid, usage, allocations, now);
  NoteUnplaced(now);
  NoteUndatedPods(allocations, now);
  jobs_.Settle(allocations_.awaited(), now.steady);
  ShowNewLabels(now.steady);

  Bill bill = Attribute(usage, allocations, allocations_.awaited(),
                        update.joules.value_or(0) - update.undated_joules,
                        [this](Tenant tenant) { return jobs_.Published(std::move(tenant)); });
  if (update.undated_joules > 0)
    bill.charges[{.owner = Owner::Unknown()}].joules += update.undated_joules;
  bill.gpu = uuid;
  bill.start = now.WallAt(start);
  bill.end = now.WallAt(end);
  bill.reported = now;
  bill.listed = update.gpu->tally[Reading::kProcesses].has_value();
  bill.devices = FactsOf(report, update);
  if (!usage.slices.empty()) {
    AddUnbilledTime(bill, allocations, start);
    billed_until_ = std::max(billed_until_.value_or(end), end);
  }
  AddUndescribedInstances(bill);

  jobs_.Note(bill);
  NoteUnanswered(now);
  ledger_->Post(bill, report.readings[Reading::kBusy].has_value(), update.joules.has_value(),
                now.steady);
  if (bill.listed) {
    presence_[uuid].Note(bill);
  } else {
    ledger_->DropGauges(uuid);
  }
  AddToTotals(bill, report, update);
  if (sink_) {
    sink_(bill);
  } else {
    TakeNews(now);  // The registry forgets no job whose news is untaken.
  }
}

void Accounting::AddUnbilledTime(Bill& bill, const std::vector<Allocation>& allocations,
                                 Time until) {
  BilledTime& billed = billed_[bill.gpu];
  // After a start, wait for all of Slurm's answers before billing the stop. Otherwise the first job
  // to be answered would get all of a shared GPU's time.
  const bool waits =
      !allocations_.awaited().empty() && until < started_ + JobRegistry::kTimeToReappear &&
      std::ranges::all_of(
          allocations, [](const Allocation& each) { return each.end == Time::max(); });
  std::vector<HeldInterval> owed;
  // The store may have been moved to another machine.
  const Time from = std::max(*billable_from_, earlier_gpus_.contains(bill.gpu) ? Time() : started_);
  if (!waits) owed = billed.Unbilled(allocations, from, until);
  for (HeldInterval& interval : owed) interval.tenant = jobs_.Published(std::move(interval.tenant));
  for (const auto& [tenant, seconds] : HeldSeconds(owed)) bill.charges[tenant].held += seconds;
  std::ranges::move(owed, std::back_inserter(bill.held_intervals));
  billed.Note(bill.held_intervals);
}

void Accounting::NoteUnanswered(Moment now) {
  const bool is_starting = now.steady < started_ + JobRegistry::kTimeToReappear;
  const bool unanswered = std::ranges::any_of(allocations_.awaited(), [&](const std::string& job) {
    return is_starting || !jobs_.HasAllocation(job);
  });
  if (!unanswered) unanswered_since_.reset();
  // A job that is found at a start may have held its GPU all through the stop.
  if (unanswered && !unanswered_since_)
    unanswered_since_ = is_starting ? *billable_from_ : now.steady;

  const int unplaced = allocations_.Unplaced();
  if (unplaced > 0 && unplaced_until_ && unplaced_until_ < now.steady)
    gaps_.push_back({Gap::Kind::kUnplaced, now.WallAt(*unplaced_until_), now.wall, unplaced});
  unplaced_until_ = unplaced > 0 ? std::optional(now.steady) : std::nullopt;
}

void Accounting::NoteUnplaced(Moment now) {
  for (const Allocation& each : allocations_.Doubted()) jobs_.LabelUnplaced(each);
  for (const Allocation& each : allocations_.TakeNeverPlaced()) {
    const Time from = std::max(*each.start, *billable_from_);
    if (from < each.end && !jobs_.WasPlacedByOther(each))
      gaps_.push_back({Gap::Kind::kUnplaced, now.WallAt(from), now.WallAt(each.end), 1});
  }
}

void Accounting::NoteUndatedPods(const std::vector<Allocation>& allocations, Moment now) {
  if (!stopped_until_ || now.steady >= started_ + JobRegistry::kTimeToReappear) return;
  for (const Allocation& each : allocations) {
    // A pod that the record knows starts where its last bill ended.
    const bool may_be_older = each.source == AllocationSource::kJobMap && each.owner.is_pod() &&
                              !each.start_is_told && *each.start <= started_ + options_.interval &&
                              *each.start > *billable_from_ + 2 * options_.interval;
    if (may_be_older && undated_pods_.emplace(each.job, each.gpu).second) {
      gaps_.push_back(
          {Gap::Kind::kUnplaced, now.WallAt(*billable_from_), now.WallAt(*each.start), 1});
    }
  }
}

void Accounting::AddToTotals(const Bill& bill, const GpuReport& report,
                             const Devices::Update& update) {
  const Gpu& gpu = *update.gpu;
  GpuTotals& totals = totals_[bill.gpu];
  totals.billed_until = bill.reported.steady;
  totals.devices = std::max(1, static_cast<int>(gpu.instances.size()));
  const std::optional<double>& busy = report.readings[Reading::kBusy];
  if (busy) totals.split_seconds = totals.split_seconds.value_or(0) + bill.split_seconds;
  if (update.joules) totals.idle_joules = totals.idle_joules.value_or(0) + bill.idle_joules;

  double held = 0;
  bool still_held = false;
  for (const auto& [tenant, charge] : bill.charges) {
    held += charge.held;
    still_held |= charge.allocated.has_value();
  }
  // Nobody saw whether the GPU was idle in the time that is billed afterwards.
  held = std::min(held, Seconds(bill.end - bill.start));
  const double observed = report.readings[Reading::kObserved].value_or(0);
  // A report that falls between two samples observes nothing. It neither starts nor ends idleness.
  const bool known = busy && (observed > 0 || totals.held_idle_seconds > 0);
  const bool idle = gpu.up() && !gpu.UsesVideoEngines() &&
                    (AreInstancesIdle(gpu) || (known && *busy <= kIdleBelow * observed));
  totals.held_idle_seconds = still_held && idle ? totals.held_idle_seconds + held : 0;
  if (!known || (idle && !still_held)) return;
  const auto before = idle_before_.extract(bill.gpu);
  const auto is_still_here = [&](const auto& earlier) {
    return std::ranges::any_of(
        bill.charges, [&](const auto& entry) { return entry.first.owner == earlier.first; });
  };
  if (idle && before && std::ranges::any_of(before.mapped(), is_still_here))
    totals.held_idle_seconds += std::ranges::min(before.mapped() | std::views::values);
}

void Accounting::Interrupt(const std::string& uuid, bool is_lost) {
  if (!ledger_) return;
  if (is_lost) lost_.insert(uuid);
  ledger_->DropGauges(uuid);
  totals_[uuid].held_idle_seconds = 0;
}

void Accounting::Expire(Time now) {
  if (!ledger_) return;
  for (const std::string& uuid : lost_) jobs_.NoteLost(uuid, allocations_.On(uuid));
  jobs_.Expire(allocations_.awaited(), now);
  jobs_.Settle(allocations_.awaited(), now);
  ShowNewLabels(now);
  ledger_->Expire(now);
}

void Accounting::Flush() {
  jobs_.Unhide();
  if (billed_until_) ShowNewLabels(*billed_until_);
}

void Accounting::ShowNewLabels(Time now) {
  for (const auto& [job, owner] : jobs_.TakeNewLabels()) ledger_->SetLabels(job, owner, now);
}

void Accounting::Recall(StoredUsage stored, const std::string& boot_id, bool anew, Moment now) {
  clock_.Start(stored.clock, boot_id, now);
  now = Dated(now);
  boot_id_ = boot_id;
  started_ = now.steady;
  earlier_gpus_ = std::move(stored.gpus);
  if (anew && ledger_) {
    Flush();
    jobs_ = JobRegistry(options_);
    gaps_.clear();
    billed_.clear();
    billable_from_.reset();
  }

  // Within a boot, the steady clock tells how long the stop was, whatever the wall clock says.
  std::optional<LastBill>& last = stored.last_bill;
  const bool rebooted = last && (last->boot_id != boot_id || last->end.steady > now.steady);
  const bool is_timed = last && !rebooted;
  for (const Redating& redating : clock_.redatings()) {
    if (last && !is_timed) last->end.wall = redating.Of(last->end.wall);
  }
  const Moment written = is_timed ? last->end : now;
  jobs_.SkipIds(stored.last_job_id);
  for (const JobRecord& job : stored.running)
    jobs_.Recall(job, stored.gpu_counts[job.id], written, now.steady);
  if (rebooted) jobs_.EndMissing();
  if (!last) {
    billable_from_ = billable_from_.value_or(now.steady);
    return;
  }

  const Time end = std::min(written.SteadyAt(last->end.wall), now.steady);
  // With the clock behind, the last bill of an earlier boot can have a date in this one.
  billable_from_ = last->end.steady > now.steady ? Time() : std::max(end, Time());
  stopped_until_ = rebooted ? std::max(end, Time()) : now.steady;
  if (last->unanswered > 2 * options_.interval) {
    gaps_.push_back(
        {Gap::Kind::kUnplaced, now.WallAt(end - last->unanswered), now.WallAt(end), last->gpus});
  }
}

UsageNews Accounting::TakeNews(Moment now) {
  for (const Redating& redating : clock_.redatings()) jobs_.Redate(redating);
  UsageNews news{.redatings = clock_.TakeRedatings(),
                 .jobs = jobs_.TakeChanged(now),
                 .gaps = std::exchange(gaps_, {}),
                 .clock = clock_.state()};
  for (const JobRegistry::Unseen& job : jobs_.TakeUnseen()) {
    if (!stopped_until_ || job.last_seen >= *stopped_until_) continue;
    news.gaps.push_back({Gap::Kind::kEndedUnseen, now.WallAt(job.last_seen),
                         now.WallAt(*stopped_until_), job.gpus});
  }
  if (billed_until_) {
    const Time end = *billed_until_;
    int devices = 0;
    for (const auto& [uuid, totals] : totals_) devices += totals.devices;
    news.last_bill = {boot_id_,
                      {end, now.WallAt(end)},
                      std::chrono::round<Duration>(end - unanswered_since_.value_or(end)),
                      devices};
  }
  return news;
}

void Accounting::Restore(const Ledger::Books& earlier, Time now) {
  if (!ledger_) return;
  ledger_->Restore(earlier, now);
  for (const auto& [uuid, accounts] : earlier) {
    for (const auto& [tenant, account] : accounts) {
      if (!account.came) continue;
      presence_[uuid].Recall(Published(tenant.owner), *account.came, billable_from_.value_or(now));
      idle_before_[uuid][tenant.owner] = account.idle_seconds;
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

void Accounting::UpdateLines(const MonthLines& lines) {
  for (const auto& [id, line] : lines) lines_[id] = line;
}

void Accounting::SetMonthStatus(MonthStatus status) {
  month_status_ = std::move(status);
  if (month_status_.starts.empty()) return;
  lines_.erase(lines_.begin(), lines_.lower_bound({month_status_.starts.begin()->first}));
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

std::vector<Owner> Accounting::OwnersOf(const Event& event, Moment now) const {
  const auto presence = presence_.find(event.uuid);
  return presence == presence_.end() ? std::vector<Owner>() : presence->second.Of(event, now);
}

Accounting Accounting::For(const Audience& audience) const {
  Accounting shown(ledger_ ? std::optional(options_) : std::nullopt);
  if (ledger_) shown.ledger_ = ledger_->For(audience);
  shown.allocations_ = allocations_.For(audience);
  shown.totals_ = totals_;
  for (const auto& [key, total] : usage_totals_) {
    if (audience.Sees({.user = key.user})) shown.usage_totals_.emplace(key, total);
  }
  return shown;
}

void Accounting::ForgetUser(const std::string& user) {
  if (ledger_) ledger_->ForgetUser(user);
  jobs_.ForgetUser(user);
  idle_before_.clear();
  allocations_.ForgetUser(user);
  for (auto& [uuid, presence] : presence_) presence.ForgetUser(user);
  std::erase_if(usage_totals_, [&](const auto& entry) { return entry.first.user == user; });
}

Owner Accounting::Published(Owner owner) const {
  return ledger_ ? ledger_->labels().Published(std::move(owner)) : Owner();
}

}  // namespace gputally
