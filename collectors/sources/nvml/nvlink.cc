#include "sources/nvml/nvlink.h"

#include <algorithm>
#include <utility>

namespace gputally::nvml {
namespace {

constexpr double kMaxCount = 0x1p53;
constexpr double kMostLinks = 128;
constexpr double kHighestState = 15;

constexpr std::pair<Reading, unsigned> kErrorCounters[] = {
    {Reading::kNvLinkReplays, kNvLinkErrorReplay},
    {Reading::kNvLinkRecoveries, kNvLinkErrorRecovery},
    {Reading::kNvLinkFlitErrors, kNvLinkErrorCrcFlit},
    {Reading::kNvLinkDataErrors, kNvLinkErrorCrcData},
};

constexpr std::pair<Reading, unsigned> kErrorFields[] = {
    {Reading::kNvLinkMalformedPackets, kFieldNvLinkMalformedPackets},
    {Reading::kNvLinkBufferOverruns, kFieldNvLinkBufferOverruns},
    {Reading::kNvLinkReceiveErrors, kFieldNvLinkReceiveErrors},
    {Reading::kNvLinkRemoteErrors, kFieldNvLinkRemoteErrors},
    {Reading::kNvLinkGeneralErrors, kFieldNvLinkGeneralErrors},
    {Reading::kNvLinkIntegrityErrors, kFieldNvLinkIntegrityErrors},
    {Reading::kNvLinkTransmitDiscards, kFieldNvLinkTransmitDiscards},
    {Reading::kNvLinkSuccessfulRecoveries, kFieldNvLinkSuccessfulRecoveries},
    {Reading::kNvLinkFailedRecoveries, kFieldNvLinkFailedRecoveries},
    {Reading::kNvLinkRecoveries, kFieldNvLinkRecoveries},
    {Reading::kNvLinkEffectiveErrors, kFieldNvLinkEffectiveErrors},
    {Reading::kNvLinkSymbolErrors, kFieldNvLinkSymbolErrors},
};

constexpr std::pair<Reading, unsigned> kTraffic[] = {
    {Reading::kNvLinkTransmitted, kFieldNvLinkDataTx},
    {Reading::kNvLinkReceived, kFieldNvLinkDataRx},
};

// An idle link may sleep to save power. The state call may have only "inactive" to say of that.
std::optional<double> IsUp(Board& board, unsigned link, unsigned state) {
  if (!board.Within(state, kHighestState)) return std::nullopt;
  return state != 0 || board.Field(kFieldNvLinkState, link) == kNvLinkAsleep;
}

}  // namespace

void NvLinkReader::Read(Board& board, bool slow_due, GpuReport& report) {
  if (slow_due) ReadLinks(board);
  report.links = links_;
  for (const int link : unanswered_) report.links.try_emplace(link);
  report.failed[Reading::kNvLinkUp] = std::ranges::any_of(
      report.links, [](const auto& link) { return !link.second[Reading::kNvLinkUp]; });
  if (links_.empty()) return;
  for (const auto& [reading, field] : kTraffic) {
    const auto read = [&, id = field] {
      return board.Within(board.Field(id, kAllLinks), kMaxCount);
    };
    report.readings[reading] = Scaled(counters_.Read(reading, read), 1024);
  }
}

void NvLinkReader::ReadLinks(Board& board) {
  const Library& nvml = board.nvml();
  // Link numbers can have gaps, so the count only ever widens the search.
  const double count = board.Within(board.Field(kFieldNvLinkCount), kMostLinks).value_or(0);
  unsigned end = std::max(kMaxNvLinks, static_cast<unsigned>(count));
  if (!links_.empty()) end = std::max<unsigned>(end, links_.rbegin()->first + 1);

  unanswered_.clear();
  std::vector<unsigned> without_counters;
  for (unsigned link = 0; link < end; ++link) {
    unsigned state = 0;
    const Return result = nvml.DeviceGetNvLinkState(board.handle(), link, &state);
    // Either answer can mean that the board has no link of that number, or has it no longer.
    const bool absent = result == kInvalidArgument || result == kNotSupported;
    if (link == 0 || !absent) board.Check(nvml.DeviceGetNvLinkState.name, result);
    if (result != kSuccess && !absent) unanswered_.push_back(static_cast<int>(link));
    if (result != kSuccess && !links_.contains(static_cast<int>(link))) continue;

    Readings& readings = links_[static_cast<int>(link)] = {};
    if (absent) {
      readings[Reading::kNvLinkUp] = 0;
      continue;
    }
    if (result == kSuccess) readings[Reading::kNvLinkUp] = IsUp(board, link, state);
    if (has_error_fields_ || !ReadErrorCounters(board, link)) without_counters.push_back(link);
  }
  if (!without_counters.empty()) ReadErrorFields(board, without_counters);
}

// False if the board refuses them all, as Blackwell does.
bool NvLinkReader::ReadErrorCounters(Board& board, unsigned link) {
  bool supported = false;
  for (const auto& [reading, counter] : kErrorCounters) {
    const auto read = [&, id = counter] {
      return board.Within(
          board.Get<unsigned long long>(board.nvml().DeviceGetNvLinkErrorCounter, link, id),
          kMaxCount);
    };
    links_[static_cast<int>(link)][reading] = counters_.Read(reading, read, link);
    supported |= board.last_result() != kNotSupported && board.last_result() != kFunctionNotFound;
  }
  return supported;
}

void NvLinkReader::ReadErrorFields(Board& board, const std::vector<unsigned>& links) {
  std::vector<FieldValue> fields;
  fields.reserve(links.size() * std::size(kErrorFields));
  for (const unsigned link : links) {
    for (const auto& [reading, id] : kErrorFields)
      fields.push_back({.field_id = id, .scope_id = link});
  }
  if (!board.Call(board.nvml().DeviceGetFieldValues, board.handle(),
                  static_cast<int>(fields.size()), fields.data())) {
    return;
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    const unsigned link = links[i / std::size(kErrorFields)];
    const auto& [reading, field] = kErrorFields[i % std::size(kErrorFields)];
    // The call above serves every counter; only a recheck makes another.
    bool first = true;
    const auto read = [&, id = field] {
      return board.Within(
          std::exchange(first, false) ? board.ValueOf(fields[i]) : board.Field(id, link),
          kMaxCount);
    };
    const std::optional<double> errors = counters_.Read(reading, read, link);
    links_[static_cast<int>(link)][reading] = errors;
    has_error_fields_ |= errors.has_value();
  }
}

}  // namespace gputally::nvml
