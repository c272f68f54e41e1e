#include "model/inventory/energy_meter.h"

#include <gtest/gtest.h>

#include <random>

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr double kStart = 5e6;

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

TEST(EnergyMeter, PowerThatIsAlwaysTooHighStaysWithinOnePeriodsError) {
  EnergyMeter meter;
  Time now;
  meter.Advance({kStart}, now);
  for (int report = 1; report <= 120; ++report) {
    EnergyReading reading = Estimate(150);
    if (report % 12 == 0) reading.counter = kStart + 100 * report;
    ASSERT_GE(meter.Advance(reading, now += 1s).joules, 0);
    ASSERT_NEAR(meter.total(), 100 * report, 12 * 50) << report;
  }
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

// A board at 100 W, read once a second.
struct Energy : testing::Test {
  EnergyMeter::Step Read(std::optional<double> counter, double estimate = 100) {
    const EnergyMeter::Step step = meter.Advance(
        {.counter = counter, .estimate = estimate, .after_failure = failed}, now += 1s);
    failed = !counter;
    invalid += step.invalid;
    return step;
  }

  EnergyMeter meter;
  Time now;
  bool failed = false;
  int invalid = 0;
};

TEST_F(Energy, AWildValueOrAFalseZeroLeavesNoTrace) {
  Read(kStart, 0);
  for (const double counter : {kStart + 3e6, kStart + 200, 0.0, kStart + 400}) {
    const EnergyMeter::Step step = Read(counter);
    EXPECT_EQ(step.joules, 100);
    EXPECT_FALSE(step.reset);
  }
  EXPECT_EQ(invalid, 2);
}

TEST_F(Energy, AFalseFirstValueInventsNothing) {
  for (const double first : {0.0, kStart + 3e6}) {
    meter = {};
    Read(first, 0);
    for (const double used : {100, 200, 300}) Read(kStart + used);
    EXPECT_EQ(meter.total(), 300);
    EXPECT_EQ(meter.counter(), kStart + 300);
  }
}

TEST_F(Energy, AFalseValueThatWasPossibleIsWorkedOff) {
  Read(kStart, 0);
  Read(kStart + 1000);
  for (int used = 200; used <= 1200; used += 100) EXPECT_FALSE(Read(kStart + used).reset);
  EXPECT_EQ(meter.total(), 1200);
  EXPECT_EQ(invalid, 1);
}

TEST_F(Energy, AReportThatWasHeldUpLosesNothing) {
  meter.Advance({.counter = kStart, .read_at = Time(0s)}, Time(300s));
  EXPECT_EQ(meter.Advance({.counter = kStart + 2e5, .read_at = Time(300s)}, Time(300s)).joules,
            2e5);
}

TEST_F(Energy, ACounterThatRecoversCorrectsNothingAtThePresentOwnersExpense) {
  Read(kStart, 0);
  Read(std::nullopt, 0);  // Nor is power known.
  EnergyMeter::Step step = Read(kStart + 800);
  EXPECT_EQ(step.joules, 800);
  EXPECT_EQ(step.undated, 700);
  Read(std::nullopt, 500);  // Too high.
  step = Read(kStart + 1000);
  EXPECT_EQ(step.joules, 100);
  EXPECT_EQ(step.undated, 0);
  EXPECT_EQ(Read(kStart + 1100).joules, 100);
}

TEST_F(Energy, ARememberedValueOnlyShowsAReset) {
  meter = EnergyMeter(kStart);
  EXPECT_EQ(meter.counter(), kStart);
  EXPECT_FALSE(Read(0, 0).reset);
  EXPECT_FALSE(Read(kStart + 9e6, 0).reset);
  EXPECT_EQ(meter.total(), 0);

  meter = EnergyMeter(kStart);
  EXPECT_FALSE(Read(7000, 0).reset);
  EXPECT_EQ(meter.counter(), kStart);
  EXPECT_TRUE(Read(7100).reset_while_away);
  EXPECT_EQ(meter.total(), 100);
}

}  // namespace
}  // namespace gputally
