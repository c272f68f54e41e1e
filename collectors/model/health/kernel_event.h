#pragma once

#include <optional>
#include <string>

#include "model/health/health_record.h"

namespace gputally {

// What one record of the kernel log says about NVIDIA's devices.
struct KernelEvent {
  enum class Kind { kXid, kSxid, kFellOffBus, kDriverLoaded };

  Kind kind = Kind::kXid;
  LogPosition position;
  bool backlog = false;     // It was in the log before gputally began to read.
  std::string pci_address;  // Of the GPU or the NVSwitch, as sysfs writes it.
  int code = 0;
  std::optional<bool> fatal;  // If the record says so.
  std::string text;           // Of an Xid: the message, without the process's id and name.
};

}  // namespace gputally
