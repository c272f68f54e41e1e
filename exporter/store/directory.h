#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "base/unique_fd.h"

// Where the database is, and what is done to it as a file. Failures throw std::runtime_error.
namespace gputally {

// Makes the configured directory, or else the user's own, and returns the one to use.
std::string DirectoryForWriting(const std::string& configured);
// The one that a daemon of this user would use. It makes nothing.
std::string DirectoryForReading(const std::string& configured);

// Absolute and without links, since SQLite keeps its other files beside a link's target.
std::string DatabaseIn(const std::string& directory);

// 0 for a file that is not there.
uint64_t SizeOf(const std::string& path);

class LockedOut : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Keeps other daemons out of the directory until the descriptor is closed. Throws LockedOut if
// another has it.
UniqueFd LockDirectory(const std::string& directory);
// False once the lock's file has been removed, for another daemon could then make its own.
bool StillLocks(const UniqueFd& lock, const std::string& directory);

// Renames the database, its write-ahead log and its drafts, and returns its new path.
std::string SetAside(const std::string& database);

}  // namespace gputally
