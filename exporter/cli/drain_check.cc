#include "cli/drain_check.h"

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/file.h"
#include "control/client.h"
#include "control/protocol.h"
#include "control/record_service.h"
#include "loop/now.h"
#include "record/event_list.h"
#include "sources/host/host.h"

namespace gputally {
namespace {

// For both questions. The scripts for Slurm and NHC wait longer than this.
constexpr Duration kDrainCheckTimeout = std::chrono::seconds(5);

std::string AskBefore(Time deadline, ControlClient& client, const std::vector<std::string>& words) {
  client.Send(words);
  const std::optional<ControlClient::Reply> reply = client.Receive(deadline);
  if (!reply) throw std::runtime_error("the daemon does not answer");
  return reply->text;
}

// The epoch if it cannot be read, which proves no reboot.
WallTime ReadBootTime(const std::string& procfs) {
  const std::string stat = ReadFile(procfs + "/stat").value_or("");
  const std::string key = "\nbtime ";
  int64_t seconds = 0;
  if (const size_t start = stat.find(key); start != std::string::npos)
    std::istringstream(stat.substr(start + key.size())) >> seconds;
  return WallTime(std::chrono::seconds(seconds));
}

Verdict AskAboutDrain(const Settings& settings, const SchedulerDrain& drain) {
  const Time deadline = Clock::now() + kDrainCheckTimeout;
  ControlClient client(settings.control.socket);
  DrainEvidence evidence{.verdict = ParseCheckLine(AskBefore(deadline, client, {"check"}))};
  const Verdict::Kind kind = evidence.verdict.kind;
  if (kind == Verdict::Kind::kCannotTell || (kind == Verdict::Kind::kFit && drain.line.empty()))
    return evidence.verdict;
  try {
    const std::string reply =
        AskBefore(deadline, client, RequestFor(EventListQuery{{}, /*with_xids=*/false}));
    evidence.events = ParseJson<std::vector<Event>>(reply.substr(reply.find(' ') + 1));
  } catch (const std::exception&) {
    // A node in service is drained without them, and the next run corrects the line's ref.
    if (!drain.line.empty()) throw;
  }
  evidence.boot_id = ReadBootId(settings.path.procfs);
  evidence.boot_time = ReadBootTime(settings.path.procfs);
  evidence.now = WallNow();
  return ReviewDrain(drain, evidence);
}

}  // namespace

int CheckDrain(const std::function<Settings()>& load, const SchedulerDrain& drain) {
  Verdict verdict;
  try {
    verdict = AskAboutDrain(load(), drain);
  } catch (const DaemonGone& error) {
    verdict.why = std::string("no daemon: ") + error.what();
  } catch (const std::exception& error) {
    verdict.why = error.what();
  }
  WriteAll(STDOUT_FILENO, CheckLine(verdict) + '\n');
  return static_cast<int>(verdict.kind);
}

}  // namespace gputally
