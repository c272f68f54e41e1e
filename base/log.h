#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

// Logging to stderr, from any thread. Control characters in a message are escaped and its length
// is capped, so text from outside cannot forge a line or drive a terminal.
namespace gputally::log {

enum class Level { kDebug, kInfo, kWarning, kError };

// Under systemd, lines carry a journal priority instead of a time.
void SetUp(Level threshold);

// Waits for stderr, unless an InBackground has been made.
void Write(Level level, std::string_view message);

// From its construction on, a thread writes the log, and no caller waits for stderr. Lines that
// find the queue full are dropped, and the log says how many once it flows again.
class InBackground {
 public:
  // Throws std::system_error if the thread cannot be started.
  InBackground();
  InBackground(const InBackground&) = delete;
  InBackground& operator=(const InBackground&) = delete;
  // Gives the waiting lines two seconds to be written.
  ~InBackground();
};

uint64_t DroppedLines();

// A process whose stderr has the StreamId in this variable starts each line with a priority, such
// as "<4>". systemd sets it for its journal, and gputally for the children whose lines it relays.
inline constexpr char kJournalVariable[] = "JOURNAL_STREAM";
std::string StreamId(int fd);

// Logs a line of a child's stderr: at its priority if it has one, else as a warning.
void Relay(std::string_view child, std::string_view line);

template <typename... Args>
void Debug(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kDebug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Info(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Warning(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Error(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kError, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gputally::log
