#include "model/accounting/device_facts.h"

namespace gputally {
namespace {

constexpr char kUnknownProfile[] = "unknown";

DeviceFacts Describe(BilledDevice device, const Readings& readings) {
  const bool profiled = readings[Reading::kSmActive] && readings[Reading::kTensorActive];
  return {.device = std::move(device),
          .total_memory = readings[Reading::kMemoryTotal],
          .observed = readings[Reading::kObserved].value_or(0),
          .profiled = profiled ? readings[Reading::kProfiled].value_or(0) : 0,
          .sm_active = profiled ? *readings[Reading::kSmActive] : 0,
          .tensor_active = profiled ? *readings[Reading::kTensorActive] : 0};
}

BilledDevice InstanceOf(BilledDevice board, int instance, const std::string& profile) {
  board.instance = instance;
  board.mig_profile = profile.empty() ? kUnknownProfile : profile;
  return board;
}

}  // namespace

std::map<int, DeviceFacts> FactsOf(const GpuReport& report, const Devices::Update& update) {
  const Gpu& gpu = *update.gpu;
  const BilledDevice board{gpu.number, gpu.identity.uuid, gpu.identity.name};
  std::map<int, DeviceFacts> facts = {{kWholeGpu, Describe(board, report.readings)}};
  facts[kWholeGpu].stalled = update.stalled_seconds;
  facts[kWholeGpu].gpu_busy = report.readings[Reading::kBusy].value_or(0);
  for (const auto& [id, instance] : gpu.instances) {
    const bool reported = report.instances && report.instances->contains(id);
    facts[id] = Describe(InstanceOf(board, id, instance.profile),
                         reported ? report.instances->at(id).readings : Readings());
  }
  for (auto& [id, each] : facts) {
    each.throttled = update.throttling.seconds;
    each.power_capped = update.throttling.power_capped;
    each.overheated = update.throttling.overheated;
    each.power_braked = update.throttling.power_braked;
  }
  return facts;
}

void AddUndescribedInstances(Bill& bill) {
  const BilledDevice board = bill.devices[kWholeGpu].device;
  for (const auto& [tenant, charge] : bill.charges) {
    if (bill.devices.contains(tenant.instance)) continue;
    bill.devices[tenant.instance].device = InstanceOf(board, tenant.instance, "");
  }
}

}  // namespace gputally
