#include "sidecar/admin_claims.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sidecar/device_names.h"

namespace gputally {
namespace {

struct Claim {
  std::set<std::string> devices;
  bool of_operator = false;  // By its pod's name, which anybody could choose.
};
using Claims = std::map<std::string, Claim>;

std::string ClaimOf(const Pod& pod, const PodDevice& device) {
  return pod.k8s_namespace + "/" + device.claim;
}

bool IsClaimedGpu(const PodDevice& device) {
  const DeviceName name = NameOf(device);
  return device.source == PodDevice::Source::kDra &&
         (!name.file.empty() || !name.why_unknown.empty());
}

// The claims that have a device in common with another.
std::set<std::string> Overlapping(const Claims& claims) {
  std::map<std::string, std::string> first_claims;
  std::set<std::string> names;
  for (const auto& [name, claim] : claims) {
    for (const std::string& device : claim.devices) {
      const auto [first, is_new] = first_claims.emplace(device, name);
      if (!is_new) names.insert({first->second, name});
    }
  }
  return names;
}

// Whether it has every device that the others have, and one of them has fewer.
bool CoversAll(const Claim& claim, const Claims& claims) {
  const auto is_within = [&](const auto& other) {
    return std::ranges::includes(claim.devices, other.second.devices);
  };
  const auto is_smaller = [&](const auto& other) {
    return other.second.devices.size() < claim.devices.size();
  };
  return std::ranges::all_of(claims, is_within) && std::ranges::any_of(claims, is_smaller);
}

}  // namespace

void AdminClaims::See(std::span<const Pod> pods) {
  const std::set<std::string> earlier = std::exchange(admin_, {});
  Claims claims;
  for (const Pod& pod : pods) {
    const bool is_known = namespaces_.contains(pod.k8s_namespace) ||
                          fmt::format("{}/{}", pod.k8s_namespace, pod.name) == own_pod_;
    for (const PodContainer& container : pod.containers) {
      for (const PodDevice& device : container.devices) {
        if (!IsClaimedGpu(device)) continue;
        const std::string name = ClaimOf(pod, device);
        if (is_known || earlier.contains(name)) {
          admin_.insert(name);
        } else if (!device.shared) {
          claims[name].devices.insert(device.id);
          claims[name].of_operator |=
              pod.name.starts_with("nvidia-dcgm") || pod.name.starts_with("nvidia-dra-validator");
        }
      }
    }
  }
  const auto take_out = [&](const auto& is_admin) {
    for (const std::string& name : Overlapping(claims)) {
      if (is_admin(claims.at(name))) admin_.insert(name);
    }
    std::erase_if(claims, [&](const auto& claim) { return admin_.contains(claim.first); });
  };
  take_out([](const Claim& claim) { return claim.of_operator; });
  take_out([&](const Claim& claim) { return CoversAll(claim, claims); });
  doubtful_ = Overlapping(claims);
}

bool AdminClaims::IsAdmin(const Pod& pod, const PodDevice& device) const {
  return device.source == PodDevice::Source::kDra && admin_.contains(ClaimOf(pod, device));
}

bool AdminClaims::IsDoubtful(const Pod& pod, const PodDevice& device) const {
  return device.source == PodDevice::Source::kDra && doubtful_.contains(ClaimOf(pod, device));
}

}  // namespace gputally
