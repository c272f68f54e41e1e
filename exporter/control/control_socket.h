#pragma once

#include <functional>
#include <optional>
#include <string>

#include "control/service.h"

namespace gputally {

// Keeps the daemon's control socket open. If it cannot be made at the start, it is tried again
// every second. It reports as the source `control_socket`, unless control.socket is empty.
class ControlSocket {
 public:
  ControlSocket(EventLoop& loop, Supervisor& supervisor, StoreClient& store, Settings settings,
                Publishers publishers);

  // As those of ControlService. They do nothing while there is no socket.
  void OnCollected();
  void ShutDown();

 private:
  // Returns why it cannot, or nothing.
  std::string Open();
  void OpenOrRetry();
  // Returns whether the failure is a new one.
  bool Record(const std::string& failure);

  EventLoop& loop_;
  Supervisor& supervisor_;
  StoreClient& store_;
  Settings settings_;
  Publishers publishers_;
  std::optional<ControlService> service_;
  EventLoop::Timer retry_;
};

}  // namespace gputally
