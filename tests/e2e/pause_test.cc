#include "e2e/harness/checks.h"
#include "e2e/harness/process_tree.h"
#include "support/require.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::IsEmpty;

// Returns once the command has, so that what it promises can be checked at that very moment.
void Pause(const Daemon& daemon) {
  const std::vector<pid_t> children = ChildrenOf(daemon.pid());
  ASSERT_THAT(children, testing::Not(IsEmpty()));
  const Outcome outcome = daemon.Run({"pause"});
  ASSERT_EQ(outcome.status, 0) << outcome;
  for (const pid_t child : children) EXPECT_THAT(OpenFiles(child), IsEmpty());
  EXPECT_THAT(ChildrenOf(daemon.pid()), IsEmpty());
}

TEST(Pausing, LetsGoOfTheDriverUntilResumed) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  const Daemon daemon(node);
  const ConstantScraper scraper(daemon);
  ASSERT_TRUE(daemon.Observes(gpu, 0.2));
  Pause(daemon);
  const uint64_t calls = node.Calls();
  EXPECT_TRUE(ReachesStatus(daemon, "paused"));
  EXPECT_THAT(LiveGauges(daemon.Page(), gpu.uuid()), IsEmpty());
  EXPECT_TRUE(
      daemon.Grows("gputally_source_last_success_timestamp_seconds", {{"source", "meminfo"}}, 1.5));
  EXPECT_EQ(node.Calls(), calls);
  EXPECT_EQ(daemon.Run({"pause"}).status, 0);

  node.ReloadDriver("590.1");
  EXPECT_EQ(daemon.Run({"resume"}).status, 0);
  EXPECT_TRUE(daemon.Eventually("gputally_driver_info", {{"version", "590.1"}}, Eq(1)));
  EXPECT_TRUE(daemon.Observes(gpu, 0.2));
  EXPECT_EQ(daemon.Run({"resume"}).status, 0);
}

TEST(Pausing, EndsByItself) {
  FakeNode node;
  const Daemon daemon(node);
  const auto start = std::chrono::steady_clock::now();
  ASSERT_EQ(daemon.Run({"pause", "--for", "1s"}).status, 0);
  ASSERT_TRUE(Eventually([&] { return node.Calls(Function::kInit_v2) == 2; }));
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::seconds(1));
  EXPECT_TRUE(ReachesStatus(daemon, "ok"));
}

TEST(Pausing, WaitsForAChildThatHangs) {
  FakeNode node({.gpus = 2});
  node.HangAtExit();
  const Daemon daemon(node, Impatient());
  ASSERT_TRUE(AllAreUp(daemon, 2));
  node.gpu(0).Inject(Function::kEvery, Fault::HangForGood());
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", node.gpu(0), Eq(0)));
  Pause(daemon);
}

TEST(Pausing, WaitsForTheProbe) {
  FakeNode node;
  node.SetProbeScript("trap '' TERM; exec sleep 600 <" + node.device_file());
  const Daemon daemon(node, {.settings = {{"collect.timeout", "5m"}}, .wait_until_ready = false});
  ASSERT_TRUE(Eventually([&] { return node.ProbeRuns() == 1; }));
  Pause(daemon);

  node.SetCudaOrder({0});
  EXPECT_EQ(daemon.Run({"resume"}).status, 0);
  EXPECT_TRUE(daemon.Eventually("gputally_cuda_devices", {}, Eq(1)));
}

TEST(Pausing, ABadDurationChangesNothing) {
  const FakeNode node;
  const Daemon daemon(node);
  for (const char* duration : {"--for=25h", "--for=-1s", "--for=soon"}) {
    const Outcome outcome = daemon.Run({"pause", duration});
    EXPECT_EQ(outcome.status, 2) << outcome;
  }
  EXPECT_TRUE(DriverChildOf(daemon.pid()));
}

TEST(Pausing, IsForRootAndTheDaemonsOwnUser) {
  REQUIRE_ROOT();
  const FakeNode node;
  const Daemon daemon(node, {.uid = 71001});
  const auto as = [&](uid_t uid, const std::vector<std::string>& args) {
    Command command = daemon.Client(args);
    command.uid = uid;
    return RunCommand(command);
  };
  const Outcome refused = as(71002, {"pause"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, testing::HasSubstr("root"));
  EXPECT_TRUE(DriverChildOf(daemon.pid()));
  EXPECT_EQ(as(71002, {"clear-fault", "0"}).status, 1);

  EXPECT_EQ(as(71001, {"pause"}).status, 0);
  EXPECT_EQ(as(71002, {"resume"}).status, 1);
  EXPECT_TRUE(ReachesStatus(daemon, "paused"));
  EXPECT_EQ(as(0, {"resume"}).status, 0);
  EXPECT_TRUE(ReachesStatus(daemon, "ok"));
}

}  // namespace
}  // namespace gputally
