#pragma once

#include "model/vocabulary.h"

namespace gputally {

// Why a GPU is not healthy.
enum class Reason {
  kDown,
  kXid,
  kEccUncorrected,
  kRemapPending,
  kRemapFailed,
  kRetirementPending,
  kRecoveryAction,
  kHwThermal,
  kHwPowerBrake,
  kSramThreshold,
  kFailingCalls,
  kFabric,
  kNvLinkLost,
  kSxid,
  kCuda,
  kMissing,
  kDrained,
  kCount,
};

inline constexpr Term<Reason> kReasons[] = {
    {Reason::kDown, "down", "It does not answer.",
     "See the driver's status and dmesg. A GPU that fell off the bus needs a reboot."},
    {Reason::kXid, "xid", "The driver reported a hardware Xid, or one that gputally does not know.",
     "Let its jobs end, and reset it."},
    {Reason::kEccUncorrected, "ecc_uncorrected", "Memory had an error that ECC could not correct.",
     "Rerun the job that it hit, and reset the GPU."},
    {Reason::kRemapPending, "remap_pending", "A bad memory row waits for a reset.",
     "Let its jobs end, and reset it."},
    {Reason::kRemapFailed, "remap_failed", "A bad memory row could not be replaced.",
     "Replace the board."},
    {Reason::kRetirementPending, "retirement_pending", "A bad memory page waits for a reset.",
     "Let its jobs end, and reset it."},
    {Reason::kRecoveryAction, "recovery_action",
     "The driver asks for a reset, a reboot or a drain.",
     "Do what gputally_gpu_recovery_action names."},
    {Reason::kHwThermal, "hw_thermal", "It is so hot that the hardware slows it down.",
     "Check fans, airflow and the room."},
    {Reason::kHwPowerBrake, "hw_power_brake", "The power supply has told it to slow down.",
     "Check the supplies and cables."},
    {Reason::kSramThreshold, "sram_threshold",
     "Its on-chip memory has had more errors than NVIDIA allows.", "Replace the board."},
    {Reason::kFailingCalls, "failing_calls",
     "It answers some of the driver's calls, and fails others.", "Read dmesg, and reset it."},
    {Reason::kFabric, "fabric", "The NVLink fabric has not taken it in, or calls it unhealthy.",
     "Check nvidia-fabricmanager and its log."},
    {Reason::kNvLinkLost, "nvlink_lost", "Fewer of its NVLinks are up than have been.",
     "Reset it. If links were removed on purpose, run gputally clear-fault."},
    {Reason::kSxid, "sxid", "An NVSwitch reported a fatal error.",
     "Let all jobs end, and reset all GPUs and switches."},
    {Reason::kCuda, "cuda", "CUDA cannot start on this node.",
     "Check nvidia-fabricmanager; gputally_cuda_error_info has the error."},
    {Reason::kMissing, "missing",
     "It was here, or is on the PCI bus, but the driver does not list it.",
     "Read dmesg, and reboot. If it was removed on purpose, run gputally clear-fault."},
    {Reason::kDrained, "drained", "An operator has taken it out of service.",
     "Run gputally clear-fault when it may work again."},
};
static_assert(IsComplete(kReasons));

constexpr const Term<Reason>& TermOf(Reason reason) {
  return kReasons[static_cast<size_t>(reason)];
}

}  // namespace gputally
