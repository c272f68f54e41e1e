// The commands that show and change what has happened to the GPUs.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/dates.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "control/client.h"
#include "control/event_json.h"
#include "control/protocol.h"
#include "loop/now.h"
#include "model/devices/pci_address.h"
#include "store/reader.h"
#include "supervisor/event_log.h"

namespace gputally {
namespace {

void AskAndPrint(const Settings& settings, const std::vector<std::string>& request) {
  const std::string reply = ControlClient(settings.control.socket).Ask(request);
  for (const std::string_view sentence : Split(reply, "\t"))
    Print(Printable(sentence, 2000) + '\n');
}

std::vector<Event> FindEvents(const Settings& settings, const EventQuery& query) {
  try {
    std::vector<std::string> request = {"events",
                                        fmt::format("since={:.0f}", UnixSeconds(query.since))};
    if (!query.gpu.empty()) request.push_back("gpu=" + query.gpu);
    const std::string reply = ControlClient(settings.control.socket).Ask(request);
    if (reply.starts_with(kFromMemory))
      Say("the store is off or unusable, so these are only the latest events since the daemon "
          "started");
    return EventsFromJson(std::string_view(reply).substr(reply.find(' ') + 1));
  } catch (const DaemonGone&) {
    std::optional<std::vector<Event>> stored;
    if (!settings.state.directory.empty())
      stored = ReadStoredEvents(settings.state.directory, query);
    if (!stored) throw;
    return std::move(*stored);
  }
}

}  // namespace

void PrintEvents(const Settings& settings, const std::string& since, const std::string& gpu,
                 bool json) {
  EventQuery query{.gpu = CanonicalPciAddress(gpu).value_or(gpu)};
  if (!since.empty())
    query.since = std::max<WallTime>(
        WallTime(), std::chrono::floor<std::chrono::seconds>(ParseTime(since, WallNow())));
  const std::vector<Event> events = FindEvents(settings, query);
  if (events.size() >= query.limit)
    Say(fmt::format("these are the newest {}; ask for fewer with --since or --gpu", query.limit));
  if (json) return Print(EventsJson(events, 2) + '\n');
  std::string text = events.empty() ? "No events.\n" : "";
  for (const Event& event : events)
    text += fmt::format("{}  {}\n", FormatLocalTime(event.time), Printable(Describe(event), 4000));
  Print(text);
}

void Drain(const Settings& settings, const std::string& gpu, const std::string& reason) {
  std::vector<std::string> request = {"drain", gpu};
  for (const std::string_view word : Split(reason, " \t\r\n")) request.emplace_back(word);
  if (request.size() == 2)
    throw UsageError("--reason must say why, for whoever finds the GPU drained");
  AskAndPrint(settings, request);
}

void ClearFault(const Settings& settings, const std::string& gpu) {
  AskAndPrint(settings, {"clear-fault", gpu, "explain"});
}

}  // namespace gputally
