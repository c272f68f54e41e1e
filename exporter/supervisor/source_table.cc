#include "supervisor/source_table.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/text.h"
#include "loop/now.h"
#include "sources/allocations/job_map.h"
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
            return {[limit = ReadCgroupLimit(sysfs, cgroup)](Node& node) {
              node.host().SetCgroupLimit(limit);
            }};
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
          .programs = settings.path.slurm,
          .gres_conf = settings.path.gres_conf,
          .node = owners.slurm_node.empty() ? host.substr(0, host.find('.')) : owners.slurm_node,
          .gpus = owners.slurm_gpus,
          .timeout = settings.collect.timeout,
          .patience = std::min(settings.collect.interval, settings.collect.timeout) / 2};
}

// The order is left as it is when there is nothing to locate by it.
Result Allocations(AllocationSource source, std::vector<Allocation> allocations, SlurmOrder order,
                   std::string failure, Time changed) {
  return {.failure = std::move(failure),
          .attempt = [source, changed, given = std::move(allocations),
                      order = std::move(order)](Node& node) {
            if (!given.empty()) node.accounting().grants().SetSlurmOrder(order);
            return Printable(node.SetAllocations(source, given, changed), 400);
          }};
}

SourceRow JobMapFolder(const Settings& settings) {
  return {.source = Source::kJobMap,
          .pace = settings.collect.interval,
          .read =
              [folder = settings.owners.job_map_dir, slurm = SlurmOptions(settings),
               last_read = std::make_shared<Time>(Clock::now())] {
                const Moment now = Now();
                JobMap map = ReadJobMap(folder, now.wall);
                // A line came or went no later than the last change. A lapsed one has changed
                // nothing.
                Time changed = now.steady + std::min(Duration(0), map.changed - now.wall);
                if (changed < std::exchange(*last_read, now.steady)) changed = now.steady;
                SlurmOrder order = map.allocations.empty() ? SlurmOrder() : ReadOrder(slurm).order;
                return Allocations(AllocationSource::kJobMap, std::move(map.allocations),
                                   std::move(order), std::move(map.failure), changed);
              },
          .forget =
              [](Node& node) { node.SetAllocations(AllocationSource::kJobMap, {}, Clock::now()); }};
}

SourceRow SlurmJobs(const Settings& settings) {
  return {.source = Source::kSlurm,
          .pace = settings.collect.interval,
          .read =
              [reader = std::make_shared<slurm::Reader>(SlurmOptions(settings))] {
                slurm::Reader::State state = reader->Read();
                return Allocations(AllocationSource::kSlurm, std::move(state.allocations),
                                   std::move(state.order), std::move(state.failure), Clock::now());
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
