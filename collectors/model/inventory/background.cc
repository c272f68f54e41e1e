#include "model/inventory/background.h"

#include <algorithm>
#include <chrono>

#include "model/inventory/work.h"

namespace gputally {
namespace {

// Drawing a desktop keeps a GPU a little busy.
constexpr double kLeastRealWork = 0.25;
// A job's last samples arrive after it has left.
constexpr Duration kSampleLag = std::chrono::seconds(1);

}  // namespace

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
