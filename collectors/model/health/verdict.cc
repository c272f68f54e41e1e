#include "model/health/verdict.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace gputally {
namespace {

using enum Verdict::Kind;

// GPUs of which the same is said, in the order of the first of each.
class Grouped {
 public:
  void Add(const Gpu& gpu, const std::string& what) {
    if (what.empty()) return;
    auto group = std::ranges::find(groups_, what, &Group::what);
    if (group == groups_.end()) group = groups_.insert(group, {what});
    const bool by_address = gpu.identity.uuid.empty() && !gpu.PciAddress().empty();
    group->gpus += (group->gpus.empty() ? "" : ",") + std::to_string(gpu.number) +
                   (by_address ? " at " + gpu.PciAddress() : "");
  }

  // "GPU 0,1: fabric; GPU 3: xid 48".
  std::string Text() const {
    std::string text;
    for (const Group& group : groups_)
      text += (text.empty() ? "GPU " : "; GPU ") + group.gpus + ": " + group.what;
    return text;
  }

 private:
  struct Group {
    std::string what;
    std::string gpus;
  };
  std::vector<Group> groups_;
};

std::string FaultsOf(const Gpu& gpu) {
  std::string text;
  for (const Fault& fault : gpu.health.Faults()) {
    const bool drained = fault.reason == Reason::kDrained;
    if (!gpu.health.is_current() && !drained) continue;
    if (fault.reason == Reason::kDown && gpu.health.Has(Reason::kMissing)) continue;
    text += (text.empty() ? "" : ", ") + TitleOf(fault) +
            (fault.detail.empty() ? "" : " (" + fault.detail + ")");
  }
  return text;
}

std::string DoubtAbout(const Gpu& gpu) {
  for (const Problem& problem : gpu.health.problems()) {
    const Fault& fault = problem.fault;
    if (fault.reason == Reason::kMissing && !problem.active) return fault.detail;
  }
  if (!gpu.up()) return "waiting for its answer";
  if (!gpu.health.is_current() && !gpu.health.Faults().empty()) return "it may have been reset";
  for (const Problem& problem : gpu.health.problems()) {
    // A GPU that is slowed for a moment can still be given work.
    const Reason reason = problem.fault.reason;
    if (reason != Reason::kHwThermal && reason != Reason::kHwPowerBrake)
      return TitleOf(problem.fault) + " may pass";
  }
  return {};
}

}  // namespace

// The cause comes last, since a scheduler may cut the line short.
std::string DoubtAboutRecord(const Devices& devices) {
  if (!devices.record_unreadable().empty())
    return "the record of faults and drains cannot be read: " + devices.record_unreadable();
  if (!devices.record_loss().empty()) {
    return "faults or drains may have been lost; check the GPUs, then run `gputally clear-fault "
           "all`: " +
           devices.record_loss();
  }
  return devices.awaits_record() ? "the record of faults and drains has not been read yet" : "";
}

std::string Verdict::Line() const {
  return std::string(kVerdictWords[static_cast<size_t>(kind)]) + ": " + why;
}

Verdict Judge(const Devices& devices, bool ready, const Gpu* only) {
  const std::vector<const Gpu*> gpus = only != nullptr ? std::vector{only} : devices.AllGpus();
  Grouped faults;
  Grouped doubts;
  for (const Gpu* gpu : gpus) {
    faults.Add(*gpu, FaultsOf(*gpu));
    doubts.Add(*gpu, DoubtAbout(*gpu));
  }
  if (std::string text = faults.Text(); !text.empty()) return {kUnfit, std::move(text)};

  const DriverStatus status = devices.driver().status;
  const std::string name(NameOf(status));
  if (status == DriverStatus::kPaused || status == DriverStatus::kAsleep)
    return {kCannotTell, name};
  if (!ready) return {kCannotTell, "starting"};
  const bool has_gpus = !gpus.empty() || devices.pci_gpus() > 0;
  if (has_gpus && !devices.driver_up() && devices.driver_has_failed())
    return {kUnfit, "driver: " + name};
  if (std::string text = DoubtAboutRecord(devices); !text.empty())
    return {kCannotTell, std::move(text)};
  if (std::string text = devices.WhyNoGpus(); !text.empty()) return {kCannotTell, std::move(text)};
  if (!devices.driver_up()) {
    if (!has_gpus && devices.pci_gpus()) return {kFit, "no GPUs"};
    return {kCannotTell, status == DriverStatus::kStarting ? name : "driver: " + name};
  }
  if (std::string text = doubts.Text(); !text.empty()) return {kCannotTell, std::move(text)};
  if (const std::optional<CudaReport>& cuda = devices.cuda();
      cuda && !gpus.empty() && StopsEveryJob(cuda->error)) {
    if (cuda->obstacle.empty()) return {kCannotTell, "cuda may pass"};
    return {kCannotTell,
            "CUDA fails with " + cuda->error + ", perhaps only for gputally: " + cuda->obstacle};
  }
  // The kernel log's earlier Xids are taken in only after the roll call.
  if (!devices.inventory().completed_roll_call()) return {kCannotTell, "starting"};
  if (only != nullptr) return {kFit, "GPU " + std::to_string(only->number)};
  return {kFit, gpus.empty() ? "no GPUs"
                             : std::to_string(gpus.size()) + (gpus.size() == 1 ? " GPU" : " GPUs")};
}

Verdict JudgeWithWeak(const Devices& devices, bool ready, const Gpu* only, bool is_strict) {
  Verdict verdict = Judge(devices, ready, only);
  Grouped weak;
  for (const Gpu* gpu : only != nullptr ? std::vector{only} : devices.AllGpus()) {
    std::string reasons;
    for (const Weakness& weakness : devices.WeaknessesOf(*gpu))
      reasons += (reasons.empty() ? "" : ", ") + weakness.reason;
    if (!reasons.empty()) weak.Add(*gpu, "weak (" + reasons + ")");
  }
  const std::string text = weak.Text();
  if (text.empty() || verdict.kind != kFit) return verdict;
  return is_strict ? Verdict{kUnfit, text} : Verdict{kFit, verdict.why + "; " + text};
}

}  // namespace gputally
