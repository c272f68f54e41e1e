#include "model/health/xid_intake.h"

#include <chrono>
#include <string>

namespace gputally {
namespace {

using Origin = XidMatcher::Origin;

constexpr size_t kMaxWaiting = 10'000;
// Of an Xid from before the record began. After an older one, a reset is too likely to drain a
// node.
constexpr Duration kOldestFault = std::chrono::hours(24);
// A record that was lost, or put back from a copy, does not show what has been cleared since.
constexpr char kFromBacklog[] =
    "; from before gputally started, and read again from the log if it was cleared before";

// The kernel dates a record by the clock that we call steady.
Moment WhenLogged(const KernelEvent& record, Moment now) {
  const Time time =
      record.backlog ? std::min(now.steady, Time(record.position.since_boot)) : now.steady;
  return {time, now.WallAt(time)};
}

}  // namespace

XidCause XidIntake::CauseOf(int xid, std::optional<bool> fatal) const {
  if (std::ranges::count(options_.faults, xid) > 0) return XidCause::kHardware;
  const XidMeaning meaning = MeaningOf(xid);
  const XidCause cause =
      meaning.may_be_fatal && fatal == true ? XidCause::kHardware : meaning.cause;
  return cause == XidCause::kHardware && Ignores(xid) ? XidCause::kNotice : cause;
}

void XidIntake::Count(Gpu& gpu, const Sighting& sighting, Time now, std::vector<Event>& events) {
  const int xid = sighting.xid;
  const XidMeaning meaning = MeaningOf(xid);
  const XidCause cause = CauseOf(xid, sighting.fatal);
  const XidMatcher::Sighting match = gpu.xid_matcher.See(xid, sighting.origin, now);
  if (match == XidMatcher::Sighting::kNew) {
    XidCount& count = gpu.xids[xid];
    count = {count.count + 1, std::max(count.last, sighting.when.wall)};
    ++gpu.xid_events[cause];
    events.push_back(EventAbout(gpu, EventKind::kXid, sighting.when.wall,
                                "Xid " + std::to_string(xid) + ": " +
                                    std::string(meaning.description) +
                                    (sighting.backlog != nullptr ? kFromBacklog : "")));
    events.back().code = xid;
    if (meaning.may_be_fatal && !sighting.fatal && !Ignores(xid))
      gpu.health.NoteDoubtfulXid(xid, sighting.when.steady);
  }
  // An echo must not bring back a fault that was cleared in between. But the log's word that an Xid
  // was fatal is news.
  const bool is_news =
      match != XidMatcher::Sighting::kEcho || (meaning.may_be_fatal && sighting.fatal);
  if (cause == XidCause::kHardware && is_news)
    NoteFault(gpu, {Reason::kXid, xid, "", sighting.when.wall}, sighting, now);
}

void XidIntake::NoteFault(Gpu& gpu, const Fault& fault, const Sighting& sighting, Time now) {
  const Moment& when = sighting.when;
  if (sighting.backlog == nullptr) return gpu.health.NoteError(fault, when.steady);
  if (when.steady <= gpu.health.cured_until() || (!resumed_ && when.wall <= gpu.health.cured()))
    return;
  if (resumed_ || now - when.steady < kOldestFault)
    return gpu.health.NoteError(fault, when.steady, kFromBacklog);
  old_error_ = "the kernel log has " + TitleOf(fault) + " of GPU " + std::to_string(gpu.number) +
               " from over a day before the record began, and no proof of a reset since";
  old_error_sequence_ = sighting.backlog->position.sequence;
}

void XidIntake::FromNvml(Gpu& gpu, int xid, Moment now, std::vector<Event>& events) {
  Count(gpu, {.xid = xid, .when = now}, now.steady, events);
}

void XidIntake::FromLog(const std::vector<KernelEvent>& records) {
  has_read_ = true;
  for (const KernelEvent& record : records) {
    if (WasTakenIn(record)) continue;
    if (waiting_.size() < kMaxWaiting && overflow_.empty()) {
      waiting_.push_back({record, 1});
    } else {
      Waiting& same =
          overflow_[{record.kind, record.backlog, record.pci_address, record.code, record.fatal}];
      same = {record, same.count + 1};
    }
  }
}

void XidIntake::ResumeAfter(LogPosition position) {
  if (position.sequence >= old_error_sequence_) old_error_.clear();
  if (position_) return;
  position_ = position;
  resumed_ = true;
}

bool XidIntake::WasTakenIn(const KernelEvent& record) const {
  return position_ && record.position.sequence <= position_->sequence &&
         record.position.since_boot <= position_->since_boot;
}

bool XidIntake::TakeIn(Inventory& inventory, BoardLog& boards, Moment now,
                       std::vector<Event>& events) {
  bool reloaded = false;
  while (!waiting_.empty()) {
    if (const KernelEvent& record = waiting_.front().record; !WasTakenIn(record)) {
      if (!Take(waiting_.front(), inventory, boards, now, events)) break;
      reloaded |= record.kind == KernelEvent::Kind::kDriverLoaded;
      position_ = record.position;
    }
    waiting_.pop_front();
    if (!waiting_.empty()) continue;
    for (auto& [content, waiting] : std::exchange(overflow_, {}))
      waiting_.push_back(std::move(waiting));
    std::ranges::sort(waiting_, {},
                      [](const Waiting& each) { return each.record.position.sequence; });
  }
  // Even an empty log has been followed, which the next run must know.
  if (has_read_ && waiting_.empty() && !position_) position_.emplace();
  return reloaded;
}

bool XidIntake::Take(const Waiting& waiting, Inventory& inventory, BoardLog& boards, Moment now,
                     std::vector<Event>& events) {
  const KernelEvent& record = waiting.record;
  const bool knows_gpus = inventory.completed_roll_call().has_value();
  // After a reboot, boards may have changed their slots.
  if (record.backlog && !resumed_ && !knows_gpus) return false;
  Sighting sighting{record.code, Origin::kLog, record.fatal, WhenLogged(record, now),
                    record.backlog ? &record : nullptr};
  if (record.kind == KernelEvent::Kind::kDriverLoaded) {
    old_error_.clear();
    for (std::vector<Gpu>* list : {&inventory.gpus(), &inventory.nameless()}) {
      for (Gpu& gpu : *list) gpu.health.NoteReload(sighting.when, resumed_ || !record.backlog);
    }
    return true;
  }
  if (record.kind == KernelEvent::Kind::kSxid) {
    if (inventory.gpus().empty() && !knows_gpus) return false;
    for (int64_t i = 0; i < waiting.count; ++i)
      CountSwitchError(inventory, sighting, record.pci_address, events, now.steady);
    return true;
  }
  Gpu* gpu = inventory.AtAddress(record.pci_address);
  if (gpu == nullptr) return knows_gpus;
  if (!record.text.empty() && CauseOf(record.code, record.fatal) != XidCause::kApplication)
    boards.NoteKernelLine(*gpu, {sighting.when.wall, record.code, record.text});
  // The driver says "fallen off the bus" in an Xid and again in words, which count as NVML's do.
  if (record.kind == KernelEvent::Kind::kFellOffBus) {
    sighting.xid = kXidFellOffBus;
    sighting.origin = Origin::kNvml;
  }
  for (int64_t i = 0; i < waiting.count; ++i) Count(*gpu, sighting, now.steady, events);
  return true;
}

void XidIntake::CountSwitchError(Inventory& inventory, const Sighting& sighting,
                                 const std::string& address, std::vector<Event>& events, Time now) {
  const bool fatal = sighting.fatal.value_or(false);
  ++(fatal ? switch_errors_.fatal : switch_errors_.other);
  const std::string place = "NVSwitch " + address;
  events.push_back({.time = sighting.when.wall,
                    .kind = std::string(NameOf(EventKind::kSxid)),
                    .pci_address = address,
                    .code = sighting.xid,
                    .text = place + ": SXid " + std::to_string(sighting.xid) +
                            (fatal ? ", fatal" : "") +
                            (sighting.backlog != nullptr ? kFromBacklog : "")});
  if (!fatal || Ignores(sighting.xid)) return;
  // Every GPU's traffic passes through every switch.
  for (Gpu& gpu : inventory.gpus())
    NoteFault(gpu, {Reason::kSxid, sighting.xid, place, sighting.when.wall}, sighting, now);
}

}  // namespace gputally
