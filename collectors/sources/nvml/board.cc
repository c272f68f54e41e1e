#include "sources/nvml/board.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace gputally::nvml {
namespace {

constexpr size_t kMaxNotices = 512;

std::string FieldName(unsigned id) { return fmt::format("field {}", id); }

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
  // An older driver answers with the last two to a field or a structure that it does not know.
  const bool answered = result == kSuccess || result == kNotFound || IsRefusal(result) ||
                        result == kInvalidArgument || result == kArgumentVersionMismatch;
  last_failure_ = answered ? "" : fmt::format("{}: {}", call, Describe(result));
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

void Board::CountInvalid(int values) {
  verdict_.invalid_values += values;
  if (values > 0) last_failure_ = "an impossible value";
}

int CountFailingCalls(const Library& nvml, const Board::Verdict& verdict) {
  if (verdict.failing.empty()) return 0;
  const char* const functions[] = {
      nvml.DeviceGetUUID.name,
      nvml.DeviceGetUtilizationRates.name,
      nvml.DeviceGetSamples.name,
      nvml.DeviceGetMemoryInfo.name,
      nvml.DeviceGetMemoryInfo_v2.name,
      nvml.DeviceGetTemperature.name,
      nvml.DeviceGetPowerUsage.name,
      nvml.DeviceGetEnforcedPowerLimit.name,
      nvml.DeviceGetClockInfo.name,
      nvml.DeviceGetFanSpeed.name,
      nvml.DeviceGetTotalEccErrors.name,
      nvml.DeviceGetRemappedRows.name,
      nvml.DeviceGetCurrentClocksEventReasons.name,
      nvml.DeviceGetCurrentClocksThrottleReasons.name,
      nvml.DeviceGetPerformanceState.name,
      nvml.DeviceGetComputeMode.name,
      nvml.DeviceGetPersistenceMode.name,
      nvml.DeviceGetCurrPcieLinkGeneration.name,
      nvml.DeviceGetCurrPcieLinkWidth.name,
      nvml.DeviceGetEncoderUtilization.name,
      nvml.DeviceGetDecoderUtilization.name,
      nvml.DeviceGetComputeRunningProcesses_v3.name,
      nvml.DeviceGetComputeRunningProcesses_v2.name,
      nvml.DeviceGetGraphicsRunningProcesses_v3.name,
      nvml.DeviceGetGraphicsRunningProcesses_v2.name,
      nvml.GpmSampleGet.name,
      nvml.GpmMetricsGet.name,
  };
  constexpr unsigned kFields[] = {kFieldMemoryTemperature, kFieldRecoveryAction,
                                  kFieldSwPowerCapTime,    kFieldSyncBoostTime,
                                  kFieldNvLinkDataTx,      kFieldNvLinkDataRx};
  const auto fails = [&](std::string_view call) { return verdict.failing.contains(call); };
  // All fields come from one function.
  const bool fields_fail =
      fails(nvml.DeviceGetFieldValues.name) || std::ranges::any_of(kFields, fails, FieldName);
  return static_cast<int>(std::ranges::count_if(functions, fails)) + (fields_fail ? 1 : 0);
}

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
