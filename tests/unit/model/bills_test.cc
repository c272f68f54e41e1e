#include <gmock/gmock.h>

#include <chrono>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "model/accounting/held_interval.h"
#include "unit/model/simulated_gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

TEST(Bills, FollowEachOtherInWallTimeAndNameOwnersPastTheCap) {
  Node node = NodeWithOwners({.retain = 1h, .max_series = 1});
  SimulatedGpu gpu(node, 0);
  std::vector<Bill> bills;
  node.accounting().StreamBillsTo([&](const Bill& bill) { bills.push_back(bill); });
  WallTime reached = At(gpu.now()).wall;
  for (const char* user : {"ada", "bob"}) {
    gpu.Host({ProcessOf(*user, {.user = user})});
    gpu.Run(3, 1);
  }
  std::map<std::string, double> busy;
  for (const Bill& bill : bills) {
    EXPECT_EQ(bill.gpu, gpu.uuid());
    EXPECT_EQ(bill.start, std::exchange(reached, bill.end));
    for (const auto& [tenant, charge] : bill.charges) busy[tenant.owner.user] += charge.busy;
  }
  EXPECT_EQ(reached, At(gpu.now()).wall);
  EXPECT_EQ(busy, (std::map<std::string, double>{{"ada", 3}, {"bob", 3}}));
  EXPECT_EQ(gpu.Of(Owner::Other()).busy, 3);
}

TEST(HeldSeconds, AreSharedEquallyHoweverManyIntervalsATenantHas) {
  const Tenant ada{.owner = {.user = "ada"}};
  const Tenant bob{.owner = {.user = "bob"}};
  const Tenant eve{.instance = 1, .owner = {.user = "eve"}};
  const Time t;
  EXPECT_EQ(HeldSeconds({{ada, t, t + 6s},
                         {ada, t + 1s, t + 3s},
                         {bob, t + 2s, t + 8s},
                         {ada, t + 9s, t + 10s},
                         {eve, t, t + 10s}}),
            (Shares{{ada, 5}, {bob, 4}, {eve, 10}}));
}

}  // namespace
}  // namespace gputally
