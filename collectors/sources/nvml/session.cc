#include "sources/nvml/session.h"

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>
#include <thread>

#include "sources/host/host.h"
#include "sources/nvml/gpu_reader.h"
#include "sources/nvml/library.h"

namespace gputally::nvml {
namespace {

constexpr unsigned kMaxGpus = 256;

[[noreturn]] void End(const Sink& sink, DriverStatus status, std::string detail) {
  sink(DriverReport{.status = status, .detail = std::move(detail)});
  std::abort();
}

DriverStatus StatusOf(Return result) {
  switch (result) {
    case kLibraryNotFound:
      return DriverStatus::kNoLibrary;
    case kDriverNotLoaded:
      return DriverStatus::kNotLoaded;
    case kLibRmVersionMismatch:
      return DriverStatus::kVersionMismatch;
    case kNoPermission:
      return DriverStatus::kNoPermission;
    default:
      return DriverStatus::kError;
  }
}

void Require(const Sink& sink, std::string_view call, Return result) {
  if (result == kSuccess) return;
  End(sink, StatusOf(result), fmt::format("{}: {}", call, Describe(result)));
}

template <typename Signature, typename... Args>
bool Try(const Sink& sink, const Function<Signature>& function, Args... args) {
  const Return result = function(args...);
  if (result == kSuccess) return true;
  const std::string topic = fmt::format("{}: {}", function.name, Describe(result));
  sink(Notice{topic, topic + "; left out"});
  return false;
}

Library Load(const Options& options, const Sink& sink) {
  try {
    return Library(options.library);
  } catch (const std::runtime_error& error) {
    End(sink, DriverStatus::kNoLibrary, error.what());
  }
}

int CountGpus(const Library& nvml, const Sink& sink) {
  unsigned count = 0;
  const Return result = nvml.DeviceGetCount_v2(&count);
  // That is the answer once the driver has been loaded anew, which is no failure.
  if (result == kUninitialized) End(sink, DriverStatus::kStarting, Describe(result));
  Require(sink, nvml.DeviceGetCount_v2.name, result);
  if (count > kMaxGpus) {
    End(sink, DriverStatus::kError, fmt::format("the driver lists {} GPUs", count));
  }
  return static_cast<int>(count);
}

// Asks only for what the report still lacks.
void AddVersions(const Library& nvml, const Sink& sink, DriverReport& report) {
  char version[kTextBytes] = {};
  if (report.version.empty() && Try(sink, nvml.SystemGetDriverVersion, version, kTextBytes)) {
    report.version.assign(version, strnlen(version, sizeof version));
  }
  int cuda = 0;
  if (report.cuda_version.empty() && Try(sink, nvml.SystemGetCudaDriverVersion_v2, &cuda) &&
      cuda > 0) {
    report.cuda_version = fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10);
  }
}

void ReadGpu(const Library& nvml, const DriverReport& driver, int index, const Options& options,
             OwnerResolver* owners, const Sink& sink, std::shared_future<void> last_call) {
  current_call.gpu = index;
  if (const auto until = options.quarantine.find(index); until != options.quarantine.end()) {
    std::this_thread::sleep_until(until->second);
  }
  try {
    GpuReader reader(nvml, driver, index, options, owners, sink);
    if (const std::optional<std::string> reason = reader.Run(std::move(last_call)))
      End(sink, DriverStatus::kStarting, *reason);
  } catch (const std::exception& error) {
    End(sink, DriverStatus::kError, fmt::format("cannot read GPU {}: {}", index, error.what()));
  }
}

}  // namespace

void RunSession(const Options& options, const Sink& sink,
                const std::shared_future<void>& last_call) {
  if (options.let_sleep && AllPciGpusSuspended(options.sysfs)) {
    End(sink, DriverStatus::kAsleep, "every GPU is suspended, and collect.let_sleep is set");
  }
  const Library nvml = Load(options, sink);
  Require(sink, nvml.Init_v2.name, nvml.Init_v2());
  DriverReport report{.status = DriverStatus::kOk, .gpus = CountGpus(nvml, sink)};
  AddVersions(nvml, sink, report);
  sink(report);

  std::optional<OwnerResolver> resolver;
  OwnerResolver* owners = options.owners ? &resolver.emplace(*options.owners) : nullptr;
  for (int index = 0; index < report.gpus; ++index) {
    try {
      std::thread(ReadGpu, std::cref(nvml), report, index, std::cref(options), owners,
                  std::cref(sink), last_call)
          .detach();
    } catch (const std::system_error& error) {
      End(sink, DriverStatus::kError, fmt::format("cannot start a thread: {}", error.what()));
    }
  }
  while (true) {
    std::this_thread::sleep_until(NextOnGrid(options.epoch, options.interval, Clock::now()));
    if (CountGpus(nvml, sink) != report.gpus) {
      // The GPUs' reports are due at this same moment. Let them out first.
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      End(sink, DriverStatus::kStarting, "the number of GPUs has changed");
    }
    AddVersions(nvml, sink, report);
    sink(report);
  }
}

}  // namespace gputally::nvml
