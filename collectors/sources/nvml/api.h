#pragma once

// The part of NVML's binary interface that gputally uses. Most nodes have a driver and no nvml.h,
// so it is declared here; a test holds all of it against the real header. Enumerations are plain
// integers, because a newer driver may answer with values that are not listed.
namespace gputally::nvml {

using Return = unsigned;
inline constexpr Return kSuccess = 0;
inline constexpr Return kUninitialized = 1;
inline constexpr Return kInvalidArgument = 2;
inline constexpr Return kNotSupported = 3;
inline constexpr Return kNoPermission = 4;
inline constexpr Return kNotFound = 6;
inline constexpr Return kInsufficientSize = 7;
inline constexpr Return kDriverNotLoaded = 9;
inline constexpr Return kTimeout = 10;
inline constexpr Return kLibraryNotFound = 12;
inline constexpr Return kFunctionNotFound = 13;
inline constexpr Return kGpuIsLost = 15;
inline constexpr Return kResetRequired = 16;
inline constexpr Return kLibRmVersionMismatch = 18;
inline constexpr Return kArgumentVersionMismatch = 25;
inline constexpr Return kGpuNotFound = 28;
inline constexpr Return kUnknown = 999;

using Device = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;
using GpmSample = struct OpaqueGpmSample*;

// No text that is asked for here needs a larger buffer.
inline constexpr unsigned kTextBytes = 96;
inline constexpr unsigned kMaxNvLinks = 18;  // Newer boards have more: see kFieldNvLinkCount.
inline constexpr unsigned kNoInstance = 0xFFFFFFFF;
inline constexpr unsigned kAllLinks = 0xFFFFFFFF;
inline constexpr unsigned long long kValueNotAvailable = ~0ULL;

inline constexpr unsigned kTemperatureGpu = 0;
inline constexpr unsigned kThresholdShutdown = 0;
inline constexpr unsigned kThresholdSlowdown = 1;
inline constexpr unsigned kThresholdMemoryMax = 2;
inline constexpr unsigned kThresholdGpuMax = 3;

inline constexpr unsigned kClockGraphics = 0;
inline constexpr unsigned kClockSm = 1;
inline constexpr unsigned kClockMemory = 2;
inline constexpr unsigned kClockVideo = 3;

inline constexpr unsigned kGpuUtilizationSamples = 1;

inline constexpr unsigned kEccCorrected = 0;
inline constexpr unsigned kEccUncorrected = 1;
inline constexpr unsigned kEccVolatile = 0;
inline constexpr unsigned kEccAggregate = 1;

inline constexpr unsigned kNvLinkErrorReplay = 0;
inline constexpr unsigned kNvLinkErrorRecovery = 1;
inline constexpr unsigned kNvLinkErrorCrcFlit = 2;
inline constexpr unsigned kNvLinkErrorCrcData = 3;
inline constexpr unsigned kNvLinkAsleep = 2;

inline constexpr unsigned kFabricStateNone = 0;
inline constexpr unsigned kFabricStateCompleted = 3;
inline constexpr unsigned kFabricShiftDegraded = 0;
inline constexpr unsigned kFabricShiftRouteRecovery = 2;
inline constexpr unsigned kFabricShiftRouteUnhealthy = 4;
inline constexpr unsigned kFabricShiftTimeoutRecovery = 6;
inline constexpr unsigned kFabricFlagMask = 0x3;
inline constexpr unsigned kFabricFlagTrue = 1;
inline constexpr unsigned kFabricShiftConfiguration = 8;
inline constexpr unsigned kFabricConfigurationMask = 0xF;
inline constexpr unsigned kFabricConfigurationCorrect = 1;

inline constexpr unsigned long long kEventXid = 0x8;

inline constexpr unsigned long long kReasonApplicationsClocks = 0x2;
inline constexpr unsigned long long kReasonSwPowerCap = 0x4;
inline constexpr unsigned long long kReasonHwSlowdown = 0x8;
inline constexpr unsigned long long kReasonSyncBoost = 0x10;
inline constexpr unsigned long long kReasonSwThermal = 0x20;
inline constexpr unsigned long long kReasonHwThermal = 0x40;
inline constexpr unsigned long long kReasonHwPowerBrake = 0x80;
inline constexpr unsigned long long kReasonDisplayClocks = 0x100;

inline constexpr unsigned kFieldRetiredSingleBit = 29;
inline constexpr unsigned kFieldRetiredDoubleBit = 30;
inline constexpr unsigned kFieldRetiredPending = 31;
inline constexpr unsigned kFieldSwPowerCapTime = 74;
inline constexpr unsigned kFieldThermalTime = 75;
inline constexpr unsigned kFieldSyncBoostTime = 76;
inline constexpr unsigned kFieldMemoryTemperature = 82;
inline constexpr unsigned kFieldNvLinkCount = 91;
inline constexpr unsigned kFieldNvLinkDataTx = 138;
inline constexpr unsigned kFieldNvLinkDataRx = 139;
inline constexpr unsigned kFieldNvLinkState = 165;
inline constexpr unsigned kFieldNvLinkMalformedPackets = 206;
inline constexpr unsigned kFieldNvLinkBufferOverruns = 207;
inline constexpr unsigned kFieldNvLinkReceiveErrors = 208;
inline constexpr unsigned kFieldNvLinkRemoteErrors = 209;
inline constexpr unsigned kFieldNvLinkGeneralErrors = 210;
inline constexpr unsigned kFieldNvLinkIntegrityErrors = 211;
inline constexpr unsigned kFieldNvLinkTransmitDiscards = 212;
inline constexpr unsigned kFieldNvLinkSuccessfulRecoveries = 213;
inline constexpr unsigned kFieldNvLinkFailedRecoveries = 214;
inline constexpr unsigned kFieldNvLinkRecoveries = 215;
inline constexpr unsigned kFieldNvLinkEffectiveErrors = 219;
inline constexpr unsigned kFieldNvLinkSymbolErrors = 221;
inline constexpr unsigned kFieldRecoveryAction = 230;
inline constexpr unsigned kFieldSwThermalTime = 269;
inline constexpr unsigned kFieldHwThermalTime = 270;
inline constexpr unsigned kFieldHwPowerBrakeTime = 271;

inline constexpr unsigned kGpmVersion = 1;
inline constexpr unsigned kGpmMaxMetrics = 333;
inline constexpr unsigned kGpmGraphics = 1;
inline constexpr unsigned kGpmSm = 2;
inline constexpr unsigned kGpmSmOccupancy = 3;
inline constexpr unsigned kGpmInteger = 4;
inline constexpr unsigned kGpmTensor = 5;
inline constexpr unsigned kGpmDram = 10;
inline constexpr unsigned kGpmFp64 = 11;
inline constexpr unsigned kGpmFp32 = 12;
inline constexpr unsigned kGpmFp16 = 13;
inline constexpr unsigned kGpmPcieTx = 20;
inline constexpr unsigned kGpmPcieRx = 21;

inline constexpr unsigned kValueDouble = 0;
inline constexpr unsigned kValueUnsignedInt = 1;
inline constexpr unsigned kValueUnsignedLong = 2;
inline constexpr unsigned kValueUnsignedLongLong = 3;
inline constexpr unsigned kValueSignedLongLong = 4;
inline constexpr unsigned kValueSignedInt = 5;
inline constexpr unsigned kValueUnsignedShort = 6;

union Value {
  double as_double;
  int as_int;
  unsigned as_unsigned;
  unsigned long long as_unsigned_long;
  long long as_long;
  unsigned short as_unsigned_short;
};

struct PciInfo {
  char bus_id_legacy[16];
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  char bus_id[32];
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct Memory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct MemoryV2 {
  unsigned version;
  unsigned long long total;
  unsigned long long reserved;
  unsigned long long free;
  unsigned long long used;
};
inline constexpr unsigned kMemoryV2Version = sizeof(MemoryV2) | 2U << 24U;

struct SramStatus {
  unsigned version;
  unsigned long long counts[11];
  unsigned threshold_exceeded;
};
inline constexpr unsigned kSramStatusVersion = sizeof(SramStatus) | 1U << 24U;

struct FabricInfo {
  unsigned char cluster_uuid[16];
  Return status;
  unsigned clique_id;
  unsigned char state;
};

// Version 2, which every driver from 550 on knows, ends before `health_summary`.
struct FabricInfoV {
  unsigned version;
  unsigned char cluster_uuid[16];
  Return status;
  unsigned clique_id;
  unsigned char state;
  unsigned health_mask;
  unsigned char health_summary;
};
inline constexpr unsigned kFabricInfoVersion = 36U | 2U << 24U;

struct Sample {
  unsigned long long timestamp;
  Value value;
};

struct FieldValue {
  unsigned field_id;
  unsigned scope_id;
  long long timestamp;
  long long latency;
  unsigned value_type;
  Return result;
  Value value;
};

struct ProcessInfo {
  unsigned pid;
  unsigned long long used_memory;
  unsigned gpu_instance_id;
  unsigned compute_instance_id;
};

struct ProcessUtilization {
  unsigned pid;
  unsigned long long timestamp;
  unsigned sm;
  unsigned memory;
  unsigned encoder;
  unsigned decoder;
};

struct EventData {
  Device device;
  unsigned long long type;
  unsigned long long data;
  unsigned gpu_instance_id;
  unsigned compute_instance_id;
};

struct GpmSupport {
  unsigned version;
  unsigned supported;
};

struct GpmMetric {
  unsigned id;
  Return result;
  double value;
  char* short_name;
  char* long_name;
  char* unit;
};

struct GpmMetrics {
  unsigned version;
  unsigned count;
  GpmSample earlier;
  GpmSample later;
  GpmMetric metrics[kGpmMaxMetrics];
};

// X(name, parameter types) for each function. Its symbol is "nvml" + name; all return Return.
#define GPUTALLY_NVML_FUNCTIONS(X)                                                             \
  X(Init_v2, ())                                                                               \
  X(SystemGetDriverVersion, (char*, unsigned))                                                 \
  X(SystemGetCudaDriverVersion_v2, (int*))                                                     \
  X(DeviceGetCount_v2, (unsigned*))                                                            \
  X(DeviceGetHandleByIndex_v2, (unsigned, Device*))                                            \
  X(DeviceGetUUID, (Device, char*, unsigned))                                                  \
  X(DeviceGetName, (Device, char*, unsigned))                                                  \
  X(DeviceGetSerial, (Device, char*, unsigned))                                                \
  X(DeviceGetVbiosVersion, (Device, char*, unsigned))                                          \
  X(DeviceGetMinorNumber, (Device, unsigned*))                                                 \
  X(DeviceGetPciInfo_v3, (Device, PciInfo*))                                                   \
  X(DeviceGetUtilizationRates, (Device, Utilization*))                                         \
  X(DeviceGetSamples, (Device, unsigned, unsigned long long, unsigned*, unsigned*, Sample*))   \
  X(DeviceGetMemoryInfo, (Device, Memory*))                                                    \
  X(DeviceGetMemoryInfo_v2, (Device, MemoryV2*))                                               \
  X(DeviceGetTemperature, (Device, unsigned, unsigned*))                                       \
  X(DeviceGetTemperatureThreshold, (Device, unsigned, unsigned*))                              \
  X(DeviceGetPowerUsage, (Device, unsigned*))                                                  \
  X(DeviceGetEnforcedPowerLimit, (Device, unsigned*))                                          \
  X(DeviceGetTotalEnergyConsumption, (Device, unsigned long long*))                            \
  X(DeviceGetClockInfo, (Device, unsigned, unsigned*))                                         \
  X(DeviceGetMaxClockInfo, (Device, unsigned, unsigned*))                                      \
  X(DeviceGetFanSpeed, (Device, unsigned*))                                                    \
  X(DeviceGetFieldValues, (Device, int, FieldValue*))                                          \
  X(DeviceGetTotalEccErrors, (Device, unsigned, unsigned, unsigned long long*))                \
  X(DeviceGetSramEccErrorStatus, (Device, SramStatus*))                                        \
  X(DeviceGetRemappedRows, (Device, unsigned*, unsigned*, unsigned*, unsigned*))               \
  X(DeviceGetCurrentClocksEventReasons, (Device, unsigned long long*))                         \
  X(DeviceGetCurrentClocksThrottleReasons, (Device, unsigned long long*))                      \
  X(DeviceGetPerformanceState, (Device, unsigned*))                                            \
  X(DeviceGetComputeMode, (Device, unsigned*))                                                 \
  X(DeviceGetPersistenceMode, (Device, unsigned*))                                             \
  X(DeviceGetEccMode, (Device, unsigned*, unsigned*))                                          \
  X(DeviceGetMigMode, (Device, unsigned*, unsigned*))                                          \
  X(DeviceGetCurrPcieLinkGeneration, (Device, unsigned*))                                      \
  X(DeviceGetMaxPcieLinkGeneration, (Device, unsigned*))                                       \
  X(DeviceGetCurrPcieLinkWidth, (Device, unsigned*))                                           \
  X(DeviceGetMaxPcieLinkWidth, (Device, unsigned*))                                            \
  X(DeviceGetPcieReplayCounter, (Device, unsigned*))                                           \
  X(DeviceGetNvLinkState, (Device, unsigned, unsigned*))                                       \
  X(DeviceGetNvLinkErrorCounter, (Device, unsigned, unsigned, unsigned long long*))            \
  X(DeviceGetGpuFabricInfo, (Device, FabricInfo*))                                             \
  X(DeviceGetGpuFabricInfoV, (Device, FabricInfoV*))                                           \
  X(DeviceGetEncoderUtilization, (Device, unsigned*, unsigned*))                               \
  X(DeviceGetDecoderUtilization, (Device, unsigned*, unsigned*))                               \
  X(DeviceGetComputeRunningProcesses_v3, (Device, unsigned*, ProcessInfo*))                    \
  X(DeviceGetComputeRunningProcesses_v2, (Device, unsigned*, ProcessInfo*))                    \
  X(DeviceGetGraphicsRunningProcesses_v3, (Device, unsigned*, ProcessInfo*))                   \
  X(DeviceGetGraphicsRunningProcesses_v2, (Device, unsigned*, ProcessInfo*))                   \
  X(DeviceGetMPSComputeRunningProcesses_v3, (Device, unsigned*, ProcessInfo*))                 \
  X(DeviceGetMPSComputeRunningProcesses_v2, (Device, unsigned*, ProcessInfo*))                 \
  X(DeviceGetProcessUtilization, (Device, ProcessUtilization*, unsigned*, unsigned long long)) \
  X(DeviceGetMaxMigDeviceCount, (Device, unsigned*))                                           \
  X(DeviceGetMigDeviceHandleByIndex, (Device, unsigned, Device*))                              \
  X(DeviceGetGpuInstanceId, (Device, unsigned*))                                               \
  X(EventSetCreate, (EventSet*))                                                               \
  X(DeviceRegisterEvents, (Device, unsigned long long, EventSet))                              \
  X(EventSetWait_v2, (EventSet, EventData*, unsigned))                                         \
  X(GpmQueryDeviceSupport, (Device, GpmSupport*))                                              \
  X(GpmSampleAlloc, (GpmSample*))                                                              \
  X(GpmSampleFree, (GpmSample))                                                                \
  X(GpmSampleGet, (Device, GpmSample))                                                         \
  X(GpmMigSampleGet, (Device, unsigned, GpmSample))                                            \
  X(GpmMetricsGet, (GpmMetrics*))

}  // namespace gputally::nvml
