// When an empty process list is not believed, in simulated time.

#include "sampler/hidden_processes.h"

#include <gtest/gtest.h>

#include <chrono>

namespace gputally {
namespace {

constexpr double kGiB = 1 << 30;

Readings Unified(double load) {
  Readings readings;
  readings[Reading::kObserved] = 1;
  readings[Reading::kBusy] = load;
  return readings;
}

Readings Board(double used, double load) {
  Readings readings = Unified(load);
  readings[Reading::kMemoryTotal] = 80 * kGiB;
  readings[Reading::kMemoryReserved] = kGiB / 2;
  readings[Reading::kMemoryUsed] = used;
  return readings;
}

class EmptyList : public testing::Test {
 protected:
  // Returns whether it was suspected at any time.
  bool Lasts(int seconds, const Readings& readings) {
    bool suspected = false;
    for (int i = 0; i < seconds; ++i) {
      hidden.NoteEmptyList(readings, now += std::chrono::seconds(1));
      suspected |= hidden.suspected();
    }
    return suspected;
  }

  HiddenProcesses hidden{false};
  Time now;
};

TEST_F(EmptyList, OfAWorkingGpuIsDoubtedFromTheFirstLookUntilItsMemoryIsFreed) {
  EXPECT_TRUE(Lasts(1, Board(20 * kGiB, 1)));
  EXPECT_FALSE(hidden.confirmed());
  Lasts(3, Board(20 * kGiB, 1));
  Lasts(100, Board(20 * kGiB, 0));
  EXPECT_TRUE(hidden.confirmed());
  EXPECT_TRUE(hidden.suspected());
  EXPECT_FALSE(Lasts(1, Board(0, 0)));
}

TEST_F(EmptyList, IsBelievedAgainOnceAProcessShows) {
  EXPECT_TRUE(Lasts(5, Board(20 * kGiB, 1)));
  hidden.NoteProcess();
  EXPECT_FALSE(hidden.suspected());
}

TEST_F(EmptyList, IsBelievedAfterAProcessLeavesAndWhileItsMemoryIsFreedLate) {
  hidden.NoteProcess();
  EXPECT_FALSE(Lasts(2, Board(20 * kGiB, 1)));
  EXPECT_FALSE(Lasts(600, Board(20 * kGiB, 0)));
  EXPECT_TRUE(Lasts(4, Board(20 * kGiB, 1)));
}

TEST_F(EmptyList, IsBelievedWithLoadButNoMemoryOrOnlyReservedMemory) {
  EXPECT_FALSE(Lasts(600, Board(0, 1)));
  Readings older_driver = Board(kGiB, 1);
  older_driver[Reading::kMemoryReserved].reset();
  EXPECT_FALSE(Lasts(600, older_driver));
}

TEST_F(EmptyList, WithUnifiedMemoryIsDoubtedForLastingLoad) {
  EXPECT_FALSE(Lasts(2, Unified(1)));
  EXPECT_TRUE(Lasts(2, Unified(1)));
  EXPECT_FALSE(Lasts(1, Unified(0)));
}

TEST_F(EmptyList, InAPidNamespaceOfOurOwnIsDoubtedForMemoryAlone) {
  hidden = HiddenProcesses(true);
  EXPECT_FALSE(Lasts(600, Board(0, 0)));
  EXPECT_TRUE(Lasts(1, Board(kGiB, 0)));
  hidden.NoteProcess();
  EXPECT_FALSE(Lasts(30, Board(kGiB, 0)));
  EXPECT_TRUE(Lasts(1, Board(kGiB, 0)));
}

}  // namespace
}  // namespace gputally
