// A UUID is opaque text: it need not begin with "GPU-".

#include "e2e/harness/checks.h"

namespace gputally {
namespace {

using testing::Eq;

constexpr char kBare[] = "36baf986-26a8-5222-8d8b-823d9d219323";
constexpr char kAsCudaWritesIt[] = "GPU-36baf986-26a8-5222-8d8b-823d9d219323";
constexpr char kOpaque[] = "Tegra_0x1422a:Board.7";

class OddUuids : public testing::Test {
 protected:
  OddUuids() {
    node.gpu(1).SetText(&Readings::uuid, kAsCudaWritesIt);
    node.SetCudaOrder({0, 1});
    node.gpu(1).SetText(&Readings::uuid, kBare);
    node.gpu(2).SetText(&Readings::uuid, kOpaque);
  }

  FakeNode node{{.gpus = 3}};
};

TEST_F(OddUuids, HaveSeriesAndAreJoinedWithCudasDevices) {
  const Daemon daemon(node);
  for (const FakeGpu& gpu : node.gpus()) {
    EXPECT_TRUE(daemon.Eventually("gputally_gpu_temperature_celsius", gpu, Eq(35)));
  }
  EXPECT_TRUE(daemon.Eventually([](const Scrape& page) {
    return std::ranges::any_of(page.series(), [](const ScrapedSeries& series) {
      return series.name.starts_with("gputally_cuda_") && series.Label("uuid") == kBare &&
             series.value == 65537;
    });
  }));
  const Outcome devices = RunCommand(GputallyOn(node, {"devices"}));
  EXPECT_THAT(devices.out, testing::HasSubstr(kBare));
  EXPECT_THAT(devices.out, testing::Not(testing::HasSubstr(kAsCudaWritesIt)));
}

TEST_F(OddUuids, NameTheGpusOfAPool) {
  const std::string pools =
      std::string("{a: {gpus: [") + kBare + "]}, b: {gpus: ['" + kOpaque + "']}}";
  const Daemon daemon(node, {.settings = {{"scheduler.pools", pools}}});
  ASSERT_TRUE(AllAreUp(daemon, 3));
  EXPECT_EQ(daemon.Run({"next", "--pool", "a"}).out, std::string(kBare) + "\n");
  EXPECT_EQ(daemon.Run({"next", "--pool", "b"}).out, std::string(kOpaque) + "\n");
}

TEST_F(OddUuids, AreGivenToAJobAsCudaKnowsThem) {
  const Daemon daemon(node);
  ASSERT_TRUE(AllAreUp(daemon, 3));
  Command job = daemon.Client({"run", "--", "printenv", "CUDA_VISIBLE_DEVICES"});
  job.env.push_back(std::string("CUDA_VISIBLE_DEVICES=") + kAsCudaWritesIt);
  const Outcome outcome = RunCommand(job);
  EXPECT_EQ(outcome.out, std::string(kAsCudaWritesIt) + "\n") << outcome;
}

TEST(GarbageUuid, NamesNoGpu) {
  const uint8_t bytes[] = {0xFF, 0x7F, 'A'};
  FakeNode node({.gpus = std::size(bytes)});
  for (FakeGpu& gpu : node.gpus()) {
    gpu.Inject(Function::kDeviceGetUUID, Fault::Garbage(bytes[gpu.index()]));
  }
  const Daemon daemon(node, {.wait_until_ready = false});
  for (FakeGpu& gpu : node.gpus()) {
    ASSERT_TRUE(Eventually([&] { return gpu.Calls(Function::kDeviceGetUUID) > 2; }));
    gpu.Heal();
    EXPECT_TRUE(daemon.Eventually("gputally_gpu_up", gpu, Eq(1)));
  }
  EXPECT_EQ(daemon.Page().Find("gputally_gpu_info").size(), std::size(bytes));
}

}  // namespace
}  // namespace gputally
