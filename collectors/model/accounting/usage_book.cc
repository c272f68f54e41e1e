#include "model/accounting/usage_book.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

using std::chrono::floor;

constexpr size_t kMaxGapsInBatch = 1000;

// Each tenant's intervals in order, with those that overlap made one.
std::map<Tenant, std::vector<Interval>> IntervalsIn(const Bill& bill) {
  std::vector<HeldInterval> sorted = bill.held_intervals;
  sorted.insert(sorted.end(), bill.process_intervals.begin(), bill.process_intervals.end());
  std::ranges::sort(sorted, {}, &HeldInterval::from);
  std::map<Tenant, std::vector<Interval>> intervals;
  for (const HeldInterval& held : sorted) {
    const Interval interval{bill.reported.WallAt(held.from), bill.reported.WallAt(held.to)};
    std::vector<Interval>& own = intervals[held.tenant];
    if (own.empty() || own.back().to < interval.from) own.push_back(interval);
    own.back().to = std::max(own.back().to, interval.to);
  }
  return intervals;
}

double LengthOf(const std::vector<Interval>& intervals) {
  double seconds = 0;
  for (const Interval& interval : intervals) seconds += Seconds(interval.to - interval.from);
  return seconds;
}

// Leaves out the time that is billed in arrears.
std::vector<Interval> Since(WallTime start, std::vector<Interval> intervals) {
  std::erase_if(intervals, [&](const Interval& interval) { return interval.to <= start; });
  for (Interval& interval : intervals) interval.from = std::max(interval.from, start);
  return intervals;
}

// The share of the intervals' time that falls in each quarter; with no time, all in that of
// `instant`.
std::map<Quarter, double> Spread(const std::vector<Interval>& intervals, WallTime instant) {
  const double length = LengthOf(intervals);
  if (length <= 0) return {{floor<Quarters>(instant), 1}};
  std::map<Quarter, double> shares;
  for (const auto& [from, to] : intervals) {
    for (Quarter quarter = floor<Quarters>(from); quarter < to; quarter += Quarters(1)) {
      const auto part =
          std::min<WallTime>(to, quarter + Quarters(1)) - std::max<WallTime>(from, quarter);
      shares[quarter] += Seconds(part) / length;
    }
  }
  return shares;
}

std::map<Quarter, Amounts> ByQuarter(const Bill& bill, const Charge& charge,
                                     const std::vector<Interval>& intervals) {
  const WallTime last = intervals.empty() ? bill.start : intervals.back().to;
  std::map<Quarter, Amounts> quarters;
  for (const auto& [quarter, share] : Spread(intervals, last))
    quarters[quarter].held += share * charge.held;
  for (const auto& [quarter, share] : Spread(Since(bill.start, intervals), last))
    quarters[quarter] += {0, share * charge.busy, share * charge.joules};
  return quarters;
}

DeviceUse UseOf(const Bill& bill, const DeviceFacts& facts, const Charge& charge,
                const std::vector<Interval>& intervals, bool alone) {
  const double period = Seconds(bill.end - bill.start);
  const double share = period > 0 ? LengthOf(Since(bill.start, intervals)) / period : 0;
  const double own = alone ? share : 0;
  // Activity can reach back over earlier periods, in which the same processes were on the GPU.
  const double earlier = std::max(0.0, facts.profiled - period);
  const bool was_there =
      own > 0 && intervals.front().from < bill.start + std::chrono::milliseconds(1);
  const double profiled = own * (facts.profiled - earlier) + (was_there ? earlier : 0);
  // A short period can have activity counters and no busy sample. Its stall is then the holders'.
  const double held_share = period > 0 ? charge.held / period : 0;
  const double stall_share = facts.observed > 0 ? charge.busy / facts.observed : held_share;
  return {.amounts = {charge.held, charge.busy, charge.joules},
          .present = LengthOf(intervals),
          .observed = share * facts.observed,
          .estimated = charge.estimated,
          .throttled = share * facts.throttled,
          .stalled = std::min(1.0, stall_share) * facts.stalled,
          // All the activity is the sole owner's, even if it was there for a part of the period.
          .profiled = profiled,
          .sm_active = own > 0 ? facts.sm_active : 0,
          .tensor_active = own > 0 ? facts.tensor_active : 0,
          .had_process = charge.had_process,
          .peak_memory = charge.peak_memory,
          .total_memory = facts.total_memory,
          .gpu_busy = share * facts.gpu_busy,
          .power_capped = share * facts.power_capped,
          .overheated = share * facts.overheated,
          .power_braked = share * facts.power_braked};
}

template <typename Sums, typename Add>
void MoveQuarters(std::map<UsageBatch::Place, Sums>& sums, const Redating& redating,
                  const Add& add) {
  for (const auto& [place, more] : std::exchange(sums, {}))
    add(sums[{Redated(place.first, redating), place.second}], more);
}

}  // namespace

void UsageBook::Recall(const StoredUsage& stored) {
  for (const auto& [key, total] : stored.totals) {
    UsageTotal& sum = totals_[key];
    sum.amounts += total.amounts;
    sum.last_charged = std::max(sum.last_charged, total.last_charged);
  }
  std::set<JobId> known;
  for (const JobRecord& job : stored.running) known.insert(job.id);
  for (const auto& [key, amounts] : stored.unsettled) {
    // A damaged store may have lost the job, which reports then call unknown too.
    if (!known.contains(key.first)) {
      AddToTotals(Owner::Unknown(), key.second, amounts, WallTime());
    } else {
      unsettled_[key] += amounts;
    }
  }
  months_.Recall(stored.waiting);
  for (const WaitingUsage& usage : stored.waiting) {
    if (!known.contains(usage.job)) months_.Settle(usage.job, Owner::Unknown());
  }
}

void UsageBook::Follow(const UsageNews& news) {
  for (const Redating& redating : news.redatings) Redate(redating);
  if (news.clock) months_.Follow(*news.clock);
  for (const JobRecord& job : news.jobs) {
    if (job.settled) months_.Settle(job.id, job.owner);
    if (batch_.jobs.size() < 2 * kMaxRows || batch_.jobs.contains(job.id))
      batch_.jobs[job.id].record = job;
    auto entry = unsettled_.lower_bound({job.id, ""});
    while (job.settled && entry != unsettled_.end() && entry->first.first == job.id) {
      AddToTotals(job.owner, entry->first.second, entry->second, job.end);
      entry = unsettled_.erase(entry);
    }
  }
  for (const Gap& gap : news.gaps) AddGap(gap);
  if (news.last_bill) batch_.last_bill = news.last_bill;
  if (news.clock) batch_.clock = news.clock;
}

void UsageBook::Redate(const Redating& redating) {
  batch_.redatings.push_back(redating);
  for (auto& [id, job] : batch_.jobs) {
    job.record = Redated(job.record, redating);
    MoveQuarters(job.quarters, redating, [](Amounts& sum, const Amounts& more) { sum += more; });
  }
  MoveQuarters(batch_.gpu_times, redating, [](auto& sum, const UsageBatch::GpuTime& more) {
    sum = {sum.watched + more.watched, sum.idle_joules + more.idle_joules};
  });
  for (Gap& gap : batch_.gaps) {
    gap.from = redating.Of(gap.from);
    gap.to = redating.Of(gap.to);
  }
  for (const Gap& gap : months_.Redate(redating)) AddGap(gap);
  for (auto& [key, total] : totals_) {
    const WallTime day = total.last_charged;
    if (redating.Covers(day) || day == floor<std::chrono::days>(redating.wrong.to))
      total.last_charged = floor<std::chrono::days>(day + redating.by);
  }
}

void UsageBook::AddGap(const Gap& gap) {
  const auto before = std::ranges::find_if(batch_.gaps, [&](const Gap& other) {
    return other.kind == gap.kind && other.gpus == gap.gpus &&
           std::chrono::abs(other.to - gap.from) < std::chrono::milliseconds(100) &&
           other.to <= gap.to && gap.kind != Gap::Kind::kEndedUnseen;
  });
  if (before != batch_.gaps.end()) {
    before->to = gap.to;
  } else if (batch_.gaps.size() < kMaxGapsInBatch) {
    batch_.gaps.push_back(gap);
  } else {
    // The list is full, so the last gap is widened, which may overstate what is missing.
    Gap& last = batch_.gaps.back();
    last = {last.kind, std::min(last.from, gap.from), std::max(last.to, gap.to),
            gap.from < last.to ? last.gpus + gap.gpus : std::max(last.gpus, gap.gpus)};
  }
}

bool UsageBook::Post(const Bill& bill) {
  for (const auto& [tenant, charge] : bill.charges) {
    const std::string& profile = bill.devices.at(tenant.instance).device.mig_profile;
    const Amounts amounts{charge.held, charge.busy, charge.joules};
    if (charge.settled) {
      AddToTotals(tenant.owner, profile, amounts, bill.end);
    } else if (!IsFree(charge)) {
      unsettled_[{tenant.job, profile}] += amounts;
    }
  }
  std::map<Tenant, std::vector<Interval>> intervals = IntervalsIn(bill);
  AddToMonths(bill, intervals);
  if (rows_ >= kMaxRows) {
    AddGap({Gap::Kind::kLost, bill.start, bill.end,
            std::max<int>(1, static_cast<int>(bill.devices.size()) - 1)});
    return false;
  }

  std::map<int, int> sharers;  // By instance.
  for (const auto& [tenant, own] : intervals)
    sharers[tenant.instance] += own.back().to > bill.start;
  for (const auto& [tenant, charge] : bill.charges) {
    AddCharge(bill, tenant, charge, intervals[tenant], sharers[tenant.instance] == 1);
  }
  AddGpuTime(bill);
  return true;
}

void UsageBook::AddToTotals(const Owner& owner, const std::string& mig_profile, Amounts amounts,
                            WallTime now) {
  if (amounts == Amounts()) return;
  const auto today = floor<std::chrono::days>(now);
  UsageKey key{owner.user, owner.account, owner.k8s_namespace, mig_profile};
  if (totals_.size() >= kMaxTotals && !totals_.contains(key)) {
    const auto oldest = std::ranges::min_element(
        totals_, {}, [](const auto& entry) { return entry.second.last_charged; });
    if (oldest->second.last_charged < today - kLeastTotalLife) {
      totals_.erase(oldest);
    } else {
      key = {.user = Owner::Other().user, .mig_profile = mig_profile};
    }
  }
  UsageTotal& total = totals_[key];
  total.amounts += amounts;
  total.last_charged = std::max(total.last_charged, today);
}

void UsageBook::AddCharge(const Bill& bill, const Tenant& tenant, const Charge& charge,
                          const std::vector<Interval>& intervals, bool alone) {
  if (IsFree(charge) && intervals.empty()) return;
  const DeviceFacts& facts = bill.devices.at(tenant.instance);
  UsageBatch::JobUsage& job = batch_.jobs[tenant.job];
  if (tenant.job != kNoJob) job.uses[facts.device] += UseOf(bill, facts, charge, intervals, alone);
  rows_ -= job.quarters.size();
  for (const auto& [quarter, amounts] : ByQuarter(bill, charge, intervals))
    job.quarters[{quarter, facts.device}] += amounts;
  rows_ += job.quarters.size();
}

void UsageBook::AddToMonths(const Bill& bill,
                            const std::map<Tenant, std::vector<Interval>>& intervals) {
  for (const auto& [tenant, charge] : bill.charges) {
    if (IsFree(charge)) continue;
    const BilledDevice& device = bill.devices.at(tenant.instance).device;
    MonthItem item{.model = device.name, .mig_profile = device.mig_profile};
    if (charge.settled) item.SetPayer(tenant.owner);
    const auto own = intervals.find(tenant);
    for (const auto& [quarter, amounts] :
         ByQuarter(bill, charge, own == intervals.end() ? std::vector<Interval>() : own->second))
      months_.Add({.job = charge.settled ? kNoJob : tenant.job,
                   .item = item,
                   .time = quarter,
                   .amounts = amounts});
  }
  if (bill.idle_joules <= 0) return;
  for (const auto& [quarter, share] : Spread({{bill.start, bill.end}}, bill.end)) {
    months_.Add({.item = {.model = bill.devices.at(kWholeGpu).device.name, .idle = true},
                 .time = quarter,
                 .amounts = {.joules = share * bill.idle_joules}});
  }
}

void UsageBook::AddGpuTime(const Bill& bill) {
  rows_ -= batch_.gpu_times.size();
  for (const auto& [quarter, share] : Spread({{bill.start, bill.end}}, bill.end)) {
    UsageBatch::GpuTime& time = batch_.gpu_times[{quarter, bill.devices.at(kWholeGpu).device}];
    time.watched += share * bill.watched_seconds;
    time.idle_joules += share * bill.idle_joules;
  }
  rows_ += batch_.gpu_times.size();
}

void UsageBook::NoteUnwatched(const BilledDevice& gpu, WallTime time) {
  if (rows_ < kMaxRows && batch_.gpu_times.try_emplace({floor<Quarters>(time), gpu}).second)
    ++rows_;
}

void UsageBook::ForgetUser(const std::string& user) {
  for (auto& [id, job] : batch_.jobs) job.record.owner.ForgetUser(user);
  std::erase_if(totals_, [&](const auto& entry) { return entry.first.user == user; });
  months_.ForgetUser(user);
}

bool UsageBook::ExpireTotals(WallTime before) {
  const auto has_expired = [&](const auto& entry) {
    const auto& [key, total] = entry;
    const Owner owner{.user = key.user, .k8s_namespace = key.k8s_namespace, .account = key.account};
    return owner != Owner::Unknown() && owner != Owner::Other() &&
           total.last_charged + std::chrono::days(1) <= before;
  };
  const bool had_lines = months_.Expire(before);
  return std::erase_if(totals_, has_expired) > 0 || had_lines;
}

bool UsageBook::has_job_news() const {
  return std::ranges::any_of(batch_.jobs, [this](const auto& entry) {
    const JobRecord& job = entry.second.record;
    return job.id != kNoJob && !(job.running && earlier_jobs_.contains(job.id));
  });
}

UsageBatch UsageBook::Peek() const {
  UsageBatch batch = batch_;
  batch.totals = totals_;
  batch.unsettled = unsettled_;
  batch.months = months_.Peek();
  return batch;
}

UsageBatch UsageBook::Take() {
  rows_ = 0;
  earlier_jobs_.clear();
  for (const auto& [id, job] : batch_.jobs) earlier_jobs_.insert(id);
  batch_.totals = totals_;
  batch_.unsettled = unsettled_;
  batch_.months = months_.Take();
  return std::exchange(batch_, {});
}

}  // namespace gputally
