// One owner is billed as one, even if a look-up answers late or never.

#include <fmt/core.h>

#include <filesystem>

#include "e2e/owner_support.h"

namespace gputally::owner_test {
namespace {

using testing::Eq;
using testing::Gt;
using testing::SizeIs;

TEST(LateOwner, APodWhoseLogsComeLateIsNeverBilledByItsId) {
  const std::string pod = "11111111-2222-3333-4444-555555555555";
  const std::string id(64, 'c');
  FakeNode node;
  const Daemon daemon(node);
  node.AddProcess({.pid = 100, .cgroup = fmt::format("0::/kubepods/pod{}/{}", pod, id)});
  node.gpu(0).AddProcess({.pid = 100});
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_processes", {}, Eq(1)));
  node.AddPod("ml", "train-0", pod, "main", id);
  ASSERT_TRUE(daemon.Eventually(kHeld, {{"pod", "train-0"}}, Gt(0.5)));
  EXPECT_THAT(daemon.Page().Find(kHeld, {{"user", "root"}}), SizeIs(1));
}

TEST(LateOwner, ALeasesChildThatCannotBeReadIsTheLeases) {
  FakeNode node;
  const Daemon daemon(node);
  const Process job(daemon.Client({"run", "--", "sleep", "600"}));
  ASSERT_TRUE(daemon.Eventually(kProcesses, {}, Eq(0))) << job.err();
  const std::string user = daemon.Page().Find(kProcesses).at(0).labels.at("user");

  // Its `stat` is there and its `status` is not, as when it exits between the two reads.
  node.MirrorProcess(job.pid());
  node.AddProcess({.pid = 100, .parent = job.pid()});
  std::filesystem::remove(node.files() / "proc/100/status");
  node.gpu(0).AddProcess({.pid = 100});
  EXPECT_TRUE(daemon.Eventually(kProcesses, {{"user", user}}, Eq(1)));
  EXPECT_THAT(daemon.Page().Find(kProcesses), SizeIs(1));
}

}  // namespace
}  // namespace gputally::owner_test
