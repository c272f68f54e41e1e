#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sidecar/admin_claims.h"
#include "sidecar/holders.h"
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
    // If a line is renewed within this time, its pod is billed for the time between too.
    std::chrono::microseconds valid_for = std::chrono::minutes(1);
    std::chrono::microseconds interval = std::chrono::seconds(2);  // Between refreshes.
    // The DRA claims of these have admin access. The GPU Operator has one of the two.
    std::set<std::string> admin_namespaces = {"gpu-operator", "nvidia-gpu-operator"};
  };

  // What a predecessor wrote is left in place for `valid_for`.
  JobMapKeeper(Options options, Time now);

  // Asks the kubelet once. Returns whether the job map now holds its answer.
  bool Refresh(Time now);

 private:
  // The word that dates each line of each file. Empty for the lines of the first answer.
  using Starts = std::map<std::pair<std::string, std::string>, std::string>;

  std::vector<Pod> AskKubelet() const;
  HolderLines WithStarts(const HolderLines& lines);

  Options options_;
  AdminClaims admin_claims_;
  std::optional<Starts> starts_;  // Nothing before the first answer.
  Time valid_until_;
  bool fresh_ = false;
  std::set<std::string> warnings_;  // Those that held at the last refresh.
};

}  // namespace gputally
