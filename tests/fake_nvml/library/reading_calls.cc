// Identity and the readings that a test sets directly.

#include <cstdio>
#include <optional>
#include <string>

#include "fake_nvml/library/call.h"

namespace gputally::nvml {

using fake::Call;
using fake::Function;
using fake::GpuState;
using fake::InstanceState;
using fake::Readings;
using enum fake::Function;

namespace {

template <typename Out, typename T>
Return Plain(Function function, Device device, Out* out, T Readings::* member) {
  return OnGpu(function, device, [&](const Call& call, GpuState& gpu) {
    return call.Put(out, gpu.readings.*member);
  });
}

Return OneOfFour(Function function, Device device, unsigned which, unsigned* out,
                 unsigned (Readings::*member)[4]) {
  return OnGpu(function, device, [&](const Call& call, GpuState& gpu) {
    return which < 4 ? call.Put(out, (gpu.readings.*member)[which]) : kInvalidArgument;
  });
}

Return Video(Function function, Device device, unsigned* out, unsigned* period,
             unsigned Readings::* member) {
  return OnGpu(function, device, [&](const Call& call, GpuState& gpu) {
    if (gpu.readings.mig_enabled) return kNotSupported;
    return call.Put(out, gpu.readings.*member) | call.Put(period, gpu.sample_period);
  });
}

template <typename T>
Return Mode(Function function, Device device, unsigned* current, unsigned* pending,
            T Readings::* member) {
  return OnGpu(function, device, [&](const Call& call, GpuState& gpu) {
    return call.Put(current, gpu.readings.*member) | call.Put(pending, gpu.readings.*member);
  });
}

MemoryV2 MemoryOf(const GpuState& gpu, const InstanceState* instance) {
  const Readings& readings = gpu.readings;
  MemoryV2 memory{kMemoryV2Version, readings.memory_total, readings.memory_reserved, 0,
                  readings.memory_used};
  if (instance != nullptr) memory = {kMemoryV2Version, instance->memory_total};
  for (unsigned i = 0; i < gpu.process_count; ++i) {
    const ProcessInfo& process = gpu.processes[i].info;
    if (process.used_memory == kValueNotAvailable) continue;
    if (instance == nullptr || process.gpu_instance_id == instance->id)
      memory.used += process.used_memory;
  }
  memory.free = memory.total - std::min(memory.total, memory.reserved + memory.used);
  return memory;
}

Return ReadLinkTraffic(const Call& call, const Readings& readings, FieldValue& field) {
  if (readings.link_count == 0) return kNotSupported;
  if (field.scope_id != kAllLinks && field.scope_id >= readings.link_count) return kInvalidArgument;
  uint64_t sum = 0;
  for (unsigned i = 0; i < readings.link_count; ++i) {
    if (field.scope_id != kAllLinks && field.scope_id != i) continue;
    const fake::Link& link = readings.links[i];
    sum += field.field_id == kFieldNvLinkDataTx ? link.transmitted_kib : link.received_kib;
  }
  field.value_type = kValueUnsignedLongLong;
  return call.Put(&field.value.as_unsigned_long, sum);
}

// Nothing if the field is not one of a link's state or errors.
std::optional<Return> ReadLinkField(const Call& call, const Readings& readings, FieldValue& field) {
  const unsigned id = field.field_id;
  if (id == kFieldNvLinkCount) return call.Put(&field.value.as_unsigned, readings.link_count);
  const bool counts_errors = id >= kFieldNvLinkMalformedPackets && id <= kFieldNvLinkSymbolErrors;
  if (!counts_errors && id != kFieldNvLinkState) return std::nullopt;
  if (field.scope_id >= readings.link_count) return kInvalidArgument;
  const fake::Link& link = readings.links[field.scope_id];
  if (!counts_errors) {
    return call.Put(&field.value.as_unsigned,
                    link.asleep ? kNvLinkAsleep : static_cast<unsigned>(link.up));
  }
  if (!readings.blackwell_links) return kNotSupported;
  return call.Put(&field.value.as_unsigned_long,
                  link.error_fields[id - kFieldNvLinkMalformedPackets]);
}

template <typename Info>
Info WithFabric(Info info, const Readings& readings) {
  info.state = static_cast<unsigned char>(readings.fabric_state);
  info.status = readings.fabric_status;
  return info;
}

Return ReadField(const Call& call, GpuState& gpu, FieldValue& field) {
  if (field.field_id >= fake::kMaxField) return kInvalidArgument;
  ++gpu.field_reads[field.field_id];
  const fake::Field& source = gpu.fields[field.field_id];
  field.timestamp = fake::Now();
  field.latency = 0;
  // What a narrow type or a failure leaves of the value is no zero to rely on.
  field.value.as_unsigned_long = 0xA5A5A5A500000007;
  if (!source.known) return kNotSupported;
  if (source.result != kSuccess) return source.result;
  if (field.field_id == kFieldNvLinkDataTx || field.field_id == kFieldNvLinkDataRx) {
    return ReadLinkTraffic(call, gpu.readings, field);
  }
  field.value_type = source.type;
  if (const auto result = ReadLinkField(call, gpu.readings, field)) return *result;
  if (source.type == kValueUnsignedInt) return call.Put(&field.value.as_unsigned, source.value);
  return call.Put(&field.value.as_unsigned_long, source.value);
}

}  // namespace

extern "C" {

Return nvmlDeviceGetMinorNumber(Device device, unsigned* out) {
  return Plain(kDeviceGetMinorNumber, device, out, &Readings::minor);
}

Return nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* out) {
  return Plain(kDeviceGetEnforcedPowerLimit, device, out, &Readings::power_limit_milliwatts);
}

Return nvmlDeviceGetFanSpeed(Device device, unsigned* out) {
  return Plain(kDeviceGetFanSpeed, device, out, &Readings::fan);
}

Return nvmlDeviceGetPerformanceState(Device device, unsigned* out) {
  return Plain(kDeviceGetPerformanceState, device, out, &Readings::performance_state);
}

Return nvmlDeviceGetComputeMode(Device device, unsigned* out) {
  return Plain(kDeviceGetComputeMode, device, out, &Readings::compute_mode);
}

Return nvmlDeviceGetPersistenceMode(Device device, unsigned* out) {
  return Plain(kDeviceGetPersistenceMode, device, out, &Readings::persistence);
}

Return nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* out) {
  return Plain(kDeviceGetCurrPcieLinkGeneration, device, out, &Readings::pcie_generation);
}

Return nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* out) {
  return Plain(kDeviceGetMaxPcieLinkGeneration, device, out, &Readings::pcie_max_generation);
}

Return nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* out) {
  return Plain(kDeviceGetCurrPcieLinkWidth, device, out, &Readings::pcie_lanes);
}

Return nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* out) {
  return Plain(kDeviceGetMaxPcieLinkWidth, device, out, &Readings::pcie_max_lanes);
}

Return nvmlDeviceGetPcieReplayCounter(Device device, unsigned* out) {
  return Plain(kDeviceGetPcieReplayCounter, device, out, &Readings::pcie_replays);
}

Return nvmlDeviceGetCurrentClocksEventReasons(Device device, unsigned long long* out) {
  return Plain(kDeviceGetCurrentClocksEventReasons, device, out, &Readings::clock_event_reasons);
}

Return nvmlDeviceGetCurrentClocksThrottleReasons(Device device, unsigned long long* out) {
  return Plain(kDeviceGetCurrentClocksThrottleReasons, device, out, &Readings::clock_event_reasons);
}

Return nvmlDeviceGetTemperatureThreshold(Device device, unsigned which, unsigned* out) {
  return OneOfFour(kDeviceGetTemperatureThreshold, device, which, out, &Readings::thresholds);
}

Return nvmlDeviceGetClockInfo(Device device, unsigned which, unsigned* out) {
  return OneOfFour(kDeviceGetClockInfo, device, which, out, &Readings::clocks);
}

Return nvmlDeviceGetMaxClockInfo(Device device, unsigned which, unsigned* out) {
  return OneOfFour(kDeviceGetMaxClockInfo, device, which, out, &Readings::max_clocks);
}

Return nvmlDeviceGetEncoderUtilization(Device device, unsigned* out, unsigned* period) {
  return Video(kDeviceGetEncoderUtilization, device, out, period, &Readings::encoder);
}

Return nvmlDeviceGetDecoderUtilization(Device device, unsigned* out, unsigned* period) {
  return Video(kDeviceGetDecoderUtilization, device, out, period, &Readings::decoder);
}

Return nvmlDeviceGetEccMode(Device device, unsigned* current, unsigned* pending) {
  return Mode(kDeviceGetEccMode, device, current, pending, &Readings::ecc_enabled);
}

Return nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  return Mode(kDeviceGetMigMode, device, current, pending, &Readings::mig_enabled);
}

Return nvmlDeviceGetSerial(Device device, char* text, unsigned size) {
  return OnGpu(kDeviceGetSerial, device, [&](const Call& call, GpuState& gpu) {
    return call.PutText(text, size, gpu.readings.serial);
  });
}

Return nvmlDeviceGetVbiosVersion(Device device, char* text, unsigned size) {
  return OnGpu(kDeviceGetVbiosVersion, device, [&](const Call& call, GpuState& gpu) {
    return call.PutText(text, size, gpu.readings.vbios);
  });
}

Return nvmlDeviceGetUUID(Device device, char* text, unsigned size) {
  return OnDevice(
      kDeviceGetUUID, device, [&](const Call& call, GpuState& gpu, InstanceState* instance) {
        return call.PutText(text, size, instance != nullptr ? instance->uuid : gpu.readings.uuid);
      });
}

Return nvmlDeviceGetName(Device device, char* text, unsigned size) {
  return OnDevice(kDeviceGetName, device,
                  [&](const Call& call, GpuState& gpu, InstanceState* instance) {
                    std::string name = gpu.readings.name;
                    if (instance != nullptr) name.append(" MIG ").append(instance->profile);
                    return call.PutText(text, size, name);
                  });
}

Return nvmlDeviceGetPciInfo_v3(Device device, PciInfo* out) {
  return OnGpu(kDeviceGetPciInfo_v3, device, [&](const Call& call, GpuState& gpu) {
    PciInfo pci{.bus = gpu.readings.pci_bus & 0xFFU, .device_id = 0x233010DE};
    std::snprintf(pci.bus_id_legacy, sizeof pci.bus_id_legacy, "0000:%02X:00.0", pci.bus);
    std::snprintf(pci.bus_id, sizeof pci.bus_id, "00000000:%02X:00.0", pci.bus);
    return call.Put(out, pci);
  });
}

Return nvmlDeviceGetMemoryInfo(Device device, Memory* out) {
  return OnDevice(
      kDeviceGetMemoryInfo, device, [&](const Call& call, GpuState& gpu, InstanceState* instance) {
        const MemoryV2 memory = MemoryOf(gpu, instance);
        return call.Put(out, Memory{memory.total, memory.free, memory.used + memory.reserved});
      });
}

Return nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* out) {
  const bool versioned = out != nullptr && out->version == kMemoryV2Version;
  return OnDevice(kDeviceGetMemoryInfo_v2, device,
                  [&](const Call& call, GpuState& gpu, InstanceState* instance) {
                    return versioned ? call.Put(out, MemoryOf(gpu, instance))
                                     : kArgumentVersionMismatch;
                  });
}

Return nvmlDeviceGetTemperature(Device device, unsigned sensor, unsigned* out) {
  if (sensor != kTemperatureGpu) return kInvalidArgument;
  return Plain(kDeviceGetTemperature, device, out, &Readings::temperature);
}

Return nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  return OnGpu(kDeviceGetFieldValues, device, [&](const Call& call, GpuState& gpu) {
    if (fields == nullptr || count <= 0) return kInvalidArgument;
    for (int i = 0; i < count; ++i) fields[i].result = ReadField(call, gpu, fields[i]);
    return kSuccess;
  });
}

Return nvmlDeviceGetTotalEccErrors(Device device, unsigned type, unsigned lifetime,
                                   unsigned long long* out) {
  return OnGpu(kDeviceGetTotalEccErrors, device, [&](const Call& call, GpuState& gpu) {
    if (type > kEccUncorrected || lifetime > kEccAggregate) return kInvalidArgument;
    if (gpu.readings.ecc_enabled == 0) return kNotSupported;
    return call.Put(out, gpu.readings.ecc_errors[type][lifetime]);
  });
}

Return nvmlDeviceGetRemappedRows(Device device, unsigned* correctable, unsigned* uncorrectable,
                                 unsigned* pending, unsigned* failed) {
  return OnGpu(kDeviceGetRemappedRows, device, [&](const Call& call, GpuState& gpu) {
    const Readings& readings = gpu.readings;
    return call.Put(correctable, readings.remapped_correctable) |
           call.Put(uncorrectable, readings.remapped_uncorrectable) |
           call.Put(pending, readings.remap_pending) | call.Put(failed, readings.remap_failed);
  });
}

Return nvmlDeviceGetNvLinkState(Device device, unsigned link, unsigned* up) {
  return OnGpu(kDeviceGetNvLinkState, device, [&](const Call& call, GpuState& gpu) {
    if (link >= gpu.readings.link_count)
      return link < kMaxNvLinks ? kNotSupported : kInvalidArgument;
    return call.Put(up, gpu.readings.links[link].up && !gpu.readings.links[link].asleep);
  });
}

Return nvmlDeviceGetNvLinkErrorCounter(Device device, unsigned link, unsigned type,
                                       unsigned long long* out) {
  return OnGpu(kDeviceGetNvLinkErrorCounter, device, [&](const Call& call, GpuState& gpu) {
    if (link >= fake::kMaxLinks || type > kNvLinkErrorCrcData) return kInvalidArgument;
    if (link >= gpu.readings.link_count || gpu.readings.blackwell_links) return kNotSupported;
    return call.Put(out, gpu.readings.links[link].errors[type]);
  });
}

Return nvmlDeviceGetSramEccErrorStatus(Device device, SramStatus* out) {
  const bool versioned = out != nullptr && out->version == kSramStatusVersion;
  return OnGpu(kDeviceGetSramEccErrorStatus, device, [&](const Call& call, GpuState& gpu) {
    if (!versioned) return kArgumentVersionMismatch;
    if (gpu.readings.ecc_enabled == 0) return kNotSupported;
    return call.Put(out, SramStatus{.version = kSramStatusVersion,
                                    .threshold_exceeded = gpu.readings.sram_threshold_exceeded});
  });
}

Return nvmlDeviceGetGpuFabricInfo(Device device, FabricInfo* out) {
  return OnGpu(kDeviceGetGpuFabricInfo, device, [&](const Call& call, GpuState& gpu) {
    return call.Put(out, WithFabric(FabricInfo{}, gpu.readings));
  });
}

Return nvmlDeviceGetGpuFabricInfoV(Device device, FabricInfoV* out) {
  const bool versioned = out != nullptr && out->version == kFabricInfoVersion;
  return OnGpu(kDeviceGetGpuFabricInfoV, device, [&](const Call& call, GpuState& gpu) {
    const FabricInfoV info{.version = kFabricInfoVersion,
                           .health_mask = gpu.readings.fabric_health_mask};
    return versioned ? call.Put(out, WithFabric(info, gpu.readings)) : kArgumentVersionMismatch;
  });
}

}  // extern "C"
}  // namespace gputally::nvml
