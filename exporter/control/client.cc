#include "control/client.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "config/settings.h"
#include "control/socket.h"

namespace gputally {
namespace {

constexpr size_t kMaxReplyBytes = 256U << 20U;

}  // namespace

ControlClient::ControlClient(const std::string& configured_path) {
  std::vector<std::string> failures;
  for (const std::string& path : SocketPaths(configured_path)) {
    socket_ = Connect(path);
    path_ = path;
    if (socket_ && !failures.empty() && configured_path != kSystemSocket) {
      log::Warning("{}; asking the daemon at {}", failures.front(), path);
    }
    if (socket_) return;
    failures.push_back(path + ": " + ErrorText(errno));
  }
  if (failures.empty()) throw UsageError("control.socket is empty, so there is no daemon to ask");
  throw DaemonGone("cannot reach the daemon (" + Join(failures, ", ") +
                   "): is `gputally serve` running?");
}

std::string ControlClient::Ask(const std::vector<std::string>& words) {
  Send(words);
  const std::optional<Reply> reply = Receive(Clock::now() + kReplyTimeout);
  if (!reply) {
    throw std::runtime_error(fmt::format("the daemon at {} did not answer within {}", path_,
                                         FormatDuration(kReplyTimeout)));
  }
  return reply->text;
}

void ControlClient::Send(const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word.empty() || word.find_first_of(" \t\r\n") != std::string::npos) {
      throw UsageError("'" + Printable(word) + "' must be one word");
    }
  }
  // A daemon that has turned this client away has left its reason, which Receive finds.
  const std::string line = Join(words, " ") + '\n';
  send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
}

std::optional<ControlClient::Reply> ControlClient::Receive(Time deadline) {
  size_t end = input_.find('\n');
  while (end == std::string::npos) {
    const Time now = Clock::now();
    if (now >= deadline) return std::nullopt;
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
        std::min<Clock::duration>(deadline - now, std::chrono::hours(1)));
    pollfd entry{.fd = socket_.get(), .events = POLLIN};
    if (poll(&entry, 1, static_cast<int>(wait.count())) <= 0) continue;
    char buffer[65536];
    const ssize_t length = recv(socket_.get(), buffer, sizeof buffer, 0);
    if (length <= 0) throw DaemonGone("the daemon at " + path_ + " closed the connection");
    input_.append(buffer, length);
    if (input_.size() > kMaxReplyBytes) throw std::runtime_error("the daemon's reply is too long");
    end = input_.find('\n', input_.size() - length);
  }
  const std::string line = input_.substr(0, end);
  input_.erase(0, end + 1);
  const std::string word = line.substr(0, line.find(' '));
  const std::string text(Trim(std::string_view(line).substr(word.size())));
  if (word == "ok" || word == "waiting") return Reply{word == "ok", text};
  if (word == "error") throw Refusal(text);
  throw std::runtime_error("the daemon's reply makes no sense: " + line);
}

}  // namespace gputally
