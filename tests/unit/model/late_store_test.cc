// A store that opens only after the GPUs have been read, as when another daemon held it.

#include <gmock/gmock.h>

#include <chrono>

#include "model/devices/devices.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

bool StoredXidStands(double our_joules, double stored_joules) {
  const Moment now{Time(1000h), WallTime(9000h)};
  Devices devices({.boot_id = "boot", .graces = Graces::For(5s, 10s, 30s)});
  devices.Apply(DriverReport{.status = DriverStatus::kOk, .gpus = 1});
  devices.Apply(GpuReport{.identity = {.uuid = "GPU-0"}, .energy = EnergyReading{our_joules}}, now);
  const KnownGpu known{.uuid = "GPU-0",
                       .energy_counter = stored_joules,
                       .faults = {{.reason = Reason::kXid, .code = 48, .since = now.wall - 1h}}};
  devices.Recall({.boot_id = "boot", .gpus = {known}}, now.wall);
  return devices.gpus().at(0).health.Stands(Reason::kXid);
}

TEST(LateStore, ANewerReadingOfTheEnergyCounterInItIsNoReset) {
  EXPECT_TRUE(StoredXidStands(1e9, 1e9 + 700 * 60));
}

TEST(LateStore, AResetSinceItWasWrittenEndsTheXid) { EXPECT_FALSE(StoredXidStands(5000, 1e9)); }

}  // namespace
}  // namespace gputally
