#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/health/problem_list.h"
#include "model/health/symptoms.h"

namespace gputally {

// Or by a reboot.
bool IsCuredByReset(Reason reason);

// What is wrong with one GPU. Callers tell it what they have seen, and it alone decides when a
// fault begins and ends. Not thread-safe.
class GpuHealth {
 public:
  // What is known of a GPU that should answer and does not.
  struct Outage {
    std::optional<bool> missing;    // See Inventory::IsMissing.
    std::optional<Time> roll_call;  // When the latest complete one began.
    std::string detail;             // Why the driver is down, if it is.
    std::string missing_detail;     // For the fault `missing`.
    bool too_old = false;           // The driver may ignore it by design, which is no fault.
  };

  // What begins a fault.

  // Call after each report in which the GPU answered.
  void NoteReadings(const Tally& tally, const Observation& seen, const Graces& graces, Moment now);
  // An Xid or SXid that is a fault.
  void NoteError(Fault fault, Time seen, const std::string& remark = "");
  // An Xid that is a fault only if the driver soon asks for a recovery action.
  void NoteDoubtfulXid(int xid, Time seen) { doubtful_xid_ = {xid, seen}; }
  // `finding` is whether CUDA stops every job, with its error as the detail.
  void NoteCuda(const Finding& finding, const Graces& graces, Moment now);
  void Drain(std::string reason, Moment now);
  // A test that passes also ends the fault of one that hung or was slow.
  void NoteTest(const TestResult& result, Moment now);

  // Whether it answers. Call Interrupt when it stops, and one of the others at each review.

  void Interrupt();
  void NoteAnswering(bool may_have_been_reset);
  void NotePaused();
  void NoteOutage(const Outage& outage, const Graces& graces, Moment now);

  // What ends a fault. docs/health.md lists each way, with its proof.

  // The driver was unloaded or loaded at that time. Unless `is_latest`, a remembered fault may be
  // younger than that.
  void NoteReload(Moment when, bool is_latest = true);
  // The driver's version has changed while the GPU was away.
  void NoteUpgrade(Moment now);
  // The GPU was reset, by whatever means, between the earlier run and this one.
  void NoteResetBeforeStart(const std::string& why);
  void IgnoreCodes(const std::vector<int>& codes);
  // An operator's clear-fault. Returns the faults that it ended.
  std::vector<Fault> Clear(const std::string& who, bool cuda_fails, WallTime now);

  // What passes to another run, or to another board.

  void Recall(const KnownGpu& known);
  void WriteTo(KnownGpu& known) const;
  // `remembered_too` includes those of an earlier run.
  void TakeOverXids(const GpuHealth& other, bool remembered_too);
  void TakeOverDrain(const std::vector<Fault>& faults);

  // In the order of their reasons.
  const std::vector<Problem>& problems() const { return problems_.all(); }
  // The active ones.
  std::vector<Fault> Faults() const;
  bool Has(Reason reason) const;
  std::vector<ProblemList::Change> TakeChanges() { return problems_.TakeChanges(); }

  // False while it may have been reset, or have come back, without our knowing yet.
  bool is_current() const { return is_current_; }
  // Time in a pause does not count.
  std::optional<Time> down_since() const { return down_since_; }
  std::optional<int> links_up() const { return symptoms_.links_up(); }
  int most_links() const { return symptoms_.most_links(); }
  // See KnownGpu.
  std::optional<WallTime> cured() const { return cured_; }
  // An Xid up to this time is proved to be cured.
  Time cured_until() const { return cured_until_; }
  // Whether persistence mode has kept the driver on the GPU since its faults began.
  bool persistent() const { return persistent_; }

 private:
  void FollowResets(const Tally& tally, const Observation& seen, Moment now);
  void FollowSymptom(Reason reason, bool loaded, const Graces& graces, Moment now);
  // Ends what a reset ends, apart from what was seen after `until`.
  void Cure(const std::string& why, Time until, Moment now);

  ProblemList problems_;
  Symptoms symptoms_;
  std::optional<std::pair<int, Time>> doubtful_xid_;
  bool is_current_ = false;
  std::optional<Time> down_since_;
  std::optional<Time> unthrottled_since_;  // Under load, without a break.

  bool persistent_ = false;
  // We hold the GPU open, and know its energy counter. No reset is possible meanwhile, so the next
  // one comes after `watched_until_`.
  bool watching_ = false;
  Time watched_until_ = Time::min();
  Time cured_until_ = Time::min();
  std::optional<WallTime> cured_;
};

}  // namespace gputally
