#include <sys/socket.h>
#include <sys/un.h>

#include "base/gzip.h"
#include "e2e/harness/checks.h"
#include "e2e/harness/process_tree.h"
#include "support/prometheus.h"
#include "support/require.h"

namespace gputally {
namespace {

using testing::Contains;
using testing::Gt;
using testing::HasSubstr;
using testing::Not;

constexpr char kHostileName[] = "A\"}\\ 1\n# TYPE x\xff\x1b[2J<b>";

// Gives the page every kind of series, and text that would break it if it went out as it came.
void MakeHostile(FakeNode& node) {
  node.ReloadDriver(kHostileName);
  for (const auto text : {&Readings::name, &Readings::serial, &Readings::vbios})
    node.gpu(0).SetText(text, kHostileName);
  node.AddProcess({.pid = 100, .cgroup = "0::/system.slice/a\\x22\\x0a\xff\".service"});
  node.gpu(0).AddProcess({.pid = 100});
  node.gpu(1).AddInstance(1, "1g\"\n\xff", 10 * kGiB);
  node.gpu(1).Set(&Readings::remap_failed, 1);
}

TEST(Serving, ThePageComesPlainOrGzippedOrAsItsHead) {
  const FakeNode node;
  const Daemon daemon(node);
  HttpReply plain = HttpGet(daemon.port(), "/metrics");
  EXPECT_EQ(plain.headers["content-type"], "text/plain; version=0.0.4; charset=utf-8");
  EXPECT_EQ(Scrape(plain.body).Value("gputally_gpu_up"), 1);

  HttpReply packed = HttpGet(daemon.port(), "/metrics", {"Accept-Encoding: gzip"});
  EXPECT_EQ(packed.headers["content-encoding"], "gzip");
  EXPECT_EQ(Scrape(Gunzip(packed.body).value()).Value("gputally_gpu_up"), 1);

  const HttpReply head = HttpFetch(daemon.port(), {.method = "HEAD"});
  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(head.body, "");
}

TEST(Serving, OnlyItsOwnPathsAnswer) {
  const FakeNode node;
  const Daemon daemon(node);
  for (const char* path : {"/", "/-/healthy", "/-/ready"})
    EXPECT_EQ(HttpGet(daemon.port(), path).status, 200) << path;
  EXPECT_EQ(HttpGet(daemon.port(), "/metricsfoo").status, 404);
}

TEST(Serving, ReadyMeansThatTheFirstPageIsComplete) {
  FakeNode node({.gpus = 4});
  node.driver().Inject(Function::kInit_v2, Fault::Hang());
  const Daemon daemon(node, {.settings = {{"collect.timeout", "5m"}}, .wait_until_ready = false});
  EXPECT_TRUE(ReachesStatus(daemon, "starting"));
  EXPECT_EQ(HttpGet(daemon.port(), "/-/healthy").status, 200);
  EXPECT_EQ(HttpGet(daemon.port(), "/-/ready").status, 503);

  node.driver().Heal();
  ASSERT_TRUE(Eventually([&] { return HttpGet(daemon.port(), "/-/ready").status == 200; }));
  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Sum("gputally_gpu_up"), 4);
  EXPECT_EQ(page.Find("gputally_cuda_info").size(), 4);
  EXPECT_TRUE(page.Has("gputally_host_memory_usable_bytes"));
}

TEST(Serving, AScrapeNeverTouchesTheDriver) {
  FakeNode node;
  const Daemon daemon(node, {.settings = {{"collect.interval", "1h"}}});
  for (int i = 0; i < 50; ++i) ASSERT_EQ(daemon.Value("gputally_gpu_temperature_celsius"), 35);
  // The first report, and the one that follows it for the first GPM figures.
  EXPECT_LE(node.Calls(Function::kDeviceGetTemperature), 2);
}

TEST(Serving, OnlyTheChildLoadsTheDriver) {
  const FakeNode node;
  const Daemon daemon(node);
  const std::optional<pid_t> child = DriverChildOf(daemon.pid());
  ASSERT_TRUE(child);
  EXPECT_THAT(ProcFile(*child, "maps"), HasSubstr("libnvidia"));
  EXPECT_THAT(OpenFiles(*child), Contains(node.device_file()));
  EXPECT_THAT(ProcFile(daemon.pid(), "maps"), Not(HasSubstr("libnvidia")));
  EXPECT_THAT(OpenFiles(daemon.pid()), Not(Contains(node.device_file())));
  // It would keep the port taken for as long as it hangs.
  for (const std::string& file : OpenFiles(daemon.pid())) {
    if (file.starts_with("socket:")) {
      EXPECT_THAT(OpenFiles(*child), Not(Contains(file)));
    }
  }
}

TEST(Serving, ItDescribesItself) {
  const FakeNode node;
  const Daemon daemon(node);
  const Scrape page = daemon.Page();
  ASSERT_EQ(page.Value("gputally_build_info"), 1);
  EXPECT_THAT(RunCommand({.args = {Binary(), "--version"}}).out,
              HasSubstr(page.Find("gputally_build_info")[0].labels.at("version")));
  const double now = static_cast<double>(fake::Now()) / 1e6;
  EXPECT_NEAR(page.Value("process_start_time_seconds").value(), now, 600);
  EXPECT_GE(page.Value("process_cpu_seconds_total"), 0);
  for (const std::string name :
       {"resident_memory_bytes", "virtual_memory_bytes", "open_fds", "max_fds"}) {
    EXPECT_GT(page.Value("process_" + name), 0) << name;
  }
  for (const char* source : {"meminfo", "pci", "nvml", "cuda"}) {
    EXPECT_EQ(page.Value("gputally_source_up", {{"source", source}}), 1) << source;
    EXPECT_GT(page.Value("gputally_source_last_success_timestamp_seconds", {{"source", source}}),
              now - 600)
        << source;
  }
}

TEST(Serving, ATakenPortIsOneLineAndStatusOne) {
  const FakeNode node;
  const Daemon daemon(node);
  const FakeNode other;
  const std::string address = "127.0.0.1:" + std::to_string(daemon.port());
  const Outcome outcome =
      RunCommand(GputallyOn(other, {"serve"}, {.settings = {{"web.listen_address", address}}}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr(address));
  EXPECT_THAT(outcome.err, HasSubstr("in use"));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome;
}

TEST(Serving, ItNeedsNoPrivileges) {
  REQUIRE_ROOT();
  const FakeNode node;
  const Daemon daemon(node, {.uid = 65534});
  EXPECT_EQ(daemon.Value("gputally_gpu_up"), 1);
  EXPECT_EQ(daemon.Value("gputally_cuda_devices"), 1);
}

TEST(Serving, ItTellsSystemdThatItIsReadyAliveAndStopping) {
  FakeNode node;
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string path = node.files() / "notify";
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const UniqueFd systemd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  ASSERT_EQ(bind(systemd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  const auto hears = [&](std::string_view word) {
    return Eventually([&] {
      char message[512];
      for (ssize_t size = 0; (size = recv(systemd.get(), message, sizeof message, 0)) > 0;) {
        if (std::string_view(message, size).find(word) != std::string_view::npos) return true;
      }
      return false;
    });
  };

  // A sick driver is no reason for systemd to give up on the service.
  node.driver().Hang();
  DaemonOptions options = Impatient();
  options.env = {"NOTIFY_SOCKET=" + path, "WATCHDOG_USEC=1000000"};
  options.wait_until_ready = false;
  Daemon daemon(node, options);
  EXPECT_TRUE(hears("READY=1"));
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(hears("WATCHDOG=1"));
  kill(daemon.pid(), SIGTERM);
  EXPECT_TRUE(hears("STOPPING=1"));
  EXPECT_EQ(daemon.Stop(), 0);
}

TEST(Serving, PromtoolAcceptsThePageWithHostileNames) {
  REQUIRE_PROMETHEUS();
  FakeNode node({.gpus = 2});
  MakeHostile(node);
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually("gputally_owner_held_seconds_total", node.gpu(0), Gt(0)));
  const Outcome outcome = Promtool({"check", "metrics"}, HttpGet(daemon.port(), "/metrics").body);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(daemon.log(), Not(HasSubstr("\x1b")));
}

TEST(Serving, PrometheusStoresEverySeriesWithHostileNames) {
  REQUIRE_PROMETHEUS();
  FakeNode node({.gpus = 2});
  MakeHostile(node);
  node.gpu(0).SetBusy(0.25);
  const Daemon daemon(node);
  const Prometheus prometheus({.ports = {daemon.port()}, .interval = "1s"});
  const std::string ratio =
      std::string("rate(") + kBusySeconds + "[1m]) / rate(" + kObservedSeconds + "[1m])";
  ASSERT_TRUE(Eventually([&] { return prometheus.Value(ratio + " >= 0"); }))
      << prometheus.Targets();
  EXPECT_NEAR(prometheus.Value(ratio).value_or(0), 0.25, 0.02);

  const Scrape page = daemon.Page();
  const auto all = static_cast<double>(page.series().size());
  EXPECT_TRUE(Eventually(
      [&] { return prometheus.Value("count({__name__=~'gputally_.+|process_.+'})") == all; }));
  const std::vector<ScrapedSeries> stored =
      prometheus.Query("last_over_time(gputally_gpu_info{gpu='0'}[5m])");
  ASSERT_EQ(stored.size(), 1);
  EXPECT_EQ(stored[0].Label("name"),
            page.Find("gputally_gpu_info", {{"gpu", "0"}}).at(0).Label("name"));
  EXPECT_THAT(stored[0].Label("name"), HasSubstr("A\"}\\ 1"));
  for (const ScrapedSeries& series : page.series()) {
    EXPECT_FALSE(series.labels.contains("job") || series.labels.contains("instance")) << series;
    EXPECT_EQ(series.counter, series.name.ends_with("_total")) << series;
  }
}

}  // namespace
}  // namespace gputally
