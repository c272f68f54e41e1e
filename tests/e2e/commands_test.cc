// The commands that need no daemon.

#include <nlohmann/json.hpp>

#include "e2e/harness/checks.h"

namespace gputally {
namespace {

using testing::HasSubstr;
using testing::Not;

Outcome Gputally(std::vector<std::string> args) {
  args.insert(args.begin(), Binary());
  return RunCommand({.args = args});
}

TEST(MetricsCommand, PrintsOneCompleteScrape) {
  FakeNode node({.gpus = 2});
  node.gpu(1).SetTemperature(71);
  const Outcome outcome = RunCommand(GputallyOn(node, {"metrics"}));
  ASSERT_EQ(outcome.status, 0) << outcome;
  const Scrape page(outcome.out);
  EXPECT_EQ(page.Value("gputally_gpu_temperature_celsius", Where(node.gpu(1))), 71);
  EXPECT_EQ(page.Find("gputally_cuda_multiprocessors").size(), 2);
  EXPECT_EQ(page.Value("gputally_host_memory_physical_bytes"), FakeNode::kPhysicalMemory);
}

TEST(MetricsCommand, LeavesARunningDaemonAlone) {
  const FakeNode node;
  const Daemon daemon(node);
  const DaemonOptions same{
      .settings = {{"web.listen_address", "127.0.0.1:" + std::to_string(daemon.port())}}};
  EXPECT_EQ(RunCommand(GputallyOn(node, {"metrics"}, same)).status, 0);
  EXPECT_EQ(daemon.Run({"next"}).status, 0);
}

TEST(MetricsCommand, WithoutGpusSaysWhyInOneLine) {
  FakeNode node({.gpus = 0});
  node.RemoveLibrary();
  const Outcome outcome = RunCommand(GputallyOn(node, {"metrics"}));
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(Scrape(outcome.out).Value("gputally_driver_status", {{"status", "no_library"}}), 1);
  EXPECT_THAT(outcome.err, HasSubstr("libnvidia-ml.so.1"));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
}

TEST(MetricsCommand, EndsThoughTheDriverHangs) {
  FakeNode node;
  node.driver().Inject(Function::kEvery, Fault::HangForGood());
  const Outcome outcome = RunCommand(GputallyOn(node, {"metrics"}, Impatient()));
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(Scrape(outcome.out).Value("gputally_driver_status", {{"status", "hung"}}), 1);
}

TEST(DevicesCommand, ListsGpusAndHostMemoryInReadableSizes) {
  FakeNode node({.gpus = 2});
  node.gpu(0).SetText(&Readings::name, "Odd\x1b[2J");
  const Outcome outcome = RunCommand(GputallyOn(node, {"devices"}));
  ASSERT_EQ(outcome.status, 0) << outcome;
  for (const FakeGpu& gpu : node.gpus()) EXPECT_THAT(outcome.out, HasSubstr(gpu.uuid()));
  for (const char* text : {"NVIDIA H100 80GB HBM3", "79.2 GiB", "48 KiB", "512 GiB", "132"}) {
    EXPECT_THAT(outcome.out, HasSubstr(text));
  }
  EXPECT_THAT(outcome.out, Not(HasSubstr("\x1b")));
}

TEST(DevicesCommand, JsonHasExactNumbersOnTheRightGpu) {
  FakeNode node({.gpus = 2});
  node.gpu(0).SetText(&Readings::name, "\"\xff\n");
  node.SetCudaOrder({1, 0});
  const Outcome outcome = RunCommand(GputallyOn(node, {"devices", "--json"}));
  ASSERT_EQ(outcome.status, 0) << outcome;
  const nlohmann::json gpus = nlohmann::json::parse(outcome.out).at("gpus");
  ASSERT_EQ(gpus.size(), 2);
  EXPECT_EQ(gpus[1].at("uuid"), node.gpu(1).uuid());
  EXPECT_THAT(gpus[1].dump(), HasSubstr("65537"));
  EXPECT_THAT(gpus[1].dump(), HasSubstr("85017493504"));
  EXPECT_THAT(outcome.out, HasSubstr(std::to_string(FakeNode::kPhysicalMemory)));
}

TEST(CheckConfigCommand, PrintsTheSettingsInEffect) {
  const TempDir directory;
  const Outcome outcome =
      Gputally({"check-config", directory.Write("a.yaml", "memory:\n  fraction: 80%\n")});
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("fraction: 0.8"));
  EXPECT_THAT(outcome.out, HasSubstr("interval: 5s"));
}

TEST(CheckConfigCommand, NamesFileLineAndKeyAsServeDoes) {
  const FakeNode node;
  const Outcome served =
      RunCommand(GputallyOn(node, {"serve"}, {.config = "memory:\n  fraction: 80\n"}));
  const Outcome checked = Gputally({"check-config", node.files() / "gputally.yaml"});
  for (const Outcome& outcome : {served, checked}) {
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("gputally.yaml:2: memory.fraction"));
    EXPECT_THAT(outcome.err, HasSubstr("80%"));
  }
  EXPECT_EQ(Gputally({"check-config", node.files() / "absent.yaml"}).status, 2);
}

TEST(CommandLine, AWrongCallIsStatusTwo) {
  const FakeNode node;
  for (const char* word : {"serv", "--no-such-flag", "--memory.fraction=2"}) {
    const Outcome outcome = RunCommand(GputallyOn(node, {word}));
    EXPECT_EQ(outcome.status, 2) << word;
    EXPECT_NE(outcome.err, "") << word;
  }
}

}  // namespace
}  // namespace gputally
