// The ordeal on the model alone, in simulated time and at the default paces.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "model/health/drain_lift.h"
#include "model/health/verdict.h"
#include "model/node.h"
#include "ordeal/ordeal.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

class SimulatedRig : public FullRig {
 public:
  SimulatedRig() {
    Start();
    while (!node_->devices().inventory().completed_roll_call()) SimulatedRig::Wait();
  }

  void Show(int gpu, const Hardware& hardware) override {
    const bool list_changed = std::exchange(hardware_[gpu], hardware).unlisted != hardware.unlisted;
    if (list_changed && child_) EndChild(DriverStatus::kStarting);
  }

  void RaiseXid(int gpu, int xid, bool by_nvml, bool by_log) override {
    if (by_log) Log({{.pci_address = Address(gpu), .code = xid}});
    if (by_nvml) Change([&](Devices& devices) { devices.CountXid(Uuid(gpu), xid, now_); });
  }

  void Drain(int gpu) override {
    Change(
        [&](Devices& devices) { devices.Drain(devices.Find(Address(gpu))->number, "why", now_); });
  }

  void ClearFault(int gpu) override {
    Change([&](Devices& devices) {
      devices.ClearFault(devices.Find(Address(gpu))->number, "root", now_.wall);
    });
  }

  void Reset(int gpu) override {
    Pass(1s);
    joules_[gpu] = 0;
  }

  void Leave(Absence absence) override {
    const bool pauses = absence == Absence::kPause || absence == Absence::kDriverReload;
    if (pauses || absence == Absence::kChildCrash) {
      EndChild(pauses ? DriverStatus::kPaused : DriverStatus::kCrashed);
    } else {
      record_ = node_->devices().Record();
      node_.reset();
      child_ = false;
    }
    LetGo();
    if (absence == Absence::kReboot) {
      boot_time_ = now_.wall;
      ++boots_;
      log_.clear();
    }
    if (absence == Absence::kReboot || absence == Absence::kDriverReload) {
      joules_ = {};
      Pass(1s);
      Log({{.kind = KernelEvent::Kind::kDriverLoaded}});
    }
  }

  void Return(Absence absence) override {
    if (absence != Absence::kChildCrash) Pass(90s);
    if (!node_) Start();
    EndChild(DriverStatus::kStarting);
  }

  void Wait() override {
    Pass(5s);
    const auto listed = static_cast<int>(std::ranges::count(hardware_, false, &Hardware::unlisted));
    Change([&](Devices& devices) {
      devices.SetPciBus(Bus(), now_.steady);
      devices.Apply(DriverReport{.status = DriverStatus::kOk, .version = "580", .gpus = listed});
    });
    if (!std::exchange(child_, true)) identified_ = {};
    for (int gpu = 0, index = 0; gpu < kOrdealGpus; ++gpu) {
      if (hardware_[gpu].unlisted) continue;
      node_->Apply(Report(gpu, index++), now_);
      Review();
    }
  }

  Answer Check(std::optional<int> gpu) override {
    const Devices& devices = node_->devices();
    const Gpu* only = gpu ? devices.Find(Address(*gpu)) : nullptr;
    if (gpu && only == nullptr) return Answer::kCannotTell;
    const Verdict::Kind kind = Judge(devices, true, only).kind;
    if (kind == Verdict::Kind::kCannotTell) return Answer::kCannotTell;
    return kind == Verdict::Kind::kFit ? Answer::kFit : Answer::kUnfit;
  }

  void SetPersistence(int gpu, bool on) override {
    persistence_off_[gpu] = !on;
    if (!child_) LetGo();
  }

  void SetMig(int gpu, bool on) override { mig_[gpu] = on; }

  void Flood(int gpu) override {
    std::vector<KernelEvent> records(10'101,
                                     {.pci_address = Address((gpu + 1) % kOrdealGpus), .code = 13});
    records.front() = {.pci_address = Address(gpu), .code = 119};
    Log(std::move(records));
  }

  void SwapBoard(int gpu) override { ++boards_[gpu]; }

  void Backup() override { backup_ = {node_->devices().Record(), events_}; }

  void Spoil(Mishap mishap) override {
    unreadable_ = mishap == Mishap::kUnreadable;
    if (unreadable_) return;
    std::tie(record_, events_) = mishap == Mishap::kOld ? backup_ : decltype(backup_)();
    if (mishap == Mishap::kDamaged) record_.loss = "a page was bad";
  }

  void MakeReadable() override {
    unreadable_ = false;
    Change([&](Devices& devices) {
      devices.SetRecordUnreadable("");
      devices.Recall(record_, now_.wall);
    });
  }

  void ClearAllFaults() override {
    Change([&](Devices& devices) { devices.ClearAllFaults("root", now_.wall); });
  }

  std::string RunScript() override {
    DrainEvidence evidence{Judge(node_->devices(), true), {}, BootId(), boot_time_, now_.wall};
    if (!unreadable_) evidence.events = events_;
    const Verdict verdict = ReviewDrain(drain_, evidence);
    if (verdict.kind == Verdict::Kind::kUnfit && verdict.Line() != drain_.line)
      drain_ = {verdict.Line(), now_.wall};
    if (verdict.kind == Verdict::Kind::kFit) {
      drain_ = {};
      events_.clear();  // For speed. No later drain refers to them.
    }
    return drain_.line;
  }

 private:
  std::string Uuid(int gpu) const {
    return "GPU-" + std::to_string(gpu) + "-" + std::to_string(boards_[gpu]);
  }
  std::string BootId() const { return std::to_string(10'000'000 + boots_); }
  static std::string Address(int gpu) { return "0000:0" + std::to_string(gpu) + ":00.0"; }

  static PciGpus Bus() {
    PciGpus bus;
    for (int gpu = 0; gpu < kOrdealGpus; ++gpu) bus.expected.push_back(Address(gpu));
    return bus;
  }

  void Pass(Duration time) {
    now_ = {now_.steady + time, now_.wall + time};
    for (double& joules : joules_) joules += 100 * Seconds(time);
  }

  void Change(const std::function<void(Devices&)>& change) {
    Pass(1ms);
    node_->ChangeDevices(change);
    Review();
  }

  void Review() {
    for (Event& event : node_->Review(now_)) {
      if (event.kind == NameOf(EventKind::kXid)) continue;
      const auto place = std::ranges::upper_bound(events_, event.time, {}, &Event::time);
      events_.insert(place, std::move(event));
    }
  }

  // gputally is each GPU's last client.
  void LetGo() {
    for (int gpu = 0; gpu < kOrdealGpus; ++gpu) {
      if (persistence_off_[gpu]) joules_[gpu] = 0;
    }
  }

  void Start() {
    node_.emplace(
        NodeOptions{.devices = {.boot_id = BootId(), .graces = Graces::For(5s, 10s, 30s)}});
    std::vector<KernelEvent> backlog = log_;
    for (KernelEvent& record : backlog) record.backlog = true;
    Change([&](Devices& devices) {
      devices.SetRecordUnreadable(unreadable_ ? "it is root's" : "");
      if (!unreadable_) devices.Recall(record_, now_.wall);
      devices.AddKernelEvents(backlog);
    });
  }

  void EndChild(DriverStatus status) {
    child_ = false;
    Change([&](Devices& devices) { devices.Apply(DriverReport{.status = status}); });
  }

  void Log(std::vector<KernelEvent> records) {
    Pass(1ms);
    for (KernelEvent& record : records) {
      record.position = {log_.size() + 1,
                         std::chrono::floor<Duration>(now_.steady.time_since_epoch())};
      log_.push_back(record);
    }
    if (node_) Change([&](Devices& devices) { devices.AddKernelEvents(records); });
  }

  GpuReport Report(int gpu, int index) {
    const Hardware& hardware = hardware_[gpu];
    identified_[gpu] |= !hardware.lost;
    GpuReport report{.identity = {.index = index}, .condition = GpuCondition::kLost};
    if (identified_[gpu])
      report.identity = {.index = index, .uuid = Uuid(gpu), .pci_bus_id = Address(gpu)};
    if (hardware.lost) return report;
    report.condition = GpuCondition::kAnswering;
    report.energy = EnergyReading{joules_[gpu]};
    report.readings[Reading::kPower] = 100;
    report.readings[Reading::kPowerLimit] = 700;
    report.readings[Reading::kRemapPending] = hardware.remap_pending;
    report.readings[Reading::kFailingCalls] = hardware.calls_fail ? 4 : 0;
    report.readings[Reading::kThrottledHwThermal] = hardware.hot;
    report.readings[Reading::kPersistenceEnabled] = !persistence_off_[gpu];
    report.readings[Reading::kMigEnabled] = mig_[gpu];
    // Two pairs of GPUs are bridged.
    if (gpu < 4) report.links[0][Reading::kNvLinkUp] = !mig_[gpu] && !mig_[gpu ^ 1];
    return report;
  }

  Moment now_{Time(1h), WallTime(1000h)};
  std::optional<Node> node_;
  bool child_ = false;
  int boots_ = 0;
  WallTime boot_time_;
  HealthRecord record_;
  std::vector<Event> events_;  // The record's, without Xids.
  std::pair<HealthRecord, std::vector<Event>> backup_;
  bool unreadable_ = false;
  SchedulerDrain drain_;
  std::array<int, kOrdealGpus> boards_{};  // How often each was swapped.
  std::array<bool, kOrdealGpus> persistence_off_{};
  std::array<bool, kOrdealGpus> mig_{};
  std::vector<KernelEvent> log_;
  std::array<Hardware, kOrdealGpus> hardware_{};
  std::array<bool, kOrdealGpus> identified_{};
  std::array<double, kOrdealGpus> joules_{1e6, 1e6, 1e6, 1e6, 1e6, 1e6, 1e6, 1e6};
};

class SimulatedOrdeal : public testing::TestWithParam<unsigned> {};

TEST_P(SimulatedOrdeal, MissesNoFaultAndRaisesNoFalseAlarm) {
  SimulatedRig rig;
  RunOrdeal(rig, GetParam(), 10'000);
}

INSTANTIATE_TEST_SUITE_P(Verdict, SimulatedOrdeal, testing::Values(1, 2, 3));

}  // namespace
}  // namespace gputally
