#include "model/inventory/gpu.h"

#include "model/inventory/pci_address.h"
#include "model/inventory/uuid.h"
#include "model/inventory/work.h"

namespace gputally {

namespace {

// More than a board can use between two reads of its energy counter: 2 kW for two minutes.
constexpr double kMostJoulesBetweenReads = 240'000;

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
  if (identity.serial.empty()) identity.serial = before.serial;
  has_energy = energy.has_value();
  unified_memory = report.unified_memory;
  background_work.Update(report, now);
  tally.Update(readings);
  rates.Update(tally, now);
  UpdateParts(report, now);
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

std::optional<double> Gpu::MuchMemoryUsed() const {
  // Older drivers count their own reserve as used, which with ECC can be a sixteenth.
  constexpr double kMuch = 0.1;
  const std::optional<double> used = tally[Reading::kMemoryUsed];
  const std::optional<double> total = tally[Reading::kMemoryTotal];
  return total && used > kMuch * *total ? used : std::nullopt;
}

std::optional<double> Gpu::UnexplainedMemory() const {
  return tally[Reading::kProcesses] == 0 ? MuchMemoryUsed() : std::nullopt;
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
  throttle_meter.Interrupt();
  health.Interrupt();
}

KnownGpu Gpu::Remembered() const {
  KnownGpu known{number, identity.uuid, identity.name, identity.pci_bus_id, energy_meter.counter()};
  health.WriteTo(known);
  return known;
}

void Gpu::Recall(const KnownGpu& known) {
  if (identity.name.empty()) identity.name = known.name;
  if (identity.pci_bus_id.empty()) identity.pci_bus_id = known.pci_bus_id;
  health.Recall(known);
  if (!known.energy_counter) return;
  const std::optional<double> ours = energy_meter.counter();
  if (!ours && energy_meter.total() == 0) {
    energy_meter = EnergyMeter(*known.energy_counter);
  } else if (health.persistent() && up() && ours &&
             *ours + kMostJoulesBetweenReads < *known.energy_counter) {
    // The store has answered late. Another daemon may have held it until now, and read the counter
    // later than we did, so only a large fall counts. All that this run has seen came after it.
    health.NoteResetBeforeStart("the GPU was reset");
  }
}

std::vector<Reason> Gpu::UnhealthyReasons() const {
  std::vector<Reason> reasons;
  if (!up()) reasons.push_back(Reason::kDown);
  for (const Problem& problem : health.problems()) {
    const Reason reason = problem.fault.reason;
    if (reason != Reason::kDown && (reasons.empty() || reasons.back() != reason))
      reasons.push_back(reason);
  }
  return reasons;
}

bool Gpu::IsNamed(std::string_view name) const {
  if (name.empty()) return false;
  if (name == identity.uuid || name == std::to_string(number) ||
      (name == identity.serial && IsSerial(name)))
    return true;
  return name.find(':') != std::string_view::npos && CanonicalPciAddress(name) == PciAddress();
}

std::string Gpu::PciAddress() const {
  return CanonicalPciAddress(identity.pci_bus_id).value_or("");
}

}  // namespace gputally
