#include <gtest/gtest.h>

#include <random>

#include "model/devices/energy_meter.h"
#include "model/devices/load_history.h"
#include "model/devices/tally.h"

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

// Returns each step's joules; the readings are a second apart.
std::vector<double> Steps(std::initializer_list<EnergyReading> readings) {
  EnergyMeter meter;
  Time now;
  std::vector<double> steps;
  for (const EnergyReading& reading : readings) {
    steps.push_back(meter.Advance(reading, now += 1s).joules);
  }
  return steps;
}

EnergyReading Estimate(double joules) { return {.estimate = joules}; }

TEST(EnergyMeter, TheCounterMakesUpForEstimatesThatWereTooLow) {
  EXPECT_EQ(Steps({{5000}, Estimate(90), Estimate(90), {5300, 90}}),
            (std::vector<double>{0, 90, 90, 120}));
}

TEST(EnergyMeter, EstimatesThatWereTooHighAreWorkedOffWithoutAFall) {
  EXPECT_EQ(Steps({{5000}, Estimate(250), {5200, 100}, {5300, 100}, {5400, 100}}),
            (std::vector<double>{0, 250, 0, 50, 100}));
}

TEST(EnergyMeter, PowerBridgesAReset) {
  EXPECT_EQ(Steps({{5000}, {5100, 100}, {20, 100}, {120, 100}}),
            (std::vector<double>{0, 100, 100, 100}));
}

TEST(EnergyMeter, PowerBridgesAnImpossibleValue) {
  EXPECT_EQ(Steps({{5000}, {1e15, 100}, Estimate(100), {5300, 100}, {5400, 100}}),
            (std::vector<double>{0, 100, 100, 100, 100}));
}

TEST(EnergyMeter, DoesNotTakeTheValueAfterAnImpossibleOneForAReset) {
  EnergyMeter meter;
  meter.Advance({5000}, Time(1s));
  EXPECT_TRUE(meter.Advance({1e15}, Time(2s)).invalid);
  EXPECT_FALSE(meter.Advance({5200}, Time(3s)).reset);
  EXPECT_FALSE(meter.Advance({5}, Time(3500ms)).reset);
  EXPECT_TRUE(meter.Advance({10}, Time(4s)).reset);
}

class RandomPower : public testing::TestWithParam<unsigned> {};

TEST_P(RandomPower, NeverDriftsFromTheCounter) {
  std::mt19937 random(GetParam());
  EnergyMeter meter;
  Time now;
  double used = 0;
  meter.Advance({1e9}, now);
  for (int i = 1; i <= 6000; ++i) {
    const double joules = std::uniform_real_distribution(500.0, 700.0)(random);
    used += joules;
    EnergyReading reading = Estimate(joules * std::uniform_real_distribution(0.9, 1.1)(random));
    if (i % 6 == 0) reading.counter = 1e9 + used;
    ASSERT_GE(meter.Advance(reading, now += 1s).joules, 0);
    ASSERT_NEAR(meter.total(), used, reading.counter ? 1e-3 : 5 * 70);
  }
}

INSTANTIATE_TEST_SUITE_P(EnergyMeter, RandomPower, testing::Range(1U, 4U));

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
