#pragma once

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "model/accounting/timeline.h"
#include "model/devices/hidden_processes.h"
#include "model/devices/report.h"
#include "sources/nvml/board.h"
#include "sources/nvml/counter_reader.h"
#include "sources/nvml/energy_reader.h"
#include "sources/nvml/fabric.h"
#include "sources/nvml/gpm.h"
#include "sources/nvml/load_reader.h"
#include "sources/nvml/mig.h"
#include "sources/nvml/nvlink.h"
#include "sources/nvml/scalars.h"
#include "sources/nvml/skipping.h"
#include "sources/nvml/xid_watch.h"
#include "sources/owners/departed_processes.h"
#include "sources/owners/resolver.h"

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
  void NameProcesses(std::vector<GpuProcess>& processes, bool report_due);
  void Report(bool processes_changed, Time started);
  void ReadParts(bool slow_due, bool processes_changed, GpuReport& report);
  std::optional<double> ProcessesUnreadable(const Readings& readings) const;
  void CheckEmptyList(const Readings& readings);
  void TakeUsage(GpuReport& report);
  void Send(GpuReport report);

  const Options& options_;
  OwnerResolver* owners_;
  DepartedProcesses departed_;
  const Sink& sink_;
  Board board_;
  CounterReader counters_;
  ScalarReader scalars_;
  LoadReader load_;
  EnergyReader energy_;
  GpmReader gpm_;
  MigReader mig_;
  NvLinkReader nvlink_;
  FabricReader fabric_;
  XidWatch xids_;
  Timeline timeline_;
  HiddenProcesses hidden_;

  SkipCheck skip_check_;
  std::optional<SkippedGpu> skipped_;
  GpuIdentity identity_;
  GpuCondition condition_ = GpuCondition::kLost;
  bool has_gpm_ = false;
  // Of the latest attempt to list the processes.
  bool listed_ = false;
  bool listing_unsupported_ = false;
  bool listing_by_instance_ = false;

  std::vector<int> pids_;
  std::vector<ProcessIdentity> identities_;
  std::vector<std::string> program_names_;
  std::string restart_reason_;
  Time next_tick_;
  Time next_report_;
  Time next_slow_;
};

}  // namespace gputally::nvml
