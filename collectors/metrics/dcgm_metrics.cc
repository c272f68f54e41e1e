// dcgm-exporter's default series, under its names and in its units.

#include <algorithm>
#include <cmath>
#include <map>

#include "metrics/dcgm_rows.h"
#include "metrics/metric.h"
#include "model/devices/xid.h"

namespace gputally {
namespace {

using enum Reading;

constexpr double kMegahertz = 1e6;
constexpr double kPercent = 0.01;
constexpr double kMebibyte = 1 << 20;
// DCGM divides the driver's kibibytes by 1000.
constexpr double kNvLinkUnit = 1024 * 1000;
// A report is timed when it arrives, which is too rough for a shorter span.
constexpr double kShortestNvLinkSpan = 0.5;

Source OfRows(std::function<Number(const DcgmRow&)> value) {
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
Source OfBoard(Reading reading, double unit = 1) {
  return OfRows([=](const DcgmRow& row) { return Whole(row.gpu->tally[reading], unit); });
}

Source OfOwn(Reading reading, double unit) {
  return OfRows([=](const DcgmRow& row) { return Whole(row.own()[reading], unit); });
}

Number Watts(const DcgmRow& row) { return row.gpu->tally[kPower]; }

Number Millijoules(const DcgmRow& row) {
  return row.gpu->has_energy ? Whole(row.gpu->energy_meter.total(), 1e-3) : std::nullopt;
}

void AddLastXid(const Node& node, FamilyBuilder& family) {
  for (const DcgmRow& row : DcgmRows(node)) {
    const auto last = std::ranges::max_element(
        row.gpu->xids, {}, [](const auto& entry) { return entry.second.last_timestamp; });
    if (last == row.gpu->xids.end()) continue;
    const int xid = last->first;
    for (const Labels& labels : row.copies) {
      family.Add(labels + Label{"err_code", std::to_string(xid)} +
                     Label{"err_msg", std::string(MeaningOf(xid).description)},
                 xid);
    }
  }
}

// A counter, and the clock that it is measured against.
struct Progress {
  double amount = 0;
  double seconds = 0;
};

struct Sighting {
  Progress now;
  Progress start;  // Where to measure from if the counter has not been seen before.
};

// Turns counters into the rates that DCGM publishes: their growth since the previous render. After
// a report too short to measure anything, the earlier rate stands.
class Rates {
 public:
  using Look = std::function<std::optional<Sighting>(const DcgmRow&)>;

  Rates(Look look, double shortest_span, Number (*finish)(Number))
      : look_(std::move(look)), shortest_span_(shortest_span), finish_(finish) {}

  void operator()(const Node& node, FamilyBuilder& family) {
    // A meter ends with its reading, so no rate reaches across a gap.
    std::map<std::string, Meter> earlier = std::exchange(meters_, {});
    for (const DcgmRow& row : DcgmRows(node)) {
      if (row.gpu->condition != GpuCondition::kAnswering) continue;
      const std::optional<Sighting> seen = look_(row);
      if (!seen) continue;
      const std::string& uuid =
          row.instance != nullptr ? row.instance->uuid : row.gpu->identity.uuid;
      Meter meter = earlier.try_emplace(uuid, Meter{seen->start}).first->second;
      if (const double span = seen->now.seconds - meter.last.seconds; span > shortest_span_) {
        meter = {seen->now, (seen->now.amount - meter.last.amount) / span};
      }
      meters_[uuid] = meter;
      for (const Labels& labels : row.copies) family.Add(labels, finish_(meter.rate));
    }
  }

 private:
  struct Meter {
    Progress last;
    Number rate;
  };

  Look look_;
  double shortest_span_;
  Number (*finish_)(Number);
  std::map<std::string, Meter> meters_;
};

Source OfProfiled(Reading reading, Number (*finish)(Number)) {
  const auto look = [reading](const DcgmRow& row) -> std::optional<Sighting> {
    const Tally& tally = row.own();
    if (!tally[reading] || !tally[kProfiled]) return std::nullopt;
    const Progress now{*tally[reading], *tally[kProfiled]};
    return Sighting{now,
                    {now.amount - *tally.Latest(reading), now.seconds - *tally.Latest(kProfiled)}};
  };
  return {"", Rates(look, 0, finish)};
}

// A full load can read a little over 1.
Source OfActivity(Reading reading) {
  return OfProfiled(reading,
                    [](Number rate) { return rate ? Number(std::min(*rate, 1.0)) : std::nullopt; });
}

Source OfPcie(Reading reading) {
  return OfProfiled(reading, [](Number rate) { return Whole(rate, 1); });
}

Source OfNvLink() {
  const auto look = [](const DcgmRow& row) -> std::optional<Sighting> {
    const Number sent = row.gpu->tally[kNvLinkTransmitted];
    const Number received = row.gpu->tally[kNvLinkReceived];
    if (!sent || !received) return std::nullopt;
    const Progress now{*sent + *received, Seconds(row.gpu->last_report.time_since_epoch())};
    return Sighting{now, now};
  };
  return {"",
          Rates(look, kShortestNvLinkSpan, [](Number rate) { return Whole(rate, kNvLinkUnit); })};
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
       {"DCGM_FI_DEV_GPU_UTIL", kGauge, "Percent of the driver's latest sample that was busy.",
        OfOwn(kUtilization, kPercent)},
       {"DCGM_FI_DEV_MEM_COPY_UTIL", kGauge,
        "Percent of that sample in which memory was read or written.",
        OfOwn(kMemoryUtilization, kPercent)},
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
       {"DCGM_FI_DEV_FB_USED", kGauge, "MiB of memory allocated.", OfOwn(kMemoryUsed, kMebibyte)},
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
        "Share of the latest interval in which a kernel or graphics work ran.",
        OfActivity(kGraphicsActive)},
       {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", kGauge,
        "Share of the latest interval in which the tensor cores worked.",
        OfActivity(kTensorActive)},
       {"DCGM_FI_PROF_DRAM_ACTIVE", kGauge,
        "Memory bandwidth against its peak, over the latest interval.", OfActivity(kDramActive)},
       {"DCGM_FI_PROF_PCIE_TX_BYTES", kGauge,
        "Bytes a second that the GPU sent over PCIe in the latest interval.",
        OfPcie(kPcieTransmitted)},
       {"DCGM_FI_PROF_PCIE_RX_BYTES", kGauge,
        "Bytes a second that the GPU received over PCIe in the latest interval.",
        OfPcie(kPcieReceived)}}};
}

}  // namespace gputally
