#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/bill.h"
#include "model/devices/report.h"

namespace gputally {

// All that is needed to bill one report of a GPU.
struct BillingPeriod {
  Usage usage;
  std::vector<Allocation> allocations;
  std::optional<double> busy;
  double observed = 0;
  bool video = false;  // The encoder or the decoder was at work.
  std::optional<double> joules;
  double undated_joules = 0;  // The part of them that nobody can be billed for.
  bool up = true;
  bool listed = true;  // Whether the driver said which processes there are.
  Moment reported;
  std::map<int, DeviceFacts> devices;
};

// Holds back one GPU's billing periods while the name of a process's owner is awaited, so that one
// user is not billed first as "1000" and then as "ada". Not thread-safe.
class LateNames {
 public:
  // Takes the newest period, and returns those that can be billed now, oldest first. None is held
  // longer than kLongestWaitForName, and no process is waited for twice.
  std::vector<BillingPeriod> Pass(BillingPeriod period);

  // Stops waiting for the periods that were reported by then.
  std::vector<BillingPeriod> Release(Time overdue);

  // The newest period, without its slices and its unnamed processes, if it is being held.
  std::optional<BillingPeriod> Present() const;

 private:
  struct Known {
    ProcessIdentity identity;
    Time seen;
  };

  void Learn(const BillingPeriod& period);
  // Gives provisional processes their known identities. Returns whether none is left.
  bool Name(Usage& usage) const;

  std::deque<BillingPeriod> held_;
  // By pid. It outlives the driver child, whose successor has to look every name up again.
  std::unordered_map<int, Known> known_;
};

}  // namespace gputally
