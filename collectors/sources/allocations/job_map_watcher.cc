#include "sources/allocations/job_map_watcher.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "base/uptime.h"
#include "model/accounting/gpu_names.h"

namespace gputally {
namespace {

// On the steady clock, and no later than now.
Time PastTime(WallTime time, Moment now) {
  return now.steady + std::min(time - now.wall, Duration(0));
}

// When a writer that renews its lines this often is taken to have stopped.
Duration SilenceLimit(Duration refresh) { return refresh * 3 / 2 + std::chrono::milliseconds(500); }

}  // namespace

JobMapWatcher::JobMapWatcher(std::string directory, const slurm::Options& slurm, UserLookUp look_up)
    : directory_(std::move(directory)),
      order_reader_(slurm, false),
      finder_(slurm.sysfs, slurm.procfs),
      users_(UserNames({}, std::move(look_up))) {}

JobMapWatcher::State JobMapWatcher::Read(Moment now) {
  if (!first_read_) first_read_ = now.steady;
  JobMap map;
  bool folder_was_read = true;
  try {
    map = ReadJobMap(directory_, now.wall);
    given_gpus_ = map.lapsed_gpus;
  } catch (const std::runtime_error& error) {
    map.failure = error.what();
    map.lapsed_gpus = given_gpus_;
    folder_was_read = false;
  }
  // A line came or went no later than the last change.
  Time changed = PastTime(map.changed, now);
  if (changed < last_read_.value_or(now.steady)) changed = now.steady;

  if (std::ranges::any_of(map.allocations, IsOfSlurm)) {
    SeeCgroups();
    const bool news = std::exchange(order_read_for_, map.changed) != map.changed;
    if (news || order_.kind == SlurmOrder::Kind::kUnclear) order_ = order_reader_.Read();
  }

  std::set<Key> listed;
  for (size_t index = 0; index < map.allocations.size(); ++index) {
    const Allocation& line = map.allocations[index];
    given_gpus_.insert(line.gpu);
    if (listed.emplace(line.gpu, line.owner).second) Follow(line, map.times[index], changed, now);
  }

  State state{.order = order_,
              .failure = std::move(map.failure),
              .lapsed_gpus = static_cast<int>(map.lapsed_gpus.size())};
  for (auto& [key, holder] : holders_) {
    Allocation& allocation = holder.allocation;
    const bool removed = !listed.contains(key);
    if (removed && allocation.end == Time::max()) {
      allocation.end =
          std::max(*allocation.start, EndOfRemoved(holder, folder_was_read, changed, now));
    }
    if (!holder.named) Name(holder, now.steady);
    if (!holder.named && !removed) continue;
    if (!std::exchange(holder.ending_told, allocation.end != Time::max())) {
      state.allocations.push_back(allocation);
    }
  }
  std::erase_if(holders_, [&](const auto& entry) { return !listed.contains(entry.first); });
  last_read_ = now.steady;
  return state;
}

void JobMapWatcher::Follow(const Allocation& line, const LineTimes& times, Time changed,
                           Moment now) {
  const auto [entry, is_new] = holders_.try_emplace({line.gpu, line.owner});
  Holder& holder = entry->second;
  Allocation& allocation = holder.allocation;
  if (is_new || times.written != holder.times.written) {
    holder.written = std::max(PastTime(times.written, now), last_read_.value_or(Time::min()));
  }
  holder.times = times;
  if (is_new) {
    holder.first_read = now.steady;
    allocation = line;
    allocation.start = last_read_ ? changed : holder.written;
    if (const Duration uptime = Uptime(); times.since_boot && *times.since_boot <= uptime) {
      allocation.start = now.steady - (uptime - *times.since_boot);
      allocation.start_is_told = true;
    }
  }

  const bool overdue = times.refresh && now.steady - holder.written > SilenceLimit(*times.refresh);
  const bool ended = overdue || HasOutlivedItsJob(holder, now.steady);
  if (ended && allocation.end == Time::max()) {
    const Time middle = now.steady - (now.steady - last_read_.value_or(now.steady)) / 2;
    const Time end = overdue ? holder.written : is_new ? *allocation.start : middle;
    allocation.end = std::max(*allocation.start, end);
    holder.overdue = overdue;
  } else if (!ended && allocation.end != Time::max()) {
    // A holder that its writer lists again was there all along.
    if (holder.ending_told) allocation.start = holder.overdue ? allocation.end : changed;
    allocation.end = Time::max();
    holder.ending_told = false;
  }
}

Time JobMapWatcher::EndOfRemoved(const Holder& holder, bool folder_was_read, Time changed,
                                 Moment now) const {
  const std::optional<WallTime>& until = holder.times.until;
  const bool lapsed = until && *until < now.wall;
  if (!holder.times.refresh) {
    return lapsed ? std::max(PastTime(*until, now), *last_read_) : changed;
  }
  // Such a writer changes the folder all the time, so the middle is right on average.
  return lapsed || !folder_was_read ? holder.written : changed - (changed - holder.written) / 2;
}

void JobMapWatcher::SeeCgroups() {
  try {
    cgroups_ = finder_.List();
  } catch (const std::runtime_error&) {
    // The job map does without them.
    cgroups_.reset();
    return;
  }
  for (const auto& [id, cgroup] : *cgroups_) {
    if (cgroup.lasts) (IsSluid(id) ? saw_sluid_cgroup_ : saw_numbered_cgroup_) = true;
  }
}

// Whether the line is that of a Slurm job whose epilog has failed to remove it.
bool JobMapWatcher::HasOutlivedItsJob(Holder& holder, Time now) const {
  const Allocation& allocation = holder.allocation;
  if (allocation.owner.slurm_job.empty()) return false;
  if (!cgroups_) return allocation.end != Time::max() && !holder.overdue;
  auto cgroup = cgroups_->find(allocation.owner.slurm_job);
  if (cgroup == cgroups_->end()) cgroup = cgroups_->find(allocation.sluid);
  if (cgroup != cgroups_->end() && cgroup->second.content == slurm::Content::kStep) {
    holder.had_cgroup |= cgroup->second.lasts;
    return false;
  }
  if (holder.had_cgroup) return true;
  // Its job ended before gputally started. That is believed only of our own prolog's lines, which
  // have since_boot, and only if Slurm's cgroups can be seen.
  const bool would_be_seen =
      (holder.first_read == first_read_ && cgroups_->empty() && finder_.has_found_slurm()) ||
      (saw_sluid_cgroup_ ? !allocation.sluid.empty() : saw_numbered_cgroup_);
  return would_be_seen && holder.times.since_boot && now - holder.written > kLongestProlog;
}

void JobMapWatcher::Name(Holder& holder, Time now) {
  std::string& user = holder.allocation.owner.user;
  if (const std::optional<uid_t> uid = ParseNumber<uid_t>(user)) {
    auto name = users_.Get({&*uid, 1}).front();
    if (!name.answered && now - holder.first_read < kLongestWaitForName) return;
    if (!name.value.empty()) user = std::move(name.value);
  }
  holder.named = true;
}

}  // namespace gputally
