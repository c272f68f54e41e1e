#include "supervisor/source_table.h"

#include <memory>
#include <optional>
#include <string>

#include "sources/allocations/job_map.h"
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

SourceRow JobMapFolder(const Settings& settings) {
  const auto set = [](const JobMap& map) {
    return [allocations = AllocationsOf(map)](Node& node) {
      node.accounting().SetAllocations(AllocationSource::kJobMap, allocations);
    };
  };
  return {.source = Source::kJobMap,
          .pace = settings.collect.interval,
          .read = [set, folder = settings.owners.job_map_dir]() -> Result {
            std::string left_out;
            const JobMap map = ReadJobMap(folder, &left_out);
            return {set(map), left_out};
          },
          .forget = set({})};
}

}  // namespace

std::vector<SourceRow> SourcesFor(const Settings& settings, const nvml::Options& pace) {
  std::vector<SourceRow> rows = {Meminfo(settings), PciBus(settings, pace.SlowPace())};
  if (settings.collect.xid && !settings.path.kmsg.empty())
    rows.push_back(KernelRecords(settings, pace.epoch));
  if (!settings.memory.cgroup.empty()) rows.push_back(Cgroup(settings));
  if (settings.owners.enabled && !settings.owners.job_map_dir.empty())
    rows.push_back(JobMapFolder(settings));
  return rows;
}

}  // namespace gputally
