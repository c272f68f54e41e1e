#pragma once

#include <string>
#include <string_view>

#include "model/inventory/devices.h"

namespace gputally {

// Whether the node's GPUs can be given work. It drains nodes, so only an active fault is "unfit".
struct Verdict {
  enum class Kind { kFit, kUnfit, kCannotTell };

  Kind kind = Kind::kCannotTell;
  std::string why;

  // Such as "unfit: GPU 3: xid 48". What matters most comes first.
  std::string Line() const;
};

// How a verdict begins, by Verdict::Kind.
inline constexpr std::string_view kVerdictWords[] = {"fit", "unfit", "cannot tell"};

// Why the record of faults and drains cannot be trusted; empty if it can.
std::string DoubtAboutRecord(const Devices& devices);

// Of the whole node, or of `only` that GPU. `ready` is false until every source has had its time.
Verdict Judge(const Devices& devices, bool ready, const Gpu* only = nullptr);

// The same for `gputally check`, which also tells of weak GPUs. If `is_strict`, one is unfit.
Verdict JudgeWithWeak(const Devices& devices, bool ready, const Gpu* only, bool is_strict);

}  // namespace gputally
