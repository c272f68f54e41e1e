#pragma once

#include <gmock/gmock.h>

#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "e2e/harness/blockable_pipe.h"
#include "fake_nvml/fake_node.h"
#include "support/http_client.h"
#include "support/process.h"
#include "support/scrape.h"

namespace gputally {

// The path of the gputally under test.
std::string Binary();
// Whether it was built with AddressSanitizer or ThreadSanitizer.
bool BinaryIsSanitized();

struct DaemonOptions {
  // Flags, by their YAML keys. They replace the harness's own; an empty value removes one.
  std::map<std::string, std::string> settings;
  std::string config;  // The content of the configuration file.
  std::vector<std::string> env;
  std::optional<uid_t> uid;
  bool wait_until_ready = true;  // Else only until it listens.
  // Takes its stderr, so that the test can block the log. It must outlive the Daemon.
  BlockablePipe* log_pipe = nullptr;
};

// A call of gputally that sees only `node`, with the settings that Daemon gives it: port 0 on
// loopback, a control socket in the node's directory, collect.interval 100ms and owners.settle 0.
Command GputallyOn(const FakeNode& node, const std::vector<std::string>& args,
                   const DaemonOptions& options = {});

// Picks series by their labels: all, those of a GPU, or {{"label", "value"}, ...}.
struct Where {
  Where() = default;
  Where(std::initializer_list<LabelSet::value_type> given) : labels(given) {}
  Where(const FakeGpu& gpu, LabelSet more = {});       // NOLINT(google-explicit-constructor)
  operator const LabelSet&() const { return labels; }  // NOLINT(google-explicit-constructor)

  LabelSet labels;
};

// The real `gputally serve` on a FakeNode. Its end fails the test if the daemon does not exit with
// status 0 on SIGTERM or if a sanitizer has spoken, and prints the log of a test that failed.
// Daemons that follow each other on a node share the control socket's directory.
class Daemon {
 public:
  // Throws std::runtime_error, with the log, if it does not start.
  explicit Daemon(const FakeNode& node, const DaemonOptions& options = {});
  ~Daemon();

  int port() const { return port_; }
  pid_t pid() const { return process_.pid(); }
  const std::string& socket() const { return socket_; }
  // All that it has logged so far, unless the log is blocked.
  std::string log() const;
  // The number of log lines that contain `text`.
  int LogLines(std::string_view text) const;

  // Returns the exit status as Process::Wait does, or -1; judging it is then the test's job.
  int Stop(int signal = SIGTERM);

  // A client command for this daemon: Client({"run", "--", "true"}).
  Command Client(std::vector<std::string> args) const;
  Outcome Run(const std::vector<std::string>& args) const { return RunCommand(Client(args)); }

  // One scrape. Throws std::runtime_error unless it is a valid 200. Thread-safe, as are all below.
  Scrape Page() const;
  std::optional<double> Value(std::string_view name, const Where& where = {}) const {
    return Page().Value(name, where);
  }

  // Each scrapes until its condition holds. The first wants exactly one series to match `where`.
  testing::AssertionResult Eventually(std::string_view name, const Where& where,
                                      const testing::Matcher<double>& matcher) const;
  testing::AssertionResult EventuallyAbsent(std::string_view name, const Where& where = {}) const;
  testing::AssertionResult Eventually(const std::function<bool(const Scrape&)>& condition) const;
  testing::AssertionResult EventuallyLogs(std::string_view text) const;

  // Waits until a counter has grown by `amount`.
  testing::AssertionResult Grows(std::string_view name, const Where& where, double amount) const;
  // Waits until the GPU has been observed that much longer: the way to let time pass.
  testing::AssertionResult Observes(const FakeGpu& gpu, double seconds) const {
    return Grows("gputally_gpu_observed_seconds_total", gpu, seconds);
  }

 private:
  std::string socket_;
  BlockablePipe* log_pipe_;
  Process process_;
  int port_ = 0;
  bool stopped_ = false;
};

}  // namespace gputally
