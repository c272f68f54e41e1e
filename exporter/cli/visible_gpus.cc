#include "cli/visible_gpus.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "supervisor/probe.h"

namespace gputally {
namespace {

constexpr Duration kProbeDeadline = std::chrono::minutes(1);
constexpr size_t kUuidLength = 40;

// Numbers are CUDA's own, in its order and within the job's cgroup, so only CUDA can resolve them.
std::vector<std::string> AskCuda(const Settings& settings, std::vector<std::string> environment,
                                 const std::string& problem, const char* advice) {
  EventLoop loop;
  std::optional<Probe::Result> result;
  const Probe probe(loop, settings.path.cuda_probe, std::move(environment), kProbeDeadline,
                    [&](const Probe::Result& given) { result = given; });
  loop.RunUntil([&] { return result.has_value(); });
  if (!result->failure.empty())
    throw std::runtime_error(fmt::format("{} ({}); {}", problem, result->failure, advice));
  std::vector<std::string> uuids;
  uuids.reserve(result->report->devices.size());
  for (const CudaDevice& device : result->report->devices) uuids.push_back(device.uuid);
  return uuids;
}

}  // namespace

std::optional<std::vector<std::string>> VisibleGpus(const Settings& settings) {
  const char* variable = std::getenv(kVisibleVariable);
  if (variable == nullptr) return std::nullopt;
  const std::vector<std::string_view> entries = Split(variable, ",");
  if (std::ranges::any_of(entries, [](auto entry) { return entry.starts_with("MIG-"); })) {
    throw std::runtime_error(
        fmt::format("{} names a MIG instance, and only whole GPUs are leased", kVisibleVariable));
  }
  std::vector<std::string> uuids(entries.begin(), entries.end());
  const auto is_uuid = [](auto text) {
    return text.starts_with("GPU-") && text.size() == kUuidLength;
  };
  if (!std::ranges::all_of(entries, is_uuid)) {
    uuids = AskCuda(settings, Environment(),
                    fmt::format("cannot tell which GPUs {}={} means", kVisibleVariable, variable),
                    "name them by UUID instead");
  }
  if (uuids.empty()) {
    throw std::runtime_error(fmt::format("{}='{}' hides every GPU", kVisibleVariable, variable));
  }
  return uuids;
}

std::vector<std::string> CudaNumbersOf(const Settings& settings,
                                       const std::vector<std::string>& uuids) {
  const std::vector<std::string> all = AskCuda(settings, Environment(kVisibleVariable),
                                               "cannot tell CUDA's numbers", "leave out --numbers");
  std::vector<std::string> numbers;
  for (const std::string& uuid : uuids) {
    const auto found = std::ranges::find(all, uuid);
    if (found == all.end())
      throw std::runtime_error(fmt::format("CUDA has no number for {}; leave out --numbers", uuid));
    numbers.push_back(std::to_string(found - all.begin()));
  }
  return numbers;
}

}  // namespace gputally
