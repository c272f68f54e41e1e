#include "sources/nvml/board.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace gputally::nvml {
namespace {

constexpr size_t kMaxNotices = 512;

}  // namespace

bool Board::Open() {
  return Call(library_.DeviceGetHandleByIndex_v2, static_cast<unsigned>(index_), &handle_);
}

bool Board::Check(std::string_view call, Return result) {
  verdict_.successes += result == kSuccess ? 1 : 0;
  verdict_.unknown_errors += result == kUnknown ? 1 : 0;
  verdict_.uninitialized |= result == kUninitialized;
  verdict_.reset_required |= result == kResetRequired;
  const bool gone = result == kGpuIsLost || result == kGpuNotFound;
  verdict_.gone |= gone;
  if (result == kUnknown || result == kTimeout) {
    verdict_.failing.emplace(call);
  } else if (const auto failed = verdict_.failing.find(call); failed != verdict_.failing.end()) {
    verdict_.failing.erase(failed);
  }

  // A lost GPU and a lost session are reported as such, not call by call.
  const bool routine = result == kSuccess || result == kNotFound || result == kUninitialized;
  if (!routine && !verdict_.lost() && noticed_.size() < kMaxNotices) {
    const auto [topic, is_new] = noticed_.insert(fmt::format("{}: {}", call, Describe(result)));
    if (is_new) sink_(Notice{*topic, fmt::format("GPU {}: {}; left out", index_, *topic)});
  }
  if (after_each_call_) after_each_call_();
  last_result_ = result;
  return result == kSuccess;
}

std::string Board::Text(const Function<Return(Device, char*, unsigned)>& function, Device device) {
  char text[kTextBytes] = {};
  if (!Call(function, device, text, kTextBytes)) return {};
  return {text, strnlen(text, sizeof text)};
}

std::optional<double> Board::Field(unsigned id, unsigned scope) {
  FieldValue field{.field_id = id, .scope_id = scope};
  const Return result = library_.DeviceGetFieldValues(handle_, 1, &field);
  if (result != kSuccess) {
    Check(library_.DeviceGetFieldValues.name, result);
    return std::nullopt;
  }
  Check(FieldName(id), field.result);
  return ValueOf(field);
}

std::optional<double> Board::ValueOf(const FieldValue& field) {
  if (field.result != kSuccess) return std::nullopt;
  const std::optional<double> number = NumberOf(field.value, field.value_type);
  if (!number) CountInvalid();
  return number;
}

std::optional<double> Board::Within(std::optional<double> value, double max) {
  if (!value || (*value >= 0 && *value <= max)) return value;
  CountInvalid();
  return std::nullopt;
}

std::string FieldName(unsigned id) { return fmt::format("field {}", id); }

bool IsUuid(std::string_view text) {
  return !text.empty() && text.size() < kTextBytes - 1 &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

std::optional<double> NumberOf(const Value& value, unsigned type) {
  switch (type) {
    case kValueDouble:
      return value.as_double;
    case kValueUnsignedInt:
      return value.as_unsigned;
    case kValueUnsignedLong:
    case kValueUnsignedLongLong:
      return static_cast<double>(value.as_unsigned_long);
    case kValueSignedLongLong:
      return static_cast<double>(value.as_long);
    case kValueSignedInt:
      return value.as_int;
    case kValueUnsignedShort:
      return value.as_unsigned_short;
    default:
      return std::nullopt;
  }
}

}  // namespace gputally::nvml
