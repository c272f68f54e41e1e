#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/accounting/amounts.h"
#include "model/accounting/bill.h"
#include "model/accounting/gap.h"
#include "model/accounting/month_totals.h"
#include "model/accounting/record_clock.h"

// What the store keeps of the bills.
namespace gputally {

// Every time zone is a whole number of these away from UTC, so each of its days is made of them.
using Quarters = std::chrono::duration<int64_t, std::ratio<900>>;
using Quarter = std::chrono::sys_time<Quarters>;

// What one job did on one device. Times are in seconds.
struct DeviceUse {
  Amounts amounts;
  double present = 0;    // Its time there, which unlike held time is not divided among sharers.
  double observed = 0;   // The part of that for which busy time is known.
  double estimated = 0;  // The part of its busy time that rests on an estimate.
  double throttled = 0;
  double stalled = 0;
  double profiled = 0;  // These three cover only the time in which it was the sole owner.
  double sm_active = 0;
  double tensor_active = 0;
  bool had_process = false;
  std::optional<double> peak_memory;
  std::optional<double> total_memory;
  double gpu_busy = 0;      // The GPU's busy time, whoever caused it.
  double power_capped = 0;  // These three are the causes of `throttled`. They can overlap.
  double overheated = 0;
  double power_braked = 0;

  DeviceUse& operator+=(const DeviceUse& more) {
    amounts += more.amounts;
    for (const auto part :
         {&DeviceUse::present, &DeviceUse::observed, &DeviceUse::estimated, &DeviceUse::throttled,
          &DeviceUse::stalled, &DeviceUse::profiled, &DeviceUse::sm_active,
          &DeviceUse::tensor_active, &DeviceUse::gpu_busy, &DeviceUse::power_capped,
          &DeviceUse::overheated, &DeviceUse::power_braked}) {
      this->*part += more.*part;
    }
    had_process |= more.had_process;
    peak_memory = std::max(peak_memory, more.peak_memory);
    total_memory = std::max(total_memory, more.total_memory);
    return *this;
  }
};

// One run of a Slurm job, one container of a pod, or any other owner's unbroken use of GPUs.
struct JobRecord {
  JobId id = kNoJob;
  Owner owner;
  WallTime start;
  WallTime end;  // The latest that it was seen.
  bool running = false;
  double stopped_seconds = 0;  // Of its life, in which gputally was not running.
  // Its user, account and namespace are final, so the `usage_` counters may take its time. Only a
  // pod's user can still change.
  bool settled = true;
};

// The quarters that a redating moves, and by how many.
struct QuarterShift {
  explicit QuarterShift(const Redating& redating)
      : first(std::chrono::ceil<Quarters>(redating.wrong.from)),
        last(std::chrono::floor<Quarters>(redating.wrong.to)),
        by(std::chrono::floor<Quarters>(redating.by)) {}

  Quarter first;
  Quarter last;
  Quarters by;
};

inline Quarter Redated(Quarter quarter, const Redating& redating) {
  const QuarterShift shift(redating);
  return shift.first <= quarter && quarter <= shift.last ? quarter + shift.by : quarter;
}

// A job keeps its length.
inline JobRecord Redated(JobRecord job, const Redating& redating) {
  if (redating.Covers(job.end)) {
    job.start += redating.by;
    job.end += redating.by;
  }
  return job;
}

// The labels of a `usage_*` counter.
struct UsageKey {
  std::string user;
  std::string account;
  std::string k8s_namespace;
  std::string mig_profile;

  auto operator<=>(const UsageKey&) const = default;
};

struct UsageTotal {
  Amounts amounts;
  std::chrono::sys_days last_charged;

  bool operator==(const UsageTotal&) const = default;
};

using UsageTotals = std::map<UsageKey, UsageTotal>;

// What the jobs that are not yet settled have used, by job and MIG profile.
using UnsettledUsage = std::map<std::pair<JobId, std::string>, Amounts>;

// How far the bills have come.
struct LastBill {
  std::string boot_id;
  Moment end;
  // For how long Slurm had then owed an answer, so that the node's `gpus` may have been
  // underbilled.
  Duration unanswered{0};
  int gpus = 0;
};

// What has changed in the record, apart from the bills.
struct UsageNews {
  std::vector<Redating> redatings;  // Of what came before; all else here has the new dates.
  std::vector<JobRecord> jobs;
  std::vector<Gap> gaps;
  std::optional<LastBill> last_bill;
  std::optional<ClockState> clock;
};

// What has been billed since the batch before.
struct UsageBatch {
  using Place = std::pair<Quarter, BilledDevice>;

  struct JobUsage {
    JobRecord record;
    std::map<BilledDevice, DeviceUse> uses;
    std::map<Place, Amounts> quarters;
  };
  struct GpuTime {
    double watched = 0;  // Seconds in which it was known who was on the GPU.
    double idle_joules = 0;
  };

  std::map<JobId, JobUsage> jobs;
  std::map<Place, GpuTime> gpu_times;
  UsageTotals totals;        // All of them, as they stand after this batch.
  UnsettledUsage unsettled;  // The same.
  MonthChanges months;
  std::vector<Gap> gaps;
  std::vector<Redating> redatings;  // For what the store had before this batch.
  std::optional<LastBill> last_bill;
  std::optional<ClockState> clock;
};

// What a starting daemon goes on from.
struct StoredUsage {
  UsageTotals totals;
  UnsettledUsage unsettled;
  std::vector<WaitingUsage> waiting;
  std::vector<JobRecord> running;   // And those that are not settled.
  std::map<JobId, int> gpu_counts;  // Of those jobs.
  std::set<std::string> gpus;       // The UUIDs of those that the earlier run had.
  JobId last_job_id = kNoJob;
  std::optional<LastBill> last_bill;
  std::optional<ClockState> clock;
};

}  // namespace gputally
