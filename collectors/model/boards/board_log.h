#pragma once

#include <string>
#include <vector>

#include "model/boards/board.h"
#include "model/health/event.h"
#include "model/health/health_record.h"
#include "model/inventory/gpu.h"

namespace gputally {

// Whether the fault tells of the board itself, and not of the node or of an operator.
bool IsOfBoard(const Fault& fault);

// What the GPU's readings say now. `others_are_whole` is false while a peer is down or in MIG mode,
// which switches NVLinks off.
Measures MeasuresOf(const Gpu& gpu, bool is_loaded, bool others_are_whole);
// The most that can be expected of its PCIe link, and what an operator has accepted.
Measures CeilingsOf(const Gpu& gpu, const Board* board);
bool AllAreWhole(const std::vector<Gpu>& gpus);

// Keeps the history of every board that the node has had. It ignores a GPU with no UUID. Not
// thread-safe.
class BoardLog {
 public:
  static constexpr size_t kMaxBoards = 1024;

  void Recall(BoardSet stored);
  const BoardSet& boards() const { return boards_; }

  // Brings what is known of a GPU that answers up to date.
  void See(const Gpu& gpu, const std::string& driver_version, Moment now);
  void NoteFault(const Gpu& gpu, const Fault& fault, bool is_follow_up, WallTime now);
  void NoteKernelLine(const Gpu& gpu, Board::KernelLine line);
  void NoteTest(const Gpu& gpu, const TestResult& result, std::vector<Event>& events);

  // Begins a weakness; or with no detail, ends it.
  void SetWeakness(const Gpu& gpu, WeakReason reason, const std::optional<std::string>& detail,
                   WallTime time, std::vector<Event>& events);
  // Raises the board's best.
  void NoteMeasures(const Gpu& gpu, const Measures& measures);
  // Expects no more of a weak GPU than `latest` and its last test show. Returns what that ends.
  std::vector<Weakness> Accept(const Gpu& gpu, const Measures& latest, const std::string& who,
                               WallTime now, std::vector<Event>& events);

 private:
  // A copy to change and to put back.
  Board CopyOf(const Gpu& gpu, WallTime now);

  BoardSet boards_;
};

}  // namespace gputally
