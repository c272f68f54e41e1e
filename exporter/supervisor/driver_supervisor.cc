#include "supervisor/driver_supervisor.h"

#include "base/units.h"
#include "supervisor/driver_child.h"
#include "supervisor/wall_clock.h"
#include "supervisor/wire.h"

namespace gputally {
namespace {

using std::chrono::milliseconds;
using std::chrono::minutes;

constexpr size_t kMaxLineBytes = 32U << 20U;

}  // namespace

DriverSupervisor::DriverSupervisor(EventLoop& loop, Node& node, nvml::Options options,
                                   std::function<void(const Gpu*)> on_change)
    : loop_(loop),
      node_(node),
      options_(std::move(options)),
      on_change_(std::move(on_change)),
      restart_delay_(milliseconds(100),
                     std::clamp<Duration>(options_.SlowPace(), milliseconds(1600), minutes(1))),
      patience_(options_.interval + options_.timeout, minutes(5)),
      restart_(loop, [this] { Start(); }),
      silence_(loop, [this] { CheckSilence(); }) {
  restart_.After({});
}

void DriverSupervisor::Pause(const std::string& reason) {
  Stop();
  SetStatus({.status = DriverStatus::kPaused, .detail = reason});
}

void DriverSupervisor::Resume() {
  if (std::exchange(wanted_, true)) return;
  SetStatus({.status = DriverStatus::kStarting});
  restart_delay_.Reset();
  if (!child_) return Start();
  silence_.After(options_.timeout);
}

void DriverSupervisor::Stop() {
  wanted_ = false;
  restart_.Cancel();
  if (child_) child_->Stop();
}

bool DriverSupervisor::settled() const {
  if (node_.driver.status == DriverStatus::kOk) return std::ssize(heard_from_) >= node_.driver.gpus;
  return node_.driver.status != DriverStatus::kStarting;
}

void DriverSupervisor::Start() {
  partial_line_.clear();
  heard_from_.clear();
  heartbeat_.reset();
  started_ = last_life_ = Clock::now();
  const ChildProcess::Launch launch{"/proc/self/exe", std::string(kDriverChildName),
                                    Environment("NOTIFY_SOCKET"), wire::Encode(options_)};
  try {
    child_.emplace(
        loop_, launch, [this](std::string_view bytes) { OnOutput(bytes); },
        [this](const std::string& failure) { OnExit(failure); });
    CheckSilence();
  } catch (const std::system_error& error) {
    SetStatus({.status = DriverStatus::kError,
               .detail = std::string("cannot start the driver child: ") + error.what()});
    restart_.After(restart_delay_.Next());
  }
}

void DriverSupervisor::OnOutput(std::string_view bytes) {
  try {
    while (!bytes.empty() && !child_->stopping()) {
      const size_t end = bytes.find('\n');
      partial_line_ += bytes.substr(0, end);
      if (partial_line_.size() > kMaxLineBytes) throw std::runtime_error("it is too long");
      if (end == std::string_view::npos) return;
      bytes.remove_prefix(end + 1);
      std::visit([this](const auto& message) { Handle(message); },
                 wire::DecodeMessage(std::exchange(partial_line_, {})));
    }
  } catch (const std::exception& error) {
    Abandon(DriverStatus::kCrashed,
            std::string("the driver child sent a broken report: ") + error.what());
  }
}

void DriverSupervisor::Handle(const DriverReport& report) {
  if (report.status != DriverStatus::kOk) return Abandon(report.status, report.detail);
  const bool is_life = !std::exchange(heartbeat_, report) || report.gpus == 0;
  if (is_life) last_life_ = Clock::now();
  if (is_life || node_.driver.status == DriverStatus::kOk) SetStatus(report);
}

void DriverSupervisor::Handle(const GpuReport& report) {
  last_life_ = Clock::now();
  if (node_.driver.status != DriverStatus::kOk) SetStatus(heartbeat_.value());
  heard_from_.insert(report.identity.index);
  node_.Apply(report, last_life_);
  const Gpu* gpu = node_.FindGpu(report.identity.uuid);
  if (gpu != nullptr) {
    log_.Health(*gpu);
  } else {
    const std::string text = "GPU " + std::to_string(report.identity.index) +
                             " does not tell its UUID, so it has no series";
    log_.Once({text, text});
  }
  on_change_(gpu);
}

void DriverSupervisor::Handle(const XidReport& report) {
  Gpu* gpu = node_.FindGpu(report.uuid);
  if (gpu == nullptr) return;
  node_.CountXid(*gpu, report.xid, WallSeconds());
  log_.Xid(*gpu, report.xid);
  log_.Health(*gpu);
  on_change_(nullptr);
}

void DriverSupervisor::OnExit(const std::string& failure) {
  if (!child_->stopping()) {
    Abandon(DriverStatus::kCrashed, "the driver child " + (failure.empty() ? "exited" : failure));
  }
  child_.reset();
  silence_.Cancel();
  if (last_life_ - started_ > 2 * options_.SlowPace()) restart_delay_.Reset();
  if (wanted_) restart_.After(restart_delay_.Next());
  on_change_(nullptr);
}

void DriverSupervisor::CheckSilence() {
  if (!child_) return;
  if (child_->stopping()) {
    if (node_.driver.status != DriverStatus::kStarting) return;
    return SetStatus(
        {.status = DriverStatus::kHung, .detail = "the old driver child will not end"});
  }
  const Time now = Clock::now();
  const Duration limit = options_.interval + options_.timeout;
  const std::string detail = "the driver has not answered for " + FormatDuration(limit);
  if (now >= last_life_ + patience_.current()) {
    patience_.Next();
    Abandon(DriverStatus::kHung, detail);
    return;
  }
  if (now >= last_life_ + limit) {
    SetStatus({.status = DriverStatus::kHung, .detail = detail});
    silence_.At(std::min(now + limit, last_life_ + patience_.current()));
    return;
  }
  Time next = last_life_ + limit;
  for (Gpu& gpu : node_.gpus) {
    if (!gpu.up()) continue;
    if (now < gpu.last_report + limit) {
      next = std::min(next, gpu.last_report + limit);
      continue;
    }
    node_.MarkDown(gpu);
    log_.Health(gpu);
    on_change_(nullptr);
  }
  if (last_life_ - started_ > 2 * patience_.current()) patience_.Reset();
  silence_.At(next);
}

void DriverSupervisor::Abandon(DriverStatus status, const std::string& detail) {
  // Looking again for a driver that is not there is no restart.
  const bool was_working = node_.driver.status == DriverStatus::kOk;
  if (was_working || status == DriverStatus::kCrashed || status == DriverStatus::kHung) {
    ++node_.driver_restarts;
  }
  child_->Stop();
  SetStatus({.status = status, .detail = detail});
}

void DriverSupervisor::SetStatus(const DriverReport& report) {
  node_.Apply(report);
  node_.RecordSource("nvml", report.status == DriverStatus::kOk, WallSeconds());
  log_.Status(report);
  on_change_(nullptr);
}

}  // namespace gputally
