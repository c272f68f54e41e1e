#include <fmt/format.h>
#include <gmock/gmock.h>
#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <regex>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "e2e/harness/daemon.h"
#include "monitoring/plant.h"
#include "support/prometheus.h"

namespace gputally {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kAlerts = GPUTALLY_SOURCE_DIR "/packaging/prometheus/alerts.yml";

std::vector<std::string> PromtoolTests() {
  std::vector<std::string> files;
  for (const auto& entry :
       std::filesystem::directory_iterator(GPUTALLY_SOURCE_DIR "/tests/monitoring/rules")) {
    files.push_back(entry.path());
  }
  return files;
}

std::vector<std::string> AlertNames() {
  std::vector<std::string> names;
  for (const auto& group : YAML::LoadFile(kAlerts)["groups"]) {
    for (const auto& rule : group["rules"]) names.push_back(rule["alert"].as<std::string>());
  }
  return names;
}

TEST(RuleFiles, PassTheirPromtoolTests) {
  REQUIRE_PROMETHEUS();
  for (const std::string& file : PromtoolTests()) {
    const Outcome outcome = Promtool({"test", "rules", file});
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
}

TEST(RuleFiles, LoadWithTheExampleConfiguration) {
  REQUIRE_PROMETHEUS();
  const Outcome outcome = Promtool({"check", "config", "--lint-fatal",
                                    GPUTALLY_SOURCE_DIR "/packaging/prometheus/prometheus.yml"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("2 rule files found"));
}

TEST(RuleFiles, EachAlertHasARunbookAndIsTestedFiringAndSilent) {
  std::set<std::string> firing;
  std::set<std::string> silent;
  for (const std::string& file : PromtoolTests()) {
    for (const auto& test : YAML::LoadFile(file)["tests"]) {
      for (const auto& check : test["alert_rule_test"]) {
        (check["exp_alerts"].size() > 0 ? firing : silent)
            .insert(check["alertname"].as<std::string>());
      }
    }
  }
  const std::string runbook = ReadFile(GPUTALLY_SOURCE_DIR "/docs/alerts.md", kGiB).value_or("");
  // promtool finds a misspelt name silent.
  EXPECT_EQ(silent, firing);
  for (const std::string& name : AlertNames()) {
    EXPECT_THAT(firing, Contains(name));
    EXPECT_THAT(runbook, HasSubstr("\n## " + name + "\n"));
  }
}

// A promtool test: of a GPU with only this reason, how many alerts fire after ten minutes.
std::string TestOfReason(std::string_view reason, bool paused) {
  return fmt::format(R"(
  - name: {0}, {1}
    input_series:
      - {{series: 'gputally_driver_status{{job="j",instance="a",status="{1}"}}', values: 1x10}}
      - {{series: 'gputally_driver_up{{job="j",instance="a"}}', values: {2}x10}}
      - {{series: 'gputally_gpu_up{{job="j",instance="a",gpu="0"}}', values: {3}x10}}
      - series: 'gputally_gpu_unhealthy_reason{{job="j",instance="a",gpu="0",reason="{0}"}}'
        values: 1x10
    interval: 1m
    promql_expr_test:
      - expr: count(ALERTS{{alertstate="firing"}}) or vector(0)
        eval_time: 10m
        exp_samples: [{{labels: '{{}}', value: {2}}}])",
                     reason, paused ? "paused" : "ok", paused ? 0 : 1,
                     paused || reason == "down" || reason == "missing" ? 0 : 1);
}

TEST(RuleFiles, EachDocumentedReasonRaisesOneAlertAndNoneDuringAPause) {
  REQUIRE_PROMETHEUS();
  const std::string metrics = ReadFile(GPUTALLY_SOURCE_DIR "/docs/metrics.md", kGiB).value_or("");
  std::smatch row;
  ASSERT_TRUE(std::regex_search(
      metrics, row, std::regex("`gputally_gpu_unhealthy_reason` . gauge . `reason`: ([a-z_, ]+)")));
  const std::string reasons = row[1];
  ASSERT_THAT(reasons, HasSubstr("xid"));
  std::string tests = fmt::format("rule_files: ['{}']\ntests:", kAlerts);
  for (const std::string_view reason : Split(reasons, ", ")) {
    tests += TestOfReason(reason, false) + TestOfReason(reason, true);
  }
  const TempDir files;
  const Outcome outcome = Promtool({"test", "rules", files.Write("reasons.yml", tests)});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

// promtool's series are written by hand. These come from the exporter.
TEST(Rules, EachAlertSeesItsFaultOnTheRealExporter) {
  REQUIRE_PROMETHEUS();
  // One fault to a GPU, since some alerts silence others.
  FakeNode node({.gpus = 8});
  node.gpu(1).SetBusy(1);
  node.gpu(1).Update([](Readings& readings) {
    readings.pcie_lanes = 8;
    readings.links[1].up = false;
    readings.clock_event_reasons = nvml::kReasonHwThermal;
  });
  node.gpu(1).FailField(nvml::kFieldHwThermalTime, nvml::kNotSupported);
  node.AddProcess({.pid = 100});
  node.gpu(2).AddProcess({.pid = 100});
  node.gpu(4).Update([](Readings& readings) { readings.ecc_errors[1][0] = 1; });
  node.gpu(5).Update([](Readings& readings) { readings.remap_pending = 1; });
  node.gpu(6).Update([](Readings& readings) { readings.remap_failed = 1; });
  node.gpu(7).SetListed(false);
  const Daemon daemon(node, {.settings = {{"memory.fraction", "0.1"}}});
  ASSERT_TRUE(Eventually([&] { return node.gpu(0).EventRegistrations() > 0; }));
  node.gpu(0).RaiseXid(48);
  node.gpu(3).Fail(nvml::kGpuIsLost);

  FakeNode worn({.gpus = 5});
  const Daemon worn_daemon(worn);
  ASSERT_TRUE(worn_daemon.Eventually("gputally_gpu_nvlink_up", {{"gpu", "3"}, {"link", "1"}}, 1));
  ASSERT_EQ(worn_daemon.Run({"drain", "0", "--reason", "fan noise"}).status, 0);
  worn.gpu(0).Set(&Readings::sram_threshold_exceeded, 1);
  for (const Function function :
       {Function::kDeviceGetTemperature, Function::kDeviceGetUtilizationRates,
        Function::kDeviceGetPerformanceState, Function::kDeviceGetTotalEccErrors}) {
    worn.gpu(1).Inject(function, Fault::Error(nvml::kUnknown));
  }
  worn.gpu(2).Set(&Readings::fabric_state, 2);
  worn.gpu(3).Update(
      [](Readings& readings) { readings.links[0].up = readings.links[1].up = false; });
  worn.gpu(4).Inject(Function::kDeviceGetComputeRunningProcesses_v3,
                     Fault::Error(nvml::kNoPermission));

  const FakeNode tested({.gpus = 2});
  const Daemon tested_daemon(tested);
  ASSERT_EQ(PlantTestResult(tested_daemon, 0, "weak"), "ok");
  ASSERT_EQ(PlantTestResult(tested_daemon, 1, "failed"), "ok");

  FakeNode no_cuda;
  no_cuda.SetCudaError("cudaErrorSystemNotReady");
  const Daemon no_cuda_daemon(no_cuda);
  FakeNode bad_switch;
  // It also withholds names.
  const Daemon bad_switch_daemon(bad_switch, {.settings = {{"web.trusted", "192.0.2.1"}}});
  bad_switch.LogKernel(
      "nvidia-nvswitch0: SXid (PCI:0000:09:00.0): 20034, Fatal, Link 30 LTSSM Fault Up");

  FakeNode wasted;
  for (const int pid : {100, 101}) wasted.AddProcess({.pid = pid, .uid = 61000U + pid});
  wasted.gpu(0).AddProcess({.pid = 100, .memory = 40 * kGiB});
  wasted.gpu(0).AddProcess({.pid = 101, .busy = 1});
  wasted.gpu(0).SetBusy(1);
  wasted.gpu(0).SetActivity(nvml::kGpmGraphics, 100);
  const Daemon wasted_daemon(wasted,
                             {.settings = {{"collect.interval", "500ms"},
                                           {"owners.job_map_dir", wasted.files() / "absent"}}});

  FakeNode driverless;
  driverless.RemoveLibrary();
  // It also finds its store locked.
  const Daemon driverless_daemon(driverless,
                                 {.settings = {{"state.directory", node.state_directory()}}});
  const FakeNode damaged;
  std::filesystem::create_directories(damaged.state_directory());
  ASSERT_TRUE(ReplaceFile(damaged.state_directory() + "/gputally.db", std::string(4096, 'x')));
  const Daemon damaged_daemon(damaged);
  const FakeNode gone;
  Daemon gone_daemon(gone);

  // Shorter windows, since a young series's rate is spread over the whole window.
  std::string rules = ReadFile(kAlerts, kGiB).value_or("");
  for (size_t at = 0; (at = rules.find("[5m]")) != std::string::npos;) rules.replace(at, 4, "[9s]");
  const Prometheus prometheus(
      {.ports = {daemon.port(), worn_daemon.port(), no_cuda_daemon.port(), bad_switch_daemon.port(),
                 wasted_daemon.port(), driverless_daemon.port(), damaged_daemon.port(),
                 tested_daemon.port(), gone_daemon.port()},
       .interval = "1s",
       .rule_files = {node.files().Write("alerts.yml", rules)}});
  ASSERT_EQ(gone_daemon.Stop(), 0);

  std::vector<std::string> unseen = AlertNames();
  EXPECT_TRUE(Eventually([&] {
    for (const ScrapedSeries& alert : prometheus.Query("ALERTS")) {
      std::erase(unseen, alert.Label("alertname"));
    }
    return unseen.empty();
  })) << testing::PrintToString(unseen);
}

TEST(Rules, APausedDriverRaisesNothing) {
  REQUIRE_PROMETHEUS();
  const FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  ASSERT_EQ(daemon.Run({"pause"}).status, 0);
  ASSERT_TRUE(daemon.Eventually("gputally_driver_status", {{"status", "paused"}}, 1));
  const Prometheus prometheus({.ports = {daemon.port()}, .rule_files = {kAlerts}});
  ASSERT_TRUE(
      Eventually([&] { return prometheus.Value("count_over_time(gputally_driver_up[5m])") >= 8; }));
  // A scrape may time out on a loaded machine.
  EXPECT_THAT(prometheus.Query(R"(ALERTS{alertname!="GputallyExporterDown"}[5m])"), IsEmpty());
}

TEST(Rules, ALoginNodeRaisesNothing) {
  REQUIRE_PROMETHEUS();
  FakeNode node({.gpus = 0});
  node.RemoveLibrary();
  const Daemon daemon(node, {.settings = {{"web.trusted", "192.0.2.1"}}});
  ASSERT_TRUE(daemon.Eventually("gputally_driver_status", {{"status", "no_library"}}, 1));
  ASSERT_TRUE(daemon.Eventually("gputally_pci_gpus", {}, 0));
  const Prometheus prometheus({.ports = {daemon.port()}, .rule_files = {kAlerts}});
  ASSERT_TRUE(
      Eventually([&] { return prometheus.Value("count_over_time(gputally_driver_up[5m])") >= 8; }));
  EXPECT_THAT(prometheus.Query(R"(ALERTS{alertname!="GputallyExporterDown"}[5m])"), IsEmpty());
}

}  // namespace
}  // namespace gputally
