#include "support/thread_limit.h"

#include <sys/wait.h>

#include "e2e/harness/checks.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/process_tree.h"
#include "support/require.h"

namespace gputally {
namespace {

// As the daemon's own user, since root in a container may lack CAP_SYS_RESOURCE.
bool LimitThreadsOf(const Daemon& daemon, uid_t uid, rlim_t threads) {
  const pid_t target = daemon.pid();
  const pid_t child = fork();
  if (child == 0) _exit(BecomeUser(uid) && LimitThreads(threads, target) ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(ThreadLimit, HttpGoesOnAndLeasesAndTheDriverRecover) {
  REQUIRE_ROOT();
  FakeNode node;
  const uid_t uid = UnusedUid();
  const Daemon daemon(node, {.uid = uid});
  ASSERT_TRUE(AllAreUp(daemon, 1));
  ASSERT_TRUE(LimitThreadsOf(daemon, uid, 1));

  // The first lease needs a new thread, and a new driver child needs a fork.
  const HeldJob first_job(daemon);
  EXPECT_TRUE(daemon.EventuallyLogs("cannot start a thread"));
  kill(DriverChildOf(daemon.pid()).value(), SIGKILL);
  EXPECT_TRUE(daemon.EventuallyLogs("fork"));
  EXPECT_EQ(HttpGet(daemon.port(), "/metrics").status, 200);

  ASSERT_TRUE(LimitThreadsOf(daemon, uid, RLIM_INFINITY));
  EXPECT_TRUE(daemon.Observes(node.gpu(0), 1));
  EXPECT_TRUE(Eventually([&] { return RunBriefly(daemon).status == 0; }));
  EXPECT_TRUE(Eventually([&] { return HttpGet(daemon.port(), "/").status == 200; }));
  EXPECT_TRUE(daemon.Eventually([](const Scrape& page) {
    const std::vector<ScrapedSeries> sources = page.Find("gputally_source_up", {});
    return !sources.empty() &&
           std::ranges::all_of(sources, [](const auto& each) { return each.value == 1; });
  }));
}

TEST(ThreadLimit, AtStartEndsTheDaemonWithTheReason) {
  REQUIRE_ROOT();
  FakeNode node;
  for (const rlim_t threads : {1, 2, 16}) {
    // LeakSanitizer needs a thread of its own at exit.
    const Command command =
        GputallyOn(node, {"serve"}, {.env = {"ASAN_OPTIONS=detect_leaks=0"}, .uid = UnusedUid()});
    // The daemon inherits the limit, which does not bind root.
    ASSERT_TRUE(LimitThreads(threads));
    const Outcome outcome = RunCommand(command);
    ASSERT_TRUE(LimitThreads(RLIM_INFINITY));
    EXPECT_THAT(outcome.err, testing::ContainsRegex("gputally: .*cannot start .*thread"))
        << threads;
    EXPECT_EQ(outcome.status, 1) << threads;
  }
}

}  // namespace
}  // namespace gputally
