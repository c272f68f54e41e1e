#include "sources/allocations/job_map.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/file.h"
#include "base/unique_fd.h"
#include "sampler/owners/label.h"
#include "sources/host/host.h"

namespace gputally {
namespace {

constexpr size_t kMaxFiles = 1024;
constexpr size_t kMaxFileBytes = size_t{128} * 1024;
constexpr size_t kMaxJobsInFile = 128;
constexpr size_t kMaxJobs = 4096;

std::optional<Duration> SecondsIn(std::string_view text) {
  constexpr double kLongest = 1e12;
  const std::optional<double> seconds = ParseNumber<double>(text);
  if (!(seconds >= 0)) return std::nullopt;
  return FromUnixSeconds(std::min(*seconds, kLongest)).time_since_epoch();
}

class MapReader {
 public:
  explicit MapReader(WallTime now) : now_(now) {}

  JobMap Read(const std::string& directory) && {
    const auto names = ListDirectory(directory);
    if (!names) throw CannotAccess("list", directory);
    size_t files = 0;
    for (const std::string& name : *names) {
      if (name.starts_with('.')) continue;
      path_ = fmt::format("{}/{}", directory, name);
      ++files;
      if (files <= kMaxFiles) AddFile(name.substr(0, name.find('@')));
      if (files <= kMaxFiles && map_.allocations.size() <= kMaxJobs) continue;
      path_ = directory;
      files > kMaxFiles ? ComplainOfLimit(kMaxFiles, "files") : ComplainOfLimit(kMaxJobs, "jobs");
      map_.allocations.resize(std::min(map_.allocations.size(), kMaxJobs));
      map_.times.resize(map_.allocations.size());
      break;
    }
    if (struct stat status{}; stat(directory.c_str(), &status) == 0) NoteChange(status);
    return std::move(map_);
  }

 private:
  WallTime NoteChange(const struct stat& status) {
    const WallTime time(std::chrono::seconds(status.st_ctim.tv_sec) +
                        Duration(status.st_ctim.tv_nsec / 1000));
    map_.changed = std::max(map_.changed, time);
    return time;
  }

  void Complain(std::string_view what) {
    map_.failure = fmt::format("{} {}", Printable(path_), what);
  }

  void ComplainOfLimit(size_t limit, std::string_view unit) {
    Complain(fmt::format("has over {} {}; the rest is left out", limit, unit));
  }

  // The whole lines among the first bytes of the file.
  std::string ReadLines() {
    // Opening a device can act on it, so look first; and again after, in case of a swap.
    struct stat status{};
    UniqueFd file;
    const bool found = lstat(path_.c_str(), &status) == 0;
    if (found && S_ISREG(status.st_mode)) {
      file =
          UniqueFd(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK));
    }
    if (!found || (S_ISREG(status.st_mode) && (!file || fstat(file.get(), &status) != 0))) {
      // An epilog may remove a file at any moment.
      if (errno != ENOENT) Complain("cannot be read: " + ErrorText(errno));
      return {};
    }
    if (!S_ISREG(status.st_mode)) {
      // A link could point at any file that gputally can read, whose text would be published.
      Complain(S_ISLNK(status.st_mode) ? "is a link, which is not followed"
                                       : "is not a regular file");
      return {};
    }
    written_ = NoteChange(status);
    const auto size = static_cast<size_t>(status.st_size);
    std::string text(std::min(size, kMaxFileBytes), '\0');
    text.resize(std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0));
    if (size > kMaxFileBytes) ComplainOfLimit(kMaxFileBytes, "bytes");
    if (text.size() < size) text.resize(text.rfind('\n') + 1);
    if (text.find('\0') != std::string::npos) {
      Complain("has zero bytes in it; save it as UTF-8");
      return {};
    }
    return std::string(WithoutByteOrderMark(text));
  }

  void AddFile(const std::string& gpu) {
    const std::string text = ReadLines();
    std::set<Owner> owners;
    for (const std::string_view line : Split(text, "\r\n")) {
      LineTimes times{.written = written_};
      std::optional<Allocation> allocation = Parse(Trim(line), times);
      if (times.until && *times.until < now_) {
        Complain("has a line whose time has run out; is the program that writes it running?");
        if (allocation && times.refresh) map_.lapsed_gpus.insert(gpu);
        continue;
      }
      if (!allocation || !owners.insert(allocation->owner).second) continue;
      if (owners.size() > kMaxJobsInFile) return ComplainOfLimit(kMaxJobsInFile, "jobs");
      allocation->gpu = gpu;
      map_.allocations.push_back(std::move(*allocation));
      map_.times.push_back(times);
    }
  }

  std::optional<Allocation> Parse(std::string_view line, LineTimes& times) {
    if (line.empty() || line.starts_with('#')) return std::nullopt;
    line = Trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    Allocation allocation{.source = AllocationSource::kJobMap};
    Owner& owner = allocation.owner;
    const std::vector<std::string_view> words = Split(line, " \t");
    // dcgm-exporter takes any text for a job's id.
    if (line.find('=') == std::string_view::npos && !ParseNumber<uint64_t>(words.front())) {
      owner.slurm_job = LabelText(line);
    } else {
      for (const std::string_view word : words) {
        if (!TakeWord(word, allocation, times)) return std::nullopt;
      }
    }
    if (owner == Owner()) {
      // With only `until=`, it shows that its writer lives.
      if (!line.starts_with("until="))
        Complain("has a line that names no job, pod or user: " + Printable(line));
      return std::nullopt;
    }
    if (owner.user.empty()) owner.user = Owner::Unknown().user;
    return allocation;
  }

  // Returns whether the line still counts.
  bool TakeWord(std::string_view word, Allocation& allocation, LineTimes& times) {
    const size_t sign = word.find('=');
    // A job's id may be followed by its user, as in "4711 4001".
    const std::string_view unnamed = allocation.owner.slurm_job.empty() ? "slurm_job" : "user";
    const std::string_view key = sign == std::string_view::npos ? unnamed : word.substr(0, sign);
    std::string_view value = word.substr(sign + 1);
    if (value.size() > 1 && value.starts_with('"') && value.ends_with('"')) {
      value = value.substr(1, value.size() - 2);
    }
    if (key == "until") {
      const std::optional<Duration> until = SecondsIn(value);
      if (until) times.until = WallTime(*until);
      if (!until) Complain("has an until= that is not in seconds since 1970");
      return until.has_value();
    }
    if (key == "since_boot" || key == "refresh") {
      std::optional<Duration> seconds = SecondsIn(value);
      if (seconds > std::chrono::years(100)) seconds.reset();
      (key == "refresh" ? times.refresh : times.since_boot) = seconds;
      if (!seconds) Complain(fmt::format("has {}, which is not in seconds", Printable(word)));
      return true;
    }
    const auto* label = std::ranges::find(kOwnerLabels, key, &OwnerLabel::name);
    std::string* part = label != std::end(kOwnerLabels) ? &(allocation.owner.*label->part)
                        : key == "sluid"                ? &allocation.sluid
                                                        : nullptr;
    if (part == nullptr || !part->empty()) {
      Complain(fmt::format("has {}, which {}", Printable(word),
                           part == nullptr ? "is no owner label" : "repeats a label"));
    } else {
      *part = LabelText(value);
    }
    return true;
  }

  WallTime now_;
  std::string path_;  // Of what is being read.
  WallTime written_;  // Of that file.
  JobMap map_;
};

}  // namespace

JobMap ReadJobMap(const std::string& directory, WallTime now) {
  return MapReader(now).Read(directory);
}

}  // namespace gputally
