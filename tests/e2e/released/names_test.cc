// The metrics and JSON keys of each release are still produced.

#include <fmt/core.h>

#include <list>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "e2e/harness/checks.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/release.h"
#include "support/spelling.h"

namespace gputally {
namespace {

using Json = nlohmann::json;

// What a data file pins, less what has been seen. The line "name word label=a,b" pins "name word",
// "name label=a" and "name label=b".
class Unseen {
 public:
  explicit Unseen(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      const std::vector<std::string_view> words = Split(line, " ");
      EXPECT_GE(words.size(), 2) << line;
      for (size_t i = 1; i < words.size(); ++i) {
        const size_t values = words[i].find('=') + 1;  // 0 if there is no "=".
        for (const std::string_view value : Split(words[i].substr(values), ",")) {
          names_.insert(fmt::format("{} {}{}", words[0], words[i].substr(0, values), value));
        }
      }
    }
  }

  void See(const Scrape& page) {
    for (const ScrapedSeries& series : page.series()) {
      names_.erase(series.name + (series.counter ? " counter" : " gauge"));
      for (const auto& [label, value] : series.labels) {
        names_.erase(fmt::format("{} {}", series.name, label));
        names_.erase(fmt::format("{} {}={}", series.name, label, value));
      }
    }
  }

  void See(const Json& json, const std::string& path = "") {
    names_.erase(fmt::format("{} {}", path, json.type_name()));
    if (!json.is_structured()) return;
    for (const auto& item : json.items()) {
      See(item.value(), path + (json.is_array() ? "[]" : "." + item.key()));
    }
  }

  // Repeats `look` until all has been seen.
  testing::AssertionResult AllSeenBy(const std::function<void()>& look) {
    const auto done = [&] {
      look();
      return names_.empty();
    };
    if (Eventually(done)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "released, but never seen:\n"
                                       << Join({names_.begin(), names_.end()}, "\n");
  }

 private:
  std::set<std::string> names_;
};

void AddOwners(FakeNode& node, FakeGpu& gpu, unsigned instance = nvml::kNoInstance) {
  const std::string pod = "11111111-2222-3333-4444-555555555555";
  const std::string container(64, 'c');
  node.AddPod("ml", "train-0", pod, "main", container);
  int pid = 100 * (gpu.index() + 1);
  for (const std::string& cgroup :
       {InJob(501), fmt::format("0::/kubepods/pod{}/{}", pod, container),
        std::string("0::/system.slice/infer.service")}) {
    node.AddProcess({.pid = ++pid, .cgroup = cgroup});
    gpu.AddProcess({.pid = pid, .busy = 0.3, .instance = instance});
  }
}

// Five GPUs that between them have every kind of owner, mode and symptom.
DaemonOptions MakeEventful(FakeNode& node) {
  while (node.gpus().size() < 5) node.AddGpu();
  for (FakeGpu& gpu : node.gpus()) {
    gpu.Set(&Readings::compute_mode, gpu.index() % 4);
    gpu.SetField(nvml::kFieldRecoveryAction, gpu.index());
  }
  node.gpu(0).SetBusy(0.9);
  AddOwners(node, node.gpu(0));
  node.gpu(1).AddInstance(1, "1g.10gb", 10 * kGiB);
  node.gpu(1).SetActivity(nvml::kGpmGraphics, 50, 1);
  AddOwners(node, node.gpu(1), 1);
  node.gpu(2).Inject(Function::kDeviceGetSamples, Fault::Error(nvml::kNotSupported));
  node.gpu(3).SetField(nvml::kFieldRetiredPending, 1);
  node.gpu(3).Update([](Readings& readings) {
    readings.ecc_errors[nvml::kEccUncorrected][nvml::kEccVolatile] = 1;
    readings.remap_pending = 1;
    readings.remap_failed = 1;
    readings.clock_event_reasons = nvml::kReasonHwThermal | nvml::kReasonHwPowerBrake;
  });
  node.files().Write("sys/fs/cgroup/cgroup.controllers", "memory\n");
  node.files().Write("sys/fs/cgroup/jobs/memory.max", std::to_string(64 * kGiB));
  node.files().Write("jobs/4", "502\n");
  return {.settings = {{"collect.interval", "500ms"},
                       {"collect.let_sleep", "true"},
                       {"compat.dcgm", "true"},
                       {"memory.cgroup", "/jobs"},
                       {"owners.job_map_dir", node.files() / "jobs"}}};
}

// A node of its own for each state that excludes the others.
class Scene {
 public:
  explicit Scene(const std::function<void(FakeNode&)>& arrange, DaemonOptions options = {}) {
    arrange(node_);
    options.wait_until_ready = false;
    options.settings.try_emplace("collect.interval", "1s");
    daemon_.emplace(node_, options);
  }

  const Daemon& daemon() const { return *daemon_; }

 private:
  FakeNode node_;
  std::optional<Daemon> daemon_;
};

std::list<Scene> TroubledNodes() {
  const auto at_init = [](Fault fault) {
    return [fault](FakeNode& node) { node.driver().Inject(Function::kInit_v2, fault); };
  };
  std::list<Scene> scenes;
  for (const nvml::Return code :
       {nvml::kDriverNotLoaded, nvml::kLibRmVersionMismatch, nvml::kNoPermission, nvml::kUnknown}) {
    scenes.emplace_back(at_init(Fault::Error(code)));
  }
  scenes.emplace_back(at_init(Fault::Crash()));
  scenes.emplace_back(at_init(Fault::Hang()), Impatient());
  scenes.emplace_back(at_init(Fault::Hang()),
                      DaemonOptions{.settings = {{"collect.timeout", "1h"}}});  // Still starting.
  scenes.emplace_back([](FakeNode& node) { node.RemoveLibrary(); });
  scenes.emplace_back([](FakeNode& node) { node.SetSuspended(0, true); },
                      DaemonOptions{.settings = {{"collect.let_sleep", "true"}}});
  scenes.emplace_back([](FakeNode& node) { node.SetCudaError("cudaErrorInsufficientDriver"); });
  return scenes;
}

using ReleasedNames = testing::TestWithParam<Release>;
INSTANTIATE_TEST_SUITE_P(, ReleasedNames, testing::ValuesIn(Release::All()));

TEST_P(ReleasedNames, EveryMetricIsServedWithItsTypeLabelsAndValues) {
  FakeNode node;
  const Daemon daemon(node, MakeEventful(node));
  for (FakeGpu& gpu : node.gpus()) {
    ASSERT_TRUE(Eventually([&] { return gpu.EventRegistrations() > 0; }));
    gpu.RaiseXid(79);
  }
  FakeNode other;
  const Daemon paused(other);
  other.gpu(0).Fail(nvml::kGpuIsLost);
  ASSERT_TRUE(paused.Eventually("gputally_gpu_up", {}, testing::Eq(0)));
  Unseen metrics(GetParam().Lines("metrics.txt"));
  metrics.See(paused.Page());
  ASSERT_EQ(paused.Run({"pause"}).status, 0);

  const std::list<Scene> scenes = TroubledNodes();
  EXPECT_TRUE(metrics.AllSeenBy([&] {
    metrics.See(daemon.Page());
    metrics.See(paused.Page());
    for (const Scene& scene : scenes) metrics.See(scene.daemon().Page());
  }));
}

TEST_P(ReleasedNames, StatusHasEveryJsonKeyFromTheCommandAndTheSocket) {
  FakeNode node;
  const Process holder({.args = {"sleep", "1000"}});
  const std::string more_labels = R"("namespace": "n", "pod": "p", "container": "c", "unit": "u",)";
  node.files().Write(kLeaseFile, Replaced(GetParam().LeaseFile(node.gpu(0), holder), R"("user")",
                                          more_labels + R"("user")"));
  const Daemon daemon(node, MakeEventful(node));
  Unseen printed(GetParam().Lines("status-json.txt"));
  Unseen sent = printed;
  EXPECT_TRUE(
      printed.AllSeenBy([&] { printed.See(Json::parse(daemon.Run({"status", "--json"}).out)); }));
  Line line(daemon.socket());
  EXPECT_TRUE(
      sent.AllSeenBy([&] { sent.See(Json::parse(Replaced(line.Ask("status"), "ok ", ""))); }));
}

TEST_P(ReleasedNames, DevicesHasEveryJsonKey) {
  FakeNode node;
  const Command devices = GputallyOn(node, {"devices", "--json"}, MakeEventful(node));
  Unseen keys(GetParam().Lines("devices-json.txt"));
  keys.See(Json::parse(RunCommand(devices).out));
  node.SetCudaError("cudaErrorInsufficientDriver");
  EXPECT_TRUE(keys.AllSeenBy([&] { keys.See(Json::parse(RunCommand(devices).out)); }));
}

}  // namespace
}  // namespace gputally
