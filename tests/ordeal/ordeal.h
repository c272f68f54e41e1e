#pragma once

#include <optional>

namespace gputally {

// Drives eight GPUs through random faults, cures, pauses, restarts and reboots, and holds each
// verdict against a small model of the truth.
inline constexpr int kOrdealGpus = 8;

// What is wrong with a GPU for as long as it lasts.
struct Hardware {
  bool remap_pending = false;
  bool calls_fail = false;
  bool lost = false;
  bool unlisted = false;
  bool hot = false;  // Only ever for a moment.
};

// A node with gputally on it.
class Rig {
 public:
  enum class Absence { kPause, kStop, kKill, kChildCrash, kDriverReload, kReboot, kCount };

  enum class Answer { kFit, kUnfit, kCannotTell };

  virtual ~Rig() = default;

  virtual void Show(int gpu, const Hardware& hardware) = 0;
  virtual void RaiseXid(int gpu, int xid, bool by_nvml, bool by_log) = 0;
  // These two only while gputally is there, and the third only while it is not.
  virtual void Drain(int gpu) = 0;
  virtual void ClearFault(int gpu) = 0;
  virtual void Reset(int gpu) = 0;
  virtual void Leave(Absence absence) = 0;
  virtual void Return(Absence absence) = 0;

  // Lets about one interval pass.
  virtual void Wait() = 0;
  // Of the whole node if no GPU is given.
  virtual Answer Check(std::optional<int> gpu) = 0;
};

// Fails the test on a fault that is missed, or on a false "unfit".
void RunOrdeal(Rig& rig, unsigned seed, int actions);

}  // namespace gputally
