// The metrics and JSON keys of each release are still produced.

#include <fmt/core.h>

#include <list>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "e2e/boards/support.h"
#include "e2e/harness/checks.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/release.h"
#include "support/spelling.h"

namespace gputally {
namespace {

using Json = nlohmann::json;
using testing::Eq;

constexpr char kArrayTask[] = "501 user=ada account=physics array_task=500_1\n";
constexpr char kFatalSwitchError[] =
    "nvidia-nvswitch0: SXid (PCI:0000:09:00.0): 20034, Fatal, Link 30 LTSSM Fault Up";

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
    if (json.is_string()) names_.erase(fmt::format("{} is={}", path, json.get<std::string>()));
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

void AddGpusUpTo(FakeNode& node, size_t count) {
  while (node.gpus().size() < count) node.AddGpu();
}

void AddOwners(FakeNode& node, FakeGpu& gpu, unsigned instance = nvml::kNoInstance) {
  const std::string pod = "11111111-2222-3333-4444-555555555555";
  const std::string container(64, 'c');
  node.AddPod("ml", "train-0", pod, "main", container);
  int pid = 100 * (gpu.index() + 1);
  for (const std::string& cgroup :
       {InJob(501), fmt::format("0::/kubepods/pod{}/{}", pod, container),
        std::string("0::/system.slice/infer.service")}) {
    // A service of root would count as the work of the job that holds the GPU.
    node.AddProcess({.pid = ++pid, .uid = 4001, .cgroup = cgroup});
    gpu.AddProcess({.pid = pid, .busy = 0.3, .instance = instance});
  }
}

// Five GPUs that between them have every kind of owner, mode and symptom.
DaemonOptions MakeEventful(FakeNode& node) {
  AddGpusUpTo(node, 5);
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
  for (const char* device : {"jobs/0", "jobs/1.1"}) node.files().Write(device, kArrayTask);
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

  FakeNode& node() { return node_; }
  const Daemon& daemon() const { return *daemon_; }

 private:
  FakeNode node_;
  std::optional<Daemon> daemon_;
};

// GPUs that are stalled, held idle, drained, split, prohibited and unknown, in that order.
void AddEveryUse(std::list<Scene>& scenes) {
  Scene& scene = scenes.emplace_back(
      [](FakeNode& node) {
        AddGpusUpTo(node, 6);
        for (const int gpu : {0, 1}) node.gpu(gpu).AddProcess({.pid = 100});
        node.gpu(0).SetBusy(1);
        node.gpu(0).SetActivity(nvml::kGpmGraphics, 100);
        node.gpu(3).AddInstance(1, "1g.10gb", 10 * kGiB);
        node.gpu(4).Set(&Readings::compute_mode, 2);
        node.gpu(5).Inject(Function::kDeviceGetComputeRunningProcesses_v3,
                           Fault::Error(nvml::kNoPermission));
      },
      DaemonOptions{.settings = {{"collect.interval", "500ms"}, {"memory.cgroup", "/absent"}}});
  ASSERT_TRUE(AllAreUp(scene.daemon(), 6));
  ASSERT_EQ(scene.daemon().Run({"drain", "2", "--reason=fan"}).status, 0);
}

// Every fault that MakeEventful lacks, and every state of the fabric. GPU 4 is missing.
void AddOtherFaults(std::list<Scene>& scenes) {
  Scene& scene = scenes.emplace_back(
      [](FakeNode& node) {
        AddGpusUpTo(node, 5);
        for (FakeGpu& gpu : node.gpus()) gpu.Set(&Readings::fabric_state, gpu.index());
        node.gpu(0).Set(&Readings::sram_threshold_exceeded, 1);
        node.gpu(0).SetField(nvml::kFieldRecoveryAction, 5);
        node.gpu(1).Set(&Readings::blackwell_links, true);
        for (const Function call : {Function::kDeviceGetTemperature, Function::kDeviceGetFanSpeed,
                                    Function::kDeviceGetPerformanceState}) {
          node.gpu(2).Inject(call, Fault::Error(nvml::kUnknown));
        }
        node.gpu(3).Set(&Readings::fabric_health_mask, 0x19A);
        node.gpu(4).SetListed(false);
        node.SetCudaError("cudaErrorSystemNotReady");
      },
      DaemonOptions{.settings = {{"collect.interval", "200ms"}}});
  FakeGpu& gpu = scene.node().gpu(0);
  ASSERT_TRUE(scene.daemon().Eventually("gputally_gpu_nvlink_up", {gpu, {{"link", "1"}}}, Eq(1)));
  gpu.Update([](Readings& readings) { readings.links[1].up = false; });
  scene.node().LogKernel(kFatalSwitchError);
}

// GPUs that are starting, hung, asleep and without a driver.
void AddSilentGpus(std::list<Scene>& scenes) {
  const auto after_start = [&](const DaemonOptions& options) -> FakeNode& {
    Scene& scene = scenes.emplace_back([](FakeNode&) {}, options);
    EXPECT_TRUE(AllAreUp(scene.daemon(), 1));
    return scene.node();
  };
  after_start(Impatient()).gpu(0).Hang();
  after_start({.settings = {{"collect.let_sleep", "true"}}}).SetSuspended(0, true);
  for (const Fault fault : {Fault::Hang(), Fault::Error(nvml::kDriverNotLoaded)}) {
    scenes.emplace_back(
        [&](FakeNode& node) {
          EXPECT_TRUE(AllAreUp(Daemon(node), 1));  // So that the store knows the GPU.
          node.driver().Inject(Function::kInit_v2, fault);
        },
        DaemonOptions{.settings = {{"collect.timeout", "1h"}}});
  }
}

// GPUs whose tests have had each result. The last is weak without one, too.
void AddTestedGpus(std::list<Scene>& scenes) {
  Scene& scene = scenes.emplace_back(
      [](FakeNode& node) {
        AddGpusUpTo(node, 5);
        node.gpu(4).Update([](Readings& readings) {
          readings.power_limit_milliwatts /= 2;
          readings.ecc_enabled = 0;
          readings.remapped_correctable = 40;
        });
      },
      DaemonOptions{.settings = {{"collect.interval", "200ms"}}});
  FakeNode& node = scene.node();
  ASSERT_TRUE(AllAreUp(scene.daemon(), 5));
  const std::string faults =
      On(node.gpu(1), "tired") + On(node.gpu(2), "bad_fp32") + On(node.gpu(3), "ecc_error");
  ASSERT_EQ(RunTest(TestCall(node, faults, {"--gpu=0,1,2,3"})).status, 1);
}

std::list<Scene> TroubledNodes() {
  const auto at_init = [](Fault fault) {
    return [fault](FakeNode& node) { node.driver().Inject(Function::kInit_v2, fault); };
  };
  std::list<Scene> scenes;
  AddTestedGpus(scenes);
  for (const nvml::Return code :
       {nvml::kDriverNotLoaded, nvml::kLibRmVersionMismatch, nvml::kNoPermission, nvml::kUnknown}) {
    scenes.emplace_back(at_init(Fault::Error(code)));
  }
  scenes.emplace_back(at_init(Fault::Crash()));
  scenes.emplace_back(at_init(Fault::Hang()), Impatient());
  scenes.emplace_back([](FakeNode& node) { node.RemoveLibrary(); });
  scenes.emplace_back([](FakeNode& node) { node.SetSuspended(0, true); },
                      DaemonOptions{.settings = {{"collect.let_sleep", "true"}}});
  scenes.emplace_back([](FakeNode& node) { node.SetCudaError("cudaErrorInsufficientDriver"); });
  AddEveryUse(scenes);
  AddOtherFaults(scenes);
  AddSilentGpus(scenes);
  return scenes;
}

// The JSON in the reply to a request, after the words that precede it.
Json ReplyTo(const Daemon& daemon, const std::string& request, std::string_view words = "ok ") {
  return Json::parse(Replaced(Line(daemon.socket()).Ask(request), words, ""));
}

Json PrintedBy(const Daemon& daemon, const std::vector<std::string>& args) {
  const Outcome outcome = daemon.Run(args);
  return outcome.status == 0 ? Json::parse(outcome.out) : Json();
}

void RaiseXidEverywhere(FakeNode& node) {
  for (FakeGpu& gpu : node.gpus()) {
    ASSERT_TRUE(Eventually([&] { return gpu.EventRegistrations() > 0; }));
    gpu.RaiseXid(79);
  }
}

TEST(ReleasedNames, EveryMetricAndEveryWordOfStatusShowsOnSomeNode) {
  Unseen metrics(Release::AllLines("metrics.txt"));
  Unseen words(Release::AllLines("status-words.txt"));
  const auto look_at = [&](const Daemon& daemon) {
    metrics.See(daemon.Page());
    words.See(ReplyTo(daemon, "status"));
  };

  FakeNode node;
  const Daemon daemon(node, MakeEventful(node));
  RaiseXidEverywhere(node);

  FakeNode other({.gpus = 2});
  const Daemon paused(other);
  look_at(paused);
  {
    HeldJob running(paused);
    running.Gpus();
    HeldJob waiting(paused, {"--gpus=2", "--exclusive", "--wait"});
    ASSERT_TRUE(waiting.Waits());
    other.gpu(0).SetBusy(0.5);
    ASSERT_TRUE(paused.Eventually("gputally_gpu_state", {{"state", "working"}}, Eq(1)));
    look_at(paused);
  }
  other.gpu(0).Fail(nvml::kGpuIsLost);
  ASSERT_TRUE(paused.Eventually("gputally_gpu_up", other.gpu(0), Eq(0)));
  look_at(paused);
  ASSERT_EQ(paused.Run({"pause"}).status, 0);

  const std::list<Scene> scenes = TroubledNodes();
  const auto look_at_all = [&] {
    look_at(daemon);
    look_at(paused);
    for (const Scene& scene : scenes) look_at(scene.daemon());
  };
  EXPECT_TRUE(metrics.AllSeenBy(look_at_all));
  EXPECT_TRUE(words.AllSeenBy(look_at_all));
}

TEST(ReleasedNames, StatusHasEveryJsonKeyFromTheCommandAndTheSocket) {
  FakeNode node;
  const Process holder({.args = {"sleep", "1000"}});
  const std::string more_labels = R"("account": "a", "array_task": "1_2", "namespace": "n",
                                     "pod": "p", "container": "c", "unit": "u",)";
  node.files().Write(kLeaseFile, Replaced(Release::All().back().LeaseFile(node.gpu(0), holder),
                                          R"("user")", more_labels + R"("user")"));
  const Daemon daemon(node, MakeEventful(node));
  ASSERT_TRUE(
      daemon.Grows("gputally_owner_busy_seconds_total", {node.gpu(0), {{"pod", "train-0"}}}, 0.1));
  HeldJob waiting(daemon, {"--exclusive", "--wait"});
  ASSERT_TRUE(waiting.Waits());
  RaiseXidEverywhere(node);
  Unseen printed(Release::AllLines("status-json.txt"));
  Unseen sent = printed;
  EXPECT_TRUE(printed.AllSeenBy(
      [&] { printed.See(PrintedBy(daemon, {"status", "--json", "--processes"})); }));
  EXPECT_TRUE(sent.AllSeenBy([&] { sent.See(ReplyTo(daemon, "status processes")); }));
}

TEST(ReleasedNames, ReportsReceiptsAndEventsHaveEveryJsonKeyFromTheCommandAndTheSocket) {
  FakeNode node;
  const DaemonOptions options = MakeEventful(node);
  node.files().Write("jobs/2", kArrayTask);  // Here the job is alone, so it gets activity figures.
  const Process real({.args = {"sleep", "1000"}});
  node.MirrorProcess(real.pid());
  node.gpu(0).AddProcess({.pid = real.pid()});
  const Daemon daemon(node, options);
  ASSERT_TRUE(daemon.Grows("gputally_usage_held_seconds_total",
                           {{"user", "ada"}, {"mig_profile", ""}}, 0.1));
  RaiseXidEverywhere(node);
  node.LogKernel(kFatalSwitchError);
  ASSERT_EQ(daemon.Run({"drain", "4", "--reason=fan"}).status, 0);
  // Its status is 1 from 0.3.0 on, since the driver still asks for a reset of that GPU.
  ASSERT_THAT(daemon.Run({"clear-fault", "4"}).out, testing::HasSubstr("cleared drained"));

  const std::string keys =
      "user,account,slurm_job,array_task,namespace,pod,container,unit,gpu,uuid,hour,day,month";
  Unseen unseen(Release::AllLines("record-json.txt"));
  EXPECT_TRUE(unseen.AllSeenBy([&] {
    unseen.See(PrintedBy(daemon, {"status", "--json", "--processes"}), ".status");
    unseen.See(PrintedBy(daemon, {"report", "--format=json", "--by=" + keys}), ".report");
    unseen.See(PrintedBy(daemon, {"job", "--json", "501"}), ".job");
    unseen.See(PrintedBy(daemon, {"report", "--json", "--by=model,job"}), ".report");
    unseen.See(PrintedBy(daemon, {"jobs", "--json"}), ".jobs");
    unseen.See(PrintedBy(daemon, {"boards", "--json"}), ".boards");
    unseen.See(PrintedBy(daemon, {"events", "--json"}), ".events");
    unseen.See(ReplyTo(daemon, "status processes"), ".socket.status");
    unseen.See(ReplyTo(daemon, "report by=" + keys), ".socket.report");
    unseen.See(ReplyTo(daemon, "job id=501"), ".socket.job");
    unseen.See(ReplyTo(daemon, "events", "ok stored "), ".socket.events");
  }));
}

TEST(ReleasedNames, DevicesHasEveryJsonKey) {
  FakeNode node;
  const Command devices = GputallyOn(node, {"devices", "--json"}, MakeEventful(node));
  Unseen keys(Release::AllLines("devices-json.txt"));
  keys.See(Json::parse(RunCommand(devices).out));
  node.SetCudaError("cudaErrorInsufficientDriver");
  EXPECT_TRUE(keys.AllSeenBy([&] { keys.See(Json::parse(RunCommand(devices).out)); }));
}

}  // namespace
}  // namespace gputally
