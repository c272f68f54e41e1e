#include "model/node.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

constexpr double kIdleBelow = 0.01;

}  // namespace

void Node::Apply(const DriverReport& report) {
  const bool ok = report.status == DriverStatus::kOk;
  const bool upgraded =
      !report.version.empty() && !driver.version.empty() && report.version != driver.version;
  const bool reloaded = upgraded || report.status == DriverStatus::kNotLoaded;
  std::string last_version = std::move(driver.version);
  driver = report;
  if (!ok) driver.version = std::move(last_version);
  for (Gpu& gpu : gpus) {
    if (reloaded) ClearFault(gpu);
    if (!ok) MarkDown(gpu);
  }
}

Gpu* Node::Admit(const GpuIdentity& identity) {
  if (identity.uuid.empty()) return nullptr;
  if (Gpu* known = FindGpu(identity.uuid)) return known;
  if (gpus.size() == kMaxGpus) return nullptr;
  Gpu& gpu = *gpus.emplace(std::ranges::upper_bound(gpus, identity.index, {}, &Gpu::number));
  gpu.number = identity.index;
  gpu.identity = identity;
  TellPools(gpu);
  return &gpu;
}

void Node::Apply(const GpuReport& report, Time time) {
  Gpu* gpu = Admit(report.identity);
  if (gpu == nullptr) return;
  const Claims claims = TakeClaims(*gpu, report);
  const std::optional<double> joules = gpu->Update(report, time);
  if (ledger) ChargeOwners(*gpu, report, claims, joules, time);
  TellPools(*gpu);
}

Claims Node::TakeClaims(const Gpu& gpu, const GpuReport& report) {
  if (!ledger) return {};
  for (const GpuProcess& each : report.usage.processes) leases.Follow(each.identity);
  Claims claims{.leases = leases.TakeAllocations(gpu.identity.uuid)};
  // The map tells of the present, but the report that ends an outage covers the whole of it.
  if (!gpu.up() && !report.usage.slices.empty()) return claims;
  for (const auto& [slot, jobs] : job_map) {
    if (slot.gpu == gpu.number) claims.jobs[slot.instance] = jobs;
  }
  return claims;
}

void Node::ChargeOwners(Gpu& gpu, const GpuReport& report, const Claims& claims,
                        std::optional<double> joules, Time time) {
  const std::string& uuid = gpu.identity.uuid;
  const Bill bill = Attribute(report.usage, claims, joules.value_or(0),
                              [&](Owner owner) { return ledger->Published(std::move(owner)); });
  const std::optional<double>& busy = report.readings[Reading::kBusy];
  ledger->Post(uuid, bill, busy.has_value(), joules.has_value(), time);
  if (busy) gpu.split_seconds = gpu.split_seconds.value_or(0) + bill.split_seconds;
  if (joules) gpu.idle_joules = gpu.idle_joules.value_or(0) + bill.idle_joules;
  if (!gpu.tally[Reading::kProcesses]) ledger->DropGauges(uuid);

  double held = 0;
  bool still_held = false;
  for (const auto& [tenant, charge] : bill.charges) {
    held += charge.held;
    still_held |= charge.processes.has_value();
  }
  const double observed = report.readings[Reading::kObserved].value_or(0);
  // A report that falls between two samples changes nothing.
  const bool known = busy && (observed > 0 || gpu.held_idle_seconds > 0);
  const bool idle = gpu.up() && known && *busy <= kIdleBelow * observed;
  gpu.held_idle_seconds = still_held && idle ? gpu.held_idle_seconds + held : 0;
}

void Node::CountXid(Gpu& gpu, int xid, double timestamp) {
  gpu.CountXid(xid, timestamp);
  TellPools(gpu);
}

void Node::ClearFault(Gpu& gpu) {
  gpu.hardware_xid.reset();
  // Those that still hold are kept; the rest were only remembered across failed reads.
  for (const Reading reading : Readings::Keys())
    gpu.symptoms[reading] &= gpu.tally.Latest(reading) > 0;
  TellPools(gpu);
}

void Node::MarkDown(Gpu& gpu) {
  gpu.MarkDown();
  if (ledger) ledger->DropGauges(gpu.identity.uuid);
  TellPools(gpu);
}

void Node::TellPools(const Gpu& gpu) {
  const bool healthy = gpu.UnhealthyReasons().empty();
  for (Pool& pool : pools) {
    if (pool.holds_gpus()) pool.Follow(gpu, healthy);
  }
}

void Node::RecordSource(const std::string& source, bool up, double timestamp) {
  SourceState& state = sources[source];
  state.up = up;
  if (up) state.last_success = timestamp;
}

void Node::Advance(Time time) {
  now = time;
  if (ledger) ledger->Expire(time);
}

const Gpu* Node::FindGpu(std::string_view name) const {
  // A GPU that replaced another may have its number.
  const Gpu* found = nullptr;
  const bool by_uuid = name.starts_with("GPU-");
  for (const Gpu& gpu : gpus) {
    const bool matches = by_uuid ? gpu.identity.uuid == name : gpu.IsNamed(name);
    if (matches && (found == nullptr || !found->up())) found = &gpu;
  }
  return found;
}

Gpu* Node::FindGpu(std::string_view name) {
  return const_cast<Gpu*>(std::as_const(*this).FindGpu(name));
}

Pool* Node::FindPool(std::string_view name) {
  const auto pool = std::ranges::find(pools, name, &Pool::name);
  return pool == pools.end() ? nullptr : &*pool;
}

const CudaDevice* Node::CudaDeviceOf(const Gpu& gpu) const {
  if (!cuda || !gpu.up() || gpu.tally[Reading::kMigEnabled] == 1) return nullptr;
  const auto device = std::ranges::find(cuda->devices, gpu.identity.uuid, &CudaDevice::uuid);
  return device == cuda->devices.end() ? nullptr : &*device;
}

}  // namespace gputally
