#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"

namespace gputally {

// The number in `size` bytes at `offset`, most significant first. Throws std::out_of_range.
uint64_t BigEndianAt(std::string_view bytes, size_t offset, size_t size);

// A database and its write-ahead log, read page by page without SQLite, which gives up at the first
// bad one. The format is that of https://sqlite.org/fileformat2.html. Closing it drops the locks
// that SQLite holds on the file in this process.
class PageFile {
 public:
  // Throws sqlite::Error if a file is there and cannot be opened.
  explicit PageFile(const std::string& path);

  // Pages count from 1. Empty for one that is missing or cannot be read.
  std::string Read(uint32_t page) const;
  // PRAGMA user_version; nothing if the header is damaged.
  std::optional<int> version() const { return version_; }

  // These two ask the pointer map, in which a file with auto_vacuum lists each page's parent. So
  // they work though the parent itself is damaged.
  std::vector<uint32_t> ChildrenOf(uint32_t page);
  // The number of tables and indexes.
  int CountRoots();

 private:
  void ReadLog();
  void ReadPointerMap();

  UniqueFd database_;
  UniqueFd log_;
  size_t page_size_ = 4096;  // SQLite's default, for a file whose header is damaged.
  uint32_t page_count_ = 0;
  std::optional<int> version_;
  std::map<uint32_t, uint64_t> log_offsets_;  // Of the pages whose latest content is in the log.
  bool has_unread_pointer_map_ = true;
  std::multimap<uint32_t, uint32_t> children_;  // By parent; that of a root is 0.
};

}  // namespace gputally
