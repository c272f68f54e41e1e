#include "model/boards/board.h"

#include <algorithm>

namespace gputally {
namespace {

// Keeps the latest `most`, in order.
template <typename Item, typename Key>
void AddMissingItems(std::vector<Item>& items, const std::vector<Item>& more, Key Item::* key,
                     size_t most) {
  for (const Item& item : more) {
    const auto is_same = [&](const Item& known) {
      return std::chrono::abs(known.time - item.time) < std::chrono::milliseconds(1) &&
             known.*key == item.*key;
    };
    if (std::ranges::none_of(items, is_same))
      items.insert(std::ranges::upper_bound(items, item.time, {}, &Item::time), item);
  }
  if (items.size() > most) items.erase(items.begin(), items.end() - static_cast<ptrdiff_t>(most));
}

}  // namespace

void Board::AddHistoryOf(const Board& other) {
  if (other.first_seen != WallTime()) first_seen = std::min(first_seen, other.first_seen);
  AddMissingItems(faults, other.faults, &PastFault::title, kMaxFaults);
  AddMissingItems(kernel_lines, other.kernel_lines, &KernelLine::text, kMaxKernelLines);
  if (other.last_test && (!last_test || last_test->time < other.last_test->time))
    last_test = other.last_test;
}

size_t Board::EpisodesSince(WallTime time) const {
  return std::ranges::count_if(
      faults, [&](const PastFault& fault) { return !fault.is_follow_up && fault.time > time; });
}

const Board* BoardSet::Find(const std::string& uuid) const {
  const auto board = boards_.find(uuid);
  return board == boards_.end() ? nullptr : board->second.get();
}

void BoardSet::Put(Board board) {
  std::shared_ptr<const Board>& place = boards_[board.uuid];
  place = std::make_shared<const Board>(std::move(board));
}

void BoardSet::AddHistoryOf(const BoardSet& other) {
  for (const auto& [uuid, theirs] : other.boards_) {
    const Board* ours = Find(uuid);
    Board board = ours != nullptr ? *ours : *theirs;
    board.AddHistoryOf(*theirs);
    Put(std::move(board));
  }
}

std::vector<Board> BoardSet::All() const {
  std::vector<Board> all;
  all.reserve(boards_.size());
  for (const auto& [uuid, board] : boards_) all.push_back(*board);
  return all;
}

bool BoardSet::operator==(const BoardSet& other) const {
  return std::ranges::equal(boards_, other.boards_, [](const auto& a, const auto& b) {
    return a.second == b.second || *a.second == *b.second;
  });
}

}  // namespace gputally
