#include "model/devices/xid_intake.h"

#include <chrono>
#include <string>

#include "model/devices/symptoms.h"

namespace gputally {
namespace {

using Origin = XidMatcher::Origin;

// The one recovery action that is about other nodes, and says nothing of this GPU.
constexpr double kRecoverImexDomain = 5;
constexpr size_t kMaxWaiting = 10'000;
constexpr Duration kTimeForRecoveryAction = std::chrono::minutes(2);
constexpr double kShortestMemorySeconds = 600;
constexpr double kLongestMemorySeconds = 24 * 3600;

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

void XidIntake::Count(Gpu& gpu, const Sighting& sighting, Time now,
                      std::vector<Event>& events) const {
  const int xid = sighting.xid;
  const XidMeaning meaning = MeaningOf(xid);
  const XidCause cause = CauseOf(xid, sighting.fatal);
  const XidMatcher::Sighting match = gpu.xid_matcher.See(xid, sighting.origin, now);
  if (match == XidMatcher::Sighting::kNew) {
    XidCount& count = gpu.xids[xid];
    count = {count.count + 1, std::max(count.last, sighting.when.wall)};
    ++gpu.xid_events[cause];
    events.push_back(
        EventAbout(gpu, EventKind::kXid, sighting.when.wall,
                   "Xid " + std::to_string(xid) + ": " + std::string(meaning.description)));
    events.back().code = xid;
    if (meaning.may_be_fatal && !sighting.fatal && !Ignores(xid))
      gpu.doubtful_xid = {xid, sighting.when.steady};
  }
  // An echo must not bring back a fault that was cleared in between. But the log's word that an Xid
  // was fatal is news.
  const bool is_news =
      match != XidMatcher::Sighting::kEcho || (meaning.may_be_fatal && sighting.fatal);
  if (cause != XidCause::kHardware || !is_news || !sighting.may_be_fault) return;
  gpu.health.Note({Reason::kXid, xid, "", sighting.when.wall}, {}, sighting.when.steady);
  if (gpu.up() && sighting.when.steady == now) gpu.energy_meter.ForgetAbsence();
}

void XidIntake::FromNvml(Gpu& gpu, int xid, Moment now, std::vector<Event>& events) const {
  Count(gpu, {.xid = xid, .when = now}, now.steady, events);
}

void XidIntake::JudgeDoubtful(Gpu& gpu, Moment now) const {
  const double action = gpu.tally[Reading::kRecoveryAction].value_or(0);
  if (!gpu.doubtful_xid || action == 0 || action == kRecoverImexDomain) return;
  const auto [xid, seen] = *std::exchange(gpu.doubtful_xid, std::nullopt);
  if (now.steady - seen < kTimeForRecoveryAction)
    gpu.health.Note({Reason::kXid, xid, "", now.WallAt(seen)}, {}, seen);
}

void XidIntake::FromLog(const std::vector<KernelEvent>& records) {
  has_read_ = true;
  waiting_.insert(waiting_.end(), records.begin(), records.end());
  while (waiting_.size() > kMaxWaiting) waiting_.pop_front();
}

void XidIntake::ResumeAfter(LogPosition position) {
  if (position_) return;
  position_ = position;
  resumed_ = true;
}

bool XidIntake::TakeIn(Roster& roster, Moment now, std::vector<Event>& events) {
  bool reloaded = false;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const KernelEvent& record = waiting_.front();
    if (position_ && record.position.sequence <= position_->sequence &&
        record.position.since_boot <= position_->since_boot) {
      continue;
    }
    const Moment when = WhenLogged(record, now);
    const bool knows_gpus = roster.completed_roll_call().has_value();
    // The first look at a backlog needs every GPU's energy counter.
    if (record.backlog && !resumed_ && !knows_gpus) break;
    if (record.kind == KernelEvent::Kind::kDriverLoaded) {
      // Unless we have followed the log so far, a remembered fault may be younger than this record.
      const bool is_latest = resumed_ || !record.backlog;
      for (Gpu& gpu : roster.gpus()) {
        gpu.last_reset = gpu.reload_seen = when.steady;
        const std::vector<Fault> faults = gpu.health.Faults();
        const auto is_older = [&](const Fault& fault) {
          return fault.reason != Reason::kXid || fault.since <= when.wall;
        };
        if (is_latest || std::ranges::all_of(faults, is_older))
          CureAsByReset(gpu, "the driver was loaded anew", when.wall);
      }
      reloaded = true;
    } else if (record.kind == KernelEvent::Kind::kSxid) {
      if (roster.gpus().empty() && !knows_gpus) break;
      CountSwitchError(roster, record, when, now.steady, events);
    } else if (Gpu* gpu = roster.AtAddress(record.pci_address)) {
      // The driver says "fallen off the bus" in an Xid and again in words, which count as NVML's
      // do.
      const bool in_words = record.kind == KernelEvent::Kind::kFellOffBus;
      Count(*gpu,
            {in_words ? kXidFellOffBus : record.code, in_words ? Origin::kNvml : Origin::kLog,
             record.fatal, when, MayStillStand(*gpu, record, when, now.steady)},
            now.steady, events);
    } else if (!knows_gpus) {
      break;
    }
    position_ = record.position;
  }
  // Even an empty log has been followed, which the next run must know.
  if (has_read_ && waiting_.empty() && !position_) position_.emplace();
  return reloaded;
}

void XidIntake::CountSwitchError(Roster& roster, const KernelEvent& record, Moment when, Time now,
                                 std::vector<Event>& events) {
  const bool fatal = record.fatal.value_or(false);
  ++(fatal ? switch_errors_.fatal : switch_errors_.other);
  const std::string place = "NVSwitch " + record.pci_address;
  events.push_back(
      {.time = when.wall,
       .kind = std::string(NameOf(EventKind::kSxid)),
       .pci_address = record.pci_address,
       .code = record.code,
       .text = place + ": SXid " + std::to_string(record.code) + (fatal ? ", fatal" : "")});
  if (!fatal || Ignores(record.code)) return;
  // Every GPU's traffic passes through every switch.
  for (Gpu& gpu : roster.gpus()) {
    if (MayStillStand(gpu, record, when, now))
      gpu.health.Note({Reason::kSxid, record.code, place, when.wall}, {}, when.steady);
  }
}

// The first time that gputally reads a boot's log, it may find an Xid of long ago, after which the
// GPU was reset. The energy that the GPU has used since its last reset tells roughly when that was.
bool XidIntake::MayStillStand(const Gpu& gpu, const KernelEvent& record, Moment when,
                              Time now) const {
  if (!record.backlog) return true;
  const double age = Seconds(now - when.steady);
  if (resumed_) return !gpu.last_reset || when.steady >= *gpu.last_reset;
  if (gpu.cured >= when.wall) return false;
  const std::optional<double> joules = gpu.energy_meter.counter();
  const std::optional<double> watts = gpu.tally[Reading::kPower];
  const double since_reset = joules && watts > 0 ? 2 * *joules / *watts : kLongestMemorySeconds;
  return age < std::clamp(since_reset, kShortestMemorySeconds, kLongestMemorySeconds);
}

}  // namespace gputally
