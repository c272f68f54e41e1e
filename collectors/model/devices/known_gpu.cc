#include "model/devices/known_gpu.h"

#include <algorithm>

#include "model/devices/symptoms.h"

namespace gputally {
namespace {

// More than a board can use between two reads of its energy counter: 2 kW for two minutes.
constexpr double kMostJoulesBetweenReads = 240'000;

// Another daemon may have held the store until now, and read the counter later than we did. So only
// a fall that our reading's age cannot explain shows a reset.
bool HasFallenFrom(const Gpu& gpu, double stored_counter) {
  const std::optional<double> ours = gpu.energy_meter.counter();
  return gpu.up() && ours && *ours + kMostJoulesBetweenReads < stored_counter;
}

}  // namespace

KnownGpu Remembered(const Gpu& gpu) {
  return {.number = gpu.number,
          .uuid = gpu.identity.uuid,
          .name = gpu.identity.name,
          .pci_bus_id = gpu.identity.pci_bus_id,
          .energy_counter = gpu.energy_meter.counter(),
          .most_links = gpu.most_links,
          .cured = gpu.cured,
          .faults = gpu.health.Faults()};
}

void Recall(Gpu& gpu, const KnownGpu& known, WallTime now) {
  if (gpu.identity.name.empty()) gpu.identity.name = known.name;
  if (gpu.identity.pci_bus_id.empty()) gpu.identity.pci_bus_id = known.pci_bus_id;
  gpu.most_links = std::max(gpu.most_links, known.most_links);
  gpu.cured = std::max(gpu.cured, known.cured);
  // If the store answers late, the kernel log has been taken in from its start.
  gpu.health.EndIf(
      [&](const GpuHealth::Problem& each) {
        return each.fault.code != 0 && each.fault.since <= known.cured;
      },
      "that was before gputally started");
  for (const Fault& fault : known.faults) gpu.health.Recall(fault);
  if (!known.energy_counter) return;
  if (!gpu.energy_meter.counter() && gpu.energy_meter.total() == 0) {
    gpu.energy_meter = EnergyMeter(*known.energy_counter);
  } else if (HasFallenFrom(gpu, *known.energy_counter)) {
    // The store has answered late. Whatever this run has seen came after that reset.
    CureAsByReset(gpu, "the GPU was reset", now, Time::min());
  }
}

}  // namespace gputally
