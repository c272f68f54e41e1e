#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// Who is charged for a process. A part that does not apply is empty.
struct Owner {
  std::string user;
  std::string slurm_job;
  std::string k8s_namespace;
  std::string pod;
  std::string container;
  std::string unit;
  std::string account;
  std::string array_task;  // Such as "3_7".

  static Owner Unknown() { return {.user = "unknown"}; }
  static Owner Other() { return {.user = "other"}; }

  // Of an operator's `gputally test`, which no user pays for. The unit is its program's name.
  static Owner Test() { return {.unit = "gputally-test"}; }

  bool has_user() const { return !user.empty() && user != Unknown().user; }
  bool has_job_or_pod() const { return !slurm_job.empty() || !pod.empty(); }
  // A Slurm job that runs inside a pod is a job, and no pod.
  bool is_pod() const { return slurm_job.empty() && !pod.empty(); }

  // The labels that tell its Slurm job, or its pod's container, from all others. If it has
  // neither, all of them.
  Owner JobKey() const {
    if (!slurm_job.empty()) return {.slurm_job = slurm_job};
    if (pod.empty()) return *this;
    return {.k8s_namespace = k8s_namespace, .pod = pod, .container = container};
  }

  // As `gputally job` takes it; empty outside Slurm jobs and pods.
  std::string JobName() const { return is_pod() ? k8s_namespace + '/' + pod : slurm_job; }

  // Blanks `user`, if that is the name.
  void ForgetUser(const std::string& name) {
    if (user == name) user.clear();
  }

  auto operator<=>(const Owner&) const = default;
};

// Whether this is the form in which Slurm names a job's cgroup from 26.05: "s5K1KKYAYG5D00".
constexpr bool IsSluid(std::string_view id) {
  return id.size() == 14 && id.starts_with('s') &&
         id.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", 1) == std::string_view::npos;
}

struct OwnerLabel {
  std::string_view name;   // For labels, JSON and stored files. It never changes once released.
  std::string_view title;  // For people.
  std::string Owner::* part;
};

inline constexpr OwnerLabel kOwnerLabels[] = {
    {"user", "user", &Owner::user},
    {"account", "account", &Owner::account},
    {"slurm_job", "job", &Owner::slurm_job},
    {"array_task", "task", &Owner::array_task},
    {"namespace", "namespace", &Owner::k8s_namespace},
    {"pod", "pod", &Owner::pod},
    {"container", "container", &Owner::container},
    {"unit", "unit", &Owner::unit},
};

// Those of kOwnerLabels that may be published.
class PublishedLabels {
 public:
  PublishedLabels() = default;  // All of them.
  explicit PublishedLabels(const std::vector<std::string>& names) {
    for (const OwnerLabel& label : kOwnerLabels) {
      if (std::ranges::count(names, label.name) == 0) withheld_.push_back(label.part);
    }
  }

  bool Has(std::string Owner::* part) const { return std::ranges::count(withheld_, part) == 0; }

  // The owner without the other labels. `unknown` and `other` always keep their names.
  Owner Published(Owner owner) const {
    if (withheld_.empty() || owner == Owner::Unknown() || owner == Owner::Other()) return owner;
    for (const auto part : withheld_) (owner.*part).clear();
    return owner;
  }

 private:
  std::vector<std::string Owner::*> withheld_;
};

// Pids are used again; a pid and a start time (in clock ticks since boot) are not.
struct ProcessId {
  int pid = 0;
  uint64_t start_time = 0;

  auto operator<=>(const ProcessId&) const = default;
};

// A job's number in the record. Later jobs have greater ones.
using JobId = int64_t;
// For what is charged to the owner `unknown`, which is no job.
inline constexpr JobId kNoJob = 0;

// How long a job's own series are held back while its owner has an id in place of a name.
inline constexpr std::chrono::seconds kLongestWaitForName{10};

struct ProcessIdentity {
  Owner owner = Owner::Unknown();
  // The process, its parent, and so on up. Empty if the process is not in /proc.
  std::vector<ProcessId> lineage;
  // A look-up is still awaited, so the owner has an id in place of a name, or is unknown.
  bool provisional = false;
  JobId job = kNoJob;  // JobRegistry sets it.
};

inline constexpr int kWholeGpu = -1;

// An owner on a GPU, or on one of its MIG instances.
struct Tenant {
  int instance = kWholeGpu;
  Owner owner;
  JobId job = kNoJob;  // Only in a bill, where two jobs can have the same labels.
  auto operator<=>(const Tenant&) const = default;
};

}  // namespace gputally
