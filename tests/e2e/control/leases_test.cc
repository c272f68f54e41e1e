// How long a lease lasts, the queue for one, and the file that keeps both.

#include <filesystem>
#include <list>

#include "base/file.h"
#include "base/text.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/process_tree.h"
#include "e2e/harness/release.h"
#include "support/require.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::HasSubstr;
using testing::StartsWith;

constexpr char kLeases[] = "gputally_scheduler_leases";
constexpr char kWaiting[] = "gputally_scheduler_waiting_jobs";

// A job that has the only GPU to itself, and those that wait to have it next.
std::list<HeldJob> QueueUp(const Daemon& daemon, int waiting) {
  const std::vector<std::string> options = {"--exclusive", "--wait"};
  std::list<HeldJob> jobs;
  EXPECT_THAT(jobs.emplace_back(daemon, options).Gpus(), StartsWith("GPU-"));
  for (int i = 0; i < waiting; ++i) EXPECT_TRUE(jobs.emplace_back(daemon, options).Waits());
  return jobs;
}

void ExpectToStartInOrder(const Daemon& daemon, std::list<HeldJob> jobs) {
  for (; !jobs.empty(); jobs.pop_front()) {
    ASSERT_THAT(jobs.front().Gpus(), StartsWith("GPU-"));
    ASSERT_TRUE(daemon.Eventually(kWaiting, {}, Eq(jobs.size() - 1)));
    ASSERT_EQ(std::ranges::count_if(jobs, &HeldJob::started), 1);
  }
}

TEST(Lease, EndsWithItsProcessEvenBySigkill) {
  FakeNode node;
  const Daemon daemon(node);
  HeldJob job(daemon, {"--exclusive"});
  ASSERT_EQ(job.Gpus(), node.gpu(0).uuid());
  EXPECT_TRUE(daemon.Eventually(kLeases, {}, Eq(1)));
  job.Signal(SIGKILL);
  ASSERT_EQ(job.Wait(), 128 + SIGKILL);
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive"}), Prints(node.gpu(0).uuid()));
  EXPECT_TRUE(daemon.Eventually(kLeases, {}, Eq(0)));
}

TEST(Lease, TheNextJobIsNotRefusedForWhatTheLastHasJustFreed) {
  FakeNode node;
  const Daemon daemon(node, {.settings = {{"collect.interval", "1s"}}});
  HeldJob job(daemon, {"--memory=60GiB"});
  ASSERT_EQ(job.Gpus(), node.gpu(0).uuid());
  node.gpu(0).AddProcess({.pid = 4242, .memory = 60 * kGiB});
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_processes", {}, Eq(1)));
  node.gpu(0).RemoveProcess(4242);
  job.Signal(SIGKILL);
  job.Wait();
  EXPECT_THAT(RunBriefly(daemon, {"--memory=60GiB", "--exclusive"}), Prints(node.gpu(0).uuid()));
}

TEST(Lease, AWaitingJobOutlastsADriverThatIsSlowToComeUp) {
  FakeNode node({.gpus = 2});
  node.driver().Fail(nvml::kDriverNotLoaded);
  const Daemon daemon(node);
  HeldJob job(daemon, {"--wait", "--gpus=2"});
  ASSERT_TRUE(job.Waits());
  node.gpu(1).Inject(Function::kDeviceGetUUID, Fault::Delay(std::chrono::milliseconds(500)));
  node.driver().Heal();
  EXPECT_EQ(job.Gpus(), node.gpu(0).uuid() + "," + node.gpu(1).uuid());
}

TEST(Lease, WithOwnersOffPromisedMemoryCountsOnceAndExclusiveIsRefused) {
  FakeNode node;
  const Daemon daemon(node, {.settings = {{"owners.enabled", "false"}}});
  HeldJob job(daemon, {"--memory=40GiB"});
  ASSERT_EQ(job.Gpus(), node.gpu(0).uuid());
  node.gpu(0).AddProcess({.pid = 4242, .memory = 40 * kGiB});
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_memory_used_bytes", {}, testing::Ge(40 * kGiB)));
  EXPECT_THAT(RunBriefly(daemon, {"--memory=10GiB"}), Prints(node.gpu(0).uuid()));
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive", "--wait"}), Fails(125, "owners.enabled"));
}

TEST(Lease, IsNotKeptByAChildThatIsLeftBehind) {
  const FakeNode node;
  const Daemon daemon(node);
  const Outcome job = daemon.Run({"run", "--exclusive", "--", "sh", "-c", "sleep 100 & echo $!"});
  const int child = ParseNumber<int>(Trim(job.out)).value_or(0);
  ASSERT_GT(child, 0) << job;
  EXPECT_EQ(RunBriefly(daemon, {"--exclusive"}).status, 0);
  EXPECT_EQ(kill(child, SIGKILL), 0);
}

TEST(Lease, OutlastsItsConnectionAndIsReplacedByTheNext) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  const std::string first = node.gpu(0).uuid();
  const std::string second = node.gpu(1).uuid();
  EXPECT_EQ(Line(daemon.socket()).Ask("lease visible=" + first), "ok " + first + " 0");
  EXPECT_TRUE(daemon.Eventually(kLeases, Device(first), Eq(1)));
  EXPECT_EQ(Line(daemon.socket()).Ask("lease visible=" + second), "ok " + second + " 1");
  EXPECT_TRUE(daemon.Eventually(kLeases, Device(second), Eq(1)));
  EXPECT_EQ(daemon.Value(kLeases, Device(first)), 0);
}

TEST(Lease, CannotBeReplacedByAnotherUser) {
  REQUIRE_ROOT();
  const FakeNode node;
  const Daemon daemon(node);
  const Outcome outcome = RunCommand({.args = {"python3", "-c", R"(
import os, socket, sys
for uid in 0, 61201:
    os.seteuid(uid)
    daemon = socket.socket(socket.AF_UNIX)
    daemon.connect(sys.argv[1])
    daemon.sendall(b"lease\n")
    print(daemon.recv(999).decode(), end="")
)",
                                               daemon.socket()}});
  EXPECT_THAT(outcome.out, StartsWith("ok GPU-")) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("error this process holds another user's lease"));
}

TEST(Wait, JobsStartInOrderOfArrival) {
  const FakeNode node;
  const Daemon daemon(node);
  ExpectToStartInOrder(daemon, QueueUp(daemon, 4));
}

TEST(Wait, ASmallJobDoesNotOvertakeALargeOne) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  HeldJob holder(daemon, {"--exclusive"});
  ASSERT_THAT(holder.Gpus(), StartsWith("GPU-"));
  HeldJob large(daemon, {"--gpus=2", "--wait"});
  ASSERT_TRUE(large.Waits());
  EXPECT_THAT(RunBriefly(daemon), Fails(125, "a job that came earlier waits for it"));
  HeldJob small(daemon, {"--wait"});
  ASSERT_TRUE(small.Waits());

  large.Signal(SIGINT);
  EXPECT_EQ(large.Wait(), 128 + SIGINT);
  EXPECT_THAT(small.Gpus(), StartsWith("GPU-"));
  EXPECT_TRUE(daemon.Eventually(kWaiting, {}, Eq(0)));
}

TEST(Wait, AJobThatNeedsABrokenGpuHoldsUpNobodyAndStartsWhenItHeals) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  node.gpu(0).Fail(nvml::kGpuIsLost);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", node.gpu(0), Eq(0)));
  HeldJob both(daemon, {"--gpus=2", "--wait"});
  ASSERT_TRUE(both.Waits());
  EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(1).uuid()));
  node.gpu(0).Heal();
  EXPECT_EQ(both.Gpus(), node.gpu(0).uuid() + "," + node.gpu(1).uuid());
}

TEST(Wait, AStepOfARunningJobDoesNotQueueBehindThoseWhoWaitForThatJob) {
  FakeNode node;
  const Daemon daemon(node);
  std::vector<std::string> call = {
      "run",
      "--exclusive",
      "--",
      "sh",
      "-c",
      R"(echo holding; until [ -e "$0" ]; do sleep 0.05; done; "$@"; exit $?)",
      node.files() / "go"};
  for (const std::string& word : daemon.Client({"run", "--", "true"}).args) call.push_back(word);
  Process job(daemon.Client(call));
  ASSERT_TRUE(Eventually([&] { return !job.out().empty(); }));
  HeldJob next(daemon, {"--exclusive", "--wait"});
  ASSERT_TRUE(next.Waits());
  node.files().Write("go", "");
  EXPECT_EQ(job.Wait(), 0) << job.err();
  EXPECT_EQ(next.Gpus(), node.gpu(0).uuid());
}

TEST(Wait, GivesUpAfterItsTimeoutOrIfTheJobCouldNeverFit) {
  const FakeNode node;
  const Daemon daemon(node);
  EXPECT_EQ(RunBriefly(daemon, {"--wait=0"}).status, 0);
  const std::list<HeldJob> holder = QueueUp(daemon, 0);
  const Outcome late = RunBriefly(daemon, {"--wait=300ms"});
  EXPECT_THAT(late, Fails(125, "timed out after 300ms"));
  EXPECT_THAT(late.err, testing::EndsWith("GPU 0: leased exclusively\n"));
  EXPECT_THAT(RunBriefly(daemon, {"--wait", "--gpus=2"}), Fails(125, "the job needs 2"));
  EXPECT_THAT(RunBriefly(daemon, {"--wait", "--memory=1TiB"}), Fails(125, "has only 79.2 GiB"));
  EXPECT_TRUE(daemon.Eventually(kWaiting, {}, Eq(0)));
}

TEST(Restart, KeepsTheLeasesOfJobsThatStillRun) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    FakeNode node({.gpus = 2});
    Daemon before(node);
    HeldJob stays(before, {"--exclusive"});
    const std::string kept = stays.Gpus();
    HeldJob ends(before, {"--exclusive"});
    const std::string freed = ends.Gpus();
    before.Stop(signal);
    ends.Signal(SIGKILL);
    ASSERT_TRUE(ends.Wait());

    const Daemon after(node);
    EXPECT_TRUE(after.Eventually(kLeases, Device(kept), Eq(1)));
    EXPECT_EQ(after.Value(kLeases, Device(freed)), 0);
    EXPECT_THAT(RunBriefly(after, {"--gpus=2"}), Fails(125, "leased exclusively"));
    stays.Signal(SIGKILL);
    EXPECT_TRUE(after.Eventually(kLeases, Device(kept), Eq(0)));
  }
}

TEST(Restart, KeepsTheOrderOfTheQueueWhoeverReturnsFirst) {
  const FakeNode node;
  Daemon before(node);
  std::list<HeldJob> jobs = QueueUp(before, 3);
  HeldJob& first = *std::next(jobs.begin());
  first.Signal(SIGSTOP);
  before.Stop(SIGKILL);
  jobs.pop_front();

  const Daemon after(node, {.wait_until_ready = false});
  // A later arrival gets no answer while the first job's place is kept.
  Line later(after.socket());
  later.Send("lease\n");
  EXPECT_THAT(Line(after.socket()).Ask("status"), StartsWith("ok"));
  first.Signal(SIGCONT);
  EXPECT_THAT(later.Read(), HasSubstr("leased exclusively"));
  ExpectToStartInOrder(after, std::move(jobs));
}

TEST(Restart, AJobThatDoesNotReturnLosesItsPlace) {
  FakeNode node;
  Daemon before(node);
  std::list<HeldJob> jobs = QueueUp(before, 2);
  std::next(jobs.begin())->Signal(SIGSTOP);
  EXPECT_EQ(before.Stop(), 0);
  jobs.pop_front();
  const Daemon after(node);
  EXPECT_EQ(jobs.back().Gpus(), node.gpu(0).uuid());
}

std::string SampleFor(FakeNode& node, const Process& holder, int later_ticks = 0) {
  return Release("0.1.0").LeaseFile(node.gpu(0), holder, later_ticks);
}

TEST(LeaseFile, APidThatIsUsedAgainInheritsNoLease) {
  FakeNode node;
  const Process other({.args = {"sleep", "1000"}});
  for (const std::string& text :
       {SampleFor(node, other, 1),
        Replaced(SampleFor(node, other), R"("boot_id": ")", R"("boot_id": "earlier-)")}) {
    node.files().Write(kLeaseFile, text);
    const Daemon daemon(node);
    EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(0).uuid()));
    EXPECT_EQ(daemon.LogLines("damaged"), 0);
  }
}

TEST(LeaseFile, ADamagedOneIsReportedAndSetAside) {
  FakeNode node;
  const Process holder({.args = {"sleep", "1000"}});
  const std::string good = SampleFor(node, holder);
  int count = 0;
  for (const std::string& text :
       {good.substr(0, good.size() / 2), std::string(), std::string("\0\xff\x1b", 3),
        std::string("[]"), Replaced(good, R"("version": 1)", R"("version": 99)"),
        Replaced(good, "true", R"("yes")"), std::string(100'000, '[')}) {
    const std::string path = node.files().Write(kLeaseFile, text);
    const Daemon daemon(node);
    EXPECT_EQ(daemon.LogLines("the lease file " + path + " is damaged"), 1);
    const std::string suffix = ++count == 1 ? ".damaged" : ".damaged." + std::to_string(count);
    EXPECT_EQ(ReadFile(path + suffix), text);
    EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(0).uuid()));
  }
}

TEST(Restart, AJobThatWaitsForALostGpuKeepsItsPlace) {
  FakeNode node({.gpus = 2});
  Daemon before(node);
  node.gpu(1).SetListed(false);
  ASSERT_TRUE(before.Eventually("gputally_gpu_up", node.gpu(1), Eq(0)));
  HeldJob job(before, {"--gpus=2", "--wait"});
  ASSERT_TRUE(job.Waits());
  before.Stop(SIGKILL);
  const Daemon after(node);
  ASSERT_TRUE(after.Eventually(kWaiting, {}, Eq(1)));
  node.gpu(1).SetListed(true);
  node.ReloadDriver();
  EXPECT_EQ(job.Gpus(), node.gpu(0).uuid() + "," + node.gpu(1).uuid());
}

TEST(LeaseFile, AWriteThatFailedIsRetried) {
  FakeNode node;
  const std::string draft = node.files() / (std::string(kLeaseFile) + ".new");
  node.files().Write(std::string(kLeaseFile) + ".new/in-the-way", "");
  Daemon before(node);
  HeldJob job(before, {"--exclusive"});
  ASSERT_EQ(job.Gpus(), node.gpu(0).uuid());
  std::filesystem::remove_all(draft);
  ASSERT_TRUE(before.EventuallyLogs("is written again"));
  before.Stop(SIGKILL);
  EXPECT_THAT(RunBriefly(Daemon(node), {"--exclusive"}), Fails(125, "leased exclusively"));
}

TEST(LeaseFile, JobsStartWhenItCannotBeWritten) {
  FakeNode node;
  node.files().Write(std::string(kLeaseFile) + ".new/in-the-way", "");
  const Daemon daemon(node);
  for (int i = 0; i < 2; ++i) EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(0).uuid()));
  EXPECT_EQ(daemon.LogLines("leases will not survive a restart"), 1);
}

}  // namespace
}  // namespace gputally
