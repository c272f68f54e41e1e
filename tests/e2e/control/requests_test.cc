// next and mark-busy, and the socket that carries them.

#include <sys/socket.h>

#include <list>

#include "base/file.h"
#include "e2e/harness/clients.h"
#include "support/require.h"

namespace gputally {
namespace {

using testing::AllOf;
using testing::Eq;
using testing::HasSubstr;
using testing::StartsWith;

constexpr char kBusy[] = "gputally_scheduler_busy_seconds_total";
constexpr char kPicks[] = "gputally_scheduler_picks_total";
constexpr char kBacklog[] = "gputally_scheduler_backlog_seconds";

DaemonOptions WithPools() {
  return {.config = R"(scheduler:
  pools:
    dpu: {devices: 3}
    none: {devices: 0}
    second: {gpus: [1]}
    absent: {gpus: [7]}
)"};
}

TEST(Next, GoesRoundUntilBusyTimeIsReported) {
  FakeNode node({.gpus = 3});
  const Daemon daemon(node);
  for (const int i : {0, 1, 2}) EXPECT_THAT(daemon.Run({"next"}), Prints(node.gpu(i).uuid()));
  EXPECT_THAT(daemon.Run({"mark-busy", node.gpu(0).uuid(), "3s"}), Prints(""));
  EXPECT_THAT(daemon.Run({"mark-busy", "1", "0.25"}), Prints(""));
  EXPECT_THAT(daemon.Run({"mark-busy", "2", "1500ms"}), Prints(""));
  EXPECT_THAT(daemon.Run({"next"}), Prints(node.gpu(1).uuid()));

  EXPECT_TRUE(daemon.Eventually(kPicks, Device(node.gpu(1).uuid()), Eq(2)));
  EXPECT_EQ(daemon.Value(kBusy, Device(node.gpu(0).uuid())), 3);
  EXPECT_EQ(daemon.Value(kBusy, Device(node.gpu(1).uuid())), 0.25);
  EXPECT_EQ(daemon.Value(kBacklog, Device(node.gpu(0).uuid())), 2.75);
}

TEST(Next, NumberedDevicesNeedNoGpu) {
  FakeNode node({.gpus = 0});
  node.RemoveLibrary();
  const Daemon daemon(node, WithPools());
  EXPECT_THAT(daemon.Run({"mark-busy", "--pool", "dpu", "0", "24h"}), Prints(""));
  for (const char* device : {"1", "2", "1"}) {
    EXPECT_THAT(daemon.Run({"next", "--pool", "dpu"}), Prints(device));
  }
  EXPECT_TRUE(daemon.Eventually(kBusy, Device("0", "dpu"), Eq(86400)));
  EXPECT_THAT(daemon.Run({"next"}), Fails(1, "there are no GPUs (driver status: no_library)"));
}

TEST(Next, ABacklogBelongsToItsPool) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node, WithPools());
  const std::string second = node.gpu(1).uuid();
  Line line(daemon.socket());
  EXPECT_EQ(line.Ask("mark-busy 1 5 second"), "ok");
  EXPECT_EQ(line.Ask("next second"), "ok " + second);
  EXPECT_EQ(line.Ask("next"), "ok " + node.gpu(0).uuid());
  EXPECT_EQ(line.Ask("next"), "ok " + second);
  EXPECT_TRUE(daemon.Eventually(kBusy, Device(second, "second"), Eq(5)));
  EXPECT_EQ(daemon.Value(kBusy, Device(second)), 0);
}

TEST(Next, SkipsAGpuThatIsDownAndTakesItBackLevel) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node, WithPools());
  Line line(daemon.socket());
  node.gpu(1).Fail(nvml::kGpuIsLost);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", node.gpu(1), Eq(0)));
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(line.Ask("next"), "ok " + node.gpu(0).uuid());
    EXPECT_EQ(line.Ask("mark-busy 0 100"), "ok");
  }
  EXPECT_THAT(line.Ask("next second"), HasSubstr("down or unhealthy"));

  node.gpu(1).Heal();
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", node.gpu(1), Eq(1)));
  for (const int i : {0, 1, 0, 1}) EXPECT_EQ(line.Ask("next"), "ok " + node.gpu(i).uuid());
}

TEST(Requests, EachErrorNamesItsCauseAndChangesNothing) {
  const FakeNode node({.gpus = 2});
  const Daemon daemon(node, WithPools());
  Line line(daemon.socket());
  const std::pair<std::string, std::string> errors[] = {
      {"next gpu", "unknown pool 'gpu'; the pools are default, "},
      {"next none", "pool none is empty"},
      {"next absent", "none of its GPUs has been seen"},
      {"next dpu dpu", "usage: next [POOL]"},
      {"mark-busy 0", "usage: mark-busy DEVICE DURATION [POOL]"},
      {"mark-busy 0 1 gpu", "unknown pool 'gpu'"},
      {"mark-busy 0 1 none", "pool none is empty"},
      {"mark-busy 3 1 dpu", "unknown device '3' in pool dpu"},
      {"mark-busy -1 1 dpu", "unknown device '-1'"},
      {"mark-busy 0 1 second", "unknown device '0' in pool second"},
      {"mark-busy GPU-0 1", "unknown device 'GPU-0'"},
      {"mark-busy 0 -1", "is negative"},
      {"mark-busy 0 -5ms", "is negative"},
      {"mark-busy 0 nan", "is not a number"},
      {"mark-busy 0 soon", "is not a number"},
      {"mark-busy 0 1x", "is not a number"},
      {"mark-busy 0 inf", "over the limit of 24h"},
      {"mark-busy 0 86400.001", "over the limit of 24h"},
      {"mark-busy 0 24h1s", "over the limit of 24h"},
      {"lease gpus=0", "whole number from 1"},
      {"lease memory=1GiB", "whole number from 0"},
      {"lease quickly", "unknown option 'quickly'"},
      {"lease pool=dpu", "holds no GPUs"},
      {"clear-fault 9", "unknown GPU '9'"},
      {"", "the line is empty"},
      {"NEXT", "unknown request 'NEXT'; the requests are next, "},
      {std::string("next\0\xff\x1b", 7), R"(unknown request 'next\x00\xff\x1b')"},
      {"next" + std::string(16381, ' '), "over 16384 bytes"},
      {std::string(1'000'000, ' ') + "next", "over 16384 bytes"},
  };
  for (const auto& [request, message] : errors) {
    EXPECT_THAT(line.Ask(request), AllOf(StartsWith("error "), HasSubstr(message)));
  }
  EXPECT_THAT(daemon.Run({"next", "--pool", "gpu"}), Fails(1, "unknown pool 'gpu'"));
  EXPECT_THAT(daemon.Run({"next", "--pool", "dpu\nnext"}), Fails(2, "must be one word"));

  EXPECT_EQ(line.Ask("next dpu" + std::string(16376, ' ')), "ok 0");
  ASSERT_TRUE(daemon.Eventually(kPicks, Device("0", "dpu"), Eq(1)));
  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Sum(kPicks), 1);
  EXPECT_EQ(page.Sum(kBusy), 0);
  EXPECT_NEAR(page.Sum(kBacklog), 1e-6, 1e-9);
  EXPECT_EQ(page.Sum("gputally_scheduler_leases"), 0);
}

TEST(Requests, MayComeInPiecesOrSeveralAtOnce) {
  const FakeNode node;
  const Daemon daemon(node, WithPools());
  Line line(daemon.socket());
  line.Send("next dpu\r\nlease\n\tnext  dpu\nnext d");
  EXPECT_EQ(line.Read(), "ok 0");
  EXPECT_THAT(line.Read(), StartsWith("ok GPU-"));
  EXPECT_EQ(line.Read(), "ok 1");
  EXPECT_EQ(line.Ask("pu"), "ok 2");
}

TEST(Requests, ALineThatIsCutOffIsNotCarriedOut) {
  const FakeNode node;
  const Daemon daemon(node, WithPools());
  Line line(daemon.socket());
  line.Send("mark-busy 1 2 dpu\nmark-busy 0 25");
  shutdown(line.fd(), SHUT_WR);
  EXPECT_EQ(line.Read(), "ok");
  EXPECT_THAT(line.Read(), HasSubstr("cut off"));
  EXPECT_EQ(line.Read(), "closed");
  EXPECT_TRUE(daemon.Eventually(kBusy, Device("1", "dpu"), Eq(2)));
  EXPECT_EQ(daemon.Page().Sum(kBusy), 2);
}

TEST(Requests, ReportsCountWhenTheClientLeavesWithoutReading) {
  const FakeNode node;
  const Daemon daemon(node, WithPools());
  std::string reports;
  for (int i = 0; i < 5000; ++i) reports += "mark-busy 0 1 dpu\n";
  Line(daemon.socket()).Send(reports);
  EXPECT_TRUE(daemon.Eventually(kBusy, Device("0", "dpu"), Eq(5000)));
}

TEST(Socket, ClientsThatNeverReadOrNeverFinishHoldUpNobody) {
  FakeNode node;
  const Daemon daemon(node, WithPools());
  const Line silent(daemon.socket());
  const Line unfinished(daemon.socket());
  unfinished.Send("next d");
  Line deaf(daemon.socket());
  std::string requests;
  for (int i = 0; i < 500; ++i) requests += "status\n";
  const auto takes_more = [&] {
    return send(deaf.fd(), requests.data(), requests.size(), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
  };
  // The daemon has stopped reading when time passes and frees no room.
  size_t sent = 0;
  do {
    while (takes_more()) ASSERT_LT(sent += requests.size(), 16U << 20U);
    ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.5));
  } while (takes_more());

  EXPECT_THAT(daemon.Run({"next", "--pool", "dpu"}), Prints("0"));
  for (int i = 0; i < 1000; ++i) ASSERT_THAT(deaf.Read(), StartsWith("ok {"));
}

TEST(Socket, OneUserCannotTakeEveryConnection) {
  const FakeNode node;
  const Daemon daemon(node, WithPools());
  std::list<Line> lines;
  for (int i = 0; i < 256; ++i) {
    ASSERT_EQ(lines.emplace_back(daemon.socket()).Ask("mark-busy 0 0"), "ok");
  }
  EXPECT_THAT(daemon.Run({"next"}), Fails(1, "too many connections: the limit is 256 a user"));
  if (geteuid() == 0) {
    EXPECT_THAT(RunCommand(As(kAda, daemon.Client({"next", "--pool=dpu"}))), Prints("0"));
  }
  lines.pop_back();
  EXPECT_TRUE(Eventually([&] { return daemon.Run({"next"}).status == 0; }));
}

TEST(Socket, EveryUserMayScheduleButOnlyOperatorsMayPause) {
  REQUIRE_ROOT();
  FakeNode node;
  const Daemon daemon(node, {.uid = kAda});
  const auto run = [&](uid_t uid, const std::vector<std::string>& args) {
    return RunCommand(As(uid, daemon.Client(args)));
  };
  EXPECT_THAT(run(kBob, {"next"}), Prints(node.gpu(0).uuid()));
  EXPECT_THAT(run(kBob, {"mark-busy", "0", "1s"}), Prints(""));
  EXPECT_THAT(run(kBob, {"run", "--", "id", "-u"}), Prints(std::to_string(kBob)));
  EXPECT_EQ(run(kBob, {"status"}).status, 0);
  EXPECT_THAT(run(kBob, {"pause"}), Fails(1, "permission denied"));
  EXPECT_THAT(run(kBob, {"resume"}), Fails(1, "permission denied"));
  EXPECT_THAT(run(kBob, {"clear-fault", "0"}), Fails(1, "permission denied"));
  EXPECT_THAT(run(kAda, {"pause"}), Prints(""));
  EXPECT_THAT(run(kBob, {"next"}), Fails(1, "driver status: paused"));
  EXPECT_THAT(run(0, {"resume"}), Prints(""));
}

TEST(Socket, FallsBackOnTheRuntimeDirectoryAndClientsTryBothInOrder) {
  const FakeNode node;
  const TempDir runtime;
  const TempDir system;
  const std::string blocker = system.Write("run", "a file where the directory should be");
  const std::string configured = blocker + "/gputally.sock";
  const std::string variable = "XDG_RUNTIME_DIR=" + runtime.path();
  const auto options = [&](const std::string& pool) {
    return DaemonOptions{.settings = {{"control.socket", configured},
                                      {"scheduler.pools", "{" + pool + ": {devices: 1}}"}},
                         .env = {variable}};
  };
  const Daemon fallback(node, options("own"));
  EXPECT_EQ(fallback.LogLines("control socket at " + runtime / "gputally/gputally.sock"), 1);
  const auto next = [&](const std::string& pool) {
    Command command = fallback.Client({"next", "--pool", pool});
    command.env.push_back(variable);
    return RunCommand(command);
  };
  EXPECT_THAT(next("own"), Prints("0"));

  ASSERT_EQ(unlink(blocker.c_str()), 0);
  Daemon first(node, options("system"));
  EXPECT_THAT(next("system"), Prints("0"));
  first.Stop(SIGKILL);
  EXPECT_THAT(next("own"), Prints("0"));
}

TEST(Socket, WithoutOneTheDaemonServesAndSaysSo) {
  FakeNode node;
  const std::string file = node.files().Write("precious", "keep");
  const Daemon daemon(node, {.settings = {{"control.socket", file}}});
  EXPECT_EQ(daemon.LogLines("serving without a control socket: cannot create " + file), 1);
  EXPECT_EQ(daemon.Value("gputally_gpu_up", node.gpu(0)), 1);
  EXPECT_EQ(ReadFile(file), "keep");
  EXPECT_THAT(daemon.Run({"next"}), Fails(1, "cannot reach the daemon (" + file));
}

TEST(Socket, ASecondDaemonLeavesTheFirstItsSocket) {
  FakeNode node;
  Daemon first(node);
  EXPECT_EQ(Daemon(node).LogLines("serving without a control socket"), 1);
  EXPECT_THAT(first.Run({"next"}), Prints(node.gpu(0).uuid()));
  EXPECT_EQ(first.Stop(), 0);
  EXPECT_NE(access(first.socket().c_str(), F_OK), 0);
}

TEST(Socket, ThePythonClientOfTheDocsWorks) {
  const std::string page = ReadFile(GPUTALLY_SOURCE_DIR "/docs/control-socket.md").value_or("");
  size_t end = 0;
  const auto next_block = [&] {
    const size_t start = page.find('\n', page.find("```python", end)) + 1;
    end = page.find("```", start);
    return page.substr(start, end - start);
  };
  std::string client = next_block();
  const std::string example = next_block();
  EXPECT_EQ(std::ranges::count(client, '\n'), 10);

  FakeNode node;
  const Daemon daemon(node);
  client = Replaced(client, "/run/gputally/gputally.sock", daemon.socket());
  EXPECT_THAT(RunCommand({.args = {"python3", "-c", client + example}}),
              Prints(node.gpu(0).uuid()));
  EXPECT_TRUE(daemon.Eventually(kBusy, Device(node.gpu(0).uuid()), Eq(0.25)));
  EXPECT_THAT(RunCommand({.args = {"python3", "-c", client + "ask('next', 'x')"}}),
              Fails(1, "RuntimeError: unknown pool 'x'"));
}

}  // namespace
}  // namespace gputally
