#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "config/settings.h"
#include "loop/backoff.h"
#include "model/node.h"
#include "supervisor/probe.h"

namespace gputally {

// Keeps the node's CUDA properties current, and finds out whether CUDA starts. The probe runs at
// the start; for a new GPU, a new driver or a change of MIG mode; after a failure or a pause; and
// otherwise seldom, since CUDA can break while NVML goes on answering.
class ProbeKeeper {
 public:
  ProbeKeeper(EventLoop& loop, Node& node, const Settings& settings,
              std::function<void()> on_change);

  // Call when a GPU has reported.
  void Consider(const Gpu& gpu);

  // Stops a probe that is running. The next Consider starts another, since a GPU may have been
  // reset.
  void Cancel();

  bool has_child() const { return probe_ && probe_->running(); }
  bool awaited() const { return awaited_; }

 private:
  void Start();
  void OnDone(const Probe::Result& result);
  std::string StampOf(const Gpu& gpu) const;

  EventLoop& loop_;
  Node& node_;
  std::string path_;
  std::function<void()> on_change_;
  std::optional<Probe> probe_;
  bool awaited_ = false;
  // By UUID, the circumstances in which each GPU was probed; empty if NVML had not yet told them.
  std::map<std::string, std::string> stamps_;
  std::optional<Time> retry_time_;
  std::optional<Time> recheck_time_;
  bool has_worked_ = false;
  bool may_sleep_;
  Duration interval_;
  Backoff retry_delay_;
  Backoff deadline_;
  std::string logged_failure_;
};

}  // namespace gputally
