#include "model/health/symptoms.h"

#include <algorithm>

namespace gputally {
namespace {

using enum Reading;

// So that one call which a board answers badly by design is no fault.
constexpr double kManyFailingCalls = 3;

// A problem for as long as one reading is above 0.
struct Flag {
  Reason reason;
  Reading reading;
  Duration Graces::* grace = nullptr;
};

constexpr Flag kFlags[] = {
    {Reason::kEccUncorrected, kEccUncorrected},
    {Reason::kRemapPending, kRemapPending},
    {Reason::kRemapFailed, kRemapFailed},
    {Reason::kRetirementPending, kRetirementPending},
    {Reason::kHwThermal, kThrottledHwThermal, &Graces::start_up},
    {Reason::kHwPowerBrake, kThrottledHwPowerBrake, &Graces::start_up},
    {Reason::kSramThreshold, kSramThresholdExceeded},
};

Finding FindFailingCalls(const Tally& tally) {
  const std::optional<double> calls = tally[kFailingCalls];
  return calls ? Finding{*calls >= kManyFailingCalls, &Graces::brief} : Finding();
}

}  // namespace

bool Symptoms::Covers(Reason reason) {
  return std::ranges::count(kFlags, reason, &Flag::reason) > 0 ||
         reason == Reason::kRecoveryAction || reason == Reason::kFailingCalls ||
         reason == Reason::kFabric || reason == Reason::kNvLinkLost;
}

void Symptoms::Update(const Tally& tally, const Observation& seen) {
  for (const auto& [reason, reading, grace] : kFlags) {
    const std::optional<double> value = tally.Latest(reading);
    findings_[reason] = value && !seen.unreliable[reading] ? Finding{*value > 0, grace} : Finding();
  }
  findings_[Reason::kRecoveryAction] = FindRecoveryAction(tally, seen);
  findings_[Reason::kFailingCalls] = FindFailingCalls(tally);
  findings_[Reason::kFabric] = FindFabric(tally);
  findings_[Reason::kNvLinkLost] = FindLostLinks(tally, seen);
}

void Symptoms::Interrupt() {
  findings_ = {};
  links_up_.reset();
  links_have_come_up_ = false;
}

// Older drivers have no such field. With them it is given only while a call asks for a reset.
Finding Symptoms::FindRecoveryAction(const Tally& tally, const Observation& seen) {
  const std::optional<double> action = tally[kRecoveryAction];
  has_recovery_field_ |= action == 0;
  if (action) return action == kRecoverImexDomain ? Finding() : Finding{*action > 0};
  return has_recovery_field_ || seen.unreliable[kRecoveryAction] ? Finding() : Finding{false};
}

Finding Symptoms::FindFabric(const Tally& tally) {
  const std::optional<double> state = tally[kFabricState];
  if (!state) return {};
  if (*state == 0) return {false};
  if (*state != kFabricCompleted)
    return {true, &Graces::start_up, "it has not finished registering"};
  if (tally[kFabricStatus] > 0) return {true, nullptr, "it was refused"};
  const std::optional<double> unhealthy = tally[kFabricUnhealthy];
  has_fabric_health_ |= unhealthy.has_value();
  if (!unhealthy && has_fabric_health_) return {};
  return {unhealthy == 1, &Graces::links, "its health is bad"};
}

Finding Symptoms::FindLostLinks(const Tally& tally, const Observation& seen) {
  links_up_ = seen.links_up;
  // MIG mode switches a link off at both ends. In a fabric, the other end is a switch.
  const bool may_be_off =
      tally[kMigEnabled] == 1 || (seen.peers_are_away && tally[kFabricState].value_or(0) == 0);
  if (may_be_off) links_have_come_up_ = false;
  if (!links_up_ || (may_be_off && *links_up_ < most_links_)) return {};
  most_links_ = std::max(most_links_, *links_up_);
  links_have_come_up_ |= *links_up_ == most_links_;
  // After a reset or a boot, links stay down until the fabric manager has trained them.
  return {*links_up_ < most_links_, links_have_come_up_ ? &Graces::links : &Graces::start_up,
          std::to_string(*links_up_) + " of " + std::to_string(most_links_)};
}

}  // namespace gputally
