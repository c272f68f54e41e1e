#include "control/event_json.h"

#include "base/dates.h"
#include "store/owner_json.h"

namespace gputally {

using Json = nlohmann::ordered_json;

std::string EventsJson(const std::vector<Event>& events, int indent) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json = Json::array();
  for (const Event& event : events) {
    Json owners = Json::array();
    for (const Owner& owner : event.owners) owners.push_back(LabelsOf(owner));
    json.push_back({{"time", FormatRfc3339(event.time)},
                    {"timestamp_seconds", UnixSeconds(event.time)},
                    {"kind", event.kind},
                    {"gpu", event.gpu ? Json(*event.gpu) : Json()},
                    {"uuid", or_null(event.uuid)},
                    {"pci_address", or_null(event.pci_address)},
                    {"reason", or_null(event.reason)},
                    {"code", event.code == 0 ? Json() : Json(event.code)},
                    {"text", event.text},
                    {"owners", owners}});
  }
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

std::vector<Event> EventsFromJson(std::string_view text) {
  std::vector<Event> events;
  for (const Json& json : Json::parse(text)) {
    Event& event = events.emplace_back();
    const auto take = [&](const char* key, auto& member) {
      if (!json.at(key).is_null()) json.at(key).get_to(member);
    };
    event.time = FromUnixSeconds(json.at("timestamp_seconds"));
    if (!json.at("gpu").is_null()) event.gpu = json.at("gpu").get<int>();
    take("kind", event.kind);
    take("uuid", event.uuid);
    take("pci_address", event.pci_address);
    take("reason", event.reason);
    take("code", event.code);
    take("text", event.text);
    for (const Json& owner : json.at("owners")) event.owners.push_back(OwnerFrom(owner));
  }
  return events;
}

}  // namespace gputally
