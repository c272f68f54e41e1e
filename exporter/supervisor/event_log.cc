#include "supervisor/event_log.h"

#include <fmt/format.h>

#include <chrono>
#include <vector>

#include "base/log.h"
#include "base/text.h"

namespace gputally {
namespace {

constexpr int kMostXidsAMinute = 60;

}  // namespace

std::string Describe(const Owner& owner) {
  std::vector<std::string> parts;
  for (const OwnerLabel& label : kOwnerLabels) {
    const std::string& value = owner.*label.part;
    if (!value.empty())
      parts.push_back(label.part == &Owner::user ? value : fmt::format("{}={}", label.name, value));
  }
  return parts.empty() ? "somebody" : Join(parts, " ");
}

std::string Describe(const Event& event) {
  const std::string& name = event.uuid.empty() ? event.pci_address : event.uuid;
  std::string text =
      event.gpu ? fmt::format("GPU {}{}: ", *event.gpu, name.empty() ? "" : " (" + name + ")") : "";
  text += event.text;
  if (event.owners.empty()) return text;
  if (text.ends_with('.')) text.pop_back();
  std::vector<std::string> owners;
  owners.reserve(event.owners.size());
  for (const Owner& owner : event.owners) owners.push_back(Describe(owner));
  return text + "; on it: " + Join(owners, ", ");
}

bool EventLog::Take(const Event& event, Time now) {
  const bool is_xid = event.kind == NameOf(EventKind::kXid);
  const bool can_storm = is_xid || event.kind == NameOf(EventKind::kSxid);
  Limits& limits =
      limits_[{event.gpu, event.kind, is_xid ? MeaningOf(event.code).cause : XidCause::kNotice}];

  const std::string line = Describe(event);
  const RepeatFilter::Answer answer = limits.lines.Ask(line, now);
  if (answer != RepeatFilter::Answer::kHold) {
    const bool is_bad = can_storm || event.kind == NameOf(EventKind::kFault);
    log::Write(is_bad ? log::Level::kWarning : log::Level::kInfo,
               answer == RepeatFilter::Answer::kPass
                   ? line
                   : line + "; more of its kind are counted, but not logged for a minute");
  }
  if (!can_storm) return true;
  if (now - limits.minute_began >= std::chrono::minutes(1)) {
    limits.minute_began = now;
    limits.in_this_minute = 0;
  }
  return ++limits.in_this_minute <= kMostXidsAMinute || answer == RepeatFilter::Answer::kPass;
}

}  // namespace gputally
