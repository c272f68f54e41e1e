#include "model/accounting/late_names.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

namespace gputally {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

GpuProcess Named(int pid, std::string user, uint64_t start_time = 5) {
  return {.pid = pid,
          .identity = {.owner = {.user = std::move(user)}, .lineage = {{pid, start_time}, {1, 1}}}};
}

GpuProcess Provisional(GpuProcess process) {
  process.identity.provisional = true;
  return process;
}

class LateName : public testing::Test {
 protected:
  // The users in the periods that a report at that second releases.
  std::vector<std::string> Report(int second, std::vector<GpuProcess> processes,
                                  std::vector<Allocation> allocations = {}) {
    BillingPeriod period{.usage = {.processes = std::move(processes)},
                         .allocations = std::move(allocations)};
    period.reported.steady = Time(std::chrono::seconds(second));
    std::vector<std::string> users;
    for (const BillingPeriod& released : names_.Pass(std::move(period))) {
      for (const GpuProcess& each : released.usage.processes)
        users.push_back(each.identity.owner.user);
    }
    return users;
  }

  LateNames names_;
};

TEST_F(LateName, IsGivenToAllThatWasHeldBack) {
  EXPECT_THAT(Report(0, {Named(7, "bob")}), ElementsAre("bob"));
  EXPECT_THAT(Report(1, {Named(7, "bob"), Provisional({.pid = 8})}), IsEmpty());
  EXPECT_THAT(Report(2, {Named(7, "bob"), Provisional(Named(8, "1000"))}), IsEmpty());
  EXPECT_EQ(names_.Present().value().usage.processes.size(), 1U);
  EXPECT_THAT(Report(3, {Named(8, "ada")}), ElementsAre("bob", "ada", "bob", "ada", "ada"));
  EXPECT_FALSE(names_.Present());
}

TEST_F(LateName, IsWaitedForOnceAndNotForEver) {
  const GpuProcess process = Provisional(Named(8, "1000"));
  EXPECT_THAT(Report(0, {process}), IsEmpty());
  EXPECT_THAT(Report(10, {process}), ElementsAre("1000", "1000"));
  EXPECT_THAT(Report(60, {process}), ElementsAre("1000"));
  EXPECT_THAT(Report(61, {Named(8, "ada")}), ElementsAre("ada"));
}

TEST_F(LateName, IsRememberedWhenANewDriverChildHasToAskAgain) {
  Report(0, {Named(8, "ada")});
  Report(100, {});
  EXPECT_THAT(Report(200, {Provisional(Named(8, "1000"))}), ElementsAre("ada"));
}

TEST_F(LateName, IsNotTakenFromThePidsLastProcess) {
  Report(0, {Named(8, "ada")});
  EXPECT_THAT(Report(1, {Provisional(Named(8, "1001", 6))}), IsEmpty());
  EXPECT_EQ(names_.Release(Time::max()).at(0).usage.processes.at(0).identity.owner.user, "1001");
}

TEST_F(LateName, ThatNeverCameIsThatOfTheLeaseAbove) {
  const Allocation lease{.owner = {.user = "ada"}, .process = {1, 1}};
  EXPECT_THAT(Report(0, {Named(8, "unknown"), {.pid = 9}}, {lease}), ElementsAre("ada", "unknown"));
}

}  // namespace
}  // namespace gputally
