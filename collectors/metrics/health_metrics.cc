// What is wrong with a GPU or its links.

#include <ranges>

#include "metrics/metric.h"

namespace gputally {
namespace {

using enum Reading;

void AddUnhealthyReasons(const Node&, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  for (const Reason reason : gpu.UnhealthyReasons()) {
    family.Add(labels + Label{"reason", std::string(NameOf(reason))}, 1);
  }
}

Series OfXids(double (*value)(const XidCount&)) {
  return ForEachGpu("`xid`", [value](auto&, const Gpu& gpu, const Labels& labels, auto& family) {
    for (const auto& [xid, count] : gpu.xids) {
      family.Add(labels + Label{"xid", std::to_string(xid)}, value(count));
    }
  });
}

void AddXidEvents(const Node&, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  for (const Term<XidCause>& cause : kXidCauses)
    family.Add(labels + Label{"cause", std::string(cause.name)}, gpu.xid_events[cause.key]);
}

void AddSwitchErrors(const Node& node, FamilyBuilder& family) {
  if (!node.host().sources().contains(Source::kKernelLog)) return;
  family.Add({{"severity", "fatal"}}, node.devices().switch_errors().fatal);
  family.Add({{"severity", "nonfatal"}}, node.devices().switch_errors().other);
}

void AddRecordDoubts(const Node& node, FamilyBuilder& family) {
  family.Add({{"reason", "unreadable"}}, node.devices().record_unreadable().empty() ? 0 : 1);
  family.Add({{"reason", "lost"}}, node.devices().record_loss().empty() ? 0 : 1);
}

void AddLinkStates(const Node&, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  for (const auto& [link, tally] : gpu.links) {
    family.Add(labels + Label{"link", std::to_string(link)}, tally[kNvLinkUp]);
  }
}

constexpr std::pair<const char*, Reading> kLinkErrors[] = {
    {"replay", kNvLinkReplays},
    {"recovery", kNvLinkRecoveries},
    {"crc_flit", kNvLinkFlitErrors},
    {"crc_data", kNvLinkDataErrors},
    {"malformed_packet", kNvLinkMalformedPackets},
    {"buffer_overrun", kNvLinkBufferOverruns},
    {"receive", kNvLinkReceiveErrors},
    {"receive_remote", kNvLinkRemoteErrors},
    {"receive_general", kNvLinkGeneralErrors},
    {"link_integrity", kNvLinkIntegrityErrors},
    {"transmit_discard", kNvLinkTransmitDiscards},
    {"recovery_successful", kNvLinkSuccessfulRecoveries},
    {"recovery_failed", kNvLinkFailedRecoveries},
    {"effective", kNvLinkEffectiveErrors},
    {"symbol", kNvLinkSymbolErrors},
};

// Each link's counter resets by itself, so they are summed only here.
void AddLinkErrors(const Node&, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  for (const auto& [type, reading] : kLinkErrors) {
    double sum = 0;
    bool known = false;
    for (const auto& [link, tally] : gpu.links) {
      sum += tally.Total(reading);
      known |= tally[reading].has_value();
    }
    if (known) family.Add(labels + Label{"type", type}, sum);
  }
}

Series OfLinkErrors() {
  const auto types = std::views::keys(kLinkErrors);
  return ForEachGpu(Choices("type", {types.begin(), types.end()}), AddLinkErrors);
}

}  // namespace

Section HealthSection() {
  return {
      "Health",
      "[Health](health.md) gives each reason's cause and what to do.",
      {Gauge("gpu_healthy", "Whether the GPU is fit for work. The scheduler skips it if not.",
             OfGpu([](const Gpu& gpu) -> Number { return gpu.healthy(); })),
       Gauge("gpu_unhealthy_reason", "One series for each reason that the GPU is not healthy.",
             ForEachGpu(Choices("reason", NamesOf(kReasons)), AddUnhealthyReasons)),
       Gauge("health_record_in_doubt",
             "Whether the record of faults and drains cannot be read, or may have lost some. The "
             "node is then never called fit.",
             {"`reason`: unreadable, lost; no `gpu` or `uuid`", AddRecordDoubts}),
       Counter("gpu_xid_events_total",
               "Xids by their cause. Present from 0, so that increase() sees the first.",
               ForEachGpu(Choices("cause", NamesOf(kXidCauses)), AddXidEvents)),
       Counter("nvswitch_errors_total", "SXids in the kernel log, of the whole node.",
               {"`severity`: fatal, nonfatal; no `gpu` or `uuid`", AddSwitchErrors}),
       Counter(
           "gpu_xid_errors_total",
           "Xids by their code, from NVML and the kernel log. One that both report counts once.",
           OfXids([](const XidCount& xid) { return xid.count; })),
       Gauge("gpu_xid_last_timestamp_seconds",
             "When that Xid was last seen. Alert on this: a counter hides its first event.",
             OfXids([](const XidCount& xid) { return UnixSeconds(xid.last); })),
       Counter("gpu_ecc_errors_total",
               "Memory errors, from the driver's load on (nvmlDeviceGetTotalEccErrors, volatile).",
               Of("type", {{"corrected", kEccCorrected}, {"uncorrected", kEccUncorrected}})),
       Counter("gpu_ecc_lifetime_errors_total",
               "Memory errors in the board's life (nvmlDeviceGetTotalEccErrors, aggregate).",
               Of("type", {{"corrected", kEccLifetimeCorrected},
                           {"uncorrected", kEccLifetimeUncorrected}})),
       Counter("gpu_remapped_rows_total",
               "Memory rows replaced by spares, on Ampere and later without MIG "
               "(nvmlDeviceGetRemappedRows).",
               Of("cause", {{"correctable", kRemappedCorrectable},
                            {"uncorrectable", kRemappedUncorrectable}})),
       Gauge("gpu_remap_pending",
             "Whether a row waits for a reset to be replaced (nvmlDeviceGetRemappedRows).",
             Of(kRemapPending)),
       Gauge("gpu_remap_failed", "Whether a row could not be replaced (nvmlDeviceGetRemappedRows).",
             Of(kRemapFailed)),
       Counter("gpu_retired_pages_total",
               "Memory pages taken out of use, before Ampere (NVML_FI_DEV_RETIRED_SBE, _DBE).",
               Of("cause", {{"single_bit", kRetiredSingleBit}, {"double_bit", kRetiredDoubleBit}})),
       Gauge("gpu_retirement_pending",
             "Whether a page waits for a reset to be retired (NVML_FI_DEV_RETIRED_PENDING).",
             Of(kRetirementPending)),
       Gauge("gpu_recovery_action",
             "What the driver asks to be done (NVML_FI_DEV_GET_GPU_RECOVERY_ACTION).",
             Named("action", kRecoveryAction,
                   {"none", "reset", "reboot", "drain_p2p", "drain_and_reset",
                    "recover_imex_domain"})),
       Gauge("gpu_throttled",
             "Whether clocks are held down for that reason now "
             "(nvmlDeviceGetCurrentClocksEventReasons).",
             Of("reason", {{"applications_clocks", kThrottledApplicationsClocks},
                           {"sw_power_cap", kThrottledSwPowerCap},
                           {"hw_slowdown", kThrottledHwSlowdown},
                           {"sync_boost", kThrottledSyncBoost},
                           {"sw_thermal", kThrottledSwThermal},
                           {"hw_thermal", kThrottledHwThermal},
                           {"hw_power_brake", kThrottledHwPowerBrake},
                           {"display_clocks", kThrottledDisplayClocks}})),
       Counter("gpu_throttled_seconds_total",
               "Time with clocks held down, for the reasons that the driver times; they can "
               "overlap (NVML_FI_DEV_CLOCKS_EVENT_REASON_*).",
               Of("reason", {{"sw_power_cap", kSwPowerCapTime},
                             {"sync_boost", kSyncBoostTime},
                             {"sw_thermal", kSwThermalTime},
                             {"hw_thermal", kHwThermalTime},
                             {"hw_power_brake", kHwPowerBrakeTime}})),
       Gauge("gpu_temperature_threshold_celsius",
             "Temperatures at which the GPU protects itself (nvmlDeviceGetTemperatureThreshold).",
             Of("threshold", {{"shutdown", kShutdownTemperature},
                              {"slowdown", kSlowdownTemperature},
                              {"memory_max", kMemoryMaxTemperature},
                              {"gpu_max", kGpuMaxTemperature}})),
       Gauge("gpu_sram_threshold_exceeded",
             "Whether uncorrectable SRAM errors have passed NVIDIA's threshold "
             "(nvmlDeviceGetSramEccErrorStatus).",
             Of(kSramThresholdExceeded)),
       Gauge("gpu_failing_calls",
             "How many of the driver's functions that are called at every interval last answered "
             "with an unknown error or a timeout.",
             Of(kFailingCalls)),
       Gauge("gpu_unreadable",
             "Whether the driver fails to list the GPU's processes, or its MIG instances. The log "
             "says why.",
             Of("part", {{"processes", kProcessesUnreadable}, {"mig", kMigUnreadable}}))}};
}

Section LinkSection() {
  return {
      "PCIe and NVLink",
      "An idle GPU lowers its PCIe generation to save power. Directions are as the GPU sees them.",
      {Gauge("gpu_pcie_generation", "Current generation (nvmlDeviceGetCurrPcieLinkGeneration).",
             Of(kPcieGeneration)),
       Gauge("gpu_pcie_max_generation",
             "Highest generation of this GPU in this slot (nvmlDeviceGetMaxPcieLinkGeneration).",
             Of(kPcieMaxGeneration)),
       Gauge("gpu_pcie_lanes", "Current width (nvmlDeviceGetCurrPcieLinkWidth).", Of(kPcieLanes)),
       Gauge("gpu_pcie_max_lanes", "Greatest width (nvmlDeviceGetMaxPcieLinkWidth).",
             Of(kPcieMaxLanes)),
       Counter("gpu_pcie_replays_total", "Packets sent again (nvmlDeviceGetPcieReplayCounter).",
               Of(kPcieReplays)),
       Counter("gpu_pcie_bytes_total",
               "Traffic with protocol overhead, on Hopper and later "
               "(NVML_GPM_METRIC_PCIE_TX_PER_SEC and _RX_, summed).",
               Of("direction", {{"transmit", kPcieTransmitted}, {"receive", kPcieReceived}})),
       Gauge("gpu_nvlink_up", "Whether the link is active or asleep (nvmlDeviceGetNvLinkState).",
             ForEachGpu("`link`", AddLinkStates)),
       Counter("gpu_nvlink_bytes_total",
               "Payload over all links (NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, _RX).",
               Of("direction", {{"transmit", kNvLinkTransmitted}, {"receive", kNvLinkReceived}})),
       Counter("gpu_nvlink_errors_total",
               "Errors over all links. Older boards have the first four types "
               "(nvmlDeviceGetNvLinkErrorCounter); Blackwell has recovery and the rest "
               "(NVML_FI_DEV_NVLINK_COUNT_*).",
               OfLinkErrors()),
       Gauge(
           "gpu_fabric_state",
           "How far the GPU has come in registering with the NVLink fabric "
           "(nvmlDeviceGetGpuFabricInfoV).",
           Named("state", kFabricState, {"no_fabric", "not_started", "in_progress", "completed"})),
       Gauge("gpu_fabric_error_code",
             "Once registration has completed: 0, or the NVML error with which the fabric refused "
             "the GPU.",
             Of(kFabricStatus)),
       Gauge("gpu_fabric_unhealthy",
             "Whether the fabric reports an unhealthy route or a wrong configuration. Needs driver "
             "550.",
             Of(kFabricUnhealthy)),
       Gauge("gpu_fabric_impaired",
             "Whether the fabric works, but with less bandwidth or while it recovers a route or "
             "from a timeout. Needs driver 550.",
             Of("reason",
                {{"degraded_bandwidth", kFabricDegraded}, {"recovering", kFabricRecovering}}))}};
}

}  // namespace gputally
