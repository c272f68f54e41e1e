#pragma once

#include "model/vocabulary.h"

namespace gputally {

// Why a GPU is not healthy.
enum class Reason {
  kDown, kXid, kEccUncorrected, kRemapPending, kRemapFailed, kRetirementPending, kRecoveryAction, kHwThermal, kHwPowerBrake, kCount,
};

inline constexpr Term<Reason> kReasons[] = {
    {Reason::kDown, "down", "It does not answer.",
     "See the driver's status and dmesg. A GPU that fell off the bus needs a reboot."},
    {Reason::kXid, "xid", "The driver reported a hardware Xid, or one that gputally does not know.",
     "Let its jobs end, and reset it."},
    {Reason::kEccUncorrected, "ecc_uncorrected", "Memory had an error that ECC could not correct.",
     "Rerun the job that it hit, and reset the GPU."},
    {Reason::kRemapPending, "remap_pending", "A bad memory row waits for a reset.", "Let its jobs end, and reset it."},
    {Reason::kRemapFailed, "remap_failed", "A bad memory row could not be replaced.", "Replace the board."},
    {Reason::kRetirementPending, "retirement_pending", "A bad memory page waits for a reset.", "Let its jobs end, and reset it."},
    {Reason::kRecoveryAction, "recovery_action", "The driver asks for a reset, a reboot or a drain.",
     "Do what gputally_gpu_recovery_action names."},
    {Reason::kHwThermal, "hw_thermal", "It is so hot that the hardware slows it down.", "Check fans, airflow and the room."},
    {Reason::kHwPowerBrake, "hw_power_brake", "The power supply has told it to slow down.", "Check the supplies and cables."},
};
static_assert(IsComplete(kReasons));

constexpr const Term<Reason>& TermOf(Reason reason) { return kReasons[static_cast<size_t>(reason)]; }

}  // namespace gputally
