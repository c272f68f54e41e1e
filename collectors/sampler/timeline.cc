#include "sampler/timeline.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "sampler/busy_meter.h"

namespace gputally {
namespace {

// A process that has just vanished from /proc is still the same process.
bool IsSame(const GpuProcess& a, const GpuProcess& b) {
  const std::vector<ProcessId>& first = a.identity.lineage;
  const std::vector<ProcessId>& second = b.identity.lineage;
  return a.pid == b.pid && a.instance == b.instance &&
         (first.empty() || second.empty() || first.front() == second.front());
}

}  // namespace

bool Timeline::Observe(Time now, const std::optional<std::vector<GpuProcess>>& processes,
                       double joules) {
  for (GpuProcess& process : usage_.processes) process.running = false;
  std::optional<std::vector<size_t>> present;
  if (processes) {
    present.emplace();
    for (const GpuProcess& process : *processes) present->push_back(Track(process));
    std::ranges::sort(*present);
  }
  const std::optional<std::vector<size_t>> before = std::exchange(present_, present);
  const std::vector<size_t> left_before = std::exchange(just_left_, {});
  const std::optional<Time> start = std::exchange(last_time_, now);
  if (!start) return false;

  if (!before || !present || now - *start > max_gap_) {
    Append({.start = *start, .end = now, .listed = false, .joules = joules});
  } else if (*before == *present) {
    // The sample in which a process left may end after the list that first missed it.
    const std::vector<size_t>& candidates = present->empty() ? left_before : *present;
    Append({*start, now, true, *present, candidates, 0, joules});
    if (now - left_time_ < kLongestSample) just_left_ = left_before;
  } else {
    // When they came or went is not known; the middle is right on average.
    std::vector<size_t> either;
    std::ranges::set_union(*before, *present, std::back_inserter(either));
    const Time middle = *start + (now - *start) / 2;
    Append({*start, middle, true, *before, either, 0, joules / 2});
    Append({middle, now, true, *present, either, 0, joules / 2});
    if (present->empty()) just_left_ = *before;
    left_time_ = now;
  }
  return before != present;
}

size_t Timeline::Track(const GpuProcess& process) {
  std::vector<GpuProcess>& known = usage_.processes;
  const auto same = std::ranges::find_if(known, [&](const auto& p) { return IsSame(p, process); });
  if (same == known.end()) {
    known.push_back(process);
    return known.size() - 1;
  }
  same->running = true;
  same->peak_memory = std::max(same->peak_memory, same->memory);
  same->memory = process.memory;
  same->background = process.background;
  if (!process.identity.lineage.empty()) same->identity = process.identity;
  return same - known.begin();
}

void Timeline::Append(Slice slice) {
  if (!usage_.slices.empty()) {
    Slice& last = usage_.slices.back();
    if (last.listed == slice.listed && last.holders == slice.holders &&
        last.candidates == slice.candidates) {
      last.end = slice.end;
      last.joules += slice.joules;
      return;
    }
  }
  usage_.slices.push_back(std::move(slice));
}

void Timeline::AddBusy(Time when, double seconds) {
  if (usage_.slices.empty()) {
    const Time now = last_time_.value_or(when);
    const std::vector<size_t> present = present_.value_or(std::vector<size_t>());
    Append({now, now, present_.has_value(), present, present.empty() ? just_left_ : present});
  }
  // After a failed read, samples can be older than the first slice. A process that has come since
  // did not do that work.
  if (const Slice& first = usage_.slices.front();
      first.start - when > kLongestSample / 2 && first.holders.empty() &&
      !first.candidates.empty() && usage_.slices.size() > 1 &&
      first.candidates == usage_.slices[1].holders) {
    usage_.slices.insert(usage_.slices.begin(), {first.start, first.start, true});
  }
  const auto last = std::prev(usage_.slices.end());
  auto slice = std::ranges::lower_bound(usage_.slices.begin(), last, when, {}, &Slice::end);
  // The sample in which a process came may have its middle before the list that last missed it.
  const bool vacant = slice->listed && slice->candidates.empty();
  if (vacant && slice != last && slice->end - when < kLongestSample / 2) ++slice;
  slice->busy += seconds;
}

bool Timeline::IsShared() const {
  const auto owner = [&](size_t i) -> const Owner& { return usage_.processes[i].identity.owner; };
  return std::ranges::any_of(usage_.slices, [&](const Slice& slice) {
    return slice.busy > 0 && std::ranges::adjacent_find(slice.candidates, std::not_equal_to(),
                                                        owner) != slice.candidates.end();
  });
}

Usage Timeline::Take() {
  Usage taken = std::exchange(usage_, {});
  const auto carry = [&](std::vector<size_t>& positions) {
    for (size_t& position : positions) {
      usage_.processes.emplace_back(taken.processes[position]).peak_memory.reset();
      position = usage_.processes.size() - 1;
    }
  };
  if (present_) carry(*present_);
  carry(just_left_);
  return taken;
}

}  // namespace gputally
