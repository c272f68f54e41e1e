#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sampler/owners/resolver.h"
#include "sources/allocations/job_map.h"
#include "sources/allocations/slurm.h"
#include "sources/allocations/slurm_cgroups.h"

namespace gputally {

// Follows the job map from read to read, and gives each line its start and its end. Not
// thread-safe.
class JobMapWatcher {
 public:
  // A Slurm job's cgroup appears once all of its prologs have run.
  static constexpr Duration kLongestProlog = std::chrono::minutes(15);

  struct State {
    std::vector<Allocation> allocations;  // One that has ended is in it once more, with its end.
    SlurmOrder order;
    std::string failure;
    int lapsed_gpus = 0;  // As Allocations::SetLapsed takes it.
  };

  JobMapWatcher(std::string directory, const slurm::Options& slurm,
                UserLookUp look_up = LookUpUser);

  // May block.
  State Read(Moment now);

 private:
  struct Holder {
    Allocation allocation;
    LineTimes times;
    Time first_read;
    Time written;        // When its file was last seen to be written.
    bool named = false;  // A uid has been looked up, and the owner no longer changes.
    bool ending_told = false;
    bool had_cgroup = false;  // One that lasts as long as its job.
    bool overdue = false;     // It ended because its writer fell silent, and may go on.
  };
  using Key = std::pair<std::string, Owner>;

  void Follow(const Allocation& line, const LineTimes& times, Time changed, Moment now);
  Time EndOfRemoved(const Holder& holder, bool folder_was_read, Time changed, Moment now) const;
  void SeeCgroups();
  bool HasOutlivedItsJob(Holder& holder, Time now) const;
  void Name(Holder& holder, Time now);

  std::string directory_;
  slurm::OrderReader order_reader_;
  slurm::JobCgroupFinder finder_;
  LookUpCache<uid_t, std::string> users_;

  std::map<Key, Holder> holders_;
  std::optional<Time> first_read_;
  std::optional<Time> last_read_;
  std::set<std::string> given_gpus_;  // When the folder could last be read.
  std::optional<WallTime> order_read_for_;
  SlurmOrder order_;
  std::optional<slurm::JobCgroups> cgroups_;  // Nothing if they could not be listed.
  bool saw_numbered_cgroup_ = false;
  bool saw_sluid_cgroup_ = false;
};

}  // namespace gputally
