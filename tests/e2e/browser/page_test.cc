// The page at /, from the real daemon in a real browser.

#include <fmt/core.h>

#include "e2e/browser/driver/browser.h"
#include "e2e/harness/daemon.h"
#include "support/spelling.h"

namespace gputally {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string UrlOf(const Daemon& daemon) {
  return fmt::format("http://127.0.0.1:{}/", daemon.port());
}

std::string Card(int gpu) { return fmt::format(".gpus .card:nth-child({}) ", gpu + 1); }

TEST(PageInBrowser, ShowsTheNodeAndFollowsItByItself) {
  REQUIRE_CHROMIUM();
  FakeNode node({.gpus = 3});
  node.gpu(0).SetBusy(0.75);
  node.AddProcess({.pid = 100, .cgroup = InJob(502)});
  node.gpu(0).AddProcess({.pid = 100, .memory = 20 * kGiB});
  node.gpu(2).AddInstance(5, "1g.10gb", 10 * kGiB);
  const Daemon daemon(node, {.settings = {{"memory.fraction", "80%"}}, .env = {"NODE_NAME=node7"}});
  const Process job(daemon.Client({"run", "--exclusive", "--", "sleep", "600"}));
  Browser browser;
  browser.Open(UrlOf(daemon));

  EXPECT_TRUE(browser.EventuallyShows(".lease", StartsWith("Exclusive lease")));
  EXPECT_TRUE(browser.EventuallyShows(".gpus .note", StartsWith("Held but idle for")));
  EXPECT_EQ(browser.Evaluate("document.title"), "node7 · gputally");
  EXPECT_THAT(browser.Texts("header"), ElementsAre(HasSubstr("driver 580.178.04")));
  EXPECT_THAT(browser.Texts(".verdict"), ElementsAre("Healthy", "Healthy", "Healthy"));
  EXPECT_THAT(browser.Texts(Card(0) + ".load"), ElementsAre(testing::MatchesRegex("7.% busy")));
  EXPECT_THAT(browser.Texts(Card(0) + ".memory"), ElementsAre("Memory 20 GiB of 79.6 GiB"));
  EXPECT_THAT(browser.Texts(Card(0) + ".owner"), ElementsAre(StartsWith("root job 502 20 GiB")));
  EXPECT_THAT(browser.Texts(Card(2) + ".instances"), ElementsAre("MIG 5 · 1g.10gb 0 B of 10 GiB"));
  EXPECT_THAT(browser.Texts(".host"),
              ElementsAre("Host memory 128 GiB in use Budget 409.6 GiB: 80% of 512 GiB physical"));
  EXPECT_THAT(browser.Texts(".cuda"), ElementsAre(AllOf(StartsWith("CUDA properties of GPU 0, 1 "),
                                                        HasSubstr("Multiprocessors 132"))));
  browser.ExpectInertAndNarrow();

  node.gpu(1).RaiseXid(79);
  node.gpu(1).Set(&Readings::remap_failed, 1);
  node.gpu(0).Fail(nvml::kGpuIsLost);
  EXPECT_TRUE(
      browser.EventuallyShows(Card(1) + ".note", StartsWith("xid Code 79: the GPU can no")));
  EXPECT_TRUE(browser.EventuallyShows(Card(1) + ".note", StartsWith("remap_failed A bad")));
  EXPECT_TRUE(browser.EventuallyShows(Card(0) + ".verdict", "Down"));
  EXPECT_THAT(browser.Texts(Card(0) + ":is(.load, .memory)"), ElementsAre("– busy", "Memory –"));
  EXPECT_EQ(browser.Evaluate("document.title"), "2 unhealthy · node7 · gputally");
}

TEST(PageInBrowser, HostileNamesStayText) {
  REQUIRE_CHROMIUM();
  const std::string hostile = kHostileText;
  const std::string uid = "11111111-2222-3333-4444-555555555555";
  const std::string id(64, 'a');
  FakeNode node;
  node.gpu(0).SetText(&Readings::name, "</p>" + hostile);
  node.AddPod("ml", "p" + hostile, uid, "main", id);
  node.AddProcess({.pid = 100, .cgroup = fmt::format("0::/kubepods/burstable/pod{}/{}", uid, id)});
  node.AddProcess({.pid = 101, .cgroup = "0::/system.slice/" + hostile + ".service"});
  node.gpu(0).AddProcess({.pid = 100});
  node.gpu(0).AddProcess({.pid = 101});
  const Daemon daemon(node, {.env = {"NODE_NAME=</title>" + hostile}});
  Browser browser;
  browser.Open(UrlOf(daemon));

  const std::string shown = kHostileTextShown;
  EXPECT_TRUE(browser.EventuallyShows(".tag", "pod p" + shown));
  EXPECT_TRUE(browser.EventuallyShows(".tag", "unit " + shown + ".service"));
  EXPECT_THAT(browser.Texts(".model"), Contains("</p>" + shown));
  EXPECT_EQ(browser.Evaluate("document.title"), "</title>" + shown + " · gputally");
  browser.ExpectInertAndNarrow();
}

TEST(PageInBrowser, WithoutGpusItSaysWhyUntilTheyAppear) {
  REQUIRE_CHROMIUM();
  FakeNode node;
  node.RemoveLibrary();
  const Daemon daemon(node);
  Browser browser;
  browser.Open(UrlOf(daemon));
  EXPECT_TRUE(browser.EventuallyShows(
      ".banner", AllOf(StartsWith("Driver: no_library."), HasSubstr("Install the driver"))));
  EXPECT_THAT(browser.Texts(".empty h2"), ElementsAre("No GPUs"));
  EXPECT_THAT(browser.Texts(".host"), ElementsAre(HasSubstr("128 GiB in use")));
  browser.ExpectInertAndNarrow();

  node.InstallLibrary();
  EXPECT_TRUE(browser.EventuallyShows(".verdict", "Healthy"));
  EXPECT_THAT(browser.Texts(".banner"), testing::IsEmpty());
}

}  // namespace
}  // namespace gputally
