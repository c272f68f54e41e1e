#pragma once

#include <optional>
#include <string>

#include "model/health/graces.h"
#include "model/health/reason.h"
#include "model/inventory/tally.h"

namespace gputally {

// The one recovery action that is about other nodes, and says nothing of this GPU.
inline constexpr double kRecoverImexDomain = 5;

// What one report tells of a GPU's health, beside its readings.
struct Observation {
  EnumArray<Reading, bool> unreliable;  // Its call failed, or its fall is not yet confirmed.
  std::optional<int> links_up;          // Nothing if the state of a link is not known.
  bool peers_are_away = false;  // A GPU at the other end of a link may have switched it off.
  bool loaded = false;          // It was busy for most of the interval.
  // Whether it is known if the energy counter has started again since the GPU was last away.
  bool counter_is_settled = false;
  // The counter, if this report confirms that it did start again.
  std::optional<double> joules_since_restart;
};

// What a GPU's readings say about one reason.
struct Finding {
  std::optional<bool> present;  // Nothing if the readings do not tell.
  Duration Graces::* grace = nullptr;
  std::string detail;
};

// Finds the problems that a GPU's own readings show. Not thread-safe.
class Symptoms {
 public:
  static bool Covers(Reason reason);

  // Call after each report in which the GPU answered.
  void Update(const Tally& tally, const Observation& seen);
  // The GPU has stopped answering, so its readings tell nothing.
  void Interrupt();
  // From now on, fewer NVLinks up than this are a problem.
  void ExpectLinks(int count) { most_links_ = count; }

  const Finding& operator[](Reason reason) const { return findings_[reason]; }
  std::optional<int> links_up() const { return links_up_; }
  int most_links() const { return most_links_; }

 private:
  Finding FindRecoveryAction(const Tally& tally, const Observation& seen);
  Finding FindFabric(const Tally& tally);
  Finding FindLostLinks(const Tally& tally, const Observation& seen);

  EnumArray<Reason, Finding> findings_;
  std::optional<int> links_up_;
  int most_links_ = 0;
  bool links_have_come_up_ = false;  // All of them, since the GPU was last down.
  bool has_recovery_field_ = false;
  bool has_fabric_health_ = false;
};

}  // namespace gputally
