#include "record/receipt.h"

#include <algorithm>

#include "base/dates.h"

namespace gputally {

Receipt::Gpu ReceiptGpu(const BilledDevice& device, DeviceUse use) {
  const auto ratio = [](double part, double whole) {
    return whole > 0 ? std::optional(std::min(1.0, part / whole)) : std::nullopt;
  };
  const std::optional<double> busy = ratio(use.amounts.busy, use.observed);
  // The first reading may reach back to before the job.
  for (double* time : {&use.observed, &use.stalled, &use.throttled, &use.profiled, &use.gpu_busy,
                       &use.power_capped, &use.overheated, &use.power_braked})
    *time = std::min(*time, use.present);
  // A MIG instance has neither busy time nor energy of its own.
  if (device.instance != kWholeGpu) use.amounts = {.held = use.amounts.held};
  return {device, use, busy, ratio(use.sm_active, use.profiled),
          ratio(use.tensor_active, use.profiled)};
}

static void Keys(JsonKeys& json, Receipt::Gpu& gpu) {
  const bool is_whole = gpu.device.instance == kWholeGpu;
  json("gpu", gpu.device.number);
  json("uuid", gpu.device.uuid);
  json("name", gpu.device.name);
  json.NullIf(is_whole, "mig_instance", gpu.device.instance);
  json.NullIf(is_whole, "mig_profile", gpu.device.mig_profile);
  json("held_seconds", gpu.use.amounts.held);
  json.NullIf(!is_whole, "busy_seconds", gpu.use.amounts.busy);
  json.NullIf(!is_whole, "energy_joules", gpu.use.amounts.joules);
  json("present_seconds", gpu.use.present);
  json("observed_seconds", gpu.use.observed);
  json("busy_ratio", gpu.busy_ratio);
  json("estimated_busy_seconds", gpu.use.estimated);
  json("stalled_seconds", gpu.use.stalled);
  json("throttled_seconds", gpu.use.throttled);
  // A daemon of 0.2.0 sends none of these four.
  json.OnlyIf(true, "power_capped_seconds", gpu.use.power_capped);
  json.OnlyIf(true, "overheated_seconds", gpu.use.overheated);
  json.OnlyIf(true, "power_braked_seconds", gpu.use.power_braked);
  json.OnlyIf(true, "gpu_busy_seconds", gpu.use.gpu_busy);
  json("had_process", gpu.use.had_process);
  json.Whole("peak_memory_bytes", gpu.use.peak_memory);
  json.Whole("memory_total_bytes", gpu.use.total_memory);
  json("sole_profiled_seconds", gpu.use.profiled);
  json("sm_active_ratio", gpu.sm_active_ratio);
  json("tensor_active_ratio", gpu.tensor_active_ratio);
}

void Keys(JsonKeys& json, Receipt& receipt) {
  json("owner", receipt.job.owner);
  json("start_timestamp_seconds", receipt.job.start);
  json("end_timestamp_seconds", receipt.job.end);
  json("running", receipt.job.running);
  json("stopped_seconds", receipt.job.stopped_seconds);
  json("gpus", receipt.gpus);
  json("events", receipt.events);
  // A daemon of 0.2.0 sends none of these.
  json.OnlyIf(true, "unbilled_seconds", receipt.unbilled_seconds);
  json.OnlyIf(true, "unseen_seconds", receipt.unseen_seconds);
  json.OnlyIf(true, "weaknesses", receipt.weaknesses);
  json.OnlyIf(true, "ended_by", receipt.ended_by);
}

std::string ReceiptJson(const Receipt& receipt) {
  nlohmann::ordered_json json = EncodeJson(receipt);
  json["start"] = FormatRfc3339(receipt.job.start);
  json["end"] = FormatRfc3339(receipt.job.end);
  json["findings"] = FindingsIn(receipt);
  return JsonText(json, 2) + '\n';
}

}  // namespace gputally
