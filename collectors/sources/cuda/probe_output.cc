#include "sources/cuda/probe_output.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <stdexcept>
#include <string>

#include "base/text.h"

namespace gputally {
namespace {

// probe/main.cc describes the format.
constexpr std::string_view kFirstLine = "gputally-cuda-probe 1";
constexpr std::string_view kLastLine = "end";

struct ProbeField {
  std::string_view key;
  CudaProperty property;
  double scale = 1;
};

constexpr double kHertzPerKilohertz = 1000;
constexpr double kBytesPerBit = 1.0 / 8;

constexpr ProbeField kFields[] = {
    {"major", CudaProperty::kMajor},
    {"minor", CudaProperty::kMinor},
    {"totalGlobalMem", CudaProperty::kGlobalMemory},
    {"sharedMemPerBlock", CudaProperty::kSharedMemoryPerBlock},
    {"regsPerBlock", CudaProperty::kRegistersPerBlock},
    {"warpSize", CudaProperty::kWarpSize},
    {"memPitch", CudaProperty::kMemoryPitch},
    {"maxThreadsPerBlock", CudaProperty::kMaxThreadsPerBlock},
    {"maxThreadsDim.x", CudaProperty::kMaxBlockX},
    {"maxThreadsDim.y", CudaProperty::kMaxBlockY},
    {"maxThreadsDim.z", CudaProperty::kMaxBlockZ},
    {"maxGridSize.x", CudaProperty::kMaxGridX},
    {"maxGridSize.y", CudaProperty::kMaxGridY},
    {"maxGridSize.z", CudaProperty::kMaxGridZ},
    {"clockRate", CudaProperty::kClock, kHertzPerKilohertz},
    {"totalConstMem", CudaProperty::kConstantMemory},
    {"textureAlignment", CudaProperty::kTextureAlignment},
    {"deviceOverlap", CudaProperty::kCopyOverlap},
    {"multiProcessorCount", CudaProperty::kMultiprocessors},
    {"kernelExecTimeoutEnabled", CudaProperty::kKernelTimeout},
    {"unifiedAddressing", CudaProperty::kUnifiedAddressing},
    {"l2CacheSize", CudaProperty::kL2Cache},
    {"memoryClockRate", CudaProperty::kMemoryClock, kHertzPerKilohertz},
    {"memoryBusWidth", CudaProperty::kMemoryBusWidth, kBytesPerBit},
    {"maxThreadsPerMultiProcessor", CudaProperty::kMaxThreadsPerMultiprocessor},
};
static_assert(std::size(kFields) == Values<CudaProperty>::kSize);

std::runtime_error Broken(std::string_view problem, std::string_view line) {
  return std::runtime_error("the CUDA probe's report " + std::string(problem) + ": \"" +
                            Printable(line) + "\"");
}

void ParseLine(std::string_view line, CudaReport& report) {
  const std::string_view key = line.substr(0, line.find(' '));
  const std::string_view value = Trim(line.substr(key.size()));
  if (key == "error") {
    if (value.empty()) throw Broken("has an error without a name", line);
    report.error = value;
    return;
  }
  if (key == "obstacle") {
    report.obstacle = Printable(value);
    return;
  }
  if (key == "filtered") {
    report.filtered = true;
    return;
  }
  if (key == "device") {
    if (!value.starts_with("GPU-")) throw Broken("has a device without a UUID", line);
    report.devices.push_back({.uuid = std::string(value)});
    return;
  }
  if (report.devices.empty()) throw Broken("has a line that belongs to no device", line);
  CudaDevice& device = report.devices.back();
  if (key == "name") {
    device.name = value;
    return;
  }
  // During an upgrade, the probe on disk is newer than the daemon that runs it.
  const ProbeField* field = std::ranges::find(kFields, key, &ProbeField::key);
  if (field == std::end(kFields)) return;
  const std::optional<int64_t> number = ParseNumber<int64_t>(value);
  if (!number) throw Broken("has a value that is not a whole number", line);
  if (*number >= 0)
    device.properties[field->property] = static_cast<double>(*number) * field->scale;
}

}  // namespace

CudaReport ParseProbeOutput(std::string_view output) {
  const std::vector<std::string_view> lines = Split(output, "\n");
  if (lines.empty()) throw std::runtime_error("the CUDA probe printed nothing");
  if (lines.front() != kFirstLine) throw Broken("has an unknown first line", lines.front());
  if (lines.back() != kLastLine) throw Broken("is cut off after", lines.back());
  CudaReport report;
  for (size_t i = 1; i + 1 < lines.size(); ++i) ParseLine(lines[i], report);
  return report;
}

}  // namespace gputally
