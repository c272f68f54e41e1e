// What every GPU is, and what it is doing.

#include "metrics/metric.h"

namespace gputally {
namespace {

using enum Reading;

void AddInfo(const Node&, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  const GpuIdentity& identity = gpu.identity;
  family.Add(labels + Label{"name", identity.name} + Label{"pci_bus_id", identity.pci_bus_id} +
                 Label{"minor", identity.minor},
             1);
}

void AddBoardInfo(const Node&, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  const GpuIdentity& identity = gpu.identity;
  if (identity.serial.empty() && identity.vbios.empty()) return;
  family.Add(labels + Label{"serial", identity.serial} + Label{"vbios", identity.vbios}, 1);
}

void AddAsleep(const Node& node, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  if (node.devices().may_sleep() && gpu.up())
    family.Add(labels, gpu.condition == GpuCondition::kAsleep);
}

}  // namespace

Section GpuSection() {
  return {
      "GPUs",
      "Busy and observed time advance together, and neither across a gap in the data, so\n"
      "`rate(busy) / rate(observed)` is exact at any scrape interval. A board in MIG mode has\n"
      "neither.",
      {Gauge("gpu_up", "Whether the GPU answers.",
             OfGpu([](const Gpu& gpu) -> Number { return gpu.up(); })),
       Gauge("gpu_asleep", "Whether the GPU is suspended and left so; needs collect.let_sleep.",
             ForEachGpu("", AddAsleep)),
       Gauge("gpu_info",
             "The GPU's identity (nvmlDeviceGetName, nvmlDeviceGetPciInfo, "
             "nvmlDeviceGetMinorNumber).",
             ForEachGpu("`name`, `pci_bus_id`, `minor`", AddInfo)),
       Gauge("gpu_board_info",
             "The board's serial number and firmware (nvmlDeviceGetSerial, "
             "nvmlDeviceGetVbiosVersion).",
             ForEachGpu("`serial`, `vbios`", AddBoardInfo)),
       Counter("gpu_busy_seconds_total",
               "Time in which the GPU ran a kernel or a copy (nvmlDeviceGetSamples, summed).",
               Of(kBusy)),
       Counter("gpu_observed_seconds_total", "Time for which busy time was measured.",
               Of(kObserved)),
       Gauge("gpu_busy_source_info",
             "Where busy time comes from: the driver's sample buffer, or failing that its "
             "utilization gauge, read ten times a second.",
             Named("source", kBusyFromSamples, {"gauge", "samples"})),
       Gauge("gpu_utilization_ratio",
             "Busy share of the driver's latest sample; for averages use the counters "
             "(nvmlDeviceGetUtilizationRates).",
             Of(kUtilization)),
       Gauge("gpu_memory_utilization_ratio",
             "Share of that sample in which memory was read or written "
             "(nvmlDeviceGetUtilizationRates).",
             Of(kMemoryUtilization)),
       Gauge("gpu_memory_total_bytes",
             "Memory on the board; absent with unified memory (nvmlDeviceGetMemoryInfo).",
             Of(kMemoryTotal)),
       Gauge("gpu_memory_used_bytes",
             "Memory allocated; with unified memory, the sum over processes "
             "(nvmlDeviceGetMemoryInfo).",
             Of(kMemoryUsed)),
       Gauge("gpu_memory_free_bytes", "Memory that can be allocated (nvmlDeviceGetMemoryInfo).",
             Of(kMemoryFree)),
       Gauge("gpu_memory_reserved_bytes",
             "Memory that the driver keeps; drivers before 510 count it as used "
             "(nvmlDeviceGetMemoryInfo_v2).",
             Of(kMemoryReserved)),
       Gauge("gpu_processes", "Compute, graphics and MPS processes; needs owners.enabled.",
             Of(kProcesses)),
       Gauge("gpu_temperature_celsius", "Temperature of the chip (nvmlDeviceGetTemperature).",
             Of(kTemperature)),
       Gauge("gpu_memory_temperature_celsius",
             "Temperature of the memory (NVML_FI_DEV_MEMORY_TEMP).", Of(kMemoryTemperature)),
       Gauge("gpu_power_watts",
             "Board power draw; on most GPUs since Ampere, the last second's mean "
             "(nvmlDeviceGetPowerUsage).",
             Of(kPower)),
       Gauge("gpu_power_limit_watts", "Power limit in force (nvmlDeviceGetEnforcedPowerLimit).",
             Of(kPowerLimit)),
       Counter("gpu_energy_joules_total",
               "Energy used by the board since gputally started "
               "(nvmlDeviceGetTotalEnergyConsumption, or else power, summed).",
               OfGpu([](const Gpu& gpu) {
                 return gpu.has_energy ? Number(gpu.energy_meter.total()) : std::nullopt;
               })),
       Gauge("gpu_clock_hertz", "Current clock (nvmlDeviceGetClockInfo).",
             Of("clock", {{"graphics", kGraphicsClock},
                          {"sm", kSmClock},
                          {"memory", kMemoryClock},
                          {"video", kVideoClock}})),
       Gauge("gpu_max_clock_hertz", "Highest clock (nvmlDeviceGetMaxClockInfo).",
             Of("clock", {{"sm", kMaxSmClock}, {"memory", kMaxMemoryClock}})),
       Gauge("gpu_fan_speed_ratio",
             "Intended fan speed against the rated one; can exceed 1 (nvmlDeviceGetFanSpeed).",
             Of(kFanSpeed)),
       Gauge("gpu_encoder_utilization_ratio",
             "Use of the video encoder (nvmlDeviceGetEncoderUtilization).",
             Of(kEncoderUtilization)),
       Gauge("gpu_decoder_utilization_ratio",
             "Use of the video decoder (nvmlDeviceGetDecoderUtilization).",
             Of(kDecoderUtilization)),
       Gauge("gpu_performance_state",
             "Performance state, from 0 (fastest) to 15 (nvmlDeviceGetPerformanceState).",
             Of(kPerformanceState)),
       Gauge("gpu_compute_mode", "Who may create contexts (nvmlDeviceGetComputeMode).",
             Named("mode", kComputeMode,
                   {"default", "exclusive_thread", "prohibited", "exclusive_process"})),
       Gauge("gpu_persistence_enabled",
             "Whether persistence mode is on (nvmlDeviceGetPersistenceMode).",
             Of(kPersistenceEnabled)),
       Gauge("gpu_ecc_enabled", "Whether ECC is on (nvmlDeviceGetEccMode).", Of(kEccEnabled)),
       Gauge("gpu_mig_enabled", "Whether MIG mode is on (nvmlDeviceGetMigMode).", Of(kMigEnabled)),
       Counter("gpu_invalid_readings_total",
               "Values that the driver gave with success, but that cannot be true and were "
               "dropped.",
               Of(kInvalidReadings))}};
}

}  // namespace gputally
