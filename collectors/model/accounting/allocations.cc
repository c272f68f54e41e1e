#include "model/accounting/allocations.h"

#include <algorithm>
#include <utility>

#include "model/inventory/work.h"

namespace gputally {
namespace {

bool IsPlaceOf(const GpuProcess& process, const std::string& uuid, const Allocation& allocation) {
  return allocation.gpu == uuid &&
         (allocation.instance == kWholeGpu || process.instance == kWholeGpu ||
          allocation.instance == process.instance);
}

// The driver estimates a process's activity only while the GPU is shared.
bool DidWork(size_t process, const Usage& usage) {
  return usage.processes[process].activity > kIdleBelow ||
         std::ranges::any_of(usage.slices, [&](const Slice& slice) {
           return slice.candidates == std::vector{process} &&
                  slice.busy > kIdleBelow * Seconds(slice.end - slice.start);
         });
}

}  // namespace

void Allocations::Set(AllocationSource source, const std::vector<Allocation>& allocations,
                      Time now) {
  last_set_ = now;
  std::map<Key, Entry> listed;
  for (const Allocation& each : allocations) {
    Key key{source, each.owner, each.gpu, each.instance, each.start};
    if (auto known = present_.extract(key)) {
      listed.insert(std::move(known));
    } else {
      Entry entry{each};
      entry.allocation.start = each.start.value_or(now);
      listed.emplace(key, std::move(entry));
    }
    listed.at(key).allocation.end = each.end;
  }
  for (auto item = present_.begin(); item != present_.end();) {
    Allocation& allocation = item->second.allocation;
    if (std::get<AllocationSource>(item->first) != source) {
      ++item;
      continue;
    }
    allocation.end = std::min(allocation.end, now);
    if (item->second.doubt.empty()) {
      ended_.push_back(std::move(item->second));
    } else {
      Drop(std::move(item->second));
    }
    item = present_.erase(item);
  }
  present_.merge(listed);
  if (ended_.size() > kMaxEnded) ended_.erase(ended_.begin(), ended_.end() - kMaxEnded);
}

void Allocations::ResolveGpus(const Devices& devices) {
  // Until every GPU has spoken, an index or a position could be taken for the wrong one.
  const bool all_known = devices.inventory().completed_roll_call().has_value();
  std::vector<std::pair<Entry*, Location>> located;
  const auto locate = [&](Entry& entry) {
    if (entry.resolved) return;
    const Allocation& each = entry.allocation;
    Location location = Locate(each, devices, order_);
    const bool is_certain =
        location.slot ? location.slot->uuid == each.gpu : each.gpu.starts_with(kUntoldGpu);
    if (!all_known && !is_certain) return;
    entry.doubt.clear();
    located.emplace_back(&entry, std::move(location));
  };
  for (auto& [key, entry] : present_) locate(entry);
  for (Entry& entry : ended_) locate(entry);
  for (const auto& item : located) {
    Entry* entry = item.first;
    const Location& location = item.second;
    // The order does not matter for a GPU that is the owner's by either of them.
    const auto confirms = [&](const auto& other) {
      return other.second.rival == location.slot &&
             other.first->allocation.owner == entry->allocation.owner;
    };
    if (!location.slot || (location.rival && std::ranges::none_of(located, confirms))) {
      entry->doubt = location.doubt;
      if (!entry->counted_from && entry->allocation.end == Time::max())
        entry->counted_from = last_set_;
      continue;
    }
    // It is taken for a skipped GPU's, but may be that of a MIG instance that is yet to be listed.
    if (location.slot->uuid.empty() && entry->allocation.end == Time::max()) continue;
    entry->resolved = true;
    entry->unconfirmed = location.by_position && !location.slot->uuid.empty();
    entry->allocation.gpu = location.slot->uuid;
    if (location.slot->instance != kWholeGpu) entry->allocation.instance = location.slot->instance;
  }
  std::erase_if(ended_, [this](const Entry& entry) {
    if (entry.resolved) return entry.allocation.gpu.empty();
    if (!entry.doubt.empty()) Drop(entry);
    return !entry.doubt.empty();
  });
}

void Allocations::Drop(Entry doubted) {
  Allocation& allocation = doubted.allocation;
  allocation.end = std::min(allocation.end, doubted.counted_from.value_or(Time::max()));
  if (never_placed_.size() < kMaxEnded) never_placed_.push_back(std::move(allocation));
}

std::vector<Allocation> Allocations::Doubted() const {
  std::vector<Allocation> doubted = never_placed_;
  for (const auto& [key, entry] : present_) {
    if (!entry.doubt.empty()) doubted.push_back(entry.allocation);
  }
  return doubted;
}

std::vector<Allocation> Allocations::On(const std::string& uuid) const {
  std::vector<Allocation> allocations;
  for (const auto& [key, entry] : present_) {
    const Allocation& each = entry.allocation;
    if (entry.billable() && each.gpu == uuid && each.end == Time::max())
      allocations.push_back(each);
  }
  return allocations;
}

Allocations Allocations::For(const Audience& audience) const {
  Allocations shown;
  for (const auto& [key, entry] : present_) {
    if (!entry.billable()) continue;
    const Allocation each = audience.Shown(entry.allocation);
    shown.present_[{each.source, each.owner, each.gpu, each.instance, each.start}] = {
        .allocation = each, .resolved = true};
  }
  return shown;
}

bool Allocations::HasUser(const std::string& user) const {
  return slurm_users_.contains(user) || std::ranges::any_of(present_, [&](const auto& item) {
           return item.second.allocation.owner.user == user;
         });
}

void Allocations::ForgetUser(const std::string& user) {
  for (Entry& entry : ended_) entry.allocation.owner.ForgetUser(user);
  for (Allocation& each : never_placed_) each.owner.ForgetUser(user);
}

std::vector<Allocation> Allocations::Take(const std::string& uuid, Time until) {
  std::vector<Allocation> allocations;
  for (const auto& [key, entry] : present_) {
    if (entry.billable() && entry.allocation.gpu == uuid) allocations.push_back(entry.allocation);
  }
  const auto is_here = [&](const Entry& entry) {
    return entry.resolved && entry.allocation.gpu == uuid;
  };
  for (const Entry& entry : ended_) {
    if (is_here(entry)) allocations.push_back(entry.allocation);
  }
  std::erase_if(ended_,
                [&](const Entry& each) { return is_here(each) && each.allocation.end <= until; });
  return allocations;
}

template <typename Condition>
bool Allocations::JobHas(const Owner& process, Condition condition) const {
  return std::ranges::any_of(present_, [&](const auto& item) {
    return item.second.allocation.Covers(process) && condition(item.second);
  });
}

void Allocations::SeeProcesses(const std::string& uuid, const Usage& usage) {
  if (usage.slices.empty()) return;
  for (auto& [key, entry] : present_) {
    if (!entry.unconfirmed) continue;
    const Allocation& allocation = entry.allocation;
    entry.opened = std::ranges::any_of(usage.processes, [&](const GpuProcess& process) {
      return allocation.Covers(process.identity.owner) && IsPlaceOf(process, uuid, allocation);
    });
    if (!entry.opened) continue;
    entry.unconfirmed = false;
    entry.doubt.clear();
  }
  for (auto& [key, entry] : present_) {
    if (entry.unconfirmed && entry.doubt.empty() && entry.allocation.end == Time::max()) {
      NoteStray(entry, uuid, usage);
    }
  }
}

void Allocations::NoteStray(Entry& entry, const std::string& uuid, const Usage& usage) {
  Allocation& allocation = entry.allocation;
  bool works = false;
  bool only_elsewhere = false;
  for (size_t index = 0; index < usage.processes.size(); ++index) {
    const GpuProcess& process = usage.processes[index];
    const Owner& owner = process.identity.owner;
    // A GPU that could not be placed may be this one.
    const auto may_be_here = [&](const Entry& each) {
      return !each.resolved || IsPlaceOf(process, uuid, each.allocation);
    };
    if (!allocation.Covers(owner) || JobHas(owner, may_be_here)) continue;
    works |= DidWork(index, usage);
    only_elsewhere |= !JobHas(owner, [](const Entry& each) { return each.opened; });
  }
  entry.stray_work += works ? 1 : 0;
  entry.stray_idle += only_elsewhere ? 1 : 0;
  if (entry.stray_work < kStrayWorkReports && entry.stray_idle < kStrayIdleReports) return;

  // What has been billed stays; if the doubt is lifted, the bill goes on from here.
  const Time now = std::max(*allocation.start, usage.slices.back().end);
  ended_.push_back(entry);
  ended_.back().allocation.end = now;
  allocation.start = entry.counted_from = now;
  entry.doubt = WithOrderRemedy("it should be " + allocation.gpu + ", but job " +
                                allocation.owner.slurm_job + " is on " + uuid + " instead");
}

int Allocations::Unplaced() const {
  // Jobs that share a GPU, and two sources that tell of one job, give it the same name.
  std::set<std::string_view> gpus;
  for (const auto& [key, entry] : present_) {
    const Allocation& allocation = entry.allocation;
    if (entry.doubt.empty() || allocation.end != Time::max()) continue;
    const auto placed_by_other = [&](const Entry& other) {
      return other.billable() && other.allocation.source != allocation.source;
    };
    if (!JobHas(allocation.owner, placed_by_other)) gpus.insert(std::get<std::string>(key));
  }
  const auto unknown_jobs = std::ranges::count_if(untold_, [&](const std::string& job) {
    return !JobHas({.slurm_job = job}, [](const Entry&) { return true; });
  });
  return static_cast<int>(std::ssize(gpus) + unknown_jobs) + lapsed_;
}

std::string Allocations::Doubt(AllocationSource source) const {
  for (const auto& [key, entry] : present_) {
    if (std::get<AllocationSource>(key) == source && !entry.doubt.empty() &&
        entry.allocation.end == Time::max()) {
      return "cannot tell which GPU " + std::get<std::string>(key) + " is: " + entry.doubt;
    }
  }
  return {};
}

}  // namespace gputally
