#include "store/directory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "base/log.h"
#include "base/text.h"
#include "store/usage_draft.h"

namespace gputally {
namespace {

constexpr char kDatabaseName[] = "/gputally.db";
constexpr char kLockName[] = "/gputally.lock";
constexpr int kMaxSetAside = 100;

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
  if (Exists(configured + kDatabaseName)) {
    log::Warning(
        "{} has another user's database, whose faults and drains do not count here; "
        "keeping state in {}",
        configured, fallback);
  } else {
    log::Info("cannot write {} ({}); keeping state in {}", configured, ErrorText(error), fallback);
  }
  return fallback;
}

std::string DirectoryForReading(const std::string& configured) {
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

uint64_t SizeOf(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return 0;
    throw std::runtime_error(ErrorText(errno));
  }
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  return status.st_size;
}

UniqueFd LockDirectory(const std::string& directory) {
  const std::string path = directory + kLockName;
  // Whoever can open the file can lock the daemon out, so other users cannot.
  UniqueFd lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  const int error = errno;
  // What is stored on a read-only file system still counts.
  if (!lock) lock = UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!lock) Fail("open " + path, error);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) Fail("lock " + path, errno);
  throw LockedOut("another gputally has it locked; stop that one, or set state.directory");
}

bool StillLocks(const UniqueFd& lock, const std::string& directory) {
  struct stat held{};
  struct stat named{};
  if (stat((directory + kLockName).c_str(), &named) != 0) return errno != ENOENT;
  return fstat(lock.get(), &held) == 0 && held.st_ino == named.st_ino;
}

std::string SetAside(const std::string& database) {
  for (int number = 1; number <= kMaxSetAside; ++number) {
    std::string aside = fmt::format("{}.damaged-{}", database, number);
    if (Exists(aside) || Exists(aside + "-wal")) continue;
    for (const char* suffix :
         {"", "-wal", "-shm", "-journal", kDraftSuffixes[0], kDraftSuffixes[1]}) {
      if (std::rename((database + suffix).c_str(), (aside + suffix).c_str()) != 0 &&
          errno != ENOENT) {
        Fail("set the damaged file aside", errno);
      }
    }
    return aside;
  }
  throw std::runtime_error(fmt::format(
      "it is damaged, as {} before it were; check the disk, and remove those", kMaxSetAside));
}

}  // namespace gputally
