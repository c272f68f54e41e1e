#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "control/client.h"
#include "control/protocol.h"
#include "model/devices/uuid.h"
#include "supervisor/probe.h"

namespace gputally {
namespace {

constexpr char kVisibleVariable[] = "CUDA_VISIBLE_DEVICES";
constexpr Duration kProbeDeadline = std::chrono::minutes(1);
constexpr Duration kRestartPatience = std::chrono::minutes(1);
constexpr size_t kUuidLength = 40;

// Numbers are CUDA's own, in its order and within the job's cgroup, so only CUDA can resolve them.
std::vector<std::string> AskCuda(const Settings& settings, std::string_view variable) {
  EventLoop loop;
  std::optional<Probe::Result> result;
  const Probe probe(loop, settings.path.cuda_probe, Environment(), kProbeDeadline,
                    [&](const Probe::Result& given) { result = given; });
  loop.RunUntil([&] { return result.has_value(); });
  if (!result->failure.empty()) {
    throw std::runtime_error(
        fmt::format("cannot tell which GPUs {}={} means ({}); name them by UUID instead",
                    kVisibleVariable, variable, result->failure));
  }
  std::vector<std::string> uuids;
  for (const CudaDevice& device : result->report->devices) uuids.push_back(device.uuid);
  return uuids;
}

// Nothing if the job may use any GPU.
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
  if (!std::ranges::all_of(entries, is_uuid)) uuids = AskCuda(settings, variable);
  if (uuids.empty()) {
    throw std::runtime_error(fmt::format("{}='{}' hides every GPU", kVisibleVariable, variable));
  }
  return uuids;
}

std::vector<std::string> RequestFor(const Settings& settings, const Job& job) {
  std::vector<std::string> words = {"lease", "pool=" + job.pool, fmt::format("gpus={}", job.gpus),
                                    fmt::format("memory={}", job.memory)};
  if (const auto visible = VisibleGpus(settings)) words.push_back("visible=" + Join(*visible, ","));
  if (job.exclusive) words.emplace_back("exclusive");
  if (job.wait) words.emplace_back("wait");
  return words;
}

std::string WaitForLease(const Settings& settings, const Job& job,
                         const std::vector<std::string>& request) {
  const Time deadline = job.timeout ? Clock::now() + *job.timeout : Time::max();
  std::string reason;
  std::optional<Time> lost_since;
  while (true) {
    try {
      ControlClient client(settings.control.socket);
      client.Send(request);
      // However short the timeout, the daemon's first answer is heard.
      const Time first = reason.empty() ? Clock::now() + ControlClient::kPatience : deadline;
      std::optional<ControlClient::Reply> reply = client.Receive(std::max(deadline, first));
      for (; reply && !reply->is_final; reply = client.Receive(deadline)) {
        if (std::exchange(reason, reply->text).empty()) Say(SplitRefusal("waiting: " + reason));
        lost_since.reset();
      }
      if (reply) return reply->text;
    } catch (const DaemonGone&) {
      // A job that was waiting outlasts a restart of the daemon.
      if (!lost_since) lost_since = Clock::now();
      if (reason.empty() || Clock::now() - *lost_since > kRestartPatience) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
    if (Clock::now() >= deadline) {
      if (reason.empty()) reason = "the daemon did not answer";
      throw Refusal(fmt::format("timed out after {}: {}", FormatDuration(*job.timeout), reason));
    }
  }
}

}  // namespace

int RunJob(const Settings& settings, const Job& job) {
  const std::vector<std::string> request = RequestFor(settings, job);
  std::string grant;
  try {
    grant = job.wait ? WaitForLease(settings, job, request)
                     : ControlClient(settings.control.socket).Ask(request);
  } catch (const Refusal& refusal) {
    Say(SplitRefusal(refusal.what()));
    return 125;
  }
  const std::vector<std::string_view> parts = Split(grant, " ");
  if (parts.size() < 2) throw std::runtime_error("the daemon's reply makes no sense: " + grant);
  Say(fmt::format("running on GPU {} ({})", parts[1], parts[0]));
  std::vector<std::string> uuids;
  for (const std::string_view uuid : Split(parts[0], ",")) uuids.push_back(CudaUuid(uuid));
  setenv(kVisibleVariable, Join(uuids, ",").c_str(), 1);

  std::vector<char*> argv;
  argv.reserve(job.command.size() + 1);
  for (const std::string& word : job.command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  const int error = errno;
  Say(fmt::format("cannot execute {}: {}", job.command[0], ErrorText(error)));
  return error == ENOENT ? 127 : 126;
}

}  // namespace gputally
