#include "control/socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstdlib>
#include <system_error>
#include <utility>

namespace gputally {
namespace {

// Binds or connects.
UniqueFd Open(const std::string& path, int flags, int (*call)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return {};
  }
  path.copy(address.sun_path, path.size());
  UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!fd) return {};
  // It also limits how long a connect waits for a daemon whose queue is full.
  const timeval timeout{.tv_sec = 10};
  setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  if (call(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
  return fd;
}

bool IsAbandonedSocket(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) &&
         !Open(path, SOCK_NONBLOCK, connect) && errno == ECONNREFUSED;
}

}  // namespace

std::vector<std::string> SocketPaths(const std::string& configured) {
  if (configured.empty()) return {};
  std::vector<std::string> paths = {configured};
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  if (runtime != nullptr && *runtime == '/') {
    const std::string fallback = std::string(runtime) + "/gputally/gputally.sock";
    if (fallback != configured) paths.push_back(fallback);
  }
  return paths;
}

Listener::Listener(std::string path) : path_(std::move(path)) {
  if (const size_t slash = path_.rfind('/'); slash != std::string::npos) {
    directory_ = path_.substr(0, slash);
  }
  Rebind();
}

Listener::~Listener() {
  if (OwnsPath()) unlink(path_.c_str());
}

// An open socket keeps its inode in use, so no other file can have the same number.
bool Listener::OwnsPath() const {
  struct stat status{};
  return lstat(path_.c_str(), &status) == 0 && status.st_dev == file_.st_dev &&
         status.st_ino == file_.st_ino;
}

void Listener::RememberDirectory() {
  struct stat status{};
  if (stat(directory_.c_str(), &status) != 0) return;
  directory_mode_ = status.st_mode & ALLPERMS;
  directory_group_ = status.st_gid;
}

UniqueFd Listener::Rebind() {
  if (!directory_.empty()) MakeDirectory();
  if (IsAbandonedSocket(path_)) unlink(path_.c_str());
  UniqueFd socket = Open(path_, SOCK_NONBLOCK, bind);
  // Until listen, another daemon would take the socket for abandoned, so that comes first.
  if (!socket || listen(socket.get(), SOMAXCONN) != 0 || chmod(path_.c_str(), 0666) != 0 ||
      lstat(path_.c_str(), &file_) != 0) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
  RememberDirectory();
  return std::exchange(socket_, std::move(socket));
}

void Listener::MakeDirectory() const {
  if (mkdir(directory_.c_str(), 0700) != 0) {
    if (errno == EEXIST) return;
    throw std::system_error(errno, std::generic_category(), directory_);
  }
  // What was granted to the old group must not pass to ours.
  const bool same_group = chown(directory_.c_str(), static_cast<uid_t>(-1), directory_group_) == 0;
  chmod(directory_.c_str(), same_group ? directory_mode_ : directory_mode_ & ~mode_t{S_IRWXG});
}

UniqueFd Connect(const std::string& path) { return Open(path, 0, connect); }

}  // namespace gputally
