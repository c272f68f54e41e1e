// Whether an Xid in the kernel log's backlog still stands, which takes days of simulated time.

#include <gmock/gmock.h>

#include <chrono>

#include "model/devices/devices.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

class OldXid : public testing::Test {
 protected:
  // Starts a run that finds an Xid of that age, and a GPU that has used that much since its reset.
  bool Stands(Duration age, Duration idle_for, const HealthRecord& record = {}) {
    Devices devices({.boot_id = "boot", .graces = Graces::For(5s, 10s, 30s)});
    devices.Recall(record, now.wall);
    const auto since_boot = std::chrono::floor<Duration>(now.steady.time_since_epoch()) - age;
    devices.AddKernelEvents({{.position = {7, since_boot},
                              .backlog = true,
                              .pci_address = "0000:01:00.0",
                              .code = 48}});
    devices.Review(now);
    devices.Apply(DriverReport{.status = DriverStatus::kOk, .gpus = 1});
    for (const Duration later : {0s, 5s}) {
      GpuReport report{.identity = {.uuid = "GPU-0", .pci_bus_id = "01:00.0"},
                       .energy = EnergyReading{100 * Seconds(idle_for + later)}};
      report.readings[Reading::kPower] = 100;
      report.readings[Reading::kPowerLimit] = 500;
      devices.Apply(report, {now.steady + later});
      devices.Review({now.steady + later});
    }
    EXPECT_EQ(devices.gpus().at(0).xids.at(48).count, 1);
    return !devices.gpus().at(0).healthy();
  }

  const Moment now{Time(1000h), WallTime(9000h)};
  const HealthRecord earlier{"boot",
                             "",
                             LogPosition(),
                             {{.uuid = "GPU-0", .pci_bus_id = "01:00.0", .energy_counter = 1e9}}};
};

TEST_F(OldXid, AtTheFirstLookStandsOnlyIfItIsRecentAndNoResetFollowed) {
  EXPECT_TRUE(Stands(20h, 900h));
  EXPECT_FALSE(Stands(30h, 900h));
  EXPECT_FALSE(Stands(5h, 1h));
}

TEST_F(OldXid, FromWhileGputallyWasStoppedStandsHoweverOldItIs) {
  EXPECT_TRUE(Stands(500h, 9000h, earlier));
}

TEST_F(OldXid, AfterAResetStandsOnlyIfItCertainlyCameLater) {
  EXPECT_TRUE(Stands(10min, 1h, earlier));
  EXPECT_FALSE(Stands(2h, 1h, earlier));
}

}  // namespace
}  // namespace gputally
