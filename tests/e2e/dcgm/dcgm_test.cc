#include <fmt/core.h>
#include <sys/utsname.h>

#include <fstream>
#include <set>

#include "base/text.h"
#include "e2e/harness/daemon.h"
#include "support/prometheus.h"
#include "support/spelling.h"

namespace gputally {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Eq;
using testing::Gt;
using testing::IsEmpty;

constexpr char kTemperature[] = "DCGM_FI_DEV_GPU_TEMP";
constexpr char kTensor[] = "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE";
constexpr char kEngine[] = "DCGM_FI_PROF_GR_ENGINE_ACTIVE";
constexpr char kNvLink[] = "DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL";
constexpr char kXid[] = "DCGM_FI_DEV_XID_ERRORS";

DaemonOptions Compat(std::map<std::string, std::string> settings = {}) {
  settings["compat.dcgm"] = "true";
  return {.settings = std::move(settings), .env = {"NODE_NAME=node7"}};
}

// No two values are alike, so that a mix-up shows.
void PutToWork(FakeGpu& gpu) {
  gpu.Update([](Readings& readings) {
    readings.forced_utilization = 29;
    readings.memory_utilization = 57;
    readings.encoder = 58;
    readings.decoder = 7;
    readings.memory_used = 3 * kGiB + 900'000;
    readings.pcie_replays = 11;
    readings.remapped_correctable = 3;
    readings.remapped_uncorrectable = 2;
    readings.remap_failed = 1;
  });
  gpu.SetPower(312.5);
  gpu.SetActivity(nvml::kGpmGraphics, 90);
  gpu.SetActivity(nvml::kGpmTensor, 40);
  gpu.SetActivity(nvml::kGpmDram, 25);
  gpu.SetActivity(nvml::kGpmPcieTx, 100);
  gpu.SetActivity(nvml::kGpmPcieRx, 300);
}

void RaiseXid(const Daemon& daemon, FakeGpu& gpu, unsigned xid) {
  ASSERT_TRUE(Eventually([&] { return gpu.EventRegistrations() > 0; }));
  gpu.RaiseXid(xid);
  ASSERT_TRUE(daemon.Eventually(kXid, {{"UUID", gpu.uuid()}}, Eq(xid)));
}

void StartPod(FakeNode& node, int pid, char digit, const std::string& name, double busy = 0) {
  const std::string uid = std::string(8, digit) + "-2222-3333-4444-555555555555";
  const std::string id(64, digit);
  node.AddPod("ml", name, uid, "main", id);
  node.AddProcess({.pid = pid, .cgroup = fmt::format("0::/kubepods/burstable/pod{}/{}", uid, id)});
  node.gpu(0).AddProcess({.pid = pid, .busy = busy});
}

std::set<std::string> DcgmNames(const Scrape& page) {
  std::set<std::string> names;
  for (const ScrapedSeries& series : page.series()) {
    if (series.name.starts_with("DCGM_")) names.insert(series.name);
  }
  return names;
}

TEST(Dcgm, IsOffByDefault) {
  const FakeNode node;
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", {}, Eq(1)));
  EXPECT_THAT(DcgmNames(daemon.Page()), IsEmpty());
}

TEST(Dcgm, HasItsUnitsAndTypes) {
  FakeNode node;
  PutToWork(node.gpu(0));
  const Daemon daemon(node, Compat());
  for (const auto& [name, value] : std::map<std::string, double>{{"SM_CLOCK", 1425},
                                                                 {"MEM_CLOCK", 2593},
                                                                 {"MEMORY_TEMP", 42},
                                                                 {"GPU_TEMP", 35},
                                                                 {"POWER_USAGE", 312.5},
                                                                 {"PCIE_REPLAY_COUNTER", 11},
                                                                 {"GPU_UTIL", 29},
                                                                 {"MEM_COPY_UTIL", 57},
                                                                 {"ENC_UTIL", 58},
                                                                 {"DEC_UTIL", 7},
                                                                 {"FB_FREE", 78006},
                                                                 {"FB_USED", 3072},
                                                                 {"FB_RESERVED", 480},
                                                                 {"NVLINK_BANDWIDTH_TOTAL", 0},
                                                                 {"UNCORRECTABLE_REMAPPED_ROWS", 2},
                                                                 {"CORRECTABLE_REMAPPED_ROWS", 3},
                                                                 {"ROW_REMAP_FAILURE", 1}}) {
    EXPECT_TRUE(daemon.Eventually("DCGM_FI_DEV_" + name, {}, Eq(value)));
  }
  for (const auto& [name, value] : std::map<std::string, double>{{"GR_ENGINE_ACTIVE", 0.9},
                                                                 {"PIPE_TENSOR_ACTIVE", 0.4},
                                                                 {"DRAM_ACTIVE", 0.25},
                                                                 {"PCIE_TX_BYTES", 100 << 20},
                                                                 {"PCIE_RX_BYTES", 300 << 20}}) {
    EXPECT_TRUE(daemon.Eventually("DCGM_FI_PROF_" + name, {}, DoubleNear(value, value / 1000)));
  }
  const Scrape page = daemon.Page();
  EXPECT_NEAR(page.Sum("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"),
              page.Sum("gputally_gpu_energy_joules_total") * 1000, 1);
  std::set<std::string> counters;
  for (const std::string& name : DcgmNames(page)) {
    if (page.Find(name).front().counter) counters.insert(name);
  }
  EXPECT_THAT(counters,
              ElementsAre("DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS", kNvLink,
                          "DCGM_FI_DEV_PCIE_REPLAY_COUNTER", "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION",
                          "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS"));
}

TEST(Dcgm, HasItsLabels) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node, Compat());
  ASSERT_TRUE(daemon.Eventually(kTemperature, {{"gpu", "1"}}, Eq(35)));
  EXPECT_EQ(daemon.Page().Find(kTemperature, {{"gpu", "1"}}).front().labels,
            (LabelSet{{"gpu", "1"},
                      {"UUID", node.gpu(1).uuid()},
                      {"pci_bus_id", "00000000:1C:00.0"},
                      {"device", "nvidia1"},
                      {"modelName", "NVIDIA H100 80GB HBM3"},
                      {"Hostname", "node7"},
                      {"hostname", "node7"},
                      {"DCGM_FI_DRIVER_VERSION", "580.178.04"}}));
}

TEST(Dcgm, OneScrapeWithoutADaemonHasThemUnderTheMachinesName) {
  const FakeNode node;
  const Outcome outcome = RunCommand(
      GputallyOn(node, {"metrics"}, {.settings = {{"compat.dcgm", "true"}}, .env = {"NODE_NAME"}}));
  ASSERT_EQ(outcome.status, 0) << outcome;
  utsname system{};
  ASSERT_EQ(uname(&system), 0);
  EXPECT_EQ(Scrape(outcome.out).Value(kTemperature, {{"hostname", system.nodename}}), 35);
}

// At an interval of 100 ms, every other report is too soon for a new GPM sample.
TEST(Dcgm, ActivityIsSteadyThroughShortReportsAndFollowsTheLoad) {
  FakeNode node;
  PutToWork(node.gpu(0));
  const Daemon daemon(node, Compat());
  ASSERT_TRUE(daemon.Eventually(kTensor, {}, DoubleNear(0.4, 0.001)));
  const double until = daemon.Page().Sum("gputally_gpu_profiled_seconds_total") + 1.5;
  EXPECT_TRUE(daemon.Eventually([&](const Scrape& page) {
    EXPECT_NEAR(page.Value(kTensor).value_or(-1), 0.4, 0.001);
    return page.Sum("gputally_gpu_profiled_seconds_total") > until;
  }));
  node.gpu(0).SetActivity(nvml::kGpmTensor, 0);
  EXPECT_TRUE(daemon.Eventually(kTensor, {}, Eq(0)));
  node.gpu(0).SetActivity(nvml::kGpmTensor, 103);
  EXPECT_TRUE(daemon.Eventually(kTensor, {}, Eq(1)));
}

TEST(Dcgm, NvLinkBandwidthIsARate) {
  FakeNode node;
  const Daemon daemon(node, Compat());
  ASSERT_TRUE(daemon.Eventually(kNvLink, {}, Eq(0)));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_TRUE(daemon.Eventually([&](const Scrape& page) {
    const auto microseconds =
        (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
    node.gpu(0).Update([&](Readings& readings) {
      readings.links[0].transmitted_kib = 2 * microseconds;
      readings.links[1].received_kib = 3 * microseconds;
    });
    return std::abs(page.Sum(kNvLink) - 5000) < 500;
  }));
  EXPECT_TRUE(daemon.Eventually(kNvLink, {}, Eq(0)));
}

TEST(Dcgm, BeforeHopperTheOnlyProfSeriesComesFromBusyTime) {
  FakeNode node;
  node.gpu(0).Set(&Readings::gpm_supported, false);
  node.gpu(0).SetBusy(0.6);
  const Daemon daemon(node, Compat());
  ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.5));
  EXPECT_TRUE(daemon.Eventually(kEngine, {}, DoubleNear(0.6, 0.01)));
  std::set<std::string> names = DcgmNames(daemon.Page());
  names.erase(kEngine);
  EXPECT_THAT(names, testing::AllOf(testing::Contains(kTemperature),
                                    testing::Each(testing::StartsWith("DCGM_FI_DEV_"))));
}

TEST(Dcgm, ALostGpuKeepsOnlyItsCountersAndItsLastXid) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  PutToWork(gpu);
  const Daemon daemon(node, Compat());
  ASSERT_TRUE(daemon.Eventually(kTensor, {}, Gt(0)));
  EXPECT_FALSE(daemon.Page().Has(kXid));
  RaiseXid(daemon, gpu, 79);
  RaiseXid(daemon, gpu, 31);
  gpu.Fail(nvml::kGpuIsLost);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", gpu, Eq(0)));

  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Value(kXid, {{"err_code", "31"},
                              {"err_msg", "a kernel touched memory that is not mapped"}}),
            31);
  for (const std::string& name : DcgmNames(page)) {
    EXPECT_TRUE(name == kXid || (page.Find(name).front().counter && name != kNvLink)) << name;
  }
  gpu.Heal();
  EXPECT_TRUE(daemon.Eventually(kTensor, {}, DoubleNear(0.4, 0.001)));
}

TEST(Dcgm, MigInstancesStandInForTheirBoard) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.AddInstance(1, "3g.40gb", 40 * kGiB);
  gpu.AddInstance(9, "1g.10gb", 10 * kGiB);
  gpu.SetActivity(nvml::kGpmTensor, 60, 9);
  node.AddProcess({.pid = 100, .cgroup = InJob(502)});
  gpu.AddProcess({.pid = 100, .memory = 2 * kGiB, .instance = 9});
  const Daemon daemon(node, Compat());

  const Where small = {{"GPU_I_ID", "9"}, {"GPU_I_PROFILE", "1g.10gb"}, {"hpc_job", "502"}};
  const Where large = {{"GPU_I_ID", "1"}, {"UUID", gpu.uuid()}, {"hpc_job", ""}};
  EXPECT_TRUE(daemon.Eventually(kTensor, small, DoubleNear(0.6, 0.001)));
  EXPECT_TRUE(daemon.Eventually(kTensor, large, Eq(0)));
  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Value("DCGM_FI_DEV_FB_USED", small), 2048);
  EXPECT_EQ(page.Value("DCGM_FI_DEV_FB_USED", large), 0);
  EXPECT_EQ(page.Value(kTemperature, small), 35);
  EXPECT_EQ(page.Value(kTemperature, large), 35);
  EXPECT_FALSE(page.Has(kTemperature, {{"GPU_I_ID", ""}}));
  EXPECT_FALSE(page.Has("DCGM_FI_DEV_GPU_UTIL"));
}

TEST(Dcgm, ASharedGpuNamesEachPod) {
  FakeNode node;
  const Daemon daemon(node, Compat());
  StartPod(node, 100, 'a', "train");
  const Where train = {{"namespace", "ml"}, {"pod", "train"}, {"container", "main"}};
  ASSERT_TRUE(daemon.Eventually(kTemperature, train, Eq(35)));
  StartPod(node, 101, 'b', "infer");
  ASSERT_TRUE(daemon.Eventually("gputally_owner_processes", {{"pod", "infer"}}, Eq(1)));
  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Find(kTemperature).size(), 2);
  EXPECT_TRUE(page.Has(kTemperature, {{"pod", "infer"}}));
  EXPECT_TRUE(page.Has(kTemperature, train));

  node.EndProcess(100);
  EXPECT_TRUE(daemon.Eventually(kTemperature, {{"pod", "infer"}}, Eq(35)));
  node.EndProcess(101);
  EXPECT_TRUE(daemon.Eventually(kTemperature, {{"pod", ""}, {"container", ""}}, Eq(35)));
}

TEST(Dcgm, PodsThatShareAGpuEachGetTheirOwnLoad) {
  for (const bool gpm : {true, false}) {
    FakeNode node;
    FakeGpu& gpu = node.gpu(0);
    gpu.Set(&Readings::gpm_supported, gpm);
    StartPod(node, 100, 'a', "idle");
    const Daemon daemon(node, Compat({{"collect.interval", "1s"}}));
    const Where idle = {{"pod", "idle"}};
    const Where train = {{"pod", "train"}};
    ASSERT_TRUE(daemon.Eventually(kTemperature, idle, Eq(35)));
    StartPod(node, 101, 'b', "train", 0.8);
    gpu.SetBusy(0.8);
    gpu.SetActivity(nvml::kGpmGraphics, 80);
    gpu.SetActivity(nvml::kGpmTensor, 40);

    EXPECT_TRUE(daemon.Eventually(kEngine, train, DoubleNear(0.8, 0.02)));
    EXPECT_TRUE(daemon.Eventually("DCGM_FI_DEV_GPU_UTIL", train, DoubleNear(80, 2)));
    const Scrape page = daemon.Page();
    EXPECT_EQ(page.Value(kEngine, idle), 0);
    EXPECT_EQ(page.Value("DCGM_FI_DEV_GPU_UTIL", idle), 0);
    EXPECT_EQ(page.Value("DCGM_FI_DEV_FB_USED", idle), 1024);
    EXPECT_EQ(page.Sum(kTensor, idle), 0);
    EXPECT_NEAR(page.Sum(kTensor, train), gpm ? 0.4 : 0, 0.01);
  }
}

TEST(Dcgm, AnAllocatedPodIsNamedWithNoProcessAndWithNoListOfProcesses) {
  FakeNode node;
  node.files().Write("jobs/0", "namespace=nlp pod=chat-0 container=main\n");
  const Daemon daemon(node, Compat({{"owners.job_map_dir", node.files() / "jobs"}}));
  const Where chat = {{"namespace", "nlp"}, {"pod", "chat-0"}, {"container", "main"}};
  EXPECT_TRUE(daemon.Eventually("DCGM_FI_DEV_GPU_UTIL", chat, Eq(0)));
  node.gpu(0).Inject(Function::kDeviceGetComputeRunningProcesses_v3,
                     Fault::Error(nvml::kNoPermission));
  ASSERT_TRUE(daemon.EventuallyAbsent("gputally_gpu_processes"));
  EXPECT_EQ(daemon.Value(kTemperature, chat), 35);
}

TEST(Dcgm, EachMappedJobGetsACopy) {
  const FakeNode node({.gpus = 2});
  node.files().Write("jobs/1", "501\n502\n");
  const Daemon daemon(node, Compat({{"owners.job_map_dir", node.files() / "jobs"}}));
  for (const char* job : {"501", "502"}) {
    EXPECT_TRUE(daemon.Eventually(kTemperature, {{"gpu", "1"}, {"hpc_job", job}}, Eq(35)));
  }
  EXPECT_TRUE(daemon.Eventually(kTemperature, {{"gpu", "0"}, {"hpc_job", ""}}, Eq(35)));
  EXPECT_EQ(daemon.Page().Find(kTemperature).size(), 3);
}

std::vector<std::string> LinesOf(const std::string& page) {
  std::ifstream file(GPUTALLY_SOURCE_DIR "/docs/" + page);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

// The rows "| `DCGM_NAME` | `expression` |" of the guide's first table.
std::map<std::string, std::string> Translations() {
  std::map<std::string, std::string> rows;
  for (const std::string& line : LinesOf("migrating.md")) {
    if (!rows.empty() && line.empty()) break;
    if (!line.starts_with("| `DCGM_")) continue;
    const std::vector<std::string_view> parts = Split(line, "`");
    rows.emplace(parts.at(1), parts.at(3));
  }
  return rows;
}

TEST(MigrationGuide, NamesOnlyMetricsThatExist) {
  const std::string reference = RunCommand({{Binary(), "reference", "metrics"}}).out;
  int names = 0;
  for (const std::string& line : LinesOf("migrating.md")) {
    for (const std::string_view word : Split(line, " `(){}[],|")) {
      if (!word.starts_with("gputally_")) continue;
      EXPECT_NE(reference.find(fmt::format("| `{}` |", word)), std::string::npos) << word;
      ++names;
    }
  }
  EXPECT_GT(names, 0);

  std::set<std::string> exported;
  for (const std::string_view line : Split(reference, "\n")) {
    if (line.starts_with("| `DCGM_")) exported.emplace(Split(line, "`").at(1));
  }
  std::set<std::string> translated;
  for (const auto& [name, expression] : Translations()) translated.insert(name);
  EXPECT_EQ(translated, exported);
}

TEST(MigrationGuide, EachExpressionGivesTheSameValueInPrometheus) {
  REQUIRE_PROMETHEUS();
  FakeNode node;
  PutToWork(node.gpu(0));
  const Daemon daemon(node, Compat());
  RaiseXid(daemon, node.gpu(0), 31);
  const Prometheus prometheus({.ports = {daemon.port()}});
  ASSERT_FALSE(Translations().empty());
  for (auto [name, expression] : Translations()) {
    // A minute is longer than this test.
    for (size_t at = 0; (at = expression.find("[1m]")) != std::string::npos;) {
      expression.replace(at, 4, "[5s]");
    }
    // The code is a label of ours.
    const std::string query =
        name == kXid ? fmt::format("({}) and on () {}", expression, name)
                     : fmt::format("abs(sum({0}) - sum({1})) <= 0.05 * sum({1})", expression, name);
    std::vector<ScrapedSeries> result;
    ASSERT_TRUE(Eventually([&] { return !(result = prometheus.Query(query)).empty(); })) << query;
    if (name == kXid) {
      EXPECT_EQ(result.front().Label("xid"), "31");
    }
  }
}

}  // namespace
}  // namespace gputally
