#include "model/boards/board_log.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "model/inventory/inventory.h"

namespace gputally {
namespace {

// The counters show a memory error only some readings after its Xid.
constexpr Duration kTimeForCounts = std::chrono::minutes(2);
constexpr ptrdiff_t kMaxLinesOfAnXid = 10;

// One that is not read now keeps its value.
Board::Counts CountsOf(const Tally& tally, Board::Counts counts) {
  const auto take = [&](std::optional<double>& count, Reading reading) {
    if (tally.Latest(reading)) count = tally.Latest(reading);
  };
  take(counts.ecc_corrected, Reading::kEccLifetimeCorrected);
  take(counts.ecc_uncorrected, Reading::kEccLifetimeUncorrected);
  take(counts.remapped_correctable, Reading::kRetiredSingleBit);
  take(counts.remapped_correctable, Reading::kRemappedCorrectable);
  take(counts.remapped_uncorrectable, Reading::kRetiredDoubleBit);
  take(counts.remapped_uncorrectable, Reading::kRemappedUncorrectable);
  return counts;
}

Event WeakEvent(const Gpu& gpu, EventKind kind, const Weakness& weakness, WallTime time,
                const std::string& text) {
  Event event = EventAbout(gpu, kind, time, text);
  event.reason = weakness.reason;
  return event;
}

}  // namespace

bool IsOfBoard(const Fault& fault) {
  constexpr Reason kOfOthers[] = {Reason::kDrained, Reason::kCuda, Reason::kFabric, Reason::kSxid};
  // A GPU that is down with a detail is so because the driver is.
  return std::ranges::count(kOfOthers, fault.reason) == 0 &&
         (fault.reason != Reason::kDown || fault.detail.empty());
}

Measures MeasuresOf(const Gpu& gpu, bool is_loaded, bool others_are_whole) {
  using enum Reading;
  const Tally& tally = gpu.tally;
  Measures measures;
  measures[Measure::kPowerLimit] = tally[kPowerLimit];
  measures[Measure::kEccEnabled] = tally[kEccEnabled];
  // With none up, it may simply have no bridge.
  const std::optional<int> links = gpu.health.links_up();
  if (others_are_whole && links > 0) measures[Measure::kNvLinks] = links;
  // Light work leaves some boards in a low performance state, which slows their link too.
  if (!is_loaded || tally[kPerformanceState] > 2) return measures;
  measures[Measure::kPcieLanes] = tally[kPcieLanes];
  measures[Measure::kPcieGeneration] = tally[kPcieGeneration];
  const bool is_unhindered = tally[kThrottledSwPowerCap] == 0 &&
                             tally[kThrottledApplicationsClocks] == 0 &&
                             tally[kThrottledSyncBoost] == 0;
  if (is_unhindered) measures[Measure::kLoadedClock] = tally[kSmClock];
  return measures;
}

Measures CeilingsOf(const Gpu& gpu, const Board* board) {
  Measures ceilings = board != nullptr ? board->accepted : Measures();
  for (const auto& [measure, reading] : {std::pair(Measure::kPcieLanes, Reading::kPcieMaxLanes),
                                         {Measure::kPcieGeneration, Reading::kPcieMaxGeneration}}) {
    if (!ceilings[measure]) ceilings[measure] = gpu.tally[reading];
  }
  return ceilings;
}

bool AllAreWhole(const std::vector<Gpu>& gpus) {
  return std::ranges::all_of(
      gpus, [](const Gpu& gpu) { return gpu.up() && gpu.tally[Reading::kMigEnabled] != 1; });
}

void BoardLog::Recall(BoardSet stored) {
  stored.AddHistoryOf(boards_);
  boards_ = std::move(stored);
}

Board BoardLog::CopyOf(const Gpu& gpu, WallTime now) {
  if (const Board* known = boards_.Find(gpu.identity.uuid)) return *known;
  if (boards_.size() >= kMaxBoards)
    boards_.Erase(std::ranges::min(boards_.All(), {}, &Board::last_seen).uuid);
  return {.uuid = gpu.identity.uuid,
          .name = gpu.identity.name,
          .pci_address = gpu.PciAddress(),
          .gpu = gpu.number,
          .first_seen = now,
          .last_seen = now};
}

void BoardLog::See(const Gpu& gpu, const std::string& driver_version, Moment now) {
  const GpuIdentity& identity = gpu.identity;
  const Board* known = boards_.Find(identity.uuid);
  const std::string address = gpu.PciAddress();
  const Board::Counts counts =
      CountsOf(gpu.tally, known != nullptr ? known->counts : Board::Counts());
  // Corrected errors can rise all day, which must not have the store written each time.
  const bool is_current =
      known != nullptr && std::chrono::abs(now.wall - known->last_seen) < std::chrono::days(1) &&
      std::tie(known->gpu, known->pci_address, known->driver_version, known->name) ==
          std::tie(gpu.number, address, driver_version, identity.name) &&
      (identity.serial.empty() || identity.serial == known->serial) &&
      (identity.vbios.empty() || identity.vbios == known->vbios) &&
      known->counts.ecc_uncorrected == counts.ecc_uncorrected &&
      known->counts.RemappedRows() == counts.RemappedRows();
  if (is_current) return;

  Board board = CopyOf(gpu, now.wall);
  // Another slot may be narrower, or warmer.
  if (board.pci_address != address) board.best = board.accepted = {};
  board.gpu = gpu.number;
  board.pci_address = address;
  board.driver_version = driver_version;
  board.name = identity.name;
  if (!identity.serial.empty()) board.serial = identity.serial;
  if (!identity.vbios.empty()) board.vbios = identity.vbios;
  board.last_seen = now.wall;
  board.counts = counts;
  for (Board::PastFault& fault : board.faults) {
    if (std::chrono::abs(now.wall - fault.time) < kTimeForCounts) fault.counts = counts;
  }
  boards_.Put(std::move(board));
}

void BoardLog::NoteFault(const Gpu& gpu, const Fault& fault, bool is_follow_up, WallTime now) {
  if (gpu.identity.uuid.empty() || !IsOfBoard(fault)) return;
  Board board = CopyOf(gpu, now);
  board.counts = CountsOf(gpu.tally, board.counts);
  board.AddHistoryOf({.faults = {{fault.since, TitleOf(fault), Explain(fault), board.driver_version,
                                  board.counts, is_follow_up}}});
  boards_.Put(std::move(board));
}

void BoardLog::NoteKernelLine(const Gpu& gpu, Board::KernelLine line) {
  if (gpu.identity.uuid.empty()) return;
  const Board* known = boards_.Find(gpu.identity.uuid);
  // A flood must not crowd out the other lines, nor have the store written for each of its own.
  const auto is_of_flood = [&](const Board::KernelLine& each) {
    return each.xid == line.xid && line.time - each.time < std::chrono::days(1);
  };
  if (known != nullptr &&
      std::ranges::count_if(known->kernel_lines, is_of_flood) >= kMaxLinesOfAnXid)
    return;
  Board board = CopyOf(gpu, line.time);
  std::vector<Board::KernelLine>& lines = board.kernel_lines;
  if (std::ranges::count(lines, line.xid, &Board::KernelLine::xid) >= kMaxLinesOfAnXid)
    lines.erase(std::ranges::find(lines, line.xid, &Board::KernelLine::xid));
  board.AddHistoryOf({.kernel_lines = {std::move(line)}});
  boards_.Put(std::move(board));
}

void BoardLog::NoteTest(const Gpu& gpu, const TestResult& result, std::vector<Event>& events) {
  using enum TestResult::Outcome;
  Board board = CopyOf(gpu, result.time);
  // An epilog tests after every job, so one pass after another is no event.
  if (result.outcome != kPassed || !board.last_test || board.last_test->outcome != kPassed) {
    events.push_back(EventAbout(gpu, EventKind::kTest, result.time,
                                "test " + std::string(result.Word()) +
                                    (result.findings.empty() ? "" : ": " + result.Worst())));
  }
  board.last_test = result;
  if (result.outcome == kPassed) TakeBest(board.best, result.measures);
  boards_.Put(std::move(board));
  if (result.outcome == kPassed) SetWeakness(gpu, WeakReason::kTest, {}, result.time, events);
  if (result.outcome == kWeak)
    SetWeakness(gpu, WeakReason::kTest, result.Worst(), result.time, events);
}

void BoardLog::SetWeakness(const Gpu& gpu, WeakReason reason,
                           const std::optional<std::string>& detail, WallTime time,
                           std::vector<Event>& events) {
  const Board* known = boards_.Find(gpu.identity.uuid);
  if (known == nullptr) return;
  const auto active = std::ranges::find(known->weaknesses, NameOf(reason), &Weakness::reason);
  if ((active != known->weaknesses.end()) == detail.has_value()) return;
  Board board = *known;
  if (detail) {
    const Weakness& weakness =
        board.weaknesses.emplace_back(Weakness{std::string(NameOf(reason)), *detail, time});
    events.push_back(WeakEvent(gpu, EventKind::kWeak, weakness, time,
                               "weak, " + weakness.reason + ": " + *detail));
  } else {
    events.push_back(WeakEvent(gpu, EventKind::kWeakEnded, *active, time,
                               "no longer weak for " + active->reason));
    std::erase(board.weaknesses, *active);
  }
  boards_.Put(std::move(board));
}

void BoardLog::NoteMeasures(const Gpu& gpu, const Measures& measures) {
  const Board* known = boards_.Find(gpu.identity.uuid);
  if (known == nullptr) return;
  Measures best = known->best;
  TakeBest(best, measures);
  if (best == known->best) return;
  Board board = *known;
  board.best = best;
  boards_.Put(std::move(board));
}

std::vector<Weakness> BoardLog::Accept(const Gpu& gpu, const Measures& latest,
                                       const std::string& who, WallTime now,
                                       std::vector<Event>& events) {
  const Board* known = boards_.Find(gpu.identity.uuid);
  if (known == nullptr || known->weaknesses.empty()) return {};
  Board board = *known;
  // The speeds of a test that failed would let the next one pass.
  if (board.last_test && board.last_test->outcome == TestResult::Outcome::kWeak)
    board.accepted = board.last_test->measures;
  for (const Measure measure : Measures::Keys()) {
    if (latest[measure]) board.accepted[measure] = latest[measure];
  }
  board.accepted_rows = board.counts.RemappedRows();
  board.accepted_time = now;
  std::vector<Weakness> ended = std::exchange(board.weaknesses, {});
  for (const Weakness& weakness : ended) {
    events.push_back(WeakEvent(gpu, EventKind::kWeakEnded, weakness, now,
                               weakness.reason + " was accepted by " + who));
  }
  boards_.Put(std::move(board));
  return ended;
}

}  // namespace gputally
