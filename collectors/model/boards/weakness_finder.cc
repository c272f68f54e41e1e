#include "model/boards/weakness_finder.h"

#include <algorithm>
#include <cmath>

namespace gputally {
namespace {

// NVIDIA takes a board back once one bank has had 8 rows replaced for uncorrectable errors.
constexpr double kManyUncorrectableRows = 8;
constexpr double kManyRows = 32;
constexpr size_t kManyFaults = 3;
constexpr Duration kFaultsCountFor = std::chrono::days(30);

static_assert(static_cast<int>(WeakReason::kLowClock) == static_cast<int>(Measure::kLoadedClock));

std::optional<std::string> WornMemoryOf(const Board& board) {
  const double rows = board.counts.RemappedRows();
  const double uncorrectable = board.counts.remapped_uncorrectable.value_or(0);
  if (rows <= board.accepted_rows || (rows < kManyRows && uncorrectable < kManyUncorrectableRows))
    return std::nullopt;
  return std::to_string(std::llround(rows)) + " rows, " +
         std::to_string(std::llround(uncorrectable)) + " of them for uncorrectable errors";
}

std::optional<std::string> RepeatedFaultsOf(const Board& board, WallTime now) {
  if (board.EpisodesSince(std::max(board.accepted_time, now - kFaultsCountFor)) < kManyFaults)
    return std::nullopt;
  return "the third was " + board.faults.back().title;
}

}  // namespace

void WeaknessFinder::Review(const std::vector<Gpu>& gpus, const Graces& graces, Moment now,
                            BoardLog& log, std::vector<Event>& events) {
  const bool all_are_whole = AllAreWhole(gpus);
  std::vector<std::pair<const Gpu*, Measures>> read;
  std::map<std::string, Measures> best_of_model;
  for (const Gpu& gpu : gpus) {
    Watched& watched = watched_[gpu.identity.uuid];
    if (gpu.condition != GpuCondition::kAnswering) {
      watched.short_since = {};
      continue;
    }
    const Measures& measures =
        read.emplace_back(&gpu, MeasuresOf(gpu, gpu.IsLoaded(), all_are_whole)).second;
    for (const Measure measure : Measures::Keys()) {
      if (measures[measure]) watched.latest[measure] = measures[measure];
    }
    log.NoteMeasures(gpu, measures);
    Measures& best = best_of_model[gpu.identity.name];
    TakeBest(best, watched.latest);
    // An idle twin's link counts as it once was, also after a restart.
    if (const Board* board = log.boards().Find(gpu.identity.uuid)) {
      for (const Measure link : {Measure::kPcieLanes, Measure::kPcieGeneration})
        best[link] = std::max(best[link], board->best[link]);
    }
  }
  for (const auto& [gpu, measures] : read) {
    const Board* board = log.boards().Find(gpu->identity.uuid);
    if (board == nullptr) continue;
    const Expectations expected{best_of_model[gpu->identity.name], board->best,
                                CeilingsOf(*gpu, board)};
    const std::optional<std::string> worn = WornMemoryOf(*board);
    const std::optional<std::string> repeated = RepeatedFaultsOf(*board, now.wall);
    log.SetWeakness(*gpu, WeakReason::kRemappedRows, worn, now.wall, events);
    log.SetWeakness(*gpu, WeakReason::kRepeatedFaults, repeated, now.wall, events);
    for (const Measure measure : Measures::Keys()) {
      if (IsSpeedOfTest(measure)) break;
      std::optional<Time>& since = watched_[gpu->identity.uuid].short_since[measure];
      const std::optional<Shortfall> shortfall =
          measures[measure] ? ShortfallOf(measure, *measures[measure], expected) : std::nullopt;
      since = shortfall ? since.value_or(now.steady) : std::optional<Time>();
      // Links take minutes to come up after a boot, and heat may pass.
      const bool takes_long = measure == Measure::kNvLinks || measure == Measure::kLoadedClock;
      const auto reason = static_cast<WeakReason>(measure);
      if (shortfall && now.steady - *since >= (takes_long ? graces.start_up : graces.links)) {
        log.SetWeakness(*gpu, reason, shortfall->text, now.WallAt(*since), events);
      } else if (!shortfall && measures[measure] && read.size() == gpus.size()) {
        // While a twin does not answer, there may only be nothing to hold it against.
        log.SetWeakness(*gpu, reason, {}, now.wall, events);
      }
    }
  }
}

Measures WeaknessFinder::LatestOf(const Gpu& gpu) const {
  const auto watched = watched_.find(gpu.identity.uuid);
  return watched == watched_.end() ? Measures() : watched->second.latest;
}

}  // namespace gputally
