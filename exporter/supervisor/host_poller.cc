#include "supervisor/host_poller.h"

#include <algorithm>

#include "base/log.h"
#include "base/units.h"
#include "sources/allocations/job_map.h"
#include "sources/host/host.h"
#include "supervisor/wall_clock.h"

namespace gputally {

HostPoller::HostPoller(EventLoop& loop, Node& node, const Settings& settings,
                       const nvml::Options& pace, std::function<void()> on_change)
    : loop_(loop), node_(node), pace_(pace), on_change_(std::move(on_change)), timer_(loop, [this] {
        Poll();
      }) {
  // `store` is given what `read` returned, or an empty value while the source fails.
  const auto add = [this](const char* name, Duration period, const auto& read, const auto& store) {
    sources_.push_back({.name = name,
                        .period = period,
                        .read = [=]() -> Change {
                          return [=, value = read()](Node& target) { store(target, value); };
                        },
                        .forget = [=](Node& target) { store(target, {}); }});
  };
  const Settings::Path& path = settings.path;
  add(
      "meminfo", pace.interval, [procfs = path.procfs] { return ReadMeminfo(procfs); },
      [](Node& target, const HostMemory& memory) {
        target.memory.physical = memory.physical ? memory.physical : PhysicalMemory();
        target.memory.available = memory.available;
      });
  add(
      "pci", pace.SlowPace(), [sysfs = path.sysfs] { return CountPciGpus(sysfs); },
      [](Node& target, std::optional<double> count) { target.pci_gpus = count; });
  if (const std::string& cgroup = settings.memory.cgroup; !cgroup.empty()) {
    using Limit = std::optional<double>;
    add(
        "cgroup", pace.interval,
        [sysfs = path.sysfs, cgroup] {
          return std::make_optional<Limit>(ReadCgroupLimit(sysfs, cgroup));
        },
        [](Node& target, const std::optional<Limit>& limit) {
          target.memory.cgroup_limit = limit.value_or(std::nullopt);
          target.memory.limit_unknown = !limit;
        });
    node_.memory.limit_unknown = true;
  }
  if (const std::string& folder = settings.owners.job_map_dir; pace.owners && !folder.empty()) {
    add(
        "job_map", pace.interval, [folder] { return ReadJobMap(folder); },
        [](Node& target, const JobMap& jobs) { target.job_map = jobs; });
  }
  node_.memory.physical = PhysicalMemory();
  timer_.After({});
}

bool HostPoller::settled() const {
  return std::ranges::all_of(
      sources_, [this](const Source& source) { return node_.sources.contains(source.name); });
}

void HostPoller::Poll() {
  const Time now = Clock::now();
  timer_.At(NextOnGrid(pace_.epoch, pace_.interval, now));
  for (Source& source : sources_) {
    if (!source.reading_since) {
      if (now + pace_.interval / 2 >= source.due) Read(source);
    } else if (now - *source.reading_since >= pace_.timeout) {
      Finish(source, source.forget, "no answer within " + FormatDuration(pace_.timeout));
    }
  }
  // The page is rendered at every interval, even if every read blocks.
  on_change_();
}

void HostPoller::Read(Source& source) {
  source.reading_since = Clock::now();
  source.due = Clock::now() + source.period;
  // The worker touches only its own copies: it may outlive this object, and the loop with it.
  workers_.Run([this, &source, read = source.read, post = loop_.Poster()] {
    Change change;
    std::string failure;
    try {
      change = read();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    post([this, &source, change, failure] {
      source.reading_since.reset();
      Finish(source, change ? change : source.forget, failure);
    });
  });
}

void HostPoller::Finish(Source& source, const Change& change, const std::string& failure) {
  change(node_);
  node_.RecordSource(source.name, failure.empty(), WallSeconds());
  if (std::exchange(source.failure, failure) != failure && !failure.empty()) {
    log::Warning("source {}: {}", source.name, failure);
  }
  on_change_();
}

}  // namespace gputally
