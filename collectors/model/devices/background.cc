#include "model/devices/background.h"

#include <algorithm>
#include <chrono>

#include "model/devices/work.h"

namespace gputally {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr double kLargestDesktopProcess = 512 * kMebibyte;
// On an H200 the server has 66 MiB.
constexpr double kLargestMpsServer = 128 * kMebibyte;
// Drawing a desktop keeps a GPU a little busy.
constexpr double kLeastRealWork = 0.25;
// A job's last samples arrive after it has left.
constexpr Duration kSampleLag = std::chrono::seconds(1);

}  // namespace

bool IsSmallGraphicsProcess(std::optional<double> memory) {
  return memory && *memory <= kLargestDesktopProcess;
}

bool IsMpsServer(std::string_view name, std::optional<double> memory) {
  return name.starts_with("nvidia-cuda-mps") && memory && *memory <= kLargestMpsServer;
}

void BackgroundWork::Update(const GpuReport& report, Time now) {
  const std::vector<GpuProcess>& processes = report.usage.processes;
  if (!std::ranges::all_of(processes, &GpuProcess::background)) last_job_ = now;
  if (processes.empty() || last_job_ > now - kSampleLag) {
    seen_ = false;
  } else if (const std::optional<double> load = LoadIn(report.readings)) {
    seen_ = *load >= kLeastRealWork;
  }
}

}  // namespace gputally
