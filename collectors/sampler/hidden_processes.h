#pragma once

#include <optional>

#include "model/inventory/reading.h"
#include "model/time.h"

namespace gputally {

// Tells when one GPU's empty process list is not to be believed. The driver leaves out the
// processes that the caller's PID namespace cannot see, and reports no error. Not thread-safe.
class HiddenProcesses {
 public:
  // `own_pid_namespace`: gputally is known to be outside the host's PID namespace.
  explicit HiddenProcesses(bool own_pid_namespace) : own_pid_namespace_(own_pid_namespace) {}

  // Call whenever the list has a process.
  void NoteProcess();
  // Call with each report's readings while the list is empty.
  void NoteEmptyList(const Readings& readings, Time now);

  // The GPU's processes are unknown.
  bool suspected() const { return suspected_; }
  // That has lasted too long to be the trace of a process that has just left.
  bool confirmed() const { return confirmed_; }

 private:
  void Reset();

  bool own_pid_namespace_;
  bool has_seen_process_ = false;
  bool has_looked_free_ = false;
  std::optional<Time> taken_since_;
  std::optional<Time> working_since_;
  bool suspected_ = false;
  bool confirmed_ = false;
};

}  // namespace gputally
