#include "e2e/harness/blockable_pipe.h"

#include <fcntl.h>
#include <poll.h>

#include <string_view>
#include <system_error>

namespace gputally {

BlockablePipe::BlockablePipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  read_end_ = UniqueFd(ends[0]);
  write_end_ = UniqueFd(ends[1]);
  fcntl(read_end_.get(), F_SETFL, O_NONBLOCK);
  reader_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      Drain();
      poll(nullptr, 0, 20);
    }
  });
}

void BlockablePipe::Block() {
  const std::scoped_lock lock(mutex_);
  blocked_ = true;
  // Opened anew, so that O_NONBLOCK does not reach the child's end.
  const std::string path = "/proc/self/fd/" + std::to_string(write_end_.get());
  const UniqueFd filler(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  const std::string page(4096, '\n');
  for (const size_t size : {page.size(), size_t{1}}) {
    while (write(filler.get(), page.data(), size) > 0) {
    }
  }
  if (errno != EAGAIN) throw std::system_error(errno, std::generic_category(), "filling a pipe");
}

void BlockablePipe::Unblock() {
  const std::scoped_lock lock(mutex_);
  blocked_ = false;
}

std::string BlockablePipe::text() {
  Drain();
  const std::scoped_lock lock(mutex_);
  return text_;
}

void BlockablePipe::Drain() {
  const std::scoped_lock lock(mutex_);
  while (!blocked_) {
    char buffer[16384];
    const ssize_t length = read(read_end_.get(), buffer, sizeof buffer);
    if (length <= 0) return;
    for (const char byte : std::string_view(buffer, length)) {
      if (byte != '\n' || (!text_.empty() && text_.back() != '\n')) text_ += byte;
    }
  }
}

}  // namespace gputally
