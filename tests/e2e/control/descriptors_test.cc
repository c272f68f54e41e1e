#include <sys/resource.h>
#include <sys/socket.h>

#include <deque>

#include "e2e/harness/checks.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/process_tree.h"
#include "support/require.h"

namespace gputally {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

void LimitDescriptors(const Daemon& daemon, rlim_t descriptors) {
  const rlimit limit{descriptors, descriptors};
  ASSERT_EQ(prlimit(daemon.pid(), RLIMIT_NOFILE, &limit, nullptr), 0);
}

// Has `count` jobs of that user ask to wait, and keeps the connections of those that may.
void Queue(const Daemon& daemon, uid_t uid, int count, std::deque<Line>& waiting) {
  for (int i = 0; i < count; ++i) {
    const uid_t self = geteuid();
    ASSERT_EQ(seteuid(uid), 0);
    Line line(daemon.socket());
    ASSERT_EQ(seteuid(self), 0);
    // A refusal may close the connection first.
    constexpr std::string_view kRequest = "lease wait\n";
    send(line.fd(), kRequest.data(), kRequest.size(), MSG_NOSIGNAL);
    const std::string reply = line.Read();
    if (reply.starts_with("waiting")) {
      waiting.push_back(std::move(line));
    } else {
      ASSERT_THAT(
          reply,
          StartsWith(
              "error too many connections: the limit is 122 a user, 245 in all, lowered by"));
    }
  }
}

TEST(Descriptors, FiveHundredWaitingJobsLeaveRoomForHttpAndTheOperator) {
  REQUIRE_ROOT();
  FakeNode node;
  const Daemon daemon(node);
  LimitDescriptors(daemon, 1024);
  HeldJob holder(daemon, {"--exclusive"});
  ASSERT_EQ(holder.Gpus(), node.gpu(0).uuid());

  std::deque<Line> waiting;
  for (const uid_t uid : {kAda, kBob, kBob + 1, uid_t{0}}) {
    ASSERT_NO_FATAL_FAILURE(Queue(daemon, uid, 125, waiting));
  }
  EXPECT_EQ(waiting.size(), 245);
  EXPECT_LT(OpenFiles(daemon.pid()).size(), 1024 - 256);
  EXPECT_TRUE(daemon.Observes(node.gpu(0), 0.5));
  EXPECT_EQ(daemon.Run({"status"}).status, 0);
  EXPECT_THAT(RunCommand(As(kAda, daemon.Client({"status"}))).err,
              HasSubstr("too many connections"));
}

TEST(Descriptors, TheOperatorsOwnWaitingJobsDoNotLockItOut) {
  FakeNode node;
  const Daemon daemon(node);
  LimitDescriptors(daemon, 1024);
  HeldJob holder(daemon, {"--exclusive"});
  ASSERT_EQ(holder.Gpus(), node.gpu(0).uuid());

  std::deque<Line> waiting;
  ASSERT_NO_FATAL_FAILURE(Queue(daemon, geteuid(), 150, waiting));
  EXPECT_EQ(waiting.size(), 122);
  EXPECT_THAT(daemon.Run({"pause"}), Prints(""));
}

}  // namespace
}  // namespace gputally
