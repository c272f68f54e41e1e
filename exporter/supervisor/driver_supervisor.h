#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "loop/child_process.h"
#include "loop/event_loop.h"
#include "model/node.h"
#include "sources/nvml/options.h"
#include "supervisor/child_policy.h"
#include "supervisor/driver_log.h"

namespace gputally {

// Keeps one driver child running, never two, and applies its reports and its silences to the node.
class DriverSupervisor {
 public:
  // `on_change` is given the GPU that has just reported, if that is what changed.
  DriverSupervisor(EventLoop& loop, Node& node, nvml::Options options,
                   std::function<void(const Gpu*)> on_change);

  // Starts the first child. Later calls do nothing.
  void Begin();
  // Replaces the child, so that the library lists the GPUs anew.
  void Restart(const std::string& reason);
  // Stops the child, and starts none until Resume.
  void Pause(const std::string& reason);
  void Resume();

  // Has every GPU report now, and runs the loop until they have, or until the deadline.
  void AwaitLastReports(Time deadline);
  // Stops the child for good, and leaves the node as it is.
  void Stop();

  bool has_child() const { return child_.has_value(); }

  // Whether the driver has failed, or every GPU has been heard from.
  bool heard_from_all() const;

 private:
  void Start();
  std::string Instructions();
  void OnOutput(std::string_view bytes);
  void Handle(const DriverReport& report);
  void Handle(const GpuIdentity& identity);
  void Handle(const GpuReport& report);
  void Handle(const XidReport& report);
  void Handle(const SkippedGpu& gpu);
  void Handle(const CrashReport& crash);
  void Handle(const Notice& notice) { log_.Once(notice); }
  void RecordSource(Source source, int index, const std::optional<std::string>& failure);
  void OnExit(const std::string& failure);
  void CheckSilence();
  Time MarkSilentGpusDown(Time now);
  void Abandon(DriverStatus why, const std::string& detail);
  void SetStatus(const DriverReport& report);

  DriverStatus status() const { return node_.devices().driver().status; }

  EventLoop& loop_;
  Node& node_;
  nvml::Options options_;
  std::function<void(const Gpu*)> on_change_;
  DriverLog log_;

  std::optional<ChildProcess> child_;
  std::string partial_line_;
  std::set<int> heard_from_;    // Indexes.
  std::map<int, Time> unread_;  // By index: until when this child leaves a GPU alone.
  std::map<Source, std::map<int, std::string>> failures_;  // By index, of the sources on each GPU.
  std::optional<DriverReport> heartbeat_;
  bool begun_ = false;
  bool wanted_ = true;
  ChildPolicy policy_;
  Quarantine quarantine_;
  std::map<std::string, nvml::Handover> handovers_;  // By UUID.
  EventLoop::Timer restart_;
  EventLoop::Timer silence_;
};

}  // namespace gputally
