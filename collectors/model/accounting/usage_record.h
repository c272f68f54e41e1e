#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/accounting/bill.h"

// What the store keeps of the bills.
namespace gputally {

// Every time zone is a whole number of these away from UTC, so each of its days is made of them.
using Quarters = std::chrono::duration<int64_t, std::ratio<900>>;
using Quarter = std::chrono::sys_time<Quarters>;

struct Amounts {
  double held = 0;
  double busy = 0;
  double joules = 0;

  Amounts& operator+=(const Amounts& more) {
    held += more.held;
    busy += more.busy;
    joules += more.joules;
    return *this;
  }
  bool operator==(const Amounts&) const = default;
};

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

  DeviceUse& operator+=(const DeviceUse& more) {
    amounts += more.amounts;
    for (const auto part : {&DeviceUse::present, &DeviceUse::observed, &DeviceUse::estimated,
                            &DeviceUse::throttled, &DeviceUse::stalled, &DeviceUse::profiled,
                            &DeviceUse::sm_active, &DeviceUse::tensor_active}) {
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
  // For what is charged to the owner `unknown`, which is no job and has no record.
  static constexpr int64_t kNobody = 0;

  int64_t id = kNobody;  // Later jobs have greater ids.
  Owner owner;
  WallTime start;
  WallTime end;  // The latest that it was seen.
  bool running = false;
  double stopped_seconds = 0;  // Of its life, in which gputally was not running.
};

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

// What has been billed since the batch before.
struct UsageBatch {
  using Place = std::pair<Quarter, BilledDevice>;

  struct Job {
    JobRecord record;
    std::map<BilledDevice, DeviceUse> uses;
    std::map<Place, Amounts> quarters;
  };
  struct GpuTime {
    double watched = 0;  // Seconds in which it was known who was on the GPU.
    double idle_joules = 0;
  };

  std::map<int64_t, Job> jobs;  // By id.
  std::map<Place, GpuTime> gpu_times;
  UsageTotals totals;  // All of them, as they stand after this batch.
};

// What a batch that has been written outlives.
enum class Durability {
  kDraft,        // The process. The next batch is to repeat all that is in it.
  kSyncedDraft,  // The machine too.
  kCommitted,    // Anything: it is in the database, and the next batch starts empty.
};

// What a starting daemon goes on from.
struct StoredUsage {
  UsageTotals totals;
  std::vector<JobRecord> running;
  int64_t last_job_id = JobRecord::kNobody;
};

}  // namespace gputally
