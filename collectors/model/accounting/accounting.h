#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/allocations.h"
#include "model/accounting/billed_time.h"
#include "model/accounting/job_registry.h"
#include "model/accounting/ledger.h"
#include "model/accounting/presence.h"
#include "model/accounting/record_clock.h"
#include "model/accounting/usage_record.h"
#include "model/audience.h"
#include "model/inventory/devices.h"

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
    int devices = 1;  // It, or its MIG instances.
  };

  // With no options, owners are switched off and nothing is charged.
  explicit Accounting(std::optional<LedgerOptions> options);

  // `sink` gets every bill from now on, by its real owners even past the ledger's cap on series.
  void StreamBillsTo(BillSink sink) { sink_ = std::move(sink); }

  // What Slurm and the job map have given.
  Allocations& allocations() { return allocations_; }
  const SlurmOrder& slurm_order() const { return allocations_.slurm_order(); }
  // Bills the period of a report that Devices has just taken. `leases` are those of that period.
  void Post(const GpuReport& report, const Devices::Update& update, std::vector<Allocation> leases,
            Moment now);
  // For a GPU that has stopped answering: its owners' gauges become unknown. If that has become a
  // fault, `is_lost` is true, and the jobs that only had a process there end.
  void Interrupt(const std::string& uuid, bool is_lost);

  void Expire(Time now);

  // Shows the owners that still wait for a name, under the ids that they have.
  void Flush();

  // Goes on from what the store has. An allocation is then billed from the last bill on; without
  // one, no time from before this run is billed. `anew` forgets the jobs seen so far, for which
  // another daemon has been billing.
  void Recall(StoredUsage stored, const std::string& boot_id, bool anew, Moment now);

  // What has changed in the record since the previous call, apart from the bills. `now` is
  // as Dated gives it.
  UsageNews TakeNews(Moment now);

  // `now`, with the date that the record gives it. See RecordClock.
  Moment Dated(Moment now) { return clock_.Read(now); }

  // See Ledger::Restore.
  void Restore(const Ledger::Books& earlier, Time now);
  // Sets the `usage_*` counters. They must never reset, so give only what the store has taken.
  void SetUsageTotals(UsageTotals totals);

  // The same for the `month_` counters: these lines replace those with their ids.
  void UpdateLines(const MonthLines& lines);
  void SetMonthStatus(MonthStatus status);
  const MonthLines& lines() const { return lines_; }
  const MonthStatus& month_status() const { return month_status_; }
  bool HasRunningJobs() const { return jobs_.HasRunningJobs(); }
  const UsageTotals& usage_totals() const { return usage_totals_; }
  const Ledger::Books& books() const;
  bool enabled() const { return ledger_.has_value(); }
  const Ledger::Accounts& AccountsOn(const Gpu& gpu) const;
  // What Slurm and the job map say is given now.
  std::vector<Allocation> AllocationsOn(const Gpu& gpu) const {
    return allocations_.On(gpu.identity.uuid);
  }
  GpuTotals TotalsOf(const Gpu& gpu) const;
  std::vector<Owner> OwnersAt(const std::string& uuid, WallTime time) const;
  // See Presence::Of.
  std::vector<Owner> OwnersOf(const Event& event, Moment now) const;
  // The owner without the labels that are not to be published.
  Owner Published(Owner owner) const;
  PublishedLabels labels() const { return PublishedLabels(options_.labels); }

  // See the methods of Node with these names.
  Accounting For(const Audience& audience) const;
  void ForgetUser(const std::string& user);
  bool IsUsedBy(const std::string& user) const {
    return jobs_.HasRunningJobOf(user) || allocations_.HasUser(user);
  }
  // See ClockState::DateAtAge. Without a store, it goes by the wall clock.
  WallTime DateAtAge(Duration age, WallTime now) const {
    return clock_.state() ? clock_.state()->DateAtAge(age, now) : now - age;
  }

 private:
  // Adds the time for which allocations have held the GPU, and that no report has covered.
  void AddUnbilledTime(Bill& bill, const std::vector<Allocation>& allocations, Time until);
  void AddToTotals(const Bill& bill, const GpuReport& report, const Devices::Update& update);
  // Notes the time for which Slurm has not told, or not clearly, which GPUs a job has.
  void NoteUnanswered(Moment now);
  // Labels the jobs whose GPUs cannot be told, and notes the time that they were not billed for.
  void NoteUnplaced(Moment now);
  // Notes the time before a pod that was first listed at this start, with no date.
  void NoteUndatedPods(const std::vector<Allocation>& allocations, Moment now);
  void ShowNewLabels(Time now);

  std::optional<Ledger> ledger_;
  LedgerOptions options_;
  JobRegistry jobs_;
  RecordClock clock_;
  BillSink sink_;
  UsageTotals usage_totals_;
  MonthLines lines_;
  MonthStatus month_status_;
  Allocations allocations_;
  std::map<std::string, BilledTime> billed_;
  std::map<std::string, GpuTotals> totals_;
  std::map<std::string, Presence> presence_;
  std::set<std::string> lost_;
  // By UUID: how long each owner had been idle when the earlier run stopped.
  std::map<std::string, std::map<Owner, double>> idle_before_;

  std::string boot_id_;
  std::set<std::string> earlier_gpus_;
  std::optional<Time> billable_from_;  // Earlier time is an earlier run's to bill, or nobody's.
  Time started_;                       // When the store was read.
  std::optional<Time> stopped_until_;  // The same, or the boot if there was one in the stop.
  std::optional<Time> billed_until_;
  std::optional<Time> unanswered_since_;  // See LastBill.
  std::optional<Time> unplaced_until_;
  std::set<std::pair<JobId, std::string>> undated_pods_;  // With their GPUs.
  std::vector<Gap> gaps_;
};

}  // namespace gputally
