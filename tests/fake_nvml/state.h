#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "fake_nvml/timeline.h"
#include "sources/nvml/api.h"

// What FakeNode and the fake library share: a file beside the library, mapped by both. It starts
// as zeros and is sparse, so unused GPUs and processes cost nothing.
namespace gputally::fake {

inline constexpr char kStateFile[] = "state";
inline constexpr char kDeviceFile[] = "dev/nvidiactl";
inline constexpr int kMaxGpus = 80;
inline constexpr unsigned kMaxProcesses = 2048;  // On each GPU.
inline constexpr unsigned kMaxInstances = 7;
inline constexpr unsigned kMaxLinks = 36;
inline constexpr unsigned kMaxField = 300;
inline constexpr unsigned kMaxGpmMetric = 22;
inline constexpr unsigned kSampleBuffer = 71;
inline constexpr unsigned kEventBuffer = 16384;

enum class Function {
#define GPUTALLY_ENUMERATOR(name, parameters) k##name,
  GPUTALLY_NVML_FUNCTIONS(GPUTALLY_ENUMERATOR)
#undef GPUTALLY_ENUMERATOR
      kEvery
};
inline constexpr int kFunctions = static_cast<int>(Function::kEvery);

inline constexpr const char* kSymbols[] = {
#define GPUTALLY_SYMBOL(name, parameters) "nvml" #name,
    GPUTALLY_NVML_FUNCTIONS(GPUTALLY_SYMBOL)
#undef GPUTALLY_SYMBOL
};

// What a call does instead of, or before, its work.
struct alignas(8) Fault {
  enum class Kind : uint16_t {
    kNone,
    kError,
    kDelay,
    kHang,
    kHangForGood,
    kCrash,
    kGarbage,
    kWild
  };

  static Fault Error(nvml::Return code) { return {Kind::kError, 0, code}; }
  static Fault Delay(std::chrono::milliseconds delay) {
    return {Kind::kDelay, 0, static_cast<uint32_t>(delay.count())};
  }
  // Blocks until the fault is taken away.
  static Fault Hang() { return {Kind::kHang}; }
  // Never returns, and from then on the process ignores SIGTERM.
  static Fault HangForGood() { return {Kind::kHangForGood}; }
  static Fault Crash() { return {Kind::kCrash}; }
  // Succeeds, with every byte of each reading set to `byte`.
  static Fault Garbage(uint8_t byte = 0xFF) { return {Kind::kGarbage, 0, byte}; }

  // Succeeds, with this value for each number.
  static Fault Wild(uint32_t value) { return {Kind::kWild, 0, value}; }
  // Strikes only the next call.
  Fault Once() const { return {kind, 1, argument}; }

  Kind kind;
  uint16_t once;
  uint32_t argument;
};

// The faults and call counts of one GPU, or of the driver as a whole.
struct Switchboard {
  std::atomic<Fault> faults[kFunctions + 1];
  std::atomic<uint64_t> calls[kFunctions];
};

// Lets readers in other processes see whole updates without holding anything, so that one that
// is stopped or killed blocks nobody. One writer at a time.
class Sequence {
 public:
  template <typename Change>
  void Write(const Change& change) {
    ++number_;
    change();
    ++number_;
  }

  // Repeats `look` until it has run undisturbed.
  template <typename Look>
  auto Read(const Look& look) {
    while (true) {
      const uint64_t before = number_;
      if (before % 2 == 0) {
        auto result = look();
        // A read-modify-write, so that the reads above cannot move past it.
        if (number_.fetch_add(0) == before) return result;
      }
      sched_yield();
    }
  }

 private:
  std::atomic<uint64_t> number_;
};

using Text = char[nvml::kTextBytes];

struct Link {
  bool up;
  uint64_t errors[4];  // By nvml::kNvLinkError*.
  uint64_t transmitted_kib;
  uint64_t received_kib;
  bool asleep;                // Only the field for a link's state tells that from inactive.
  uint64_t error_fields[16];  // By field, from nvml::kFieldNvLinkMalformedPackets on.
};

// The plain readings, in the driver's units. They start as those of an idle H100.
struct Readings {
  Text name = "NVIDIA H100 80GB HBM3";
  Text uuid{};
  Text serial{};
  Text vbios = "96.00.99.00.01";
  unsigned minor = 0;
  unsigned pci_bus = 0;

  uint64_t memory_total = 85'520'809'984;
  uint64_t memory_reserved = 503'316'480;
  uint64_t memory_used = 0;  // Besides that of the processes.
  unsigned memory_utilization = 0;
  std::optional<unsigned> forced_utilization;  // In the gauge and in all samples.
  bool samples_are_empty = false;
  int64_t sample_clock_offset = 0;  // Microseconds by which sample times are ahead of the wall.

  unsigned temperature = 35;
  unsigned thresholds[4] = {92, 89, 95, 87};  // By nvml::kThreshold*.
  unsigned power_limit_milliwatts = 700'000;
  uint64_t energy_offset_millijoules = 5'000'000'000;
  unsigned clocks[4] = {1410, 1425, 2593, 1275};  // By nvml::kClock*.
  unsigned max_clocks[4] = {1965, 1980, 2619, 1545};
  unsigned fan = 30;
  uint64_t clock_event_reasons = 0;
  unsigned performance_state = 0;
  unsigned compute_mode = 0;
  unsigned persistence = 1;
  unsigned encoder = 0;
  unsigned decoder = 0;

  unsigned ecc_enabled = 1;
  uint64_t ecc_errors[2][2] = {};  // By corrected or uncorrected, then volatile or aggregate.
  unsigned remapped_correctable = 0;
  unsigned remapped_uncorrectable = 0;
  unsigned remap_pending = 0;
  unsigned remap_failed = 0;
  unsigned sram_threshold_exceeded = 0;

  unsigned pcie_generation = 5;
  unsigned pcie_max_generation = 5;
  unsigned pcie_lanes = 16;
  unsigned pcie_max_lanes = 16;
  unsigned pcie_replays = 0;
  unsigned link_count = 2;
  Link links[kMaxLinks] = {{.up = true}, {.up = true}};
  bool blackwell_links = false;  // Link::error_fields answer, in place of Link::errors.
  unsigned fabric_state = 0;
  nvml::Return fabric_status = 0;
  unsigned fabric_health_mask = 0;

  bool gpm_supported = true;
  bool mig_enabled = false;
  unsigned process_record_bytes = sizeof(nvml::ProcessInfo);  // 32 in some 535 drivers.
  unsigned unfilled_utilization_entries = 0;                  // Counted, but never written.
};

struct Field {
  bool known;
  nvml::Return result;
  unsigned type;
  uint64_t value;
};

// Bits that say which of the driver's lists show a process.
enum ProcessList : unsigned { kCompute = 1, kGraphics = 2, kMps = 4 };

struct ProcessState {
  nvml::ProcessInfo info;
  unsigned lists;
  Timeline<4> busy;
};

// Percent, or MiB/s for PCIe, by nvml::kGpm*.
using Activity = Timeline<1>[kMaxGpmMetric];

struct InstanceState {
  bool exists;
  unsigned id;
  Text profile;
  Text uuid;
  uint64_t memory_total;
  Activity activity;
};

struct GpuState {
  Sequence sequence;
  Switchboard board;
  std::atomic<uint64_t> field_reads[kMaxField];
  std::atomic<uint64_t> event_registrations;
  std::atomic<bool> listed;
  Readings readings;
  int64_t sample_period;
  Timeline<512> busy;
  Timeline<1> milliwatts;
  Activity activity;
  Field fields[kMaxField];
  InstanceState instances[kMaxInstances];
  unsigned process_count;
  ProcessState processes[kMaxProcesses];
};

struct alignas(8) Event {
  int gpu;
  unsigned xid;
};

struct State {
  Sequence sequence;  // Guards the versions.
  Text driver_version;
  int cuda_version;
  Switchboard board;
  std::atomic<uint64_t> driver_loads;
  std::atomic<bool> exit_hangs;
  std::atomic<uint32_t> event_count;  // A futex.
  std::atomic<Event> events[kEventBuffer];
  GpuState gpus[kMaxGpus];
};

}  // namespace gputally::fake
