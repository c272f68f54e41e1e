// How the resolver names a process's pod and container from the kubelet's log folders.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "support/eventually.h"
#include "unit/sampler/resolver_fixture.h"

namespace gputally {
namespace {

using std::chrono::hours;

constexpr char kPod[] = "11111111-2222-3333-4444-555555555555";

std::string ContainerId(char digit) { return std::string().append(64, digit); }
std::string InPod(char digit) {
  return fmt::format("/kubepods/pod{}/{}", kPod, ContainerId(digit));
}

TEST_F(Resolver, APodGoesByItsIdsUntilItsLogsAppear) {
  timing_.retry = kAtOnce;
  Set(1, {.cgroup = InPod('a')});
  EXPECT_EQ(OwnerOf(1), (Owner{.user = "ada", .pod = kPod, .container = "aaaaaaaaaaaa"}));
  root_.Write(fmt::format("pods/ml_train-0_{}/main/0.log", kPod), "");
  Owner named{.user = "ada", .k8s_namespace = "ml", .pod = "train-0", .container = "aaaaaaaaaaaa"};
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1) == named; }));
  root_.Write("containers/train-0_ml_side-car-" + ContainerId('a') + ".log", "");
  named.container = "side-car";
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1) == named; }));

  // Another container sets off a scan after the first one's logs have gone.
  Remove("pods");
  Remove("containers");
  Set(2, {.cgroup = InPod('b')});
  EXPECT_EQ(OwnerOf(2).container, "bbbbbbbbbbbb");
  EXPECT_EQ(OwnerOf(1), named);
}

TEST_F(Resolver, ContainerLogsAloneNameAPodEvenWithTheIdCutShort) {
  root_.Write("containers/train-0_ml_main-" + ContainerId('a').substr(0, 20) + ".log", "");
  for (const char* junk : {"-.log", "x", "a_b-c.log", "___-"}) {
    root_.Write(fmt::format("containers/{}", junk), "");
  }
  Set(1, {.cgroup = InPod('a')});
  EXPECT_EQ(OwnerOf(1),
            (Owner{.user = "ada", .k8s_namespace = "ml", .pod = "train-0", .container = "main"}));
}

TEST_F(Resolver, LogFoldersAreListedAtALimitedRate) {
  timing_.retry = hours(1);
  Set(1, {.cgroup = InPod('a')});
  EXPECT_EQ(OwnerOf(1).pod, kPod);
  root_.Write(fmt::format("pods/ml_train-0_{}/main/0.log", kPod), "");
  EXPECT_EQ(OwnerOf(1).pod, kPod);
}

TEST_F(Resolver, ANewPodIsProvisionalOnlyIfItsNameCanStillCome) {
  timing_.retry = kAtOnce;
  Set(1, {.cgroup = InPod('a')});
  EXPECT_FALSE(Identify(1).provisional);
  root_.Write("containers/web_shop_main-" + ContainerId('b') + ".log", "");
  EXPECT_TRUE(Eventually([&] { return Identify(1).provisional; }));
  root_.Write("containers/train-0_ml_main-" + ContainerId('a') + ".log", "");
  EXPECT_TRUE(Eventually([&] { return !Identify(1).provisional; }));
  EXPECT_EQ(OwnerOf(1).pod, "train-0");
}

TEST_F(Resolver, APodsNameIsNotAwaitedPastItsStartup) {
  timing_.startup = kAtOnce;
  root_.Write("containers/web_shop_main-" + ContainerId('b') + ".log", "");
  Set(1, {.cgroup = InPod('a')});
  EXPECT_FALSE(Identify(1).provisional);
}

TEST_F(Resolver, FindsAPodAmongTwentyThousand) {
  const std::string last = "containers/z_ml_main-" + ContainerId('a') + ".log";
  root_.Write(last, "");
  for (int i = 0; i < 20'000; ++i) {
    const std::string name = fmt::format("containers/p{0}_ml_main-{0:012x}.log", i);
    std::filesystem::create_hard_link(root_ / last, root_ / name);
  }
  Set(1, {.cgroup = InPod('a')});
  EXPECT_EQ(OwnerOf(1).pod, "z");
}

}  // namespace
}  // namespace gputally
