#include "sampler/hidden_processes.h"

#include <algorithm>
#include <chrono>

#include "model/inventory/work.h"

namespace gputally {
namespace {

constexpr double kLeastMemory = 256 << 20;
// Older drivers count what they reserve as used. An H100 reserves 0.6%.
constexpr double kMostReserved = 0.02;
constexpr double kLeastLoad = 0.05;
// How long the work of a process, and its memory, may still show after it has left the list.
constexpr Duration kWorkLag = std::chrono::seconds(3);
constexpr Duration kMemoryLag = std::chrono::seconds(30);

// Nothing if the GPU does not tell, as with unified memory.
std::optional<bool> IsMemoryTaken(const Readings& readings) {
  const std::optional<double>& used = readings[Reading::kMemoryUsed];
  const std::optional<double>& total = readings[Reading::kMemoryTotal];
  if (!used || !total) return std::nullopt;
  const double reserved = readings[Reading::kMemoryReserved] ? 0 : kMostReserved * *total;
  return *used - reserved >= kLeastMemory;
}

void Track(std::optional<Time>& since, bool holds, Time now) {
  since = holds ? std::optional(since.value_or(now)) : std::nullopt;
}

}  // namespace

void HiddenProcesses::NoteProcess() {
  has_seen_process_ = true;
  Reset();
}

void HiddenProcesses::NoteEmptyList(const Readings& readings, Time now) {
  const std::optional<bool> taken = IsMemoryTaken(readings);
  const double gauge = std::max(readings[Reading::kUtilization].value_or(0), VideoLoad(readings));
  const bool working = LoadIn(readings).value_or(gauge) >= kLeastLoad;
  // No process works without memory, so load alone counts only where memory is not known.
  if (!taken.value_or(working)) {
    has_looked_free_ = true;
    return Reset();
  }
  Track(taken_since_, taken.has_value(), now);
  Track(working_since_, working, now);

  // Some boards show memory in use with nobody there, so memory alone needs a second sign.
  confirmed_ |= (working_since_ && now - *working_since_ >= kWorkLag) ||
                (own_pid_namespace_ && taken_since_ && now - *taken_since_ >= kMemoryLag);
  // A list that has never shown a process gets no grace where there is reason to doubt it, or a
  // single scrape and the first `run --exclusive` would take the GPU for free.
  const bool doubtful = !has_seen_process_ && taken.has_value() &&
                        (own_pid_namespace_ || (working && !has_looked_free_));
  suspected_ = confirmed_ || doubtful;
}

void HiddenProcesses::Reset() {
  taken_since_.reset();
  working_since_.reset();
  suspected_ = false;
  confirmed_ = false;
}

}  // namespace gputally
