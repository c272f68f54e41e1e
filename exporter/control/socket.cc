#include "control/socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstdlib>
#include <system_error>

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
  const timeval patience{.tv_sec = 10};
  setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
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

UniqueFd Listen(const std::string& path) {
  const auto fail = [](const std::string& what) {
    throw std::system_error(errno, std::generic_category(), what);
  };
  if (const size_t slash = path.rfind('/'); slash != std::string::npos && slash > 0) {
    const std::string directory = path.substr(0, slash);
    if (mkdir(directory.c_str(), 0755) == 0) {
      chmod(directory.c_str(), 0755);  // Whatever the umask.
    } else if (errno != EEXIST) {
      fail(directory);
    }
  }
  if (IsAbandonedSocket(path)) unlink(path.c_str());
  UniqueFd listener = Open(path, SOCK_NONBLOCK, bind);
  if (!listener || chmod(path.c_str(), 0666) != 0 || listen(listener.get(), SOMAXCONN) != 0) {
    fail(path);
  }
  return listener;
}

UniqueFd Connect(const std::string& path) { return Open(path, 0, connect); }

}  // namespace gputally
