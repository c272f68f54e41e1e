#pragma once

#include <set>
#include <span>
#include <string>
#include <utility>

#include "sidecar/pod_resources.h"

namespace gputally {

// Finds the DRA claims that have admin access, as a monitor's have. They hold no GPU, but the
// kubelet lists them like any other. So they are told by their namespace, or by the fact that DRA
// gives a whole device to only one ordinary claim.
class AdminClaims {
 public:
  AdminClaims() = default;
  // `own_pod` is NAMESPACE/NAME, or empty.
  AdminClaims(std::set<std::string> namespaces, std::string own_pod)
      : namespaces_(std::move(namespaces)), own_pod_(std::move(own_pod)) {}

  // Takes each answer of the kubelet. A claim that was found to have admin access keeps it.
  void See(std::span<const Pod> pods);

  bool IsAdmin(const Pod& pod, const PodDevice& device) const;
  // Whether its claim and another have the same device, and neither is known to be the admin's.
  bool IsDoubtful(const Pod& pod, const PodDevice& device) const;

 private:
  std::set<std::string> namespaces_;
  std::string own_pod_;
  std::set<std::string> admin_;  // Claims, as NAMESPACE/NAME.
  std::set<std::string> doubtful_;
};

}  // namespace gputally
