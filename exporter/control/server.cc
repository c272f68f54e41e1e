#include "control/server.h"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <system_error>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/text.h"
#include "control/protocol.h"

namespace gputally {
namespace {

constexpr Duration kPathCheckPeriod = std::chrono::seconds(5);
// A client that does not read its replies gets no more until it does.
constexpr size_t kMaxUnreadBytes = 8192;
// For all clients together. Beyond it, those that have been slowest to read are dropped.
constexpr size_t kMaxUnreadBytesInAll = 32U << 20U;
// How long the loop may spend on accepting, or on answering, before it attends to other things.
constexpr Duration kTimeSlice = std::chrono::milliseconds(5);
// Their descriptors come from those that ControlLimitsFor sets aside.
constexpr size_t kMaxCheckOnly = 8;
constexpr Duration kCheckOnlyTimeout = std::chrono::seconds(1);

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

// Checks that are sent ahead take their turn like other requests.
bool IsOneCheck(std::string_view input) {
  const std::vector<std::string_view> words = Split(input, " \t\r\n");
  return !words.empty() && words.front() == "check" && input.find('\n') == input.size() - 1;
}

}  // namespace

// Also true for a line that is too long or was cut off, since that gets an answer too.
bool ControlServer::Connection::HasRequest() const {
  return !waiting && !input.empty() &&
         (ended || skipping || input.size() > kMaxRequestBytes ||
          input.find('\n') != std::string::npos);
}

void ControlServer::Connection::Write(std::string_view line) {
  output.reserve(output.size() + line.size() + 1);
  output.append(line).append("\n");
}

void ControlServer::Connection::Send() {
  if (output.empty()) return;
  const ssize_t length = send(socket.get(), output.data() + sent, unsent(), MSG_NOSIGNAL);
  if (length > 0) sent += length;
  // A client may send its reports and leave without reading; they count all the same.
  if (length < 0 && errno != EAGAIN) sent = output.size();
  // Unlike erasing, this frees the memory of a long reply.
  if (sent >= unsent()) output.substr(std::exchange(sent, 0)).swap(output);
}

ControlServer::ControlServer(EventLoop& loop, std::string path, OnRequest on_request,
                             OnHangUp on_hang_up)
    : loop_(loop),
      on_request_(std::move(on_request)),
      on_hang_up_(std::move(on_hang_up)),
      listener_(std::move(path)),
      accept_again_(loop, [this] { listener_watch_->SetEvents(EPOLLIN); }),
      path_check_(loop, [this] { CheckPath(); }),
      turns_(loop, [this] { GiveTurns(); }),
      turn_away_(loop, [this] {
        while (!check_only_.empty()) TurnAwayOldest();
      }) {
  WatchListener();
  path_check_.After(kPathCheckPeriod);
}

void ControlServer::WatchListener() {
  listener_watch_.emplace(loop_, listener_.fd(), EPOLLIN, [this](uint32_t) { AcceptSome(); });
}

void ControlServer::CheckPath() {
  path_check_.After(kPathCheckPeriod);
  if (listener_.OwnsPath()) {
    rebind_failure_.clear();
    return listener_.RememberDirectory();
  }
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
  Connection& receiver = entry->second;
  receiver.Write(line);
  // A reply does not wait behind other clients' requests.
  if (!std::exchange(receiver.queued, true)) queue_.push_front(connection);
  turns_.Within({});
}

void ControlServer::AcceptSome() {
  const Time deadline = loop_.now() + kTimeSlice;
  do {
    UniqueFd socket(accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      if (errno == EAGAIN) return;
      // Out of descriptors, the listener stays readable and the loop would spin.
      listener_watch_->SetEvents(0);
      return accept_again_.After(std::chrono::milliseconds(100));
    }
    Admit(std::move(socket));
  } while (loop_.now() < deadline);
}

void ControlServer::Admit(UniqueFd socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  const Caller caller{next_id_++, peer.pid, peer.uid};
  const Room room = RoomFor(caller);
  Connection& connection = connections_[caller.connection];
  connection.caller = caller;
  connection.room = room;
  connection.socket = std::move(socket);
  try {
    connection.watch.emplace(
        loop_, connection.socket.get(), EPOLLIN,
        [this, &connection](uint32_t events) { OnEvents(connection, events); });
  } catch (...) {
    connections_.erase(caller.connection);
    throw;
  }
  if (room == Room::kCheckOnly) {
    check_only_.push_back(caller.connection);
    turn_away_.After(kCheckOnlyTimeout);
  }
  OnEvents(connection, EPOLLIN);
  if (check_only_.size() > kMaxCheckOnly) TurnAwayOldest();
}

ControlServer::Room ControlServer::RoomFor(const Caller& caller) const {
  const ControlLimits limits = CurrentControlLimits();
  size_t own = 0;
  size_t own_waiting = 0;
  for (const auto& [id, connection] : connections_) {
    if (connection.caller.uid != caller.uid || connection.room == Room::kCheckOnly) continue;
    ++own;
    if (connection.waiting) ++own_waiting;
  }
  const size_t all = connections_.size() - check_only_.size();
  if (own < limits.connections_of_a_user && all < limits.connections) return Room::kOrdinary;
  // Neither other users nor an operator's own waiting jobs may lock that operator out.
  const bool spare = caller.IsOperator() && own - own_waiting < limits.connections_of_a_user &&
                     all < limits.connections + limits.spare_connections;
  return spare ? Room::kSpare : Room::kCheckOnly;
}

// Its request may have come since the loop last looked.
void ControlServer::TurnAwayOldest() {
  OnEvents(connections_.at(check_only_.front()), EPOLLIN | EPOLLHUP);
}

// Only `check` is answered here. Other requests wait for a turn, so that the loop gets round all
// connections quickly however much they ask.
void ControlServer::OnEvents(Connection& connection, uint32_t events) {
  // Even with no events asked for, epoll would report a hang-up again and again.
  if (connection.queued) return connection.watch->SetEvents(EPOLLONESHOT);
  if ((events & EPOLLIN) != 0) {
    char buffer[4096];
    const ssize_t length = recv(connection.socket.get(), buffer, sizeof buffer, 0);
    if (length > 0) connection.input.append(buffer, length);
    connection.ended = length == 0 || (length < 0 && errno != EAGAIN);
  }
  const bool gone = (events & (EPOLLHUP | EPOLLERR)) != 0;
  if (connection.waiting && gone) return Close(connection);
  const bool is_check = connection.input.size() < kMaxRequestBytes && IsOneCheck(connection.input);
  if (is_check) Answer(connection, Time::max());
  if (connection.room != Room::kCheckOnly) return SendAndWatch(connection);
  if (!is_check && !gone && !connection.ended && !connection.HasRequest()) return;
  if (!is_check) connection.Write(TooManyConnections());
  connection.Send();
  Close(connection);
}

void ControlServer::GiveTurns() {
  const Time deadline = loop_.now() + kTimeSlice;
  while (!queue_.empty() && loop_.now() < deadline) {
    const auto entry = connections_.find(queue_.front());
    queue_.pop_front();
    if (entry == connections_.end()) continue;
    Answer(entry->second, deadline);
    entry->second.queued = false;
    SendAndWatch(entry->second);
  }
  if (!queue_.empty()) turns_.Within({});
}

void ControlServer::SendAndWatch(Connection& connection) {
  connection.Send();
  if (connection.unsent() < kMaxUnreadBytes) connection.behind_since.reset();
  if (connection.unsent() >= kMaxUnreadBytes) {
    if (!connection.behind_since) connection.behind_since = loop_.now();
    DropSlowReaders(connection);
  } else if (connection.HasRequest()) {
    if (!std::exchange(connection.queued, true)) queue_.push_back(connection.caller.connection);
    return turns_.Within({});
  }
  if (connection.unsent() > 0) return connection.watch->SetEvents(EPOLLOUT);
  if (connection.ended && !connection.waiting) return Close(connection);
  connection.watch->SetEvents(connection.waiting ? uint32_t{0} : EPOLLIN);
}

void ControlServer::DropSlowReaders(const Connection& spared) {
  size_t bytes = 0;
  std::vector<Connection*> slow;
  for (auto& [id, connection] : connections_) {
    bytes += connection.output.size();
    if (connection.behind_since && &connection != &spared) slow.push_back(&connection);
  }
  if (bytes <= kMaxUnreadBytesInAll) return;
  std::ranges::sort(slow, {}, &Connection::behind_since);
  for (Connection* connection : slow) {
    bytes -= connection->output.size();
    Close(*connection);
    if (bytes <= kMaxUnreadBytesInAll) return;
  }
}

void ControlServer::Answer(Connection& connection, Time deadline) {
  std::string_view input = connection.input;
  while (!input.empty() && !connection.waiting && connection.unsent() < kMaxUnreadBytes) {
    const size_t end = input.find('\n');
    const bool whole = end != std::string_view::npos;
    const std::string_view line = input.substr(0, end);
    const bool oversized = line.size() > kMaxRequestBytes;
    if (!whole && !oversized && !connection.skipping && !connection.ended) break;
    input.remove_prefix(whole ? end + 1 : input.size());

    if (std::exchange(connection.skipping, !whole)) continue;
    if (oversized) {
      connection.Write(fmt::format("error the line is over {} bytes", kMaxRequestBytes));
    } else if (!whole) {
      connection.Write("error the line was cut off before its newline");
    } else {
      connection.waiting = true;  // First, since the handler may call Reply before it returns.
      if (const ControlReply reply = Handle(connection, line)) {
        connection.Write(*reply);
        connection.waiting = false;
      }
    }
    if (loop_.now() >= deadline) break;
  }
  connection.input.erase(0, connection.input.size() - input.size());
}

ControlReply ControlServer::Handle(const Connection& connection, std::string_view line) {
  if (connection.room == Room::kSpare && AsksToWait(line)) return TooManyConnections();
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
  if (connection.room == Room::kCheckOnly) std::erase(check_only_, id);
  connections_.erase(id);
  if (was_waiting) on_hang_up_(id);
}

}  // namespace gputally
