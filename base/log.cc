#include "base/log.h"

#include <spdlog/pattern_formatter.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <system_error>

#include "base/file.h"
#include "base/line_writer.h"
#include "base/text.h"

namespace gputally::log {
namespace {

constexpr size_t kMaxMessageBytes = 2000;
constexpr size_t kMaxWaitingLines = 1024;
constexpr std::chrono::seconds kFlushTimeout(2);

struct Output {
  std::atomic<Level> threshold = Level::kInfo;
  std::atomic<bool> journal = false;
  std::atomic<LineWriter*> background = nullptr;
  std::mutex formatter_mutex;
  spdlog::pattern_formatter formatter{"%Y-%m-%dT%H:%M:%S.%e%z %l %v"};
};

// Never destroyed: a thread that was stuck in a read may log while the process exits.
Output& TheOutput() {
  static auto* const output = new Output;
  return *output;
}

struct Severity {
  spdlog::level::level_enum level;
  std::string_view journal_prefix;
};

// In the order of Level.
constexpr Severity kSeverities[] = {{spdlog::level::debug, "<7>"},
                                    {spdlog::level::info, "<6>"},
                                    {spdlog::level::warn, "<4>"},
                                    {spdlog::level::err, "<3>"}};

const Severity& SeverityOf(Level level) { return kSeverities[static_cast<int>(level)]; }

std::string FormatLine(Level level, std::string_view message) {
  Output& output = TheOutput();
  const std::string text = Printable(message, kMaxMessageBytes);
  if (output.journal) return fmt::format("{}{}\n", SeverityOf(level).journal_prefix, text);
  spdlog::memory_buf_t line;
  const std::scoped_lock lock(output.formatter_mutex);
  output.formatter.format(spdlog::details::log_msg("", SeverityOf(level).level, text), line);
  return {line.data(), line.size()};
}

std::string GapNotice(uint64_t count) {
  return FormatLine(Level::kWarning,
                    fmt::format("{} log line(s) were dropped: stderr did not take them", count));
}

void Emit(Level level, std::string_view message, bool minor) {
  const Output& output = TheOutput();
  if (level < output.threshold) return;
  std::string line = FormatLine(level, message);
  if (LineWriter* background = output.background) {
    background->Write(std::move(line), minor);
  } else {
    WriteAll(STDERR_FILENO, line);
  }
}

}  // namespace

void SetUp(Level threshold) {
  const char* stream = std::getenv(kJournalVariable);
  TheOutput().threshold = threshold;
  TheOutput().journal = stream != nullptr && *stream != '\0' && StreamId(STDERR_FILENO) == stream;
}

void Write(Level level, std::string_view message) { Emit(level, message, /*minor=*/false); }

InBackground::InBackground() {
  Output& output = TheOutput();
  if (output.background != nullptr) return;
  try {
    output.background = new LineWriter(STDERR_FILENO, kMaxWaitingLines, GapNotice);
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "cannot start a thread for the log");
  }
}

InBackground::~InBackground() { TheOutput().background.load()->Flush(kFlushTimeout); }

uint64_t DroppedLines() {
  const LineWriter* background = TheOutput().background;
  return background == nullptr ? 0 : background->dropped();
}

std::string StreamId(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 ? fmt::format("{}:{}", status.st_dev, status.st_ino) : "";
}

void Relay(std::string_view child, std::string_view line) {
  for (const Level level : {Level::kDebug, Level::kInfo, Level::kWarning, Level::kError}) {
    const std::string_view prefix = SeverityOf(level).journal_prefix;
    if (line.starts_with(prefix)) return Write(level, line.substr(prefix.size()));
  }
  Emit(Level::kWarning, fmt::format("{} printed: {}", child, line), /*minor=*/true);
}

}  // namespace gputally::log
