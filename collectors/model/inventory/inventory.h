#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/inventory/gpu.h"
#include "model/inventory/pci_bus.h"
#include "model/inventory/skip_list.h"

namespace gputally {

// Which GPUs the node has, and should have. Each driver child begins a roll call. When every index
// that it lists has answered, or the time is up, the answers are held against the remembered GPUs
// and against the PCI bus. Not thread-safe.
class Inventory {
 public:
  static constexpr size_t kMaxGpus = 256;

  Inventory(const std::vector<std::string>& skip_gpus, Duration roll_call_limit, int expected = 0)
      : skip_list_(skip_gpus), roll_call_limit_(roll_call_limit), expected_(expected) {}

  void BeginRollCall(int listed);
  // The driver child has gone.
  void CancelRollCall() { roll_call_.reset(); }
  // Finds or adds the GPU. Null if it has no UUID, or there is no room. `reported` is false if only
  // its identity has come.
  Gpu* RecordAnswer(const GpuIdentity& identity, bool reported);
  void Skip(const SkippedGpu& gpu) { skipped_[gpu.index] = gpu.pci_address; }
  void SetBus(std::optional<PciGpus> bus, Time read);
  // Takes up the GPUs of an earlier run, before or after this run has met them.
  void Recall(const std::vector<KnownGpu>& gpus);
  void Forget(const std::string& uuid);

  // Draws the conclusions, and adds their events. Returns whether GPUs have gone or been
  // renumbered.
  bool Reconcile(Moment now, std::vector<Event>& events);

  // In order of their numbers.
  std::vector<Gpu>& gpus() { return gpus_; }
  const std::vector<Gpu>& gpus() const { return gpus_; }
  // Those that the driver counts or the bus has, but that have never told their UUID.
  std::vector<Gpu>& nameless() { return nameless_; }
  const std::vector<Gpu>& nameless() const { return nameless_; }
  Gpu* WithUuid(std::string_view uuid);
  Gpu* AtAddress(std::string_view address);

  // When the roll call began, if it is complete.
  std::optional<Time> completed_roll_call() const;
  // Whether the driver does not even list it. Nothing while that cannot be told.
  std::optional<bool> IsMissing(const Gpu& gpu) const;
  // health.expect_gpus. Those that are lacking are among the nameless.
  int expected() const { return expected_; }
  int skipped() const { return static_cast<int>(skipped_.size()); }
  const std::map<int, std::string>& skipped_addresses() const { return skipped_; }
  // How many GPUs the bus has for us, less skipped ones.
  std::optional<double> CountOnBus() const;
  // Nothing if it cannot be read.
  const std::optional<PciGpus>& bus() const { return bus_; }
  // The cards that the driver does not offer to this process, less skipped ones. By address.
  std::map<std::string, UnusableCard> UnusableCards() const;
  // How often a GPU has joined the bus. The driver's library sees it only after a fresh start.
  int arrivals() const { return arrivals_; }
  // All that is to be remembered.
  std::vector<KnownGpu> Known() const;

 private:
  struct RollCall {
    int listed = 0;
    std::optional<Time> began;
    std::map<std::string, int> identified;  // Indexes, by UUID.
    std::set<int> reported;
    bool complete = false;
  };

  Gpu& Add(const GpuIdentity& identity, int wanted_number);
  bool IsAbsent(const Gpu& gpu) const {
    return !roll_call_->identified.contains(gpu.identity.uuid);
  }
  std::vector<int> UnidentifiedIndexes() const;
  std::vector<std::string> UnskippedOnBus() const;
  std::vector<std::string> AddressesToFill() const;
  bool IsWithheld(const Gpu& gpu) const;
  bool SetAsideWithheld();
  void DrainSlotsOfMovedBoards();
  bool TakeForNewMachine(WallTime now, std::vector<Event>& events);
  bool ReplaceBoards(WallTime now, std::vector<Event>& events);
  bool Renumber();
  void ListNameless(WallTime now, std::vector<Event>& events);

  SkipList skip_list_;
  Duration roll_call_limit_;
  int expected_;
  std::vector<Gpu> gpus_;
  std::vector<Gpu> nameless_;
  std::vector<KnownGpu> withheld_;   // Skipped or given away. Their faults wait for their return.
  std::set<std::string> newcomers_;  // UUIDs that no complete roll call has judged yet.
  std::map<int, std::string> skipped_;        // PCI addresses, by index.
  std::map<std::string, std::string> slots_;  // Where each GPU was at the last roll call, by UUID.
  std::optional<PciGpus> bus_;
  std::optional<Time> bus_read_;
  int arrivals_ = 0;
  std::optional<RollCall> roll_call_;
  bool may_renumber_ = false;
};

// An event of this kind about that GPU.
Event EventAbout(const Gpu& gpu, EventKind kind, WallTime time, std::string text);

}  // namespace gputally
