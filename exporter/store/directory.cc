#include "store/directory.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

namespace gputally {
namespace {

constexpr char kDatabaseName[] = "/gputally.db";

[[noreturn]] void Fail(const std::string& action, int error) {
  throw std::runtime_error(fmt::format("cannot {}: {}", action, ErrorText(error)));
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// Empty if the user has none. By the XDG specification, a relative path counts as unset.
std::string UserDirectory() {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/') return fmt::format("{}/gputally", state);
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? fmt::format("{}/.local/state/gputally", home) : "";
}

// These two return an errno value, or 0.
int WriteError(const std::string& directory) {
  return access((directory + "/.").c_str(), W_OK | X_OK) == 0 ? 0 : errno;
}

int MakeWritable(const std::string& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  return error ? error.value() : WriteError(directory);
}

// Whether a directory that cannot be written may have this daemon's faults and drains in it. A
// database that belongs to another user, in that user's directory, is another daemon's.
bool MayHoldOurDatabase(const std::string& directory, int write_error) {
  struct stat status{};
  const bool owns_directory = stat(directory.c_str(), &status) == 0 && status.st_uid == geteuid();
  if (stat((directory + kDatabaseName).c_str(), &status) != 0) {
    return errno == EACCES && owns_directory;
  }
  return write_error != EACCES || owns_directory || status.st_uid == geteuid();
}

// The next start would not look in the fallback for what was stored during a passing failure.
bool MayPass(int error) {
  return error == ENOSPC || error == EDQUOT || error == EIO || error == ESTALE;
}

std::vector<std::string> FilesStartingWith(const std::string& start) {
  const std::string directory = std::filesystem::path(start).parent_path();
  std::vector<std::string> paths;
  for (const std::string& name : ListDirectory(directory).value_or(std::vector<std::string>())) {
    std::string path = std::filesystem::path(directory) / name;
    if (path.starts_with(start)) paths.push_back(std::move(path));
  }
  return paths;
}

}  // namespace

std::string DirectoryForWriting(const std::string& configured) {
  const int error = MakeWritable(configured);
  if (error == 0 || MayHoldOurDatabase(configured, error)) return configured;
  std::string fallback = UserDirectory();
  if (MayPass(error) || fallback.empty()) Fail("write " + configured, error);
  if (const int fallback_error = MakeWritable(fallback)) {
    Fail(fmt::format("write {} ({}), nor {}", configured, ErrorText(error), fallback),
         fallback_error);
  }
  log::Info("cannot write {} ({}); keeping state in {}", configured, ErrorText(error), fallback);
  return fallback;
}

std::string OtherRecordIn(const std::string& configured) {
  const bool is_there = Exists(configured + kDatabaseName);
  if (!is_there && errno != EACCES) return "";
  return Printable(
      fmt::format(
          "{} {} another user's database; give it to this user and restart, or set state.directory",
          configured, is_there ? "has" : "may have"),
      1000);
}

std::string DirectoryForReading(const std::string& configured) {
  if (configured.empty()) return configured;
  const int error = WriteError(configured);
  if (error == 0 || MayHoldOurDatabase(configured, error)) return configured;
  const std::string fallback = UserDirectory();
  return !fallback.empty() && Exists(fallback + kDatabaseName) ? fallback : configured;
}

std::string DatabaseIn(const std::string& directory) {
  const std::filesystem::path path = std::filesystem::absolute(directory + kDatabaseName);
  std::error_code error;
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(path, error);
  return error ? path : resolved;
}

std::string LockFileIn(const std::string& directory) { return directory + "/gputally.lock"; }

std::string ProgressFileIn(const std::string& directory) {
  return directory + "/gputally.progress";
}

std::vector<std::string> SetAsideBeside(const std::string& path) {
  std::vector<std::string> paths = FilesStartingWith(path + ".damaged-");
  for (std::string& each : FilesStartingWith(path + ".replaced-")) paths.push_back(std::move(each));
  return paths;
}

void CloseToOthers(const std::string& path) {
  for (const std::string& each : FilesStartingWith(path)) {
    struct stat status{};
    const bool is_open = lstat(each.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                         (status.st_mode & (S_IRWXG | S_IRWXO)) != 0;
    if (is_open && chmod(each.c_str(), status.st_mode & S_IRWXU) != 0)
      log::Warning("cannot keep other users from reading {}: {}", each, ErrorText(errno));
  }
}

uint64_t SizeOf(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return 0;
    throw std::runtime_error(ErrorText(errno));
  }
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  return status.st_size;
}

std::optional<FileId> IdOf(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

}  // namespace gputally
