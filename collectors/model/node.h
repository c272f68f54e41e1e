#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/ledger.h"
#include "model/devices/cuda.h"
#include "model/devices/gpu.h"
#include "model/devices/report.h"
#include "model/host/host.h"
#include "model/scheduler/leases.h"
#include "model/scheduler/pool.h"

namespace gputally {

struct SourceState {
  bool up = false;
  std::optional<double> last_success;  // Seconds since the Unix epoch.
};

// All that gputally knows. Only the main loop touches it.
struct Node {
  static constexpr size_t kMaxGpus = 256;

  Time now;  // Of the latest Advance.
  std::string version;
  std::string host_name;
  ProcessStats process;
  std::map<std::string, SourceState> sources;

  HostMemory memory;
  double memory_fraction = 1;
  std::optional<double> pci_gpus;

  DriverReport driver;
  double driver_restarts = 0;
  bool may_sleep = false;
  std::vector<Gpu> gpus;  // By number. None is ever removed.
  std::optional<CudaReport> cuda;

  std::optional<Ledger> ledger;  // Nothing if owners are switched off.
  JobMap job_map;

  std::vector<Pool> pools;
  Leases leases;
  std::map<std::string, int> waiting_jobs;  // By pool.

  void Apply(const DriverReport& report);
  // Adds a GPU that is not yet known, as down. Null if it has no UUID or there is no room.
  Gpu* Admit(const GpuIdentity& identity);
  void Apply(const GpuReport& report, Time time);
  void CountXid(Gpu& gpu, int xid, double timestamp);
  void ClearFault(Gpu& gpu);
  void MarkDown(Gpu& gpu);
  void RecordSource(const std::string& source, bool up, double timestamp);

  // Moves on to `time`, and forgets the owners that have expired by then.
  void Advance(Time time);

  // By UUID, or by number. Valid until the next report.
  Gpu* FindGpu(std::string_view name);
  const Gpu* FindGpu(std::string_view name) const;
  Pool* FindPool(std::string_view name);

  // Nothing for a board in MIG mode: CUDA then describes one instance under the board's UUID.
  const CudaDevice* CudaDeviceOf(const Gpu& gpu) const;

 private:
  void ChargeOwners(Gpu& gpu, const GpuReport& report, const Claims& claims,
                    std::optional<double> joules, Time time);
  Claims TakeClaims(const Gpu& gpu, const GpuReport& report);
  void TellPools(const Gpu& gpu);
};

}  // namespace gputally
