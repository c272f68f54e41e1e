#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/accounting/owner.h"
#include "model/time.h"

// What really happens on a made-up node, and what each payer therefore owes. It uses none of
// gputally's accounting. All times are since the story's start.
namespace gputally::month {

// What a scheduler can give to a job. GPU 2 is given in shards, and GPU 3 has two MIG instances.
struct Place {
  int gpu = 0;
  int instance = kWholeGpu;
};
inline constexpr Place kPlaces[] = {{0}, {1}, {2}, {3, 1}, {3, 2}};
inline constexpr int kGpus = 4;
inline constexpr int kShardedPlace = 2;
inline constexpr int kShards = 3;
// The most jobs that can hold a place at once.
inline constexpr int kMostHolders = std::ssize(kPlaces) + kShards - 1;

struct Span {
  Duration from{0};
  Duration to{0};

  bool Has(Duration time) const { return from <= time && time < to; }
};

struct Process {
  int pid = 0;
  Owner owner;  // As its cgroup and its uid tell.
  Span life;
};

// One run of a Slurm job, or one pod.
struct Run {
  Owner owner;              // As its scheduler tells.
  std::vector<int> places;  // Positions in kPlaces.
  Span held;
  std::vector<Process> processes;  // On each of its places.
  Duration answer_delay{0};        // Until Slurm's controller first answers about it.
  Duration cgroup_gone{0};         // Later than its end, if it leaves its cgroup behind.
  bool stuck = false;              // A process stays in that cgroup.
};

struct Mishap {
  enum class Kind {
    kStop,
    kKill,
    kPause,
    kPauseThenStop,
    kControllerDown,
    kClockJump,     // While gputally runs.
    kClockAtStart,  // During a short stop.
    kReboot,
    kClockAtBoot,
    kRestore,  // A backup is made at its start, and put back at its end.
    kBadPage,
  };

  Kind kind = Kind::kStop;
  Span span;
  Duration clock_error{0};  // By how much the wall clock is ahead meanwhile.
  uint64_t chance = 0;      // Picks the bad page.
};

// In the order of Mishap::Kind.
inline constexpr std::string_view kMishapNames[] = {
    "stop",           "kill",   "pause",         "pause_then_stop", "controller_down", "clock_jump",
    "clock_at_start", "reboot", "clock_at_boot", "restore",         "bad_page"};

// How long a short stop lasts, and how long the node is off for a reboot.
inline constexpr Duration kShortStop = std::chrono::minutes(1);
inline constexpr Duration kTimeOff = std::chrono::minutes(4);
// After a mishap, gputally may need this long to ask Slurm's controller again.
inline constexpr Duration kRecovery = std::chrono::minutes(10);

struct Plan {
  uint64_t seed = 1;
  Duration length{0};
  std::vector<Mishap::Kind> kinds;  // They take turns.
  Duration between_mishaps{0};      // On average.
  // No job ends during a mishap, so nothing keeps the bill from being complete.
  bool is_harmless = false;
};

struct Story {
  Duration length{0};
  std::vector<Mishap> mishaps;  // In order. They do not overlap.
  std::vector<Run> runs;        // In the order of their starts.
};

Story MakeStory(const Plan& plan);

// "account=physics" or "namespace=nlp"; "nobody" for an owner with neither.
std::string PayerOf(const Owner& owner);

// Each payer's held seconds. Jobs that share a GPU have equal parts of it.
std::map<std::string, double> TrueHeldSeconds(const Story& story);
// The same, but for this: a job that ends during a mishap may be unknown from the mishap's start
// on, and those with shards of the same GPU then seem to have its part.
std::map<std::string, double> MostHeldSeconds(const Story& story);
// The held seconds of the runs that began and ended while gputally was stopped, or in a pause that
// ended in a stop. Nothing can tell it that they existed.
double UnknowableSeconds(const Story& story);

}  // namespace gputally::month
