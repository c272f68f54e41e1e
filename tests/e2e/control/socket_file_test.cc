#include <filesystem>

#include "e2e/harness/clients.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;

TEST(SocketFile, IsMadeAnewInADirectoryThatIsAsClosedAsBefore) {
  FakeNode node;
  const std::string directory = node.files() / "private";
  const fs::perms mode = fs::perms::owner_all | fs::perms::group_exec;
  fs::create_directory(directory);
  fs::permissions(directory, mode);
  Daemon daemon(node, {.settings = {{"control.socket", directory + "/gputally.sock"}}});
  Line earlier(daemon.socket());
  ASSERT_EQ(earlier.Ask("mark-busy 0 0"), "ok");

  fs::remove_all(directory);
  ASSERT_TRUE(daemon.EventuallyLogs("has been made anew"));
  EXPECT_THAT(daemon.Run({"next"}), Prints(node.gpu(0).uuid()));
  EXPECT_EQ(earlier.Ask("mark-busy 0 0"), "ok");
  EXPECT_EQ(fs::status(directory).permissions(), mode);
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_FALSE(fs::exists(daemon.socket()));
}

testing::AssertionResult SocketIsUp(const Daemon& daemon, double up) {
  return daemon.Eventually("gputally_source_up", {{"source", "control_socket"}}, testing::Eq(up));
}

TEST(SocketFile, IsMadeOnceItsFolderAppears) {
  FakeNode node;
  const std::string late = node.files() / "late";
  const Daemon daemon(node, {.settings = {{"control.socket", late + "/gputally/gputally.sock"}}});
  ASSERT_TRUE(SocketIsUp(daemon, 0));
  ASSERT_TRUE(daemon.Observes(node.gpu(0), 2.5));
  EXPECT_EQ(daemon.LogLines("serving without a control socket"), 1);
  fs::create_directory(late);
  ASSERT_TRUE(SocketIsUp(daemon, 1));
  EXPECT_EQ(Line(daemon.socket()).Ask("check"), "ok fit: 1 GPU");

  fs::remove_all(late);
  ASSERT_TRUE(SocketIsUp(daemon, 0));
  fs::create_directory(late);
  ASSERT_TRUE(SocketIsUp(daemon, 1));
  EXPECT_EQ(Line(daemon.socket()).Ask("check"), "ok fit: 1 GPU");
}

TEST(SocketFile, IsTakenOnceTheOldDaemonHasGoneWithItsLeases) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    FakeNode node;
    Daemon old(node);
    HeldJob job(old, {"--exclusive"});
    ASSERT_EQ(job.Gpus(), node.gpu(0).uuid());
    const Daemon next(node);
    ASSERT_TRUE(SocketIsUp(next, 0));
    old.Stop(signal);
    ASSERT_TRUE(SocketIsUp(next, 1));
    EXPECT_THAT(RunBriefly(next), Fails(125, "leased exclusively"));
  }
}

// Starts a second daemon on the first one's path. The first is frozen meanwhile, or it might make
// its socket anew before the second has started.
std::unique_ptr<Daemon> TakeOver(const FakeNode& node, const Daemon& first) {
  kill(first.pid(), SIGSTOP);
  fs::remove(first.socket());
  auto second = std::make_unique<Daemon>(node);
  kill(first.pid(), SIGCONT);
  return second;
}

TEST(SocketFile, OfASecondDaemonOutlivesTheFirst) {
  FakeNode node;
  Daemon first(node);
  const auto second = TakeOver(node, first);
  EXPECT_EQ(first.Stop(), 0);
  EXPECT_THAT(second->Run({"next"}), Prints(node.gpu(0).uuid()));
}

TEST(SocketFile, IsTakenBackOnlyOnceTheSecondDaemonHasGone) {
  FakeNode node;
  const Daemon first(node);
  const auto second = TakeOver(node, first);
  ASSERT_TRUE(first.EventuallyLogs("does another daemon run?"));
  EXPECT_EQ(first.LogLines("has been made anew"), 0);

  second->Stop(SIGKILL);
  ASSERT_TRUE(first.EventuallyLogs("has been made anew"));
  EXPECT_TRUE(Eventually([&] { return first.Run({"next"}).status == 0; }));
}

}  // namespace
}  // namespace gputally
