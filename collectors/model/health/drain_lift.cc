#include "model/health/drain_lift.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "model/health/drain_line.h"
#include "model/health/reason.h"

namespace gputally {
namespace {

using RefTime = decltype(DrainRef::time);

constexpr size_t kBootIdCharacters = 8;

RefTime ToRefTime(WallTime time) { return std::chrono::floor<RefTime::duration>(time); }

bool HasKind(const Event& event, EventKind kind) { return event.kind == NameOf(kind); }

bool IsAboutFault(const Event& event, const NamedFault& fault) {
  return event.gpu == fault.gpu &&
         fault.title == event.reason + (event.code == 0 ? "" : " " + std::to_string(event.code));
}

bool ClearsAllFaults(const Event& event) {
  return HasKind(event, EventKind::kCleared) && !event.gpu;
}

bool ClearsFault(const Event& event, const NamedFault& fault) {
  return ClearsAllFaults(event) ||
         (HasKind(event, EventKind::kCleared) && IsAboutFault(event, fault)) ||
         (HasKind(event, EventKind::kForgotten) && event.gpu == fault.gpu);
}

bool CuresFault(const Event& event, const NamedFault& fault) {
  return !fault.IsDrain() && ((HasKind(event, EventKind::kCured) && IsAboutFault(event, fault)) ||
                              (HasKind(event, EventKind::kReplaced) && event.gpu == fault.gpu) ||
                              HasKind(event, EventKind::kNewMachine));
}

// What has happened since a scheduler's line was written.
class SinceDrain {
 public:
  SinceDrain(const std::optional<DrainRef>& ref, WallTime drained, const DrainEvidence& evidence)
      : has_ref_(ref.has_value()),
        since_(ref ? ref->time : ToRefTime(drained)),
        rebooted_(ref && !ref->boot.empty() && !evidence.boot_id.empty()
                      ? !evidence.boot_id.starts_with(ref->boot)
                      : ToRefTime(evidence.boot_time) > since_),
        evidence_(evidence) {}

  RefTime since() const { return since_; }

  bool HasEnded(const NamedFault& fault) const {
    if (rebooted_ && !fault.OutlastsReboot()) return true;
    bool knows_fault = false;
    bool ended = false;
    for (const Event& event : evidence_.events) {
      const RefTime time = ToRefTime(event.time);
      // An event from the future was dated by a wrong clock.
      if (time < since_ || event.time > evidence_.now) continue;
      if (HasKind(event, EventKind::kFault)) {
        knows_fault |= time == since_ || IsAboutFault(event, fault);
        ended &= !IsAboutFault(event, fault);
      } else if (ClearsFault(event, fault)) {
        ended |= knows_fault || time > since_;
      } else if (CuresFault(event, fault)) {
        ended |= knows_fault || !has_ref_;
      }
    }
    return ended;
  }

  // Faults without names can only be trusted to the record that had them, which the ref points to.
  Unnamed WhatRemainsOf(Unnamed unnamed) const {
    bool same_record = false;
    for (const Event& event : evidence_.events) {
      const RefTime time = ToRefTime(event.time);
      if (ClearsAllFaults(event) && time > since_ && event.time <= evidence_.now)
        return Unnamed::kNothing;
      same_record |= HasKind(event, EventKind::kFault) && time == since_;
    }
    if (unnamed != Unnamed::kFaults) return unnamed;
    const bool fit = evidence_.verdict.kind == Verdict::Kind::kFit;
    if (rebooted_ || (same_record && fit)) return Unnamed::kNothing;
    // An unfit verdict moves the ref to the present record.
    return same_record || fit ? Unnamed::kFaults : Unnamed::kUnknown;
  }

 private:
  bool has_ref_;
  RefTime since_;
  bool rebooted_;
  const DrainEvidence& evidence_;
};

std::optional<RefTime> TimeOfNewestFault(const DrainEvidence& evidence) {
  std::optional<RefTime> newest;
  for (const Event& event : evidence.events) {
    if (HasKind(event, EventKind::kFault) && event.time <= evidence.now)
      newest = ToRefTime(event.time);
  }
  return newest;
}

// A verdict does not add that a missing GPU is down.
bool VerdictNames(const FaultsInLine& active, const NamedFault& fault) {
  return std::ranges::any_of(active.named, [&](const NamedFault& each) {
    return each.gpu == fault.gpu &&
           (each.title == fault.title ||
            (each.title == NameOf(Reason::kMissing) && fault.title == NameOf(Reason::kDown)));
  });
}

}  // namespace

Verdict ReviewDrain(const SchedulerDrain& drain, const DrainEvidence& evidence) {
  const Verdict& verdict = evidence.verdict;
  if (verdict.kind == Verdict::Kind::kCannotTell) return verdict;
  const bool fit = verdict.kind == Verdict::Kind::kFit;
  const std::string why = fit ? "" : verdict.why;

  const DrainLine line = ReadDrainLine(drain.line);
  const SinceDrain history(line.ref, drain.line.empty() ? evidence.now : drain.time, evidence);
  const FaultsInLine active = ReadFaults(why);
  FaultsInLine earlier = line.faults;
  std::erase_if(earlier.named, [&](const NamedFault& fault) {
    return VerdictNames(active, fault) || history.HasEnded(fault);
  });
  earlier.unnamed = history.WhatRemainsOf(earlier.unnamed);
  if (fit && earlier.empty()) return verdict;

  // While earlier faults wait for proof, the ref must not go back to before they began.
  RefTime time = std::min(history.since(), ToRefTime(evidence.now));
  if (const std::optional<RefTime> newest = TimeOfNewestFault(evidence); newest && !fit)
    time = earlier.empty() ? *newest : std::max(time, *newest);
  return {
      .kind = Verdict::Kind::kUnfit,
      .why = WriteDrainText(why, earlier, {time, evidence.boot_id.substr(0, kBootIdCharacters)})};
}

}  // namespace gputally
