#include "supervisor/options.h"

#include "base/dates.h"
#include "base/version.h"
#include "sources/host/host.h"

namespace gputally {

nvml::Options DriverOptionsFor(const Settings& settings) {
  const Settings::Collect& collect = settings.collect;
  const Settings::Path& path = settings.path;
  nvml::Options options{.library = path.nvml,
                        .epoch = Clock::now(),
                        .interval = collect.interval,
                        .timeout = collect.timeout,
                        .let_sleep = collect.let_sleep,
                        .sysfs = path.sysfs,
                        .skip_gpus = collect.skip_gpus};
  using enum nvml::Group;
  for (const auto& [group, on] : {std::pair(kCore, true),
                                  {kEcc, collect.ecc},
                                  {kXid, collect.xid},
                                  {kThrottle, collect.throttle},
                                  {kModes, collect.modes},
                                  {kPcie, collect.pcie},
                                  {kNvLink, collect.nvlink},
                                  {kVideo, collect.video},
                                  {kGpm, collect.gpm},
                                  {kMig, collect.mig}}) {
    options.groups[group] = on;
  }
  if (settings.owners.enabled) options.owners = {path.procfs, path.pod_logs, path.container_logs};
  return options;
}

Calendar CalendarFor(const Settings& settings) {
  return Calendar(MonthStarts(settings.billing.time_zone, Calendar::kFirstYear, Calendar::kMonths));
}

NodeOptions NodeOptionsFor(const Settings& settings) {
  const nvml::Options pace = DriverOptionsFor(settings);
  NodeOptions options{
      .host = {HostName(), Version(), settings.memory.fraction},
      .devices = {.may_sleep = settings.collect.let_sleep,
                  .reads_links = settings.collect.nvlink,
                  .skip_gpus = settings.collect.skip_gpus,
                  .boot_id = ReadBootId(settings.path.procfs),
                  .graces = Graces::For(pace.interval, pace.timeout, pace.SlowPace()),
                  .xids = {settings.health.ignore_xids, settings.health.fault_xids},
                  .expect_gpus = settings.health.expect_gpus}};
  if (const Settings::Owners& owners = settings.owners; owners.enabled) {
    options.owners = {owners.labels,
                      owners.settle,
                      owners.retain,
                      static_cast<size_t>(owners.max_series),
                      settings.collect.interval,
                      !owners.job_map_dir.empty()};
  }
  options.pools.push_back(Pool::OfAllGpus(std::string(kDefaultPool)));
  for (const Settings::Pool& pool : settings.scheduler.pools) {
    options.pools.push_back(pool.gpus.empty() ? Pool::OfNumbers(pool.name, pool.devices)
                                              : Pool::OfGpus(pool.name, pool.gpus));
  }
  return options;
}

}  // namespace gputally
