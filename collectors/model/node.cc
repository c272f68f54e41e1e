#include "model/node.h"

#include <utility>

namespace gputally {

Node::Node(NodeOptions options)
    : host_(std::move(options.host)),
      devices_(options.devices),
      accounting_(std::move(options.owners)),
      scheduler_(std::move(options.pools)) {}

void Node::Apply(const DriverReport& report) {
  ChangeDevices([&](Devices& devices) { devices.Apply(report); });
}

const Gpu* Node::Apply(const GpuReport& report, Moment now) {
  const Devices::Update update = devices_.Apply(report, now);
  if (update.gpu == nullptr) return nullptr;
  accounting_.Post(report, update, scheduler_.TakeAllocations(report), now);
  Follow(*update.gpu);
  return update.gpu;
}

std::string Node::SetAllocations(AllocationSource source,
                                 const std::vector<Allocation>& allocations, Time now) {
  Grants& grants = accounting_.grants();
  grants.Set(source, allocations, now);
  grants.Tie(devices_);
  return grants.Doubt(source);
}

std::vector<Event> Node::Review(Moment now) {
  const bool changed = devices_.Review(now);
  accounting_.grants().Tie(devices_);
  std::vector<Event> events = devices_.TakeEvents();
  if (changed || !events.empty()) FollowAll();
  for (Event& event : events) {
    event.owners = accounting_.OwnersAt(event.uuid, event.time);
    NoteFault(event);
  }
  return events;
}

void Node::NoteFault(const Event& event) {
  if (event.kind == NameOf(EventKind::kFault))
    struck_[{event.uuid, event.reason, event.code}] = event.owners;
}

std::vector<Owner> Node::OwnersStruckBy(const Gpu& gpu, const Fault& fault) const {
  const auto owners =
      struck_.find({gpu.identity.uuid, std::string(NameOf(fault.reason)), fault.code});
  return owners == struck_.end() ? std::vector<Owner>() : owners->second;
}

void Node::FollowAll() {
  scheduler_.Prune(devices_.gpus());
  for (const Gpu& gpu : devices_.gpus()) Follow(gpu);
}

void Node::Advance(Time now) {
  now_ = now;
  accounting_.Expire(now);
}

void Node::Follow(const Gpu& gpu) {
  if (!gpu.up()) accounting_.Interrupt(gpu.identity.uuid);
  scheduler_.Follow(gpu);
}

}  // namespace gputally
