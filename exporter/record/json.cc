#include "record/json.h"

#include <cmath>

namespace gputally {

nlohmann::ordered_json LabelsOf(const Owner& owner) {
  auto json = nlohmann::ordered_json::object();
  for (const OwnerLabel& label : kOwnerLabels) {
    if (!(owner.*label.part).empty()) json[std::string(label.name)] = owner.*label.part;
  }
  return json;
}

Owner OwnerFrom(const nlohmann::ordered_json& labels) {
  Owner owner;
  for (const OwnerLabel& label : kOwnerLabels)
    owner.*label.part = labels.value(std::string(label.name), "");
  return owner;
}

nlohmann::ordered_json WholeOrNull(std::optional<double> value) {
  return value ? nlohmann::ordered_json(std::llround(*value)) : nullptr;
}

std::string JsonText(const nlohmann::ordered_json& json, int indent) {
  return json.dump(indent, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
}

void JsonKeys::Whole(const std::string& key, std::optional<double>& member) {
  input_ != nullptr ? (*this)(key, member) : Derived(key, WholeOrNull(member));
}

void JsonKeys::Labels(Owner& owner) {
  input_ != nullptr ? DecodeJson(*input_, owner) : output_.update(LabelsOf(owner));
}

}  // namespace gputally
