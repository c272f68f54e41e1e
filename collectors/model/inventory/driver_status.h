#pragma once

#include "model/vocabulary.h"

namespace gputally {

enum class DriverStatus {
  kOk,
  kStarting,
  kNoLibrary,
  kNotLoaded,
  kVersionMismatch,
  kNoPermission,
  kError,
  kHung,
  kCrashed,
  kPaused,
  kAsleep,
  kCount,
};

inline constexpr Term<DriverStatus> kDriverStatuses[] = {
    {DriverStatus::kOk, "ok", "The driver answers."},
    {DriverStatus::kStarting, "starting", "Waiting for the driver's first answer."},
    {DriverStatus::kNoLibrary, "no_library", "NVIDIA's management library is missing.",
     "Install the driver, or name the library in path.nvml. A container needs the NVIDIA runtime."},
    {DriverStatus::kNotLoaded, "not_loaded", "The NVIDIA kernel module is not loaded.",
     "Run nvidia-smi as root, and read dmesg."},
    {DriverStatus::kVersionMismatch, "version_mismatch",
     "The library and the kernel module differ, as after an upgrade.",
     "Reload the module, or reboot."},
    {DriverStatus::kNoPermission, "no_permission",
     "gputally may not open the driver's device files.",
     "Check their modes in /dev, and its user's groups."},
    {DriverStatus::kError, "error", "The driver failed.",
     "gputally keeps trying; its log and dmesg may say why."},
    {DriverStatus::kHung, "hung", "The driver does not answer.",
     "gputally keeps trying; dmesg may say why."},
    {DriverStatus::kCrashed, "crashed", "A call into the driver's library crashed.",
     "gputally keeps trying; its log names the call."},
    {DriverStatus::kPaused, "paused", "An operator has told gputally to let go of the driver.",
     "The pause ends by itself, or with gputally resume."},
    {DriverStatus::kAsleep, "asleep",
     "The GPUs are suspended, and collect.let_sleep leaves them so."},
};
static_assert(IsComplete(kDriverStatuses));

constexpr const Term<DriverStatus>& TermOf(DriverStatus status) {
  return kDriverStatuses[static_cast<size_t>(status)];
}

}  // namespace gputally
