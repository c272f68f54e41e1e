#pragma once

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/owner.h"
#include "model/time.h"

// A type lists its JSON keys once, in `void Keys(JsonKeys&, Type&)`, and that list serves both to
// write and to read it.

// For such a function, with parameters `json` and `value`: members whose names are their keys.
#define GPUTALLY_MEMBER_KEY(member) json(#member, value.member);
#define GPUTALLY_MEMBER_KEYS(...) NLOHMANN_JSON_PASTE(GPUTALLY_MEMBER_KEY, __VA_ARGS__)
// The same for keys that an earlier release does not send.
#define GPUTALLY_LATER_KEY(member) json.OnlyIf(true, #member, value.member);
#define GPUTALLY_LATER_KEYS(...) NLOHMANN_JSON_PASTE(GPUTALLY_LATER_KEY, __VA_ARGS__)
// The whole function, inside a struct that has no other keys.
#define GPUTALLY_KEYS(Type, ...) \
  friend void Keys(JsonKeys& json, Type& value) { GPUTALLY_MEMBER_KEYS(__VA_ARGS__) }

namespace gputally {

// An owner as an object of the labels that apply, and back.
nlohmann::ordered_json LabelsOf(const Owner& owner);
Owner OwnerFrom(const nlohmann::ordered_json& labels);

// Rounded to a whole number.
nlohmann::ordered_json WholeOrNull(std::optional<double> value);

// In ASCII; on one line unless `indent` is given. Invalid UTF-8 becomes U+FFFD.
std::string JsonText(const nlohmann::ordered_json& json, int indent = -1);

template <typename T>
nlohmann::ordered_json EncodeJson(const T& value);
// Null leaves `value` as it is. Throws nlohmann's exceptions for a missing key or a wrong type.
template <typename T>
void DecodeJson(const nlohmann::ordered_json& json, T& value);

// Either writes members into a JSON object, or reads them from one.
class JsonKeys {
 public:
  using Json = nlohmann::ordered_json;

  JsonKeys() = default;
  explicit JsonKeys(const Json& input) : input_(&input) {}

  template <typename T>
  void operator()(const std::string& key, T& member) {
    NullIf(false, key, member);
  }
  template <typename T>
  void NullIf(bool is_null, const std::string& key, T& member) {
    if (input_ != nullptr) return DecodeJson(input_->at(key), member);
    output_[key] = is_null ? Json() : EncodeJson(member);
  }
  // Null for an empty string, or for 0.
  template <typename T>
  void OrNull(const std::string& key, T& member) {
    NullIf(member == T(), key, member);
  }
  // A key that may be absent, and is written only if `is_written`.
  template <typename T>
  void OnlyIf(bool is_written, const std::string& key, T& member) {
    if (input_ != nullptr ? input_->contains(key) : is_written) (*this)(key, member);
  }
  // Rounded to a whole number.
  void Whole(const std::string& key, std::optional<double>& member);
  // The owner's labels, as keys of this object.
  void Labels(Owner& owner);
  // A value that follows from the members, and so is not read back.
  void Derived(const std::string& key, Json value) { output_[key] = std::move(value); }

  bool is_reading() const { return input_ != nullptr; }
  Json Output() && { return std::move(output_); }

 private:
  const Json* input_ = nullptr;
  Json output_ = Json::object();
};

template <typename T>
nlohmann::ordered_json EncodeJson(const T& value) {
  if constexpr (std::is_same_v<T, WallTime>) {
    return UnixSeconds(value);
  } else if constexpr (std::is_same_v<T, Owner>) {
    return LabelsOf(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? EncodeJson(*value) : nullptr;
  } else if constexpr (requires { value.begin(); }) {
    auto array = nlohmann::ordered_json::array();
    for (const auto& each : value) array.push_back(EncodeJson(each));
    return array;
  } else {
    JsonKeys keys;
    Keys(keys, const_cast<T&>(value));  // Writing changes no member.
    return std::move(keys).Output();
  }
}

template <typename T>
void DecodeJson(const nlohmann::ordered_json& json, T& value) {
  if (json.is_null()) return;
  if constexpr (std::is_same_v<T, WallTime>) {
    // No arithmetic on such dates overflows.
    constexpr double kLatest = 1e11;
    value = FromUnixSeconds(std::clamp(json.get<double>(), 0.0, kLatest));
  } else if constexpr (std::is_same_v<T, Owner>) {
    value = OwnerFrom(json);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    // Converting such a number to a whole one is undefined.
    constexpr double kLargest = std::is_floating_point_v<T> ? 1e18 : 1e9;
    if (json.is_number_float() && std::abs(json.get<double>()) > kLargest)
      throw std::runtime_error("a number is out of range");
    json.get_to(value);
  } else if constexpr (requires { value.has_value(); }) {
    DecodeJson(json, *(value = typename T::value_type()));
  } else if constexpr (requires { value.begin(); }) {
    for (const auto& each : json.get_ref<const nlohmann::ordered_json::array_t&>())
      DecodeJson(each, value.emplace_back());
  } else {
    JsonKeys keys(json);
    Keys(keys, value);
  }
}

template <typename T>
T ParseJson(std::string_view text) {
  T value;
  DecodeJson(nlohmann::ordered_json::parse(text), value);
  return value;
}

// An array on one line. It is encoded an item at a time, since a tree of all the items would take
// many times the memory of their text.
template <typename T, typename Encode>
std::string JsonArrayText(const std::vector<T>& items, const Encode& encode) {
  std::string text = "[";
  for (const T& item : items)
    text.append(text.size() > 1 ? "," : "").append(JsonText(encode(item)));
  text += ']';
  return text;
}

}  // namespace gputally
