#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace gputally {

// Where daemon and clients look for the control socket, in order: the configured path, then one
// under $XDG_RUNTIME_DIR. None if the configured path is empty.
std::vector<std::string> SocketPaths(const std::string& configured);

// A non-blocking listening socket that every user may connect to, and its file.
class Listener {
 public:
  // Makes the file's directory if need be. Replaces a socket that nobody listens on, and nothing
  // else. Throws std::system_error with the path.
  explicit Listener(std::string path);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  // Removes the file, if it is still this socket's.
  ~Listener();

  int fd() const { return socket_.get(); }
  const std::string& path() const { return path_; }

  // False once the file has been removed, moved or replaced.
  bool OwnsPath() const;

  // Notes the directory's mode and group, which say who may connect, for Rebind to restore.
  void RememberDirectory();

  // Listens on the path anew, and returns the old socket. Throws as the constructor does.
  UniqueFd Rebind();

 private:
  void MakeDirectory() const;

  std::string path_;
  std::string directory_;  // Empty for the root and the working directory.
  mode_t directory_mode_ = 0755;
  gid_t directory_group_ = static_cast<gid_t>(-1);  // For chown, -1 changes nothing.
  UniqueFd socket_;
  struct stat file_{};
};

// A blocking connection; none, with errno set, on failure.
UniqueFd Connect(const std::string& path);

}  // namespace gputally
