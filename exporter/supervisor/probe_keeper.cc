#include "supervisor/probe_keeper.h"

#include "base/log.h"

namespace gputally {
namespace {

// In intervals. While CUDA's error keeps the node drained, its end must be seen soon.
constexpr int kUrgentRetry = 6;
// Starting CUDA takes over 100 ms, so a probe that works is repeated seldom.
constexpr int kRecheck = 360;

}  // namespace

ProbeKeeper::ProbeKeeper(EventLoop& loop, Node& node, const Settings& settings,
                         std::function<void()> on_change)
    : loop_(loop),
      node_(node),
      path_(settings.path.cuda_probe),
      on_change_(std::move(on_change)),
      may_sleep_(settings.collect.let_sleep),
      interval_(settings.collect.interval),
      retry_delay_(settings.collect.interval, std::chrono::minutes(10)),
      deadline_(settings.collect.timeout, std::chrono::minutes(2)) {
  // It runs beside NVML's start, not after it, unless it might wake a GPU.
  if (!may_sleep_) Start();
}

void ProbeKeeper::Consider(const Gpu& gpu) {
  if (gpu.condition != GpuCondition::kAnswering || awaited_ || has_child()) return;
  const auto stamp = stamps_.find(gpu.identity.uuid);
  if (stamp != stamps_.end() && stamp->second.empty()) stamp->second = StampOf(gpu);
  const bool covered = stamp != stamps_.end() && stamp->second == StampOf(gpu);
  const Time now = loop_.now();
  if (retry_time_ ? now >= *retry_time_ : !covered || (recheck_time_ && now >= *recheck_time_)) {
    Start();
  }
}

void ProbeKeeper::Cancel() {
  if (probe_) probe_->Cancel();
  awaited_ = false;
  stamps_.clear();
}

void ProbeKeeper::Start() {
  for (const Gpu& gpu : node_.devices().gpus()) {
    if (gpu.up()) stamps_[gpu.identity.uuid] = StampOf(gpu);
  }
  awaited_ = true;
  probe_.emplace(
      loop_, path_, Environment("CUDA_VISIBLE_DEVICES"), deadline_.current(),
      [this](const Probe::Result& result) { OnDone(result); }, on_change_);
}

void ProbeKeeper::OnDone(const Probe::Result& result) {
  awaited_ = false;
  node_.host().RecordRead(Source::kCuda, result.failure, loop_.moment().wall);
  if (result.report) {
    CudaReport report = *result.report;
    // A filter under which CUDA has started before is not the cause.
    if (report.filtered && !has_worked_ && report.obstacle.empty())
      report.obstacle = "its system calls are filtered";
    has_worked_ |= !report.devices.empty();
    node_.ChangeDevices(
        [&](Devices& devices) { devices.SetCuda(std::move(report), loop_.moment()); });
    for (const CudaDevice& device : result.report->devices) stamps_.try_emplace(device.uuid);
  } else {
    deadline_.Next();
  }
  if (result.failure.empty()) {
    retry_time_.reset();
    if (!may_sleep_) recheck_time_ = loop_.now() + kRecheck * interval_;
    retry_delay_.Reset();
    logged_failure_.clear();
  } else {
    const bool urgent = result.report && StopsEveryJob(result.report->error);
    retry_time_ = loop_.now() + std::min(retry_delay_.Next(),
                                         urgent ? kUrgentRetry * interval_ : Duration::max());
    // Where there is no driver, one line has said so already.
    const bool has_gpus = !node_.devices().gpus().empty();
    if (has_gpus && std::exchange(logged_failure_, result.failure) != result.failure) {
      log::Warning("no CUDA properties: {}", result.failure);
    }
  }
  on_change_();
}

std::string ProbeKeeper::StampOf(const Gpu& gpu) const {
  return fmt::format("{} {} {}", node_.devices().driver().version, node_.devices().driver().gpus,
                     gpu.tally[Reading::kMigEnabled] == 1);
}

}  // namespace gputally
