#include "supervisor/source_table.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/text.h"
#include "loop/now.h"
#include "model/accounting/gpu_names.h"
#include "sources/allocations/job_map_watcher.h"
#include "sources/allocations/slurm.h"
#include "sources/host/host.h"
#include "sources/kernel_log/kernel_log.h"

namespace gputally {
namespace {

using Result = SourceRow::Result;

SourceRow Meminfo(const Settings& settings) {
  return {.source = Source::kMeminfo,
          .pace = settings.collect.interval,
          .read = [procfs = settings.path.procfs]() -> Result {
            return {[memory = ReadMeminfo(procfs)](Node& node) {
              node.host().SetMemory(memory.physical, memory.available);
            }};
          },
          .forget = [](Node& node) { node.host().SetMemory(PhysicalMemory(), std::nullopt); }};
}

SourceRow Cgroup(const Settings& settings) {
  return {.source = Source::kCgroup,
          .pace = settings.collect.interval,
          .read = [sysfs = settings.path.sysfs, cgroup = settings.memory.cgroup]() -> Result {
            return {[limit = ReadCgroupLimit(sysfs, cgroup), used = ReadCgroupUse(sysfs, cgroup)](
                        Node& node) { node.host().SetCgroupLimit(limit, used); }};
          },
          .forget = [](Node& node) { node.host().ForgetCgroupLimit(); }};
}

SourceRow PciBus(const Settings& settings, Duration pace) {
  const auto set = [](const std::optional<PciGpus>& bus, Time read) {
    return [bus, read](Node& node) {
      node.ChangeDevices([&](Devices& devices) { devices.SetPciBus(bus, read); });
    };
  };
  return {.source = Source::kPci,
          .pace = pace,
          .read = [set, path = settings.path]() -> Result {
            const Time now = Clock::now();
            return {set(ReadPciGpus(path.sysfs, path.procfs), now)};
          },
          .forget = set(std::nullopt, Time::max())};
}

SourceRow KernelRecords(const Settings& settings, Time epoch) {
  const std::string& path = settings.path.kmsg;
  return {.source = Source::kKernelLog,
          .pace = Duration(0),
          .read = [log = std::make_shared<KernelLog>(path, InheritedKernelLog(path)), epoch,
                   interval = settings.collect.interval]() -> Result {
            return {[records = log->Read(NextOnGrid(epoch, interval, Clock::now()))](Node& node) {
              node.ChangeDevices([&](Devices& devices) { devices.AddKernelEvents(records); });
            }};
          },
          .forget = [](Node&) {}};
}

slurm::Options SlurmOptions(const Settings& settings) {
  const std::string host = HostName();
  const Settings::Owners& owners = settings.owners;
  return {.sysfs = settings.path.sysfs,
          .procfs = settings.path.procfs,
          .programs = settings.path.slurm,
          .gres_conf = settings.path.gres_conf,
          .node = owners.slurm_node.empty() ? host.substr(0, host.find('.')) : owners.slurm_node,
          .gpus = owners.slurm_gpus,
          .timeout = settings.collect.timeout,
          .wait_limit = std::min(settings.collect.interval, settings.collect.timeout) / 2};
}

// Returns why an allocation cannot be placed. The order is left as it is when there is nothing to
// locate by it.
std::string Allocate(Node& node, AllocationSource source, const std::vector<Allocation>& given,
                     const SlurmOrder& order, Time now) {
  if (std::ranges::any_of(given, IsOfSlurm)) node.accounting().allocations().SetSlurmOrder(order);
  return Printable(node.SetAllocations(source, given, now), 400);
}

SourceRow JobMapFolder(const Settings& settings) {
  const auto watcher =
      std::make_shared<JobMapWatcher>(settings.owners.job_map_dir, SlurmOptions(settings));
  return {.source = Source::kJobMap,
          .pace = settings.collect.interval,
          .read = [watcher]() -> Result {
            const Moment now = Now();
            const JobMapWatcher::State state = watcher->Read(now);
            return {.failure = state.failure, .attempt = [state, now](Node& node) {
                      node.accounting().allocations().SetLapsed(state.lapsed_gpus);
                      return Allocate(node, AllocationSource::kJobMap, state.allocations,
                                      state.order, now.steady);
                    }};
          },
          .forget =
              [](Node& node) { node.SetAllocations(AllocationSource::kJobMap, {}, Clock::now()); }};
}

SourceRow SlurmJobs(const Settings& settings) {
  const auto reader = std::make_shared<slurm::Reader>(SlurmOptions(settings));
  return {.source = Source::kSlurm,
          .pace = settings.collect.interval,
          .read = [reader]() -> Result {
            const slurm::Reader::State state = reader->Read();
            return {.failure = state.failure, .attempt = [state, now = Clock::now()](Node& node) {
                      node.accounting().allocations().SetAwaited(state.awaited);
                      node.accounting().allocations().SetUntold(state.untold);
                      node.accounting().allocations().SetSlurmUsers(state.holders);
                      return Allocate(node, AllocationSource::kSlurm, state.allocations,
                                      state.order, now);
                    }};
          },
          // A job holds its GPUs until its cgroup is seen to have gone.
          .forget = [](Node&) {}};
}

}  // namespace

std::vector<SourceRow> SourcesFor(const Settings& settings, const nvml::Options& pace) {
  std::vector<SourceRow> rows = {Meminfo(settings), PciBus(settings, pace.SlowPace())};
  if (settings.collect.xid && !settings.path.kmsg.empty())
    rows.push_back(KernelRecords(settings, pace.epoch));
  if (!settings.memory.cgroup.empty()) rows.push_back(Cgroup(settings));
  if (settings.owners.enabled && !settings.owners.job_map_dir.empty())
    rows.push_back(JobMapFolder(settings));
  if (settings.owners.enabled && settings.owners.slurm) rows.push_back(SlurmJobs(settings));
  return rows;
}

}  // namespace gputally
