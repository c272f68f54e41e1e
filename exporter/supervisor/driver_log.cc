#include "supervisor/driver_log.h"

#include <fmt/format.h>

#include "base/log.h"

namespace gputally {
namespace {

constexpr size_t kMaxNotices = 1000;
constexpr int kStatusLinesPerMinute = 32;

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

void DriverLog::Status(const DriverReport& report, Time now) {
  if (report.status == DriverStatus::kStarting && report.detail.empty()) return;
  const std::string sentence = Sentence(report);
  if (sentence == logged_sentence_) return;
  // An operator's pause and its end are always logged. Another change that is held back here is
  // logged by a later report, if it lasts.
  const bool pause =
      report.status == DriverStatus::kPaused || logged_status_ == DriverStatus::kPaused;
  LogThrottle& throttle =
      statuses_.try_emplace(report.status, kStatusLinesPerMinute, std::chrono::minutes(1))
          .first->second;
  if (!pause && !throttle.Allows(now, sentence)) return;
  logged_status_ = report.status;
  logged_sentence_ = sentence;
  const bool routine = report.status == DriverStatus::kOk || report.status == DriverStatus::kPaused;
  log::Write(routine ? log::Level::kInfo : log::Level::kWarning, sentence);
}

void DriverLog::Once(const Notice& notice) {
  if (noticed_.size() >= kMaxNotices || !noticed_.insert(notice.topic).second) return;
  log::Write(log::Level::kInfo, notice.text);
  if (noticed_.size() == kMaxNotices)
    log::Warning("{} kinds of failed call have been logged; no more will be", kMaxNotices);
}

}  // namespace gputally
