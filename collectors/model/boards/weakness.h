#pragma once

#include <string>

#include "model/time.h"
#include "model/vocabulary.h"

namespace gputally {

// Why a GPU works, but worse than it should. That is no fault. The first six are in the order of
// their Measure.
enum class WeakReason {
  kPcieWidth,
  kPcieGeneration,
  kNvLinks,
  kPowerLimit,
  kEccOff,
  kLowClock,
  kRemappedRows,
  kRepeatedFaults,
  kTest,
  kCount
};

inline constexpr Term<WeakReason> kWeakReasons[] = {
    {WeakReason::kPcieWidth, "pcie_width", "Its PCIe link is narrower than it should be.",
     "Reseat the board and its riser."},
    {WeakReason::kPcieGeneration, "pcie_generation", "Its PCIe link is slower than it should be.",
     "Reseat the board and its riser, and check the slot's setting in the BIOS."},
    {WeakReason::kNvLinks, "nvlinks", "It has fewer NVLinks up than a twin.",
     "Read `nvidia-smi nvlink --status`, and reseat the board or its bridge."},
    {WeakReason::kPowerLimit, "power_limit", "Its power limit is lower than a twin's.",
     "Read `nvidia-smi -q -d POWER`. Set the limit with `nvidia-smi -pl`, or check its cables."},
    {WeakReason::kEccOff, "ecc_off", "ECC is off, though a twin has it on.",
     "Run `nvidia-smi -e 1` for it, and reboot."},
    {WeakReason::kLowClock, "low_clock",
     "Its clock stays low under load, and not for a power cap or a setting.",
     "Check its cooling and its power supply."},
    {WeakReason::kRemappedRows, "remapped_rows", "Much of its memory has had to be replaced.",
     "Send the output of `gputally boards <gpu>` to the vendor."},
    {WeakReason::kRepeatedFaults, "repeated_faults", "It has had three faults within 30 days.",
     "Send the output of `gputally boards <gpu>` to the vendor."},
    {WeakReason::kTest, "test", "Its last test found it weak.",
     "Mend what the test names, then run `gputally test --gpu <gpu>`."},
};
static_assert(IsComplete(kWeakReasons));

constexpr const Term<WeakReason>& TermOf(WeakReason reason) {
  return kWeakReasons[static_cast<size_t>(reason)];
}

// Whether the reason with this name makes a job slower, and so belongs on its receipt.
constexpr bool SlowsJobs(std::string_view reason) {
  return reason != NameOf(WeakReason::kEccOff) && reason != NameOf(WeakReason::kRemappedRows) &&
         reason != NameOf(WeakReason::kRepeatedFaults);
}

struct Weakness {
  std::string reason;  // Text, so that one which a later release has stored can still be shown.
  std::string detail;
  WallTime since;

  bool operator==(const Weakness&) const = default;
};

// Whole sentences, for the GPU with that number.
std::string Explain(const Weakness& weakness);
std::string RemedyFor(int gpu, const Weakness& weakness);

}  // namespace gputally
