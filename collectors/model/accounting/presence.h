#pragma once

#include <deque>
#include <vector>

#include "model/accounting/bill.h"
#include "model/health/event.h"

namespace gputally {

// Who has been on one GPU lately, so that an event can name them even after they have gone.
class Presence {
 public:
  // Of a bill whose processes were listed.
  void Note(const Bill& bill);
  // For an owner who was on the GPU when an earlier run of gputally stopped, shortly before `now`.
  void Recall(const Owner& owner, Time came, Time now);

  // Nobody, if the GPU was not being watched at about that time.
  std::vector<Owner> At(WallTime time) const;
  // Those whom the event may have struck. An error can kill its job before gputally learns of it,
  // so they include those who had just left, or were there when gputally stopped.
  std::vector<Owner> Of(const Event& event, Moment now) const;

  void ForgetUser(const std::string& user);

 private:
  // The ends of consecutive bills, at each of which the same owners were there.
  struct Entry {
    Interval interval;
    std::vector<Owner> owners;
  };
  struct Recalled {
    Owner owner;
    Time came;
    Time recalled;
  };

  std::vector<Owner> RecalledAt(WallTime time, Moment now) const;

  std::deque<Entry> history_;  // Oldest first.
  std::vector<Recalled> recalled_;
  std::vector<Owner> in_last_bill_;  // At any time of its period.
  std::vector<Owner> in_bill_before_;
  int bills_ = 0;  // It stops at 2.
};

}  // namespace gputally
