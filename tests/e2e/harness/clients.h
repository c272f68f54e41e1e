#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "e2e/harness/daemon.h"
#include "support/require.h"

namespace gputally {

inline constexpr uid_t kAda = 61200;
inline constexpr uid_t kBob = 61201;

// A raw connection to a control socket. Reads give up after kPatience.
class Line {
 public:
  explicit Line(const std::string& path);

  int fd() const { return socket_.get(); }
  void Send(std::string_view bytes) const;
  // The next line without its newline; "closed" if none comes.
  std::string Read();
  std::string Ask(const std::string& request);

 private:
  UniqueFd socket_;
  std::string input_;
};

// `gputally run` of a job that prints its GPUs and then stays until it is ended.
class HeldJob : public Process {
 public:
  explicit HeldJob(const Daemon& daemon, std::vector<std::string> options = {},
                   std::optional<uid_t> uid = {});

  bool started() const { return out().ends_with('\n'); }
  // Waits until it has started, and returns its CUDA_VISIBLE_DEVICES; or what it said instead.
  std::string Gpus();
  // Waits until it says that it waits.
  bool Waits();
};

// `gputally run` of a job that prints its GPUs and ends.
Outcome RunBriefly(const Daemon& daemon, std::vector<std::string> options = {},
                   const std::vector<std::string>& env = {});

Command As(uid_t uid, Command command);

// The labels of a scheduler series.
Where Device(const std::string& device, const std::string& pool = "default");

// `text` with the first `from` replaced. Throws std::out_of_range if there is none.
std::string Replaced(std::string text, std::string_view from, std::string_view to);

testing::Matcher<const Outcome&> Prints(const std::string& line);
// With that status, that on stderr, and nothing on stdout.
testing::Matcher<const Outcome&> Fails(int status, const std::string& message);

}  // namespace gputally
