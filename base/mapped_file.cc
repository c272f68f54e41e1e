#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/file.h"
#include "base/gzip.h"

namespace gputally {
namespace {

constexpr size_t kMaxBytes = 64U << 20U;
constexpr size_t kBlockBytes = 4096;
constexpr size_t kGzipOverhead = 32;

// A file that has other names is left as it is: the directory's owner may have linked any file
// here.
bool GiveToDirectoryOwner(int file, const std::filesystem::path& path) {
  struct stat own{};
  struct stat directory{};
  if (fstat(file, &own) != 0 || stat(path.parent_path().c_str(), &directory) != 0) return false;
  // Root may lack the right, as in a container.
  return own.st_nlink != 1 || fchown(file, directory.st_uid, directory.st_gid) == 0 ||
         errno == EPERM;
}

}  // namespace

std::optional<std::string> MappedFile::Read(const std::string& path) {
  const std::optional<std::string> packed = ReadFile(path, kMaxBytes);
  if (!packed) return std::nullopt;
  std::optional<std::string> text = Gunzip(*packed, kMaxBytes);
  if (!text) errno = EBADMSG;
  return text;
}

bool MappedFile::Write(std::string_view text) {
  // The disk takes no less than a block, so to compress a shorter text would only cost time.
  const std::string bytes = Gzip(text, text.size() + kGzipOverhead > kBlockBytes ? 1 : 0);
  if (!IsOpenWithRoomFor(bytes.size()) && !Open(bytes.size())) return false;
  // The kernel makes the copy. A page that the disk cannot provide is then an error, not a SIGBUS.
  errno = EIO;
  if (pwrite(staging_.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes) ||
      pread(staging_.get(), mapping_.data(), bytes.size(), 0) != std::ssize(bytes)) {
    if (errno == EFAULT) errno = EIO;
    return false;
  }
  // On a file system in memory, a write through a mapping never dates the file.
  if (const auto now = std::chrono::steady_clock::now(); now - dated_ > std::chrono::minutes(1)) {
    futimens(file_.get(), nullptr);
    dated_ = now;
  }
  return true;
}

bool MappedFile::Sync() {
  if (fdatasync(file_.get()) != 0) return false;
  if (name_is_synced_) return true;
  const UniqueFd directory(
      open(std::filesystem::path(path_).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  // As for SQLite's files, a file system that cannot sync a directory is no failure.
  if (directory) fsync(directory.get());
  name_is_synced_ = true;
  return true;
}

// False too if the file has been removed, replaced or cut short.
bool MappedFile::IsOpenWithRoomFor(size_t bytes) const {
  struct stat held{};
  struct stat named{};
  return bytes <= mapping_.size() && fstat(file_.get(), &held) == 0 &&
         lstat(path_.c_str(), &named) == 0 && held.st_ino == named.st_ino &&
         held.st_size >= std::ssize(mapping_);
}

bool MappedFile::Open(size_t bytes) {
  Close();
  const size_t size = (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  if (!staging_) staging_ = UniqueFd(memfd_create("staging", MFD_CLOEXEC));
  if (!staging_) return false;
  file_ = UniqueFd(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, mode_));
  if (!file_) return false;
  if (geteuid() == 0 && !GiveToDirectoryOwner(file_.get(), path_)) return false;
  errno = posix_fallocate(file_.get(), 0, static_cast<off_t>(size));
  if (errno != 0) return false;
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (address == MAP_FAILED) return false;
  mapping_ = {static_cast<char*>(address), size};
  name_is_synced_ = false;
  dated_ = {};
  return true;
}

void MappedFile::Close() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
  mapping_ = {};
}

}  // namespace gputally
