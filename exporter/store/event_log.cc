#include "store/event_log.h"

#include <fmt/format.h>

#include <chrono>

#include "base/log.h"
#include "record/event.h"

namespace gputally {

bool EventLog::Take(const Event& event, Time now) {
  const bool is_xid = event.kind == NameOf(EventKind::kXid);
  const bool can_storm = is_xid || event.kind == NameOf(EventKind::kSxid);
  Limits& limits =
      limits_[{event.gpu, event.kind, is_xid ? MeaningOf(event.code).cause : XidCause::kNotice}];

  const std::string line = EventText(event);
  const bool is_logged = limits.logged.Allows(now, line);
  if (is_logged) {
    const bool is_bad = can_storm || event.kind == NameOf(EventKind::kFault);
    log::Write(is_bad ? log::Level::kWarning : log::Level::kInfo,
               limits.logged.exhausted()
                   ? line + "; more of its kind are counted, but not logged for a minute"
                   : line);
  }
  return !can_storm || limits.stored.Allows(now) || is_logged;
}

}  // namespace gputally
