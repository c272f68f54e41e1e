#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/gpu_names.h"
#include "model/audience.h"
#include "model/inventory/report.h"

namespace gputally {

// The allocations of Slurm and of the job map, each with its GPU's UUID, a start and an end. Once
// its GPU is resolved, an allocation stays with that GPU, however the indexes shift. Not
// thread-safe.
class Allocations {
 public:
  // Those that have ended and wait for a report of their GPU, which may never come.
  static constexpr size_t kMaxEnded = 4096;
  // A job's position is doubted once this many reports have shown it working on a GPU that it was
  // not given, or this many have shown it on such a GPU and on none of its own.
  static constexpr int kStrayWorkReports = 3;
  static constexpr int kStrayIdleReports = 60;

  // Replaces all that this source has allocated: what it no longer lists ends now.
  void Set(AllocationSource source, const std::vector<Allocation>& allocations, Time now);
  void SetSlurmOrder(SlurmOrder order) { order_ = std::move(order); }
  const SlurmOrder& slurm_order() const { return order_; }
  // Finds the UUID for each allocation that still names its GPU by an index, a position or the
  // like.
  void ResolveGpus(const Devices& devices);

  // The Slurm jobs, as their cgroups name them, about which an answer is still expected.
  void SetAwaited(std::set<std::string> jobs) { awaited_ = std::move(jobs); }
  const std::set<std::string>& awaited() const { return awaited_; }

  // The Slurm jobs, as their cgroups name them, that are running and whose GPUs Slurm does not
  // tell.
  void SetUntold(std::set<std::string> jobs) { untold_ = std::move(jobs); }
  // The users whose Slurm jobs may still have GPUs, also between their steps.
  void SetSlurmUsers(std::set<std::string> users) { slurm_users_ = std::move(users); }
  // Whether the user is one of those, or has an allocation, placed or not.
  bool HasUser(const std::string& user) const;

  // How many GPUs had holders in the job map when its writer fell silent.
  void SetLapsed(int gpus) { lapsed_ = gpus; }

  // Checks Slurm's positions against where the jobs' processes are. If a job is elsewhere, those of
  // its GPUs that it has never opened are in doubt, and not billed, until it opens them.
  void SeeProcesses(const std::string& uuid, const Usage& usage);

  // How many GPUs are given to jobs now, without its being known which they are. A job of which
  // nothing is known counts as one.
  int Unplaced() const;

  // The allocations that cannot be placed now, or could not be until they ended.
  std::vector<Allocation> Doubted() const;
  // Those of the latter kind since the previous call, each for the time that Unplaced never
  // counted.
  std::vector<Allocation> TakeNeverPlaced() { return std::exchange(never_placed_, {}); }

  // Those that have not ended.
  std::vector<Allocation> On(const std::string& uuid) const;
  // Returns the allocations to bill, and removes those that ended by `until`.
  std::vector<Allocation> Take(const std::string& uuid, Time until);

  // An allocation of this source whose GPU cannot be told, and why; empty if there is none.
  std::string Doubt(AllocationSource source) const;

  // A copy for which On gives what the audience may see.
  Allocations For(const Audience& audience) const;
  void ForgetUser(const std::string& user);

 private:
  struct Entry {
    Allocation allocation;
    bool resolved = false;
    std::string doubt;

    std::optional<Time> counted_from;  // By Unplaced.
    bool unconfirmed = false;  // It is a position, and its job has not been seen on that GPU.
    bool opened = false;
    int stray_work = 0;  // Counts of reports, as above.
    int stray_idle = 0;

    bool billable() const { return resolved && doubt.empty(); }
  };
  // All that the source said, which tells whether it still lists the allocation.
  using Key = std::tuple<AllocationSource, Owner, std::string, int, std::optional<Time>>;

  // Whether any allocation of this process's job satisfies the condition.
  template <typename Condition>
  bool JobHas(const Owner& process, Condition condition) const;
  void Drop(Entry doubted);
  void NoteStray(Entry& entry, const std::string& uuid, const Usage& usage);

  std::map<Key, Entry> present_;
  std::vector<Entry> ended_;
  std::vector<Allocation> never_placed_;
  Time last_set_;
  SlurmOrder order_;
  std::set<std::string> awaited_;
  std::set<std::string> untold_;
  std::set<std::string> slurm_users_;
  int lapsed_ = 0;
};

}  // namespace gputally
