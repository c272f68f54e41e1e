#include <gtest/gtest.h>

#include "model/inventory/load_history.h"
#include "model/inventory/tally.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using enum Reading;

Readings Only(Reading reading, double value) {
  Readings readings;
  readings[reading] = value;
  return readings;
}

std::optional<double> TotalAfter(Reading reading, std::initializer_list<double> values) {
  Tally tally;
  for (const double value : values) tally.Update(Only(reading, value));
  return tally[reading];
}

TEST(Tally, AHardwareCounterStartsAtItsValueAndGoesOnAfterAReset) {
  EXPECT_EQ(TotalAfter(kEccCorrected, {40}), 40);
  EXPECT_EQ(TotalAfter(kEccCorrected, {40, 45, 0, 2}), 47);
  EXPECT_EQ(TotalAfter(kEccCorrected, {40, 3, 3}), 43);
}

TEST(Tally, TellsAWrapFromAReset) {
  EXPECT_EQ(TotalAfter(kPcieReplays, {0x1p32 - 2, 3}), 0x1p32 + 3);
  EXPECT_EQ(TotalAfter(kPcieReplays, {1000, 3}), 1003);
  EXPECT_EQ(TotalAfter(kNvLinkReceived, {0x1p32 - 2, 3}), 0x1p32 + 1);
}

TEST(Tally, WhatIsNotReadIsAbsentAndComesBackWhereItWas) {
  for (const Reading reading : {kEccCorrected, kBusy}) {
    Tally tally;
    tally.Update(Only(reading, 5));
    tally.Update({});
    EXPECT_EQ(tally[reading], std::nullopt);
    tally.Update(Only(reading, 7));
    EXPECT_EQ(tally[reading], reading == kBusy ? 12 : 7);
  }
}

TEST(Tally, ADeviceThatDoesNotAnswerKeepsCountersAndLosesGauges) {
  Readings readings = Only(kTemperature, 60);
  readings[kBusy] = 1;
  readings[kEccCorrected] = 4;
  Tally tally;
  tally.Update(readings);
  readings[kEccCorrected] = 99;
  tally.Suspend(readings);
  EXPECT_EQ(tally[kTemperature], std::nullopt);
  EXPECT_EQ(tally[kBusy], 2);
  EXPECT_EQ(tally[kEccCorrected], 4);
}

TEST(LoadHistory, RecentLoadIsOfTheLastMinuteAndUnknownIsNotIdle) {
  LoadHistory history;
  Time now(1h);
  EXPECT_EQ(history.Recent(now), std::nullopt);
  for (int i = 0; i < 100; ++i) history.Add(now += 1s, 1, 1);
  for (int i = 0; i < 70; ++i) history.Add(now += 1s, 1, 0.25);
  EXPECT_EQ(history.Recent(now), 0.25);
  EXPECT_EQ(history.Recent(now + 2min), std::nullopt);
}

TEST(LoadHistory, StaysSmallAtTheShortestInterval) {
  LoadHistory history;
  Time now(1h);
  for (int i = 0; i < 36'000; ++i) history.Add(now += 100ms, 0.1, 0.1);
  EXPECT_LT(history.points().size(), 250U);
  EXPECT_LE(now - history.points().front().end, LoadHistory::kLength);
}

}  // namespace
}  // namespace gputally
