#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "config/settings.h"
#include "loop/event_loop.h"
#include "model/node.h"
#include "supervisor/counter_keeper.h"
#include "supervisor/driver_supervisor.h"
#include "supervisor/health_keeper.h"
#include "supervisor/probe_keeper.h"
#include "supervisor/source_runner.h"
#include "supervisor/usage_keeper.h"

namespace gputally {

// Owns the node, and keeps it current from every source while the loop runs. The loop must not run
// after this is destroyed.
class Supervisor {
 public:
  Supervisor(EventLoop& loop, const Settings& settings, std::function<void()> on_change);

  Node& node() { return node_; }

  HealthKeeper& keeper() { return keeper_; }
  UsageKeeper& usage() { return usage_; }
  CounterKeeper& counters() { return counters_; }
  // Draws the conclusions from a change to the devices, and takes their events.
  void Review();
  // The node, brought up to this moment.
  const Node& Snapshot();

  // Whether every source has answered or failed once, or has had its time. It stays true.
  bool ready() const { return ready_; }

  // Lets go of the driver, and takes it again after `duration`.
  void Pause(Duration duration);
  void Resume();
  bool paused() const { return node_.devices().driver().status == DriverStatus::kPaused; }

  // Whether a process of ours may have a device file open.
  bool has_children() const;

  // Runs the loop until the children have gone and all is stored, but for three seconds at most.
  void ShutDown();

 private:
  // Null if state.directory is empty.
  std::unique_ptr<Store> OpenStore(const Settings& settings);
  void OnChange();

  EventLoop& loop_;
  std::function<void()> on_change_;
  nvml::Options options_;
  Node node_;
  std::unique_ptr<Store> store_;
  HealthKeeper keeper_;
  UsageKeeper usage_;
  CounterKeeper counters_;
  bool store_heard_ = false;
  int arrivals_ = 0;
  bool ready_ = false;
  EventLoop::Timer ready_deadline_;
  EventLoop::Timer pause_end_;
  EventLoop::Timer driver_start_;
  std::optional<ProbeKeeper> probe_;
  DriverSupervisor driver_;
  SourceRunner sources_;
};

}  // namespace gputally
