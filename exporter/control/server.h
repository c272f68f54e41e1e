#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/unique_fd.h"
#include "control/limits.h"
#include "control/socket.h"
#include "loop/event_loop.h"
#include "model/audience.h"

namespace gputally {

struct Caller {
  uint64_t connection = 0;  // Counted from 1.
  int pid = 0;              // 0 if it is in a PID namespace that cannot be seen from here.
  uint32_t uid = 0;
  Audience audience = Audience::Strangers();  // ControlService widens it.

  // Root, or the daemon's own user.
  bool IsOperator() const { return uid == 0 || uid == geteuid(); }
};

// The reply to a request; or nothing, and then its connection waits for ControlServer::Reply.
using ControlReply = std::optional<std::string>;

// Carries lines to and from the clients of the control socket. No client can make it wait, or take
// more than its share of connections and memory. However many clients there are, `check` is let in
// and answered first.
class ControlServer {
 public:
  using OnRequest = std::function<ControlReply(const Caller&, std::string_view)>;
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
  // Why the socket is gone and cannot be made anew; else empty.
  const std::string& failure() const { return rebind_failure_; }

 private:
  enum class Room {
    kOrdinary,
    kSpare,      // An operator's, past the limits.
    kCheckOnly,  // Past all limits. It is closed after one request, and only `check` is answered.
  };

  struct Connection {
    Caller caller;
    Room room = Room::kOrdinary;
    UniqueFd socket;
    std::optional<EventLoop::Watch> watch;
    std::string input;
    std::string output;
    size_t sent = 0;                   // Of `output`.
    std::optional<Time> behind_since;  // While it has too much left to read.
    bool queued = false;               // For a turn.
    bool waiting = false;              // For a Reply.
    bool skipping = false;             // The rest of an oversized line.
    bool ended = false;                // It will send no more.

    size_t unsent() const { return output.size() - sent; }
    bool HasRequest() const;
    void Write(std::string_view line);
    void Send();
  };

  void WatchListener();
  void CheckPath();
  void AcceptSome();
  void Admit(UniqueFd socket);
  Room RoomFor(const Caller& caller) const;
  void TurnAwayOldest();
  void OnEvents(Connection& connection, uint32_t events);
  void GiveTurns();
  void Answer(Connection& connection, Time deadline);
  void SendAndWatch(Connection& connection);
  void DropSlowReaders(const Connection& spared);
  ControlReply Handle(const Connection& connection, std::string_view line);
  void Close(Connection& connection);

  EventLoop& loop_;
  OnRequest on_request_;
  OnHangUp on_hang_up_;
  std::function<void()> on_rebound_;
  Listener listener_;
  std::optional<EventLoop::Watch> listener_watch_;
  EventLoop::Timer accept_again_;
  EventLoop::Timer path_check_;
  std::string rebind_failure_;
  uint64_t next_id_ = 1;
  std::map<uint64_t, Connection> connections_;
  std::deque<uint64_t> queue_;       // Connections that wait for a turn.
  std::deque<uint64_t> check_only_;  // Oldest first.
  EventLoop::Timer turns_;
  EventLoop::Timer turn_away_;
};

}  // namespace gputally
