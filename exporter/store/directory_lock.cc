#include "store/directory_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "store/directory.h"

namespace gputally {
namespace {

bool IsFileAt(const UniqueFd& file, const std::string& path) {
  struct stat held{};
  struct stat named{};
  if (!file) return false;
  if (stat(path.c_str(), &named) != 0) return errno != ENOENT;
  return fstat(file.get(), &held) == 0 && held.st_dev == named.st_dev &&
         held.st_ino == named.st_ino;
}

// None if the file is missing and cannot be made, in which case no other daemon has it either.
UniqueFd LockFile(const std::string& directory, const std::string& path) {
  constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  // Whoever can open the file can lock the daemon out, so other users cannot.
  UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | kFlags, 0600));
  const int refusal = errno;
  struct stat owner{};
  // A command that root runs must leave no file that the service cannot use.
  if (file && geteuid() == 0 && stat(directory.c_str(), &owner) == 0)
    std::ignore = fchown(file.get(), owner.st_uid, owner.st_gid);
  if (!file) file = UniqueFd(open(path.c_str(), O_RDWR | kFlags));
  // What is stored on a read-only file system still counts.
  if (!file) file = UniqueFd(open(path.c_str(), O_RDONLY | kFlags));
  if (!file) {
    const int error = errno == ENOENT ? refusal : errno;
    if (error == EROFS || error == ENOSPC || error == EDQUOT) return file;
    throw std::runtime_error(fmt::format("cannot open {}: {}", path, ErrorText(error)));
  }
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK)
    throw std::runtime_error(fmt::format("cannot lock {}: {}", path, ErrorText(errno)));
  throw LockedOut("another gputally has it locked; stop that one, or set state.directory");
}

}  // namespace

DirectoryLock::DirectoryLock(std::string directory) : directory_(std::move(directory)) { Renew(); }

void DirectoryLock::Renew() {
  const std::array paths = {LockFileIn(directory_), ProgressFileIn(directory_)};
  const std::array held = {IsFileAt(files_[0], paths[0]), IsFileAt(files_[1], paths[1])};
  for (size_t i = 0; i < paths.size(); ++i) {
    try {
      if (!held[i]) files_[i] = LockFile(directory_, paths[i]);
    } catch (const std::runtime_error&) {
      // Whoever has this file lacks the other, or is a release that leaves this schema alone.
      if (!held[1 - i]) throw;
    }
  }
}

}  // namespace gputally
