#include "model/devices/gpu.h"

#include "model/devices/pci_address.h"
#include "model/devices/work.h"

namespace gputally {

namespace {

// A link that the driver no longer knows is not in the report, and so is not up.
std::optional<int> LinksUpIn(const GpuReport& report) {
  if (report.readings[Reading::kMigEnabled] == 1) return std::nullopt;
  int up = 0;
  for (const auto& [link, readings] : report.links) {
    if (!readings[Reading::kNvLinkUp]) return std::nullopt;
    up += readings[Reading::kNvLinkUp] == 1 ? 1 : 0;
  }
  return up;
}

}  // namespace

std::optional<EnergyMeter::Step> Gpu::Update(const GpuReport& unfiltered, Time now) {
  const GpuReport report = counter_filter.Apply(unfiltered, now);
  if (!up()) energy_meter.NoteAbsence();
  last_report = now;
  absence = absence == Absence::kSilent ? Absence::kLate : Absence::kLost;
  condition = report.condition;
  Readings readings = report.readings;
  load.Add(now, readings[Reading::kObserved].value_or(0), readings[Reading::kBusy].value_or(0));

  std::optional<EnergyMeter::Step> energy;
  if (report.energy) {
    energy = energy_meter.Advance(*report.energy, now);
    std::optional<double>& invalid = readings[Reading::kInvalidReadings];
    if (energy->invalid > 0) invalid = invalid.value_or(0) + energy->invalid;
  }
  if (condition != GpuCondition::kAnswering) {
    DropGauges(readings);
    return energy;
  }

  // A call that fails now must not make us forget what the GPU has said before.
  const GpuIdentity before = std::exchange(identity, report.identity);
  if (identity.name.empty()) identity.name = before.name;
  if (identity.pci_bus_id.empty()) identity.pci_bus_id = before.pci_bus_id;
  has_energy = energy.has_value();
  unified_memory = report.unified_memory;
  background_work.Update(report, now);
  tally.Update(readings);
  rates.Update(tally, now);
  UpdateParts(report, now);
  links_up = LinksUpIn(report);
  processes.clear();
  for (const GpuProcess& process : report.usage.processes) {
    if (process.running) processes.push_back(process);
  }
  return energy;
}

void Gpu::UpdateParts(const GpuReport& report, Time now) {
  for (auto& [link, link_tally] : links) {
    if (!report.links.contains(link)) link_tally.Suspend();
  }
  for (const auto& [link, readings] : report.links) links[link].Update(readings);

  if (!report.instances) {
    for (auto& [id, instance] : instances) instance.Suspend();
    return;
  }
  std::erase_if(instances, [&](const auto& entry) {
    const auto reported = report.instances->find(entry.first);
    return reported == report.instances->end() || reported->second.uuid != entry.second.uuid;
  });
  for (const auto& [id, reported] : *report.instances) {
    MigInstance& instance = instances[id];
    instance.uuid = reported.uuid;
    instance.profile = reported.profile;
    instance.tally.Update(reported.readings);
    instance.rates.Update(instance.tally, now);
  }
}

bool Gpu::UsesVideoEngines() const { return VideoLoad(tally) > 0; }

void Gpu::MarkDown() {
  condition = GpuCondition::kLost;
  absence = Absence::kUnheard;
  DropGauges({});
}

void Gpu::DropGauges(const Readings& increments) {
  tally.Suspend(increments);
  for (auto& [link, link_tally] : links) link_tally.Suspend();
  for (auto& [id, instance] : instances) instance.Suspend();
  processes.clear();
  rates = {};
  stall.Interrupt();
  health.DropSuspicions();
  links_up.reset();
  links_have_come_up = false;
}

std::vector<Reason> Gpu::UnhealthyReasons() const {
  std::vector<Reason> reasons;
  if (!up()) reasons.push_back(Reason::kDown);
  for (const GpuHealth::Problem& problem : health.problems()) {
    const Reason reason = problem.fault.reason;
    if (reason != Reason::kDown && (reasons.empty() || reasons.back() != reason))
      reasons.push_back(reason);
  }
  return reasons;
}

bool Gpu::IsNamed(std::string_view name) const {
  if (name.empty()) return false;
  if (name == identity.uuid || name == std::to_string(number)) return true;
  return name.find(':') != std::string_view::npos && CanonicalPciAddress(name) == PciAddress();
}

std::string Gpu::PciAddress() const {
  return CanonicalPciAddress(identity.pci_bus_id).value_or("");
}

}  // namespace gputally
