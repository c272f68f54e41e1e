// The commands that copy the store to a file, and back.

#include "store/backup.h"

#include <fmt/format.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

#include "base/dates.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/client.h"
#include "loop/now.h"
#include "store/directory.h"

namespace gputally {
namespace {

std::string ConfiguredStore(const RecordLocation& location) {
  const std::string& directory = location.settings.state.directory;
  if (directory.empty()) throw UsageError("state.directory is empty, so there is no store");
  return location.store_is_named ? directory : DirectoryForReading(directory);
}

bool MayAskDaemon(const RecordLocation& location) {
  return !location.store_is_named && !location.settings.control.socket.empty();
}

struct SavedStore {
  std::string directory;
  std::string failure;  // Why the daemon's latest usage and events are not in it.
};

// Has the daemon, if one runs, store what it has in memory.
SavedStore SaveStore(const RecordLocation& location) {
  try {
    if (MayAskDaemon(location)) {
      const auto reply = nlohmann::ordered_json::parse(
          ControlClient(location.settings.control.socket).Ask({"save"}));
      return {reply.at("directory"), reply.at("failure")};
    }
  } catch (const DaemonGone&) {
    return {ConfiguredStore(location)};
  } catch (const Refusal& refusal) {
    // The daemon of 0.2.0 may still run after an upgrade of the package.
    if (!std::string_view(refusal.what()).starts_with("unknown request")) throw;
  }
  return {ConfiguredStore(location)};
}

bool DaemonAnswers(const RecordLocation& location) {
  try {
    if (!MayAskDaemon(location)) return false;
    const ControlClient client(location.settings.control.socket);
    return true;
  } catch (const DaemonGone&) {
    return false;
  }
}

void RequireFileName(const std::string& file) {
  if (file.empty() || file == "-") throw UsageError("FILE must be the name of a file");
}

}  // namespace

int MakeBackup(const RecordLocation& location, const std::string& file, bool overwrite) {
  RequireFileName(file);
  std::signal(SIGXFSZ, SIG_IGN);
  const SavedStore store = SaveStore(location);
  const BackupResult result = Backup(store.directory, file, WallNow(), overwrite);
  Print(
      Printable(fmt::format("Copied the store in {} to {}.", store.directory, result.file), 2000) +
      '\n');
  if (result.was_salvaged) {
    Say("the store is damaged; the copy has all that could be read, and its reports name the gaps");
    if (DaemonAnswers(location)) ControlClient(location.settings.control.socket).Ask({"verify"});
  }
  if (!store.failure.empty()) {
    Say("the copy lacks the usage and events that the daemon could not store: " +
        Printable(store.failure, 500));
  }
  return result.was_salvaged || !store.failure.empty() ? 1 : 0;
}

void RestoreBackup(const RecordLocation& location, const std::string& file) {
  RequireFileName(file);
  std::signal(SIGXFSZ, SIG_IGN);
  if (DaemonAnswers(location)) throw std::runtime_error("the daemon is running; stop it first");
  const std::string directory = ConfiguredStore(location);
  const RestoreResult result = Restore(directory, file, WallNow());
  const auto tell = [](const std::string& line) { Print(Printable(line, 2000) + '\n'); };
  tell(fmt::format("Restored {} into {}. Usage from {} until the next start is a gap in reports.",
                   file, directory, FormatLocalTime(result.lacks_from)));
  if (!result.replaced.empty()) tell("The database that was there is now " + result.replaced + ".");
  if (!result.drains.empty()) tell(fmt::format("Drained: GPU {}.", fmt::join(result.drains, ", ")));
  if (!result.doubt.empty()) {
    tell(fmt::format("The verdict will be in doubt until `gputally clear-fault all`: {}.",
                     result.doubt));
  }
}

}  // namespace gputally
