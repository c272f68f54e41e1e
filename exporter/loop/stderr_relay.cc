#include "loop/stderr_relay.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include <system_error>
#include <utility>

#include "base/log.h"

namespace gputally {
namespace {

// Small, so that a talkative child leaves the loop time for the rest.
constexpr size_t kBytesPerTurn = 4096;
constexpr size_t kPipeBytes = 65536;
// More than the log keeps of a line, so that it marks the cut.
constexpr size_t kMaxLineBytes = 4096;

}  // namespace

StderrRelay::StderrRelay(EventLoop& loop, std::string child_name)
    : child_name_(std::move(child_name)) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  read_end_ = UniqueFd(ends[0]);
  write_end_ = UniqueFd(ends[1]);
  fcntl(read_end_.get(), F_SETFL, O_NONBLOCK);
  watch_.emplace(loop, read_end_.get(), EPOLLIN, [this](uint32_t) { Read(kBytesPerTurn); });
}

void StderrRelay::Finish() {
  Read(kPipeBytes);
  if (!line_.empty()) log::Relay(child_name_, std::exchange(line_, {}));
  watch_.reset();
}

void StderrRelay::Read(size_t max_bytes) {
  std::string bytes(max_bytes, '\0');
  const ssize_t length = read(read_end_.get(), bytes.data(), bytes.size());
  if (length == 0) watch_.reset();
  if (length <= 0) return;
  bytes.resize(length);
  for (const char byte : bytes) {
    if (byte != '\n') {
      if (line_.size() < kMaxLineBytes) line_ += byte;
    } else if (!line_.empty()) {
      log::Relay(child_name_, std::exchange(line_, {}));
    }
  }
}

}  // namespace gputally
