#include "model/devices/gpu.h"

#include "model/devices/xid.h"

namespace gputally {
namespace {

struct Symptom {
  Reading reading;
  Reason reason;
  bool lasts = false;  // A failed read does not cure it; only a read of 0 does.
};

// Each makes the GPU unhealthy while it is above 0.
constexpr Symptom kSymptoms[] = {
    {Reading::kEccUncorrected, Reason::kEccUncorrected, true},
    {Reading::kRemapPending, Reason::kRemapPending, true},
    {Reading::kRemapFailed, Reason::kRemapFailed, true},
    {Reading::kRetirementPending, Reason::kRetirementPending, true},
    {Reading::kRecoveryAction, Reason::kRecoveryAction},
    {Reading::kThrottledHwThermal, Reason::kHwThermal},
    {Reading::kThrottledHwPowerBrake, Reason::kHwPowerBrake},
};

}  // namespace

std::optional<EnergyMeter::Step> Gpu::Update(const GpuReport& unfiltered, Time now) {
  const GpuReport report = counter_filter.Apply(unfiltered, now);
  if (!up()) energy_meter.NoteAbsence();
  last_report = now;
  condition = report.condition;
  Readings readings = report.readings;
  load.Add(now, readings[Reading::kObserved].value_or(0), readings[Reading::kBusy].value_or(0));

  std::optional<EnergyMeter::Step> energy;
  if (report.energy) {
    energy = energy_meter.Advance(*report.energy, now);
    if (energy->reset_while_away) hardware_xid.reset();
    std::optional<double>& invalid = readings[Reading::kInvalidReadings];
    if (energy->invalid > 0) invalid = invalid.value_or(0) + energy->invalid;
  }
  if (condition != GpuCondition::kAnswering) {
    DropGauges(readings);
    return energy;
  }

  identity = report.identity;
  has_energy = energy.has_value();
  tally.Update(readings);
  for (const Symptom& symptom : kSymptoms) {
    const std::optional<double>& value = readings[symptom.reading];
    if (value || !symptom.lasts) symptoms[symptom.reading] = value > 0;
  }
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

void Gpu::MarkDown() {
  condition = GpuCondition::kLost;
  DropGauges({});
}

void Gpu::DropGauges(const Readings& increments) {
  tally.Suspend(increments);
  for (auto& [link, link_tally] : links) link_tally.Suspend();
  for (auto& [id, instance] : instances) instance.Suspend();
  processes.clear();
  rates = {};
}

void Gpu::CountXid(int xid, WallTime now) {
  xids[xid] = {xids[xid].count + 1, now};
  if (!hardware_xid && MeaningOf(xid).cause == XidCause::kHardware) hardware_xid = xid;
  if (MeaningOf(xid).cause == XidCause::kHardware) energy_meter.ForgetAbsence();
}

void Gpu::ClearFault() {
  hardware_xid.reset();
  // A symptom that the latest reading still shows is kept. The others were only remembered because
  // their reading had begun to fail.
  for (const Reading reading : Readings::Keys()) symptoms[reading] &= tally.Latest(reading) > 0;
}

std::vector<Reason> Gpu::UnhealthyReasons() const {
  std::vector<Reason> reasons;
  if (!up()) reasons.push_back(Reason::kDown);
  if (hardware_xid) reasons.push_back(Reason::kXid);
  for (const Symptom& symptom : kSymptoms) {
    if (up() && symptoms[symptom.reading]) reasons.push_back(symptom.reason);
  }
  return reasons;
}

bool Gpu::IsNamed(std::string_view name) const {
  return name == identity.uuid || name == std::to_string(number);
}

}  // namespace gputally
