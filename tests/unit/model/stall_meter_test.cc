#include "model/health/stall_meter.h"

#include <gtest/gtest.h>

namespace gputally {
namespace {

// In percent, as GPM gave them on an H100. No other pipe was active.
struct Kernel {
  const char* name;
  double sm;
  double occupancy;
  double integer;
};

bool Stalls(const Kernel& kernel) {
  Readings readings;
  readings[Reading::kProfiled] = readings[Reading::kGraphicsActive] = 1;
  readings[Reading::kTensorActive] = readings[Reading::kFp32Active] = 0;
  readings[Reading::kDramActive] = 1e-5;
  readings[Reading::kSmActive] = kernel.sm / 100;
  readings[Reading::kSmOccupancy] = kernel.occupancy / 100;
  readings[Reading::kIntegerActive] = kernel.integer / 100;
  Tally tally;
  tally.Update(readings);
  Rates rates;
  rates.Update(tally, Time());
  StallMeter meter;
  meter.Update(tally, rates, Duration(0));
  return meter.stalled();
}

TEST(StallMeter, PollingIsAStallThoughItUsesTheIntegerPipes) {
  for (const Kernel& kernel : {Kernel{"24 x 512 threads poll", 18.17, 4.543, 0.483},
                               {"132 x 1024 threads poll", 100, 50, 0.654},
                               {"one warp polls", 0.756, 0.012, 0.001},
                               {"they count their tries", 18.17, 4.543, 2.573},
                               {"they poll shared memory", 18.18, 4.544, 1.735}}) {
    EXPECT_TRUE(Stalls(kernel)) << kernel.name;
  }
}

TEST(StallMeter, IntegerWorkIsNoStallHoweverFewThreadsDoIt) {
  for (const Kernel& kernel : {Kernel{"264 x 1024 threads hash", 100, 100, 100},
                               {"132 x 32 threads hash", 100, 1.563, 10.792},
                               {"one warp hashes", 0.756, 0.012, 0.082},
                               {"264 x 1024 threads look up a table", 100, 100, 74.72},
                               {"132 x 128 threads look up a table", 100, 6.25, 21.227}}) {
    EXPECT_FALSE(Stalls(kernel)) << kernel.name;
  }
}

}  // namespace
}  // namespace gputally
