#include "model/health/remedy.h"

#include <algorithm>
#include <string_view>

namespace gputally {
namespace {

constexpr double kRecoveryActionReboot = 2;

// A GPU that does not answer, or is off the bus, cannot be reset.
bool NeedsReboot(const Gpu& gpu) {
  return gpu.tally[Reading::kRecoveryAction] == kRecoveryActionReboot ||
         std::ranges::any_of(gpu.health.Faults(), [](const Fault& fault) {
           return fault.reason == Reason::kMissing ||
                  TermOf(fault.reason).remedy == kRemedyReboot ||
                  (fault.reason == Reason::kXid && fault.code == kXidFellOffBus);
         });
}

std::string_view TemplateFor(const Gpu& gpu, const Fault& fault) {
  if (fault.reason == Reason::kDown && !fault.detail.empty()) return kRemedyDriver;
  if (fault.reason == Reason::kMissing && gpu.identity.uuid.empty())
    return gpu.PciAddress().empty() ? kRemedyExpected : kRemedyNeverListed;
  const std::string_view remedy = TermOf(fault.reason).remedy;
  return remedy.starts_with(kRemedyReset) && NeedsReboot(gpu) ? kRemedyReboot : remedy;
}

}  // namespace

void FillIn(std::string& remedy, std::string_view blank, std::string_view value) {
  if (value.empty()) return;
  for (size_t place = 0; (place = remedy.find(blank, place)) != std::string::npos;
       place += value.size())
    remedy.replace(place, blank.size(), value);
}

std::string RemedyFor(const Gpu& gpu, const Fault& fault) {
  std::string remedy(TemplateFor(gpu, fault));
  const std::string& uuid = gpu.identity.uuid;
  FillIn(remedy, "<gpu>", std::to_string(gpu.number));
  FillIn(remedy, "<address>", gpu.PciAddress());
  FillIn(remedy, "<uuid>", uuid.empty() ? gpu.PciAddress() : uuid);
  return remedy;
}

}  // namespace gputally
