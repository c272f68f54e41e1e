// The page for nodes that the daemon cannot be put in quickly: a quarter of an hour of history, or
// any text in any place.

#include "overview/page.h"

#include <fmt/core.h>

#include <atomic>
#include <cmath>

#include "base/version.h"
#include "e2e/browser/driver/browser.h"
#include "http/server.h"
#include "overview/html.h"

namespace gputally {
namespace {

using enum Reading;
using std::chrono::minutes;
using std::chrono::seconds;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr double kGiB = 1 << 30;
constexpr seconds kInterval(5);

Node EmptyNode(const std::string& name = "demo-node", std::vector<Pool> pools = {}) {
  LedgerOptions owners{.retain = minutes(5), .max_series = 1000};
  for (const OwnerLabel& label : kOwnerLabels) owners.labels.emplace_back(label.name);
  Node node({.host = {name, Version(), 0.8}, .owners = owners, .pools = std::move(pools)});
  node.Advance(Time() + std::chrono::hours(1));
  node.host().SetMemory(1024 * kGiB, 410 * kGiB);
  node.Apply({.status = DriverStatus::kOk, .version = "580.178.04", .cuda_version = "13.0"});
  return node;
}

void SetCuda(Node& node, const CudaReport& report) {
  node.ChangeDevices([&](Devices& devices) { devices.SetCuda(report, {}); });
}

GpuProcess Holding(Owner owner, double gibibytes, int instance = kWholeGpu) {
  return {.instance = instance,
          .memory = gibibytes * kGiB,
          .identity = {.owner = std::move(owner)},
          .activity = gibibytes / 100};
}

// Of the interval that ends at node.now().
GpuReport Report(const Node& node, int index, double load, std::vector<GpuProcess> processes = {}) {
  GpuReport report{
      .identity = {.index = index,
                   .uuid = fmt::format("GPU-00000000-0000-4000-8000-{:012}", index),
                   .name = "Simulated GPU 80GB",
                   .pci_bus_id = fmt::format("00000000:{:02X}:00.0", 0x1A + 2 * index)}};
  Slice slice{
      .start = node.now() - kInterval, .end = node.now(), .busy = load * Seconds(kInterval)};
  double used = 0;
  for (size_t i = 0; i < processes.size(); ++i) {
    slice.holders.push_back(i);
    slice.candidates.push_back(i);
    used += *processes[i].memory;
  }
  for (const auto& [reading, value] : {std::pair(kObserved, Seconds(kInterval)),
                                       {kBusy, slice.busy},
                                       {kMemoryTotal, 80 * kGiB},
                                       {kMemoryUsed, used},
                                       {kProcesses, processes.size()},
                                       {kTemperature, 33 + index + 38 * load},
                                       {kPower, 70 + index + 590 * load},
                                       {kPowerLimit, 700}}) {
    report.readings[reading] = value;
  }
  report.usage = {std::move(processes), {slice}};
  return report;
}

GpuReport MigBoard(GpuReport report, const std::vector<std::pair<int, std::string>>& profiles) {
  report.readings[kMigEnabled] = 1;
  report.readings[kBusy] = report.readings[kObserved] = std::nullopt;
  report.instances.emplace();
  for (const auto& [id, profile] : profiles) {
    MigReport& instance = (*report.instances)[id] = {fmt::format("MIG-{}", id), profile};
    instance.readings[kMemoryTotal] = 40 * kGiB;
    instance.readings[kMemoryUsed] = 0;
    for (const GpuProcess& process : report.usage.processes) {
      if (process.instance == id) instance.readings[kMemoryUsed] = process.memory;
    }
  }
  return report;
}

// Eight GPUs, each with a story of its own.
Node SimulatedNode() {
  Node node = EmptyNode();
  const Owner trainer{.user = "demo-1", .slurm_job = "4107"};
  const Owner server{.user = "demo-2", .k8s_namespace = "serve", .pod = "chat-0"};
  const Owner notebook{.user = "demo-3", .unit = "jupyter.service"};
  const Owner student{.user = "demo-4"};
  for (int step = 0; step <= 180; ++step) {
    node.Advance(node.now() + kInterval);
    const double noise = std::fmod(step * step * 0.618, 1);
    const double training = step % 45 < 41 ? 0.93 + 0.06 * noise : 0.1;
    const double serving = 0.4 + 0.2 * std::sin(step / 17.0) + 0.12 * noise;
    const auto apply = [&](const GpuReport& report) { node.Apply(report, {node.now()}); };
    apply(Report(node, 0, training, {Holding(trainer, 71.5)}));
    apply(Report(node, 1, serving, {Holding(server, 58)}));
    apply(Report(node, 2, step > 12 && step < 40 ? 0.7 + 0.1 * noise : 0, {Holding(notebook, 33)}));
    if (step <= 130) apply(Report(node, 3, 0.85 + 0.05 * noise, {Holding(trainer, 64)}));
    apply(step < 70 ? Report(node, 4, 0)
                    : Report(node, 4, 0.72 + 0.1 * noise, {Holding(student, 24.5)}));
    apply(Report(node, 5, step % 30 < 18 ? 0.8 + 0.1 * noise : 0.3 + 0.05 * noise,
                 {Holding({.user = "demo-5", .slurm_job = "4112"}, 40),
                  Holding({.user = "demo-6", .slurm_job = "4113"}, 17.5)}));
    apply(MigBoard(Report(node, 6, 0, {Holding({.user = "demo-7"}, 21, 1)}),
                   {{1, "3g.40gb"}, {2, "3g.40gb"}}));
    apply(step < 55 ? Report(node, 7, 0.6 + 0.1 * noise, {Holding(student, 9)})
                    : Report(node, 7, 0));
    if (step == 70) {
      node.scheduler().RestoreLease({.owner = student,
                                     .gpus = {node.devices().gpus()[4].identity.uuid},
                                     .exclusive = true,
                                     .start = node.now()},
                                    node.now());
    }
  }
  node.ChangeDevices([](Devices& devices) {
    devices.CountXid(devices.gpus()[3].identity.uuid, 79, {});
    devices.MarkDown(devices.gpus()[3].identity.uuid);
  });
  CudaReport cuda;
  for (const Gpu& gpu : node.devices().gpus()) {
    // In the order of CudaProperty.
    constexpr double kValues[] = {
        9,    0,  80 * kGiB,  49152,    65536,   32,     2147483647, 1024, 1024,
        1024, 64, 2147483647, 65535,    65535,   1.98e9, 65536,      512,  1,
        132,  0,  1,          52428800, 2.619e9, 640,    2048};
    CudaDevice device{gpu.identity.uuid, gpu.identity.name};
    for (size_t i = 0; i < std::size(kValues); ++i) {
      device.properties[static_cast<CudaProperty>(i)] = kValues[i];
    }
    cuda.devices.push_back(std::move(device));
  }
  SetCuda(node, cuda);
  return node;
}

std::string Rendered(const Node& node, const History& history = {}) {
  return RenderOverview(node, history, WallTime());
}

Response Page(int status, std::string html) {
  return {status, MakePage(std::move(html), OverviewStyle(), OverviewScript())};
}

// Serves a node's page on loopback, and opens it.
class ShownPage : public Browser {
 public:
  explicit ShownPage(const Node& node, const History& history = {})
      : server_({.listen_address = "127.0.0.1:0"},
                [page = Page(200, Rendered(node, history))](const HttpRequest&) { return page; }) {
    Open(server_.url() + "/");
  }

 private:
  HttpServer server_;
};

TEST(Html, EscapesTextAndKeepsMarkup) {
  const Html inner("<i>{}</i>", "<'&\">\n\xFF{}");
  EXPECT_EQ(Html("<b>{} {:.1f}</b>", inner, 2.0).text(),
            R"(<b><i>&#60;&#39;&#38;&#34;&#62;\x0a\xff{}</i> 2.0</b>)");
}

TEST(Overview, TellsEachGpusStoryInLightAndDark) {
  REQUIRE_CHROMIUM();
  ShownPage page(SimulatedNode());
  EXPECT_THAT(page.Texts("#glance .pair"), ElementsAre("Free: GPU 7 7 of 8 healthy"));
  EXPECT_THAT(page.Texts(".chip"),
              ElementsAre("0 In use demo-1", "1 In use serve", "2 Held idle demo-3", "3 Hung",
                          "4 In use demo-4", "5 In use demo-5 +1", "6 In use demo-7", "7 Free"));
  EXPECT_THAT(page.Texts(".tile > b"), ElementsAre("36%", "1", "1", "614 GiB"));
  EXPECT_THAT(page.Texts(".gpus .note"),
              ElementsAre("Held but idle for 11m", "A call to it has not come back.",
                          "xid Code 79: the GPU can no longer be reached over PCIe."));
  EXPECT_THAT(page.Texts(".gpus li.dim"), ElementsAre("Nobody holds it"));
  // An age, and not a sharer's part of the held time.
  EXPECT_THAT(page.Texts("#gpu-5 .owner small"), testing::Each(HasSubstr("here for 15m")));
  EXPECT_THAT(page.Texts(".lease"), ElementsAre("Exclusive lease: demo-4 granted 9m ago"));
  page.ExpectInertAndNarrow();

  const std::string brightness = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]";
  EXPECT_GT(std::stoi(page.Evaluate(brightness)), 200);
  page.SetScreen({.dark = true});
  EXPECT_LT(std::stoi(page.Evaluate(brightness)), 50);
}

TEST(Overview, PlotsAGapAsAGapAndIdleTimeAsZero) {
  REQUIRE_CHROMIUM();
  Node node = EmptyNode();
  // Five minutes each: busy, not observed, idle.
  for (int step = 0; step < 180; ++step) {
    node.Advance(node.now() + kInterval);
    if (step / 60 != 1) node.Apply(Report(node, 0, step < 60 ? 0.75 : 0), {node.now()});
  }
  ShownPage page(node);
  EXPECT_EQ(page.Evaluate("[...document.querySelectorAll('.line')].map(e => e.getBBox())"
                          ".map(box => `${box.x}+${box.width} at ${100 - box.y}%`)"),
            "0+300 at 75%,600+300 at 0%");
  EXPECT_THAT(page.Texts(".gpus .axis"), ElementsAre("15m ago now"));
}

TEST(Overview, EveryNameStaysText) {
  REQUIRE_CHROMIUM();
  const std::string text = kHostileText + std::string(200, 'W');
  const Owner owner{text, text, text, text, text, text};
  Node node = EmptyNode(text);
  node.Apply({.status = DriverStatus::kOk, .version = text, .cuda_version = text});
  GpuReport report = Report(node, 0, 0, {Holding(owner, 1)});
  report.identity = {.uuid = "GPU-" + text, .name = text, .pci_bus_id = text};
  node.Apply(report, {node.now()});
  node.Apply(MigBoard(Report(node, 1, 0), {{1, text}}), {node.now()});
  node.scheduler().RestoreLease({.owner = owner, .gpus = {"GPU-" + text}, .start = node.now()},
                                node.now());
  SetCuda(node, {.devices = {{.uuid = "GPU-" + text, .name = text}}, .error = text});

  const auto count =
      fmt::format("document.body.innerText.split(String.raw`{}`).length - 1", kHostileTextShown);
  {
    ShownPage page(node);
    // The header, the GPU's chip, its identity, its owner, its lease, the MIG profile and CUDA.
    EXPECT_EQ(std::stoi(page.Evaluate(count)), 3 + 1 + 3 + 6 + 6 + 1 + 2);
    page.ExpectInertAndNarrow();
  }
  node.Apply({.status = DriverStatus::kError, .detail = text});
  ShownPage page(node);
  EXPECT_THAT(page.Texts(".banner small"), Contains(HasSubstr(kHostileTextShown)));
  page.ExpectInertAndNarrow();
}

TEST(Overview, ComesBackByItselfAfterAStall) {
  REQUIRE_CHROMIUM();
  std::atomic<bool> stalled = true;
  const HttpServer server({.listen_address = "127.0.0.1:0"}, [&](const HttpRequest&) {
    return stalled.exchange(false) ? Page(503, RenderOverviewUnavailable())
                                   : Page(200, Rendered(EmptyNode()));
  });
  Browser browser;
  browser.Open(server.url() + "/");
  EXPECT_THAT(browser.Texts("h1"), ElementsAre("demo-node"));
}

TEST(Overview, EveryNameFromThePastAndInTheQueueStaysText) {
  REQUIRE_CHROMIUM();
  const std::string text = kHostileText + std::string(200, 'W');
  const Owner owner{.user = text, .pod = text};
  Node node = EmptyNode("demo-node", {Pool::OfAllGpus(text)});
  node.Apply(Report(node, 0, 1, {Holding(owner, 1)}), {node.now()});
  node.scheduler().Apply({.ticket = 1, .pool = text, .job = {.exclusive = true}, .wait = true},
                         node.now());
  node.scheduler().Identify(1, {owner, {{.pid = 5}}});
  node.scheduler().Decide(node.devices(), {}, node.now());
  const std::vector<UsageSummary::Row> rows = {{text, "", {3600}}, {"ada", text, {3600}}};
  ShownPage page(node, {.usage = UsageSummary{rows, {{"2026-12-25", rows}}},
                        .jobs = {{{.owner = owner}, {{"GPU", "NAME"}, {"0", text}}, {text}}},
                        .events = {{{.kind = text, .text = text, .owners = {owner}}}},
                        .usage_failure = text});
  page.Evaluate("document.querySelector('details').open = true");
  for (const char* place : {".chip small", "#queue b", "#queue li > bdi", "#usage .note",
                            "#usage th > bdi", "#usage .tag", "#jobs summary", "#jobs td",
                            "#jobs details > p", "#events li", "#events small", "#pools h3"}) {
    EXPECT_THAT(page.Texts(place), Contains(HasSubstr(kHostileTextShown))) << place;
  }
  EXPECT_THAT(page.Evaluate("document.querySelector('rect title').textContent"),
              HasSubstr(kHostileTextShown));
  page.ExpectInertAndNarrow();
}

TEST(Overview, ListsEveryOwnerOfACrowdedGpuWithTheLargestFirst) {
  Node node = EmptyNode();
  std::vector<GpuProcess> processes;
  for (int i = 1; i <= 100; ++i) processes.push_back(Holding({fmt::format("u{}", i)}, i / 100.0));
  node.Apply(Report(node, 0, 1, processes), {node.now()});
  const std::string page = Rendered(node);
  size_t at = page.find("100 owners");
  for (int i = 100; i >= 1; --i) at = page.find(fmt::format(">u{}<", i), at);
  EXPECT_NE(at, std::string::npos);
}

TEST(Overview, EachXidNamesThoseWhomItStruck) {
  Node node = EmptyNode();
  for (const int xid : {48, 119}) {
    node.Advance(node.now() + kInterval);
    const Moment now{node.now(), WallTime(seconds(xid))};
    node.Apply(Report(node, 0, 1, {Holding({fmt::format("u{}", xid)}, 1)}), now);
    node.ChangeDevices(
        [&](Devices& devices) { devices.CountXid(devices.gpus()[0].identity.uuid, xid, now); });
    node.Review(now);
  }
  EXPECT_THAT(Rendered(node),
              testing::ContainsRegex("xid 48</b>[^\n]*>u48<.*xid 119</b>[^\n]*>u119<"));
}

TEST(Overview, ACheckpointIsNotCalledIdle) {
  Node node = EmptyNode();
  const auto run = [&](int steps, double load) {
    while (steps-- > 0) {
      node.Advance(node.now() + kInterval);
      node.Apply(Report(node, 0, load, {Holding({"ada"}, 1)}), {node.now()});
    }
    return Rendered(node);
  };
  run(20, 1);
  EXPECT_THAT(run(3, 0), Not(HasSubstr("Held but idle")));
  EXPECT_THAT(run(10, 0), HasSubstr("Held but idle for 1m"));
}

TEST(Overview, WarnsOfHostMemoryOverItsBudgetAndOfAMissingGpu) {
  Node node = EmptyNode();
  EXPECT_THAT(Rendered(node), Not(HasSubstr("over budget")));
  node.host().SetCgroupLimit(500 * kGiB, /*used=*/450 * kGiB);
  node.ChangeDevices([](Devices& devices) {
    devices.SetPciBus(PciGpus{{"1", "2", "3", "4", "5", "6", "7", "8"}}, {});
  });
  node.Apply({.status = DriverStatus::kOk, .gpus = 7});
  EXPECT_THAT(Rendered(node), AllOf(HasSubstr("over budget"), HasSubstr("Budget 400 GiB"),
                                    HasSubstr("lists 7 of the 8 GPUs")));
}

}  // namespace
}  // namespace gputally
