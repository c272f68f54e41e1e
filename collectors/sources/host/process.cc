#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <ctime>

#include "base/file.h"
#include "base/proc_stat.h"
#include "base/text.h"
#include "sources/host/host.h"

namespace gputally {
namespace {

std::optional<double> ReadClock(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// From the clocks, since /proc/stat is dear on a machine with many cores and interrupts.
std::optional<double> StartTime() {
  const auto stat = ParseProcStat(ReadFile("/proc/self/stat").value_or(""));
  const auto now = ReadClock(CLOCK_REALTIME);
  const auto uptime = ReadClock(CLOCK_BOOTTIME);
  if (!stat || !now || !uptime) return std::nullopt;
  const double since_boot =
      static_cast<double>(stat->start_time) / static_cast<double>(sysconf(_SC_CLK_TCK));
  return std::round((*now - *uptime + since_boot) * 100) / 100;
}

std::optional<double> CountOpenFds() {
  // Since Linux 6.2 the directory's size is the count.
  struct stat status{};
  if (stat("/proc/self/fd", &status) == 0 && status.st_size > 0) {
    return static_cast<double>(status.st_size);
  }
  const auto names = ListDirectory("/proc/self/fd");
  if (!names || names->empty()) return std::nullopt;
  return static_cast<double>(names->size() - 1);  // Less the one that listed them.
}

}  // namespace

std::runtime_error CannotAccess(const char* verb, const std::string& path) {
  const std::string cause = ErrorText(errno);
  return std::runtime_error(fmt::format("cannot {} {}: {}", verb, Printable(path), cause));
}

// A pod's own host name says nothing, so Kubernetes passes the node's in NODE_NAME.
std::string HostName() {
  const char* given = std::getenv("NODE_NAME");
  if (given != nullptr && *given != '\0') return given;
  utsname system{};
  return uname(&system) == 0 ? system.nodename : "";
}

std::string ReadBootId(const std::string& procfs) {
  return std::string(Trim(ReadFile(procfs + "/sys/kernel/random/boot_id", 4096).value_or("")));
}

ProcessStats ReadOwnProcessStats() {
  // Worked out once: any change in this series is taken for a restart.
  static const std::optional<double> start_time = StartTime();
  ProcessStats stats{.cpu_seconds = ReadClock(CLOCK_PROCESS_CPUTIME_ID),
                     .start_time = start_time,
                     .open_fds = CountOpenFds()};
  const auto stat = ParseProcStat(ReadFile("/proc/self/stat").value_or(""));
  if (stat && stat->virtual_bytes && stat->resident_pages) {
    stats.virtual_bytes = static_cast<double>(*stat->virtual_bytes);
    stats.resident_bytes =
        static_cast<double>(*stat->resident_pages) * static_cast<double>(sysconf(_SC_PAGESIZE));
  }
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    stats.max_fds = static_cast<double>(limit.rlim_cur);
  }
  return stats;
}

}  // namespace gputally
