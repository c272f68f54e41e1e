#pragma once

#include <array>
#include <stdexcept>
#include <string>

#include "base/unique_fd.h"

namespace gputally {

class LockedOut : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Keeps other daemons out of a state directory. It locks two files, so that removing the one that
// is named a lock lets nobody in. That one is all that release 0.2.0 knows. The directory itself
// would not do, since any user who can read it could then lock the daemon out.
class DirectoryLock {
 public:
  // Throws LockedOut if another has it, and std::runtime_error for any other failure.
  explicit DirectoryLock(std::string directory);

  // Makes and locks again a file that was removed. Throws as the constructor does, if both were.
  void Renew();

 private:
  std::string directory_;
  std::array<UniqueFd, 2> files_;  // None for one that the disk refuses to make.
};

}  // namespace gputally
