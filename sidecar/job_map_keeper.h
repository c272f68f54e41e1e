#pragma once

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "sidecar/pod_resources.h"

namespace gputally {

// Keeps the job map equal to what the kubelet says, and logs each trouble once.
class JobMapKeeper {
 public:
  using Time = std::chrono::system_clock::time_point;

  struct Options {
    std::string socket = "/var/lib/kubelet/pod-resources/kubelet.sock";
    std::string directory;
    // NAMESPACE/NAME, or empty. A kubelet that has just started answers before it has heard of its
    // pods. Such an answer lacks this pod too, and is not believed.
    std::string own_pod;
    std::chrono::microseconds timeout = std::chrono::seconds(5);
    // How long an answer counts: a pod is billed this long after the kubelet or this program dies.
    std::chrono::microseconds valid_for = std::chrono::minutes(1);
  };

  // What a predecessor wrote is left in place for `valid_for`.
  JobMapKeeper(Options options, Time now);

  // Asks the kubelet once. Returns whether the job map now holds its answer.
  bool Refresh(Time now);

 private:
  std::vector<Pod> AskKubelet() const;

  Options options_;
  Time valid_until_;
  bool fresh_ = false;
  std::set<std::string> warnings_;  // Those that held at the last refresh.
};

}  // namespace gputally
