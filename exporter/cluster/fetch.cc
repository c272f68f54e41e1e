#include "cluster/fetch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <stdexcept>

#include "base/file.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "loop/child_process.h"

namespace gputally {
namespace {

constexpr Duration kProgressAfter = std::chrono::seconds(1);
constexpr int kProgressMilliseconds = 200;
constexpr size_t kMaxJsonDepth = 16;
constexpr int kMaxJsonKeys = 200;  // Of one object. Each is looked for among those before it.

// The running gputally-fetch, which is ended with this object.
class Fetcher {
 public:
  explicit Fetcher(const std::string& job) : path_(BesideThisBinary("gputally-fetch")) {
    // Credentials must not show in its arguments.
    const UniqueFd input(memfd_create("requests", MFD_CLOEXEC));
    std::array<int, 2> ends{};
    if (!input || !WriteAll(input.get(), job) || lseek(input.get(), 0, SEEK_SET) != 0 ||
        pipe2(ends.data(), O_CLOEXEC) != 0)
      Fail(errno);
    output_ = UniqueFd(ends[0]);
    const UniqueFd write_end(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, write_end.get(), STDOUT_FILENO);
    const std::array<char*, 2> arguments = {path_.data(), nullptr};
    const int error =
        posix_spawn(&pid_, path_.c_str(), &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) Fail(error);
  }
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  // Waits a moment for more of its output.
  void ReadInto(std::string& text) {
    pollfd entry{.fd = output_.get(), .events = POLLIN};
    if (poll(&entry, 1, kProgressMilliseconds) <= 0) return;
    std::array<char, 65536> buffer;
    const ssize_t length = read(output_.get(), buffer.data(), buffer.size());
    if (length <= 0) throw std::runtime_error(path_ + " has ended early");
    text.append(buffer.data(), length);
  }

 private:
  [[noreturn]] void Fail(int error) const {
    throw std::runtime_error(fmt::format("cannot run {}: {}", path_, ErrorText(error)));
  }

  std::string path_;
  UniqueFd output_;
  pid_t pid_ = 0;
};

class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (was_shown_) WriteAll(STDERR_FILENO, "\r\x1b[K");
  }

  void Show(size_t ended, size_t all, std::string_view what) {
    if (Clock::now() < next_ || isatty(STDERR_FILENO) == 0) return;
    next_ = Clock::now() + std::chrono::milliseconds(kProgressMilliseconds);
    was_shown_ = WriteAll(STDERR_FILENO,
                          fmt::format("\rWaiting for {} of {} {}\x1b[K", all - ended, all, what));
  }

 private:
  Time next_ = Clock::now() + kProgressAfter;
  bool was_shown_ = false;
};

void RequireModestJson(std::string_view text) {
  std::vector<int> keys;  // Of each object or array that is open.
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    in_string ^= c == '"';
    if (in_string) continue;
    if (c == '{' || c == '[') keys.push_back(0);
    if (keys.empty()) continue;
    if (c == ':') ++keys.back();
    if (keys.size() > kMaxJsonDepth || keys.back() > kMaxJsonKeys)
      throw std::runtime_error("it is nested too deeply, or has too many keys");
    if (c == '}' || c == ']') keys.pop_back();
  }
}

}  // namespace

JsonKeys::Json Fetched::Json() const {
  RequireModestJson(body);
  return JsonKeys::Json::parse(body);
}

void FetchAll(const std::vector<Fetch>& requests, const Credentials& credentials, Duration timeout,
              std::string_view what, const std::function<void(size_t, const Fetched&)>& take) {
  std::string job;
  const auto add = [&](std::string_view key, std::string_view value) {
    job.append(key).append(1, '\0').append(value).append(1, '\0');
  };
  add("timeout_ms", std::to_string(std::chrono::ceil<std::chrono::milliseconds>(timeout).count()));
  for (const auto& [key, value] : credentials) add(key, value);
  for (const Fetch& request : requests) {
    add("url", request.url);
    if (!request.form.empty()) add("form", request.form);
  }

  Fetcher fetcher(job);
  ProgressLine progress;
  std::string text;
  for (size_t ended = 0; ended < requests.size();) {
    const size_t head = text.find('\n');
    const std::vector<std::string_view> words =
        Split(std::string_view(text).substr(0, head == std::string::npos ? 0 : head), " ");
    const auto number = [&](size_t i) { return ParseNumber<size_t>(words.at(i)).value(); };
    if (words.empty() || text.size() < head + 1 + number(2)) {
      progress.Show(ended, requests.size(), what);
      fetcher.ReadInto(text);
      continue;
    }
    take(number(0), {static_cast<int>(number(1)), text.substr(head + 1, number(2))});
    text.erase(0, head + 1 + number(2));
    ++ended;
  }
}

}  // namespace gputally
