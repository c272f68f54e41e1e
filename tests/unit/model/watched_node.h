#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/health/verdict.h"
#include "model/node.h"

namespace gputally {

// A node with gputally on it, in simulated time and at the default paces. It is running, and has
// read its GPUs.
class WatchedNode {
 public:
  static constexpr double kWatts = 100;

  explicit WatchedNode(int count = 2) {
    for (int index = 0; index < count; ++index) {
      GpuReport& gpu = gpus.emplace_back();
      gpu.identity = {
          .index = index, .uuid = "GPU-" + std::to_string(index), .pci_bus_id = Address(index)};
      gpu.energy = EnergyReading{1e9};
      gpu.readings[Reading::kPower] = kWatts;
      gpu.readings[Reading::kPowerLimit] = 500;
      gpu.readings[Reading::kPersistenceEnabled] = 1;
      bus.expected.push_back(Address(index));
    }
    bus.driven = bus.expected;
    Start();
    Read();
  }

  static std::string Address(int index) { return "0000:0" + std::to_string(index) + ":00.0"; }

  void Change(const std::function<void(Devices&)>& change) {
    node->ChangeDevices(change);
    for (Event& event : node->Review(now)) events.push_back(std::move(event));
  }

  void Pass(Duration time) {
    now = {now.steady + time, now.wall + time};
    for (GpuReport& gpu : gpus) {
      if (gpu.energy) *gpu.energy->counter += kWatts * Seconds(time);
    }
  }

  void Read(int intervals = 1) {
    for (; intervals > 0; --intervals) {
      Pass(std::chrono::seconds(5));
      Change([&](Devices& devices) {
        devices.SetPciBus(bus, now.steady);
        devices.Apply(DriverReport{.status = DriverStatus::kOk,
                                   .version = version,
                                   .gpus = static_cast<int>(gpus.size())});
      });
      for (const GpuReport& gpu : gpus) Change([&](Devices& devices) { devices.Apply(gpu, now); });
    }
  }

  void Driver(DriverStatus status) {
    Change([&](Devices& devices) {
      devices.SetPciBus(bus, now.steady);
      devices.Apply(DriverReport{.status = status});
    });
    Pass(std::chrono::seconds(1));
  }

  void Stop() {
    record = node->devices().Record();
    node.reset();
    Pass(std::chrono::seconds(1));
  }

  // Without `recall`, the store is yet to open.
  void Start(bool recall = true) {
    node.emplace(NodeOptions{
        .devices = {.boot_id = boot_id,
                    .graces = Graces::For(std::chrono::seconds(5), std::chrono::seconds(10),
                                          std::chrono::seconds(30))}});
    std::vector<KernelEvent> backlog = log;
    for (KernelEvent& each : backlog) each.backlog = true;
    if (recall) Recall();
    Change([&](Devices& devices) { devices.AddKernelEvents(backlog); });
  }

  void Recall() {
    Change([&](Devices& devices) { devices.Recall(record, now.wall); });
  }

  void Restart() {
    Stop();
    Start();
    Read(3);
  }

  void Reboot() {
    Stop();
    boot_id += "+";
    log.clear();
    Start();
    Read(3);
  }

  // They come in one read.
  void Log(std::vector<KernelEvent> records) {
    for (KernelEvent& each : records) {
      each.position = {log.size() + 1, std::chrono::floor<Duration>(now.steady.time_since_epoch())};
      log.push_back(each);
    }
    if (node) Change([&](Devices& devices) { devices.AddKernelEvents(records); });
  }
  void LogXid(int gpu, int xid) { Log({{.pci_address = Address(gpu), .code = xid}}); }

  void RestartCounter(int gpu) { gpus[gpu].energy->counter = 0; }

  void Drain(int gpu) {
    Change([&](Devices& devices) { devices.Drain(gpu, "fan", now); });
  }

  Devices::Clearance Clear(int gpu) {
    Devices::Clearance clearance;
    Change([&](Devices& devices) { clearance = devices.ClearFault(gpu, "root", now.wall); });
    return clearance;
  }

  void ClearAll() {
    Change([&](Devices& devices) { devices.ClearAllFaults("root", now.wall); });
  }

  std::string Line() const { return Judge(node->devices(), /*ready=*/true).Line(); }
  const Gpu& gpu(int number) const { return *node->devices().Find(std::to_string(number)); }

  std::vector<std::string> Texts(EventKind kind) const {
    std::vector<std::string> texts;
    for (const Event& event : events) {
      if (event.kind == NameOf(kind)) texts.push_back(event.text);
    }
    return texts;
  }

  Moment now{Time(std::chrono::hours(1000)), WallTime(std::chrono::hours(9000))};
  std::vector<GpuReport> gpus;  // What the driver says.
  PciGpus bus;
  std::string version = "580";
  std::string boot_id = "boot";
  std::vector<KernelEvent> log;
  HealthRecord record;
  std::optional<Node> node;
  std::vector<Event> events;
};

}  // namespace gputally
