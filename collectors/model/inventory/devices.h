#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/audience.h"
#include "model/boards/weakness_finder.h"
#include "model/health/xid_intake.h"
#include "model/inventory/cuda.h"
#include "model/inventory/inventory.h"
#include "model/inventory/report.h"

namespace gputally {

struct DevicesOptions {
  bool may_sleep = false;
  bool reads_links = true;
  std::vector<std::string> skip_gpus;
  std::string boot_id;
  Graces graces;
  XidOptions xids;
  int expect_gpus = 0;
};

// The driver and the GPUs, and what is wrong with them. A pointer to a Gpu is valid until the next
// change. Not thread-safe.
class Devices {
 public:
  static constexpr size_t kMaxGpus = Inventory::kMaxGpus;

  // What a report changed, as far as accounting needs to know.
  struct Update {
    const Gpu* gpu = nullptr;      // Null if the report has no UUID, or there is no room.
    std::optional<double> joules;  // Used since the previous report, if the GPU tells.
    double undated_joules = 0;     // The part of them for which the present owners must not pay.
    Throttling throttling;         // These two are what the report has added.
    double stalled_seconds = 0;
  };

  // What clear-fault did.
  struct Clearance {
    int gpu = 0;
    std::vector<Fault> ended;
    std::vector<Fault> remaining;
    bool forgotten = false;
  };

  explicit Devices(const DevicesOptions& options = {});

  // From the driver child. The last two ignore a UUID that is not known.
  void Apply(const DriverReport& report);
  void Admit(const GpuIdentity& identity) { inventory_.RecordAnswer(identity, /*reported=*/false); }
  Update Apply(const GpuReport& report, Moment now);
  void Skip(const SkippedGpu& gpu) { inventory_.Skip(gpu); }
  void CountDriverRestart() { ++driver_restarts_; }
  void MarkDown(const std::string& uuid);
  void CountXid(const std::string& uuid, int xid, Moment now);

  // From the other sources. The bus is nothing if it cannot be read.
  void SetPciBus(std::optional<PciGpus> bus, Time read) { inventory_.SetBus(std::move(bus), read); }
  void SetCuda(CudaReport report, Moment now);
  void AddKernelEvents(const std::vector<KernelEvent>& records) { xids_.FromLog(records); }

  // The kernel log's events wait from AwaitRecord until Recall or StopAwaitingRecord, since only
  // the record tells which of them are old.
  void AwaitRecord() { awaits_record_ = true; }
  void StopAwaitingRecord() { awaits_record_ = false; }
  void Recall(HealthRecord record, WallTime now);
  HealthRecord Record() const;
  // Why the record cannot be read; empty if it can, or if none is kept.
  void SetRecordUnreadable(std::string cause) { record_unreadable_ = std::move(cause); }
  bool awaits_record() const { return awaits_record_; }
  const std::string& record_unreadable() const { return record_unreadable_; }
  // See HealthRecord::loss.
  const std::string& record_loss() const {
    return record_loss_.empty() ? xids_.old_error() : record_loss_;
  }

  // From an operator. They take the number of a GPU that exists.
  void Drain(int number, std::string reason, Moment now);
  Clearance ClearFault(int number, const std::string& who, WallTime now);
  // Clears each GPU, and accepts that the record may have lost faults. It always yields an event of
  // the whole node, which shows that an operator has vouched for it.
  std::vector<Clearance> ClearAllFaults(const std::string& who, WallTime now);

  // See BoardLog::Accept.
  std::vector<Weakness> AcceptWeaknesses(int number, const std::string& who, WallTime now);
  void NoteTest(int number, const TestResult& result, Moment now);

  // Draws all conclusions that depend on the time, or on several GPUs. Call it after each change,
  // and at every interval. Returns whether GPUs have gone or been renumbered.
  bool Review(Moment now);
  std::vector<Event> TakeEvents() { return std::exchange(events_, {}); }

  // See Node::For. For an audience that does not see all.
  Devices For(const Audience& audience) const;

  // While the driver is not up, its version is the last one seen.
  const DriverReport& driver() const { return driver_; }
  bool driver_up() const { return driver_.status == DriverStatus::kOk; }
  // Whether it has been down for longer than a restart takes, and not for a pause or for sleep.
  bool driver_has_failed() const { return driver_has_failed_; }
  // Such as "driver: hung"; empty while it is up.
  std::string OutageDetail() const {
    return driver_up() ? "" : "driver: " + std::string(NameOf(driver_.status));
  }
  double driver_restarts() const { return driver_restarts_; }
  const Graces& graces() const { return graces_; }
  bool may_sleep() const { return may_sleep_; }
  // How many GPUs the driver lists, and the PCI bus. Skipped ones count in neither.
  int listed_gpus() const { return driver_.gpus - inventory_.skipped(); }
  std::optional<double> pci_gpus() const { return inventory_.CountOnBus(); }
  const BoardSet& boards() const { return boards_.boards(); }
  const Board* BoardOf(const Gpu& gpu) const { return boards().Find(gpu.identity.uuid); }
  std::vector<Weakness> WeaknessesOf(const Gpu& gpu) const {
    return BoardOf(gpu) != nullptr ? BoardOf(gpu)->weaknesses : std::vector<Weakness>();
  }
  const Inventory& inventory() const { return inventory_; }
  const XidIntake::SwitchErrors& switch_errors() const { return xids_.switch_errors(); }
  const std::optional<CudaReport>& cuda() const { return cuda_; }
  // Those that have told their UUID, in order of their numbers.
  const std::vector<Gpu>& gpus() const { return inventory_.gpus(); }
  // The nameless ones too.
  std::vector<const Gpu*> AllGpus() const;

  // If there is no GPU, yet the bus has cards that are kept from us: which, why, and the remedy, as
  // a clause. Otherwise empty.
  std::string WhyNoGpus() const;

  // By a name that only it has; see Gpu::IsNamed. GPUs on one board share a serial number.
  const Gpu* Find(std::string_view name) const;
  // Whether every GPU that the driver counts has told who it is.
  bool KnowsEveryGpu() const { return driver_up() && std::ssize(gpus()) >= listed_gpus(); }
  // Nothing for a board in MIG mode: CUDA then describes one instance under the board's UUID.
  const CudaDevice* CudaDeviceOf(const Gpu& gpu) const;

 private:
  Gpu& Numbered(int number);
  Observation Observe(const Gpu& gpu, const GpuReport& report, bool restarted) const;
  bool HasNoDriver(const Gpu& gpu) const;
  GpuHealth::Outage OutageOf(const Gpu& gpu) const;
  void ReviewBoards(Moment now);
  void CollectEvents(Gpu& gpu, WallTime now);

  bool may_sleep_;
  bool reads_links_;
  std::string boot_id_;
  Graces graces_;
  Inventory inventory_;
  XidIntake xids_;
  BoardLog boards_;
  WeaknessFinder weakness_finder_;
  Time next_board_review_;
  DriverReport driver_;
  double driver_restarts_ = 0;
  bool driver_upgraded_ = false;           // Since the last Review.
  std::optional<Time> driver_down_since_;  // Neither this nor a GPU's time runs during a pause.
  bool driver_has_failed_ = false;
  std::optional<CudaReport> cuda_;
  bool awaits_record_ = false;
  std::string record_unreadable_;
  std::string record_loss_;
  std::vector<Event> events_;
};

// Whether this error of cudart's can mean that no job can start on the node. Others are about the
// probe alone, such as a driver older than its runtime.
bool StopsEveryJob(std::string_view cuda_error);

}  // namespace gputally
