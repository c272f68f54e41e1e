#include "sources/kernel_log/kernel_log.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <utility>

#include "base/text.h"
#include "sources/kernel_log/kernel_record.h"

namespace gputally {
namespace {

// The most that a kernel puts in one record. It refuses a read into less than the record needs.
constexpr size_t kMaxRecordBytes = 8192;
constexpr size_t kHeadBytes = 256;
// A call stops at these, which no kernel's backlog reaches.
constexpr size_t kMaxEvents = 200'000;
constexpr off_t kMaxBacklogBytes = off_t{64} * 1024 * 1024;

constexpr std::chrono::milliseconds kFilePollPeriod{100};

bool IsKmsg(const struct stat& file) {
  return S_ISCHR(file.st_mode) && file.st_rdev == makedev(1, 11);
}

bool IsSameFile(const struct stat& a, const struct stat& b) {
  return (IsKmsg(a) && IsKmsg(b)) || (a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

bool IsOpenOn(int fd, const std::string& path) {
  struct stat opened = {};
  struct stat named = {};
  if (fstat(fd, &opened) != 0) return false;
  // The service's sandbox hides this path.
  if (path == "/dev/kmsg") return IsKmsg(opened);
  return stat(path.c_str(), &named) == 0 && IsSameFile(opened, named);
}

// How many bytes wait in a log that was just opened. /dev/kmsg does not tell.
off_t BacklogBytes(int fd, const struct stat& file) {
  if (IsKmsg(file)) return kMaxBacklogBytes;
  int waiting = 0;
  return S_ISFIFO(file.st_mode) && ioctl(fd, FIONREAD, &waiting) == 0 ? waiting : file.st_size;
}

int EnvironmentNumber(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? 0 : ParseNumber<int>(value).value_or(0);
}

}  // namespace

KernelLog::KernelLog(std::string path, UniqueFd inherited)
    : path_(std::move(path)), inherited_(std::move(inherited)) {}

std::vector<KernelEvent> KernelLog::Read(Time deadline) {
  if (!log_) Open();
  if (in_backlog_) return ReadBacklog(deadline);

  std::vector<KernelEvent> events;
  while (true) {
    RewindIfRewritten();
    const Progress progress = ReadOnce(events);
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (progress == Progress::kMore) {
      if (left.count() <= 0 || events.size() >= kMaxEvents) return events;
    } else if (events.empty() && WasReplaced()) {
      Open();
    } else if (!events.empty() || left.count() <= 0) {
      return events;
    } else {
      // A file at its end and a FIFO with no writer are always "ready", so then this only sleeps.
      pollfd readable = {progress == Progress::kAtEnd ? -1 : log_.get(), POLLIN, 0};
      const std::chrono::milliseconds longest =
          IsKmsg(file_) ? std::chrono::minutes(1) : kFilePollPeriod;
      poll(&readable, 1, static_cast<int>(std::min(left, longest).count()));
    }
  }
}

void KernelLog::Fail(int error_number) const {
  throw std::runtime_error(
      fmt::format("cannot read {}: {}; gputally will miss Xid 119, Xids on an idle GPU or while it "
                  "is stopped, and NVSwitch errors",
                  Printable(path_), ErrorText(error_number)));
}

void KernelLog::Open() {
  UniqueFd log = inherited_
                     ? std::move(inherited_)
                     : UniqueFd(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
  struct stat file = {};
  if (!log || fstat(log.get(), &file) != 0) Fail(errno);
  if (S_ISDIR(file.st_mode)) Fail(EISDIR);
  log_ = std::move(log);
  file_ = file;
  ForgetPlace();
}

void KernelLog::ForgetPlace() {
  offset_ = 0;
  head_.clear();
  line_.clear();
}

bool KernelLog::WasReplaced() const {
  struct stat named = {};
  return !IsKmsg(file_) && stat(path_.c_str(), &named) == 0 && !IsSameFile(file_, named);
}

void KernelLog::RewindIfRewritten() {
  struct stat now = {};
  if (!S_ISREG(file_.st_mode) || fstat(log_.get(), &now) != 0) return;
  // A file that was emptied may have grown past the old offset since.
  char head[kHeadBytes];
  const ssize_t size = pread(log_.get(), head, head_.size(), 0);
  if (size < 0) return;
  if (now.st_size >= offset_ && head_ == std::string_view(head, static_cast<size_t>(size))) return;
  lseek(log_.get(), 0, SEEK_SET);
  ForgetPlace();
}

std::vector<KernelEvent> KernelLog::ReadBacklog(Time deadline) {
  // What waits already is read even past the deadline; what a flood adds to it is not.
  const off_t backlog_end = BacklogBytes(log_.get(), file_);
  const off_t read_at_least = std::min(backlog_end, offset_ + kMaxBacklogBytes);
  std::vector<KernelEvent> events;
  bool more = true;
  while (more && events.size() < kMaxEvents &&
         (offset_ < read_at_least || Clock::now() < deadline)) {
    more = ReadOnce(events) == Progress::kMore;
  }
  for (KernelEvent& event : events) event.backlog = true;
  in_backlog_ = more && offset_ < backlog_end;
  return events;
}

KernelLog::Progress KernelLog::ReadOnce(std::vector<KernelEvent>& events) {
  char buffer[kMaxRecordBytes];
  const ssize_t size = read(log_.get(), buffer, sizeof buffer);
  if (size == 0) return Progress::kAtEnd;
  if (size > 0) {
    const std::string_view bytes(buffer, static_cast<size_t>(size));
    offset_ += size;
    head_ += bytes.substr(0, kHeadBytes - head_.size());
    TakeLines(bytes, events);
    // A record that the kernel cut short has no newline, and must not swallow the next one.
    if (IsKmsg(file_)) line_.clear();
    return Progress::kMore;
  }
  if (errno == EAGAIN) return Progress::kWouldBlock;
  if (errno == EINTR) return Progress::kMore;
  if (errno == EPIPE) {  // The next read gives the oldest record that is left.
    overrun_.Warning(Clock::now(),
                     "the kernel overwrote records before they were read; an Xid may be lost");
    return Progress::kMore;
  }
  if (events.empty()) Fail(errno);
  return Progress::kAtEnd;  // Hand these over first; the next call meets the error again.
}

void KernelLog::TakeLines(std::string_view bytes, std::vector<KernelEvent>& events) {
  while (true) {
    const size_t end = bytes.find('\n');
    // One byte more than a record can have marks the line as overlong.
    line_ += bytes.substr(0, std::min(end, kMaxRecordBytes + 1 - line_.size()));
    if (end == std::string_view::npos) return;
    bytes.remove_prefix(end + 1);
    if (line_.size() <= kMaxRecordBytes) {
      if (line_.ends_with('\r')) line_.pop_back();
      std::optional<KernelEvent> event = ParseKernelRecord(line_);
      // A relay such as `cat /dev/kmsg` can write the backlog only once we have opened the FIFO. It
      // starts with the boot's first records, which are not NVIDIA's.
      is_relayed_ = is_relayed_.value_or(S_ISFIFO(file_.st_mode) && !event);
      if (event) {
        event->backlog = *is_relayed_ && Time(event->position.since_boot) < created_;
        events.push_back(std::move(*event));
      }
    }
    line_.clear();
  }
}

UniqueFd InheritedKernelLog(const std::string& path) {
  constexpr int kFirstDescriptor = 3;
  if (EnvironmentNumber("LISTEN_PID") != getpid()) return {};
  const int count = EnvironmentNumber("LISTEN_FDS");
  UniqueFd log;
  for (int fd = kFirstDescriptor; fd - kFirstDescriptor < count; ++fd) {
    // No child is to inherit any of them, whether or not it is the log.
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) break;
    if (log || !IsOpenOn(fd, path)) continue;
    log = UniqueFd(fd);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    // systemd may hand over the open file that the service's previous run read to its end.
    lseek(fd, 0, SEEK_SET);
  }
  return log;
}

}  // namespace gputally
