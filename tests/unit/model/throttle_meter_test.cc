#include "model/inventory/throttle_meter.h"

#include <gtest/gtest.h>

namespace gputally {
namespace {

using enum Reading;

class ThrottleMeterTest : public testing::Test {
 protected:
  // Five seconds after the previous report.
  Throttling Report() {
    tally.Update(readings);
    return meter.Update(tally, now += std::chrono::seconds(5));
  }

  Readings readings;
  Tally tally;
  ThrottleMeter meter;
  Time now;
};

TEST_F(ThrottleMeterTest, WithNoTimerTheGaugeTellsTheTimeAndTheCause) {
  Report();
  readings[kThrottledHwThermal] = readings[kThrottledHwSlowdown] = 1;
  const Throttling hot = Report();
  EXPECT_EQ(hot.seconds, 5);
  EXPECT_EQ(hot.overheated, 5);
  EXPECT_EQ(hot.power_capped + hot.power_braked, 0);

  readings[kThrottledHwThermal] = 0;
  const Throttling unexplained = Report();
  EXPECT_EQ(unexplained.seconds, 5);
  EXPECT_EQ(unexplained.overheated, 0);

  readings[kThrottledHwSlowdown] = 0;
  EXPECT_EQ(Report().seconds, 0);
}

TEST_F(ThrottleMeterTest, ATimerThatRisesIsBelievedAndOneThatStandsStillIsNot) {
  readings[kSwPowerCapTime] = 100;
  readings[kThrottledSwPowerCap] = 1;
  EXPECT_EQ(Report().seconds, 0);
  readings[kSwPowerCapTime] = 102;
  EXPECT_EQ(Report().power_capped, 2);
  EXPECT_EQ(Report().power_capped, 5);
}

TEST_F(ThrottleMeterTest, ATimerThatIsReadLateAddsOnlyWhatTheGaugeMissed) {
  readings[kHwPowerBrakeTime] = 0;
  Report();
  readings[kThrottledHwPowerBrake] = 1;
  EXPECT_EQ(Report().power_braked + Report().power_braked, 10);
  readings[kThrottledHwPowerBrake] = 0;
  readings[kHwPowerBrakeTime] = 11;
  EXPECT_EQ(Report().power_braked, 1);
}

TEST_F(ThrottleMeterTest, TheGaugeSaysNothingOfAnOutage) {
  readings[kThrottledSwThermal] = 1;
  Report();
  meter.Interrupt();
  EXPECT_EQ(Report().seconds, 0);
  EXPECT_EQ(Report().seconds, 5);
}

}  // namespace
}  // namespace gputally
