// The ordeal on the real daemon, its store and the fake driver. GPUTALLY_TEST_ORDEAL_ACTIONS sets
// its length, and GPUTALLY_TEST_ORDEAL_SEED the sequence.

#include <gmock/gmock.h>

#include "e2e/harness/checks.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/process_tree.h"
#include "ordeal/ordeal.h"
#include "support/variable.h"

namespace gputally {
namespace {

using enum fake::Function;

constexpr char kXids[] = "gputally_gpu_xid_errors_total";

class DaemonRig : public Rig {
 public:
  void Show(int index, const Hardware& hardware) override {
    FakeGpu& gpu = node_.gpu(index);
    gpu.Set(&Readings::remap_pending, hardware.remap_pending);
    gpu.Set(&Readings::clock_event_reasons, hardware.hot ? nvml::kReasonHwThermal : 0);
    gpu.Inject(kEvery, hardware.lost ? Fault::Error(nvml::kGpuIsLost) : Fault{});
    for (const auto call : {kDeviceGetTemperature, kDeviceGetUtilizationRates,
                            kDeviceGetPerformanceState, kDeviceGetTotalEccErrors}) {
      gpu.Inject(call, hardware.calls_fail ? Fault::Error(nvml::kUnknown) : Fault{});
    }
    if (std::exchange(unlisted_[index], hardware.unlisted) == hardware.unlisted) return;
    gpu.SetListed(!hardware.unlisted);
    node_.ReloadDriver();
  }

  void RaiseXid(int index, int xid, bool by_nvml, bool by_log) override {
    FakeGpu& gpu = node_.gpu(index);
    const Where where(gpu, {{"xid", std::to_string(xid)}});
    const double before = daemon_ ? daemon_->Page().Sum(kXids, where) : 0;
    if (by_log) node_.LogXid(gpu, xid);
    // NVML tells only a child that has registered, which one that has just started may not have.
    ASSERT_TRUE(!daemon_ || daemon_->Eventually([&](const Scrape& page) {
      const bool counted = page.Sum(kXids, where) > before;
      if (!counted && by_nvml && !by_log) gpu.RaiseXid(xid);
      return counted;
    }));
    if (by_nvml && by_log) gpu.RaiseXid(xid);
  }

  void Drain(int gpu) override { Ask("drain " + node_.gpu(gpu).uuid() + " why"); }
  // It is incomplete while a reading still shows a fault.
  void ClearFault(int gpu) override {
    EXPECT_THAT(
        Line(daemon_->socket()).Ask("clear-fault " + node_.gpu(gpu).uuid()),
        testing::AnyOf(testing::StartsWith("ok"), testing::StartsWith("error incomplete: ")));
  }
  void Reset(int gpu) override { node_.gpu(gpu).SetEnergyCounter(0); }

  void Leave(Absence absence) override {
    if (absence == Absence::kChildCrash) {
      if (const std::optional<pid_t> child = DriverChildOf(daemon_->pid())) kill(*child, SIGKILL);
    } else if (absence == Absence::kPause || absence == Absence::kDriverReload) {
      Ask("pause");
    } else {
      Ask("events since=9999999999");  // Its answer comes after all that was to be stored.
      daemon_->Stop(absence == Absence::kKill ? SIGKILL : SIGTERM);
      daemon_.reset();
    }
    if (absence == Absence::kReboot) node_.Reboot();
    if (absence != Absence::kDriverReload) return;
    node_.LogKernel("NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.178.04");
    for (FakeGpu& gpu : node_.gpus()) gpu.SetEnergyCounter(0);
  }

  void Return(Absence) override {
    if (!daemon_) daemon_.emplace(node_);
    Ask("resume");
    RaiseXid(0, 13, false, true);  // Once that is counted, so is all before it in the log.
  }

  void Wait() override {
    const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    ASSERT_TRUE(Eventually([&] { return std::chrono::steady_clock::now() > until; }));
  }

  Answer Check(std::optional<int> gpu) override {
    const std::string reply = Ask("check " + (gpu ? node_.gpu(*gpu).uuid() : ""));
    if (reply.starts_with("ok fit")) return Answer::kFit;
    return reply.starts_with("ok unfit") ? Answer::kUnfit : Answer::kCannotTell;
  }

 private:
  std::string Ask(const std::string& request) {
    std::string reply = Line(daemon_->socket()).Ask(request);
    EXPECT_THAT(reply, testing::StartsWith("ok")) << request;
    return reply;
  }

  FakeNode node_{{.gpus = kOrdealGpus}};
  std::optional<Daemon> daemon_{std::in_place, node_};
  std::array<bool, kOrdealGpus> unlisted_{};
};

TEST(DaemonOrdeal, MissesNoFaultAndRaisesNoFalseAlarm) {
  DaemonRig rig;
  RunOrdeal(rig, NumberFromEnvironment("GPUTALLY_TEST_ORDEAL_SEED", 1),
            static_cast<int>(NumberFromEnvironment("GPUTALLY_TEST_ORDEAL_ACTIONS", 150)));
}

}  // namespace
}  // namespace gputally
