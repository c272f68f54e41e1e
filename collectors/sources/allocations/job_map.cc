#include "sources/allocations/job_map.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>

#include "base/file.h"
#include "base/unique_fd.h"
#include "sources/owners/label.h"

namespace gputally {
namespace {

constexpr size_t kMaxFiles = 1024;
constexpr size_t kMaxFileBytes = 16384;
constexpr size_t kMaxJobsInSlot = 128;
constexpr size_t kMaxJobs = 4096;

std::optional<JobSlot> ParseSlot(std::string_view name) {
  const size_t dot = name.find('.');
  const auto gpu = ParseNumber<uint16_t>(name.substr(0, dot));
  if (!gpu) return std::nullopt;
  if (dot == std::string_view::npos) return JobSlot{.gpu = *gpu};
  const auto instance = ParseNumber<uint16_t>(name.substr(dot + 1));
  if (!instance) return std::nullopt;
  return JobSlot{.gpu = *gpu, .instance = *instance};
}

// The whole lines among the first bytes of a regular file. Links are not followed: their target's
// text would be published.
std::string ReadLines(const std::string& path, bool& cut) {
  struct stat status{};
  // Opening a device can act on it, so look first; and again after, in case of a swap.
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const UniqueFd file(
      open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK));
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const auto size = static_cast<size_t>(status.st_size);
  std::string text(std::min(size, kMaxFileBytes), '\0');
  text.resize(std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0));
  cut = size > kMaxFileBytes;
  if (text.size() < size) text.resize(text.rfind('\n') + 1);
  return text;
}

}  // namespace

JobMap ReadJobMap(const std::string& directory, std::string* left_out) {
  const auto names = ListDirectory(directory);
  if (!names) {
    const std::string cause = ErrorText(errno);
    throw std::runtime_error(fmt::format("cannot list {}: {}", Printable(directory), cause));
  }
  const auto past = [&](std::string_view where, size_t limit, std::string_view unit) {
    if (left_out == nullptr) return;
    *left_out =
        fmt::format("{} has over {} {}; the rest is left out", Printable(where), limit, unit);
  };
  JobMap map;
  size_t files = 0;
  size_t total = 0;
  for (const std::string& name : *names) {
    const std::optional<JobSlot> slot = ParseSlot(name);
    if (!slot) continue;
    if (++files > kMaxFiles) {
      past(directory, kMaxFiles, "files");
      break;
    }
    const std::string path = fmt::format("{}/{}", directory, name);
    bool cut = false;
    const std::string text = ReadLines(path, cut);
    if (cut) past(path, kMaxFileBytes, "bytes");
    for (const std::string_view line : Split(text, "\n")) {
      std::string job = LabelText(Trim(line));
      if (job.empty()) continue;
      std::vector<std::string>& jobs = map[*slot];
      if (std::ranges::find(jobs, job) != jobs.end()) continue;
      if (jobs.size() == kMaxJobsInSlot) {
        past(path, kMaxJobsInSlot, "jobs");
        break;
      }
      if (++total > kMaxJobs) {
        past(directory, kMaxJobs, "jobs");
        return map;
      }
      jobs.push_back(std::move(job));
    }
  }
  return map;
}

std::vector<Allocation> AllocationsOf(const JobMap& map) {
  std::vector<Allocation> allocations;
  for (const auto& [slot, jobs] : map) {
    for (const std::string& job : jobs) {
      allocations.push_back({.gpu = std::to_string(slot.gpu),
                             .instance = slot.instance,
                             .owner = {.user = Owner::Unknown().user, .slurm_job = job},
                             .source = AllocationSource::kJobMap});
    }
  }
  return allocations;
}

}  // namespace gputally
