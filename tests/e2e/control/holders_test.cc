// Who counts as holding a GPU, and when it counts as idle.

#include <nlohmann/json.hpp>

#include "e2e/harness/clients.h"

namespace gputally {
namespace {

using testing::Eq;

constexpr char kHeld[] = "gputally_owner_held_seconds_total";

double HeldIdleSeconds(const Daemon& daemon) {
  const nlohmann::json status = nlohmann::json::parse(daemon.Run({"status", "--json"}).out);
  const nlohmann::json& seconds = status.at("gpus").at(0).at("held_idle_seconds");
  return seconds.is_null() ? -1 : seconds.get<double>();
}

TEST(Holders, ADisplayServerTakesNoHeldTimeFromTheOnlyJob) {
  FakeNode node;
  node.AddProcess({.pid = 100, .uid = kBob, .name = "Xorg"});
  node.gpu(0).AddProcess({.pid = 100, .memory = kGiB / 256, .lists = fake::kGraphics});
  node.AddProcess({.pid = 101, .uid = kAda});
  node.gpu(0).AddProcess({.pid = 101, .busy = 1});
  node.gpu(0).SetBusy(1);
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually(kHeld, {{"user", std::to_string(kAda)}}, testing::Gt(1)));
  EXPECT_EQ(daemon.Page().Sum(kHeld, {{"user", std::to_string(kBob)}}), 0);
}

TEST(Holders, AJobThatOnlyEncodesOrDecodesIsNotIdle) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  node.AddProcess({.pid = 100, .uid = kAda});
  gpu.AddProcess({.pid = 100});
  const Daemon daemon(node);
  for (const auto engine : {&Readings::encoder, &Readings::decoder}) {
    ASSERT_TRUE(Eventually([&] { return HeldIdleSeconds(daemon) > 0; }));
    gpu.Set(engine, 40);
    ASSERT_TRUE(daemon.Observes(gpu, 1));
    EXPECT_EQ(HeldIdleSeconds(daemon), 0);
    gpu.Set(engine, 0);
  }
  EXPECT_EQ(daemon.Value("gputally_gpu_busy_seconds_total"), 0);
}

TEST(Holders, OneUnitNameInTwoSystemContainersAndOnTheHostIsThreeOwners) {
  FakeNode node;
  int pid = 100;
  for (const std::string root :
       {"", "/lxc.payload.a", "/machine.slice/systemd-nspawn@b.service/payload"}) {
    node.AddProcess({.pid = ++pid, .cgroup = "0::" + root + "/system.slice/infer.service"});
    node.gpu(0).AddProcess({.pid = pid});
  }
  const Daemon daemon(node);
  for (const char* container : {"", "a", "b"}) {
    EXPECT_TRUE(daemon.Eventually("gputally_owner_processes",
                                  {{"unit", "infer.service"}, {"container", container}}, Eq(1)));
  }
}

}  // namespace
}  // namespace gputally
