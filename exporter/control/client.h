#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "model/time.h"

namespace gputally {

// No daemon listens, or it went away before it replied.
class DaemonGone : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The daemon has said no, for this reason.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A blocking connection to the daemon. Its methods throw DaemonGone, UsageError for a word that
// would break the line, and Refusal.
class ControlClient {
 public:
  static constexpr Duration kReplyTimeout = std::chrono::seconds(45);

  struct Reply {
    bool is_final = true;  // False for "waiting".
    std::string text;      // After the first word.
  };

  explicit ControlClient(const std::string& configured_path);

  // Returns what follows "ok".
  std::string Ask(const std::vector<std::string>& words);

  void Send(const std::vector<std::string>& words);
  // Nothing if the deadline passes.
  std::optional<Reply> Receive(Time deadline);

 private:
  std::string path_;
  UniqueFd socket_;
  std::string input_;
};

}  // namespace gputally
