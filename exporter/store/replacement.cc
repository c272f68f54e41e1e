#include "store/replacement.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "base/text.h"
#include "store/pending_usage.h"

namespace gputally {
namespace {

constexpr int kMaxSetAside = 100;
// With this locking mode a write-ahead log needs no -shm file, which not every file system allows.
constexpr char kDraftSettings[] =
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF";

void Require(bool succeeded, const std::string& action) {
  if (!succeeded) throw std::runtime_error(fmt::format("cannot {}: {}", action, ErrorText(errno)));
}

bool IsThere(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string DirectoryOf(const std::string& path) {
  return std::filesystem::path(path).parent_path();
}

void SyncDirectoryOf(const std::string& path) {
  const UniqueFd directory(open(DirectoryOf(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some file systems cannot, and a directory may be writable without being readable.
  if (directory) Require(fsync(directory.get()) == 0 || errno == EINVAL, "sync " + path);
}

// A draft has this name from when it is whole until it has the database's.
std::string ReadyPath(const std::string& path, Replacing why) {
  return path + (why == Replacing::kDamaged ? "-salvaged" : "-restored");
}

// The database itself goes last, so that a second try after a crash picks the same number.
std::string SetAside(const std::string& path, Replacing why) {
  std::vector<std::string> suffixes = {"-wal", "-shm", "-journal"};
  // The pending usage of 0.2.0 still belongs to a salvaged database.
  if (why == Replacing::kRestored)
    suffixes.insert(suffixes.end(), kDraftSuffixes.begin(), kDraftSuffixes.end());
  suffixes.emplace_back();
  std::erase_if(suffixes, [&](const std::string& suffix) { return !IsThere(path + suffix); });
  if (suffixes.empty()) return "";
  for (int number = 1;; ++number) {
    std::string aside =
        fmt::format("{}.{}-{}", path, why == Replacing::kDamaged ? "damaged" : "replaced", number);
    if (IsThere(aside) || (IsThere(aside + "-wal") && IsThere(path + "-wal"))) continue;
    for (const std::string& suffix : suffixes) {
      Require(std::rename((path + suffix).c_str(), (aside + suffix).c_str()) == 0,
              fmt::format("set {}{} aside", path, suffix));
    }
    return aside;
  }
}

std::string PutInPlace(const std::string& path, Replacing why) {
  std::string aside = SetAside(path, why);
  // The old log must never be found beside the new database.
  SyncDirectoryOf(path);
  Require(std::rename(ReadyPath(path, why).c_str(), path.c_str()) == 0, "replace " + path);
  SyncDirectoryOf(path);
  return aside;
}

}  // namespace

DraftDatabase::DraftDatabase(std::string path)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
  Require(static_cast<bool>(file_), "write in " + DirectoryOf(path_));
  try {
    database_.emplace(path_, "mode=rw").Execute(kDraftSettings);
  } catch (const sqlite::Error&) {
    unlink(path_.c_str());
    throw;
  }
}

DraftDatabase::~DraftDatabase() {
  database_.reset();
  for (const char* suffix : {"", "-wal", "-journal"}) unlink((path_ + suffix).c_str());
}

void DraftDatabase::CopyFrom(sqlite::Connection& source) {
  source.CopyTo(*database_);
  // The copy has taken on the source's journal mode.
  database_.emplace(path_, "mode=rw").CheckpointOnClose();
  database_->Execute(kDraftSettings);
}

void DraftDatabase::ImitateFileAt(const std::string& store_path) {
  struct stat model{};
  const bool has_database = stat(store_path.c_str(), &model) == 0;
  if (has_database) fchmod(file_.get(), (model.st_mode & 0666U) | 0600U);
  if ((has_database && model.st_uid != 0) || stat(DirectoryOf(store_path).c_str(), &model) == 0)
    std::ignore = fchown(file_.get(), model.st_uid, model.st_gid);
}

void DraftDatabase::SaveAs(const std::string& path, bool overwrite) {
  database_.reset();
  Require(fsync(file_.get()) == 0, "write " + path);
  file_ = {};
  bool saved = renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, path.c_str(),
                         overwrite ? 0 : RENAME_NOREPLACE) == 0;
  // NFS knows no such flag, but a link does not overwrite either.
  if (!saved && errno == EINVAL) saved = link(path_.c_str(), path.c_str()) == 0;
  Require(saved, "write " + path);
  SyncDirectoryOf(path);
}

void RemoveDraftFor(const std::string& path) {
  for (const char* suffix : {"-new", "-new-wal"}) unlink((path + suffix).c_str());
}

std::string DraftPathFor(const std::string& path) {
  RemoveDraftFor(path);
  return path + "-new";
}

std::string ReplaceDatabase(const std::string& path, DraftDatabase& draft, Replacing why) {
  if (why == Replacing::kDamaged && IsThere(fmt::format("{}.damaged-{}", path, kMaxSetAside))) {
    throw std::runtime_error(fmt::format(
        "{} before it were damaged too; check the disk, and remove those", kMaxSetAside));
  }
  draft.ImitateFileAt(path);
  draft.SaveAs(ReadyPath(path, why), /*overwrite=*/true);
  return PutInPlace(path, why);
}

void FinishReplacement(const std::string& path) {
  for (const Replacing why : {Replacing::kDamaged, Replacing::kRestored}) {
    if (IsThere(ReadyPath(path, why))) PutInPlace(path, why);
  }
}

std::string LatestDatabaseAt(const std::string& path) {
  for (const Replacing why : {Replacing::kRestored, Replacing::kDamaged}) {
    if (IsThere(ReadyPath(path, why))) return ReadyPath(path, why);
  }
  return path;
}

}  // namespace gputally
