#include "model/health/xid_matcher.h"

#include <chrono>

#include "model/health/xid.h"

namespace gputally {
namespace {

// Both origins report within this long of each other.
constexpr Duration kWindow = std::chrono::seconds(10);

}  // namespace

XidMatcher::Sighting XidMatcher::See(int xid, Origin origin, Time now) {
  const auto [entry, is_first] = bursts_.try_emplace(xid);
  Burst& burst = entry->second;
  const bool recent = !is_first && now - burst.last < kWindow;
  if (!recent) burst.unmatched = 0;
  const int step = origin == Origin::kNvml ? 1 : -1;
  const bool is_echo = burst.unmatched * step < 0;
  if (!is_echo && recent && origin == Origin::kNvml && IsSentForEachChannel(xid))
    return Sighting::kRepeat;
  burst = {now, burst.unmatched + step};
  return is_echo ? Sighting::kEcho : Sighting::kNew;
}

}  // namespace gputally
