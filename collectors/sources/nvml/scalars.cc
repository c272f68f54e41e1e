#include "sources/nvml/scalars.h"

#include <limits>
#include <utility>

#include "base/text.h"

namespace gputally::nvml {
namespace {

using Group::kCore;
using Group::kEcc;
using Group::kMig;
using Group::kModes;
using Group::kPcie;
using Group::kThrottle;
using Group::kVideo;
using enum Reading;
using Number = std::optional<double>;
using Wide = unsigned long long;

enum class Pace {
  kLive,   // Cheap: at every report.
  kSlow,   // Costly: see Options::SlowPace.
  kFixed,  // Until it has been read once.
};
using enum Pace;

// What the driver gives: the factor to our unit, and the most that can be true.
struct Unit {
  double factor;
  double max;
};
constexpr Unit kFlag{1, 1};
constexpr Unit kPercent{0.01, 100};
constexpr Unit kFanPercent{0.01, 200};
constexpr Unit kCelsius{1, 200};
constexpr Unit kMilliwatts{0.001, 1e7};
constexpr Unit kMillijoules{0.001, 0x1p53};
constexpr Unit kMegahertz{1e6, 50'000};
constexpr Unit kSmall{1, 64};
constexpr Unit kEvents{1, 0xFFFFFFFE};
constexpr Unit kNanoseconds{1e-9, 0x1p62};

template <auto kFunction, unsigned... kArgs>
Number Get(Board& board) {
  return board.Get(board.nvml().*kFunction, kArgs...);
}

// For calls that give a second value, which is of no use here.
template <auto kFunction>
Number GetFirst(Board& board) {
  unsigned first = 0;
  unsigned second = 0;
  if (!board.Call(board.nvml().*kFunction, board.handle(), &first, &second)) return std::nullopt;
  return first;
}

template <unsigned kId>
Number Field(Board& board) {
  return board.Field(kId);
}

template <unsigned kType, unsigned kCounter>
Number Ecc(Board& board) {
  return board.Get<Wide>(board.nvml().DeviceGetTotalEccErrors, kType, kCounter);
}

// A board without the sensor answers 0.
Number MemoryTemperature(Board& board) {
  const Number celsius = board.Field(kFieldMemoryTemperature);
  return celsius == 0 ? std::nullopt : celsius;
}

// 32 stands for "unknown".
Number PerformanceState(Board& board) {
  const Number state = board.Get(board.nvml().DeviceGetPerformanceState);
  return state == 32 ? std::nullopt : state;
}

Number SramThresholdExceeded(Board& board) {
  SramStatus status{.version = kSramStatusVersion};
  if (!board.Call(board.nvml().DeviceGetSramEccErrorStatus, board.handle(), &status)) {
    return std::nullopt;
  }
  return status.threshold_exceeded;
}

template <unsigned kClock>
constexpr auto kClockOf = Get<&Library::DeviceGetClockInfo, kClock>;
template <unsigned kClock>
constexpr auto kMaxClockOf = Get<&Library::DeviceGetMaxClockInfo, kClock>;
template <unsigned kThreshold>
constexpr auto kThresholdOf = Get<&Library::DeviceGetTemperatureThreshold, kThreshold>;

struct Scalar {
  Reading reading;
  Group group;
  Pace pace;
  Unit unit;
  Number (*read)(Board&);
};

constexpr Scalar kScalars[] = {
    {kTemperature, kCore, kLive, kCelsius, Get<&Library::DeviceGetTemperature, kTemperatureGpu>},
    {kMemoryTemperature, kCore, kLive, kCelsius, MemoryTemperature},
    {kPowerLimit, kCore, kLive, kMilliwatts, Get<&Library::DeviceGetEnforcedPowerLimit>},
    {kGraphicsClock, kCore, kLive, kMegahertz, kClockOf<kClockGraphics>},
    {kSmClock, kCore, kLive, kMegahertz, kClockOf<kClockSm>},
    {kMemoryClock, kCore, kLive, kMegahertz, kClockOf<kClockMemory>},
    {kVideoClock, kCore, kLive, kMegahertz, kClockOf<kClockVideo>},
    {kMaxSmClock, kCore, kFixed, kMegahertz, kMaxClockOf<kClockSm>},
    {kMaxMemoryClock, kCore, kFixed, kMegahertz, kMaxClockOf<kClockMemory>},
    {kFanSpeed, kCore, kLive, kFanPercent, Get<&Library::DeviceGetFanSpeed>},

    {Reading::kEccCorrected, kEcc, kLive, kEvents, Ecc<nvml::kEccCorrected, kEccVolatile>},
    {Reading::kEccUncorrected, kEcc, kLive, kEvents, Ecc<nvml::kEccUncorrected, kEccVolatile>},
    {kEccLifetimeCorrected, kEcc, kSlow, kEvents, Ecc<nvml::kEccCorrected, kEccAggregate>},
    {kEccLifetimeUncorrected, kEcc, kSlow, kEvents, Ecc<nvml::kEccUncorrected, kEccAggregate>},
    {kRetiredSingleBit, kEcc, kSlow, kEvents, Field<kFieldRetiredSingleBit>},
    {kRetiredDoubleBit, kEcc, kSlow, kEvents, Field<kFieldRetiredDoubleBit>},
    {kRetirementPending, kEcc, kSlow, kFlag, Field<kFieldRetiredPending>},
    {kSramThresholdExceeded, kEcc, kSlow, kFlag, SramThresholdExceeded},
    {kRecoveryAction, kEcc, kLive, kSmall, Field<kFieldRecoveryAction>},

    {kSwPowerCapTime, kThrottle, kLive, kNanoseconds, Field<kFieldSwPowerCapTime>},
    {kSyncBoostTime, kThrottle, kLive, kNanoseconds, Field<kFieldSyncBoostTime>},
    {kShutdownTemperature, kThrottle, kFixed, kCelsius, kThresholdOf<kThresholdShutdown>},
    {kSlowdownTemperature, kThrottle, kFixed, kCelsius, kThresholdOf<kThresholdSlowdown>},
    {kMemoryMaxTemperature, kThrottle, kFixed, kCelsius, kThresholdOf<kThresholdMemoryMax>},
    {kGpuMaxTemperature, kThrottle, kFixed, kCelsius, kThresholdOf<kThresholdGpuMax>},

    {kPerformanceState, kModes, kLive, {1, 15}, PerformanceState},
    {kComputeMode, kModes, kLive, {1, 3}, Get<&Library::DeviceGetComputeMode>},
    {kPersistenceEnabled, kModes, kLive, kFlag, Get<&Library::DeviceGetPersistenceMode>},
    {kEccEnabled, kModes, kSlow, kFlag, GetFirst<&Library::DeviceGetEccMode>},
    {kMigEnabled, kMig, kSlow, kFlag, GetFirst<&Library::DeviceGetMigMode>},

    {kPcieGeneration, kPcie, kLive, kSmall, Get<&Library::DeviceGetCurrPcieLinkGeneration>},
    {kPcieMaxGeneration, kPcie, kFixed, kSmall, Get<&Library::DeviceGetMaxPcieLinkGeneration>},
    {kPcieLanes, kPcie, kSlow, kSmall, Get<&Library::DeviceGetCurrPcieLinkWidth>},
    {kPcieMaxLanes, kPcie, kFixed, kSmall, Get<&Library::DeviceGetMaxPcieLinkWidth>},
    {kPcieReplays, kPcie, kSlow, kEvents, Get<&Library::DeviceGetPcieReplayCounter>},

    {kEncoderUtilization, kVideo, kLive, kPercent, GetFirst<&Library::DeviceGetEncoderUtilization>},
    {kDecoderUtilization, kVideo, kLive, kPercent, GetFirst<&Library::DeviceGetDecoderUtilization>},
};

constexpr std::pair<Reading, Wide> kThrottleReasons[] = {
    {kThrottledApplicationsClocks, kReasonApplicationsClocks},
    {kThrottledSwPowerCap, kReasonSwPowerCap},
    {kThrottledHwSlowdown, kReasonHwSlowdown},
    {kThrottledSyncBoost, kReasonSyncBoost},
    {kThrottledSwThermal, kReasonSwThermal},
    {kThrottledHwThermal, kReasonHwThermal},
    {kThrottledHwPowerBrake, kReasonHwPowerBrake},
    {kThrottledDisplayClocks, kReasonDisplayClocks},
};

// "580.82.07" gives 580 and 82. A version that cannot be read is taken for the newest.
std::pair<int, int> ParseVersion(std::string_view version) {
  const std::vector<std::string_view> parts = Split(version, ".");
  const std::optional<int> major = parts.size() < 2 ? std::nullopt : ParseNumber<int>(parts[0]);
  if (!major) return {std::numeric_limits<int>::max(), 0};
  return {*major, ParseNumber<int>(parts[1]).value_or(0)};
}

void ReadThrottleReasons(Board& board, Readings& readings, EnumArray<Reading, bool>& failed) {
  const auto& newer = board.nvml().DeviceGetCurrentClocksEventReasons;
  const std::optional<Wide> mask = board.Get<Wide>(
      newer.address != nullptr ? newer : board.nvml().DeviceGetCurrentClocksThrottleReasons);
  const bool valid = board.Within(mask, 0xFFFF).has_value();
  for (const auto& [reading, bit] : kThrottleReasons) {
    readings[reading] = valid ? Number((*mask & bit) != 0) : std::nullopt;
    failed[reading] = board.failed();
  }
}

struct RemappedRows {
  unsigned correctable = 0;
  unsigned uncorrectable = 0;
  unsigned pending = 0;
  unsigned failed = 0;
};

std::optional<RemappedRows> GetRemappedRows(Board& board) {
  RemappedRows rows;
  if (!board.Call(board.nvml().DeviceGetRemappedRows, board.handle(), &rows.correctable,
                  &rows.uncorrectable, &rows.pending, &rows.failed)) {
    return std::nullopt;
  }
  return rows;
}

void ReadRemappedRows(Board& board, CounterReader& counters, GpuReport& report) {
  constexpr double kMostRows = 65536;  // A board has some hundreds or thousands to spare.
  const std::optional<RemappedRows> rows = GetRemappedRows(board);
  Readings& readings = report.readings;
  const bool supported = rows || board.failed();
  const auto count = [&](Reading reading, unsigned RemappedRows::* member) {
    // The call above serves both counters; only a recheck makes another.
    bool first = true;
    readings[reading] = counters.Read(reading, [&]() -> Number {
      const auto answer = std::exchange(first, false) ? rows : GetRemappedRows(board);
      return answer ? board.Within((*answer).*member, kMostRows) : std::nullopt;
    });
  };
  if (rows) {
    readings[kRemapPending] = board.Within(rows->pending, kFlag.max);
    readings[kRemapFailed] = board.Within(rows->failed, kFlag.max);
    count(kRemappedCorrectable, &RemappedRows::correctable);
    count(kRemappedUncorrectable, &RemappedRows::uncorrectable);
  }
  for (const Reading each :
       {kRemapPending, kRemapFailed, kRemappedCorrectable, kRemappedUncorrectable}) {
    report.failed[each] = supported && !readings[each];
  }
}

}  // namespace

ScalarReader::ScalarReader(const Options& options, std::string_view driver_version,
                           CounterReader& counters)
    : options_(options), counters_(counters), driver_(ParseVersion(driver_version)) {}

GpuReport ScalarReader::Read(Board& board, bool slow_due) {
  // Even a refusal can cost half a millisecond, so what the board has never given is asked seldom.
  constexpr int kSlowPacesAfterRefusal = 10;
  const bool refused_due = slow_due && slow_paces_++ % kSlowPacesAfterRefusal == 0;
  for (const Scalar& scalar : kScalars) {
    Return& result = results_[scalar.reading];
    if (result == kNotSupported && !ever_read_[scalar.reading] && !refused_due) continue;
    const bool live = !IsRefusal(result) && (scalar.pace == kLive || result != kSuccess);
    const bool known_for_good = scalar.pace == kFixed && kept_[scalar.reading];
    if (!options_.groups[scalar.group] || known_for_good || !(live || slow_due)) continue;
    const auto read = [&] { return board.Within(scalar.read(board), scalar.unit.max); };
    const bool counter = KindOf(scalar.reading) == ReadingKind::kHardwareCounter;
    const Number value = counter ? counters_.Read(scalar.reading, read) : read();
    kept_[scalar.reading] = Scaled(value, scalar.unit.factor);
    ever_read_[scalar.reading] |= value.has_value();
    failed_[scalar.reading] = !value && board.failed();
    result = board.last_result();
  }
  if (options_.groups[kThrottle]) {
    ReadThrottleReasons(board, kept_, failed_);
    ReadThermalTimes(board, slow_due);
  }
  GpuReport report{.readings = kept_, .failed = failed_};
  report.unified_memory = !ReadMemory(board, board.handle(), report.readings);
  if (options_.groups[kEcc]) ReadRemappedRows(board, counters_, report);
  return report;
}

// These fields came with driver 575 and were renumbered in 580.82. On the wrong driver either
// number answers, with something else.
void ScalarReader::ReadThermalTimes(Board& board, bool slow_due) {
  // Returns whether the time is known and stands still.
  const auto read = [&](Reading reading, unsigned field) {
    const Number nanoseconds =
        counters_.Read(reading, [&] { return board.Within(board.Field(field), kNanoseconds.max); });
    const Number before = std::exchange(kept_[reading], Scaled(nanoseconds, kNanoseconds.factor));
    return nanoseconds && kept_[reading] == before.value_or(0);
  };
  if (driver_ < std::pair(575, 0)) {
    if (slow_due) read(kSwThermalTime, kFieldThermalTime);
    return;
  }
  const unsigned shift = driver_ < std::pair(580, 82) ? 18 : 0;
  read(kSwThermalTime, kFieldSwThermalTime - shift);

  // The other two cost milliseconds and stand still on a sound GPU. They are read at the slow pace
  // after the hardware was seen to throttle, and seldom otherwise, for spells too short to be seen.
  constexpr int kSlowPacesWhileSound = 10;
  if (kept_[kThrottledHwThermal] != 0 || kept_[kThrottledHwPowerBrake] != 0) paces_to_skip_ = 0;
  if (!slow_due || paces_to_skip_-- > 0) return;
  const bool thermal_still = read(kHwThermalTime, kFieldHwThermalTime - shift);
  const bool brake_still = read(kHwPowerBrakeTime, kFieldHwPowerBrakeTime - shift);
  // A change may need the next read to confirm it.
  paces_to_skip_ = thermal_still && brake_still ? kSlowPacesWhileSound - 1 : 0;
}

Number ReadPower(Board& board) {
  const Number milliwatts = board.Get(board.nvml().DeviceGetPowerUsage);
  return Scaled(board.Within(milliwatts, kMilliwatts.max), kMilliwatts.factor);
}

Number ReadEnergyCounter(Board& board) {
  const Number millijoules = board.Get<Wide>(board.nvml().DeviceGetTotalEnergyConsumption);
  // A board that can answer has used some energy, even if it has just been reset.
  if (millijoules == 0) {
    board.CountInvalid();
    return std::nullopt;
  }
  return Scaled(board.Within(millijoules, kMillijoules.max), kMillijoules.factor);
}

bool ReadMemory(Board& board, Device device, Readings& readings) {
  MemoryV2 memory{.version = kMemoryV2Version};
  const bool has_reserved = board.Call(board.nvml().DeviceGetMemoryInfo_v2, device, &memory);
  if (!has_reserved) {
    Memory older{};
    if (!board.Call(board.nvml().DeviceGetMemoryInfo, device, &older)) {
      return board.last_result() != kNotSupported;
    }
    memory = {.total = older.total, .free = older.free, .used = older.used};
  }
  const Number total = board.Within(memory.total, kMaxMemoryBytes);
  if (total.value_or(0) == 0) return !total;
  readings[kMemoryTotal] = total;
  readings[kMemoryUsed] = board.Within(memory.used, *total);
  readings[kMemoryFree] = board.Within(memory.free, *total);
  if (has_reserved) readings[kMemoryReserved] = board.Within(memory.reserved, *total);
  return true;
}

}  // namespace gputally::nvml
