#include "fake_nvml/fake_gpu.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <numeric>
#include <stdexcept>

namespace gputally {
namespace {

// In no order, as on real nodes.
std::string Uuid(std::string_view prefix, unsigned gpu, unsigned serial) {
  return fmt::format("{}-{:08x}-fa4e-4000-8000-{:06x}{:06x}", prefix, (gpu + 1) * 2654435761U,
                     serial, gpu);
}

}  // namespace

void CopyText(fake::Text& target, std::string_view text) {
  target[text.copy(target, sizeof target - 1)] = '\0';
}

void FaultPanel::Inject(Function function, Fault fault) {
  board_->faults[static_cast<int>(function)] = fault;
}

void FaultPanel::Heal() {
  for (std::atomic<Fault>& fault : board_->faults) fault = Fault{};
}

uint64_t FaultPanel::Calls(Function function) const {
  if (function != Function::kEvery) return board_->calls[static_cast<int>(function)];
  return std::accumulate(std::begin(board_->calls), std::end(board_->calls), uint64_t{0});
}

FakeGpu::FakeGpu(fake::State& state, int index, std::chrono::microseconds sample_period)
    : FaultPanel(state.gpus[index].board),
      node_(&state),
      state_(&state.gpus[index]),
      index_(index) {
  // The minor differs from the index, so that a mix-up shows.
  state_->readings = {.minor = index ^ 1U, .pci_bus = 0x1AU + 2 * index};
  SetText(&Readings::uuid, Uuid("GPU", index, 0));
  state_->sample_period = sample_period.count();
  SetPower(70);
  for (const unsigned id :
       {nvml::kFieldRetiredSingleBit, nvml::kFieldRetiredDoubleBit, nvml::kFieldRetiredPending,
        nvml::kFieldMemoryTemperature, nvml::kFieldRecoveryAction, nvml::kFieldNvLinkCount,
        nvml::kFieldNvLinkState}) {
    state_->fields[id] = {.known = true, .type = nvml::kValueUnsignedInt};
  }
  for (const unsigned id :
       {nvml::kFieldSwPowerCapTime, nvml::kFieldSyncBoostTime, nvml::kFieldSwThermalTime,
        nvml::kFieldHwThermalTime, nvml::kFieldHwPowerBrakeTime, nvml::kFieldNvLinkDataTx,
        nvml::kFieldNvLinkDataRx}) {
    state_->fields[id] = {.known = true, .type = nvml::kValueUnsignedLongLong};
  }
  for (unsigned id = nvml::kFieldNvLinkMalformedPackets; id <= nvml::kFieldNvLinkSymbolErrors;
       ++id) {
    state_->fields[id] = {.known = true, .type = nvml::kValueUnsignedLongLong};
  }
  SetField(nvml::kFieldMemoryTemperature, 42);
  SetListed(true);
}

std::string FakeGpu::pci_bus_id() const {
  return fmt::format("0000:{:02x}:00.0", readings().pci_bus);
}

void FakeGpu::SetText(fake::Text Readings::* member, std::string_view text) {
  Update([&](Readings& readings) { CopyText(readings.*member, text); });
}

void FakeGpu::SetBusy(double ratio) {
  state_->sequence.Write([&] { state_->busy.Set(fake::Now(), ratio); });
}

void FakeGpu::SetPulse(std::chrono::microseconds on, std::chrono::microseconds cycle) {
  state_->sequence.Write([&] { state_->busy.Set(fake::Now(), 1, on.count(), cycle.count()); });
}

void FakeGpu::SetPower(double watts) {
  state_->sequence.Write([&] { state_->milliwatts.Set(fake::Now(), watts * 1000); });
}

double FakeGpu::TrueBusySeconds() const { return state_->busy.Integral(fake::Now()); }

double FakeGpu::TrueEnergyJoules() const { return state_->milliwatts.Integral(fake::Now()) / 1000; }

void FakeGpu::SetEnergyCounter(uint64_t millijoules) {
  Update([&](Readings& readings) {
    const auto used = static_cast<uint64_t>(state_->milliwatts.Integral(fake::Now()));
    readings.energy_offset_millijoules = millijoules - used;
  });
}

void FakeGpu::SetActivity(unsigned metric, double level, unsigned instance) {
  fake::Activity& activity =
      instance == nvml::kNoInstance ? state_->activity : Instance(instance).activity;
  state_->sequence.Write([&] { activity[metric].Set(fake::Now(), level); });
}

void FakeGpu::SetField(unsigned field, uint64_t value) {
  state_->sequence.Write([&] {
    if (!state_->fields[field].known) {
      state_->fields[field] = {.known = true, .type = nvml::kValueUnsignedLongLong};
    }
    state_->fields[field].result = nvml::kSuccess;
    state_->fields[field].value = value;
  });
}

void FakeGpu::FailField(unsigned field, nvml::Return code) {
  state_->sequence.Write([&] { state_->fields[field].result = code; });
}

void FakeGpu::AddProcess(const GpuProcess& process) {
  const auto pid = static_cast<unsigned>(process.pid);
  fake::ProcessState* const end = state_->processes + state_->process_count;
  fake::ProcessState* slot =
      std::find_if(state_->processes, end, [&](const fake::ProcessState& old) {
        return old.info.pid == pid && old.info.gpu_instance_id == process.instance;
      });
  if (slot == std::end(state_->processes)) throw std::length_error("too many fake processes");
  state_->sequence.Write([&] {
    if (slot == end) state_->processes[state_->process_count++] = {};
    const unsigned compute_instance = process.instance == nvml::kNoInstance ? nvml::kNoInstance : 0;
    slot->info = {pid, process.memory, process.instance, compute_instance};
    slot->lists = process.lists;
    slot->busy.Set(fake::Now(), process.busy);
  });
}

void FakeGpu::RemoveProcess(int pid) {
  state_->sequence.Write([&] {
    for (unsigned i = state_->process_count; i-- > 0;) {
      if (state_->processes[i].info.pid != static_cast<unsigned>(pid)) continue;
      state_->processes[i] = state_->processes[--state_->process_count];
    }
  });
}

std::string FakeGpu::AddInstance(unsigned id, std::string_view profile, uint64_t memory) {
  fake::InstanceState* slot =
      std::ranges::find(state_->instances, false, &fake::InstanceState::exists);
  if (slot == std::end(state_->instances)) throw std::length_error("too many MIG instances");
  std::string uuid = Uuid("MIG", index_, ++instances_made_);
  state_->sequence.Write([&] {
    state_->readings.mig_enabled = true;
    *slot = {.exists = true, .id = id, .memory_total = memory};
    CopyText(slot->profile, profile);
    CopyText(slot->uuid, uuid);
  });
  return uuid;
}

void FakeGpu::RemoveInstance(unsigned id) {
  fake::InstanceState& instance = Instance(id);
  state_->sequence.Write([&] { instance.exists = false; });
}

void FakeGpu::RaiseXid(unsigned xid) {
  node_->events[node_->event_count % fake::kEventBuffer] = {index_, xid};
  ++node_->event_count;
  syscall(SYS_futex, &node_->event_count, FUTEX_WAKE, INT_MAX);
}

fake::InstanceState& FakeGpu::Instance(unsigned id) {
  for (fake::InstanceState& instance : state_->instances) {
    if (instance.exists && instance.id == id) return instance;
  }
  throw std::out_of_range(fmt::format("GPU {} has no MIG instance {}", index_, id));
}

}  // namespace gputally
