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
  kTestWrong,
  kTestFailed,
  kMissing,
  kDrained,
  kCount,
};

// Each remedy is a template, which RemedyFor fills in for one GPU.
inline constexpr std::string_view kRemedyReset =
    "Let its jobs end, then reset it as root: `gputally pause; nvidia-smi --gpu-reset -i <uuid>; "
    "gputally resume`.";
inline constexpr std::string_view kRemedyResetAndClear =
    "Let its jobs end, then reset it as root: `gputally pause; nvidia-smi --gpu-reset -i <uuid>; "
    "gputally resume`. If the fault stays, gputally cannot prove the reset: run `gputally "
    "clear-fault <gpu>`.";
inline constexpr std::string_view kRemedyReboot =
    "Read dmesg, let the node's jobs end, and run `reboot`.";
inline constexpr std::string_view kRemedyReplace =
    "Save the output of `nvidia-bug-report.sh` for the vendor, and replace the board.";
// For a GPU that is down because the driver is.
inline constexpr std::string_view kRemedyDriver =
    "Mend the driver; `gputally status` says what is wrong with it.";
// For a GPU of which nothing is known but that health.expect_gpus counts it.
inline constexpr std::string_view kRemedyExpected =
    "Look for it with `lspci -d 10de:`, and reseat it. If the node has all that it should, correct "
    "`health.expect_gpus` and restart gputally.";
// For a card on the bus that the driver has never listed.
inline constexpr std::string_view kRemedyNeverListed =
    "Read dmesg for why the driver ignores it. If it is not meant for jobs, as an old display "
    "card, add <address> to `collect.skip_gpus` and restart gputally.";

inline constexpr Term<Reason> kReasons[] = {
    {Reason::kDown, "down", "It does not answer.", kRemedyReboot},
    {Reason::kXid, "xid", "The driver reported a hardware Xid, or one that gputally does not know.",
     kRemedyResetAndClear},
    {Reason::kEccUncorrected, "ecc_uncorrected", "Memory had an error that ECC could not correct.",
     kRemedyResetAndClear},
    {Reason::kRemapPending, "remap_pending", "A bad memory row waits for a reset.", kRemedyReset},
    {Reason::kRemapFailed, "remap_failed", "A bad memory row could not be replaced.",
     kRemedyReplace},
    {Reason::kRetirementPending, "retirement_pending", "A bad memory page waits for a reset.",
     kRemedyReset},
    {Reason::kRecoveryAction, "recovery_action",
     "The driver asks for a reset, a reboot or a drain.", kRemedyReset},
    {Reason::kHwThermal, "hw_thermal", "It is so hot that the hardware slows it down.",
     "Check fans, airflow and the room, then run `gputally clear-fault <gpu>`."},
    {Reason::kHwPowerBrake, "hw_power_brake", "The power supply has told it to slow down.",
     "Check the supplies and cables, then run `gputally clear-fault <gpu>`."},
    {Reason::kSramThreshold, "sram_threshold",
     "Its on-chip memory has had more errors than NVIDIA allows.", kRemedyReplace},
    {Reason::kFailingCalls, "failing_calls",
     "It answers some of the driver's calls, and fails others.", kRemedyReset},
    {Reason::kFabric, "fabric", "The NVLink fabric has not taken it in, or calls it unhealthy.",
     "Read `journalctl -u nvidia-fabricmanager`. Let the node's jobs end, then run `systemctl "
     "restart nvidia-fabricmanager`."},
    {Reason::kNvLinkLost, "nvlink_lost", "Fewer of its NVLinks are up than have been.",
     "Let its jobs end, then reset it as root: `gputally pause; nvidia-smi --gpu-reset -i <uuid>; "
     "gputally resume`. If links were removed on purpose, run `gputally clear-fault <gpu>`."},
    {Reason::kSxid, "sxid", "An NVSwitch reported a fatal error.", kRemedyReboot},
    {Reason::kCuda, "cuda", "CUDA cannot start on this node.",
     "For cudaErrorSystemNotReady, run `systemctl restart nvidia-fabricmanager`. Otherwise let the "
     "node's jobs end, and run `reboot`."},
    {Reason::kTestWrong, "test_wrong", "It gave a wrong answer in a test.",
     "Send the output of `gputally boards <gpu>` to the vendor, and replace the board. No later "
     "test ends this; only `gputally clear-fault <gpu>` does."},
    {Reason::kTestFailed, "test_failed",
     "It hung in a test, or worked at under half its speed, and did so twice.",
     "Check its cooling and its power, reset it, then run `gputally test --gpu <gpu>`. A pass ends "
     "this."},
    {Reason::kMissing, "missing",
     "It was here, or is on the PCI bus, but the driver does not list it.",
     "Read dmesg, let the node's jobs end, and run `reboot`. If it was removed on purpose, run "
     "`gputally clear-fault <gpu>`."},
    {Reason::kDrained, "drained", "An operator has taken it out of service.",
     "Run `gputally clear-fault <gpu>` when it may work again."},
};
static_assert(IsComplete(kReasons));

constexpr const Term<Reason>& TermOf(Reason reason) {
  return kReasons[static_cast<size_t>(reason)];
}

// Whether the reason with this name is a memory error that only the next reading shows. By then
// the error may have killed its job.
constexpr bool IsMemoryError(std::string_view reason) {
  return reason == NameOf(Reason::kEccUncorrected) || reason == NameOf(Reason::kRemapPending) ||
         reason == NameOf(Reason::kRemapFailed) || reason == NameOf(Reason::kRetirementPending);
}

}  // namespace gputally
