#pragma once

#include <map>

#include "model/accounting/bill.h"
#include "model/inventory/devices.h"

namespace gputally {

// What the GPU and each of its MIG instances did in the report that Devices has just taken.
std::map<int, DeviceFacts> FactsOf(const GpuReport& report, const Devices::Update& update);

// Adds the instances that the bill charges for and the report did not describe, as when one has
// just been destroyed. Their hours are still no whole GPU's.
void AddUndescribedInstances(Bill& bill);

}  // namespace gputally
