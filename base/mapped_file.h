#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/unique_fd.h"

namespace gputally {

// A small file whose text is replaced every few seconds, at little cost to the disk. It is
// overwritten in place through a mapping, so the kernel writes it out only about twice a minute;
// write() would also have the file system commit a new modification time each time. The text
// outlives the process at once, and the machine after Sync. It is gzipped, so that a torn write
// shows. It blocks on the disk, and is not thread-safe.
class MappedFile {
 public:
  // Touches nothing before the first Write. Root gives the file to its directory's owner, or one
  // run by hand would leave a file that the service cannot use.
  MappedFile(std::string path, mode_t mode) : path_(std::move(path)), mode_(mode) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { Close(); }

  // Nothing, with errno set, if the file is missing, unreadable or torn (EBADMSG).
  static std::optional<std::string> Read(const std::string& path);

  // These return false with errno set. The modification time is right to a minute.
  bool Write(std::string_view text);
  bool Sync();

 private:
  bool IsOpenWithRoomFor(size_t bytes) const;
  bool Open(size_t bytes);
  void Close();

  std::string path_;
  mode_t mode_;
  UniqueFd file_;
  UniqueFd staging_;
  std::span<char> mapping_;
  bool name_is_synced_ = false;
  std::chrono::steady_clock::time_point dated_;
};

}  // namespace gputally
