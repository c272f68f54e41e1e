#include "model/inventory/inventory.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "model/inventory/pci_address.h"

namespace gputally {
namespace {

bool Contains(const std::vector<std::string>& list, const std::string& item) {
  return std::ranges::find(list, item) != list.end();
}

// The first of `wanted` that is free, or else the one after the highest.
int FreeNumber(const std::set<int>& taken, const std::vector<int>& wanted) {
  for (const int number : wanted) {
    if (!taken.contains(number)) return number;
  }
  return taken.empty() ? 0 : *taken.rbegin() + 1;
}

// An Xid in the kernel log names only a slot, and went to whichever GPU we took to be there.
void TakeOverXids(Gpu& gpu, const Gpu& stand_in) {
  const bool same_slot = gpu.PciAddress().empty() ? stand_in.number == gpu.number
                                                  : stand_in.PciAddress() == gpu.PciAddress();
  if (stand_in.last_report != Time() || !same_slot) return;
  // An Xid of an earlier run is the stand-in's own only if it answered in that run.
  const bool was_out = stand_in.identity.uuid.empty() || stand_in.health.Has(Reason::kDown) ||
                       stand_in.health.Has(Reason::kMissing);
  gpu.health.TakeOverXids(stand_in.health, was_out);
}

std::set<int> NumbersOf(const std::vector<Gpu>& gpus) {
  std::set<int> numbers;
  for (const Gpu& gpu : gpus) numbers.insert(gpu.number);
  return numbers;
}

}  // namespace

Event EventAbout(const Gpu& gpu, EventKind kind, WallTime time, std::string text) {
  return {.time = time,
          .kind = std::string(NameOf(kind)),
          .gpu = gpu.number,
          .uuid = gpu.identity.uuid,
          .pci_address = gpu.PciAddress(),
          .text = std::move(text)};
}

void Inventory::BeginRollCall(int listed) {
  roll_call_ = RollCall{.listed = listed};
  std::erase_if(skipped_, [&](const auto& entry) { return entry.first >= listed; });
}

Gpu* Inventory::RecordAnswer(const GpuIdentity& identity, bool reported) {
  if (roll_call_ && reported) roll_call_->reported.insert(identity.index);
  if (identity.uuid.empty()) return nullptr;
  skipped_.erase(identity.index);
  if (roll_call_) roll_call_->identified[identity.uuid] = identity.index;
  if (Gpu* known = WithUuid(identity.uuid)) return known;
  if (gpus_.size() >= kMaxGpus) return nullptr;

  const auto returned = std::ranges::find(withheld_, identity.uuid, &KnownGpu::uuid);
  Gpu& gpu = Add(identity, identity.index);
  if (returned == withheld_.end()) {
    newcomers_.insert(identity.uuid);
  } else {
    gpu.Recall(*returned);
    withheld_.erase(returned);
  }
  return &gpu;
}

Gpu& Inventory::Add(const GpuIdentity& identity, int wanted_number) {
  const int number = FreeNumber(NumbersOf(gpus_), {wanted_number});
  Gpu& gpu = *gpus_.emplace(std::ranges::upper_bound(gpus_, number, {}, &Gpu::number));
  gpu.number = number;
  gpu.identity = identity;
  return gpu;
}

void Inventory::SetBus(std::optional<PciGpus> bus, Time read) {
  if (bus && bus_ && !std::ranges::includes(bus_->expected, bus->expected)) ++arrivals_;
  bus_ = std::move(bus);
  bus_read_ = read;
}

void Inventory::Recall(const std::vector<KnownGpu>& gpus) {
  for (const Gpu& gpu : gpus_) newcomers_.insert(gpu.identity.uuid);
  for (const KnownGpu& known : gpus) {
    if (known.uuid.empty()) {
      auto same = std::ranges::find(nameless_, known.number, &Gpu::number);
      if (same == nameless_.end()) same = nameless_.insert(same, Gpu{.number = known.number});
      same->Recall(known);
      continue;
    }
    newcomers_.erase(known.uuid);
    slots_[known.uuid] = CanonicalPciAddress(known.pci_bus_id).value_or("");
    Gpu* gpu = WithUuid(known.uuid);
    if (gpu == nullptr && gpus_.size() < kMaxGpus) gpu = &Add({.uuid = known.uuid}, known.number);
    if (gpu != nullptr) gpu->Recall(known);
  }
  may_renumber_ = true;
}

void Inventory::Forget(const std::string& uuid) {
  std::erase_if(gpus_, [uuid](const Gpu& gpu) { return gpu.identity.uuid == uuid; });
}

bool Inventory::Reconcile(Moment now, std::vector<Event>& events) {
  bool changed = SetAsideWithheld();
  if (!roll_call_ && CountOnBus() == 0 && expected_ == 0) nameless_.clear();
  // With no driver and no GPU at all there is no roll call.
  if (!roll_call_ && CountOnBus() == 0 && gpus_.empty()) {
    while (std::ssize(nameless_) < expected_)
      nameless_.push_back({.number = FreeNumber(NumbersOf(nameless_), {})});
  }
  if (!roll_call_) return changed;
  RollCall& call = *roll_call_;
  call.began = call.began.value_or(now.steady);
  call.complete |= std::ssize(call.reported) + skipped() >= call.listed ||
                   now.steady - *call.began >= roll_call_limit_;
  if (!call.complete) return changed;

  DrainSlotsOfMovedBoards();
  if (!newcomers_.empty()) {
    for (Gpu& gpu : gpus_) {
      if (!newcomers_.contains(gpu.identity.uuid)) continue;
      for (const Gpu& stand_in : nameless_) TakeOverXids(gpu, stand_in);
      for (const KnownGpu& known : withheld_) {
        if (CanonicalPciAddress(known.pci_bus_id) == gpu.PciAddress())
          gpu.health.TakeOverDrain(known.faults);
      }
    }
    changed |= TakeForNewMachine(now.wall, events) || ReplaceBoards(now.wall, events);
    // One that has yet to report may still turn out to be in a missing GPU's slot.
    std::erase_if(newcomers_, [this](const std::string& uuid) {
      const Gpu* gpu = WithUuid(uuid);
      return gpu == nullptr || gpu->up();
    });
  }
  if (std::exchange(may_renumber_, false)) changed |= Renumber();
  if (changed) std::ranges::sort(gpus_, {}, &Gpu::number);
  ListNameless(now.wall, events);
  return changed;
}

bool Inventory::IsWithheld(const Gpu& gpu) const {
  if (gpu.up() || (roll_call_ && !IsAbsent(gpu))) return false;
  const std::string address = gpu.PciAddress();
  if (skip_list_.HasName(gpu.identity.uuid) || skip_list_.HasName(gpu.identity.serial) ||
      skip_list_.HasAddress(address) || skip_list_.HasIndex(gpu.number))
    return true;
  const auto is_there = [&](const auto& entry) { return entry.second == address; };
  return !address.empty() && (std::ranges::any_of(skipped_, is_there) ||
                              (bus_ && Contains(bus_->passed_through, address)));
}

bool Inventory::SetAsideWithheld() {
  return std::erase_if(gpus_, [this](const Gpu& gpu) {
           if (!IsWithheld(gpu)) return false;
           if (withheld_.size() < kMaxGpus) withheld_.push_back(gpu.Remembered());
           return true;
         }) > 0;
}

// An operator may have drained the board or its slot, so when they part, both are drained.
void Inventory::DrainSlotsOfMovedBoards() {
  // Only a GPU that answers has told where it is now.
  if (std::ranges::any_of(gpus_, [this](const Gpu& gpu) { return !IsAbsent(gpu) && !gpu.up(); }))
    return;
  std::vector<std::pair<Gpu*, std::vector<Fault>>> heirs;
  for (const Gpu& gpu : gpus_) {
    if (IsAbsent(gpu)) continue;
    const std::string address = gpu.PciAddress();
    const std::string before = std::exchange(slots_[gpu.identity.uuid], address);
    Gpu* heir = before.empty() || before == address ? nullptr : AtAddress(before);
    if (heir != nullptr && heir->up()) heirs.emplace_back(heir, gpu.health.Faults());
  }
  for (const auto& [heir, faults] : heirs) heir->health.TakeOverDrain(faults);
}

// As when a disk image is copied to another node, or the whole GPU tray is exchanged.
bool Inventory::TakeForNewMachine(WallTime now, std::vector<Event>& events) {
  const auto is_new = [this](const Gpu& gpu) { return newcomers_.contains(gpu.identity.uuid); };
  const auto absent =
      std::ranges::count_if(gpus_, [this](const Gpu& gpu) { return IsAbsent(gpu); });
  const auto fresh = std::ranges::count_if(gpus_, is_new);
  if (absent == 0 || absent + fresh != std::ssize(gpus_) || roll_call_->identified.empty() ||
      !UnidentifiedIndexes().empty()) {
    return false;
  }
  const bool only_board_replaced =
      gpus_.size() == 2 && gpus_[0].PciAddress() == gpus_[1].PciAddress();
  const auto in_slot_of = [&](const Gpu& old) {
    return std::ranges::find_if(
        gpus_, [&](const Gpu& gpu) { return is_new(gpu) && gpu.PciAddress() == old.PciAddress(); });
  };
  const auto has_dead_successor = [&](const Gpu& gpu) {
    return in_slot_of(gpu) == gpus_.end() && bus_ && Contains(bus_->expected, gpu.PciAddress());
  };
  if (only_board_replaced || std::ranges::any_of(gpus_, has_dead_successor)) return false;

  // A drain stays with its slot; or with its number, or with the node, if the slots have changed.
  for (const Gpu& old : gpus_) {
    if (is_new(old)) continue;
    auto heir = in_slot_of(old);
    if (heir == gpus_.end()) {
      heir = std::ranges::find_if(gpus_, [&](const Gpu& gpu) {
        return is_new(gpu) && roll_call_->identified[gpu.identity.uuid] == old.number;
      });
    }
    if (heir == gpus_.end()) heir = std::ranges::find_if(gpus_, is_new);
    TakeOverXids(*heir, old);
    heir->health.TakeOverDrain(old.health.Faults());
  }

  events.push_back({.time = now,
                    .kind = std::string(NameOf(EventKind::kNewMachine)),
                    .text = "none of the " + std::to_string(absent) +
                            " remembered GPUs is here, and others are; their faults are forgotten, "
                            "and drains stay"});
  std::erase_if(gpus_, std::not_fn(is_new));
  for (Gpu& gpu : gpus_) gpu.number = roll_call_->identified[gpu.identity.uuid];
  return true;
}

bool Inventory::ReplaceBoards(WallTime now, std::vector<Event>& events) {
  bool replaced = false;
  for (const std::string& uuid : newcomers_) {
    Gpu* board = WithUuid(uuid);
    if (board == nullptr || IsAbsent(*board) || board->PciAddress().empty()) continue;
    auto old = std::ranges::find_if(gpus_, [&](const Gpu& gpu) {
      return IsAbsent(gpu) && gpu.PciAddress() == board->PciAddress();
    });
    // The boards may have been moved too, so that a known one is now in the slot of the old one.
    if (old == gpus_.end()) {
      old = std::ranges::find_if(gpus_, [&](const Gpu& gpu) {
        const Gpu* there = IsAbsent(gpu) ? AtAddress(gpu.PciAddress()) : nullptr;
        return there != nullptr && there->up() && !newcomers_.contains(there->identity.uuid);
      });
    }
    if (old == gpus_.end()) continue;
    TakeOverXids(*board, *old);
    board->number = old->number;
    // An operator's drain is of the slot, and only the operator ends it.
    Gpu* in_slot = AtAddress(old->PciAddress());
    (in_slot != nullptr && in_slot->up() ? in_slot : board)
        ->health.TakeOverDrain(old->health.Faults());
    events.push_back(EventAbout(*board, EventKind::kReplaced, now,
                                "this board has replaced " + old->identity.uuid));
    gpus_.erase(old);
    replaced = true;
  }
  return replaced;
}

// At a start with no GPU missing, numbers become the driver's indexes again, as nvidia-smi has
// them.
bool Inventory::Renumber() {
  if (std::ranges::any_of(gpus_, [this](const Gpu& gpu) { return IsAbsent(gpu); })) return false;
  bool changed = false;
  for (Gpu& gpu : gpus_) {
    const int index = roll_call_->identified.at(gpu.identity.uuid);
    changed |= std::exchange(gpu.number, index) != index;
  }
  return changed;
}

std::vector<int> Inventory::UnidentifiedIndexes() const {
  std::set<int> indexes;
  for (int index = 0; index < roll_call_->listed; ++index) {
    if (!skipped_.contains(index)) indexes.insert(index);
  }
  for (const auto& [uuid, index] : roll_call_->identified) indexes.erase(index);
  return {indexes.begin(), indexes.end()};
}

// The addresses on the bus at which no known GPU is.
std::vector<std::string> Inventory::AddressesToFill() const {
  if (!bus_) return {};
  std::vector<std::string> addresses = UnskippedOnBus();
  for (const KnownGpu& gpu : withheld_)
    std::erase(addresses, CanonicalPciAddress(gpu.pci_bus_id).value_or(""));
  // A GPU that is here must be at one of them, even if it tells no address or another one.
  size_t elsewhere = std::ranges::count(skipped_ | std::views::values, "");
  for (const Gpu& gpu : gpus_) {
    const bool found = std::erase(addresses, gpu.PciAddress()) > 0;
    if (!found && (!IsAbsent(gpu) || gpu.PciAddress().empty())) ++elsewhere;
  }
  addresses.resize(addresses.size() - std::min(elsewhere, addresses.size()));
  return addresses;
}

void Inventory::ListNameless(WallTime now, std::vector<Event>& events) {
  const std::vector<int> indexes = UnidentifiedIndexes();
  const std::vector<std::string> addresses = AddressesToFill();
  // An index that tells no UUID is more likely a known GPU that has not answered than a new one.
  const auto unanswered = std::ranges::count_if(
      gpus_, [this](const Gpu& gpu) { return IsAbsent(gpu) && IsMissing(gpu) != true; });
  const auto count = std::max(
      {std::ssize(indexes) - unanswered, std::ssize(addresses), expected_ - std::ssize(gpus_)});

  std::vector<Gpu> before = std::exchange(nameless_, {});
  std::set<int> taken = NumbersOf(gpus_);
  for (const auto& [index, address] : skipped_) taken.insert(index);
  for (ptrdiff_t i = 0; i < count; ++i) {
    const int number = FreeNumber(taken, indexes);
    taken.insert(number);
    const auto same = std::ranges::find(before, number, &Gpu::number);
    Gpu& gpu =
        nameless_.emplace_back(same == before.end() ? Gpu{.number = number} : std::move(*same));
    gpu.identity.pci_bus_id = i < std::ssize(addresses) ? addresses[i] : "";
    if (same != before.end()) before.erase(same);
  }
  for (const Gpu& gone : before) {
    for (const Fault& fault : gone.health.Faults()) {
      if (fault.code != 0) continue;  // It has passed to the GPU that now answers there.
      Event& event = events.emplace_back(
          EventAbout(gone, EventKind::kCured, now,
                     TitleOf(fault) + " has ended: it answers, or is no longer expected"));
      event.reason = NameOf(fault.reason);
    }
  }
}

Gpu* Inventory::WithUuid(std::string_view uuid) {
  const auto gpu =
      std::ranges::find_if(gpus_, [&](const Gpu& each) { return each.identity.uuid == uuid; });
  return gpu == gpus_.end() ? nullptr : &*gpu;
}

Gpu* Inventory::AtAddress(std::string_view address) {
  Gpu* found = nullptr;
  for (std::vector<Gpu>* list : {&gpus_, &nameless_}) {
    for (Gpu& gpu : *list) {
      if (gpu.PciAddress() == address && (found == nullptr || gpu.up())) found = &gpu;
    }
  }
  return found;
}

std::optional<Time> Inventory::completed_roll_call() const {
  return roll_call_ && roll_call_->complete ? roll_call_->began : std::nullopt;
}

std::optional<bool> Inventory::IsMissing(const Gpu& gpu) const {
  const bool complete = completed_roll_call().has_value();
  if (!roll_call_ && expected_ > 0 && gpus_.empty() && CountOnBus() == 0) return true;
  if (complete && gpu.identity.uuid.empty()) return UnidentifiedIndexes().empty();
  if (roll_call_ && roll_call_->identified.contains(gpu.identity.uuid))
    return complete ? std::optional(false) : std::nullopt;
  // It may have been given to a virtual machine since the bus was last read.
  if (bus_read_ < gpu.last_report) return std::nullopt;
  const std::string address = gpu.PciAddress();
  if (bus_ && !address.empty() && !Contains(bus_->expected, address)) return true;
  return complete ? std::optional(UnidentifiedIndexes().empty()) : std::nullopt;
}

std::vector<std::string> Inventory::UnskippedOnBus() const {
  std::vector<std::string> addresses = bus_->expected;
  std::erase_if(addresses,
                [this](const std::string& address) { return skip_list_.HasAddress(address); });
  for (const auto& [index, address] : skipped_) std::erase(addresses, address);
  return addresses;
}

std::optional<double> Inventory::CountOnBus() const {
  if (!bus_) return std::nullopt;
  const auto elsewhere = std::ranges::count(skipped_ | std::views::values, "");
  return std::max<ptrdiff_t>(0, std::ssize(UnskippedOnBus()) - elsewhere);
}

std::map<std::string, UnusableCard> Inventory::UnusableCards() const {
  if (!bus_) return {};
  std::map<std::string, UnusableCard> cards = bus_->unusable;
  std::erase_if(cards, [this](const auto& card) { return skip_list_.HasAddress(card.first); });
  return cards;
}

std::vector<KnownGpu> Inventory::Known() const {
  std::vector<KnownGpu> known = withheld_;
  for (const Gpu& gpu : gpus_) known.push_back(gpu.Remembered());
  for (const Gpu& gpu : nameless_) {
    if (!gpu.health.Faults().empty()) known.push_back(gpu.Remembered());
  }
  return known;
}

}  // namespace gputally
