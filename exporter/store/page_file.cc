#include "store/page_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "store/directory.h"
#include "store/sqlite.h"

namespace gputally {
namespace {

constexpr size_t kDatabaseHeaderBytes = 100;
constexpr size_t kLogHeaderBytes = 32;
constexpr size_t kFrameHeaderBytes = 24;
constexpr uint32_t kLogMagic = 0x377f0682;  // Plus 1 if its checksums are of big-endian words.

UniqueFd OpenIfThere(const std::string& path) {
  UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT) throw sqlite::Error(ErrorText(errno));
  return file;
}

// Empty unless all of it can be read.
std::string BytesAt(const UniqueFd& file, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  if (pread(file.get(), bytes.data(), size, static_cast<off_t>(offset)) != std::ssize(bytes))
    bytes.clear();
  return bytes;
}

bool IsPageSize(uint64_t size) { return size >= 512 && size <= 65536 && std::has_single_bit(size); }

// The running checksum of a write-ahead log.
struct LogChecksum {
  void Add(std::string_view bytes) {
    const auto word = [&](size_t offset) {
      const auto value = static_cast<uint32_t>(BigEndianAt(bytes, offset, 4));
      return big_endian ? value : __builtin_bswap32(value);
    };
    for (size_t offset = 0; offset < bytes.size(); offset += 8) {
      first += word(offset) + second;
      second += word(offset + 4) + first;
    }
  }
  bool IsAt(std::string_view bytes, size_t offset) const {
    return BigEndianAt(bytes, offset, 4) == first && BigEndianAt(bytes, offset + 4, 4) == second;
  }

  bool big_endian = false;
  uint32_t first = 0;
  uint32_t second = 0;
};

}  // namespace

uint64_t BigEndianAt(std::string_view bytes, size_t offset, size_t size) {
  uint64_t number = 0;
  for (size_t i = 0; i < size; ++i)
    number = (number << 8U) | static_cast<uint8_t>(bytes.at(offset + i));
  return number;
}

PageFile::PageFile(const std::string& path)
    : database_(OpenIfThere(path)), log_(OpenIfThere(path + "-wal")) {
  const auto is_header = [](const std::string& bytes) {
    return bytes.starts_with("SQLite format 3") && IsPageSize(BigEndianAt(bytes, 16, 2));
  };
  if (const std::string header = BytesAt(database_, 0, kDatabaseHeaderBytes); is_header(header))
    page_size_ = BigEndianAt(header, 16, 2);
  page_count_ = SizeOf(path) / page_size_;
  ReadLog();
  if (const std::string header = Read(1); is_header(header)) {
    version_ = static_cast<int>(BigEndianAt(header, 60, 4));
    has_unread_pointer_map_ = BigEndianAt(header, 52, 4) != 0;
  }
}

void PageFile::ReadLog() {
  const std::string header = BytesAt(log_, 0, kLogHeaderBytes);
  if (header.empty() || BigEndianAt(header, 0, 4) / 2 != kLogMagic / 2) return;
  LogChecksum checksum{.big_endian = BigEndianAt(header, 0, 4) != kLogMagic};
  checksum.Add(header.substr(0, 24));
  if (!checksum.IsAt(header, 24) || BigEndianAt(header, 8, 4) != page_size_) return;

  std::vector<std::pair<uint32_t, uint64_t>> uncommitted;
  const size_t frame_size = kFrameHeaderBytes + page_size_;
  for (uint64_t offset = kLogHeaderBytes;; offset += frame_size) {
    const std::string frame = BytesAt(log_, offset, frame_size);
    // A frame with another salt is left over from before the log was last restarted.
    if (frame.empty() || BigEndianAt(frame, 8, 8) != BigEndianAt(header, 16, 8)) return;
    checksum.Add(frame.substr(0, 8));
    checksum.Add(frame.substr(kFrameHeaderBytes));
    if (!checksum.IsAt(frame, 16)) return;
    uncommitted.emplace_back(BigEndianAt(frame, 0, 4), offset + kFrameHeaderBytes);
    // Only the last frame of a transaction has the database's size.
    if (BigEndianAt(frame, 4, 4) == 0) continue;
    page_count_ = BigEndianAt(frame, 4, 4);
    for (const auto& [page, place] : std::exchange(uncommitted, {})) log_offsets_[page] = place;
  }
}

std::string PageFile::Read(uint32_t page) const {
  if (page == 0 || page > page_count_) return "";
  const auto logged = log_offsets_.find(page);
  return logged != log_offsets_.end() ? BytesAt(log_, logged->second, page_size_)
                                      : BytesAt(database_, (page - 1) * page_size_, page_size_);
}

void PageFile::ReadPointerMap() {
  if (!std::exchange(has_unread_pointer_map_, false)) return;
  constexpr size_t kEntryBytes = 5;
  constexpr char kRoot = 1;
  constexpr char kBelowRoot = 5;
  const auto entries = static_cast<uint32_t>(page_size_ / kEntryBytes);
  const auto lock_page = static_cast<uint32_t>((1U << 30U) / page_size_ + 1);  // It is never used.
  for (uint32_t first = 2; first <= page_count_; first += entries + 1) {
    const uint32_t place = first == lock_page ? first + 1 : first;
    const std::string map = Read(place);
    if (map.empty()) continue;
    for (uint32_t page = place + 1; page <= std::min(first + entries, page_count_); ++page) {
      const size_t entry = (page - place - 1) * kEntryBytes;
      if (map[entry] == kRoot || map[entry] == kBelowRoot)
        children_.emplace(BigEndianAt(map, entry + 1, 4), page);
    }
  }
}

std::vector<uint32_t> PageFile::ChildrenOf(uint32_t page) {
  ReadPointerMap();
  std::vector<uint32_t> children;
  const auto [first, last] = children_.equal_range(page);
  for (auto entry = first; entry != last; ++entry) children.push_back(entry->second);
  return children;
}

int PageFile::CountRoots() { return static_cast<int>(ChildrenOf(0).size()); }

}  // namespace gputally
