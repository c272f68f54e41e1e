#include "sampler/sample_clock.h"

#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <random>

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPeriod = 200ms;
constexpr Duration kWallAtBoot = 1'700'000'000s;

// A driver that is always busy, and a reader of its samples.
struct Rig {
  explicit Rig(Duration driver_ahead) : driver_at_boot(kWallAtBoot + driver_ahead) { Run(15s); }

  // Returns the busy seconds that a read finds after that long.
  double Run(Duration length, bool sampling = true) {
    for (; length > 0s; length -= kPeriod) {
      uptime += kPeriod;
      if (sampling) buffer.push_back({driver_at_boot + uptime, 1});
      if (buffer.size() > 71) buffer.pop_front();
    }
    const Duration read = uptime + 30ms;
    const std::vector<UtilizationSample> samples(buffer.begin(), buffer.end());
    clock.Observe(samples, {Time(read), Time(read), wall_at_boot + read});
    double busy = 0;
    for (const BusySpan& span : meter.Advance(samples, clock.At(Time(read))).spans) {
      busy += span.busy;
    }
    return busy;
  }

  double Error() const { return Seconds(clock.At(Time(uptime)) - driver_at_boot - uptime); }

  Duration uptime = 1h;
  Duration wall_at_boot = kWallAtBoot;
  Duration driver_at_boot;
  std::deque<UtilizationSample> buffer;
  SampleClock clock;
  BusyMeter meter;
};

TEST(SampleClock, AnySettingGivesTheSameBusyTimeAtTheSameMoments) {
  for (const Duration ahead : std::initializer_list<Duration>{0s, 2s, -2s, 9h, -kWallAtBoot}) {
    Rig rig(ahead);
    EXPECT_NEAR(rig.Run(10s), 10, 0.11);
    for (const Duration interval : {10s, 1s, 6s}) {
      EXPECT_NEAR(rig.Run(interval), Seconds(interval), 1e-6) << ahead.count();
      EXPECT_NEAR(rig.Error(), 0, ahead == 0s ? 0 : 0.1);
    }
  }
}

TEST(SampleClock, SettingTheWallClockLosesNothingIfTheDriverCountsFromBoot) {
  Rig rig(-kWallAtBoot);
  rig.Run(1s);
  rig.wall_at_boot -= 1h;
  EXPECT_NEAR(rig.Run(10s), 10, 1e-6);
}

TEST(SampleClock, FollowsAStepOfEitherClockAndInventsNoTime) {
  for (const Duration step : std::initializer_list<Duration>{2007ms, -2007ms, 1h, -1h}) {
    for (const bool wall_too : {false, true}) {
      Rig rig(0s);
      rig.Run(1s);
      rig.driver_at_boot += step;
      if (wall_too) rig.wall_at_boot += step;
      double busy = 0;
      for (int read = 0; read < 4; ++read) busy += rig.Run(5s);
      EXPECT_LE(busy, 20.01);
      EXPECT_NEAR(rig.Run(5s), 5, 1e-6) << step.count();
      EXPECT_NEAR(rig.Error(), 0, 0.1);
    }
  }
}

TEST(SampleClock, NeitherGarbageNorAPauseInSamplingSetsIt) {
  Rig rig(0s);
  rig.buffer.push_back({kWallAtBoot + 9h, 1});
  rig.buffer.push_back({Duration::max(), 1});
  rig.Run(1s);
  EXPECT_EQ(rig.Error(), 0);
  rig.buffer.push_back({rig.driver_at_boot + rig.uptime + kPeriod, 1});
  for (int read = 0; read < 3; ++read) rig.Run(5s, false);
  EXPECT_EQ(rig.Error(), 0);
}

TEST(RatioOfSample, ALightLoadSumsUpWithinHalfAPercent) {
  std::mt19937 random(std::random_device{}());
  double truth = 0;
  double counted = 0;
  for (int sample = 0; sample < 10'000; ++sample) {
    const double percent = std::uniform_real_distribution(3.0, 23.0)(random);
    truth += percent / 100;
    counted += RatioOfSample(std::floor(percent));
  }
  EXPECT_NEAR(counted, truth, 0.005 * truth);
  EXPECT_EQ(RatioOfSample(0), 0);
  EXPECT_EQ(RatioOfSample(100), 1);
}

}  // namespace
}  // namespace gputally
