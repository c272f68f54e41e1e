// How well a GPU or a MIG instance is used, from GPM.

#include "metrics/metric.h"

namespace gputally {
namespace {

struct Activity {
  Reading reading;
  std::string_view name;
  std::string_view help;
};

constexpr Activity kActivities[] = {
    {Reading::kProfiled, "profiled", "Time for which activity was measured."},
    {Reading::kGraphicsActive, "graphics_active",
     "Time in which a kernel or graphics work ran, without copies "
     "(NVML_GPM_METRIC_GRAPHICS_UTIL)."},
    {Reading::kSmActive, "sm_active",
     "Time in which a multiprocessor had work, averaged over all (NVML_GPM_METRIC_SM_UTIL)."},
    {Reading::kSmOccupancy, "sm_occupancy",
     "Resident warps against the most possible, summed over time (NVML_GPM_METRIC_SM_OCCUPANCY)."},
    {Reading::kTensorActive, "tensor_active",
     "Time in which the tensor cores worked (NVML_GPM_METRIC_ANY_TENSOR_UTIL)."},
    {Reading::kFp16Active, "fp16_active",
     "Time in which the FP16 pipes worked (NVML_GPM_METRIC_FP16_UTIL)."},
    {Reading::kFp32Active, "fp32_active",
     "Time in which the FP32 pipes worked (NVML_GPM_METRIC_FP32_UTIL)."},
    {Reading::kFp64Active, "fp64_active",
     "Time in which the FP64 pipes worked (NVML_GPM_METRIC_FP64_UTIL)."},
    {Reading::kIntegerActive, "integer_active",
     "Time in which the integer pipes worked (NVML_GPM_METRIC_INTEGER_UTIL)."},
    {Reading::kDramActive, "dram_active",
     "Memory bandwidth against its peak, summed over time (NVML_GPM_METRIC_DRAM_BW_UTIL)."},
};

void AddActivities(Section& section, std::string_view prefix, Series (*series)(Reading)) {
  for (const Activity& activity : kActivities) {
    const std::string name = std::string(prefix).append(activity.name).append("_seconds_total");
    section.metrics.push_back(Counter(name, activity.help, series(activity.reading)));
  }
}

Series OfInstances(Reading reading) {
  return ForEachGpu("", [reading](auto&, const Gpu& gpu, const Labels& labels, auto& family) {
    for (const auto& [id, instance] : gpu.instances) {
      family.Add(labels + Label{"mig_instance", std::to_string(id)}, instance.tally[reading]);
    }
  });
}

void AddInstanceInfo(const Node&, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  for (const auto& [id, instance] : gpu.instances) {
    family.Add(labels + Label{"mig_instance", std::to_string(id)} +
                   Label{"profile", instance.profile} + Label{"mig_uuid", instance.uuid},
               1);
  }
}

}  // namespace

Section ActivitySection() {
  Section section{
      "Activity",
      "From GPM, on Hopper and later. These tell a GPU that is merely busy from one that\n"
      "does useful work. Divide a rate by that of `gputally_gpu_profiled_seconds_total`."};
  AddActivities(section, "gpu_", Of);
  return section;
}

Section MigSection() {
  Section section{
      "MIG instances",
      "Each has the label `mig_instance`, its GPU instance id. Where an instance is split into\n"
      "compute instances, the first gives the profile and the UUID.",
      {Gauge("mig_info", "The instance's identity (nvmlDeviceGetName, nvmlDeviceGetUUID).",
             ForEachGpu("`profile`, `mig_uuid`", AddInstanceInfo)),
       Gauge("mig_memory_total_bytes", "The instance's memory (nvmlDeviceGetMemoryInfo).",
             OfInstances(Reading::kMemoryTotal)),
       Gauge("mig_memory_used_bytes", "Memory allocated in it (nvmlDeviceGetMemoryInfo).",
             OfInstances(Reading::kMemoryUsed))}};
  AddActivities(section, "mig_", OfInstances);
  return section;
}

}  // namespace gputally
