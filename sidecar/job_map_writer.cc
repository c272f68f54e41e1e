#include "sidecar/job_map_writer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <stdexcept>

#include "base/file.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "sidecar/device_names.h"

namespace gputally {
namespace {

// gputally ignores a name that starts with a dot.
constexpr std::string_view kDraft = ".gputally-kubelet";
// Its line lapses like the others, so a dead sidecar shows even if no pod has a GPU.
constexpr char kSignOfLife[] = "gputally-kubelet";

[[noreturn]] void Fail(std::string_view action, const std::string& path) {
  const std::string cause = ErrorText(errno);
  throw std::runtime_error(fmt::format("cannot {} {}: {}", action, Printable(path), cause));
}

void Remove(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) Fail("remove", path);
}

void Replace(const std::string& directory, const std::string& name, std::string_view text) {
  const std::string draft = fmt::format("{}/{}", directory, kDraft);
  const std::string path = fmt::format("{}/{}", directory, name);
  // O_EXCL follows no link that was left in the draft's place.
  Remove(draft);
  const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!file || !WriteAll(file.get(), text) || std::rename(draft.c_str(), path.c_str()) != 0) {
    Fail("write", path);
  }
}

// On a host, only the packages' daemon may look into it. A pod has no such group, and no other
// users.
void MakeDirectory(const std::string& directory) {
  if (access(directory.c_str(), F_OK) == 0) return;
  const group* readers = getgrnam("gputally");
  if (mkdir(directory.c_str(), readers != nullptr ? 0750 : 0755) != 0) Fail("make", directory);
  if (readers != nullptr && chown(directory.c_str(), -1, readers->gr_gid) != 0)
    Fail("give the group gputally", directory);
}

void RemoveAllBut(const std::string& directory, const HolderLines& kept) {
  const auto names = ListDirectory(directory);
  if (!names) Fail("list", directory);
  for (const std::string& name : *names) {
    if (name == kDraft || (IsDeviceFile(name) && !kept.contains(name))) {
      Remove(fmt::format("{}/{}", directory, name));
    }
  }
}

}  // namespace

void WriteJobMap(const std::string& directory, const HolderLines& lines,
                 std::chrono::sys_seconds until, std::chrono::microseconds refresh) {
  MakeDirectory(directory);
  RemoveAllBut(directory, lines);
  for (const auto& [name, holders] : lines) {
    std::string text;
    for (const std::string& holder : holders) {
      text += fmt::format("{} until={} refresh={}\n", holder, until.time_since_epoch().count(),
                          std::chrono::duration<double>(refresh).count());
    }
    Replace(directory, name, text);
  }
  Replace(directory, kSignOfLife, fmt::format("until={}\n", until.time_since_epoch().count()));
}

void WithdrawJobMap(const std::string& directory) {
  if (access(directory.c_str(), F_OK) != 0 && errno == ENOENT) return;
  RemoveAllBut(directory, {});
  Remove(fmt::format("{}/{}", directory, kSignOfLife));
  if (rmdir(directory.c_str()) != 0) Fail("remove", directory);
}

}  // namespace gputally
