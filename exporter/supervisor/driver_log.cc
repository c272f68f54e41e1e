#include "supervisor/driver_log.h"

#include <fmt/format.h>

#include "base/log.h"
#include "model/devices/xid.h"

namespace gputally {
namespace {

constexpr size_t kMaxTopics = 1000;
constexpr Duration kQuietTime = std::chrono::minutes(1);

std::string Sentence(const DriverReport& report) {
  switch (report.status) {
    case DriverStatus::kOk:
      if (report.gpus == 0) return fmt::format("no GPUs: driver {} lists none", report.version);
      return fmt::format("driver {} lists {} GPU{}", report.version, report.gpus,
                         report.gpus == 1 ? "" : "s");
    case DriverStatus::kStarting:
      return "starting afresh: " + report.detail;
    case DriverStatus::kPaused:
      return "paused: " + report.detail;
    default:
      return fmt::format("no GPUs ({}): {}", NameOf(report.status), report.detail);
  }
}

}  // namespace

void DriverLog::Status(const DriverReport& report) {
  if (report.status == DriverStatus::kStarting && report.detail.empty()) return;
  const std::string sentence = Sentence(report);
  if (sentence == status_) return;
  // A change that is held back is logged by a later report, if it lasts.
  const bool wanted = report.status == DriverStatus::kPaused || status_.starts_with("paused");
  if (!wanted && !IsDue(sentence)) return;
  status_ = sentence;
  const bool routine = report.status == DriverStatus::kOk || report.status == DriverStatus::kPaused;
  log::Write(routine ? log::Level::kInfo : log::Level::kWarning, sentence);
}

void DriverLog::Health(const Gpu& gpu) {
  const std::string ailments = fmt::format("{}", fmt::join(gpu.UnhealthyReasons(), ", "));
  std::string& logged = ailments_[gpu.identity.uuid];
  if (ailments == logged || !IsDue(gpu.identity.uuid + ailments)) return;
  logged = ailments;
  if (ailments.empty()) {
    log::Info("GPU {} ({}) is healthy again", gpu.number, gpu.identity.uuid);
  } else {
    log::Warning("GPU {} ({}) is unhealthy: {}", gpu.number, gpu.identity.uuid, ailments);
  }
}

void DriverLog::Xid(const Gpu& gpu, int xid) {
  if (!IsDue(fmt::format("{} {}", gpu.identity.uuid, xid))) return;
  log::Warning("GPU {} ({}): Xid {}: {}", gpu.number, gpu.identity.uuid, xid,
               MeaningOf(xid).description);
}

void DriverLog::Once(const Notice& notice) {
  if (noticed_.size() < kMaxTopics && noticed_.insert(notice.topic).second) {
    log::Write(log::Level::kInfo, notice.text);
  }
}

bool DriverLog::IsDue(const std::string& topic) {
  const Time now = Clock::now();
  std::erase_if(recent_, [&](const auto& entry) { return now - entry.second > kQuietTime; });
  return recent_.size() < kMaxTopics && recent_.try_emplace(topic, now).second;
}

}  // namespace gputally
