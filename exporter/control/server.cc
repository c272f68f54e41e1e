#include "control/server.h"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <system_error>

#include "base/log.h"
#include "base/text.h"
#include "control/protocol.h"

namespace gputally {
namespace {

constexpr Duration kPathCheckPeriod = std::chrono::seconds(5);
// A client that does not read its replies gets no more until it does.
constexpr size_t kMaxUnreadBytes = 8192;

bool Send(int socket, std::string& output) {
  if (output.empty()) return true;
  const ssize_t sent = send(socket, output.data(), output.size(), MSG_NOSIGNAL);
  if (sent > 0) output.erase(0, sent);
  return sent >= 0 || errno == EAGAIN;
}

std::string TooManyConnections() {
  const ControlLimits limits = CurrentControlLimits();
  const bool lowered = limits != ControlLimitsFor(kAmpleDescriptors);
  return fmt::format("error too many connections: the limit is {} a user, {} in all{}",
                     limits.connections_of_a_user, limits.connections,
                     lowered ? ", lowered by the daemon's limit on open files" : "");
}

// Such a request may keep its connection for days.
bool AsksToWait(std::string_view line) {
  const std::vector<std::string_view> words = Split(line, " \t\r");
  return std::ranges::count(words, "wait") > 0 && words.front() == "lease";
}

}  // namespace

ControlServer::ControlServer(EventLoop& loop, std::string path, OnRequest on_request,
                             OnHangUp on_hang_up)
    : loop_(loop),
      on_request_(std::move(on_request)),
      on_hang_up_(std::move(on_hang_up)),
      listener_(std::move(path)),
      accept_again_(loop, [this] { listener_watch_->SetEvents(EPOLLIN); }),
      path_check_(loop, [this] { CheckPath(); }) {
  WatchListener();
  path_check_.After(kPathCheckPeriod);
}

void ControlServer::WatchListener() {
  listener_watch_.emplace(loop_, listener_.fd(), EPOLLIN, [this](uint32_t) { Accept(); });
}

void ControlServer::CheckPath() {
  path_check_.After(kPathCheckPeriod);
  if (listener_.OwnsPath()) return listener_.RememberDirectory();
  UniqueFd old_socket;  // It stays open until its watch has been replaced.
  try {
    old_socket = listener_.Rebind();
  } catch (const std::system_error& error) {
    if (std::exchange(rebind_failure_, error.what()) == error.what()) return;
    log::Warning("the control socket is gone, and cannot be made anew yet: {}{}", error.what(),
                 error.code() == std::errc::address_in_use ? "; does another daemon run?" : "");
    return;
  }
  WatchListener();
  rebind_failure_.clear();
  log::Warning("the control socket {} was gone, and has been made anew", path());
  if (on_rebound_) on_rebound_();
}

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
  UniqueFd socket(accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    // Out of descriptors, the listener stays readable and the loop would spin.
    if (errno != EAGAIN) listener_watch_->SetEvents(0);
    accept_again_.After(std::chrono::milliseconds(100));
    return;
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  const Caller caller{next_id_++, peer.pid, peer.uid};
  const Room room = RoomFor(caller);
  if (room == Room::kNone) {
    std::string refusal = TooManyConnections() + "\n";
    Send(socket.get(), refusal);
    return;
  }
  Connection& connection = connections_[caller.connection];
  connection.caller = caller;
  connection.spare = room == Room::kSpare;
  connection.socket = std::move(socket);
  try {
    connection.watch.emplace(loop_, connection.socket.get(), EPOLLIN,
                             [this, &connection](uint32_t events) { Serve(connection, events); });
  } catch (...) {
    connections_.erase(caller.connection);
    throw;
  }
}

ControlServer::Room ControlServer::RoomFor(const Caller& caller) const {
  const ControlLimits limits = CurrentControlLimits();
  size_t own = 0;
  size_t own_waiting = 0;
  for (const auto& [id, connection] : connections_) {
    if (connection.caller.uid != caller.uid) continue;
    ++own;
    if (connection.waiting) ++own_waiting;
  }
  const size_t all = connections_.size();
  if (own < limits.connections_of_a_user && all < limits.connections) return Room::kOrdinary;
  // Neither other users nor an operator's own waiting jobs may lock that operator out.
  const bool spare = caller.IsOperator() && own - own_waiting < limits.connections_of_a_user &&
                     all < limits.connections + limits.spare_connections;
  return spare ? Room::kSpare : Room::kNone;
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
    } else if (const std::optional<std::string> reply = Handle(connection, line)) {
      connection.output.append(*reply).append("\n");
    } else {
      connection.waiting = true;
    }
  }
  connection.input.erase(0, connection.input.size() - input.size());
}

std::optional<std::string> ControlServer::Handle(const Connection& connection,
                                                 std::string_view line) {
  if (connection.spare && AsksToWait(line)) return TooManyConnections();
  try {
    return on_request_(connection.caller, line);
  } catch (const std::exception& error) {
    // If it escaped, the lines before this one would be carried out a second time.
    log::Error("internal error in a request: {}", error.what());
    return "error the request failed; the daemon's log says why";
  }
}

void ControlServer::Close(Connection& connection) {
  const uint64_t id = connection.caller.connection;
  const bool was_waiting = connection.waiting;
  connections_.erase(id);
  if (was_waiting) on_hang_up_(id);
}

}  // namespace gputally
