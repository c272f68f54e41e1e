#include "model/inventory/devices.h"

#include <algorithm>

#include "model/inventory/uuid.h"

namespace gputally {
namespace {

// A link that the driver no longer knows is not in the report, and so is not up.
std::optional<int> LinksUpIn(const GpuReport& report) {
  if (report.readings[Reading::kMigEnabled] == 1 || report.failed[Reading::kNvLinkUp])
    return std::nullopt;
  int up = 0;
  for (const auto& [link, readings] : report.links) {
    if (!readings[Reading::kNvLinkUp]) return std::nullopt;
    up += readings[Reading::kNvLinkUp] == 1 ? 1 : 0;
  }
  return up;
}

std::string EventText(EventKind kind, const Fault& fault, const std::string& why) {
  const std::string title = TitleOf(fault);
  if (kind == EventKind::kCleared) return title + " was cleared " + why;
  if (kind == EventKind::kCured) return title + " has ended: " + why;
  const bool is_xid = fault.reason == Reason::kXid;
  return "unfit, " + title + ": " +
         (is_xid ? std::string(MeaningOf(fault.code).description) : Explain(fault)) + why;
}

// Only a CUDA that starts, or one that is merely newer than the driver, shows that jobs can.
Finding FindCudaFault(const CudaReport& report) {
  const std::string& error = report.error;
  if (error.empty() || error == "cudaErrorInsufficientDriver") return {false};
  const bool may_be_ours = !report.obstacle.empty() && error != "cudaErrorSystemNotReady";
  return StopsEveryJob(error) && !may_be_ours ? Finding{true, nullptr, error} : Finding();
}

}  // namespace

bool StopsEveryJob(std::string_view cuda_error) {
  constexpr std::string_view kErrors[] = {
      "cudaErrorSystemNotReady", "cudaErrorUnknown", "cudaErrorInitializationError",
      "cudaErrorECCUncorrectable", "cudaErrorNvlinkUncorrectable"};
  return std::ranges::count(kErrors, cuda_error) > 0;
}

Devices::Devices(const DevicesOptions& options)
    : may_sleep_(options.may_sleep),
      reads_links_(options.reads_links),
      boot_id_(options.boot_id),
      graces_(options.graces),
      inventory_(options.skip_gpus, options.graces.silence, options.expect_gpus),
      xids_(options.xids) {}

void Devices::Apply(const DriverReport& report) {
  const bool ok = report.status == DriverStatus::kOk;
  const bool upgraded =
      !report.version.empty() && !driver_.version.empty() && report.version != driver_.version;
  driver_upgraded_ |= upgraded;
  if (ok && (!driver_up() || report.gpus != driver_.gpus)) inventory_.BeginRollCall(report.gpus);
  std::string last_version = std::move(driver_.version);
  driver_ = report;
  if (ok) return;
  driver_.version = std::move(last_version);
  inventory_.CancelRollCall();
  for (Gpu& gpu : inventory_.gpus()) gpu.MarkDown();
}

Devices::Update Devices::Apply(const GpuReport& report, Moment now) {
  Gpu* gpu = inventory_.RecordAnswer(report.identity, /*reported=*/true);
  if (gpu == nullptr) {
    // A GPU that was lost before this driver child started cannot tell its UUID.
    for (Gpu& each : inventory_.gpus()) {
      if (!each.up() && each.number == report.identity.index) each.absence = Absence::kLost;
    }
    return {};
  }
  Update update{.gpu = gpu};
  const std::optional<EnergyMeter::Step> energy = gpu->Update(report, now.steady);
  if (energy) {
    update.joules = energy->joules;
    update.undated_joules = energy->undated;
  }
  if (report.condition == GpuCondition::kAnswering) {
    update.throttling = gpu->throttle_meter.Update(gpu->tally, now.steady);
    update.stalled_seconds = gpu->stall.Update(gpu->tally, gpu->rates, graces_.stall);
    gpu->health.NoteReadings(gpu->tally, Observe(*gpu, report, energy && energy->reset_while_away),
                             graces_, now);
  }
  return update;
}

Observation Devices::Observe(const Gpu& gpu, const GpuReport& report, bool restarted) const {
  Observation seen{.unreliable = report.failed};
  seen.unreliable[Reading::kEccUncorrected] |=
      report.readings[Reading::kEccUncorrected] < gpu.tally.Latest(Reading::kEccUncorrected);
  if (reads_links_) seen.links_up = LinksUpIn(report);
  const std::optional<PciGpus>& bus = inventory_.bus();
  seen.peers_are_away =
      (bus && !bus->passed_through.empty()) || std::ranges::any_of(gpus(), [](const Gpu& peer) {
        return !peer.up() || peer.tally[Reading::kMigEnabled] == 1;
      });
  seen.loaded = gpu.IsLoaded();
  const std::optional<double> accepted = gpu.energy_meter.counter();
  seen.counter_is_settled = !accepted || (report.energy && report.energy->counter == accepted);
  if (restarted) seen.joules_since_restart = accepted;
  return seen;
}

void Devices::MarkDown(const std::string& uuid) {
  Gpu* gpu = inventory_.WithUuid(uuid);
  if (gpu == nullptr) return;
  gpu->MarkDown();
  gpu->absence = Absence::kSilent;
}

void Devices::CountXid(const std::string& uuid, int xid, Moment now) {
  if (Gpu* gpu = inventory_.WithUuid(uuid)) xids_.FromNvml(*gpu, xid, now, events_);
}

void Devices::SetCuda(CudaReport report, Moment now) {
  const Finding finding = FindCudaFault(report);
  for (Gpu& gpu : inventory_.gpus()) {
    if (gpu.up() || finding.present != true) gpu.health.NoteCuda(finding, graces_, now);
  }
  cuda_ = std::move(report);
}

void Devices::Recall(HealthRecord record, WallTime now) {
  const bool rebooted = record.boot_id != boot_id_ && !record.boot_id.empty() && !boot_id_.empty();
  const bool upgraded = !driver_.version.empty() && !record.driver_version.empty() &&
                        driver_.version != record.driver_version;
  for (KnownGpu& known : record.gpus) {
    if (rebooted) known.energy_counter.reset();
    // A date in the future is that of a wrong clock.
    if (rebooted || known.cured > now) known.cured.reset();
  }
  inventory_.Recall(record.gpus);
  boards_.Recall(std::move(record.boards));
  for (Gpu& gpu : inventory_.gpus()) {
    if (gpu.identity.serial.empty() && BoardOf(gpu) != nullptr)
      gpu.identity.serial = BoardOf(gpu)->serial;
  }
  const bool cuda_works = cuda_ && FindCudaFault(*cuda_).present == false;
  for (std::vector<Gpu>* list : {&inventory_.gpus(), &inventory_.nameless()}) {
    for (Gpu& gpu : *list) {
      gpu.health.IgnoreCodes(xids_.ignored());
      if (cuda_works) gpu.health.NoteCuda({false}, graces_, {});
      if (rebooted || upgraded)
        gpu.health.NoteResetBeforeStart(rebooted ? "the machine was rebooted"
                                                 : "the driver was loaded anew");
    }
  }
  if (!rebooted) {
    if (driver_.version.empty()) driver_.version = record.driver_version;
    if (record.log_position) xids_.ResumeAfter(*record.log_position);
  }
  if (!record.loss.empty()) record_loss_ = std::move(record.loss);
  awaits_record_ = false;
}

HealthRecord Devices::Record() const {
  return {boot_id_, driver_.version, xids_.position(), inventory_.Known(), record_loss(), boards()};
}

Gpu& Devices::Numbered(int number) {
  const auto named = std::ranges::find(inventory_.gpus(), number, &Gpu::number);
  return named != inventory_.gpus().end()
             ? *named
             : *std::ranges::find(inventory_.nameless(), number, &Gpu::number);
}

void Devices::Drain(int number, std::string reason, Moment now) {
  Numbered(number).health.Drain(std::move(reason), now);
}

Devices::Clearance Devices::ClearFault(int number, const std::string& who, WallTime now) {
  Gpu& gpu = Numbered(number);
  if (gpu.health.Has(Reason::kMissing) && !gpu.identity.uuid.empty()) {
    events_.push_back(
        EventAbout(gpu, EventKind::kForgotten, now, "this missing GPU was forgotten by " + who));
    Clearance clearance{.gpu = number, .ended = gpu.health.Faults(), .forgotten = true};
    inventory_.Forget(gpu.identity.uuid);
    return clearance;
  }
  std::vector<Fault> ended =
      gpu.health.Clear(who, cuda_ && FindCudaFault(*cuda_).present == true, now);
  return {number, std::move(ended), gpu.health.Faults()};
}

std::vector<Devices::Clearance> Devices::ClearAllFaults(const std::string& who, WallTime now) {
  std::vector<Clearance> clearances;
  for (const Gpu* gpu : AllGpus()) clearances.push_back({.gpu = gpu->number});
  for (Clearance& each : clearances) each = ClearFault(each.gpu, who, now);
  std::string text = "clear-fault all was run by " + who;
  if (!record_loss().empty())
    text += ", who accepts that faults may have been lost: " + record_loss();
  record_loss_.clear();
  xids_.AcceptOldError();
  events_.push_back({.time = now, .kind = std::string(NameOf(EventKind::kCleared)), .text = text});
  return clearances;
}

std::vector<Weakness> Devices::AcceptWeaknesses(int number, const std::string& who, WallTime now) {
  const Gpu& gpu = Numbered(number);
  return boards_.Accept(gpu, weakness_finder_.LatestOf(gpu), who, now, events_);
}

void Devices::NoteTest(int number, const TestResult& result, Moment now) {
  Gpu& gpu = Numbered(number);
  boards_.NoteTest(gpu, result, events_);
  gpu.health.NoteTest(result, now);
}

bool Devices::Review(Moment now) {
  const bool excused =
      driver_.status == DriverStatus::kPaused || driver_.status == DriverStatus::kAsleep;
  driver_down_since_ = driver_up() || excused
                           ? std::nullopt
                           : std::optional(driver_down_since_.value_or(now.steady));
  driver_has_failed_ = driver_down_since_ && now.steady - *driver_down_since_ >= graces_.outage;

  const bool upgraded = std::exchange(driver_upgraded_, false);
  for (Gpu& gpu : inventory_.gpus()) {
    if (upgraded) gpu.health.NoteUpgrade(now);
    if (HasNoDriver(gpu)) gpu.health.NoteReload(now);
  }
  const bool changed = inventory_.Reconcile(now, events_);
  // The log has shown the reload, so the new version must not cure the Xids that came after it.
  if (!awaits_record_ && xids_.TakeIn(inventory_, boards_, now, events_) && !driver_up())
    driver_.version.clear();
  ReviewBoards(now);

  for (std::vector<Gpu>* list : {&inventory_.gpus(), &inventory_.nameless()}) {
    for (Gpu& gpu : *list) {
      if (gpu.up()) {
        gpu.health.NoteAnswering(gpu.energy_meter.MayHaveBeenReset());
      } else if (excused) {
        gpu.health.NotePaused();
      } else {
        gpu.health.NoteOutage(OutageOf(gpu), graces_, now);
      }
      CollectEvents(gpu, now.wall);
    }
  }
  return changed;
}

// It concerns all GPUs at once, so it is not done anew for the report of each.
void Devices::ReviewBoards(Moment now) {
  const bool has_newcomer = std::ranges::any_of(gpus(), [this](const Gpu& gpu) {
    return gpu.condition == GpuCondition::kAnswering && BoardOf(gpu) == nullptr;
  });
  if (awaits_record_ || (now.steady < next_board_review_ && !has_newcomer)) return;
  next_board_review_ = now.steady + graces_.brief / 4;
  for (const Gpu& gpu : gpus()) {
    if (gpu.condition == GpuCondition::kAnswering) boards_.See(gpu, driver_.version, now);
  }
  if (inventory_.completed_roll_call())
    weakness_finder_.Review(gpus(), graces_, now, boards_, events_);
}

// NVML also says "not loaded" when it merely lacks the device files, so the bus must agree.
bool Devices::HasNoDriver(const Gpu& gpu) const {
  const std::optional<PciGpus>& bus = inventory_.bus();
  return driver_.status == DriverStatus::kNotLoaded && bus &&
         std::ranges::count(bus->expected, gpu.PciAddress()) > 0 &&
         std::ranges::count(bus->driven, gpu.PciAddress()) == 0;
}

GpuHealth::Outage Devices::OutageOf(const Gpu& gpu) const {
  GpuHealth::Outage outage{inventory_.IsMissing(gpu), inventory_.completed_roll_call(),
                           OutageDetail()};
  if (!gpu.identity.uuid.empty()) return outage;
  if (gpu.PciAddress().empty()) {
    if (inventory_.expected() > 0)
      outage.missing_detail = "health.expect_gpus is " + std::to_string(inventory_.expected());
    return outage;
  }
  outage.too_old = inventory_.UnusableCards().contains(gpu.PciAddress());
  outage.missing_detail = std::string(outage.too_old ? "it seems too old for the driver; " : "") +
                          "if it is not meant for jobs, add its address to collect.skip_gpus";
  return outage;
}

std::string Devices::WhyNoGpus() const {
  std::string addresses;
  std::string driver;
  for (const auto& [address, card] : inventory_.UnusableCards()) {
    const bool has_other_driver = card.cause == UnusableCard::Cause::kOtherDriver;
    if (!has_other_driver && card.cause != UnusableCard::Cause::kHidden) continue;
    addresses += (addresses.empty() ? "" : ", ") + address;
    if (has_other_driver) driver = card.driver;
  }
  if (addresses.empty() || !AllGpus().empty()) return {};
  return "the NVIDIA cards at " + addresses +
         (driver.empty() ? " are hidden from gputally; run its container with NVIDIA's runtime"
                         : " are bound to " + driver + "; install NVIDIA's driver, blacklist " +
                               driver + " and reboot") +
         ", or add their addresses to collect.skip_gpus";
}

void Devices::CollectEvents(Gpu& gpu, WallTime now) {
  const std::vector<ProblemList::Change> changes = gpu.health.TakeChanges();
  if (changes.empty()) return;
  // How many of the board's own faults were active before these changes.
  auto active = std::ranges::count_if(gpu.health.Faults(), IsOfBoard) -
                std::ranges::count_if(changes, [](const ProblemList::Change& change) {
                  return change.kind == EventKind::kFault && IsOfBoard(change.fault);
                });
  for (const auto& [kind, fault, why] : changes) {
    if (kind == EventKind::kFault && IsOfBoard(fault))
      boards_.NoteFault(gpu, fault, /*is_follow_up=*/active++ > 0, now);
    Event& event = events_.emplace_back(EventAbout(
        gpu, kind, kind == EventKind::kFault ? fault.since : now, EventText(kind, fault, why)));
    event.reason = NameOf(fault.reason);
    event.code = fault.code;
  }
}

Devices Devices::For(const Audience& audience) const {
  Devices shown = *this;
  shown.events_.clear();
  for (std::vector<Gpu>* list : {&shown.inventory_.gpus(), &shown.inventory_.nameless()}) {
    for (Gpu& gpu : *list) {
      if (gpu.health.Has(Reason::kDrained)) gpu.health.Drain(/*reason=*/"", {});
      for (GpuProcess& process : gpu.processes) {
        if (!audience.Sees(process.identity.owner))
          process = {.instance = process.instance, .background = process.background};
      }
    }
  }
  return shown;
}

std::vector<const Gpu*> Devices::AllGpus() const {
  std::vector<const Gpu*> all;
  for (const std::vector<Gpu>* list : {&inventory_.gpus(), &inventory_.nameless()}) {
    for (const Gpu& gpu : *list) all.push_back(&gpu);
  }
  std::ranges::sort(all, {}, &Gpu::number);
  return all;
}

const Gpu* Devices::Find(std::string_view name) const {
  for (const Gpu& gpu : gpus()) {
    if (gpu.identity.uuid == name) return &gpu;
  }
  const auto is_named = [&](const Gpu& gpu) { return gpu.IsNamed(name); };
  if (IsSerial(name) && std::ranges::count_if(gpus(), is_named) > 1) return nullptr;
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
