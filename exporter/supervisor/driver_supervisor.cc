#include "supervisor/driver_supervisor.h"

#include <algorithm>

#include "base/log.h"
#include "base/units.h"
#include "supervisor/driver_child.h"
#include "supervisor/wire.h"

namespace gputally {
namespace {

constexpr size_t kMaxLineBytes = 32U << 20U;
// They must fit into the socket's buffer, since the loop does not wait for the child to read them.
constexpr size_t kMaxInstructionBytes = 96U << 10U;

nvml::Handover HandoverAfter(const GpuReport& report, const Gpu& gpu, Time now) {
  const std::vector<Slice>& slices = report.usage.slices;
  nvml::Handover handover{.uuid = gpu.identity.uuid,
                          .time = slices.empty() ? now : slices.back().end,
                          .sample_cursor = report.sample_cursor};
  if (gpu.tally[Reading::kProcesses]) {
    // Their activity was that of the period which has just been billed.
    for (GpuProcess& process : handover.processes.emplace(gpu.processes)) process.activity.reset();
  }
  return handover;
}

}  // namespace

DriverSupervisor::DriverSupervisor(EventLoop& loop, Node& node, nvml::Options options,
                                   std::function<void(const Gpu*)> on_change)
    : loop_(loop),
      node_(node),
      options_(std::move(options)),
      on_change_(std::move(on_change)),
      policy_(options_.interval, options_.timeout, options_.SlowPace()),
      quarantine_(options_.SlowPace()),
      restart_(loop, [this] { Start(); }),
      silence_(loop, [this] { CheckSilence(); }) {}

void DriverSupervisor::Begin() {
  if (!std::exchange(begun_, true) && wanted_) restart_.After({});
}

void DriverSupervisor::Restart(const std::string& reason) {
  if (!child_ || child_->stopping()) return;
  quarantine_.Clear();
  Abandon(DriverStatus::kStarting, reason);
}

void DriverSupervisor::Pause(const std::string& reason) {
  Stop();
  quarantine_.Clear();
  handovers_.clear();
  SetStatus({.status = DriverStatus::kPaused, .detail = reason});
}

void DriverSupervisor::Resume() {
  if (std::exchange(wanted_, true)) return;
  SetStatus({.status = DriverStatus::kStarting});
  policy_.ForgetFailures();
  if (!child_) return Start();
  silence_.After(options_.timeout);
}

void DriverSupervisor::AwaitLastReports(Time deadline) {
  if (!child_ || child_->stopping()) return;
  const Time asked = loop_.now();
  child_->Send("\n");
  const auto has_reported = [&](const Gpu& gpu) { return !gpu.up() || gpu.last_report >= asked; };
  loop_.RunUntil([&] { return std::ranges::all_of(node_.devices().gpus(), has_reported); },
                 deadline);
}

void DriverSupervisor::Stop() {
  begun_ = true;
  wanted_ = false;
  restart_.Cancel();
  if (child_) child_->Stop();
}

bool DriverSupervisor::heard_from_all() const {
  if (status() == DriverStatus::kOk)
    return std::ssize(heard_from_) >= node_.devices().driver().gpus;
  return status() != DriverStatus::kStarting;
}

void DriverSupervisor::Start() {
  partial_line_.clear();
  heard_from_.clear();
  unread_.clear();
  failures_.clear();
  heartbeat_.reset();
  policy_.OnStart(loop_.now());
  const ChildProcess::Launch launch{"/proc/self/exe", std::string(kDriverChildName),
                                    Environment("NOTIFY_SOCKET"), Instructions()};
  try {
    child_.emplace(
        loop_, launch, [this](std::string_view bytes) { OnOutput(bytes); },
        [this](const std::string& failure) { OnExit(failure); });
    CheckSilence();
  } catch (const std::system_error& error) {
    SetStatus({.status = DriverStatus::kError,
               .detail = std::string("cannot start the driver child: ") + error.what()});
    restart_.After(policy_.NextDelay(/*list_changed=*/false, loop_.now()));
  }
}

std::string DriverSupervisor::Instructions() {
  nvml::Options options = options_;
  options.quarantine = quarantine_.At(loop_.now());
  for (const auto& [index, until] : options.quarantine) {
    unread_[index] = until;
    heard_from_.insert(index);
  }
  for (const auto& [uuid, handover] : handovers_) options.handovers.push_back(handover);
  std::string line = wire::Encode(options);
  if (line.size() <= kMaxInstructionBytes) return line;
  for (nvml::Handover& handover : options.handovers) handover.processes.reset();
  return wire::Encode(options);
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
  if (report.status == DriverStatus::kStarting) quarantine_.Clear();
  if (report.status != DriverStatus::kOk) return Abandon(report.status, report.detail);
  std::erase_if(unread_, [now = loop_.now()](const auto& entry) { return entry.second <= now; });
  // NVML can count its GPUs without the driver. So after the first heartbeat, only a GPU's report
  // shows that the driver still works.
  const bool is_life = !std::exchange(heartbeat_, report) || std::ssize(unread_) >= report.gpus;
  if (is_life) policy_.OnSignOfLife(loop_.now());
  if (is_life || status() == DriverStatus::kOk) SetStatus(report);
}

void DriverSupervisor::Handle(const GpuIdentity& identity) {
  node_.ChangeDevices([&](Devices& devices) { devices.Admit(identity); });
}

void DriverSupervisor::Handle(const GpuReport& report) {
  const Moment now = loop_.moment();
  policy_.OnSignOfLife(now.steady);
  if (status() != DriverStatus::kOk) SetStatus(heartbeat_.value());
  heard_from_.insert(report.identity.index);
  if (report.condition == GpuCondition::kAnswering) {
    RecordSource(Source::kXidEvents, report.identity.index, report.xid_failure);
    RecordSource(Source::kGpm, report.identity.index, report.gpm_failure);
  }
  const Gpu* gpu = node_.Apply(report, now);
  if (gpu != nullptr) {
    handovers_[gpu->identity.uuid] = HandoverAfter(report, *gpu, now.steady);
  } else {
    const std::string text =
        "GPU " + std::to_string(report.identity.index) + " does not tell its UUID";
    log_.Once({text, text});
  }
  on_change_(gpu);
}

// The source is up while it fails on no GPU, and has no series until some GPU offers it. The child
// has logged the failure.
void DriverSupervisor::RecordSource(Source source, int index,
                                    const std::optional<std::string>& failure) {
  if (!failure && !node_.host().sources().contains(source)) return;
  std::map<int, std::string>& failures = failures_[source];
  failures.erase(index);
  if (failure && !failure->empty()) failures[index] = fmt::format("GPU {}: {}", index, *failure);
  node_.host().RecordRead(source, failures.empty() ? "" : failures.begin()->second,
                          loop_.moment().wall);
}

void DriverSupervisor::Handle(const XidReport& report) {
  node_.ChangeDevices(
      [&](Devices& devices) { devices.CountXid(report.uuid, report.xid, loop_.moment()); });
  on_change_(nullptr);
}

void DriverSupervisor::Handle(const SkippedGpu& gpu) {
  heard_from_.insert(gpu.index);
  unread_[gpu.index] = Time::max();
  node_.ChangeDevices([&](Devices& devices) { devices.Skip(gpu); });
  const std::string text = fmt::format("GPU {} is skipped, as collect.skip_gpus says", gpu.index);
  log_.Once({text, text});
  on_change_(nullptr);
}

void DriverSupervisor::Handle(const CrashReport& crash) {
  if (crash.index < 0)
    return Abandon(DriverStatus::kCrashed, crash.call + " crashed the driver child");
  const std::string what = fmt::format("{} on GPU {}", crash.call, crash.index);
  if (const auto length = quarantine_.OnCrash(crash.index, policy_.started(), loop_.now())) {
    log::Warning("{} keeps crashing the driver's library; that GPU is left alone for {}", what,
                 FormatDuration(*length));
    policy_.ForgetFailures();
  }
  Abandon(DriverStatus::kCrashed, what + " crashed the driver child");
}

void DriverSupervisor::OnExit(const std::string& failure) {
  if (!child_->stopping()) {
    Abandon(DriverStatus::kCrashed, "the driver child " + (failure.empty() ? "exited" : failure));
  }
  child_.reset();
  silence_.Cancel();
  if (wanted_) {
    const Duration delay =
        policy_.NextDelay(/*list_changed=*/status() == DriverStatus::kStarting, loop_.now());
    log::Debug("the next driver child starts in {}", FormatDuration(delay));
    restart_.After(delay);
  }
  on_change_(nullptr);
}

void DriverSupervisor::CheckSilence() {
  if (!child_) return;
  if (child_->stopping()) {
    if (status() != DriverStatus::kStarting) return;
    return SetStatus(
        {.status = DriverStatus::kHung, .detail = "the old driver child will not end"});
  }
  const Time now = loop_.now();
  const ChildPolicy::Silence silence = policy_.CheckSilence(now);
  const std::string detail =
      "the driver has not answered for " + FormatDuration(policy_.silence_limit());
  switch (silence.kind) {
    case ChildPolicy::Silence::Kind::kGiveUp:
      return Abandon(DriverStatus::kHung, detail);
    case ChildPolicy::Silence::Kind::kHung:
      silence_.At(silence.next_check);
      return SetStatus({.status = DriverStatus::kHung, .detail = detail});
    case ChildPolicy::Silence::Kind::kNone:
      return silence_.At(std::min(silence.next_check, MarkSilentGpusDown(now)));
  }
}

// Returns when the next of the others will have been silent for too long.
Time DriverSupervisor::MarkSilentGpusDown(Time now) {
  Time next = Time::max();
  std::vector<std::string> silent;
  for (const Gpu& gpu : node_.devices().gpus()) {
    if (!gpu.up()) continue;
    if (const Time deadline = gpu.last_report + policy_.silence_limit(); now < deadline) {
      next = std::min(next, deadline);
    } else {
      silent.push_back(gpu.identity.uuid);
    }
  }
  if (silent.empty()) return next;
  // Only after the loop: a change can end a roll call, which adds and removes GPUs.
  node_.ChangeDevices([&](Devices& devices) {
    for (const std::string& uuid : silent) devices.MarkDown(uuid);
  });
  on_change_(nullptr);
  return next;
}

void DriverSupervisor::Abandon(DriverStatus why, const std::string& detail) {
  // Looking again for a driver that is not there does not count as a restart.
  const bool was_working = status() == DriverStatus::kOk;
  if (was_working || why == DriverStatus::kCrashed || why == DriverStatus::kHung) {
    node_.ChangeDevices([](Devices& devices) { devices.CountDriverRestart(); });
  }
  child_->Stop();
  SetStatus({.status = why, .detail = detail});
}

void DriverSupervisor::SetStatus(const DriverReport& report) {
  node_.Apply(report);
  const Moment now = loop_.moment();
  const bool ok = report.status == DriverStatus::kOk;
  node_.host().RecordRead(Source::kNvml, ok ? "" : std::string(NameOf(report.status)), now.wall);
  log_.Status(report, now.steady);
  on_change_(nullptr);
}

}  // namespace gputally
