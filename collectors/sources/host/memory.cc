#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include "base/file.h"
#include "base/proc_stat.h"
#include "base/text.h"
#include "sources/host/host.h"

namespace gputally {
namespace {

// The workload is throttled hard above memory.high, so that bounds what it can use too.
constexpr const char* kLimitFiles[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};

// Version 1 writes "no limit" as 2^63 rounded down to a page.
constexpr uint64_t kNoLimit = uint64_t{1} << 62U;

std::optional<double> MeminfoBytes(std::string_view meminfo, std::string_view key) {
  const auto kibibytes = ParseNumber<uint64_t>(ProcField(meminfo, key));
  if (!kibibytes) return std::nullopt;
  return static_cast<double>(*kibibytes) * 1024;
}

bool IsDirectory(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return false;
  errno = ENOTDIR;
  return S_ISDIR(status.st_mode);
}

// Where the hierarchy that holds the memory controller is mounted.
std::string MemoryHierarchy(const std::string& mounts) {
  if (access((mounts + "/cgroup.controllers").c_str(), F_OK) == 0) return mounts;
  for (const char* name : {"/memory", "/unified"}) {
    if (IsDirectory(mounts + name)) return mounts + name;
  }
  return mounts;
}

bool RemovePrefix(std::vector<std::string_view>& path, std::string_view prefix) {
  const std::vector<std::string_view> parts = Split(prefix, "/");
  if (std::ranges::mismatch(parts, path).in1 != parts.end()) return false;
  path.erase(path.begin(), path.begin() + std::ssize(parts));
  return true;
}

std::optional<uint64_t> ReadLimit(const std::string& path) {
  const std::optional<std::string> content = ReadFile(path, 4096);
  // The root has no such file, nor has a cgroup whose parent keeps the controller to itself.
  if (!content && errno == ENOENT) return std::nullopt;
  if (!content) throw CannotAccess("read", path);
  const std::string_view text = Trim(*content);
  if (text == "max") return std::nullopt;
  const auto bytes = ParseNumber<uint64_t>(text);
  if (!bytes) {
    throw std::runtime_error(fmt::format(R"({} holds "{}", not a number of bytes or "max")",
                                         Printable(path), Printable(text, 40)));
  }
  return *bytes < kNoLimit ? bytes : std::nullopt;
}

// The directories of the cgroup's ancestors, and last its own.
std::vector<std::string> LevelsOf(const std::string& sysfs, const std::string& cgroup) {
  const std::string mounts = sysfs + "/fs/cgroup";
  const std::string hierarchy = MemoryHierarchy(mounts);
  std::vector<std::string_view> names = Split(cgroup, "/");
  const bool full_path = RemovePrefix(names, mounts) || RemovePrefix(names, "/sys/fs/cgroup");
  // With several hierarchies, a full path starts with the name of one of them.
  if (full_path && hierarchy != mounts && !names.empty()) names.erase(names.begin());

  std::vector<std::string> levels = {hierarchy};
  for (const std::string_view name : names) {
    if (name == "..") {
      throw std::runtime_error(
          fmt::format(R"(cgroup {} has ".." in its name; name it from the root of {})",
                      Printable(cgroup), Printable(hierarchy)));
    }
    levels.push_back(fmt::format("{}/{}", levels.back(), name));
  }
  if (!IsDirectory(levels.back())) throw CannotAccess("read", levels.back());
  return levels;
}

}  // namespace

std::optional<double> PhysicalMemory() {
  const long pages = sysconf(_SC_PHYS_PAGES);
  const long page_size = sysconf(_SC_PAGESIZE);
  if (pages <= 0 || page_size <= 0) return std::nullopt;
  return static_cast<double>(pages) * static_cast<double>(page_size);
}

HostMemory ReadMeminfo(const std::string& procfs) {
  const std::string path = procfs + "/meminfo";
  const std::optional<std::string> meminfo = ReadFile(path);
  if (!meminfo) throw CannotAccess("read", path);
  HostMemory memory{.physical = MeminfoBytes(*meminfo, "MemTotal:"),
                    .available = MeminfoBytes(*meminfo, "MemAvailable:")};
  if (memory.physical.value_or(0) == 0) {
    throw std::runtime_error(fmt::format("{} has no valid MemTotal line", Printable(path)));
  }
  // LXC can give the container's total beside the host's available memory.
  if (memory.available > memory.physical) memory.available.reset();
  return memory;
}

std::optional<double> ReadCgroupLimit(const std::string& sysfs, const std::string& cgroup) {
  std::optional<double> tightest;
  for (const std::string& level : LevelsOf(sysfs, cgroup)) {
    for (const char* file : kLimitFiles) {
      if (const auto limit = ReadLimit(fmt::format("{}/{}", level, file))) {
        const auto bytes = static_cast<double>(*limit);
        tightest = std::min(bytes, tightest.value_or(bytes));
      }
    }
  }
  return tightest;
}

std::optional<double> ReadCgroupUse(const std::string& sysfs, const std::string& cgroup) {
  const std::string directory = LevelsOf(sysfs, cgroup).back();
  const auto read = [&](const char* file) { return ReadFile(directory + file).value_or(""); };
  for (const auto& [file, cache] : {std::pair("/memory.current", "inactive_file "),
                                    {"/memory.usage_in_bytes", "total_inactive_file "}}) {
    if (const std::optional<double> bytes = ParseNumber<double>(Trim(read(file)))) {
      return std::max(
          0.0, *bytes - ParseNumber<double>(ProcField(read("/memory.stat"), cache)).value_or(0));
    }
  }
  return std::nullopt;
}

}  // namespace gputally
