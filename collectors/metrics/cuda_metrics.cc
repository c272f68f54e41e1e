#include "metrics/cuda_metrics.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "metrics/metric.h"

namespace gputally {
namespace {

using enum CudaProperty;

constexpr CudaField kFields[] = {
    {kMajor, "compute_capability_major", "Compute capability, major", "major"},
    {kMinor, "compute_capability_minor", "Compute capability, minor", "minor"},
    {kGlobalMemory, "global_memory_bytes", "Global memory", "totalGlobalMem"},
    {kMultiprocessors, "multiprocessors", "Multiprocessors", "multiProcessorCount"},
    {kClock, "clock_hertz", "Peak clock", "cudaDevAttrClockRate"},
    {kMemoryClock, "memory_clock_hertz", "Peak memory clock", "cudaDevAttrMemoryClockRate"},
    {kMemoryBusWidth, "memory_bus_width_bytes", "Memory bus width", "memoryBusWidth / 8"},
    {kL2Cache, "l2_cache_bytes", "L2 cache", "l2CacheSize"},
    {kConstantMemory, "constant_memory_bytes", "Constant memory", "totalConstMem"},
    {kSharedMemoryPerBlock, "shared_memory_per_block_bytes", "Shared memory per block",
     "sharedMemPerBlock"},
    {kRegistersPerBlock, "registers_per_block", "Registers per block", "regsPerBlock"},
    {kWarpSize, "warp_size", "Threads in a warp", "warpSize"},
    {kMaxThreadsPerBlock, "max_threads_per_block", "Most threads per block", "maxThreadsPerBlock"},
    {kMaxThreadsPerMultiprocessor, "max_threads_per_multiprocessor",
     "Most threads per multiprocessor", "maxThreadsPerMultiProcessor"},
    {kMaxBlockX, "max_block_size", "Largest block", "maxThreadsDim", true},
    {kMaxGridX, "max_grid_size", "Largest grid", "maxGridSize", true},
    {kMemoryPitch, "memory_pitch_bytes", "Largest memory pitch", "memPitch"},
    {kTextureAlignment, "texture_alignment_bytes", "Texture alignment", "textureAlignment"},
    {kCopyOverlap, "copy_overlap", "Copies overlap execution", "cudaDevAttrGpuOverlap"},
    {kKernelTimeout, "kernel_timeout_enabled", "Kernels have a time limit",
     "cudaDevAttrKernelExecTimeout"},
    {kUnifiedAddressing, "unified_addressing", "Unified addressing", "unifiedAddressing"},
};

std::string DescribeValue(const CudaField& field, double value) {
  const CudaProperty property = field.property;
  if (property == kCopyOverlap || property == kKernelTimeout || property == kUnifiedAddressing) {
    return value != 0 ? "yes" : "no";
  }
  if (property == kMemoryBusWidth) return fmt::format("{} bits", value * 8);
  if (field.name.ends_with("_bytes")) return FormatSize(value);
  if (field.name.ends_with("_hertz")) return fmt::format("{} MHz", value / 1e6);
  return fmt::format("{}", value);
}

std::string DescribeField(const CudaField& field, const CudaDevice& device) {
  std::vector<std::string> parts;
  for (int axis = 0; axis < (field.has_axes ? 3 : 1); ++axis) {
    const Number value = device.properties[field.OnAxis(axis)];
    if (!value) return {};
    parts.push_back(DescribeValue(field, *value));
  }
  return Join(parts, " x ");
}

std::string ComputeCapability(const CudaDevice& device) {
  const Number major = device.properties[kMajor];
  const Number minor = device.properties[kMinor];
  return major && minor ? fmt::format("{}.{}", *major, *minor) : "";
}

Series OfField(const CudaField& field) {
  return ForEachGpu(field.has_axes ? "`axis`: x, y, z" : "",
                    [&field](const Node& node, const Gpu& gpu, const Labels& labels, auto& family) {
                      const CudaDevice* device = node.devices().CudaDeviceOf(gpu);
                      if (device == nullptr) return;
                      if (!field.has_axes)
                        return family.Add(labels, device->properties[field.property]);
                      for (int axis = 0; axis < 3; ++axis) {
                        family.Add(labels + Label{"axis", std::string(1, "xyz"[axis])},
                                   device->properties[field.OnAxis(axis)]);
                      }
                    });
}

void AddCudaInfo(const Node& node, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  const CudaDevice* device = node.devices().CudaDeviceOf(gpu);
  if (device == nullptr) return;
  family.Add(labels + Label{"name", device->name} +
                 Label{"compute_capability", ComputeCapability(*device)},
             1);
}

void AddError(const Node& node, FamilyBuilder& family) {
  if (node.devices().cuda() && !node.devices().cuda()->error.empty())
    family.Add({{"error", node.devices().cuda()->error}}, 1);
}

Number CountDevices(const Node& node) {
  const bool driver_has_gone =
      !node.devices().gpus().empty() && node.devices().driver().status != DriverStatus::kOk;
  if (!node.devices().cuda() || driver_has_gone) return std::nullopt;
  if (node.devices().cuda()->error == "cudaErrorNoDevice") return 0;
  if (!node.devices().cuda()->error.empty() && node.devices().cuda()->devices.empty())
    return std::nullopt;
  return node.devices().cuda()->devices.size();
}

}  // namespace

std::span<const CudaField> CudaFields() { return kFields; }

std::vector<std::pair<std::string_view, std::string>> DescribeProperties(const CudaDevice& device) {
  std::vector<std::pair<std::string_view, std::string>> rows = {
      {"Compute capability", ComputeCapability(device)}};
  for (const CudaField& field : kFields) {
    if (field.property == kMajor || field.property == kMinor) continue;
    rows.emplace_back(field.title, DescribeField(field, device));
  }
  std::erase_if(rows, [](const auto& row) { return row.second.empty(); });
  return rows;
}

Section CudaSection() {
  Section section{
      "CUDA properties",
      "`cudaDeviceProp`, read by `gputally-cuda-probe` once for each set of GPUs and joined on "
      "the\n"
      "UUID. A board in MIG mode has none.",
      {Gauge("cuda_devices", "Devices that CUDA lists (cudaGetDeviceCount).", OfNode(CountDevices)),
       Gauge("cuda_error_info", "CUDA's error, while it fails, by cudart's name for it.",
             {"`error`", AddError}),
       Gauge("cuda_info", "The device as CUDA names it (name, major, minor).",
             ForEachGpu("`name`, `compute_capability`", AddCudaInfo))}};
  for (const CudaField& field : kFields) {
    section.metrics.push_back(Gauge("cuda_" + std::string(field.name),
                                    fmt::format("{} ({}).", field.title, field.origin),
                                    OfField(field)));
  }
  return section;
}

}  // namespace gputally
