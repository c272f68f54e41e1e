#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/unique_fd.h"

namespace gputally {

std::optional<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) return std::nullopt;
  std::string content;
  char buffer[4096];
  while (content.size() <= max_bytes) {
    const ssize_t length = read(file.get(), buffer, sizeof buffer);
    if (length == 0) return content;
    if (length > 0) content.append(buffer, length);
    if (length < 0 && errno != EINTR) return std::nullopt;
  }
  errno = EFBIG;
  return std::nullopt;
}

std::optional<std::vector<std::string>> ListDirectory(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (!directory) return std::nullopt;
  std::vector<std::string> names;
  while (const dirent* entry = readdir(directory.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t length = write(fd, bytes.data(), bytes.size());
    if (length < 0 && errno != EINTR) return false;
    if (length > 0) bytes.remove_prefix(length);
  }
  return true;
}

bool ReplaceFile(const std::string& path, std::string_view bytes) {
  const std::string draft = path + ".new";
  unlink(draft.c_str());
  const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  return file && WriteAll(file.get(), bytes) && std::rename(draft.c_str(), path.c_str()) == 0;
}

}  // namespace gputally
