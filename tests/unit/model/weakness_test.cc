#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "model/inventory/devices.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class Weak : public testing::Test {
 protected:
  Weak() {
    devices.Apply(DriverReport{.status = DriverStatus::kOk, .version = "580", .gpus = 2});
    for (int index = 0; index < 2; ++index) {
      using enum Reading;
      GpuReport& report =
          reports.emplace_back(GpuReport{{index, "GPU-" + std::to_string(index), "H100",
                                          "0000:0" + std::to_string(index) + ":00.0"}});
      for (const auto& [reading, value] : {std::pair(kObserved, 5.0),
                                           {kBusy, 5},
                                           {kPcieLanes, 16},
                                           {kPcieMaxLanes, 16},
                                           {kPcieGeneration, 5},
                                           {kPcieMaxGeneration, 5},
                                           {kPowerLimit, 700},
                                           {kEccEnabled, 1},
                                           {kSmClock, 1980e6},
                                           {kPerformanceState, 0},
                                           {kThrottledSwPowerCap, 0},
                                           {kThrottledApplicationsClocks, 0},
                                           {kThrottledSyncBoost, 0}}) {
        report.readings[reading] = value;
      }
    }
  }

  void Set(int gpu, Reading reading, double value) { reports.at(gpu).readings[reading] = value; }

  // The reasons of GPU 1 after that long.
  std::vector<std::string> After(Duration length) {
    for (const Time end = now.steady + length; now.steady < end;) {
      now = {now.steady + 5s, now.wall + 5s};
      for (const GpuReport& report : reports) devices.Apply(report, now);
      devices.Review(now);
    }
    std::vector<std::string> reasons;
    for (const Weakness& weakness : devices.WeaknessesOf(*devices.Find("1")))
      reasons.push_back(weakness.reason);
    return reasons;
  }

  Devices devices{{.graces = Graces::For(5s, 10s, 30s)}};
  std::vector<GpuReport> reports;
  Moment now{Time(1h), WallTime(std::chrono::days(20'000))};
};

TEST_F(Weak, ALinkThatSlowsToSavePowerIsNotButOneThatStaysSlowUnderLoadIs) {
  Set(1, Reading::kBusy, 0);
  Set(1, Reading::kPcieGeneration, 1);
  Set(1, Reading::kSmClock, 345e6);
  EXPECT_THAT(After(1h), IsEmpty());
  Set(1, Reading::kBusy, 5);
  Set(1, Reading::kSmClock, 1980e6);
  EXPECT_THAT(After(30s), IsEmpty());
  EXPECT_THAT(After(1min), ElementsAre("pcie_generation"));
}

TEST_F(Weak, ASlotThatIsNarrowByDesignIsNot) {
  Set(1, Reading::kPcieLanes, 8);
  Set(1, Reading::kPcieMaxLanes, 8);
  EXPECT_THAT(After(1h), IsEmpty());
}

TEST_F(Weak, AnotherModelIsNoTwinButItsOwnPastCounts) {
  reports[1].identity.name = "L4";
  Set(1, Reading::kPowerLimit, 72);
  Set(1, Reading::kPcieLanes, 8);
  EXPECT_THAT(After(1h), IsEmpty());
  Set(1, Reading::kPcieLanes, 4);
  EXPECT_THAT(After(2min), ElementsAre("pcie_width"));
  EXPECT_EQ(devices.WeaknessesOf(*devices.Find("1"))[0].detail,
            "PCIe lanes under load: 4, where it had 8");
}

TEST_F(Weak, ASettingOfAllTwinsIsMeant) {
  After(1min);
  for (const int gpu : {1, 0}) {
    Set(gpu, Reading::kPowerLimit, 300);
    Set(gpu, Reading::kEccEnabled, 0);
    EXPECT_EQ(After(2min).size(), gpu == 1 ? 2 : 0);
  }
}

TEST_F(Weak, ALowClockIsNotWhileACapOrASettingExplainsIt) {
  Set(1, Reading::kSmClock, 600e6);
  for (const Reading cause :
       {Reading::kThrottledSwPowerCap, Reading::kThrottledApplicationsClocks}) {
    Set(1, cause, 1);
    EXPECT_THAT(After(1h), IsEmpty());
    Set(1, cause, 0);
  }
  EXPECT_THAT(After(4min), IsEmpty());
  EXPECT_THAT(After(2min), ElementsAre("low_clock"));
}

TEST_F(Weak, RemappedRowsThatWereAcceptedCountAgainWhenThereAreMore) {
  Set(1, Reading::kRemappedUncorrectable, 7);
  EXPECT_THAT(After(1min), IsEmpty());
  Set(1, Reading::kRemappedUncorrectable, 8);
  EXPECT_THAT(After(1min), ElementsAre("remapped_rows"));
  devices.AcceptWeaknesses(1, "root", now.wall);
  EXPECT_THAT(After(1min), IsEmpty());
  Set(1, Reading::kRemappedUncorrectable, 9);
  EXPECT_THAT(After(1min), ElementsAre("remapped_rows"));
}

TEST_F(Weak, FaultsThatComeTogetherAreOneAndOldOnesAgeOut) {
  After(1min);
  const auto strike = [this](const std::vector<int>& xids) {
    for (const int xid : xids) devices.CountXid("GPU-1", xid, now);
    After(1min);
    devices.ClearFault(1, "root", now.wall);
    return After(1min);
  };
  EXPECT_THAT(strike({48, 95, 119}), IsEmpty());
  EXPECT_THAT(strike({48}), IsEmpty());
  EXPECT_THAT(strike({48}), ElementsAre("repeated_faults"));
  now.wall += std::chrono::days(30);
  EXPECT_THAT(After(1min), IsEmpty());
}

}  // namespace
}  // namespace gputally
