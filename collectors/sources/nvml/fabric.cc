#include "sources/nvml/fabric.h"

namespace gputally::nvml {
namespace {

bool HasFlag(unsigned mask, unsigned shift) {
  return (mask >> shift & kFabricFlagMask) == kFabricFlagTrue;
}

// Each value above "correct" names a mistake, such as a GPU that is in no partition.
bool IsUnhealthy(unsigned mask) {
  return HasFlag(mask, kFabricShiftRouteUnhealthy) ||
         (mask >> kFabricShiftConfiguration & kFabricConfigurationMask) >
             kFabricConfigurationCorrect;
}

}  // namespace

void FabricReader::Read(Board& board, bool slow_due, GpuReport& report) {
  Readings& readings = report.readings;
  if (slow_due || urgent_) {
    fabric_ = Ask(board);
    if (fabric_ && !board.Within(fabric_->state, kFabricStateCompleted)) fabric_.reset();
    urgent_ = !fabric_ && board.failed();
    report.failed[Reading::kFabricState] = urgent_;
  }
  if (!fabric_) return;
  readings[Reading::kFabricState] = fabric_->state;
  if (fabric_->state == kFabricStateNone) return;

  const bool completed = fabric_->state == kFabricStateCompleted;
  if (completed) readings[Reading::kFabricStatus] = board.Within(fabric_->status, kUnknown);
  report.failed[Reading::kFabricStatus] = completed && !readings[Reading::kFabricStatus];
  if (const std::optional<unsigned> mask = fabric_->health_mask) {
    readings[Reading::kFabricUnhealthy] = IsUnhealthy(*mask);
    readings[Reading::kFabricDegraded] = HasFlag(*mask, kFabricShiftDegraded);
    readings[Reading::kFabricRecovering] =
        HasFlag(*mask, kFabricShiftRouteRecovery) || HasFlag(*mask, kFabricShiftTimeoutRecovery);
  }
  urgent_ = !completed || fabric_->status != kSuccess || readings[Reading::kFabricUnhealthy] == 1 ||
            readings[Reading::kFabricRecovering] == 1;
}

std::optional<FabricReader::Fabric> FabricReader::Ask(Board& board) {
  const Library& nvml = board.nvml();
  if (nvml.DeviceGetGpuFabricInfoV.address != nullptr) {
    FabricInfoV info{.version = kFabricInfoVersion};
    if (board.Call(nvml.DeviceGetGpuFabricInfoV, board.handle(), &info)) {
      return Fabric{info.state, info.status, info.health_mask};
    }
    if (board.last_result() != kArgumentVersionMismatch) return std::nullopt;
  }
  const std::optional<FabricInfo> info = board.Get<FabricInfo>(nvml.DeviceGetGpuFabricInfo);
  if (!info) return std::nullopt;
  return Fabric{info->state, info->status};
}

}  // namespace gputally::nvml
