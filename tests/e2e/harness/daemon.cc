#include "e2e/harness/daemon.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <iostream>
#include <tuple>

#include "base/file.h"
#include "base/text.h"
#include "support/spelling.h"
#include "support/tested_build.h"

namespace gputally {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;
using testing::PrintToString;

std::string SocketOf(const FakeNode& node, const DaemonOptions& options) {
  const auto given = options.settings.find("control.socket");
  return given != options.settings.end() ? given->second : node.files() / "run/gputally.sock";
}

int PortInLog(const std::string& log) {
  const size_t start = log.find("listening on http");
  const size_t end = log.find('\n', start);
  if (end == std::string::npos) return 0;
  const size_t colon = log.find(':', log.find_first_of(".]", start));
  return static_cast<int>(std::strtol(log.c_str() + colon + 1, nullptr, 10));
}

// Whether the thread that writes the daemon's log has lines to write, and is free to write them.
bool LogThreadIsRunning(pid_t daemon) {
  const std::string tasks = fmt::format("/proc/{}/task", daemon);
  for (const std::string& task : ListDirectory(tasks).value_or(std::vector<std::string>())) {
    const std::string stat = ReadFile(fmt::format("{}/{}/stat", tasks, task)).value_or("");
    if (stat.starts_with(task + " (log) ")) return stat.starts_with(task + " (log) R");
  }
  return false;
}

}  // namespace

std::string Binary() { return InTestedBuild("bin/gputally", GPUTALLY_OWN_BINARY); }

bool BinaryIsSanitized() {
  const Outcome outcome = RunCommand(
      {.args = {Binary(), "--version"}, .env = {"ASAN_OPTIONS=help=1", "TSAN_OPTIONS=help=1"}});
  return outcome.err.find("Sanitizer") != std::string::npos;
}

Command GputallyOn(const FakeNode& node, const std::vector<std::string>& args,
                   const DaemonOptions& options) {
  const std::string run = node.files() / "run";
  mkdir(run.c_str(), 0755);
  if (options.uid && chown(run.c_str(), *options.uid, *options.uid) != 0) {
    throw std::runtime_error("cannot give away " + run);
  }
  std::map<std::string, std::string> settings = options.settings;
  settings.merge(node.Settings());
  settings.insert({{"config.file", node.files().Write("gputally.yaml", options.config)},
                   {"web.listen_address", "127.0.0.1:0"},
                   {"control.socket", SocketOf(node, options)},
                   {"collect.interval", "100ms"},
                   {"owners.settle", "0"}});
  Command command{.args = {Binary()}, .env = options.env, .uid = options.uid};
  if (options.log_pipe != nullptr) command.stderr_fd = options.log_pipe->write_end();
  command.args.insert(command.args.end(), args.begin(), args.end());
  for (const auto& [key, value] : settings) {
    if (!value.empty()) command.args.push_back(AsFlag(key, value));
  }
  return command;
}

Where::Where(const FakeGpu& gpu, LabelSet more) : labels(std::move(more)) {
  labels["uuid"] = gpu.uuid();
}

Daemon::Daemon(const FakeNode& node, const DaemonOptions& options)
    : socket_(SocketOf(node, options)),
      log_pipe_(options.log_pipe),
      process_(GputallyOn(node, {"serve"}, options)) {
  const auto started = [&] {
    port_ = PortInLog(log());
    return port_ != 0 && (!options.wait_until_ready || HttpGet(port_, "/-/ready").status == 200);
  };
  if (!gputally::Eventually([&] { return !process_.Running() || started(); }) ||
      !process_.Running()) {
    throw std::runtime_error("the daemon did not start:\n" + log());
  }
}

Daemon::~Daemon() {
  if (!stopped_) {
    EXPECT_TRUE(process_.Running()) << "the daemon ended before its test";
    EXPECT_EQ(Stop(), 0) << "the daemon's exit status";
  }
  EXPECT_EQ(LogLines("Sanitizer") + LogLines("runtime error:"), 0) << "a sanitizer has spoken";
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    std::cerr << "The daemon's log:\n" << log();
  }
}

std::string Daemon::log() const {
  std::ignore = gputally::Eventually([this] { return !LogThreadIsRunning(pid()); });
  return log_pipe_ != nullptr ? log_pipe_->text() : process_.err();
}

int Daemon::LogLines(std::string_view text) const {
  const std::string all = log();
  return static_cast<int>(std::ranges::count_if(Split(all, "\n"), [&](std::string_view line) {
    return line.find(text) != std::string_view::npos;
  }));
}

int Daemon::Stop(int signal) {
  stopped_ = true;
  process_.Signal(signal);
  return process_.Wait().value_or(-1);
}

Command Daemon::Client(std::vector<std::string> args) const {
  args.insert(args.begin() + 1, "--control.socket=" + socket_);
  args.insert(args.begin(), Binary());
  return {.args = std::move(args), .env = {"GPUTALLY_CONFIG_FILE=/dev/null"}};
}

Scrape Daemon::Page() const {
  const HttpReply reply = HttpGet(port_, "/metrics");
  if (reply.status != 200)
    throw std::runtime_error(fmt::format("/metrics answered {}: {}", reply.status, reply.body));
  return Scrape(reply.body);
}

AssertionResult Daemon::Eventually(std::string_view name, const Where& where,
                                   const testing::Matcher<double>& matcher) const {
  std::vector<ScrapedSeries> found;
  if (Eventually([&](const Scrape& page) {
        found = page.Find(name, where);
        return found.size() == 1 && matcher.Matches(found[0].value);
      })) {
    return AssertionSuccess();
  }
  return AssertionFailure() << "wanted one " << name << " that "
                            << testing::DescribeMatcher<double>(matcher)
                            << ", but the last scrape had " << PrintToString(found);
}

AssertionResult Daemon::EventuallyAbsent(std::string_view name, const Where& where) const {
  if (Eventually([&](const Scrape& page) { return !page.Has(name, where); }))
    return AssertionSuccess();
  return AssertionFailure() << "still served: " << PrintToString(Page().Find(name, where));
}

AssertionResult Daemon::Eventually(const std::function<bool(const Scrape&)>& condition) const {
  if (gputally::Eventually([&] { return condition(Page()); })) return AssertionSuccess();
  return AssertionFailure() << "no scrape met the condition";
}

AssertionResult Daemon::EventuallyLogs(std::string_view text) const {
  if (gputally::Eventually([&] { return LogLines(text) > 0; })) return AssertionSuccess();
  return AssertionFailure() << "the log never said: " << text;
}

AssertionResult Daemon::Grows(std::string_view name, const Where& where, double amount) const {
  return Eventually(name, where, testing::Ge(Value(name, where).value_or(0) + amount));
}

}  // namespace gputally
