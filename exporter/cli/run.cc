#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/visible_gpus.h"
#include "control/client.h"
#include "control/protocol.h"
#include "model/inventory/uuid.h"

namespace gputally {
namespace {

constexpr Duration kRestartTimeout = std::chrono::minutes(1);

std::vector<std::string> RequestFor(const Settings& settings, const RunOptions& job) {
  std::vector<std::string> words = {"lease", "pool=" + job.pool, fmt::format("gpus={}", job.gpus),
                                    fmt::format("memory={}", job.memory)};
  if (const auto visible = VisibleGpus(settings)) words.push_back("visible=" + Join(*visible, ","));
  if (job.exclusive) words.emplace_back("exclusive");
  if (job.wait) words.emplace_back("wait");
  return words;
}

std::string WaitForLease(const Settings& settings, const RunOptions& job,
                         const std::vector<std::string>& request) {
  const Time deadline = job.timeout ? Clock::now() + *job.timeout : Time::max();
  std::string reason;
  std::optional<Time> lost_since;
  while (true) {
    try {
      ControlClient client(settings.control.socket);
      client.Send(request);
      // However short the timeout, the daemon's first answer is heard.
      const Time first = reason.empty() ? Clock::now() + ControlClient::kReplyTimeout : deadline;
      std::optional<ControlClient::Reply> reply = client.Receive(std::max(deadline, first));
      for (; reply && !reply->is_final; reply = client.Receive(deadline)) {
        if (std::exchange(reason, reply->text).empty()) Say(SplitRefusal("waiting: " + reason));
        lost_since.reset();
      }
      if (reply) return reply->text;
    } catch (const DaemonGone&) {
      // A job that was waiting outlasts a restart of the daemon.
      if (!lost_since) lost_since = Clock::now();
      if (reason.empty() || Clock::now() - *lost_since > kRestartTimeout) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
    if (Clock::now() >= deadline) {
      if (reason.empty()) reason = "the daemon did not answer";
      throw Refusal(fmt::format("timed out after {}: {}", FormatDuration(*job.timeout), reason));
    }
  }
}

}  // namespace

int RunJob(const Settings& settings, const RunOptions& job) {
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
  setenv(kVisibleVariable, Join(job.numbers ? CudaNumbersOf(settings, uuids) : uuids, ",").c_str(),
         1);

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
