#include "store/page_rows.h"

#include <algorithm>
#include <bit>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

// Whatever here meets bytes that make no sense throws std::out_of_range.
namespace gputally {
namespace {

// The first byte of a b-tree's page. A table WITHOUT ROWID is stored as an index.
constexpr uint64_t kIndexBranch = 2;
constexpr uint64_t kTableBranch = 5;
constexpr uint64_t kIndexLeaf = 10;
constexpr uint64_t kTableLeaf = 13;

constexpr int kMaxTreeDepth = 20;
constexpr uint64_t kMaxRowBytes = 64U << 20U;

void RequireSound(bool condition) {
  if (!condition) throw std::out_of_range("the page is damaged");
}

// Each of these removes what it reads from the front of `bytes`.
std::string_view TakeBytes(std::string_view& bytes, size_t size) {
  RequireSound(size <= bytes.size());
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

uint64_t TakeNumber(std::string_view& bytes, size_t size) {
  return BigEndianAt(TakeBytes(bytes, size), 0, size);
}

uint64_t TakeVarint(std::string_view& bytes) {
  uint64_t number = 0;
  for (int i = 0; i < 8; ++i) {
    const uint64_t byte = TakeNumber(bytes, 1);
    number = (number << 7U) | (byte & 0x7fU);
    if (byte < 0x80) return number;
  }
  return (number << 8U) | TakeNumber(bytes, 1);
}

sqlite::Value TakeValue(std::string_view& bytes, uint64_t serial_type) {
  if (serial_type == 0) return {};
  if (serial_type <= 6) {
    const size_t size = serial_type <= 4 ? serial_type : 2 * serial_type - 4;
    const size_t unused_bits = 64 - 8 * size;  // Shifted out and back, to extend the sign.
    return static_cast<int64_t>(TakeNumber(bytes, size) << unused_bits) >> unused_bits;
  }
  if (serial_type == 7) return std::bit_cast<double>(TakeNumber(bytes, 8));
  if (serial_type <= 9) return static_cast<int64_t>(serial_type - 8);
  RequireSound(serial_type >= 12);
  return std::string(TakeBytes(bytes, (serial_type - 12) / 2));
}

std::vector<sqlite::Value> ValuesIn(std::string_view payload) {
  std::string_view body = payload;
  std::string_view header = TakeBytes(body, TakeVarint(payload));
  TakeVarint(header);
  std::vector<sqlite::Value> values;
  while (!header.empty()) values.push_back(TakeValue(body, TakeVarint(header)));
  RequireSound(body.empty());
  return values;
}

class TreeReader {
 public:
  TreeReader(PageFile& file, std::function<void(PageRow)> on_row, std::function<void()> on_hole)
      : file_(file), on_row_(std::move(on_row)), on_hole_(std::move(on_hole)) {}

  // Returns whether the page itself was sound.
  bool Visit(uint32_t number, int depth) {
    const bool is_new = depth < kMaxTreeDepth && visited_.insert(number).second;
    bool links_are_sound = true;
    const bool is_sound = Try([&] {
      RequireSound(is_new);
      links_are_sound = VisitCells(number, depth);
    });
    if (!is_new || number == 0 || (is_sound && links_are_sound)) return is_sound;
    for (const uint32_t child : file_.ChildrenOf(number)) {
      if (visited_.contains(child)) continue;
      on_hole_();
      Visit(child, depth + 1);
      on_hole_();
    }
    return is_sound;
  }

 private:
  template <typename Reading>
  bool Try(const Reading& reading) {
    try {
      reading();
      return true;
    } catch (const std::out_of_range&) {
      on_hole_();
      return false;
    }
  }

  // Returns whether all its cells were sound, and led to sound pages.
  bool VisitCells(uint32_t number, int depth) {
    const std::string page = file_.Read(number);
    const size_t header = number == 1 ? 100 : 0;
    const uint64_t type = BigEndianAt(page, header, 1);
    const bool is_branch = type == kIndexBranch || type == kTableBranch;
    const uint64_t cells = BigEndianAt(page, header + 3, 2);
    RequireSound((is_branch || type == kIndexLeaf || type == kTableLeaf) &&
                 (cells > 0 || depth == 0) && cells < page.size() / 2);
    const size_t offsets = header + (is_branch ? 12 : 8);
    bool sound = true;
    const auto visit_child = [&](uint64_t child) {
      if (!Visit(child, depth + 1)) sound = false;
    };
    for (size_t i = 0; i < cells; ++i) {
      const bool was_read = Try([&] {
        const uint64_t offset = BigEndianAt(page, offsets + 2 * i, 2);
        RequireSound(offset >= offsets + 2 * cells);
        std::string_view cell = std::string_view(page).substr(offset);
        if (is_branch) visit_child(TakeNumber(cell, 4));
        if (type != kTableBranch) on_row_(RowIn(cell, type == kTableLeaf, page.size()));
      });
      sound = sound && was_read;
    }
    if (is_branch) visit_child(BigEndianAt(page, header + 8, 4));
    return sound;
  }

  PageRow RowIn(std::string_view cell, bool has_rowid, size_t page_size) const {
    PageRow row;
    const uint64_t size = TakeVarint(cell);
    RequireSound(size <= kMaxRowBytes);
    if (has_rowid) row.rowid = static_cast<int64_t>(TakeVarint(cell));
    const size_t most = has_rowid ? page_size - 35 : (page_size - 12) * 64 / 255 - 23;
    if (size <= most) {
      row.values = ValuesIn(TakeBytes(cell, size));
      return row;
    }
    // The rest of a long row is in a chain of overflow pages.
    const size_t least = (page_size - 12) * 32 / 255 - 23;
    const size_t fitting = least + (size - least) % (page_size - 4);
    std::string payload(TakeBytes(cell, fitting <= most ? fitting : least));
    for (uint64_t next = TakeNumber(cell, 4); payload.size() < size;) {
      const std::string page = file_.Read(next);
      next = BigEndianAt(page, 0, 4);
      payload.append(page, 4, size - payload.size());
      RequireSound((next == 0) == (payload.size() == size));
    }
    row.values = ValuesIn(payload);
    return row;
  }

  PageFile& file_;
  std::function<void(PageRow)> on_row_;
  std::function<void()> on_hole_;
  std::set<uint32_t> visited_;
};

}  // namespace

void ReadPageRows(PageFile& file, uint32_t root, const std::function<void(PageRow)>& on_row,
                  const std::function<void()>& on_hole) {
  TreeReader(file, on_row, on_hole).Visit(root, 0);
}

}  // namespace gputally
