#pragma once

#include <optional>
#include <string_view>

#include "model/health/kernel_event.h"

namespace gputally {

// What a record says about NVIDIA's devices, if it is the kernel's own and says anything. `line` is
// the record's first line as /dev/kmsg gives it, without the line's end:
//   4,1227,5312345678,-;NVRM: Xid (PCI:0000:05:00): 119, pid=123, name=python, Timeout after 6s
std::optional<KernelEvent> ParseKernelRecord(std::string_view line);

}  // namespace gputally
