#include "model/scheduler/balancer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

namespace gputally {
namespace {

// Never rebases: it keeps the total load of each device that is up.
struct Model {
  std::map<size_t, int64_t> load;

  auto Least() {
    return std::ranges::min_element(load, {}, [](auto item) { return item.second; });
  }
  void Join(size_t device) { load.emplace(device, load.empty() ? 0 : Least()->second); }
  std::optional<size_t> Next() {
    if (load.empty()) return std::nullopt;
    const auto least = Least();
    ++least->second;
    return least->first;
  }
};

Balancer WithDevices(size_t count) {
  Balancer balancer;
  while (count-- > 0) balancer.SetUp(balancer.Add(), true);
  return balancer;
}

TEST(Balancer, AgreesWithTheModel) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937_64 random(seed);
    const size_t count = 1 + random() % 8;
    // Short reports make ties; long ones need all 64 bits.
    const uint64_t longest = seed % 2 == 0 ? 4 : 86'400'000'000;
    Balancer balancer = WithDevices(count);
    Model model;
    for (size_t device = 0; device < count; ++device) model.Join(device);
    std::vector<uint64_t> picks(count);
    std::vector<Duration> busy(count);

    for (int step = 0; step < 500; ++step) {
      const size_t device = random() % count;
      const uint64_t action = random() % 10;
      if (action == 0) {
        balancer.SetUp(device, false);
        model.load.erase(device);
      } else if (action < 3) {
        balancer.SetUp(device, true);
        model.Join(device);
      } else if (action < 6) {
        const Duration report(random() % longest);
        balancer.MarkBusy(device, report);
        busy[device] += report;
        if (model.load.contains(device)) model.load[device] += report.count();
      } else {
        const std::optional<size_t> pick = model.Next();
        ASSERT_EQ(balancer.Next(), pick) << "step " << step;
        if (!pick) continue;
        ++picks[*pick];
        for (const auto& [up, load] : model.load) {
          ASSERT_EQ(balancer.devices()[up].backlog.count(), load - model.load[*pick] + 1);
        }
      }
    }
    for (size_t device = 0; device < count; ++device) {
      EXPECT_EQ(balancer.devices()[device].picks, picks[device]);
      EXPECT_NEAR(balancer.devices()[device].busy_seconds, Seconds(busy[device]), 1e-6);
    }
  }
}

TEST(Balancer, IsRoundRobinWithNoReports) {
  Balancer balancer = WithDevices(3);
  for (size_t i = 0; i < 10; ++i) EXPECT_EQ(balancer.Next(), i % 3);
}

TEST(Balancer, HasNothingToOfferUntilADeviceIsUp) {
  Balancer balancer;
  EXPECT_EQ(balancer.Next(), std::nullopt);
  balancer.Add();
  EXPECT_EQ(balancer.Next(), std::nullopt);
}

TEST(Balancer, AHugeBacklogDoesNotWrapAround) {
  Balancer balancer = WithDevices(2);
  for (int i = 0; i < 4; ++i) balancer.MarkBusy(0, Duration::max());
  EXPECT_EQ(balancer.Next(), 1U);
  EXPECT_GT(balancer.devices()[0].backlog, Duration(0));
}

}  // namespace
}  // namespace gputally
