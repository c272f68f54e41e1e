#include "model/audience.h"

#include <algorithm>

#include "model/health/problem_list.h"
#include "model/health/reason.h"
#include "model/health/xid.h"

namespace gputally {

Audience Audience::Only(std::vector<std::string> users) const {
  Audience narrower = *this;
  narrower.users_ = std::move(users);
  return narrower;
}

bool Audience::Sees(const Owner& owner) const {
  return !users_ || (owner.has_user() && std::ranges::count(*users_, owner.user) > 0);
}

Owner Audience::Shown(const Owner& owner) const {
  return Sees(owner) ? labels_.Published(owner) : Owner();
}

std::vector<Owner> Audience::Shown(const std::vector<Owner>& owners) const {
  std::vector<Owner> shown;
  for (const Owner& owner : owners) {
    if (Sees(owner)) shown.push_back(Shown(owner));
  }
  return shown;
}

Allocation Audience::Shown(const Allocation& allocation) const {
  if (Sees(allocation.owner)) return allocation;
  return {.gpu = allocation.gpu,
          .instance = allocation.instance,
          .start = allocation.start,
          .end = allocation.end,
          .source = allocation.source};
}

std::optional<Event> Audience::Shown(Event event) const {
  event.owners = Shown(event.owners);
  if (sees_all()) return event;
  if (event.kind == NameOf(EventKind::kXid) && event.owners.empty() &&
      MeaningOf(event.code).cause == XidCause::kApplication) {
    return std::nullopt;
  }
  if (event.kind == NameOf(EventKind::kFault) && event.reason == NameOf(Reason::kDrained))
    event.text = "unfit, drained: " + Explain({.reason = Reason::kDrained});
  return event;
}

}  // namespace gputally
