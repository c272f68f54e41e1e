#pragma once

#include <optional>
#include <string>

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

// A node that can also suffer what only a simulation does quickly, and that runs Slurm's script.
class FullRig : public Rig {
 public:
  enum class Mishap { kUnreadable, kDamaged, kMissing, kOld, kCount };

  // Without it, the energy counter starts again whenever gputally lets go of the GPU.
  virtual void SetPersistence(int gpu, bool on) = 0;
  // The links between it and its neighbour go down.
  virtual void SetMig(int gpu, bool on) = 0;
  // In one read of the log: Xid 119 of this GPU, and then very many harmless ones of the next.
  virtual void Flood(int gpu) = 0;
  virtual void SwapBoard(int gpu) = 0;  // Only in a reboot.

  // Makes the copy of the record that Mishap::kOld puts back.
  virtual void Backup() = 0;
  virtual void Spoil(Mishap mishap) = 0;  // Only while gputally is stopped.
  virtual void MakeReadable() = 0;
  virtual void ClearAllFaults() = 0;

  // Returns the reason for which Slurm then has the node drained; empty if it is in service.
  virtual std::string RunScript() = 0;
};

// Fails the test on a fault that is missed, or on a false "unfit". With a FullRig, also if the
// script returns the node while a fault or a drain is active, or never returns it.
void RunOrdeal(Rig& rig, unsigned seed, int actions);

}  // namespace gputally
