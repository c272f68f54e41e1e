#pragma once

#include <future>
#include <optional>
#include <string>

#include "model/inventory/report.h"
#include "model/inventory/skip_list.h"
#include "sampler/power_meter.h"
#include "sampler/process_watch.h"
#include "sources/nvml/board.h"
#include "sources/nvml/counter_reader.h"
#include "sources/nvml/fabric.h"
#include "sources/nvml/gpm.h"
#include "sources/nvml/load_reader.h"
#include "sources/nvml/mig.h"
#include "sources/nvml/nvlink.h"
#include "sources/nvml/scalars.h"
#include "sources/nvml/xid_watch.h"

namespace gputally::nvml {

// Reads one GPU, on one thread. At every tick (a second at most) it lists the processes and reads
// the power; at every interval, and whenever a process comes or goes, it reads the rest and
// reports.
class GpuReader {
 public:
  // `owners` is null if processes are not to be listed. All must outlive the reader.
  GpuReader(const Library& library, const DriverReport& driver, int index, const Options& options,
            OwnerResolver* owners, const Sink& sink);

  // Returns the reason when NVML must be started afresh, or nothing if the GPU is to be skipped.
  // It reports once more as soon as `last_call` is ready.
  std::optional<std::string> Run(std::shared_future<void> last_call);

 private:
  void Step();
  bool Identify();
  void TakeOver();
  void ReadIdentity();
  bool Tick(bool report_due);
  void Report(bool processes_changed, Time started);
  void ReadEnergy(bool processes_changed, Time started, GpuReport& report);
  void ReadParts(bool slow_due, bool processes_changed, GpuReport& report);
  std::optional<double> ProcessesUnreadable(const Readings& readings) const;
  void TakeUsage(GpuReport& report);
  void Send(GpuReport report);

  const Options& options_;
  const Sink& sink_;
  Board board_;
  CounterReader counters_;
  ScalarReader scalars_;
  LoadReader load_;
  PowerMeter power_;
  GpmReader gpm_;
  MigReader mig_;
  NvLinkReader nvlink_;
  FabricReader fabric_;
  XidWatch xids_;
  ProcessWatch processes_;

  SkipList skip_list_;
  std::string address_;  // On the PCI bus. Known only if some GPU is to be skipped.
  bool skipped_ = false;
  GpuIdentity identity_;
  GpuCondition condition_ = GpuCondition::kLost;
  bool has_gpm_ = false;
  std::optional<std::string> gpm_query_failure_;
  // Of the latest attempt to list the processes.
  bool listing_unsupported_ = false;
  bool listing_by_instance_ = false;

  std::string restart_reason_;
  Time next_tick_;
  Time next_report_;
  Time next_slow_;
};

}  // namespace gputally::nvml
