#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "model/host/memory.h"
#include "model/host/record_id.h"
#include "model/host/source.h"
#include "model/time.h"

namespace gputally {

// The serving process itself, in base units.
struct ProcessStats {
  std::optional<double> cpu_seconds;
  std::optional<double> resident_bytes;
  std::optional<double> virtual_bytes;
  std::optional<double> start_time;  // Seconds since the Unix epoch.
  std::optional<double> open_fds;
  std::optional<double> max_fds;
  std::optional<double> dropped_log_lines;
};

struct SourceState {
  std::string failure;  // Why its latest read failed; empty if it did not.
  std::optional<WallTime> last_success;

  bool up() const { return failure.empty(); }
};

struct HostOptions {
  std::string name;
  std::string version;  // gputally's.
  double memory_fraction = 1;
};

// The machine apart from its GPUs, and gputally's own state on it. Not thread-safe.
class Host {
 public:
  explicit Host(HostOptions options) : options_(std::move(options)) {}

  void SetMemory(std::optional<double> physical, std::optional<double> available);
  // Nothing if the cgroup has no limit.
  void SetCgroupLimit(std::optional<double> limit, std::optional<double> used = {});
  void ForgetCgroupLimit();
  void SetProcess(const ProcessStats& process) { process_ = process; }
  void SetRecord(RecordId record) { record_ = std::move(record); }
  // `failure` is empty after a success. Returns whether it is a new one, which deserves a log line.
  bool RecordRead(Source source, std::string failure, WallTime now);

  // A copy without the causes of the schedulers' failures, which can name jobs.
  Host WithoutJobIds() const;

  const std::string& name() const { return options_.name; }
  const std::string& version() const { return options_.version; }
  const HostMemory& memory() const { return memory_; }
  double memory_fraction() const { return options_.memory_fraction; }
  std::optional<double> UsableMemory() const { return memory_.Usable(options_.memory_fraction); }
  const ProcessStats& process() const { return process_; }
  // The one that usage is billed to; nothing until the store has been opened.
  const std::optional<RecordId>& record() const { return record_; }
  // Those that have been read, or have failed, at least once.
  const std::map<Source, SourceState>& sources() const { return sources_; }

 private:
  HostOptions options_;
  HostMemory memory_;
  ProcessStats process_;
  std::optional<RecordId> record_;
  std::map<Source, SourceState> sources_;
};

}  // namespace gputally
