// Holds sources/nvml/api.h against NVIDIA's own header.

#include <gmock/gmock.h>

#include <climits>
#include <type_traits>

#include "base/file.h"
#include "base/text.h"
#include "sources/nvml/api.h"
#include "support/require.h"

#ifdef GPUTALLY_NVML_HEADER
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include GPUTALLY_NVML_HEADER

namespace gputally::nvml {
namespace {

// Translates one of NVIDIA's types into the one that must stand for it.
template <typename T>
struct Twin {
  using Type = typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>,
                                           std::type_identity<T>>::type;
};
template <typename T>
using Ours = typename Twin<T>::Type;
template <typename T>
struct Twin<T*> {
  using Type = Ours<T>*;
};
template <typename T, size_t kSize>
struct Twin<T[kSize]> {
  using Type = Ours<T>[kSize];
};
template <typename Result, typename... Parameters>
struct Twin<Result(Parameters...)> {
  using Type = Ours<Result>(Ours<Parameters>...);
};

#define TWINS(ours, theirs) \
  template <>               \
  struct Twin<theirs> {     \
    using Type = ours;      \
  };                        \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs))
TWINS(Device, nvmlDevice_t);
TWINS(EventSet, nvmlEventSet_t);
TWINS(GpmSample, nvmlGpmSample_t);
TWINS(Value, nvmlValue_t);
TWINS(PciInfo, nvmlPciInfo_t);
TWINS(Utilization, nvmlUtilization_t);
TWINS(Memory, nvmlMemory_t);
TWINS(MemoryV2, nvmlMemory_v2_t);
TWINS(SramStatus, nvmlEccSramErrorStatus_t);
TWINS(FabricInfo, nvmlGpuFabricInfo_t);
TWINS(FabricInfoV, nvmlGpuFabricInfoV_t);
TWINS(Sample, nvmlSample_t);
TWINS(FieldValue, nvmlFieldValue_t);
TWINS(ProcessInfo, nvmlProcessInfo_t);
TWINS(ProcessUtilization, nvmlProcessUtilizationSample_t);
TWINS(EventData, nvmlEventData_t);
TWINS(GpmSupport, nvmlGpmSupport_t);
TWINS(GpmMetric, nvmlGpmMetric_t);
TWINS(GpmMetrics, nvmlGpmMetricsGet_t);

#define SAME_MEMBER(type, ours, theirs)                                                     \
  EXPECT_TRUE(offsetof(Ours<type>, ours) == offsetof(type, theirs) &&                       \
              (std::is_same_v<decltype(Ours<type>().ours), Ours<decltype(type().theirs)>>)) \
      << #type "." #theirs

TEST(NvmlAbi, MembersHaveTheSameOffsetsAndTypes) {
  SAME_MEMBER(nvmlValue_t, as_double, dVal);
  SAME_MEMBER(nvmlValue_t, as_int, siVal);
  SAME_MEMBER(nvmlValue_t, as_unsigned, uiVal);
  SAME_MEMBER(nvmlValue_t, as_unsigned_long, ullVal);
  SAME_MEMBER(nvmlValue_t, as_long, sllVal);
  SAME_MEMBER(nvmlValue_t, as_unsigned_short, usVal);
  SAME_MEMBER(nvmlPciInfo_t, bus_id_legacy, busIdLegacy);
  SAME_MEMBER(nvmlPciInfo_t, domain, domain);
  SAME_MEMBER(nvmlPciInfo_t, bus, bus);
  SAME_MEMBER(nvmlPciInfo_t, device, device);
  SAME_MEMBER(nvmlPciInfo_t, device_id, pciDeviceId);
  SAME_MEMBER(nvmlPciInfo_t, subsystem_id, pciSubSystemId);
  SAME_MEMBER(nvmlPciInfo_t, bus_id, busId);
  SAME_MEMBER(nvmlUtilization_t, gpu, gpu);
  SAME_MEMBER(nvmlUtilization_t, memory, memory);
  SAME_MEMBER(nvmlMemory_t, total, total);
  SAME_MEMBER(nvmlMemory_t, free, free);
  SAME_MEMBER(nvmlMemory_t, used, used);
  SAME_MEMBER(nvmlMemory_v2_t, version, version);
  SAME_MEMBER(nvmlMemory_v2_t, total, total);
  SAME_MEMBER(nvmlMemory_v2_t, reserved, reserved);
  SAME_MEMBER(nvmlMemory_v2_t, free, free);
  SAME_MEMBER(nvmlMemory_v2_t, used, used);
  SAME_MEMBER(nvmlEccSramErrorStatus_t, version, version);
  SAME_MEMBER(nvmlEccSramErrorStatus_t, threshold_exceeded, bThresholdExceeded);
  SAME_MEMBER(nvmlGpuFabricInfo_t, cluster_uuid, clusterUuid);
  SAME_MEMBER(nvmlGpuFabricInfo_t, status, status);
  SAME_MEMBER(nvmlGpuFabricInfo_t, clique_id, cliqueId);
  SAME_MEMBER(nvmlGpuFabricInfo_t, state, state);
  SAME_MEMBER(nvmlGpuFabricInfoV_t, version, version);
  SAME_MEMBER(nvmlGpuFabricInfoV_t, cluster_uuid, clusterUuid);
  SAME_MEMBER(nvmlGpuFabricInfoV_t, status, status);
  SAME_MEMBER(nvmlGpuFabricInfoV_t, clique_id, cliqueId);
  SAME_MEMBER(nvmlGpuFabricInfoV_t, state, state);
  SAME_MEMBER(nvmlGpuFabricInfoV_t, health_mask, healthMask);
  SAME_MEMBER(nvmlGpuFabricInfoV_t, health_summary, healthSummary);
  EXPECT_EQ(offsetof(FabricInfoV, health_mask), offsetof(nvmlGpuFabricInfo_v2_t, healthMask));
  SAME_MEMBER(nvmlSample_t, timestamp, timeStamp);
  SAME_MEMBER(nvmlSample_t, value, sampleValue);
  SAME_MEMBER(nvmlFieldValue_t, field_id, fieldId);
  SAME_MEMBER(nvmlFieldValue_t, scope_id, scopeId);
  SAME_MEMBER(nvmlFieldValue_t, timestamp, timestamp);
  SAME_MEMBER(nvmlFieldValue_t, latency, latencyUsec);
  SAME_MEMBER(nvmlFieldValue_t, value_type, valueType);
  SAME_MEMBER(nvmlFieldValue_t, result, nvmlReturn);
  SAME_MEMBER(nvmlFieldValue_t, value, value);
  SAME_MEMBER(nvmlProcessInfo_t, pid, pid);
  SAME_MEMBER(nvmlProcessInfo_t, used_memory, usedGpuMemory);
  SAME_MEMBER(nvmlProcessInfo_t, gpu_instance_id, gpuInstanceId);
  SAME_MEMBER(nvmlProcessInfo_t, compute_instance_id, computeInstanceId);
  SAME_MEMBER(nvmlProcessUtilizationSample_t, pid, pid);
  SAME_MEMBER(nvmlProcessUtilizationSample_t, timestamp, timeStamp);
  SAME_MEMBER(nvmlProcessUtilizationSample_t, sm, smUtil);
  SAME_MEMBER(nvmlProcessUtilizationSample_t, memory, memUtil);
  SAME_MEMBER(nvmlProcessUtilizationSample_t, encoder, encUtil);
  SAME_MEMBER(nvmlProcessUtilizationSample_t, decoder, decUtil);
  SAME_MEMBER(nvmlEventData_t, device, device);
  SAME_MEMBER(nvmlEventData_t, type, eventType);
  SAME_MEMBER(nvmlEventData_t, data, eventData);
  SAME_MEMBER(nvmlEventData_t, gpu_instance_id, gpuInstanceId);
  SAME_MEMBER(nvmlEventData_t, compute_instance_id, computeInstanceId);
  SAME_MEMBER(nvmlGpmSupport_t, version, version);
  SAME_MEMBER(nvmlGpmSupport_t, supported, isSupportedDevice);
  SAME_MEMBER(nvmlGpmMetric_t, id, metricId);
  SAME_MEMBER(nvmlGpmMetric_t, result, nvmlReturn);
  SAME_MEMBER(nvmlGpmMetric_t, value, value);
  SAME_MEMBER(nvmlGpmMetric_t, short_name, metricInfo.shortName);
  SAME_MEMBER(nvmlGpmMetric_t, long_name, metricInfo.longName);
  SAME_MEMBER(nvmlGpmMetric_t, unit, metricInfo.unit);
  SAME_MEMBER(nvmlGpmMetricsGet_t, version, version);
  SAME_MEMBER(nvmlGpmMetricsGet_t, count, numMetrics);
  SAME_MEMBER(nvmlGpmMetricsGet_t, earlier, sample1);
  SAME_MEMBER(nvmlGpmMetricsGet_t, later, sample2);
  SAME_MEMBER(nvmlGpmMetricsGet_t, metrics, metrics);
}

TEST(NvmlAbi, FunctionsHaveTheSameSignatures) {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SAME_SIGNATURE(name, parameters) \
  EXPECT_TRUE((std::is_same_v<Return parameters, Ours<decltype(::nvml##name)>>)) << #name;
  GPUTALLY_NVML_FUNCTIONS(SAME_SIGNATURE)
}

struct Constant {
  std::string_view name;
  unsigned long long ours;
  unsigned long long theirs;
};
#define SAME(ours, theirs) {#ours, ours, static_cast<unsigned long long>(theirs)}
constexpr Constant kConstants[] = {
    SAME(kSuccess, NVML_SUCCESS),
    SAME(kLibRmVersionMismatch, NVML_ERROR_LIB_RM_VERSION_MISMATCH),
    SAME(kUninitialized, NVML_ERROR_UNINITIALIZED),
    SAME(kInvalidArgument, NVML_ERROR_INVALID_ARGUMENT),
    SAME(kNotSupported, NVML_ERROR_NOT_SUPPORTED),
    SAME(kNoPermission, NVML_ERROR_NO_PERMISSION),
    SAME(kNotFound, NVML_ERROR_NOT_FOUND),
    SAME(kInsufficientSize, NVML_ERROR_INSUFFICIENT_SIZE),
    SAME(kDriverNotLoaded, NVML_ERROR_DRIVER_NOT_LOADED),
    SAME(kTimeout, NVML_ERROR_TIMEOUT),
    SAME(kLibraryNotFound, NVML_ERROR_LIBRARY_NOT_FOUND),
    SAME(kFunctionNotFound, NVML_ERROR_FUNCTION_NOT_FOUND),
    SAME(kGpuIsLost, NVML_ERROR_GPU_IS_LOST),
    SAME(kResetRequired, NVML_ERROR_RESET_REQUIRED),
    SAME(kArgumentVersionMismatch, NVML_ERROR_ARGUMENT_VERSION_MISMATCH),
    SAME(kGpuNotFound, NVML_ERROR_GPU_NOT_FOUND),
    SAME(kUnknown, NVML_ERROR_UNKNOWN),
    SAME(kTextBytes, NVML_DEVICE_UUID_V2_BUFFER_SIZE),
    SAME(kMaxNvLinks, NVML_NVLINK_MAX_LINKS),
    SAME(kValueNotAvailable, NVML_VALUE_NOT_AVAILABLE),
    SAME(kTemperatureGpu, NVML_TEMPERATURE_GPU),
    SAME(kThresholdShutdown, NVML_TEMPERATURE_THRESHOLD_SHUTDOWN),
    SAME(kThresholdSlowdown, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN),
    SAME(kThresholdMemoryMax, NVML_TEMPERATURE_THRESHOLD_MEM_MAX),
    SAME(kThresholdGpuMax, NVML_TEMPERATURE_THRESHOLD_GPU_MAX),
    SAME(kClockGraphics, NVML_CLOCK_GRAPHICS),
    SAME(kClockSm, NVML_CLOCK_SM),
    SAME(kClockMemory, NVML_CLOCK_MEM),
    SAME(kClockVideo, NVML_CLOCK_VIDEO),
    SAME(kGpuUtilizationSamples, NVML_GPU_UTILIZATION_SAMPLES),
    SAME(kEccCorrected, NVML_MEMORY_ERROR_TYPE_CORRECTED),
    SAME(kEccUncorrected, NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
    SAME(kEccVolatile, NVML_VOLATILE_ECC),
    SAME(kEccAggregate, NVML_AGGREGATE_ECC),
    SAME(kNvLinkErrorReplay, NVML_NVLINK_ERROR_DL_REPLAY),
    SAME(kNvLinkErrorRecovery, NVML_NVLINK_ERROR_DL_RECOVERY),
    SAME(kNvLinkErrorCrcFlit, NVML_NVLINK_ERROR_DL_CRC_FLIT),
    SAME(kNvLinkErrorCrcData, NVML_NVLINK_ERROR_DL_CRC_DATA),
    SAME(kEventXid, nvmlEventTypeXidCriticalError),
    SAME(kReasonApplicationsClocks, nvmlClocksEventReasonApplicationsClocksSetting),
    SAME(kReasonSwPowerCap, nvmlClocksEventReasonSwPowerCap),
    SAME(kReasonHwSlowdown, nvmlClocksThrottleReasonHwSlowdown),
    SAME(kReasonSyncBoost, nvmlClocksEventReasonSyncBoost),
    SAME(kReasonSwThermal, nvmlClocksEventReasonSwThermalSlowdown),
    SAME(kReasonHwThermal, nvmlClocksThrottleReasonHwThermalSlowdown),
    SAME(kReasonHwPowerBrake, nvmlClocksThrottleReasonHwPowerBrakeSlowdown),
    SAME(kReasonDisplayClocks, nvmlClocksEventReasonDisplayClockSetting),
    SAME(kFieldRetiredSingleBit, NVML_FI_DEV_RETIRED_SBE),
    SAME(kFieldRetiredDoubleBit, NVML_FI_DEV_RETIRED_DBE),
    SAME(kFieldRetiredPending, NVML_FI_DEV_RETIRED_PENDING),
    SAME(kFieldSwPowerCapTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP),
    SAME(kFieldThermalTime, NVML_FI_DEV_PERF_POLICY_THERMAL),
    SAME(kFieldSyncBoostTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_SYNC_BOOST),
    SAME(kFieldMemoryTemperature, NVML_FI_DEV_MEMORY_TEMP),
    SAME(kFieldNvLinkDataTx, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX),
    SAME(kFieldNvLinkDataRx, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX),
    SAME(kFieldRecoveryAction, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION),
    SAME(kFieldSwThermalTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN),
    SAME(kFieldHwThermalTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN),
    SAME(kFieldHwPowerBrakeTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN),
    SAME(kFabricStateNone, NVML_GPU_FABRIC_STATE_NOT_SUPPORTED),
    SAME(kFabricStateCompleted, NVML_GPU_FABRIC_STATE_COMPLETED),
    SAME(kFabricShiftDegraded, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW),
    SAME(kFabricShiftRouteRecovery, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY),
    SAME(kFabricShiftRouteUnhealthy, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY),
    SAME(kFabricShiftTimeoutRecovery, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY),
    SAME(kFabricFlagMask, NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_ROUTE_UNHEALTHY),
    SAME(kFabricFlagTrue, NVML_GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE),
    SAME(kFabricShiftConfiguration, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION),
    SAME(kFabricConfigurationMask, NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_INCORRECT_CONFIGURATION),
    SAME(kFabricConfigurationCorrect, NVML_GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NONE),
    SAME(kFieldNvLinkMalformedPackets, NVML_FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS),
    SAME(kFieldNvLinkBufferOverruns, NVML_FI_DEV_NVLINK_COUNT_BUFFER_OVERRUN_ERRORS),
    SAME(kFieldNvLinkReceiveErrors, NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS),
    SAME(kFieldNvLinkRemoteErrors, NVML_FI_DEV_NVLINK_COUNT_RCV_REMOTE_ERRORS),
    SAME(kFieldNvLinkGeneralErrors, NVML_FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS),
    SAME(kFieldNvLinkIntegrityErrors, NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS),
    SAME(kFieldNvLinkTransmitDiscards, NVML_FI_DEV_NVLINK_COUNT_XMIT_DISCARDS),
    SAME(kFieldNvLinkSuccessfulRecoveries,
         NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS),
    SAME(kFieldNvLinkFailedRecoveries, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS),
    SAME(kFieldNvLinkRecoveries, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS),
    SAME(kFieldNvLinkEffectiveErrors, NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS),
    SAME(kFieldNvLinkSymbolErrors, NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS),
    SAME(kFieldNvLinkCount, NVML_FI_DEV_NVLINK_LINK_COUNT),
    SAME(kFieldNvLinkState, NVML_FI_DEV_NVLINK_GET_STATE),
    SAME(kNvLinkAsleep, NVML_NVLINK_STATE_SLEEP),
    SAME(kSramStatusVersion, nvmlEccSramErrorStatus_v1),
    SAME(kFabricInfoVersion, nvmlGpuFabricInfo_v2),
    SAME(kGpmVersion, NVML_GPM_METRICS_GET_VERSION),
    SAME(kGpmMaxMetrics, NVML_GPM_METRIC_MAX),
    SAME(kGpmGraphics, NVML_GPM_METRIC_GRAPHICS_UTIL),
    SAME(kGpmSm, NVML_GPM_METRIC_SM_UTIL),
    SAME(kGpmSmOccupancy, NVML_GPM_METRIC_SM_OCCUPANCY),
    SAME(kGpmInteger, NVML_GPM_METRIC_INTEGER_UTIL),
    SAME(kGpmTensor, NVML_GPM_METRIC_ANY_TENSOR_UTIL),
    SAME(kGpmDram, NVML_GPM_METRIC_DRAM_BW_UTIL),
    SAME(kGpmFp64, NVML_GPM_METRIC_FP64_UTIL),
    SAME(kGpmFp32, NVML_GPM_METRIC_FP32_UTIL),
    SAME(kGpmFp16, NVML_GPM_METRIC_FP16_UTIL),
    SAME(kGpmPcieTx, NVML_GPM_METRIC_PCIE_TX_PER_SEC),
    SAME(kGpmPcieRx, NVML_GPM_METRIC_PCIE_RX_PER_SEC),
    SAME(kValueDouble, NVML_VALUE_TYPE_DOUBLE),
    SAME(kValueUnsignedInt, NVML_VALUE_TYPE_UNSIGNED_INT),
    SAME(kValueUnsignedLong, NVML_VALUE_TYPE_UNSIGNED_LONG),
    SAME(kValueUnsignedLongLong, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG),
    SAME(kValueSignedLongLong, NVML_VALUE_TYPE_SIGNED_LONG_LONG),
    SAME(kValueSignedInt, NVML_VALUE_TYPE_SIGNED_INT),
    SAME(kValueUnsignedShort, NVML_VALUE_TYPE_UNSIGNED_SHORT),
    SAME(kMemoryV2Version, nvmlMemory_v2),
    SAME(kGpmVersion, NVML_GPM_SUPPORT_VERSION),
    // The header gives these two only in its comments.
    SAME(kNoInstance, 0xFFFFFFFF),
    SAME(kAllLinks, UINT_MAX),
};

TEST(NvmlAbi, ConstantsHaveTheSameValues) {
  for (const Constant& constant : kConstants)
    EXPECT_EQ(constant.ours, constant.theirs) << constant.name;
}

TEST(NvmlAbi, TheTextBufferFitsEveryText) {
  EXPECT_GE(kTextBytes, std::max({NVML_DEVICE_NAME_V2_BUFFER_SIZE, NVML_DEVICE_SERIAL_BUFFER_SIZE,
                                  NVML_DEVICE_VBIOS_VERSION_BUFFER_SIZE,
                                  NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE}));
}

TEST(NvmlAbi, NoConstantIsLeftOut) {
  const std::string header = ReadFile(GPUTALLY_SOURCE_DIR "/collectors/sources/nvml/api.h").value();
  for (const std::string_view line : Split(header, "\n")) {
    if (!line.starts_with("inline constexpr")) continue;
    const std::string_view name = Split(line.substr(0, line.find('=')), " ").back();
    EXPECT_NE(std::ranges::find(kConstants, name, &Constant::name), std::end(kConstants)) << name;
  }
}

}  // namespace
}  // namespace gputally::nvml

#else

TEST(NvmlAbi, NeedsTheRealHeader) {
  REQUIRE_OR_SKIP(false, "no recent nvml.h was found; `scripts/setup lint` unpacks one");
}

#endif
