#pragma once

#include <optional>

#include "model/node.h"
#include "model/vocabulary.h"

// What is being made of a GPU, drawn from the devices, the accounts and the leases together.
namespace gputally {

enum class GpuState { kFree, kHeldIdle, kWorking, kStalled, kUnfit, kCount };

inline constexpr Term<GpuState> kGpuStates[] = {
    {GpuState::kFree, "free", "Nobody has a process, a lease or an allocation on it."},
    {GpuState::kHeldIdle, "held_idle", "Somebody holds it, and it is idle."},
    {GpuState::kWorking, "working", "It is busy, or its video engines are."},
    {GpuState::kStalled, "stalled", "A kernel runs, but computes nothing and moves no data.",
     "Tell the owner, whose job has most likely hung in a collective."},
    {GpuState::kUnfit, "unfit", "It has a fault, or is drained."},
};
static_assert(IsComplete(kGpuStates));

constexpr const Term<GpuState>& TermOf(GpuState state) {
  return kGpuStates[static_cast<size_t>(state)];
}

// Nothing if it cannot be told, as in a pause.
std::optional<GpuState> StateOf(const Node& node, const Gpu& gpu);

// The memory of an owner who has been idle for a while, if that is much and another keeps the GPU
// busy, so that the GPU's own figures hide the waste. Otherwise 0, or nothing if it is not known.
std::optional<double> IdleMemoryOf(const Node& node, const Gpu& gpu,
                                   const Ledger::Account& account);

}  // namespace gputally
