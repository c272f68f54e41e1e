// dcgm-exporter's default series, under its names and in its units.

#include <algorithm>
#include <cmath>

#include "metrics/dcgm_rows.h"
#include "metrics/metric.h"
#include "model/health/xid.h"

namespace gputally {
namespace {

using enum Reading;

constexpr double kMegahertz = 1e6;
constexpr double kPercent = 0.01;
constexpr double kMebibyte = 1 << 20;
// DCGM divides the driver's kibibytes by 1000.
constexpr double kNvLinkUnit = 1024 * 1000;

Series OfRows(std::function<Number(const DcgmRow&)> value) {
  return {"", [value = std::move(value)](const Node& node, FamilyBuilder& family) {
            for (const DcgmRow& row : DcgmRows(node)) {
              const Number number = value(row);
              for (const Labels& labels : row.copies) family.Add(labels, number);
            }
          }};
}

// DCGM's integers drop the fraction. The slack keeps 0.29 / 0.01 from becoming 28.
Number Whole(Number value, double unit) {
  return value ? Number(std::floor(*value / unit + 1e-9)) : std::nullopt;
}

// Each MIG instance repeats the board's value.
Series OfBoard(Reading reading, double unit = 1) {
  return OfRows([=](const DcgmRow& row) { return Whole(row.gpu->tally[reading], unit); });
}

Series OfOwn(Reading reading, double unit) {
  return OfRows([=](const DcgmRow& row) { return Whole(row.own()[reading], unit); });
}

// The driver tells only the device's figure, so pods share it as they do its busy time.
Number PodsPart(const DcgmRow& row, Number value) {
  if (!row.pod_use || value.value_or(0) == 0) return value;
  return row.pod_use->part ? Number(*value * *row.pod_use->part) : std::nullopt;
}

// A full load can read a little over 1.
Number AtMostOne(Number ratio) { return ratio ? Number(std::min(*ratio, 1.0)) : std::nullopt; }

Number BusyPercent(const DcgmRow& row) {
  const Number device = row.own()[kUtilization];
  return Whole(device && row.pod_use ? AtMostOne(row.pod_use->busy) : device, kPercent);
}

Number MemoryPercent(const DcgmRow& row) {
  return Whole(PodsPart(row, row.own()[kMemoryUtilization]), kPercent);
}

Number UsedMebibytes(const DcgmRow& row) {
  return Whole(row.pod_use ? row.pod_use->memory : row.own()[kMemoryUsed], kMebibyte);
}

Number EngineActive(const DcgmRow& row) {
  const Rates& rates = row.own_rates();
  if (rates[kGraphicsActive]) return PodsPart(row, AtMostOne(rates[kGraphicsActive]));
  return AtMostOne(rates.busy() && row.pod_use ? row.pod_use->busy : rates.busy());
}

Number Watts(const DcgmRow& row) { return row.gpu->tally[kPower]; }

Number Millijoules(const DcgmRow& row) {
  return row.gpu->has_energy ? Whole(row.gpu->energy_meter.total(), 1e-3) : std::nullopt;
}

void AddLastXid(const Node& node, FamilyBuilder& family) {
  for (const DcgmRow& row : DcgmRows(node)) {
    const auto last = std::ranges::max_element(row.gpu->xids, {},
                                               [](const auto& entry) { return entry.second.last; });
    if (last == row.gpu->xids.end()) continue;
    const int xid = last->first;
    for (const Labels& labels : row.copies) {
      family.Add(labels + Label{"err_code", std::to_string(xid)} +
                     Label{"err_msg", std::string(MeaningOf(xid).description)},
                 xid);
    }
  }
}

Series OfActivity(Reading reading) {
  return OfRows(
      [=](const DcgmRow& row) { return PodsPart(row, AtMostOne(row.own_rates()[reading])); });
}

Series OfPcie(Reading reading) {
  return OfRows([=](const DcgmRow& row) { return Whole(row.own_rates()[reading], 1); });
}

Series OfNvLink() {
  return OfRows([](const DcgmRow& row) { return Whole(row.gpu->rates.nvlink(), kNvLinkUnit); });
}

}  // namespace

Section DcgmSection() {
  constexpr auto kGauge = prometheus::MetricType::Gauge;
  constexpr auto kCounter = prometheus::MetricType::Counter;
  return {
      "dcgm-exporter's names",
      "Only with `--compat.dcgm`. These have dcgm-exporter's units and labels in place of the "
      "above.\n"
      "See [Migrating](migrating.md).",
      {{"DCGM_FI_DEV_SM_CLOCK", kGauge, "Clock of the multiprocessors, in MHz.",
        OfBoard(kSmClock, kMegahertz)},
       {"DCGM_FI_DEV_MEM_CLOCK", kGauge, "Clock of the memory, in MHz.",
        OfBoard(kMemoryClock, kMegahertz)},
       {"DCGM_FI_DEV_MEMORY_TEMP", kGauge, "Degrees Celsius of the memory.",
        OfBoard(kMemoryTemperature)},
       {"DCGM_FI_DEV_GPU_TEMP", kGauge, "Degrees Celsius of the chip.", OfBoard(kTemperature)},
       {"DCGM_FI_DEV_POWER_USAGE", kGauge, "Watts that the board draws.", OfRows(Watts)},
       {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", kCounter,
        "Millijoules that the board has used since gputally started.", OfRows(Millijoules)},
       {"DCGM_FI_DEV_PCIE_REPLAY_COUNTER", kCounter, "PCIe packets sent again.",
        OfBoard(kPcieReplays)},
       {"DCGM_FI_DEV_GPU_UTIL", kGauge,
        "Percent of the driver's latest sample that was busy; where pods share the GPU, each pod's "
        "own busy share of the latest interval.",
        OfRows(BusyPercent)},
       {"DCGM_FI_DEV_MEM_COPY_UTIL", kGauge,
        "Percent of the driver's latest sample in which memory was read or written.",
        OfRows(MemoryPercent)},
       {"DCGM_FI_DEV_ENC_UTIL", kGauge, "Percent of the video encoder in use.",
        OfOwn(kEncoderUtilization, kPercent)},
       {"DCGM_FI_DEV_DEC_UTIL", kGauge, "Percent of the video decoder in use.",
        OfOwn(kDecoderUtilization, kPercent)},
       {"DCGM_FI_DEV_XID_ERRORS",
        kGauge,
        "The code of the latest Xid; absent until there is one.",
        {"`err_code`, `err_msg`", AddLastXid}},
       {"DCGM_FI_DEV_FB_FREE", kGauge, "MiB of memory that can be allocated.",
        OfOwn(kMemoryFree, kMebibyte)},
       {"DCGM_FI_DEV_FB_USED", kGauge,
        "MiB of memory allocated; where pods share the GPU, each pod's own.",
        OfRows(UsedMebibytes)},
       {"DCGM_FI_DEV_FB_RESERVED", kGauge, "MiB of memory that the driver keeps.",
        OfOwn(kMemoryReserved, kMebibyte)},
       {"DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL", kCounter,
        "NVLink payload in both directions, in 1000 KiB a second. A rate, though dcgm-exporter "
        "calls it a counter.",
        OfNvLink()},
       {"DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", kCounter,
        "Memory rows replaced after errors that ECC could not correct.",
        OfBoard(kRemappedUncorrectable)},
       {"DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS", kCounter,
        "Memory rows replaced after errors that ECC corrected.", OfBoard(kRemappedCorrectable)},
       {"DCGM_FI_DEV_ROW_REMAP_FAILURE", kGauge, "1 if a memory row could not be replaced.",
        OfBoard(kRemapFailed)},
       {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", kGauge,
        "Share of the latest span in which a kernel or graphics work ran. Without GPM, as "
        "before Hopper, it comes from busy time, which counts copies too. A span is one to six "
        "intervals.",
        OfRows(EngineActive)},
       {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", kGauge,
        "Share of the latest span in which the tensor cores worked.", OfActivity(kTensorActive)},
       {"DCGM_FI_PROF_DRAM_ACTIVE", kGauge,
        "Memory bandwidth against its peak, over the latest span.", OfActivity(kDramActive)},
       {"DCGM_FI_PROF_PCIE_TX_BYTES", kGauge,
        "Bytes a second that the GPU sent over PCIe in the latest span.", OfPcie(kPcieTransmitted)},
       {"DCGM_FI_PROF_PCIE_RX_BYTES", kGauge,
        "Bytes a second that the GPU received over PCIe in the latest span.",
        OfPcie(kPcieReceived)}}};
}

}  // namespace gputally
