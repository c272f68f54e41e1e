#include "model/node.h"

#include <algorithm>
#include <utility>

namespace gputally {

Node::Node(NodeOptions options)
    : host_(std::move(options.host)),
      devices_(options.devices),
      accounting_(std::move(options.owners)),
      scheduler_(std::move(options.pools)),
      audience_(accounting_.labels()) {}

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
  Allocations& known = accounting_.allocations();
  known.Set(source, allocations, now);
  known.ResolveGpus(devices_);
  return known.Doubt(source);
}

std::vector<Event> Node::Review(Moment now) {
  const bool changed = devices_.Review(now);
  accounting_.allocations().ResolveGpus(devices_);
  std::vector<Event> events = devices_.TakeEvents();
  if (changed || !events.empty()) FollowAll();
  const Moment dated = accounting_.Dated(now);
  for (Event& event : events) {
    event.time += dated.wall - now.wall;
    event.owners = accounting_.OwnersOf(event, dated);
    NoteFault(event);
  }
  return folder_.Fold(std::move(events), now.steady);
}

void Node::NoteFault(const Event& event) {
  if (event.kind == NameOf(EventKind::kFault))
    owners_at_fault_[{event.uuid, event.reason, event.code}] = {event.time,
                                                                audience_.Shown(event.owners)};
}

std::vector<Owner> Node::OwnersAtFault(const Gpu& gpu, const Fault& fault) const {
  const auto owners =
      owners_at_fault_.find({gpu.identity.uuid, std::string(NameOf(fault.reason)), fault.code});
  return owners == owners_at_fault_.end() ? std::vector<Owner>() : owners->second.owners;
}

Node Node::For(const Audience& audience) const {
  Node shown;
  shown.now_ = now_;
  shown.audience_ = audience;
  shown.host_ = host_.WithoutJobIds();
  shown.devices_ = devices_.For(audience);
  shown.accounting_ = accounting_.For(audience);
  shown.scheduler_ = scheduler_.For(audience);
  for (const auto& [fault, struck] : owners_at_fault_)
    shown.owners_at_fault_[fault] = {struck.time, audience.Shown(struck.owners)};
  return shown;
}

bool Node::IsUsedBy(const std::string& user) const {
  const auto is_theirs = [&](const auto& each) { return each.owner.user == user; };
  const auto has_them = [&](const Gpu& gpu) {
    return std::ranges::any_of(gpu.processes, is_theirs, &GpuProcess::identity) ||
           std::ranges::any_of(scheduler_.leases().On(gpu.identity.uuid), is_theirs);
  };
  return accounting_.IsUsedBy(user) || std::ranges::any_of(devices_.gpus(), has_them) ||
         std::ranges::any_of(scheduler_.queue().Waiters(), is_theirs);
}

void Node::ForgetUser(const std::string& user) {
  accounting_.ForgetUser(user);
  scheduler_.ForgetUser(user);
  folder_.ForgetUser(user);
  for (auto& [fault, struck] : owners_at_fault_) {
    for (Owner& owner : struck.owners) owner.ForgetUser(user);
  }
}

void Node::ForgetOwnersBefore(WallTime date) {
  std::erase_if(owners_at_fault_, [&](const auto& entry) { return entry.second.time < date; });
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
  if (!gpu.up())
    accounting_.Interrupt(gpu.identity.uuid,
                          gpu.health.Has(Reason::kDown) || gpu.health.Has(Reason::kMissing));
  scheduler_.Follow(gpu);
}

}  // namespace gputally
