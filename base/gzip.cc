#include "base/gzip.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <new>

#include "base/file.h"
#include "base/unique_fd.h"

namespace gputally {
namespace {

constexpr size_t kMaxTextBytes = 64U << 20U;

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

// The buffers here are not zeroed, so that only the pages that the result needs are touched.

std::string Gzip(std::string_view text) {
  // A compressor costs microseconds to make, and 200 KiB to keep.
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  const size_t room = libdeflate_gzip_compress_bound(compressor.get(), text.size());
  const auto buffer = std::make_unique_for_overwrite<char[]>(room);
  return {buffer.get(),
          libdeflate_gzip_compress(compressor.get(), text.data(), text.size(), buffer.get(), room)};
}

std::optional<std::string> Gunzip(std::string_view packed) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  const auto buffer = std::make_unique_for_overwrite<char[]>(kMaxTextBytes);
  size_t size = 0;
  if (libdeflate_gzip_decompress(decompressor.get(), packed.data(), packed.size(), buffer.get(),
                                 kMaxTextBytes, &size) != LIBDEFLATE_SUCCESS) {
    return std::nullopt;
  }
  return std::string(buffer.get(), size);
}

std::optional<std::string> ReadGzipFile(const std::string& path) {
  const std::optional<std::string> packed = ReadFile(path, kMaxTextBytes);
  if (!packed) return std::nullopt;
  std::optional<std::string> text = Gunzip(*packed);
  if (!text) errno = EBADMSG;
  return text;
}

bool OverwriteGzipFile(const std::string& path, std::string_view text, mode_t mode, bool sync) {
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, mode));
  if (!file || (geteuid() == 0 && !GiveToDirectoryOwner(file.get(), path))) return false;
  const std::string bytes = Gzip(text);
  return WriteAll(file.get(), bytes) && ftruncate(file.get(), std::ssize(bytes)) == 0 &&
         (!sync || fsync(file.get()) == 0);
}

}  // namespace gputally
