// What follows from load over time: utilization, energy, processes and GPM.

#include <cmath>

#include "fake_nvml/library/call.h"

namespace gputally::nvml {

using fake::Call;
using fake::GpuState;
using fake::InstanceState;
using enum fake::Function;

struct OpaqueGpmSample {
  int gpu = -1;
  const InstanceState* instance = nullptr;
  int64_t time = 0;
  double integrals[fake::kMaxGpmMetric] = {};
};

namespace {

// The driver's samples end at multiples of the period.
int64_t LastTick(const GpuState& gpu) {
  return fake::Now() / gpu.sample_period * gpu.sample_period;
}

// The start of the oldest sample in the buffer that ends after `last_seen`.
int64_t UnseenSince(const GpuState& gpu, int64_t last_tick, unsigned long long last_seen) {
  const int64_t period = gpu.sample_period;
  const int64_t offset = gpu.readings.sample_clock_offset;
  const auto seen =
      static_cast<int64_t>(std::min<uint64_t>(last_seen, last_tick + offset)) - offset;
  return std::max(seen / period * period, last_tick - fake::kSampleBuffer * period);
}

uint64_t TimestampOf(const GpuState& gpu, int64_t tick) {
  return tick + gpu.readings.sample_clock_offset;
}

// The driver rounds down. The millionth keeps an exact 37% from becoming 36% by rounding error.
unsigned PercentAt(const GpuState& gpu, int64_t tick) {
  const double percent = 100 * gpu.busy.Mean(tick - gpu.sample_period, tick);
  return gpu.readings.forced_utilization.value_or(static_cast<unsigned>(percent + 1e-6));
}

Return ListProcesses(fake::Function function, fake::ProcessList list, Device device,
                     unsigned* count, ProcessInfo* out) {
  if (count == nullptr) return kInvalidArgument;
  const unsigned room = out == nullptr ? 0 : *count;
  return OnDevice(function, device, [&](const Call& call, GpuState& gpu, InstanceState* instance) {
    const auto shown = [&](const fake::ProcessState& process) {
      return (process.lists & list) != 0 &&
             (instance == nullptr || process.info.gpu_instance_id == instance->id);
    };
    *count = std::count_if(gpu.processes, gpu.processes + gpu.process_count, shown);
    if (*count > room) return kInsufficientSize;
    const size_t stride = gpu.readings.process_record_bytes;
    for (unsigned i = 0, written = 0; i < gpu.process_count && written < room; ++i) {
      if (!shown(gpu.processes[i])) continue;
      char* record = reinterpret_cast<char*>(out) + stride * written++;
      std::memset(record, 0, stride);
      call.Put(reinterpret_cast<ProcessInfo*>(record), gpu.processes[i].info);
    }
    return kSuccess;
  });
}

Return TakeSample(Device device, const GpuState& gpu, const InstanceState* instance,
                  GpmSample sample) {
  if (sample == nullptr) return kInvalidArgument;
  if (!gpu.readings.gpm_supported) return kNotSupported;
  *sample = {fake::Resolve(device).gpu, instance, fake::Now()};
  const fake::Activity& activity = instance != nullptr ? instance->activity : gpu.activity;
  for (unsigned id = 0; id < fake::kMaxGpmMetric; ++id) {
    sample->integrals[id] = activity[id].Integral(sample->time);
  }
  return kSuccess;
}

}  // namespace

extern "C" {

Return nvmlDeviceGetUtilizationRates(Device device, Utilization* out) {
  return OnGpu(kDeviceGetUtilizationRates, device, [&](const Call& call, GpuState& gpu) {
    if (gpu.readings.mig_enabled) return kNotSupported;
    return call.Put(out,
                    Utilization{PercentAt(gpu, LastTick(gpu)), gpu.readings.memory_utilization});
  });
}

Return nvmlDeviceGetSamples(Device device, unsigned type, unsigned long long last_seen,
                            unsigned* value_type, unsigned* count, Sample* out) {
  if (count == nullptr || value_type == nullptr) return kInvalidArgument;
  const unsigned room = *count;
  return OnGpu(kDeviceGetSamples, device, [&](const Call& call, GpuState& gpu) {
    if (type != kGpuUtilizationSamples || gpu.readings.mig_enabled) return kNotSupported;
    *value_type = kValueUnsignedInt;
    *count = fake::kSampleBuffer;
    if (out == nullptr) return kSuccess;
    if (room == 0) return kInvalidArgument;
    *count = 0;
    if (gpu.readings.samples_are_empty) return kNotFound;
    const int64_t last = LastTick(gpu);
    const int64_t period = gpu.sample_period;
    for (int64_t tick = UnseenSince(gpu, last, last_seen) + period; tick <= last && *count < room;
         tick += period) {
      Sample& sample = out[(*count)++];
      sample = {TimestampOf(gpu, tick), {.as_unsigned_long = 0xA5A5A5A500000000}};
      call.Put(&sample.value.as_unsigned, PercentAt(gpu, tick));
    }
    return *count == 0 ? kNotFound : kSuccess;
  });
}

Return nvmlDeviceGetPowerUsage(Device device, unsigned* out) {
  return OnGpu(kDeviceGetPowerUsage, device, [&](const Call& call, GpuState& gpu) {
    return call.Put(out, std::llround(gpu.milliwatts.level()));
  });
}

Return nvmlDeviceGetTotalEnergyConsumption(Device device, unsigned long long* out) {
  return OnGpu(kDeviceGetTotalEnergyConsumption, device, [&](const Call& call, GpuState& gpu) {
    const auto used = static_cast<uint64_t>(gpu.milliwatts.Integral(fake::Now()));
    return call.Put(out, gpu.readings.energy_offset_millijoules + used);
  });
}

#define GPUTALLY_PROCESS_LIST(name, list)                                        \
  Return nvmlDeviceGet##name(Device device, unsigned* count, ProcessInfo* out) { \
    return ListProcesses(kDeviceGet##name, list, device, count, out);            \
  }
GPUTALLY_PROCESS_LIST(ComputeRunningProcesses_v3, fake::kCompute)
GPUTALLY_PROCESS_LIST(ComputeRunningProcesses_v2, fake::kCompute)
GPUTALLY_PROCESS_LIST(GraphicsRunningProcesses_v3, fake::kGraphics)
GPUTALLY_PROCESS_LIST(GraphicsRunningProcesses_v2, fake::kGraphics)
GPUTALLY_PROCESS_LIST(MPSComputeRunningProcesses_v3, fake::kMps)
GPUTALLY_PROCESS_LIST(MPSComputeRunningProcesses_v2, fake::kMps)
#undef GPUTALLY_PROCESS_LIST

Return nvmlDeviceGetProcessUtilization(Device device, ProcessUtilization* out, unsigned* count,
                                       unsigned long long last_seen) {
  if (count == nullptr) return kInvalidArgument;
  const unsigned room = out == nullptr ? 0 : *count;
  return OnGpu(kDeviceGetProcessUtilization, device, [&](const Call& call, GpuState& gpu) {
    if (gpu.readings.mig_enabled) return kNotSupported;
    const int64_t last = LastTick(gpu);
    const int64_t since = UnseenSince(gpu, last, last_seen);
    *count = 0;
    for (unsigned i = 0; i < gpu.process_count && since < last; ++i) {
      const fake::ProcessState& process = gpu.processes[i];
      const double busy = process.busy.Mean(since, last);
      if (busy <= 0 || ++*count > room) continue;
      call.Put(&out[*count - 1],
               ProcessUtilization{process.info.pid, TimestampOf(gpu, last),
                                  static_cast<unsigned>(std::lround(100 * busy))});
    }
    if (*count == 0) return kNotFound;
    const bool fits = *count <= room;
    *count += gpu.readings.unfilled_utilization_entries;
    return fits ? kSuccess : kInsufficientSize;
  });
}

Return nvmlGpmQueryDeviceSupport(Device device, GpmSupport* support) {
  return OnGpu(kGpmQueryDeviceSupport, device, [&](const Call& call, GpuState& gpu) {
    if (support == nullptr || support->version != kGpmVersion) return kInvalidArgument;
    return call.Put(&support->supported, gpu.readings.gpm_supported);
  });
}

Return nvmlGpmSampleAlloc(GpmSample* sample) {
  const Call call(kGpmSampleAlloc);
  if (call.status() == kSuccess) *sample = new OpaqueGpmSample;
  return call.status();
}

Return nvmlGpmSampleFree(GpmSample sample) {
  const Call call(kGpmSampleFree);
  delete sample;
  return call.status();
}

Return nvmlGpmSampleGet(Device device, GpmSample sample) {
  return OnGpu(kGpmSampleGet, device, [&](const Call&, GpuState& gpu) {
    return TakeSample(device, gpu, nullptr, sample);
  });
}

Return nvmlGpmMigSampleGet(Device device, unsigned id, GpmSample sample) {
  return OnGpu(kGpmMigSampleGet, device, [&](const Call&, GpuState& gpu) {
    for (const InstanceState& instance : gpu.instances) {
      if (instance.exists && instance.id == id) return TakeSample(device, gpu, &instance, sample);
    }
    return kInvalidArgument;
  });
}

Return nvmlGpmMetricsGet(GpmMetrics* metrics) {
  if (metrics == nullptr || metrics->version != kGpmVersion || metrics->count > kGpmMaxMetrics ||
      metrics->earlier == nullptr || metrics->later == nullptr) {
    return kInvalidArgument;
  }
  const OpaqueGpmSample& earlier = *metrics->earlier;
  const OpaqueGpmSample& later = *metrics->later;
  const Call call(kGpmMetricsGet, later.gpu);
  if (call.status() != kSuccess) return call.status();
  if (earlier.gpu != later.gpu || earlier.instance != later.instance ||
      earlier.time >= later.time) {
    return kInvalidArgument;
  }
  const double seconds = static_cast<double>(later.time - earlier.time) / 1e6;
  for (unsigned i = 0; i < metrics->count; ++i) {
    GpmMetric& metric = metrics->metrics[i];
    const unsigned id = metric.id;
    const bool pcie = id == kGpmPcieTx || id == kGpmPcieRx;
    metric.result =
        id >= fake::kMaxGpmMetric || (pcie && later.instance != nullptr)
            ? kNotSupported
            : call.Put(&metric.value, (later.integrals[id] - earlier.integrals[id]) / seconds);
  }
  return kSuccess;
}

}  // extern "C"
}  // namespace gputally::nvml
