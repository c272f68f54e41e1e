// The metrics of the node as a whole.

#include "metrics/metric.h"

namespace gputally {
namespace {

template <auto kPart>
Number Memory(const Node& node) {
  return node.host().memory().*kPart;
}

template <auto kPart>
Number Process(const Node& node) {
  return node.host().process().*kPart;
}

Metric Unprefixed(Metric metric) {
  metric.name.erase(0, metric.name.find('_') + 1);
  return metric;
}

Series OfSource(Number (*value)(const SourceState&)) {
  return {Choices("source", NamesOf(kSources)), [value](const Node& node, FamilyBuilder& family) {
            for (const auto& [source, state] : node.host().sources()) {
              family.Add({{"source", std::string(NameOf(source))}}, value(state));
            }
          }};
}

void AddDriverInfo(const Node& node, FamilyBuilder& family) {
  if (!node.devices().driver_up()) return;
  family.Add({{"version", node.devices().driver().version},
              {"cuda_version", node.devices().driver().cuda_version}},
             1);
}

void AddDriverStatus(const Node& node, FamilyBuilder& family) {
  family.Add({{"status", std::string(NameOf(node.devices().driver().status))}}, 1);
}

void AddRecordStart(const Node& node, FamilyBuilder& family) {
  const std::optional<RecordId>& record = node.host().record();
  if (!record) return;
  family.Add({{"record", record->id}, {"cause", std::string(NameOf(record->cause))}},
             UnixSeconds(record->start));
}

}  // namespace

Section HostSection() {
  return {
      "Host memory",
      "The usable figure is advice for schedulers and alerts. gputally enforces no cap.",
      {Gauge("host_memory_physical_bytes", "Physical memory: pages times page size (MemTotal).",
             OfNode(Memory<&HostMemory::physical>)),
       Gauge("host_memory_available_bytes",
             "Memory that new work can have without swapping (MemAvailable).",
             OfNode(Memory<&HostMemory::available>)),
       Gauge("host_memory_cgroup_limit_bytes",
             "Tightest limit on the cgroup that memory.cgroup names, or on its ancestors "
             "(memory.max, memory.high, memory.limit_in_bytes).",
             OfNode(Memory<&HostMemory::cgroup_limit>)),
       Gauge("host_memory_usable_ratio", "Share of memory that work should use (memory.fraction).",
             OfNode([](const Node& node) -> Number { return node.host().memory_fraction(); })),
       Gauge("host_memory_usable_bytes",
             "That share of physical memory, or of the cgroup's limit if it is lower; absent while "
             "that cannot be read.",
             OfNode([](const Node& node) { return node.host().UsableMemory(); }))}};
}

Section DriverSection() {
  return {
      "Driver",
      "[Health](health.md) says what each status means.",
      {Gauge("driver_up", "Whether the NVIDIA driver answers.",
             OfNode([](const Node& node) -> Number { return node.devices().driver_up(); })),
       Gauge("driver_status", "The driver's state, as one series of value 1.",
             {Choices("status", NamesOf(kDriverStatuses)), AddDriverStatus}),
       Gauge("driver_info",
             "The driver's version and the newest CUDA that it supports "
             "(nvmlSystemGetDriverVersion, nvmlSystemGetCudaDriverVersion).",
             {"`version`, `cuda_version`", AddDriverInfo}),
       Counter("driver_restarts_total",
               "Times that the process which talks to the driver crashed, hung or had to "
               "start afresh.",
               OfNode([](const Node& node) -> Number { return node.devices().driver_restarts(); })),
       Gauge("driver_gpus", "GPUs that the driver lists, less skipped ones (nvmlDeviceGetCount).",
             OfNode([](const Node& node) {
               return node.devices().driver_up() ? Number(node.devices().listed_gpus())
                                                 : std::nullopt;
             })),
       Gauge("pci_gpus",
             "NVIDIA GPUs on the PCI bus, less those that are skipped, given to virtual machines "
             "or other drivers, or hidden by a container.",
             OfNode([](const Node& node) { return node.devices().pci_gpus(); }))}};
}

Section ExporterSection() {
  return {
      "The exporter",
      "The `process_` series are of the serving process alone.",
      {Gauge("build_info", "gputally's version.",
             {"`version`",
              [](const Node& node, FamilyBuilder& family) {
                family.Add({{"version", node.host().version()}}, 1);
              }}),
       Gauge("source_up", "Whether the latest read of a source succeeded in time.",
             OfSource([](const SourceState& state) -> Number { return state.up(); })),
       Gauge("source_last_success_timestamp_seconds", "When a source was last read with success.",
             OfSource([](const SourceState& state) {
               return state.last_success ? Number(UnixSeconds(*state.last_success)) : std::nullopt;
             })),
       Gauge("record_start_timestamp_seconds",
             "When the current record, an unbroken history of usage in the store, began, and why.",
             {"`record`: its id; `cause`: see [records](store.md#records)", AddRecordStart}),
       Gauge(
           "names_withheld",
           "1 if this client is not trusted, and so gets no names and no owner_, usage_ or month_ "
           "series; else 0.",
           OfNode([](const Node& node) -> Number { return !node.audience().sees_all(); })),
       Counter("log_dropped_lines_total", "Log lines that were dropped because nobody read stderr.",
               OfNode(Process<&ProcessStats::dropped_log_lines>)),
       Unprefixed(Counter("process_cpu_seconds_total", "User and system CPU time.",
                          OfNode(Process<&ProcessStats::cpu_seconds>))),
       Unprefixed(Gauge("process_resident_memory_bytes", "Resident memory.",
                        OfNode(Process<&ProcessStats::resident_bytes>))),
       Unprefixed(Gauge("process_virtual_memory_bytes", "Virtual memory.",
                        OfNode(Process<&ProcessStats::virtual_bytes>))),
       Unprefixed(Gauge("process_start_time_seconds", "When the process started, in Unix time.",
                        OfNode(Process<&ProcessStats::start_time>))),
       Unprefixed(Gauge("process_open_fds", "Open file descriptors.",
                        OfNode(Process<&ProcessStats::open_fds>))),
       Unprefixed(Gauge("process_max_fds", "Limit on open file descriptors.",
                        OfNode(Process<&ProcessStats::max_fds>)))}};
}

}  // namespace gputally
