#include "model/accounting/usage_book.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

using Visit = JobTracker::Visit;
using std::chrono::floor;

// Each tenant's stays in order, with those that overlap made one.
std::map<Tenant, std::vector<Visit>> VisitsIn(const Bill& bill) {
  std::vector<Stay> stays = bill.stays;
  std::ranges::sort(stays, {}, &Stay::from);
  std::map<Tenant, std::vector<Visit>> visits;
  for (const Stay& stay : stays) {
    const Visit visit{bill.reported.WallAt(stay.from), bill.reported.WallAt(stay.to)};
    std::vector<Visit>& own = visits[stay.tenant];
    if (own.empty() || own.back().to < visit.from) own.push_back(visit);
    own.back().to = std::max(own.back().to, visit.to);
  }
  return visits;
}

double LengthOf(const std::vector<Visit>& visits) {
  double seconds = 0;
  for (const Visit& visit : visits) seconds += Seconds(visit.to - visit.from);
  return seconds;
}

// Leaves out the time that is billed in arrears.
std::vector<Visit> Since(WallTime start, std::vector<Visit> visits) {
  std::erase_if(visits, [&](const Visit& visit) { return visit.to <= start; });
  for (Visit& visit : visits) visit.from = std::max(visit.from, start);
  return visits;
}

// The share of the visits' time that falls in each quarter; with no time, all in that of `instant`.
std::map<Quarter, double> Spread(const std::vector<Visit>& visits, WallTime instant) {
  const double length = LengthOf(visits);
  if (length <= 0) return {{floor<Quarters>(instant), 1}};
  std::map<Quarter, double> shares;
  for (const auto& [from, to] : visits) {
    for (Quarter quarter = floor<Quarters>(from); quarter < to; quarter += Quarters(1)) {
      const auto part =
          std::min<WallTime>(to, quarter + Quarters(1)) - std::max<WallTime>(from, quarter);
      shares[quarter] += Seconds(part) / length;
    }
  }
  return shares;
}

DeviceUse UseOf(const Bill& bill, const DeviceFacts& facts, const Charge& charge,
                const std::vector<Visit>& visits, bool alone) {
  const double period = Seconds(bill.end - bill.start);
  const double share = period > 0 ? LengthOf(Since(bill.start, visits)) / period : 0;
  const double own = alone ? share : 0;
  // Activity can reach back over earlier periods, in which the same processes were on the GPU.
  const double earlier = std::max(0.0, facts.profiled - period);
  const bool was_there = own > 0 && visits.front().from < bill.start + std::chrono::milliseconds(1);
  const double profiled = own * (facts.profiled - earlier) + (was_there ? earlier : 0);
  // A short period can have activity counters and no busy sample. Its stall is then the holders'.
  const double held_share = period > 0 ? charge.held / period : 0;
  const double stall_share = facts.observed > 0 ? charge.busy / facts.observed : held_share;
  return {.amounts = {charge.held, charge.busy, charge.joules},
          .present = LengthOf(visits),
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
          .total_memory = facts.total_memory};
}

}  // namespace

void UsageBook::Recall(const StoredUsage& stored, Moment now) {
  for (const auto& [key, total] : stored.totals) {
    UsageTotal& sum = totals_[key];
    sum.amounts += total.amounts;
    sum.last_charged = std::max(sum.last_charged, total.last_charged);
  }
  jobs_.Recall(stored, now);
}

bool UsageBook::Post(const Bill& bill) {
  for (const auto& [tenant, charge] : bill.charges) {
    AddToTotals(tenant.owner, bill.devices.at(tenant.instance).device,
                {charge.held, charge.busy, charge.joules}, bill.end);
  }
  if (rows_ >= kMaxRows) return false;
  std::map<Tenant, std::vector<Visit>> visits = VisitsIn(bill);
  std::map<int, int> sharers;  // By instance.
  for (const auto& [tenant, own] : visits) sharers[tenant.instance] += own.back().to > bill.start;
  for (const auto& [tenant, charge] : bill.charges) {
    AddCharge(bill, tenant, charge, visits[tenant], sharers[tenant.instance] == 1);
  }
  jobs_.Finish(bill);
  AddChangedJobs();
  AddGpuTime(bill);
  return true;
}

void UsageBook::AddToTotals(const Owner& owner, const BilledDevice& device, Amounts amounts,
                            WallTime now) {
  if (amounts == Amounts()) return;
  const auto today = floor<std::chrono::days>(now);
  UsageKey key{owner.user, owner.account, owner.k8s_namespace, device.mig_profile};
  if (totals_.size() >= kMaxTotals && !totals_.contains(key)) {
    const auto oldest = std::ranges::min_element(
        totals_, {}, [](const auto& entry) { return entry.second.last_charged; });
    if (oldest->second.last_charged < today - kLeastTotalLife) {
      totals_.erase(oldest);
    } else {
      key = {.user = Owner::Other().user, .mig_profile = device.mig_profile};
    }
  }
  UsageTotal& total = totals_[key];
  total.amounts += amounts;
  total.last_charged = today;
}

void UsageBook::AddCharge(const Bill& bill, const Tenant& tenant, const Charge& charge,
                          const std::vector<Visit>& visits, bool alone) {
  // A display server that rests is no job.
  if (IsFree(charge) && !charge.allocated) return;
  const Visit whole =
      visits.empty() ? Visit{bill.start, bill.start} : Visit{visits.front().from, visits.back().to};
  const bool is_job = tenant.owner != Owner::Unknown();
  const auto id = is_job ? jobs_.Note(bill, tenant.owner, charge, whole) : JobRecord::kNobody;
  if (!id) return;

  const DeviceFacts& facts = bill.devices.at(tenant.instance);
  UsageBatch::Job& job = batch_.jobs[*id];
  if (is_job) job.uses[facts.device] += UseOf(bill, facts, charge, visits, alone);
  rows_ -= job.quarters.size();
  for (const auto& [quarter, share] : Spread(visits, whole.to)) {
    job.quarters[{quarter, facts.device}].held += share * charge.held;
  }
  for (const auto& [quarter, share] : Spread(Since(bill.start, visits), whole.to)) {
    job.quarters[{quarter, facts.device}] += {0, share * charge.busy, share * charge.joules};
  }
  rows_ += job.quarters.size();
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

void UsageBook::AddChangedJobs() {
  for (auto& [id, record] : jobs_.TakeChanged()) batch_.jobs[id].record = std::move(record);
}

void UsageBook::Expire(Time now) {
  jobs_.Expire(now);
  AddChangedJobs();
}

bool UsageBook::has_job_news() const {
  return std::ranges::any_of(batch_.jobs, [this](const auto& entry) {
    const JobRecord& job = entry.second.record;
    return job.id != JobRecord::kNobody && !(job.running && earlier_jobs_.contains(job.id));
  });
}

UsageBatch UsageBook::Peek() const { return {batch_.jobs, batch_.gpu_times, totals_}; }

UsageBatch UsageBook::Take() {
  rows_ = 0;
  earlier_jobs_.clear();
  for (const auto& [id, job] : batch_.jobs) earlier_jobs_.insert(id);
  batch_.totals = totals_;
  return std::exchange(batch_, {});
}

}  // namespace gputally
