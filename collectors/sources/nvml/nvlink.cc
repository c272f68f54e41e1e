#include "sources/nvml/nvlink.h"

#include <utility>

namespace gputally::nvml {
namespace {

constexpr double kMaxCount = 0x1p53;

constexpr std::pair<Reading, unsigned> kErrors[] = {
    {Reading::kNvLinkReplays, kNvLinkErrorReplay},
    {Reading::kNvLinkRecoveries, kNvLinkErrorRecovery},
    {Reading::kNvLinkFlitErrors, kNvLinkErrorCrcFlit},
    {Reading::kNvLinkDataErrors, kNvLinkErrorCrcData},
};

constexpr std::pair<Reading, unsigned> kTraffic[] = {
    {Reading::kNvLinkTransmitted, kFieldNvLinkDataTx},
    {Reading::kNvLinkReceived, kFieldNvLinkDataRx},
};

}  // namespace

void NvLinkReader::Read(Board& board, bool slow_due, GpuReport& report) {
  if (slow_due) ReadLinks(board);
  report.links = links_;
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
  links_.clear();
  for (unsigned link = 0; link < kMaxNvLinks; ++link) {
    unsigned active = 0;
    const Return result = nvml.DeviceGetNvLinkState(board.handle(), link, &active);
    // Either answer can mean that the board has no link of that number.
    if (link > 0 && (result == kInvalidArgument || result == kNotSupported)) continue;
    if (!board.Check(nvml.DeviceGetNvLinkState.name, result)) continue;
    Readings& readings = links_[static_cast<int>(link)];
    readings[Reading::kNvLinkUp] = board.Within(active, 1);
    for (const auto& [reading, counter] : kErrors) {
      const auto read = [&, id = counter] {
        return board.Within(
            board.Get<unsigned long long>(nvml.DeviceGetNvLinkErrorCounter, link, id), kMaxCount);
      };
      readings[reading] = counters_.Read(reading, read, link);
    }
  }
}

}  // namespace gputally::nvml
