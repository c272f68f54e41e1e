#include "record/event.h"

#include <fmt/core.h>

#include "base/dates.h"
#include "base/text.h"

namespace gputally {

void Keys(JsonKeys& json, Event& event) {
  json.Derived("time", FormatRfc3339(event.time));
  json("timestamp_seconds", event.time);
  json("kind", event.kind);
  json("gpu", event.gpu);
  json.OrNull("uuid", event.uuid);
  json.OrNull("pci_address", event.pci_address);
  json.OrNull("reason", event.reason);
  json.OrNull("code", event.code);
  json("text", event.text);
  json("owners", event.owners);
}

std::string OwnerText(const Owner& owner) {
  std::vector<std::string> parts;
  for (const OwnerLabel& label : kOwnerLabels) {
    const std::string& value = owner.*label.part;
    if (!value.empty())
      parts.push_back(label.part == &Owner::user ? value : fmt::format("{}={}", label.name, value));
  }
  return parts.empty() ? "somebody" : Join(parts, " ");
}

std::string EventText(const Event& event) {
  const std::string& name = event.uuid.empty() ? event.pci_address : event.uuid;
  std::string text =
      event.gpu ? fmt::format("GPU {}{}: ", *event.gpu, name.empty() ? "" : " (" + name + ")") : "";
  text += event.text;
  if (event.owners.empty()) return text;
  if (text.ends_with('.')) text.pop_back();
  std::vector<std::string> owners;
  owners.reserve(event.owners.size());
  for (const Owner& owner : event.owners) owners.push_back(OwnerText(owner));
  return text + "; on it: " + Join(owners, ", ");
}

}  // namespace gputally
