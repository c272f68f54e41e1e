#pragma once

#include <string_view>

namespace gputally {

enum class XidCause {
  kApplication,  // A job did something wrong; the GPU is fine.
  kNotice,       // Nothing is broken, or another reading tells whether it is.
  kHardware,     // The GPU is unhealthy until it is reset.
};

struct XidMeaning {
  int xid = 0;
  XidCause cause = XidCause::kHardware;
  std::string_view description;
};

// A code that is not known is taken for a hardware fault.
XidMeaning MeaningOf(int xid);

}  // namespace gputally
