#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/accounting/accounting.h"
#include "model/audience.h"
#include "model/health/event_folder.h"
#include "model/host/host.h"
#include "model/inventory/devices.h"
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
  // Those for whom it is meant: everybody who is trusted, unless For has made it.
  const Audience& audience() const { return audience_; }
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

  // Replaces all that this source has allocated. Returns Allocations::Doubt.
  std::string SetAllocations(AllocationSource source, const std::vector<Allocation>& allocations,
                             Time now);

  // See Devices::Review. Returns what has happened since the previous call, with who was there.
  // Repeated Xids are folded.
  std::vector<Event> Review(Moment now);

  // Notes who was on the GPU, if the event is the start of a fault. Review does so for its own.
  void NoteFault(const Event& event);
  std::vector<Owner> OwnersAtFault(const Gpu& gpu, const Fault& fault) const;

  // A copy to render from, which has no name that the audience may not see. To them, another's GPU
  // is just in use.
  Node For(const Audience& audience) const;
  // Calls `render` with that copy, or with this node if the audience sees all.
  template <typename Render>
  auto ShowTo(const Audience& audience, const Render& render) const {
    return audience.sees_all() ? render(*this) : render(For(audience));
  }

  // Whether the user has a process, an allocation, a lease or a place in the queue.
  bool IsUsedBy(const std::string& user) const;
  // Takes the name of a user who has none of those out of all that the node remembers.
  void ForgetUser(const std::string& user);
  // Forgets who was on a GPU at a fault that began before then.
  void ForgetOwnersBefore(WallTime date);

  // Moves on to `now`, and forgets the owners that have expired by then.
  void Advance(Time now);

 private:
  struct Struck {
    WallTime time;
    std::vector<Owner> owners;
  };

  void Follow(const Gpu& gpu);
  void FollowAll();

  Time now_;
  Host host_;
  Devices devices_;
  Accounting accounting_;
  Scheduler scheduler_;
  Audience audience_;
  EventFolder folder_;
  // By UUID, reason and code.
  std::map<std::tuple<std::string, std::string, int>, Struck> owners_at_fault_;
};

}  // namespace gputally
