#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "model/accounting/owner.h"

namespace gputally {

// An owner as an object of the labels that apply, and back.

inline nlohmann::ordered_json LabelsOf(const Owner& owner) {
  auto json = nlohmann::ordered_json::object();
  for (const OwnerLabel& label : kOwnerLabels) {
    if (!(owner.*label.part).empty()) json[std::string(label.name)] = owner.*label.part;
  }
  return json;
}

inline Owner OwnerFrom(const nlohmann::ordered_json& labels) {
  Owner owner;
  for (const OwnerLabel& label : kOwnerLabels)
    owner.*label.part = labels.value(std::string(label.name), "");
  return owner;
}

}  // namespace gputally
