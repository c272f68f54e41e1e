#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/accounting/accounting.h"
#include "model/devices/devices.h"
#include "model/host/host.h"
#include "model/scheduler/scheduler.h"

namespace gputally {

struct NodeOptions {
  HostOptions host;
  DevicesOptions devices;
  std::optional<LedgerOptions> owners;  // Nothing if owners are switched off.
  std::vector<Pool> pools;
};

// All that gputally knows, in four parts that each keep their state to themselves. News about a GPU
// concerns three of them, so it comes in here and is passed to each in turn. Only the main loop
// touches a node.
class Node {
 public:
  explicit Node(NodeOptions options = {});

  const Host& host() const { return host_; }
  const Devices& devices() const { return devices_; }
  const Accounting& accounting() const { return accounting_; }
  const Scheduler& scheduler() const { return scheduler_; }
  // Of the latest Advance.
  Time now() const { return now_; }

  // For news that concerns one part alone.
  Host& host() { return host_; }
  Accounting& accounting() { return accounting_; }
  Scheduler& scheduler() { return scheduler_; }

  // Calls `change` with the devices, and then brings the other parts into line with them.
  template <typename Change>
  void ChangeDevices(const Change& change) {
    change(devices_);
    FollowAll();
  }
  void Apply(const DriverReport& report);
  // Returns the GPU; null if the report has no UUID, or there is no room.
  const Gpu* Apply(const GpuReport& report, Moment now);

  // Replaces all that this source has allocated. Returns Grants::Doubt.
  std::string SetAllocations(AllocationSource source, const std::vector<Allocation>& allocations,
                             Time now);

  // See Devices::Review. Returns what has happened since the previous call, with who was there.
  std::vector<Event> Review(Moment now);

  // Notes who was on the GPU, if the event is the start of a fault. Review does so for its own.
  void NoteFault(const Event& event);
  std::vector<Owner> OwnersStruckBy(const Gpu& gpu, const Fault& fault) const;

  // Moves on to `now`, and forgets the owners that have expired by then.
  void Advance(Time now);

 private:
  void Follow(const Gpu& gpu);
  void FollowAll();

  Time now_;
  Host host_;
  Devices devices_;
  Accounting accounting_;
  Scheduler scheduler_;
  // By UUID, reason and code.
  std::map<std::tuple<std::string, std::string, int>, std::vector<Owner>> struck_;
};

}  // namespace gputally
