#include "sampler/power_meter.h"

#include <gtest/gtest.h>

namespace gputally {
namespace {

using namespace std::chrono_literals;

// A board that uses 100 W, with a report each second and a pace of a minute.
struct Power : testing::Test {
  Power() { EXPECT_EQ(CounterReadsIn(2), 2); }

  std::optional<EnergyReading> Report() {
    counter += 100;
    meter.Add(watts, now += 1s);
    if (meter.IsCounterDue(now, 1min)) {
      ++reads;
      meter.SetCounter(fails ? std::nullopt : std::optional(counter), refused, now);
    }
    return meter.Take();
  }
  int CounterReadsIn(int reports) {
    reads = 0;
    while (reports-- > 0) Report();
    return reads;
  }

  PowerMeter meter;
  Time now{1h};
  std::optional<double> watts = 100;
  double counter = 5e6;
  bool fails = false;
  bool refused = false;
  int reads = 0;
};

TEST_F(Power, FillsInBetweenTheCountersReads) {
  const EnergyReading reading = Report().value();
  EXPECT_EQ(reading.estimate, 100);
  EXPECT_EQ(reading.counter, std::nullopt);
  EXPECT_EQ(CounterReadsIn(58), 0);
  EXPECT_EQ(Report()->counter, counter);
}

TEST_F(Power, ThatStraysFromTheCounterCostsNoMoreReads) {
  for (const double stray : {70, 130}) {
    watts = stray;
    EXPECT_EQ(CounterReadsIn(600), 10);
  }
}

TEST_F(Power, AFallOrALeapOfTheCounterIsConfirmedByTheNextReport) {
  for (const double value : {10.0, 9e9}) {
    counter = value;
    meter.RequestCounter();
    EXPECT_EQ(CounterReadsIn(2), 2);
    EXPECT_EQ(CounterReadsIn(10), 0);
  }
}

TEST_F(Power, AValueFarAboveTheSumIsSuspect) {
  Report();
  EXPECT_FALSE(meter.IsSuspect(counter));
  EXPECT_TRUE(meter.IsSuspect(counter + 1000));
}

TEST_F(Power, TheCounterCoversAGap) {
  now += 3s;
  const EnergyReading reading = Report().value();
  EXPECT_EQ(reading.estimate, 0);
  EXPECT_EQ(reading.counter, counter);
  watts.reset();
  EXPECT_EQ(CounterReadsIn(10), 10);
}

TEST_F(Power, AFailingCounterIsTriedAtEachReportAndARefusedOneSeldom) {
  fails = true;
  meter.RequestCounter();
  EXPECT_EQ(CounterReadsIn(10), 10);
  refused = true;
  EXPECT_EQ(CounterReadsIn(60), 1);
  fails = refused = false;
  EXPECT_TRUE(Report()->after_failure);
  EXPECT_FALSE(Report()->after_failure);
}

TEST_F(Power, WithNeitherThereIsNoReading) {
  fails = true;
  watts.reset();
  EXPECT_FALSE(Report());
}

}  // namespace
}  // namespace gputally
