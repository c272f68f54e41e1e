#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/vocabulary.h"

// What people are told about a GPU. The page and `gputally status` both take it from here, so that
// they agree.
namespace gputally {

enum class Standing {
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

inline constexpr Term<Standing> kStandings[] = {
    {Standing::kFree, "free", "gputally run --exclusive would be given it now."},
    {Standing::kInUse, "in_use", "Somebody has a process, a lease or an allocation on it."},
    {Standing::kHeldIdle, "held_idle", "Somebody holds it, and it has been idle for a minute."},
    {Standing::kStalled, "stalled", "A kernel runs, but computes nothing and moves no data."},
    {Standing::kAwaited, "awaited", "Nobody is on it, but it is kept for a job that waits."},
    {Standing::kMig, "mig",
     "It is split into MIG instances, which gputally run does not hand out."},
    {Standing::kProhibited, "prohibited", "Its compute mode admits no process."},
    {Standing::kUnknown, "unknown", "Its processes are not known, so it may be in use."},
    {Standing::kStarting, "starting", "gputally is waiting for its first answer."},
    {Standing::kPaused, "paused", "gputally has been paused, and does not read it."},
    {Standing::kAsleep, "asleep", "It is suspended, and collect.let_sleep leaves it so."},
    {Standing::kDrained, "drained", "An operator has taken it out of service."},
    {Standing::kUnhealthy, "unhealthy", "It has a fault, or shows the signs of one."},
    {Standing::kHung, "hung", "A call to it has not come back.",
     "Read dmesg. If it stays so, end its jobs and reset it, or reboot."},
    {Standing::kLost, "lost", "The driver says that it cannot reach it.",
     "Read dmesg. A GPU that fell off the bus needs a reboot."},
    {Standing::kMissing, "missing", "The driver does not list it."},
    {Standing::kNoDriver, "no_driver", "The driver has failed, so it cannot be read.",
     "See the driver's status above."},
};
static_assert(IsComplete(kStandings));

constexpr const Term<Standing>& TermOf(Standing standing) {
  return kStandings[static_cast<size_t>(standing)];
}
constexpr bool IsSick(Standing standing) { return standing >= Standing::kDrained; }

Standing StandingOf(const Node& node, const Gpu& gpu);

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

// Why there is no budget for host memory; empty if there is one.
std::string WhyNoBudget(const Host& host);

}  // namespace gputally
