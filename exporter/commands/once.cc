#include "commands/once.h"

#include "base/usage_error.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "control/client.h"
#include "control/status.h"
#include "loop/now.h"
#include "metrics/text_format.h"
#include "store/reader.h"
#include "supervisor/supervisor.h"

namespace gputally {
namespace {

// The faults that no reading shows, such as Xids and drains: from the daemon, or else from its
// store.
HealthRecord RememberedFaults(const Settings& settings) {
  std::string failure;
  try {
    ControlClient client(settings.control.socket);
    client.Send({"status"});
    if (const auto reply = client.Receive(Clock::now() + std::chrono::seconds(2)))
      return RecordInStatus(reply->text);
    failure = "the daemon does not answer";
  } catch (const DaemonGone&) {
    failure.clear();
  } catch (const UsageError&) {
    failure.clear();  // control.socket is empty.
  } catch (const std::exception& error) {
    failure = error.what();
  }
  try {
    const std::string& directory = settings.state.directory;
    if (auto record = directory.empty() ? std::nullopt : ReadStoredHealth(directory))
      return std::move(*record);
  } catch (const std::runtime_error& error) {
    failure = error.what();
  }
  if (!failure.empty())
    Say("cannot know of earlier Xids and drains, so a GPU may wrongly show as healthy: " + failure);
  return {};
}

}  // namespace

Node CollectOnce(Settings settings, const HealthRecord& remembered) {
  // Those two are the daemon's to follow.
  settings.state.directory.clear();
  settings.path.kmsg.clear();
  // A silent driver is given up on after an interval and the timeout.
  settings.collect.interval = std::chrono::seconds(1);
  EventLoop loop;
  Supervisor supervisor(loop, settings, [] {});
  supervisor.node().ChangeDevices([&](Devices& devices) { devices.Recall(remembered, WallNow()); });
  loop.RunUntil([&] { return supervisor.ready(); });
  supervisor.node().accounting().Flush();
  Node node = supervisor.Snapshot();
  supervisor.ShutDown();
  return node;
}

void PrintMetrics(const Settings& settings) {
  Print(
      RenderText(Catalog(settings.compat.dcgm), CollectOnce(settings, RememberedFaults(settings))));
}

}  // namespace gputally
