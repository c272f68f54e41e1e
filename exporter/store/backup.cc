#include "store/backup.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <iterator>
#include <optional>
#include <random>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "base/unique_fd.h"
#include "model/health/gpu_health.h"
#include "store/directory.h"
#include "store/directory_lock.h"
#include "store/fault_list.h"
#include "store/progress.h"
#include "store/reader.h"
#include "store/record_table.h"
#include "store/replacement.h"
#include "store/salvage.h"
#include "store/schema.h"
#include "store/tables.h"

namespace gputally {
namespace {

// Whether the path names one of the files that a store in `directory` has, or may come to have.
bool IsPartOfStore(const std::filesystem::path& file, const std::string& directory) {
  const std::string name = file.filename();
  const std::string database = DatabaseIn(directory);
  return file.string() == database ||
         (IdOf(file.parent_path()) == IdOf(directory) &&
          (name == "gputally.db" || name.starts_with("gputally.db-") || name == "gputally.lock" ||
           name == "gputally.progress" || name == "counters.json.gz"));
}

// The list of faults is not in a backup, so what it shows to be lost is noted in the database.
void NoteLostFaults(sqlite::Connection& copy, const FaultList& list) {
  HealthRecord health = SelectRecord(copy);
  health.loss = list.LossIn(health);
  if (health.loss.empty()) return;
  Migrate(copy);
  ReplaceRecord(copy, health);
}

struct ReplacedHealth {
  HealthRecord record;
  std::vector<Event> fault_events;
};

ReplacedHealth ReadReplacedHealth(const std::string& path, WallTime now) {
  ReplacedHealth health;
  try {
    try {
      if (std::optional<sqlite::Connection> stored = OpenAtRest(path)) {
        health.record = SelectRecord(*stored);
        health.fault_events = SelectFaultEvents(*stored, health.record);
      }
    } catch (const sqlite::Damaged&) {
      sqlite::Connection salvaged = sqlite::Connection::InMemory();
      Salvage(path, salvaged, {.now = now, .without_history = true});
      health.record = SelectRecord(salvaged);
      // The next start compares the faults with their list, which tells more.
      if (FaultList(path).exists()) health.record.loss.clear();
    }
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot read the drains in {}, which would be lost: {}", path, error.what()));
  }
  return health;
}

// The GPU itself, or else the one that now has its slot or its number.
KnownGpu* SuccessorOf(const KnownGpu& gpu, std::vector<KnownGpu>& gpus) {
  auto found = std::ranges::find(gpus, gpu.uuid, &KnownGpu::uuid);
  if (found == gpus.end()) found = std::ranges::find(gpus, gpu.pci_bus_id, &KnownGpu::pci_bus_id);
  if (found == gpus.end()) found = std::ranges::find(gpus, gpu.number, &KnownGpu::number);
  return found == gpus.end() ? nullptr : &*found;
}

// The replaced store knows the GPUs as they are now. The backup adds its drains, and those of its
// faults that neither a reboot nor a cure has ended since.
HealthRecord MergeHealth(HealthRecord current, HealthRecord backup) {
  if (current.loss.empty()) current.loss = backup.loss;
  current.boards.AddHistoryOf(backup.boards);
  if (current.gpus.empty()) {
    backup.loss = current.loss;
    backup.boards = current.boards;
    return backup;
  }
  for (KnownGpu& old : backup.gpus) {
    KnownGpu* gpu = SuccessorOf(old, current.gpus);
    std::erase_if(old.faults, [&](const Fault& fault) {
      if (fault.reason == Reason::kDrained) return false;
      if (gpu == nullptr || gpu->uuid != old.uuid) return true;
      return IsCuredByReset(fault.reason) &&
             (current.boot_id != backup.boot_id || gpu->cured >= fault.since);
    });
    if (gpu == nullptr) {
      if (!old.faults.empty()) current.gpus.push_back(std::move(old));
      continue;
    }
    for (const Fault& fault : old.faults) {
      // Without the count, the lost links would pass for all that it ever had.
      if (fault.reason == Reason::kNvLinkLost)
        gpu->most_links = std::max(gpu->most_links, old.most_links);
      const bool is_known = std::ranges::any_of(gpu->faults, [&](const Fault& other) {
        return other.reason == fault.reason && other.code == fault.code;
      });
      if (is_known) continue;
      gpu->faults.push_back(fault);
      gpu->reset_is_provable = false;
    }
  }
  return current;
}

void CopyAndCheck(const std::string& file, DraftDatabase& draft) {
  try {
    if (access(file.c_str(), R_OK) != 0) throw std::runtime_error(ErrorText(errno));
    std::optional<sqlite::Connection> backup = OpenAtRest(file);
    if (!backup) throw std::runtime_error("it is empty");
    draft.CopyFrom(*backup);
    RequireIntact(draft.database());
    AddPendingUsage(draft.database(), file);
    Migrate(draft.database());
  } catch (const sqlite::Damaged& damage) {
    throw std::runtime_error(
        fmt::format("{} is damaged, or is no backup of gputally's: {}", file, damage.what()));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot restore {}: {}", file, error.what()));
  }
}

DirectoryLock LockForRestoring(const std::string& directory) {
  std::error_code error;
  if (std::filesystem::create_directories(directory, error)) chmod(directory.c_str(), 0700);
  if (error)
    throw std::runtime_error(fmt::format("cannot make {}: {}", directory, error.message()));
  struct stat database{};
  // Only root can give the new database to another user.
  if (stat(DatabaseIn(directory).c_str(), &database) == 0 && geteuid() != 0 &&
      database.st_uid != geteuid()) {
    throw std::runtime_error(fmt::format(
        "the store in {} is another user's; restore as that user or as root", directory));
  }
  try {
    return DirectoryLock(directory);
  } catch (const LockedOut&) {
    throw std::runtime_error(fmt::format("a daemon is using {}; stop it first", directory));
  }
}

}  // namespace

BackupResult Backup(const std::string& directory, const std::string& file, WallTime now,
                    bool overwrite) {
  const std::filesystem::path target = std::filesystem::absolute(file);
  const auto status = std::filesystem::symlink_status(target);
  if (IsPartOfStore(target, directory))
    throw std::runtime_error(file + " is a part of the store; choose another name");
  if (exists(status) && !is_regular_file(status))
    throw std::runtime_error(file + " is not a regular file; name the file to write");
  if (exists(status) && !overwrite)
    throw std::runtime_error(file + " exists; choose another name, or give --force");
  // SQLite would take that for the backup's own.
  if (IdOf(target.string() + "-wal"))
    throw std::runtime_error(file + "-wal exists; choose another name");

  const std::string path = DatabaseIn(directory);
  const std::string draft_path =
      fmt::format("{}.partial-{:08x}", target.string(), std::random_device()());
  // It fails here, by its own name, if the target's directory cannot be written.
  std::optional<DraftDatabase> draft(std::in_place, draft_path);
  const FaultList list(path);
  BackupResult result;
  try {
    try {
      const bool found = ReadStored(directory, [&](sqlite::Connection& stored) {
        draft.emplace(draft_path).CopyFrom(stored);
        RequireIntact(draft->database());
        AddPendingUsage(draft->database(), path);
      });
      if (!found) throw std::runtime_error("there is no store in " + directory);
    } catch (const sqlite::Damaged&) {
      result.was_salvaged = true;
      SalvageStored(directory, draft.emplace(draft_path).database(), now);
      AddPendingUsage(draft->database(), path);
    }
    // A fault that has ended during the copy has left the list too.
    if (!list.LossIn(SelectRecord(draft->database())).empty())
      NoteLostFaults(draft->database(), FaultList(path));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{} was not written: {}", file, error.what()));
  }
  // The earlier backup may have the very rows that this one lacks.
  result.file = result.was_salvaged && exists(status) ? file + ".salvaged" : file;
  draft->SaveAs(std::filesystem::absolute(result.file), overwrite);
  return result;
}

RestoreResult Restore(const std::string& directory, const std::string& file, WallTime now) {
  const DirectoryLock lock = LockForRestoring(directory);
  const std::string path = DatabaseIn(directory);
  FinishReplacement(path);
  DraftDatabase draft(DraftPathFor(path));
  std::error_code no_such_file;
  const std::filesystem::path source = std::filesystem::canonical(file, no_such_file);
  CopyAndCheck(no_such_file ? file : source.string(), draft);
  const ReplacedHealth replaced = ReadReplacedHealth(path, now);

  if (const auto known = ReadProgress(directory)) now = EndOfLoss(now, known->progress);
  sqlite::Connection& database = draft.database();
  database.Execute("BEGIN");
  const HealthRecord health = MergeHealth(replaced.record, SelectRecord(database));
  ReplaceRecord(database, health);
  AddMissingEvents(database, replaced.fault_events);
  RestoreResult result{.lacks_from = EndOfUsage(database), .doubt = health.loss};
  if (result.lacks_from == WallTime()) result.lacks_from = now;
  const int gpus = CountBilledGpus(database);
  StartPreparedRecord(database, result.lacks_from, gpus);
  AddLostTime(database, {result.lacks_from, now}, gpus);
  PrepareRecord(database, RecordCause::kRestore, now);
  database.Execute("COMMIT");

  for (const KnownGpu& gpu : health.gpus) {
    if (std::ranges::count(gpu.faults, Reason::kDrained, &Fault::reason) > 0)
      result.drains.push_back(gpu.number);
  }
  if (result.doubt.empty()) result.doubt = FaultList(path).LossIn(health);
  result.replaced = ReplaceDatabase(path, draft, Replacing::kRestored);
  // It tells of the replaced database, and the daemon does not sync its own first word in it.
  const UniqueFd progress(
      open(ProgressFileIn(directory).c_str(), O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC));
  if (progress) fsync(progress.get());
  return result;
}

}  // namespace gputally
