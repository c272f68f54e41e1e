#pragma once

#include <string_view>

#include "model/vocabulary.h"

namespace gputally {

enum class XidCause { kApplication, kNotice, kHardware, kCount };

inline constexpr Term<XidCause> kXidCauses[] = {
    {XidCause::kApplication, "application", "A job did something wrong; the GPU is fine."},
    {XidCause::kNotice, "notice", "Nothing is broken, or another reading tells whether it is."},
    {XidCause::kHardware, "hardware", "The GPU is unfit until it is reset."},
};
static_assert(IsComplete(kXidCauses));

constexpr const Term<XidCause>& TermOf(XidCause cause) {
  return kXidCauses[static_cast<size_t>(cause)];
}

struct XidMeaning {
  XidCause cause = XidCause::kHardware;
  std::string_view description;
  // A notice that is a hardware fault if the kernel log calls it fatal, or if the driver then asks
  // for a recovery action.
  bool may_be_fatal = false;
};

// A code that is newer than this table is taken for a hardware fault.
XidMeaning MeaningOf(int xid);

inline constexpr int kXidFellOffBus = 79;

// NVML sends these once for each channel that is open on the GPU, so one event can arrive many
// times.
constexpr bool IsSentForEachChannel(int xid) { return xid == kXidFellOffBus || xid == 120; }

}  // namespace gputally
