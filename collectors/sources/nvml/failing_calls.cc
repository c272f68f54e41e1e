#include "sources/nvml/failing_calls.h"

#include <algorithm>

namespace gputally::nvml {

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

}  // namespace gputally::nvml
