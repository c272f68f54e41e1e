#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sampler/hidden_processes.h"
#include "sampler/owners/resolver.h"
#include "sampler/timeline.h"

namespace gputally {

// Follows one GPU's processes from list to list, finds their owners, and makes a report's usage of
// them. Not thread-safe.
class ProcessWatch {
 public:
  // With lists further apart than this, whole jobs may have come and gone unseen.
  static constexpr Duration kLongestGap = std::chrono::seconds(12);

  // `owners` is null if processes are not listed, and must else outlive this.
  ProcessWatch(OwnerResolver* owners, const std::string& procfs);

  // Takes the driver's list, in which the processes that only draw are marked as background, or
  // nothing if the driver gave none. Owners are looked up when the pids change, or on `refresh`.
  // Returns whether a process came or went.
  bool Observe(Time now, std::optional<std::vector<GpuProcess>> processes, double joules,
               bool refresh);

  // Sets the report's usage and process count, once it has its other readings. `add_activity` is
  // called if several owners may have caused the same busy time.
  void Fill(GpuReport& report, Time now, const std::function<void(Usage&)>& add_activity);

  Timeline& timeline() { return timeline_; }
  const HiddenProcesses& hidden() const { return hidden_; }
  // Whether the driver gave the latest list, and whether it had no process.
  bool listed() const { return listed_; }
  bool empty() const { return pids_.empty(); }

 private:
  void FindOwners(std::vector<GpuProcess>& processes, bool refresh);
  void AddLateNames(std::vector<GpuProcess>& processes, Time now);

  OwnerResolver* owners_;
  Timeline timeline_{kLongestGap};
  HiddenProcesses hidden_;
  std::vector<std::pair<GpuProcess, Time>> unnamed_;  // With the time at which each left.
  bool listed_ = false;
  std::vector<int> pids_;
  std::vector<ProcessIdentity> identities_;
  std::vector<std::string> programs_;
};

}  // namespace gputally
