#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "model/accounting/allocation.h"
#include "model/accounting/ledger.h"

namespace gputally {

// What JobRegistry knows of one job: a Slurm job's run, a pod's container, or another owner's
// unbroken use of GPUs.
struct Job {
  JobId id = kNoJob;

  // Who it is.
  Owner owner;    // With all labels, published or not.
  Owner key;      // Those by which it is found.
  Time labelled;  // When it was first seen, or last took its user from a process.
  // The latest word of the scheduler that gave it GPUs, Slurm's before the job map's.
  std::optional<Allocation> allocation;
  std::set<std::pair<AllocationSource, std::string>> gpus_given;  // Those that a source has told.
  std::optional<Time> last_awaited;  // When Slurm last owed an answer that may be about it.
  std::string sluid;
  bool user_is_guess = false;  // No process in the job's own cgroup has confirmed it.
  bool unnamed = false;        // A look-up is awaited, so a label is still an id.
  bool hidden = false;         // Its `owner_` series are held back for that, for a moment.
  bool settled = false;        // See JobRecord.
  JobId part_of = kNoJob;      // The job that it turned out to belong to, whose labels it has.

  // Its life.
  std::optional<Time> start;  // Nothing until it is first billed.
  Time end;                   // The latest that it was billed for.
  Time seen;
  bool running = false;
  std::map<std::string, Time> gpus;  // Those that it is on, and when it was last seen there.
  std::set<std::string> all_gpus;    // Those that it was ever on.
  double stopped_seconds = 0;

  // Of a job that was running when an earlier run of gputally stopped.
  std::optional<Time> stopped_at;
  bool missing = false;  // It has not shown itself since.
  int stored_gpus = 0;
  std::optional<Moment> dated_by;  // Gives back its stored dates, until it is billed again.
};

// As is a container that a job has Docker start.
inline bool IsRootOutsideJobs(const Owner& owner) {
  return (owner.user == "root" || owner.user == "0") && !owner.has_job_or_pod();
}

// Whether no label contradicts the other owner's. One that is missing contradicts nothing.
bool Agree(const Owner& a, const Owner& b);

// Gives `known` the labels that `told` has.
Owner Overlay(Owner known, const Owner& told);

// Whether both have the same labels in the `usage_` counters, apart from a pod's user.
bool HaveSamePayer(const Owner& a, const Owner& b);

// Whether a process whose cgroup names no known job is a part of this one, if no other job holds
// its GPU. `process` is the process's owner.
bool MayBelong(const Owner& process, const Job& holder);

// Whether one of the answers that Slurm owes may change the job's labels. See Allocations::awaited.
bool IsAwaited(const Job& job, const std::set<std::string>& awaited, Time now);

// Whether to stop waiting for better labels.
bool AreLabelsFinal(const Job& job, const LedgerOptions& options, Time now);

}  // namespace gputally
