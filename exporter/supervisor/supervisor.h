#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "loop/event_loop.h"
#include "model/node.h"
#include "supervisor/driver_supervisor.h"
#include "supervisor/probe_keeper.h"
#include "supervisor/source_runner.h"

namespace gputally {

// Keeps the node current from every source while the loop runs. The loop must not run after this is
// destroyed.
class Supervisor {
 public:
  // `on_review` gets the events of each review, if any. `on_change` follows each change of the
  // node.
  Supervisor(EventLoop& loop, Node& node, const Settings& settings,
             std::function<void(std::vector<Event>)> on_review, std::function<void()> on_change);

  Node& node() { return node_; }

  // Draws the conclusions from a change to the devices.
  void Review() { on_review_(node_.Review(loop_.moment())); }
  // Call when another part, such as the store, has changed the node.
  void OnChange();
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

  // Runs the loop until each GPU has reported once more, so that a stop loses no usage.
  void AwaitLastReports(Time deadline) { driver_.AwaitLastReports(deadline); }
  // Tells the children to end; has_children says when they have.
  void Stop();

 private:
  EventLoop& loop_;
  Node& node_;
  std::function<void(std::vector<Event>)> on_review_;
  std::function<void()> on_change_;
  nvml::Options options_;
  bool awaits_store_;  // Until the source `state` has answered or failed once.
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
