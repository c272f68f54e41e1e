// The page at /, from the real daemon in a real browser.

#include <fmt/core.h>

#include <optional>

#include "e2e/browser/driver/browser.h"
#include "e2e/harness/clients.h"
#include "e2e/owner_support.h"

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
  EXPECT_THAT(browser.Texts("body > header"), ElementsAre(HasSubstr("driver 580.178.04")));
  EXPECT_THAT(browser.Texts(".verdict"), ElementsAre("In use", "Held idle", "MIG"));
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
  EXPECT_TRUE(browser.EventuallyShows(Card(0) + ".verdict", "Lost"));
  EXPECT_THAT(browser.Texts(Card(0) + ":is(.load, .memory)"), ElementsAre("– busy", "Memory –"));
  EXPECT_EQ(browser.Evaluate("document.title"), "2 unhealthy · node7 · gputally");
}

TEST(PageInBrowser, ASelectionTheFocusAndAnOpenReceiptLastThroughUpdates) {
  REQUIRE_CHROMIUM();
  FakeNode node({.gpus = 2});
  node.AddProcess({.pid = 100, .cgroup = InJob(502)});
  node.gpu(1).AddProcess({.pid = 100});
  const Daemon daemon(node);
  Browser browser;
  browser.Open(UrlOf(daemon));
  ASSERT_TRUE(browser.EventuallyShows("summary", HasSubstr("job 502")));
  browser.Evaluate(R"js((document.querySelector('details').open = true,
      document.querySelector('.choices a').focus(),
      getSelection().selectAllChildren(document.querySelector('#gpu-1 .owner .tag'))))js");

  // A banner, a larger owner and a newer job each come in above what was chosen.
  node.AddProcess({.pid = 101, .cgroup = InJob(503)});
  node.gpu(1).AddProcess({.pid = 101, .memory = 9 * kGiB});
  ASSERT_EQ(daemon.Run({"drain", "0", "--reason", "fan"}).status, 0);
  ASSERT_TRUE(browser.EventuallyShows(".trouble", StartsWith("GPU 0: drained since")));
  ASSERT_TRUE(browser.EventuallyShows("summary", HasSubstr("job 503")));
  ASSERT_TRUE(browser.EventuallyShows(".owner", HasSubstr("job 503")));
  EXPECT_EQ(browser.Evaluate("getSelection()"), "job 502");
  EXPECT_EQ(browser.Evaluate("document.activeElement.innerText"), "day");
  EXPECT_THAT(browser.Texts("details[open] summary"), ElementsAre(HasSubstr("job 502")));

  // The chosen owner moves to the top.
  node.gpu(1).AddProcess({.pid = 100, .memory = 20 * kGiB});
  ASSERT_TRUE(browser.EventuallyShows(".owner:first-child", HasSubstr("job 502")));
  EXPECT_THAT(browser.Texts(".owner"), testing::SizeIs(2));
  EXPECT_EQ(browser.Evaluate("getSelection()"), "job 502");
}

TEST(PageInBrowser, SaysWhenItIsOldAndComesBackAfterAFreezeAStopAndARestart) {
  REQUIRE_CHROMIUM();
  const FakeNode node;
  DaemonOptions options{.env = {"NODE_NAME=node7"}};
  std::optional<Daemon> daemon(std::in_place, node, options);
  options.settings["web.listen_address"] = fmt::format("127.0.0.1:{}", daemon->port());
  Browser browser;
  browser.Open(UrlOf(*daemon));
  browser.Evaluate("window.neverReloaded = true");
  const auto is_old = [&] {
    EXPECT_TRUE(browser.EventuallyShows("#old", StartsWith("gputally does not answer.")));
    EXPECT_THAT(browser.Texts("#old"), ElementsAre(HasSubstr(browser.Texts("#as-of").at(0))));
    EXPECT_EQ(browser.Evaluate("document.title"), "No answer · node7 · gputally");
    EXPECT_THAT(browser.Texts(".verdict"), testing::SizeIs(1));
  };
  const auto is_back = [&] {
    EXPECT_TRUE(browser.EventuallyShows("#old", ""));
    EXPECT_TRUE(browser.EventuallyShows(".verdict", "Free"));
    EXPECT_EQ(browser.Evaluate("document.title"), "node7 · gputally");
  };
  is_back();
  kill(daemon->pid(), SIGSTOP);
  is_old();
  kill(daemon->pid(), SIGCONT);
  is_back();
  daemon.reset();
  is_old();
  daemon.emplace(node, options);
  is_back();
  EXPECT_EQ(browser.Evaluate("window.neverReloaded"), "true");
}

TEST(PageInBrowser, APhonesFirstScreenTellsHungFromLostAndWhoWasOnThem) {
  REQUIRE_CHROMIUM();
  FakeNode node({.gpus = 4});
  node.AddProcess({.pid = 100, .cgroup = InJob(502)});
  node.gpu(1).AddProcess({.pid = 100});
  const Daemon daemon(node, {.settings = {{"collect.timeout", "5s"}}});
  ASSERT_TRUE(daemon.Eventually(owner_test::kHeld, {{"slurm_job", "502"}}, testing::Gt(0)));
  Browser browser;
  browser.SetScreen({.width = 390, .height = 844});
  browser.Open(UrlOf(daemon));
  node.gpu(2).Fail(nvml::kGpuIsLost);
  node.gpu(1).Hang();
  EXPECT_TRUE(browser.EventuallyShows(
      ".trouble", AllOf(StartsWith("GPU 1: hung since"), HasSubstr("Read dmesg"),
                        HasSubstr("On it then: root job 502"))));
  EXPECT_TRUE(browser.EventuallyShows(".trouble", StartsWith("GPU 2: lost since")));
  EXPECT_TRUE(browser.EventuallyShows("#glance h2", "Free: GPU 0, 3"));
  EXPECT_LT(
      std::stod(browser.Evaluate("document.getElementById('tiles').getBoundingClientRect().top")),
      844);
}

TEST(PageInBrowser, APauseLooksPlannedAndAFailedDriverReachesTheTitle) {
  REQUIRE_CHROMIUM();
  FakeNode node({.gpus = 2});
  const Daemon daemon(node, {.env = {"NODE_NAME=node7"}});
  ASSERT_EQ(daemon.Run({"pause"}).status, 0);
  Browser browser;
  browser.Open(UrlOf(daemon));
  EXPECT_THAT(browser.Texts(".verdict"), ElementsAre("Paused", "Paused"));
  EXPECT_THAT(browser.Texts(".bad, .sick"), testing::IsEmpty());
  EXPECT_EQ(browser.Evaluate("document.title"), "Paused · node7 · gputally");
  node.RemoveLibrary();
  ASSERT_EQ(daemon.Run({"resume"}).status, 0);
  EXPECT_TRUE(browser.EventuallyShows(".banner.bad", StartsWith("Driver: no_library.")));
  EXPECT_EQ(browser.Evaluate("document.title"), "Driver: no_library · node7 · gputally");
}

TEST(PageInBrowser, WithoutScriptsItShowsTheQueueThePoolsAndThePast) {
  REQUIRE_CHROMIUM();
  FakeNode node({.gpus = 2});
  const Daemon daemon(node, owner_test::WithJobMap(node));
  node.files().Write("jobs/0", "501 user=ada account=physics\n");
  ASSERT_TRUE(
      daemon.Eventually("gputally_usage_held_seconds_total", {{"user", "ada"}}, testing::Gt(0)));
  HeldJob waiter(daemon, {"--gpus=2", "--exclusive", "--wait"});
  ASSERT_TRUE(waiter.Waits());
  ASSERT_EQ(daemon.Run({"mark-busy", "1", "250ms"}).status, 0);
  node.LogXid(node.gpu(0), 31);
  ASSERT_TRUE(daemon.EventuallyLogs("Xid 31"));

  Browser browser;
  browser.DisableScripts();
  const std::string address = "/usage-day-by-account";
  ASSERT_TRUE(Eventually([&] {
    const std::string page = HttpGet(daemon.port(), address).body;
    return page.find("<details") != std::string::npos && page.find("<figure") != std::string::npos;
  }));
  browser.Open(UrlOf(daemon) + address.substr(1));
  EXPECT_THAT(browser.Texts(".verdict"), ElementsAre(testing::_, "Awaited"));
  EXPECT_THAT(browser.Texts("#queue li"),
              ElementsAre(AllOf(HasSubstr("wants 2 GPUs to itself"),
                                HasSubstr("no later job gets GPU 0, 1"))));
  EXPECT_THAT(browser.Texts("#pools tbody tr"),
              ElementsAre("GPU 0 0s 0 0s", "GPU 1 250ms 0 250ms"));
  EXPECT_THAT(browser.Texts("#usage tbody th"), Contains("physics"));
  EXPECT_THAT(browser.Texts("#jobs summary"), Contains(HasSubstr("job 501")));
  EXPECT_THAT(browser.Texts("#harmless summary"), ElementsAre("1 Xid that left the GPU fit"));
  EXPECT_THAT(browser.Evaluate("document.querySelector('#harmless li').textContent"),
              HasSubstr("Xid 31"));
  EXPECT_TRUE(Eventually([&] {
    return testing::Value(HttpGet(daemon.port(), address + ".csv").body,
                          AllOf(StartsWith("\uFEFFaccount,held_hours,"), HasSubstr("\nphysics,")));
  }));
  EXPECT_EQ(HttpGet(daemon.port(), "/usage-year-by-account").status, 404);
}

TEST(PageInBrowser, AMachineWithNoGpuIsNotToldToInstallADriverAndShowsItsPools) {
  REQUIRE_CHROMIUM();
  FakeNode node({.gpus = 0});
  node.RemoveLibrary();
  const Daemon daemon(node, {.settings = {{"scheduler.pools", "{dpu: {devices: 2}}"},
                                          {"memory.cgroup", "absent.slice"}}});
  ASSERT_EQ(daemon.Run({"next", "--pool=dpu"}).status, 0);
  Browser browser;
  browser.Open(UrlOf(daemon));
  EXPECT_THAT(browser.Texts(".banner"), testing::IsEmpty());
  EXPECT_THAT(browser.Texts("#pools tbody tr"), ElementsAre("0 0s 1 0s", "1 0s 0 0s"));
  EXPECT_THAT(browser.Texts(".host small"),
              ElementsAre(AllOf(StartsWith("The budget is not known"), HasSubstr("absent.slice"))));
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
  // These come in by the script, and through the store.
  ASSERT_EQ(daemon.Run({"drain", "0", "--reason", hostile}).status, 0);
  for (const char* place : {".trouble", ".trouble small", "#jobs summary", "#events li"}) {
    EXPECT_TRUE(browser.EventuallyShows(place, HasSubstr(shown)));
  }
  EXPECT_EQ(browser.Evaluate("document.title"), "GPU 0 drained · </title>" + shown + " · gputally");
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
  EXPECT_THAT(browser.Texts(".empty h2"), ElementsAre("1 GPU cannot be read"));
  EXPECT_THAT(browser.Texts(".host"), ElementsAre(HasSubstr("128 GiB in use")));
  browser.ExpectInertAndNarrow();

  node.InstallLibrary();
  EXPECT_TRUE(browser.EventuallyShows(".verdict", "Free"));
  EXPECT_THAT(browser.Texts(".banner"), testing::IsEmpty());
}

}  // namespace
}  // namespace gputally
