#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/boards/test_result.h"
#include "model/boards/weakness.h"

namespace gputally {

// The history of one GPU. It outlasts the GPU's stay in the node and state.retain, so it has no
// name of a user.
struct Board {
  static constexpr size_t kMaxFaults = 50;
  static constexpr size_t kMaxKernelLines = 50;

  // Over the board's life. Before Ampere, rows are retired pages.
  struct Counts {
    std::optional<double> ecc_corrected, ecc_uncorrected;
    std::optional<double> remapped_correctable, remapped_uncorrectable;

    double RemappedRows() const {
      return remapped_correctable.value_or(0) + remapped_uncorrectable.value_or(0);
    }
    bool operator==(const Counts&) const = default;
  };

  struct PastFault {
    WallTime time;
    std::string title, explanation, driver_version;
    Counts counts;
    bool is_follow_up = false;  // It came while another was active.
    std::string node{};         // Only for a cluster.

    bool operator==(const PastFault&) const = default;
  };

  struct KernelLine {
    WallTime time;
    int xid = 0;
    std::string text;

    bool operator==(const KernelLine&) const = default;
  };

  std::string uuid, serial, name, vbios, driver_version, pci_address;
  int gpu = 0;
  WallTime first_seen, last_seen;  // The latter is renewed once a day.
  Counts counts;
  std::vector<PastFault> faults;  // The latest, oldest first; and so are the lines.
  std::vector<KernelLine> kernel_lines;
  std::optional<TestResult> last_test;
  std::vector<Weakness> weaknesses;

  // What it is held against: see Expectations. An operator accepts with `clear-fault --weak`.
  Measures best, accepted;
  double accepted_rows = 0;
  WallTime accepted_time;

  // Adds the faults and the lines of another record of the same board.
  void AddHistoryOf(const Board& other);
  // The faults since then that began while it had no other.
  size_t EpisodesSince(WallTime time) const;

  bool operator==(const Board&) const = default;
};

// By UUID. A copy is cheap, since it shares the boards, which are never changed in place.
class BoardSet {
 public:
  const Board* Find(const std::string& uuid) const;
  void Put(Board board);
  void Erase(const std::string& uuid) { boards_.erase(uuid); }
  // Adds the boards that this lacks, and the history that it lacks of the others.
  void AddHistoryOf(const BoardSet& other);
  std::vector<Board> All() const;
  size_t size() const { return boards_.size(); }

  bool operator==(const BoardSet& other) const;

 private:
  std::map<std::string, std::shared_ptr<const Board>> boards_;
};

}  // namespace gputally
