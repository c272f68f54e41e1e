#include "model/devices/devices.h"

#include <algorithm>
#include <chrono>

#include "model/devices/symptoms.h"
#include "model/devices/uuid.h"

namespace gputally {
namespace {

// For a board that does not tell its limit.
constexpr double kMostWatts = 2000;

// A reset starts the energy counter again. Since then the GPU cannot have used more than its power
// limit, so the reset was no later than this.
Time LatestTimeOfReset(const Gpu& gpu, Time now) {
  const double watts = std::max(1.0, gpu.tally[Reading::kPowerLimit].value_or(kMostWatts));
  return now - std::chrono::floor<Duration>(std::chrono::duration<double>(
                   std::min(gpu.energy_meter.counter().value_or(0) / watts, 1e9)));
}

// Reasons can hold at the same time, so the longest stands for all.
double ThrottledBetween(const Tally& before, const Tally& after) {
  double seconds = 0;
  for (const Reading reason : {Reading::kSwPowerCapTime, Reading::kSwThermalTime,
                               Reading::kHwThermalTime, Reading::kHwPowerBrakeTime}) {
    if (before[reason] && after[reason])
      seconds = std::max(seconds, *after[reason] - *before[reason]);
  }
  return seconds;
}

std::string Tell(EventKind kind, const Fault& fault, const std::string& why) {
  const std::string title = TitleOf(fault);
  if (kind == EventKind::kCleared) return title + " was cleared " + why;
  if (kind == EventKind::kCured) return title + " has ended: " + why;
  const bool is_xid = fault.reason == Reason::kXid;
  return "unfit, " + title + ": " +
         (is_xid ? std::string(MeaningOf(fault.code).description) : Explain(fault));
}

}  // namespace

bool StopsEveryJob(std::string_view cuda_error) { return cuda_error == "cudaErrorSystemNotReady"; }

Devices::Devices(const DevicesOptions& options)
    : may_sleep_(options.may_sleep),
      reads_links_(options.reads_links),
      boot_id_(options.boot_id),
      graces_(options.graces),
      roster_(options.skip_gpus, options.graces.silence),
      xids_(options.xids) {}

void Devices::Apply(const DriverReport& report) {
  const bool ok = report.status == DriverStatus::kOk;
  const bool upgraded =
      !report.version.empty() && !driver_.version.empty() && report.version != driver_.version;
  driver_reloaded_ |= upgraded || report.status == DriverStatus::kNotLoaded;
  if (ok && (!driver_up() || report.gpus != driver_.gpus)) roster_.BeginRollCall(report.gpus);
  std::string last_version = std::move(driver_.version);
  driver_ = report;
  if (ok) return;
  driver_.version = std::move(last_version);
  roster_.CancelRollCall();
  for (Gpu& gpu : roster_.gpus()) gpu.MarkDown();
}

Devices::Update Devices::Apply(const GpuReport& report, Moment now) {
  Gpu* gpu = roster_.Hear(report.identity, /*reported=*/true);
  if (gpu == nullptr) {
    // A GPU that was lost before this driver child started cannot tell its UUID.
    for (Gpu& each : roster_.gpus()) {
      if (!each.up() && each.number == report.identity.index) each.absence = Absence::kLost;
    }
    return {};
  }
  Update update{.gpu = gpu};
  const Tally before = gpu->tally;
  if (const std::optional<EnergyMeter::Step> energy = gpu->Update(report, now.steady)) {
    update.joules = energy->joules;
    update.undated_joules = energy->undated;
    if (energy->reset_while_away) {
      // A reload starts the counter again too, and the log has told exactly when that was.
      gpu->last_reset = gpu->reload_seen.value_or(LatestTimeOfReset(*gpu, now.steady));
      CureAsByReset(*gpu, "the GPU was reset", now.wall, gpu->last_reset);
    }
  }
  if (report.condition == GpuCondition::kAnswering) {
    if (!gpu->energy_meter.MayHaveBeenReset()) gpu->reload_seen.reset();
    if (!reads_links_) gpu->links_up.reset();
    update.throttled_seconds = ThrottledBetween(before, gpu->tally);
    update.stalled_seconds = gpu->stall.Update(gpu->tally, gpu->rates, graces_.stall);
    NoteSymptoms(*gpu, graces_, now);
    xids_.JudgeDoubtful(*gpu, now);
  }
  return update;
}

void Devices::MarkDown(const std::string& uuid) {
  Gpu* gpu = roster_.WithUuid(uuid);
  if (gpu == nullptr) return;
  gpu->MarkDown();
  gpu->absence = Absence::kSilent;
}

void Devices::CountXid(const std::string& uuid, int xid, Moment now) {
  if (Gpu* gpu = roster_.WithUuid(uuid)) xids_.FromNvml(*gpu, xid, now, events_);
}

void Devices::SetCuda(CudaReport report, Moment now) {
  for (Gpu& gpu : roster_.gpus()) {
    if (!StopsEveryJob(report.error)) {
      gpu.health.End(Reason::kCuda, "CUDA no longer says so");
    } else if (gpu.up()) {
      gpu.health.Note({Reason::kCuda, 0, report.error, now.wall}, graces_.start_up, now.steady);
    }
  }
  cuda_ = std::move(report);
}

void Devices::Recall(HealthRecord record, WallTime now) {
  const bool rebooted = record.boot_id != boot_id_ && !record.boot_id.empty() && !boot_id_.empty();
  const bool upgraded = !driver_.version.empty() && !record.driver_version.empty() &&
                        driver_.version != record.driver_version;
  for (KnownGpu& known : record.gpus) {
    if (rebooted) {
      known.energy_counter.reset();
      known.cured.reset();
    }
    std::erase_if(known.faults, [this](const Fault& fault) {
      const bool cuda_has_started =
          fault.reason == Reason::kCuda && cuda_ && !StopsEveryJob(cuda_->error);
      return cuda_has_started || (fault.code != 0 && xids_.Ignores(fault.code));
    });
  }
  roster_.Recall(record.gpus, now);
  if (rebooted || upgraded) {
    for (Gpu& gpu : roster_.gpus()) {
      const std::optional<WallTime> cured = gpu.cured;
      CureAsByReset(gpu, rebooted ? "the machine was rebooted" : "the driver was loaded anew", now,
                    Time::min());
      gpu.cured = cured;  // That cure was earlier than now, and Xids may have come since.
    }
  }
  if (!rebooted) {
    if (driver_.version.empty()) driver_.version = record.driver_version;
    if (record.log_position) xids_.ResumeAfter(*record.log_position);
  }
  awaits_record_ = false;
}

HealthRecord Devices::Record() const {
  return {boot_id_, driver_.version, xids_.position(), roster_.Known()};
}

Gpu& Devices::Numbered(int number) {
  const auto named = std::ranges::find(roster_.gpus(), number, &Gpu::number);
  return named != roster_.gpus().end()
             ? *named
             : *std::ranges::find(roster_.nameless(), number, &Gpu::number);
}

void Devices::Drain(int number, std::string reason, Moment now) {
  Numbered(number).health.Note({Reason::kDrained, 0, std::move(reason), now.wall}, {}, now.steady);
}

Devices::Clearance Devices::ClearFault(int number, const std::string& who, WallTime now) {
  Gpu& gpu = Numbered(number);
  if (gpu.identity.uuid.empty()) return {.standing = gpu.health.Faults()};
  if (gpu.health.Stands(Reason::kMissing)) {
    events_.push_back(
        EventAbout(gpu, EventKind::kForgotten, now, "this missing GPU was forgotten by " + who));
    Clearance clearance{.ended = gpu.health.Faults(), .forgotten = true};
    roster_.Forget(gpu.identity.uuid);
    return clearance;
  }
  // The operator accepts the links that there are.
  if (gpu.health.Stands(Reason::kNvLinkLost)) gpu.most_links = gpu.links_up.value_or(0);
  gpu.doubtful_xid.reset();
  gpu.cured = now;
  const bool cuda_fails = cuda_ && StopsEveryJob(cuda_->error);
  const auto ends = [&](const GpuHealth::Problem& problem) {
    const Reason reason = problem.fault.reason;
    return reason != Reason::kDown && !(reason == Reason::kCuda && cuda_fails) &&
           !ShowsSymptom(gpu, reason);
  };
  Clearance clearance{.ended = gpu.health.EndIf(ends, "by " + who, EventKind::kCleared)};
  for (const GpuHealth::Problem& problem : gpu.health.problems())
    clearance.standing.push_back(problem.fault);
  if (!gpu.up() && !gpu.health.Stands(Reason::kDown)) clearance.standing.push_back({Reason::kDown});
  return clearance;
}

bool Devices::Review(Moment now) {
  const bool excused =
      driver_.status == DriverStatus::kPaused || driver_.status == DriverStatus::kAsleep;
  driver_down_since_ = driver_up() || excused
                           ? std::nullopt
                           : std::optional(driver_down_since_.value_or(now.steady));
  driver_has_failed_ = driver_down_since_ && now.steady - *driver_down_since_ >= graces_.outage;

  if (std::exchange(driver_reloaded_, false)) {
    for (Gpu& gpu : roster_.gpus()) CureAsByReset(gpu, "the driver was loaded anew", now.wall);
  }
  const bool changed = roster_.Reconcile(now, events_);
  // The log has shown the reload, so the new version must not cure the Xids that came after it.
  if (!awaits_record_ && xids_.TakeIn(roster_, now, events_) && !driver_up())
    driver_.version.clear();

  for (std::vector<Gpu>* list : {&roster_.gpus(), &roster_.nameless()}) {
    for (Gpu& gpu : *list) {
      gpu.down_since =
          gpu.up() || excused ? std::nullopt : std::optional(gpu.down_since.value_or(now.steady));
      ReviewPresence(gpu, now);
      CollectEvents(gpu, now.wall);
    }
  }
  return changed;
}

void Devices::ReviewPresence(Gpu& gpu, Moment now) {
  if (gpu.up()) {
    gpu.health.End(Reason::kDown, "it answers again");
    gpu.health.End(Reason::kMissing, "it is back");
    gpu.verdict_is_current = !gpu.energy_meter.MayHaveBeenReset();
    return;
  }
  gpu.verdict_is_current = false;
  if (!gpu.down_since) return;
  const std::optional<bool> missing = roster_.IsMissing(gpu);
  const std::optional<Time> roll_call = roster_.completed_roll_call();
  const bool overdue =
      missing && roll_call && now.steady - std::max(*gpu.down_since, *roll_call) >= graces_.brief;
  if (!overdue && now.steady - *gpu.down_since < graces_.outage) return;

  gpu.verdict_is_current = true;
  const WallTime since = now.WallAt(*gpu.down_since);
  if (missing == true) {
    gpu.health.Note({Reason::kMissing, 0, "", since}, {}, now.steady);
  } else if (missing == false || !gpu.health.Stands(Reason::kMissing)) {
    const std::string detail = driver_up() ? "" : "driver: " + std::string(NameOf(driver_.status));
    gpu.health.Note({Reason::kDown, 0, detail, since}, {}, now.steady);
    gpu.health.End(Reason::kMissing, "the driver lists it again");
  }
}

void Devices::CollectEvents(Gpu& gpu, WallTime now) {
  for (const auto& [kind, fault, why] : gpu.health.TakeChanges()) {
    Event& event = events_.emplace_back(EventAbout(
        gpu, kind, kind == EventKind::kFault ? fault.since : now, Tell(kind, fault, why)));
    event.reason = NameOf(fault.reason);
    event.code = fault.code;
  }
}

std::vector<const Gpu*> Devices::AllGpus() const {
  std::vector<const Gpu*> all;
  for (const std::vector<Gpu>* list : {&roster_.gpus(), &roster_.nameless()}) {
    for (const Gpu& gpu : *list) all.push_back(&gpu);
  }
  std::ranges::sort(all, {}, &Gpu::number);
  return all;
}

const Gpu* Devices::Find(std::string_view name) const {
  for (const Gpu& gpu : gpus()) {
    if (gpu.identity.uuid == name) return &gpu;
  }
  for (const Gpu* gpu : AllGpus()) {
    if (gpu->IsNamed(name)) return gpu;
  }
  return nullptr;
}

const CudaDevice* Devices::CudaDeviceOf(const Gpu& gpu) const {
  if (!cuda_ || !gpu.up() || gpu.tally[Reading::kMigEnabled] == 1) return nullptr;
  const auto device =
      std::ranges::find(cuda_->devices, CudaUuid(gpu.identity.uuid), &CudaDevice::uuid);
  return device == cuda_->devices.end() ? nullptr : &*device;
}

}  // namespace gputally
