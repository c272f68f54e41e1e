#pragma once

#include "model/enum_array.h"

namespace gputally {

// Every number that is read from a GPU, in base units. The order matters: see KindOf.
enum class Reading {
  // Gauges.
  kUtilization,
  kMemoryUtilization,
  kBusyFromSamples,
  kMemoryTotal,
  kMemoryUsed,
  kMemoryFree,
  kMemoryReserved,
  kTemperature,
  kMemoryTemperature,
  kShutdownTemperature,
  kSlowdownTemperature,
  kMemoryMaxTemperature,
  kGpuMaxTemperature,
  kPower,
  kPowerLimit,
  kGraphicsClock,
  kSmClock,
  kMemoryClock,
  kVideoClock,
  kMaxSmClock,
  kMaxMemoryClock,
  kFanSpeed,
  kProcesses,
  kRemapPending,
  kRemapFailed,
  kRetirementPending,
  kRecoveryAction,
  kThrottledApplicationsClocks,
  kThrottledSwPowerCap,
  kThrottledHwSlowdown,
  kThrottledSyncBoost,
  kThrottledSwThermal,
  kThrottledHwThermal,
  kThrottledHwPowerBrake,
  kThrottledDisplayClocks,
  kPerformanceState,
  kComputeMode,
  kPersistenceEnabled,
  kEccEnabled,
  kMigEnabled,
  kPcieGeneration,
  kPcieMaxGeneration,
  kPcieLanes,
  kPcieMaxLanes,
  kNvLinkUp,
  kEncoderUtilization,
  kDecoderUtilization,
  kSramThresholdExceeded,
  kFabricState,
  kFabricStatus,
  kFabricUnhealthy,
  kFabricDegraded,
  kFabricRecovering,
  kFailingCalls,
  kProcessesUnreadable,
  kMigUnreadable,

  // Counters that the hardware keeps.
  kEccCorrected,
  kEccUncorrected,
  kEccLifetimeCorrected,
  kEccLifetimeUncorrected,
  kRemappedCorrectable,
  kRemappedUncorrectable,
  kRetiredSingleBit,
  kRetiredDoubleBit,
  kSwPowerCapTime,
  kSyncBoostTime,
  kSwThermalTime,
  kHwThermalTime,
  kHwPowerBrakeTime,
  kPcieReplays,
  kNvLinkTransmitted,
  kNvLinkReceived,
  kNvLinkReplays,
  kNvLinkRecoveries,
  kNvLinkFlitErrors,
  kNvLinkDataErrors,
  kNvLinkMalformedPackets,
  kNvLinkBufferOverruns,
  kNvLinkReceiveErrors,
  kNvLinkRemoteErrors,
  kNvLinkGeneralErrors,
  kNvLinkIntegrityErrors,
  kNvLinkTransmitDiscards,
  kNvLinkSuccessfulRecoveries,
  kNvLinkFailedRecoveries,
  kNvLinkEffectiveErrors,
  kNvLinkSymbolErrors,

  // Increments since the previous report.
  kBusy,
  kObserved,
  kInvalidReadings,
  kProfiled,
  kGraphicsActive,
  kSmActive,
  kSmOccupancy,
  kTensorActive,
  kFp16Active,
  kFp32Active,
  kFp64Active,
  kIntegerActive,
  kDramActive,
  kPcieTransmitted,
  kPcieReceived,

  kCount
};

enum class ReadingKind { kGauge, kHardwareCounter, kIncrement };

constexpr ReadingKind KindOf(Reading reading) {
  if (reading >= Reading::kBusy) return ReadingKind::kIncrement;
  return reading >= Reading::kEccCorrected ? ReadingKind::kHardwareCounter : ReadingKind::kGauge;
}

using Readings = Values<Reading>;

// The values of Reading::kComputeMode and Reading::kRecoveryAction.
inline constexpr double kComputeModeProhibited = 2;
inline constexpr double kComputeModeExclusiveProcess = 3;
inline constexpr double kRecoveryActionReset = 1;

// Reading::kFabricState is 0 with no fabric, and then rises to this. Only then does
// Reading::kFabricStatus mean anything: it is 0, or the error with which the GPU was refused.
inline constexpr double kFabricCompleted = 3;

}  // namespace gputally
