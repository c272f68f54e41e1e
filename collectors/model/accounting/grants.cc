#include "model/accounting/grants.h"

#include <algorithm>
#include <utility>

namespace gputally {

void Grants::Set(AllocationSource source, const std::vector<Allocation>& allocations, Time now) {
  std::map<Key, Grant> listed;
  for (const Allocation& each : allocations) {
    Key key{source, each.owner, each.gpu, each.instance, each.start};
    if (auto known = present_.extract(key)) {
      listed.insert(std::move(known));
    } else {
      Grant grant{each};
      grant.allocation.start = each.start.value_or(now);
      listed.emplace(key, std::move(grant));
    }
    listed.at(key).allocation.end = each.end;
  }
  for (auto entry = present_.begin(); entry != present_.end();) {
    Allocation& allocation = entry->second.allocation;
    if (std::get<AllocationSource>(entry->first) != source) {
      ++entry;
      continue;
    }
    allocation.end = std::min(allocation.end, now);
    if (entry->second.doubt.empty()) ended_.push_back(std::move(entry->second));
    entry = present_.erase(entry);
  }
  present_.merge(listed);
  if (ended_.size() > kMaxEnded) ended_.erase(ended_.begin(), ended_.end() - kMaxEnded);
}

void Grants::Tie(const Devices& devices) {
  // Until every GPU has spoken, an index or a position could be taken for the wrong one.
  const bool all_known = devices.roster().completed_roll_call().has_value();
  std::vector<std::pair<Grant*, Location>> located;
  const auto locate = [&](Grant& grant) {
    if (grant.tied) return;
    const Allocation& each = grant.allocation;
    Location location = Locate(each.gpu, !each.owner.slurm_job.empty(), devices, order_);
    if (!all_known && (!location.slot || location.slot->uuid != each.gpu)) return;
    grant.doubt.clear();
    located.emplace_back(&grant, std::move(location));
  };
  for (auto& [key, grant] : present_) locate(grant);
  for (Grant& grant : ended_) locate(grant);
  for (const auto& entry : located) {
    Grant* grant = entry.first;
    const Location& location = entry.second;
    // The order does not matter for a GPU that is the owner's by either of them.
    const auto confirms = [&](const auto& other) {
      return other.second.rival == location.slot &&
             other.first->allocation.owner == grant->allocation.owner;
    };
    if (!location.slot || (location.rival && std::ranges::none_of(located, confirms))) {
      grant->doubt = location.doubt;
      continue;
    }
    // It is taken for a skipped GPU's, but may be that of a MIG instance that is yet to be listed.
    if (location.slot->uuid.empty() && grant->allocation.end == Time::max()) continue;
    grant->tied = true;
    grant->allocation.gpu = location.slot->uuid;
    if (location.slot->instance != kWholeGpu) grant->allocation.instance = location.slot->instance;
  }
  std::erase_if(ended_, [](const Grant& grant) {
    return grant.tied ? grant.allocation.gpu.empty() : !grant.doubt.empty();
  });
}

std::vector<Allocation> Grants::On(const std::string& uuid) const {
  std::vector<Allocation> allocations;
  for (const auto& [key, grant] : present_) {
    const Allocation& each = grant.allocation;
    if (grant.tied && each.gpu == uuid && each.end == Time::max()) allocations.push_back(each);
  }
  return allocations;
}

std::vector<Allocation> Grants::Take(const std::string& uuid, Time until) {
  std::vector<Allocation> allocations;
  for (const auto& [key, grant] : present_) {
    if (grant.tied && grant.allocation.gpu == uuid) allocations.push_back(grant.allocation);
  }
  const auto is_here = [&](const Grant& grant) {
    return grant.tied && grant.allocation.gpu == uuid;
  };
  for (const Grant& grant : ended_) {
    if (is_here(grant)) allocations.push_back(grant.allocation);
  }
  std::erase_if(ended_,
                [&](const Grant& each) { return is_here(each) && each.allocation.end <= until; });
  return allocations;
}

std::string Grants::Doubt(AllocationSource source) const {
  for (const auto& [key, grant] : present_) {
    if (std::get<AllocationSource>(key) == source && !grant.doubt.empty()) {
      return "cannot tell which GPU " + grant.allocation.gpu + " is: " + grant.doubt;
    }
  }
  return {};
}

}  // namespace gputally
