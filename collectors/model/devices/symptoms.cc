#include "model/devices/symptoms.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

using enum Reading;

// So that one call which a board answers badly by design is no fault.
constexpr double kManyFailingCalls = 3;

struct Finding {
  std::optional<bool> present;  // Nothing if the readings do not tell.
  Duration Graces::* grace = nullptr;
  std::string detail;
};

template <Reading kReading, Duration Graces::* kGrace = nullptr>
Finding AboveZero(const Gpu& gpu) {
  const std::optional<double> value = gpu.tally.Latest(kReading);
  return value ? Finding{*value > 0, kGrace} : Finding();
}

// Older drivers have no such field. With them it is given only while a call asks for a reset.
Finding RecoveryAction(const Gpu& gpu) {
  const Finding finding = AboveZero<kRecoveryAction>(gpu);
  return finding.present || gpu.has_recovery_field ? finding : Finding{false};
}

Finding FailingCalls(const Gpu& gpu) {
  const std::optional<double> calls = gpu.tally[kFailingCalls];
  return calls ? Finding{*calls >= kManyFailingCalls, &Graces::brief} : Finding();
}

Finding Fabric(const Gpu& gpu) {
  const std::optional<double> state = gpu.tally[kFabricState];
  if (!state) return {};
  if (*state == 0) return {false};
  if (*state != kFabricCompleted)
    return {true, &Graces::start_up, "it has not finished registering"};
  if (gpu.tally[kFabricStatus] > 0) return {true, nullptr, "it was refused"};
  return {gpu.tally[kFabricUnhealthy] == 1, &Graces::links, "its health is bad"};
}

Finding LostLinks(const Gpu& gpu) {
  if (gpu.tally[kMigEnabled] == 1) return {false};
  const std::optional<int> up = gpu.links_up;
  if (!up) return {};
  // After a reset or a boot, links stay down until the fabric manager has trained them.
  return {*up < gpu.most_links, gpu.links_have_come_up ? &Graces::links : &Graces::start_up,
          std::to_string(*up) + " of " + std::to_string(gpu.most_links)};
}

struct Symptom {
  Reason reason;
  Finding (*find)(const Gpu&);
};

constexpr Symptom kSymptoms[] = {
    {Reason::kEccUncorrected, AboveZero<kEccUncorrected>},
    {Reason::kRemapPending, AboveZero<kRemapPending>},
    {Reason::kRemapFailed, AboveZero<kRemapFailed>},
    {Reason::kRetirementPending, AboveZero<kRetirementPending>},
    {Reason::kRecoveryAction, RecoveryAction},
    {Reason::kHwThermal, AboveZero<kThrottledHwThermal, &Graces::start_up>},
    {Reason::kHwPowerBrake, AboveZero<kThrottledHwPowerBrake, &Graces::start_up>},
    {Reason::kSramThreshold, AboveZero<kSramThresholdExceeded>},
    {Reason::kFailingCalls, FailingCalls},
    {Reason::kFabric, Fabric},
    {Reason::kNvLinkLost, LostLinks},
};

constexpr Reason kCuredByReset[] = {Reason::kXid,
                                    Reason::kSxid,
                                    Reason::kEccUncorrected,
                                    Reason::kRemapPending,
                                    Reason::kRetirementPending,
                                    Reason::kRecoveryAction};

}  // namespace

void NoteSymptoms(Gpu& gpu, const Graces& graces, Moment now) {
  gpu.has_recovery_field |= gpu.tally[kRecoveryAction] == 0;
  if (const std::optional<int> up = gpu.links_up; up >= gpu.most_links) {
    gpu.most_links = *up;
    gpu.links_have_come_up = true;
  }
  for (const auto& [reason, find] : kSymptoms) {
    Finding finding = find(gpu);
    if (finding.present == true) {
      gpu.health.Note({reason, 0, std::move(finding.detail), now.wall},
                      finding.grace == nullptr ? Duration(0) : graces.*finding.grace, now.steady);
    } else if (finding.present || !gpu.health.Stands(reason)) {
      gpu.health.End(reason, "its readings no longer show it");
    }
  }
}

bool ShowsSymptom(const Gpu& gpu, Reason reason) {
  const auto* symptom = std::ranges::find(kSymptoms, reason, &Symptom::reason);
  return symptom != std::end(kSymptoms) && gpu.up() && symptom->find(gpu).present == true;
}

void CureAsByReset(Gpu& gpu, const std::string& why, WallTime now, std::optional<Time> kept_after) {
  const auto is_cured = [&](const GpuHealth::Problem& problem) {
    const Reason reason = problem.fault.reason;
    const bool came_later = kept_after && problem.last_seen >= *kept_after;
    return std::ranges::count(kCuredByReset, reason) > 0 && !came_later &&
           !ShowsSymptom(gpu, reason);
  };
  if (!gpu.health.EndIf(is_cured, why).empty()) gpu.cured = now;
}

}  // namespace gputally
