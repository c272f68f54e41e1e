// Who a process on a GPU is taken to be, and what is published about it.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/unique_fd.h"
#include "e2e/owner_support.h"

namespace gputally::owner_test {
namespace {

using testing::Eq;
using testing::Gt;
using testing::HasSubstr;
using testing::Not;

// No system has a name for it.
constexpr uid_t kUid = 1'234'567;
constexpr char kUser[] = "1234567";

void Start(FakeNode& node, int gpu, const HostProcess& process) {
  node.AddProcess(process);
  node.gpu(gpu).AddProcess({.pid = process.pid});
}

LabelSet OwnerOf(ScrapedSeries series) {
  series.labels.erase("gpu");
  series.labels.erase("uuid");
  return series.labels;
}

TEST(Owners, AreReadFromEveryKindOfCgroup) {
  const std::string id = "0123456789ab" + std::string(52, 'c');
  const std::string nameless_id = std::string(64, 'd');
  const std::string pod = "11111111-2222-3333-4444-555555555555";
  const std::string nameless_pod = "99999999-2222-3333-4444-555555555555";
  const std::string manager = "0::/user.slice/user-1200.slice/user@1200.service/";
  const LabelSet in_pod = {{"namespace", "ml"}, {"pod", "train-0"}, {"container", "main"}};
  const LabelSet in_container = {{"container", "0123456789ab"}};
  const std::vector<std::pair<std::string, LabelSet>> rows = {
      {"9:cpu:/\n7:freezer:/slurm/uid_1200/job_501/step_0/task_0\n0::/", {{"slurm_job", "501"}}},
      {"7:freezer:/slurm_node7/uid_1200/job_501/step_0/task_0", {{"slurm_job", "501"}}},
      {"0::/system.slice/slurmstepd.scope/job_502/step_batch/user/task_0", {{"slurm_job", "502"}}},
      {"0::/system.slice/node7_slurmstepd.scope/job_502/step_batch/user/task_0",
       {{"slurm_job", "502"}}},
      {"0::/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0/user/task_0",
       {{"slurm_job", "s5K1KKYAYG5D00"}}},
      {fmt::format("0::/kubepods/burstable/pod{}/{}", pod, id), in_pod},
      {fmt::format("0::/kubepods/burstable/pod{}/crio-{}", pod, id), in_pod},
      {fmt::format("0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod11111111_"
                   "2222_3333_4444_555555555555.slice/cri-containerd-{}.scope",
                   id),
       in_pod},
      {fmt::format("0::/../../../burstable/pod{}/{}", pod, id), in_pod},
      {fmt::format("0::/kubepods/pod{}/{}", nameless_pod, nameless_id),
       {{"pod", nameless_pod}, {"container", "dddddddddddd"}}},
      {"0::/docker/" + id, in_container},
      {fmt::format("0::/docker/{}/docker/{}", nameless_id, id), in_container},
      {fmt::format("0::/system.slice/docker-{}.scope", id), in_container},
      {fmt::format("{}user.slice/libpod-{}.scope/container", manager, id),
       {{"user", "1200"}, {"container", "0123456789ab"}}},
      {R"(0::/system.slice/system-infer.slice/infer@big\x2dmodel.service)",
       {{"unit", R"(infer@big\x2dmodel.service)"}}},
      {"0::/system.slice/caf\xE9\".service", {{"unit", "caf\uFFFD\".service"}}},
      // A high uid with no name is one that was lent to the session's user.
      {"0::/user.slice/user-1200.slice/session-9.scope", {{"user", "1200"}}},
      {"0::/", {}},
      {manager + "slurmstepd.scope/job_666/step_0", {{"user", "1200"}}},
      {fmt::format("{}kubepods/pod{}/{}", manager, pod, id), {{"user", "1200"}}},
  };
  FakeNode node({.gpus = 8});
  node.AddPod("ml", "train-0", pod, "main", id);
  for (int i = 0; i < std::ssize(rows); ++i) {
    Start(node, i % 8, {.pid = 100 + i, .uid = kUid + i, .cgroup = rows[i].first});
  }
  const Daemon daemon(node, Paced());

  for (int i = 0; i < std::ssize(rows); ++i) {
    LabelSet owner = rows[i].second;
    owner.emplace("user", std::to_string(kUid + i));
    const Where where(node.gpu(i % 8), owner);
    ASSERT_TRUE(daemon.Eventually(kMemory, where, Eq(kGiB))) << rows[i].first;
    EXPECT_EQ(OwnerOf(daemon.Page().Find(kMemory, where).at(0)), owner) << rows[i].first;
    EXPECT_TRUE(daemon.Eventually(kHeld, where, Gt(0))) << rows[i].first;
  }
  EXPECT_EQ(daemon.Page().Find(kMemory).size(), rows.size());
}

TEST(Owners, AUserGoesByNameAndAPidThatIsNotInProcIsUnknown) {
  FakeNode node({.gpus = 8});
  Start(node, 0, {.pid = 100, .uid = 0});
  node.gpu(7).AddProcess({.pid = 101});
  node.gpu(7).SetBusy(1);
  const Daemon daemon(node, Paced());
  EXPECT_TRUE(daemon.Eventually(kMemory, {node.gpu(0), {{"user", "root"}}}, Eq(kGiB)));
  EXPECT_TRUE(daemon.Eventually(kMemory, {node.gpu(7), {{"user", "unknown"}}}, Eq(kGiB)));
  EXPECT_TRUE(daemon.Grows(kBusy, {node.gpu(7), {{"user", "unknown"}}}, 0.3));
}

TEST(Owners, APidThatIsUsedAgainHasANewOwner) {
  FakeNode node({.gpus = 8});
  Start(node, 2, {.pid = 100, .uid = kUid, .cgroup = InJob(1)});
  node.gpu(2).SetBusy(1);
  const Daemon daemon(node, Paced());
  ASSERT_TRUE(daemon.Eventually(kHeld, {{"slurm_job", "1"}}, Gt(1)));

  node.AddProcess({.pid = 100, .uid = 0, .cgroup = InJob(2), .start_time = 2000});
  const Where second = {{"user", "root"}, {"slurm_job", "2"}};
  ASSERT_TRUE(daemon.Eventually(kBusy, second, Gt(0.5)));
  const std::optional<double> final_busy = daemon.Value(kBusy, {{"slurm_job", "1"}});
  EXPECT_TRUE(daemon.Grows(kBusy, second, 0.5));
  EXPECT_EQ(daemon.Value(kBusy, {{"slurm_job", "1"}}), final_busy);
  EXPECT_FALSE(daemon.Page().Has(kMemory, {{"slurm_job", "1"}}));
}

TEST(Owners, AReadOfProcThatBlocksHoldsUpNeitherScrapesNorOtherOwners) {
  FakeNode node({.gpus = 8});
  node.AddProcess({.pid = 100, .uid = kUid});
  const std::string fifo = node.files() / "proc/100/cgroup";
  ASSERT_EQ(unlink(fifo.c_str()), 0);
  ASSERT_EQ(mkfifo(fifo.c_str(), 0644), 0);
  const UniqueFd silent_writer(open(fifo.c_str(), O_RDWR | O_CLOEXEC));
  node.gpu(0).AddProcess({.pid = 100});
  const Daemon daemon(node, Paced());
  ASSERT_TRUE(daemon.Eventually(kMemory, {node.gpu(0), {{"user", "unknown"}}}, Eq(kGiB)));

  for (const int gpu : {0, 1}) {
    Start(node, gpu, {.pid = 200 + gpu, .uid = kUid, .cgroup = InJob(5)});
    EXPECT_TRUE(daemon.Grows(kHeld, {node.gpu(gpu), {{"slurm_job", "5"}}}, 0.5));
  }
  node.gpu(0).SetTemperature(71);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_temperature_celsius", node.gpu(0), Eq(71)));
  EXPECT_EQ(daemon.Page().Sum("gputally_gpu_up"), 8);
}

TEST(Owners, NoPidCommandLineOrEnvironmentIsPublished) {
  FakeNode node({.gpus = 8});
  Start(node, 0, {.pid = 3'918'273, .uid = kUid});
  node.files().Write("proc/3918273/cmdline", "train.py --token=hush");
  node.files().Write("proc/3918273/comm", "hush");
  node.files().Write("proc/3918273/environ", "SLURM_JOB_ID=hush");
  const Daemon daemon(node, Paced());
  ASSERT_TRUE(daemon.Eventually(kMemory, {{"user", kUser}}, Eq(kGiB)));

  const Scrape page = daemon.Page();
  for (const ScrapedSeries& series : page.series()) {
    EXPECT_THAT(series.Key(), Not(testing::AnyOf(HasSubstr("3918273"), HasSubstr("hush"))));
    EXPECT_NE(series.value, 3'918'273) << series;
  }
  for (const std::string& text :
       {HttpGet(daemon.port(), "/").body, daemon.Run({"status", "--json"}).out}) {
    EXPECT_THAT(text, Not(HasSubstr("hush")));
    EXPECT_THAT(text, Not(testing::ContainsRegex("[^0-9.]3918273[^0-9]")));
  }
}

TEST(Owners, OnlyTheChosenLabelsTellThemApart) {
  FakeNode node({.gpus = 8});
  Start(node, 0, {.pid = 100, .uid = kUid, .cgroup = InJob(7)});
  Start(node, 0, {.pid = 101, .uid = 0, .cgroup = InJob(7)});
  node.gpu(0).SetBusy(1);
  const Daemon daemon(node, Paced({.config = "owners: {labels: [slurm_job]}"}));
  ASSERT_TRUE(daemon.Eventually(kBusy, {{"slurm_job", "7"}}, Gt(0.5)));
  const Scrape page = daemon.Page();
  EXPECT_EQ(OwnerOf(page.Find(kMemory).at(0)), (LabelSet{{"slurm_job", "7"}}));
  EXPECT_EQ(page.Value(kMemory), 2 * kGiB);
  EXPECT_EQ(page.Sum(kSplit), 0);
  EXPECT_THAT(daemon.Run({"status", "--json"}).out, Not(HasSubstr("\"root\"")));
}

TEST(Owners, SwitchedOffTheyHaveNoSeriesAndCostNoCalls) {
  FakeNode node({.gpus = 8});
  Start(node, 0, {.pid = 100, .uid = kUid});
  Start(node, 0, {.pid = 101, .uid = 0});
  node.gpu(0).SetBusy(1);
  const Daemon daemon(node, Paced({.config = "owners: {enabled: false}"}));
  ASSERT_TRUE(daemon.Grows("gputally_gpu_busy_seconds_total", node.gpu(0), 0.5));
  const Scrape page = daemon.Page();
  for (const char* name : {kBusy, kHeld, kEnergy, kMemory, kProcesses, kSplit, kIdleEnergy}) {
    EXPECT_FALSE(page.Has(name)) << name;
  }
  EXPECT_EQ(node.Calls(Function::kDeviceGetComputeRunningProcesses_v3), 0U);
  EXPECT_EQ(node.Calls(Function::kDeviceGetGraphicsRunningProcesses_v3), 0U);
  EXPECT_EQ(node.Calls(Function::kDeviceGetProcessUtilization), 0U);
}

TEST(Owners, OnMigInstancesTheyGetHeldSecondsAndMemory) {
  FakeNode node({.gpus = 8});
  FakeGpu& gpu = node.gpu(0);
  for (const unsigned id : {3U, 4U, 5U}) gpu.AddInstance(id, "1g.10gb", 10 * kGiB);
  node.AddProcess({.pid = 100, .uid = kUid});
  gpu.AddProcess({.pid = 100, .memory = 2 * kGiB, .instance = 3});
  node.AddProcess({.pid = 101, .uid = 0});
  gpu.AddProcess({.pid = 101, .memory = 3 * kGiB, .instance = 4});
  node.files().Write("jobs/0.5", "77\n");
  const Daemon daemon(node, Paced({.settings = {{"owners.job_map_dir", node.files() / "jobs"}}}));

  const Where first(gpu, {{"mig_instance", "3"}, {"user", kUser}});
  const Where second(gpu, {{"mig_instance", "4"}, {"user", "root"}});
  const Where mapped(gpu, {{"mig_instance", "5"}, {"slurm_job", "77"}});
  EXPECT_TRUE(daemon.Eventually(kMemory, first, Eq(2 * kGiB)));
  EXPECT_TRUE(daemon.Eventually(kMemory, second, Eq(3 * kGiB)));
  for (const Where& owner : {first, second, mapped}) {
    EXPECT_TRUE(daemon.Grows(kHeld, owner, 0.3));
    EXPECT_EQ(daemon.Value(kBusy, owner), std::nullopt);
    EXPECT_EQ(daemon.Value(kEnergy, owner), std::nullopt);
  }
}

}  // namespace
}  // namespace gputally::owner_test
