#include "model/inventory/counter_filter.h"

#include <gtest/gtest.h>

#include "model/inventory/gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using enum Reading;
using Totals = std::vector<double>;

constexpr double kWild = 808'334'905;

// A GPU that gives the same value for a counter of its own and of its first link.
struct Rig {
  double Read(double value, bool repeated = false) {
    GpuReport report;
    report.readings[reading] = report.links[0][reading] = value;
    report.repeated[reading] = repeated;
    report.readings[kPersistenceEnabled] = 1;
    gpu.Update(report, now += 1s);
    EXPECT_EQ(gpu.links[0].Total(reading), gpu.tally.Total(reading));
    return gpu.tally.Total(reading);
  }

  Totals ReadAll(const std::vector<double>& values) {
    Totals totals = values;
    for (double& value : totals) value = Read(value);
    return totals;
  }

  double Invalid() const { return gpu.tally.Total(kInvalidReadings) / 2; }

  Reading reading = kEccUncorrected;
  Gpu gpu{};
  Time now{};
};

TEST(CounterFilter, NoCounterKeepsAWildValueOrAFalseZero) {
  for (const Reading reading : Readings::Keys()) {
    if (KindOf(reading) != ReadingKind::kHardwareCounter) continue;
    Rig rig{reading};
    EXPECT_EQ(rig.ReadAll({40, 4e9, 41, 0, 42, 0, 4e9, 0, 43}),
              (Totals{40, 40, 41, 41, 42, 42, 42, 42, 43}));
    EXPECT_EQ(rig.Invalid(), 5);
  }
}

TEST(CounterFilter, WhatIsTrueIsOnlyDelayed) {
  Rig storm;
  EXPECT_EQ(storm.ReadAll({0, 1000, 2000, 3000, 3000}), (Totals{0, 0, 1000, 2000, 3000}));
  Rig reset;
  EXPECT_EQ(reset.ReadAll({40, 0, 2, 3}), (Totals{40, 40, 42, 43}));
  Rig wrap{kPcieReplays};
  EXPECT_EQ(wrap.ReadAll({0x1p32 - 2, 3, 4}).back(), 0x1p32 + 4);
  EXPECT_EQ(storm.Invalid() + reset.Invalid() + wrap.Invalid(), 0);
}

TEST(CounterFilter, SteadyTrafficIsNotDelayed) {
  EXPECT_EQ(Rig{kNvLinkReceived}.ReadAll({0, 1e12, 2e12, 3e12}), (Totals{0, 0, 2e12, 3e12}));
}

TEST(CounterFilter, ARepeatIsNoConfirmation) {
  Rig rig;
  rig.Read(7);
  for (const double wrong : {kWild, 0.0}) {
    rig.Read(wrong);
    EXPECT_EQ(rig.Read(wrong, true), 7);
    EXPECT_EQ(rig.Read(7), 7);
  }
}

TEST(CounterFilter, AHugeFirstValueIsUnknownUntilItIsConfirmed) {
  Rig wild;
  wild.Read(kWild);
  EXPECT_EQ(wild.gpu.tally[kEccUncorrected], std::nullopt);
  EXPECT_EQ(wild.Read(2), 2);
  EXPECT_EQ(Rig().ReadAll({kWild, kWild}).back(), kWild);
}

TEST(CounterFilter, AFirstValueAfterAnOutageIsJudgedByThoseBeforeIt) {
  Rig rig;
  rig.Read(7);
  rig.gpu.MarkDown();
  EXPECT_EQ(rig.ReadAll({0, 7}), (Totals{7, 7}));
}

TEST(CounterFilter, AFalseValueNeitherSickensNorCures) {
  Rig rig;
  const auto is_sick_after = [&](double value) {
    rig.Read(value);
    rig.gpu.health.NoteReadings(rig.gpu.tally, {.counter_is_settled = true}, {}, {});
    return !rig.gpu.UnhealthyReasons().empty();
  };
  EXPECT_FALSE(is_sick_after(0));
  EXPECT_FALSE(is_sick_after(kWild));
  EXPECT_TRUE(is_sick_after(1));
  EXPECT_TRUE(is_sick_after(0));
  EXPECT_EQ(rig.gpu.tally.Latest(kEccUncorrected), 1);
  EXPECT_FALSE(is_sick_after(0));
}

}  // namespace
}  // namespace gputally
