#include "base/usage_error.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/client.h"
#include "metrics/text_format.h"
#include "record/status.h"
#include "store/directory.h"
#include "store/reader.h"
#include "supervisor/options.h"
#include "supervisor/supervisor.h"

namespace gputally {
namespace {

struct RememberedFaults {
  HealthRecord record;
  std::string why_unreadable;
};

// From the daemon, or else from its store.
RememberedFaults FindRememberedFaults(const Settings& settings) {
  std::string failure;
  try {
    ControlClient client(settings.control.socket);
    client.Send({"status"});
    if (const auto reply = client.Receive(Clock::now() + std::chrono::seconds(2))) {
      const auto status = ParseJson<Status>(reply->text);
      const Status::Doubt doubt = status.record_doubt.value_or(Status::Doubt());
      // A doubt with neither cause is that of a daemon which has not read its record yet.
      HealthRecord record = HealthRecordIn(status);
      try {
        for (Board& board : ParseJson<BoardList>(client.Ask({"boards"})).boards)
          record.boards.Put(std::move(board));
      } catch (const Refusal&) {
        record.boards = {};  // `doubt` says why.
      }
      return {std::move(record), doubt.unreadable.value_or(doubt.lost ? "" : doubt.explanation)};
    }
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
    if (auto record =
            directory.empty() ? std::nullopt : ReadStoredHealth(DirectoryForReading(directory)))
      return {std::move(*record)};
  } catch (const std::runtime_error& error) {
    failure = error.what();
  }
  return {.why_unreadable = failure};
}

}  // namespace

Node CollectOnce(Settings settings, const HealthRecord& remembered,
                 const std::string& why_unreadable) {
  // Those two are the daemon's to follow.
  settings.state.directory.clear();
  settings.path.kmsg.clear();
  // A silent driver is given up on after an interval and the timeout.
  settings.collect.interval = std::chrono::seconds(1);
  EventLoop loop;
  Node node(NodeOptionsFor(settings));
  Supervisor supervisor(loop, node, settings, [](const std::vector<Event>&) {}, [] {});
  node.ChangeDevices([&](Devices& devices) {
    devices.Recall(remembered, loop.moment().wall);
    devices.SetRecordUnreadable(why_unreadable);
  });
  loop.RunUntil([&] { return supervisor.ready(); });
  node.accounting().Flush();
  Node snapshot = supervisor.Snapshot();
  supervisor.Stop();
  loop.RunUntil([&] { return !supervisor.has_children(); }, loop.now() + std::chrono::seconds(2));
  return snapshot;
}

void PrintMetrics(const Settings& settings) {
  const auto [record, why_unreadable] = FindRememberedFaults(settings);
  const std::string& doubt = why_unreadable.empty() ? record.loss : why_unreadable;
  if (!doubt.empty())
    Say("cannot know of earlier Xids and drains, so a GPU may wrongly show as healthy: " + doubt);
  Print(CollectOnce(settings, record, why_unreadable)
            .ShowTo(LocalAudience(settings), [&](const Node& node) {
              return RenderText(Catalog(settings.compat.dcgm), node);
            }));
}

}  // namespace gputally
