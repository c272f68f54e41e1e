#include "control/server.h"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>

#include "control/protocol.h"
#include "control/socket.h"

namespace gputally {
namespace {

constexpr size_t kMaxConnections = 2048;
constexpr size_t kMaxConnectionsOfAUser = 256;
// A client that does not read its replies gets no more until it does.
constexpr size_t kMaxUnreadBytes = 8192;

bool Send(int socket, std::string& output) {
  if (output.empty()) return true;
  const ssize_t sent = send(socket, output.data(), output.size(), MSG_NOSIGNAL);
  if (sent > 0) output.erase(0, sent);
  return sent >= 0 || errno == EAGAIN;
}

}  // namespace

ControlServer::ControlServer(EventLoop& loop, std::string path, OnRequest on_request,
                             OnHangUp on_hang_up)
    : loop_(loop),
      path_(std::move(path)),
      on_request_(std::move(on_request)),
      on_hang_up_(std::move(on_hang_up)),
      listener_(Listen(path_)),
      listener_watch_(loop, listener_.get(), EPOLLIN, [this](uint32_t) { Accept(); }),
      accept_again_(loop, [this] { listener_watch_.SetEvents(EPOLLIN); }) {}

ControlServer::~ControlServer() { unlink(path_.c_str()); }

void ControlServer::Reply(uint64_t connection, std::string_view line) {
  TellWhileWaiting(connection, line);
  const auto entry = connections_.find(connection);
  if (entry != connections_.end()) entry->second.waiting = false;
}

void ControlServer::TellWhileWaiting(uint64_t connection, std::string_view line) {
  const auto entry = connections_.find(connection);
  if (entry == connections_.end()) return;
  entry->second.output.append(line).append("\n");
  entry->second.watch->SetEvents(EPOLLOUT);
}

void ControlServer::Accept() {
  UniqueFd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    // Out of descriptors, the listener stays readable and the loop would spin.
    if (errno != EAGAIN) listener_watch_.SetEvents(0);
    accept_again_.After(std::chrono::milliseconds(100));
    return;
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  const Caller caller{next_id_++, peer.pid, peer.uid};
  if (!HasRoomFor(caller)) {
    std::string refusal =
        fmt::format("error too many connections: the limit is {} a user, {} in all\n",
                    kMaxConnectionsOfAUser, kMaxConnections);
    Send(socket.get(), refusal);
    return;
  }
  Connection& connection = connections_[caller.connection];
  connection.caller = caller;
  connection.socket = std::move(socket);
  connection.watch.emplace(loop_, connection.socket.get(), EPOLLIN,
                           [this, &connection](uint32_t events) { Serve(connection, events); });
}

bool ControlServer::HasRoomFor(const Caller& caller) const {
  const size_t own = std::ranges::count_if(
      connections_, [&](const auto& entry) { return entry.second.caller.uid == caller.uid; });
  return own < kMaxConnectionsOfAUser &&
         (connections_.size() < kMaxConnections || caller.IsOperator());
}

// Each turn does a bounded amount of work, so that other clients and the page get theirs.
void ControlServer::Serve(Connection& connection, uint32_t events) {
  if ((events & EPOLLIN) != 0) {
    char buffer[4096];
    const ssize_t length = recv(connection.socket.get(), buffer, sizeof buffer, 0);
    if (length > 0) connection.input.append(buffer, length);
    connection.ended = length == 0 || (length < 0 && errno != EAGAIN);
  }
  Answer(connection);
  // A client may send its reports and leave without reading; they count all the same.
  if (!Send(connection.socket.get(), connection.output)) connection.output.clear();

  const bool has_request = !connection.waiting && connection.input.find('\n') != std::string::npos;
  const bool has_work = has_request || !connection.output.empty();
  const bool gone = (events & (EPOLLHUP | EPOLLERR)) != 0;
  if (connection.waiting ? gone : connection.ended && !has_work) return Close(connection);
  connection.watch->SetEvents(has_work ? EPOLLOUT : connection.waiting ? uint32_t{0} : EPOLLIN);
}

void ControlServer::Answer(Connection& connection) {
  std::string_view input = connection.input;
  while (!input.empty() && !connection.waiting && connection.output.size() < kMaxUnreadBytes) {
    const size_t end = input.find('\n');
    const bool whole = end != std::string_view::npos;
    const std::string_view line = input.substr(0, end);
    const bool oversized = line.size() > kMaxRequestBytes;
    if (!whole && !oversized && !connection.skipping && !connection.ended) break;
    input.remove_prefix(whole ? end + 1 : input.size());

    if (std::exchange(connection.skipping, !whole)) continue;
    if (oversized) {
      connection.output += fmt::format("error the line is over {} bytes\n", kMaxRequestBytes);
    } else if (!whole) {
      connection.output += "error the line was cut off before its newline\n";
    } else if (const std::optional<std::string> reply = on_request_(connection.caller, line)) {
      connection.output.append(*reply).append("\n");
    } else {
      connection.waiting = true;
    }
  }
  connection.input.erase(0, connection.input.size() - input.size());
}

void ControlServer::Close(Connection& connection) {
  const uint64_t id = connection.caller.connection;
  const bool was_waiting = connection.waiting;
  connections_.erase(id);
  if (was_waiting) on_hang_up_(id);
}

}  // namespace gputally
