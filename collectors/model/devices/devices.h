#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/devices/cuda.h"
#include "model/devices/gpu.h"
#include "model/devices/report.h"
#include "model/devices/skip_list.h"

namespace gputally {

struct DevicesOptions {
  bool may_sleep = false;
  std::vector<std::string> skip_gpus;
};

// The driver and the GPUs. A pointer to a Gpu is valid until the next change. Not thread-safe.
class Devices {
 public:
  static constexpr size_t kMaxGpus = 256;

  // What a report changed, as far as accounting needs to know.
  struct Update {
    const Gpu* gpu = nullptr;      // Null if the report has no UUID, or there is no room.
    std::optional<double> joules;  // Used since the previous report, if the GPU tells.
    double undated_joules = 0;     // The part of them that nobody can be billed for.
    bool was_down = false;
  };

  explicit Devices(const DevicesOptions& options = {}) : may_sleep_(options.may_sleep), skip_list_(options.skip_gpus) {}

  void Apply(const DriverReport& report);
  // Adds a GPU that is not yet known, as down.
  void Admit(const GpuIdentity& identity) { FindOrAdd(identity); }
  Update Apply(const GpuReport& report, Time now);
  // These three ignore a UUID that is not known.
  void MarkDown(const std::string& uuid);
  void CountXid(const std::string& uuid, int xid, WallTime now);
  void ClearFault(const std::string& uuid);
  void CountDriverRestart() { ++driver_restarts_; }
  void Skip(const SkippedGpu& gpu) { skipped_[gpu.index] = gpu.pci_address; }
  // The addresses of the GPUs on the bus; nothing if it cannot be read.
  void SetPciBus(std::optional<std::vector<std::string>> addresses) { bus_ = std::move(addresses); }
  void SetCuda(CudaReport report) { cuda_ = std::move(report); }

  // While the driver is not up, its version is the last one seen.
  const DriverReport& driver() const { return driver_; }
  bool driver_up() const { return driver_.status == DriverStatus::kOk; }
  double driver_restarts() const { return driver_restarts_; }
  bool may_sleep() const { return may_sleep_; }
  // How many GPUs the driver lists, and the PCI bus. Skipped ones count in neither.
  int listed_gpus() const { return driver_.gpus - static_cast<int>(skipped_.size()); }
  std::optional<double> pci_gpus() const;
  const std::optional<CudaReport>& cuda() const { return cuda_; }
  // In order of their numbers.
  const std::vector<Gpu>& gpus() const { return gpus_; }

  // By UUID, or by number.
  const Gpu* Find(std::string_view name) const;
  // Whether every GPU that the driver counts has told who it is.
  bool KnowsEveryGpu() const;
  // Nothing for a board in MIG mode: CUDA then describes one instance under the board's UUID.
  const CudaDevice* CudaDeviceOf(const Gpu& gpu) const;

 private:
  Gpu* WithUuid(std::string_view uuid);
  Gpu* FindOrAdd(const GpuIdentity& identity);

  bool may_sleep_;
  SkipList skip_list_;
  DriverReport driver_;
  double driver_restarts_ = 0;
  std::map<int, std::string> skipped_;  // PCI addresses, by index.
  std::optional<std::vector<std::string>> bus_;
  std::optional<CudaReport> cuda_;
  std::vector<Gpu> gpus_;
};

}  // namespace gputally
