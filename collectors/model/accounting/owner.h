#pragma once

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

  bool has_user() const { return !user.empty() && user != Unknown().user; }

  // The labels that tell its Slurm job, or its pod's container, from all others. If it has
  // neither, all of them.
  Owner JobKey() const {
    if (!slurm_job.empty()) return {.slurm_job = slurm_job};
    if (pod.empty()) return *this;
    return {.k8s_namespace = k8s_namespace, .pod = pod, .container = container};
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

// Pids are used again; a pid and a start time (in clock ticks since boot) are not.
struct ProcessId {
  int pid = 0;
  uint64_t start_time = 0;

  auto operator<=>(const ProcessId&) const = default;
};

// How long a process's usage is held back while its identity is provisional.
inline constexpr std::chrono::seconds kLongestWaitForName{10};

struct ProcessIdentity {
  Owner owner = Owner::Unknown();
  // The process, its parent, and so on up. Empty if the process is not in /proc.
  std::vector<ProcessId> lineage;
  // A look-up is still awaited, so the owner has an id in place of a name, or is unknown.
  bool provisional = false;
};

inline constexpr int kWholeGpu = -1;

// An owner on a GPU, or on one of its MIG instances.
struct Tenant {
  int instance = kWholeGpu;
  Owner owner;
  auto operator<=>(const Tenant&) const = default;
};

}  // namespace gputally
