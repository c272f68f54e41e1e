#include "model/host/host.h"

namespace gputally {

void Host::SetMemory(std::optional<double> physical, std::optional<double> available) {
  memory_.physical = physical;
  memory_.available = available;
}

void Host::SetCgroupLimit(std::optional<double> limit, std::optional<double> used) {
  memory_.has_cgroup = true;
  memory_.cgroup_used = used;
  memory_.cgroup_limit = limit;
  memory_.limit_unknown = false;
}

void Host::ForgetCgroupLimit() {
  memory_.cgroup_limit.reset();
  memory_.cgroup_used.reset();
  memory_.limit_unknown = true;
}

bool Host::RecordRead(Source source, std::string failure, WallTime now) {
  SourceState& state = sources_[source];
  const bool is_new = !failure.empty() && failure != state.failure;
  state.failure = std::move(failure);
  if (state.up()) state.last_success = now;
  return is_new;
}

Host Host::WithoutJobIds() const {
  Host shown = *this;
  for (auto& [source, state] : shown.sources_) {
    if ((source == Source::kSlurm || source == Source::kJobMap) && !state.up())
      state.failure = "the daemon's log says why";
  }
  return shown;
}

}  // namespace gputally
