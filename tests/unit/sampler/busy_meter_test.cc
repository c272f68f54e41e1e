#include "sampler/busy_meter.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPeriod = 200ms;
constexpr size_t kBufferSize = 71;
constexpr double kRounding = 1e-6;

// The driver's sample buffer, a meter that reads it, and the true sums.
struct Rig {
  Duration now = 1'700'000'000s;
  std::deque<UtilizationSample> buffer;
  BusyMeter meter;
  double true_busy = 0;
  double true_observed = 0;
  double busy = 0;
  double observed = 0;
  int invalid = 0;

  Rig() {
    Sample(1, kBufferSize);
    Read();
    true_busy = true_observed = 0;
  }

  void Sample(std::optional<double> ratio, int count = 1, Duration period = kPeriod) {
    while (count-- > 0) {
      now += period;
      buffer.push_back({now, ratio});
      if (buffer.size() > kBufferSize) buffer.pop_front();
      true_observed += ratio ? Seconds(period) : 0;
      true_busy += Seconds(period) * ratio.value_or(0);
    }
  }

  // Returns whether the samples flow.
  bool Read() {
    // A ring buffer need not begin with its oldest entry.
    std::vector<UtilizationSample> samples(buffer.begin(), buffer.end());
    std::ranges::rotate(samples, samples.begin() + std::ssize(samples) / 3);
    const BusyMeter::Result result = meter.Advance(samples, now);
    for (const BusySpan& span : result.spans) {
      EXPECT_GE(span.busy, 0);
      EXPECT_LE(span.busy, span.observed);
      busy += span.busy;
      observed += span.observed;
    }
    invalid += result.invalid;
    return result.flowing;
  }
};

class RandomSamples : public testing::TestWithParam<unsigned> {
 protected:
  int Between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  double Ratio() { return Between(0, 100) / 100.0; }

 private:
  std::mt19937 random_{GetParam()};
};

TEST_P(RandomSamples, OverlappingReadsCountEachValidSampleOnce) {
  Rig rig;
  int invalid = 0;
  for (int read = 0; read < 100; ++read) {
    for (int i = Between(0, 60); i > 0; --i) {
      const bool valid = Between(0, 9) > 0;
      invalid += valid ? 0 : 1;
      rig.Sample(valid ? std::optional(Ratio()) : std::nullopt, 1, Between(180, 220) * 1ms);
    }
    ASSERT_TRUE(rig.Read());
    ASSERT_NEAR(rig.busy, rig.true_busy, kRounding);
    ASSERT_NEAR(rig.observed, rig.true_observed, kRounding);
    ASSERT_EQ(rig.invalid, invalid);
  }
}

TEST_P(RandomSamples, WhatFellOutOfTheBufferIsNotCounted) {
  Rig rig;
  double busy = 0;
  double observed = 0;
  for (int read = 0; read < 100; ++read) {
    const int count = Between(65, 80);
    const double ratio = Ratio();
    rig.Sample(ratio, count);
    rig.Read();
    const double seen = std::min<int>(count, kBufferSize) * Seconds(kPeriod);
    ASSERT_NEAR(rig.observed, observed += seen, kRounding);
    ASSERT_NEAR(rig.busy, busy += seen * ratio, kRounding);
  }
}

TEST_P(RandomSamples, ClockStepsInventNoTimeAndCountingResumes) {
  Rig rig;
  for (int step = 0; step < 30; ++step) {
    rig.Sample(Ratio(), Between(1, 25));
    rig.Read();
    // Off the samples' grid, as a real step is.
    const Duration size = Between(1000, Between(0, 1) == 0 ? 20'000 : 4'000'000) * 1ms + 7us;
    rig.now += Between(0, 1) == 0 ? size : -size;
    const double busy_before = rig.busy;
    const double lost_before = rig.true_observed - rig.observed;
    for (int read = 0; read < 20; ++read) {
      rig.Sample(0, Between(4, 10));
      rig.Read();
    }
    ASSERT_GE(rig.true_observed - rig.observed, lost_before - 2 * Seconds(kPeriod));
    ASSERT_NEAR(rig.busy, busy_before, kRounding) << "old samples counted again";
    rig.Sample(1, 10);
    ASSERT_TRUE(rig.Read());
    ASSERT_NEAR(rig.busy, busy_before + 2, kRounding);
  }
}

INSTANTIATE_TEST_SUITE_P(BusyMeter, RandomSamples, testing::Range(1U, 6U));

TEST(BusyMeter, TheFirstReadOnlySetsTheCursor) {
  const Rig rig;
  EXPECT_EQ(rig.observed, 0);
}

TEST(BusyMeter, ASampleIsNotStretchedOverAPause) {
  Rig rig;
  rig.now += 10s;
  rig.Sample(1, 5);
  rig.Read();
  EXPECT_NEAR(rig.busy, 1, kRounding);
  EXPECT_NEAR(rig.observed, 1, kRounding);
}

TEST(BusyMeter, OneFailedReadLosesNothing) {
  Rig rig;
  rig.Sample(0.5, 5);
  EXPECT_TRUE(rig.meter.Advance({}, rig.now).flowing);
  rig.Sample(0.5, 5);
  rig.Read();
  EXPECT_NEAR(rig.busy, 1, kRounding);
}

TEST(BusyMeter, LeavesToTheGaugeTheTimeInWhichSamplesHadDriedUp) {
  Rig rig;
  rig.now += 5s;
  EXPECT_FALSE(rig.Read());
  rig.Sample(1, 5);
  EXPECT_TRUE(rig.Read());
  EXPECT_EQ(rig.observed, 0);
  rig.Sample(1, 5);
  rig.Read();
  EXPECT_NEAR(rig.observed, 1, kRounding);
}

TEST(BusyMeter, ImpossibleTimestampsDoNotMoveTheCursor) {
  Rig rig;
  for (const Duration garbage : {Duration(0), Duration(-1), Duration::max(), Duration::min()}) {
    rig.buffer.push_front({garbage, 1});
  }
  rig.Read();
  rig.Sample(1, 5);
  rig.Read();
  EXPECT_NEAR(rig.busy, 1, kRounding);
}

}  // namespace
}  // namespace gputally
