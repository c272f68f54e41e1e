#include <fmt/core.h>

#include <filesystem>

#include "e2e/harness/checks.h"
#include "e2e/harness/process_tree.h"

namespace gputally {
namespace {

using testing::ContainsRegex;
using testing::Eq;
using testing::HasSubstr;

// Has the CUDA probe print that many numbered lines to its stderr, and then fail.
void MakeProbeTalk(FakeNode& node, int lines) {
  node.SetProbeScript(fmt::format("seq -f 'remark %g.' {} >&2; exit 1", lines));
}

TEST(BlockedLog, StopsNeitherReadingsNorClientsNorSigterm) {
  FakeNode node({.gpus = 2});
  BlockablePipe pipe;
  Daemon daemon(node, {.log_pipe = &pipe});
  pipe.Block();
  kill(daemon.pid(), SIGHUP);  // It logs a line.
  EXPECT_TRUE(daemon.Observes(node.gpu(0), 1));
  EXPECT_EQ(daemon.Run({"pause"}).status, 0);
  EXPECT_EQ(daemon.Run({"resume"}).status, 0);
  node.gpu(1).SetTemperature(71);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_temperature_celsius", node.gpu(1), Eq(71)));
  EXPECT_EQ(daemon.Stop(), 0);
}

TEST(BlockedLog, StallsNoChildAndSaysHowManyLinesWereDropped) {
  FakeNode node;
  BlockablePipe pipe;
  const std::string go = node.files() / "go";
  const std::string done = node.files() / "done";
  // It prints more than any pipe on the way can hold.
  node.SetProbeScript(fmt::format(
      "until [ -e {} ]; do sleep 0.05; done; seq -f 'remark %g.' 30000 >&2; touch {}", go, done));
  const Daemon daemon(node, {.wait_until_ready = false, .log_pipe = &pipe});
  pipe.Block();
  node.files().Write("go", "");
  ASSERT_TRUE(Eventually([&] { return access(done.c_str(), F_OK) == 0; }));
  EXPECT_TRUE(daemon.Observes(node.gpu(0), 0.5));

  pipe.Unblock();
  ASSERT_TRUE(daemon.EventuallyLogs("were dropped"));
  EXPECT_TRUE(daemon.Eventually("gputally_log_dropped_lines_total", {}, testing::Ge(10000)));
  EXPECT_THAT(daemon.log(), HasSubstr("remark 1."));
  EXPECT_THAT(daemon.log(), ContainsRegex("warning [0-9]{5,} log line.s. were dropped"));
}

TEST(BlockedLog, IsNotTheDriverChildsStderr) {
  FakeNode node;
  BlockablePipe pipe;
  const Daemon daemon(node, {.log_pipe = &pipe});
  ASSERT_TRUE(AllAreUp(daemon, 1));
  const std::optional<pid_t> child = DriverChildOf(daemon.pid());
  ASSERT_TRUE(child);
  const std::string log =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", daemon.pid())).string();
  EXPECT_THAT(OpenFiles(*child), testing::Not(testing::Contains(log)));
}

TEST(BlockedLog, LosesNothingIfItFlowsAgainBeforeTheExit) {
  FakeNode node;
  BlockablePipe pipe;
  Daemon daemon(node, {.log_pipe = &pipe});
  pipe.Block();
  kill(daemon.pid(), SIGHUP);
  EXPECT_TRUE(daemon.Observes(node.gpu(0), 0.5));
  pipe.Unblock();
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_EQ(daemon.LogLines("SIGHUP is ignored"), 1);
  EXPECT_EQ(daemon.LogLines("dropped"), 0);
}

TEST(Log, OfAShortCommandHasEveryLineInOrder) {
  FakeNode node;
  MakeProbeTalk(node, 3000);
  const std::string log = RunCommand(GputallyOn(node, {"metrics"})).err;
  size_t at = 0;
  for (int i = 1; i <= 3000; ++i) {
    at = log.find(fmt::format("remark {}.\n", i), at);
    ASSERT_NE(at, std::string::npos) << i;
  }
}

TEST(Log, KeepsAChildsLevelsAndEscapesWhatItPrints) {
  FakeNode node;
  node.SetProbeScript(R"(printf '<3>grave\n<7>chatter\n\033[2Jcut off' >&2; exit 1)");
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.EventuallyLogs("[2Jcut off"));
  EXPECT_THAT(daemon.log(), HasSubstr(" error grave\n"));
  EXPECT_THAT(daemon.log(), ContainsRegex(" warning [a-z-]+ printed: .x1[bB]"));
  EXPECT_EQ(daemon.LogLines("chatter"), 0);
}

}  // namespace
}  // namespace gputally
