#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sampler/owners/cgroup.h"
#include "sampler/owners/look_up_cache.h"
#include "sampler/owners/timing.h"

namespace gputally {

struct PodName {
  std::string k8s_namespace;
  std::string pod;
  std::string container;
  bool awaited = false;  // An id stands in for a name that is likely to come soon.
};

// Names pods and their containers after the kubelet's log files, which it lists when asked for an
// id that it does not know. A name stays while it is asked for, even if its logs are removed.
// Thread-safe.
class PodNames {
 public:
  static constexpr size_t kMaxLogNames = 131072;  // In each folder.

  PodNames(std::string pod_logs, std::string container_logs, OwnerTiming timing);

  // One for each place, in order: the names, else the ids. Does not wait past the deadline.
  std::vector<PodName> Find(std::span<const CgroupPlace* const> places, Time deadline);

 private:
  struct Record {
    PodName name;  // A part that has not been found is empty.
    std::optional<Time> first_sought;
  };
  class Reader;

  LookUpCache<std::string, Record> cache_;  // By "POD_UID/CONTAINER_ID".
};

}  // namespace gputally
