#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/unique_fd.h"
#include "control/limits.h"
#include "control/socket.h"
#include "loop/event_loop.h"

namespace gputally {

struct Caller {
  uint64_t connection = 0;  // Counted from 1.
  int pid = 0;              // 0 if it is in a PID namespace that cannot be seen from here.
  uint32_t uid = 0;

  // Root, or the daemon's own user.
  bool IsOperator() const { return uid == 0 || uid == geteuid(); }
};

// Carries lines to and from the clients of the control socket. No client can make it wait, or take
// more than its share of connections and memory.
class ControlServer {
 public:
  // Returns the reply; or nothing, and then that connection waits for a call of Reply.
  using OnRequest = std::function<std::optional<std::string>(const Caller&, std::string_view)>;
  using OnHangUp = std::function<void(uint64_t connection)>;

  // Listens on `path`, and makes the socket anew if it disappears. Throws std::system_error.
  ControlServer(EventLoop& loop, std::string path, OnRequest on_request, OnHangUp on_hang_up);

  // Neither calls back, and both ignore a connection that has gone.
  void Reply(uint64_t connection, std::string_view line);
  void TellWhileWaiting(uint64_t connection, std::string_view line);

  const std::string& path() const { return listener_.path(); }
  // While it is false, the files beside the socket may be another daemon's.
  bool OwnsPath() const { return listener_.OwnsPath(); }
  // Sets what is called after the socket, and perhaps its directory, has been made anew.
  void OnRebound(std::function<void()> callback) { on_rebound_ = std::move(callback); }

 private:
  struct Connection {
    Caller caller;
    UniqueFd socket;
    std::optional<EventLoop::Watch> watch;
    std::string input;
    std::string output;
    bool spare = false;     // An operator's, past the limits.
    bool waiting = false;   // For a Reply.
    bool skipping = false;  // The rest of an oversized line.
    bool ended = false;     // It will send no more.
  };

  enum class Room { kNone, kSpare, kOrdinary };

  void WatchListener();
  void CheckPath();
  void Accept();
  Room RoomFor(const Caller& caller) const;
  void Serve(Connection& connection, uint32_t events);
  void Answer(Connection& connection);
  std::optional<std::string> Handle(const Connection& connection, std::string_view line);
  void Close(Connection& connection);

  EventLoop& loop_;
  OnRequest on_request_;
  OnHangUp on_hang_up_;
  std::function<void()> on_rebound_;
  Listener listener_;
  std::optional<EventLoop::Watch> listener_watch_;
  EventLoop::Timer accept_again_;
  EventLoop::Timer path_check_;
  std::string rebind_failure_;  // The last one logged.
  uint64_t next_id_ = 1;
  std::map<uint64_t, Connection> connections_;
};

}  // namespace gputally
