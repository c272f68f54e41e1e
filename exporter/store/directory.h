#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// Where the store's files are. Failures throw std::runtime_error.
namespace gputally {

// Makes the configured directory, or else the user's own, and returns the one to use.
std::string DirectoryForWriting(const std::string& configured);
// For a daemon that has fallen back: why `configured` may hold faults that it cannot see, or
// nothing.
std::string OtherRecordIn(const std::string& configured);

// The one that a daemon of this user would use. It makes nothing.
std::string DirectoryForReading(const std::string& configured);

// Absolute and without links, since SQLite keeps its other files beside a link's target.
std::string DatabaseIn(const std::string& directory);
std::string LockFileIn(const std::string& directory);
std::string ProgressFileIn(const std::string& directory);

// The databases that a salvage or a restore has left beside the one at `path`, and their logs.
std::vector<std::string> SetAsideBeside(const std::string& path);
// Keeps other users from reading the database at `path`, and all files that are named after it.
void CloseToOthers(const std::string& path);

// 0 for a file that is not there.
uint64_t SizeOf(const std::string& path);

// The device and the inode; nothing for a file that is not there.
using FileId = std::pair<uint64_t, uint64_t>;
std::optional<FileId> IdOf(const std::string& path);

}  // namespace gputally
