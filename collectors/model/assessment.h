#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/node.h"
#include "model/vocabulary.h"

// What a GPU is doing, and what is wrong with it. The metrics, the page and `gputally status` all
// take it from here, so that they agree.
namespace gputally {

enum class DisplayState {
  kFree,
  kInUse,
  kHeldIdle,
  kStalled,
  kAwaited,
  kMig,
  kProhibited,
  kUnknown,
  kStarting,
  kPaused,
  kAsleep,
  // From here on it is sick.
  kDrained,
  kUnhealthy,
  kHung,
  kLost,
  kMissing,
  kNoDriver,
  kCount
};

inline constexpr Term<DisplayState> kDisplayStates[] = {
    {DisplayState::kFree, "free", "Nobody has a process, a lease or an allocation on it."},
    {DisplayState::kInUse, "in_use", "Somebody has a process, a lease or an allocation on it."},
    {DisplayState::kHeldIdle, "held_idle", "Somebody holds it, and it has been idle for a minute."},
    {DisplayState::kStalled, "stalled", "A kernel runs, but computes nothing and moves no data."},
    {DisplayState::kAwaited, "awaited", "Nobody is on it, but it is kept for a job that waits."},
    {DisplayState::kMig, "mig",
     "It is split into MIG instances, which gputally run does not hand out."},
    {DisplayState::kProhibited, "prohibited", "Its compute mode admits no process."},
    {DisplayState::kUnknown, "unknown", "Its processes are not known, so it may be in use."},
    {DisplayState::kStarting, "starting", "gputally is waiting for its first answer."},
    {DisplayState::kPaused, "paused", "gputally has been paused, and does not read it."},
    {DisplayState::kAsleep, "asleep", "It is suspended, and collect.let_sleep leaves it so."},
    {DisplayState::kDrained, "drained", "An operator has taken it out of service."},
    {DisplayState::kUnhealthy, "unhealthy", "It has a fault, or shows the signs of one."},
    {DisplayState::kHung, "hung", "A call to it has not come back."},
    {DisplayState::kLost, "lost", "The driver says that it cannot reach it."},
    {DisplayState::kMissing, "missing", "The driver does not list it."},
    {DisplayState::kNoDriver, "no_driver", "The driver has failed, so it cannot be read."},
};
static_assert(IsComplete(kDisplayStates));

constexpr const Term<DisplayState>& TermOf(DisplayState state) {
  return kDisplayStates[static_cast<size_t>(state)];
}
constexpr bool IsSick(DisplayState state) { return state >= DisplayState::kDrained; }

// The values of gputally_gpu_state, a coarser view than DisplayState.
inline constexpr std::string_view kMetricStates[] = {"free", "held_idle", "working", "stalled",
                                                     "unfit"};

struct Assessment {
  DisplayState display = DisplayState::kUnknown;
  std::string_view metric_state;  // Empty if it cannot be told, as in a pause.
  // How long it has been held and idle without a break. Nothing if that is not measured.
  std::optional<double> held_idle_seconds;
};

Assessment Assess(const Node& node, const Gpu& gpu);

// Whether the driver is down, and not for a start, a pause or sleep, on a machine that has GPUs.
bool DriverHasFailed(const Node& node);

// Something that is wrong with a GPU.
struct Trouble {
  std::string title;        // Such as "xid 48" or "hung".
  std::string explanation;  // Whole sentences, as is the remedy.
  std::string remedy;
  WallTime since;
  std::vector<Owner> owners;  // Those who were on the GPU then.
};

// `now` is the wall clock at Node::now.
std::vector<Trouble> TroublesOf(const Node& node, const Gpu& gpu, WallTime now);

// Those who are on the GPU, with the most memory first. They point into the node.
std::vector<const Ledger::Accounts::value_type*> OwnersOn(const Node& node, const Gpu& gpu);

// The memory of an owner who has been idle for a while, if that is much and another keeps the GPU
// busy, so that the GPU's own figures hide the waste. Otherwise 0, or nothing if it is not known.
std::optional<double> IdleMemoryOf(const Node& node, const Gpu& gpu,
                                   const Ledger::Account& account);

// What holds its clock down now, such as "heat"; empty if nothing does.
std::vector<std::string> SlowedBy(const Gpu& gpu);

// Why there is no budget for host memory; empty if there is one.
std::string WhyNoBudget(const Host& host);

}  // namespace gputally
