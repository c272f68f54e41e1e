#include "sources/nvml/gpu_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "model/inventory/pci_address.h"
#include "sources/host/host.h"
#include "sources/nvml/processes.h"

namespace gputally::nvml {
namespace {

// The longest whole fraction of the interval that is at most a second.
Clock::duration TickOf(Duration interval) {
  return Clock::duration(interval) / std::chrono::ceil<std::chrono::seconds>(interval).count();
}

// Found with no call to the driver, so that a GPU which hangs or crashes on every call can be
// skipped. Empty if it cannot be told; the source `pci` then says why.
std::string AddressByPosition(const std::string& sysfs, int index, int listed_gpus) {
  try {
    // The driver lists its GPUs in the order of the bus.
    const std::vector<std::string> bus = ListPciGpus(sysfs);
    return std::ssize(bus) == listed_gpus ? bus[index] : "";
  } catch (const std::runtime_error&) {
    return {};
  }
}

// Empty if the call fails.
std::string ReadBusId(Board& board) {
  const auto pci = board.Get<PciInfo>(board.nvml().DeviceGetPciInfo_v3);
  return pci ? std::string(pci->bus_id, strnlen(pci->bus_id, sizeof pci->bus_id)) : "";
}

}  // namespace

GpuReader::GpuReader(const Library& library, const DriverReport& driver, int index,
                     const Options& options, OwnerResolver* owners, const Sink& sink)
    : options_(options),
      sink_(sink),
      board_(library, index, sink),
      counters_(board_),
      scalars_(options, driver.version, counters_),
      load_(board_),
      gpm_(board_, kWholeGpu),
      mig_(board_),
      nvlink_(counters_),
      processes_(owners, options.owners ? options.owners->procfs : ""),
      skip_list_(options.skip_gpus),
      address_(skip_list_.empty() ? "" : AddressByPosition(options.sysfs, index, driver.gpus)),
      skipped_(skip_list_.HasIndex(index) || skip_list_.HasAddress(address_)),
      identity_{.index = index} {
  board_.AfterEachCall([this] { load_.DrainIfOverdue(); });
}

std::optional<std::string> GpuReader::Run(std::shared_future<void> last_call) {
  while (!skipped_) {
    Step();
    if (!restart_reason_.empty()) return restart_reason_;
    Time wake = std::min(next_tick_, next_report_);
    if (load_.polls_gauge()) wake = std::min(wake, Clock::now() + LoadReader::kGaugePeriod);
    if (skipped_) break;
    if (!last_call.valid()) {
      std::this_thread::sleep_until(wake);
    } else if (last_call.wait_until(wake) == std::future_status::ready) {
      last_call = {};
      next_report_ = next_slow_ = Clock::now();
      power_.RequestCounter();
    }
  }
  sink_(SkippedGpu{identity_.index, address_});
  return std::nullopt;
}

void GpuReader::Step() {
  const Time now = Clock::now();
  const bool report_due = now >= next_report_;
  if (!report_due && now < next_tick_) {
    load_.PollGauge();
    return;
  }
  // Ticks are counted back from the next report, so that the last one falls on it.
  const Clock::duration tick = TickOf(options_.interval);
  const Time on_grid = NextOnGrid(options_.epoch, options_.interval, now);
  next_tick_ = on_grid - (on_grid - now - Clock::duration(1)) / tick * tick;
  if (report_due) next_report_ = on_grid;

  if (options_.let_sleep && IsSuspended(options_.sysfs, identity_.pci_bus_id)) {
    if (report_due || condition_ != GpuCondition::kAsleep) {
      Send({.condition = GpuCondition::kAsleep});
    }
    return;
  }
  const bool returning = condition_ != GpuCondition::kAnswering;
  if (!report_due && condition_ == GpuCondition::kLost) return;
  if ((report_due || returning) && !Identify()) {
    if (!skipped_) Send({.condition = GpuCondition::kLost});
    return;
  }
  if (returning) {
    next_slow_ = now;
    power_.RequestCounter();
  }
  const bool processes_changed = Tick(report_due);
  if (report_due || returning || processes_changed || board_.verdict().gone) {
    Report(processes_changed, now);
  }
}

// A lost GPU shifts the indexes of the others, so an index is checked before it is trusted.
bool GpuReader::Identify() {
  if (!board_.Open()) return false;
  const std::string uuid = board_.Text(board_.nvml().DeviceGetUUID, board_.handle());
  if (!IsUuid(uuid)) return !identity_.uuid.empty() && !board_.verdict().lost();
  if (!identity_.uuid.empty() && uuid != identity_.uuid) {
    restart_reason_ = fmt::format("another GPU has taken index {}", identity_.index);
    return false;
  }
  if (!identity_.uuid.empty()) return true;
  if (!skip_list_.empty() && address_.empty())
    address_ = CanonicalPciAddress(ReadBusId(board_)).value_or("");
  skipped_ = skip_list_.HasName(uuid) || skip_list_.HasAddress(address_) ||
             (!skip_list_.empty() &&
              skip_list_.HasName(board_.Text(board_.nvml().DeviceGetSerial, board_.handle())));
  if (skipped_) return false;
  identity_.uuid = uuid;
  sink_(identity_);
  TakeOver();
  return true;
}

void GpuReader::TakeOver() {
  const auto handover = std::ranges::find(options_.handovers, identity_.uuid, &Handover::uuid);
  if (handover == options_.handovers.end() ||
      Clock::now() - handover->time > ProcessWatch::kLongestGap) {
    return;
  }
  power_.ResumeAt(handover->time);
  if (handover->sample_cursor) load_.ResumeAfter(*handover->sample_cursor);
  if (!options_.owners) return;
  processes_.timeline() = Timeline(ProcessWatch::kLongestGap);
  processes_.timeline().Observe(handover->time, handover->processes, 0);
}

void GpuReader::ReadIdentity() {
  const Library& nvml = board_.nvml();
  const auto read_once = [&](std::string& text, const auto& function) {
    if (text.empty()) text = board_.Text(function, board_.handle());
  };
  read_once(identity_.name, nvml.DeviceGetName);
  if (options_.groups[Group::kModes]) {
    read_once(identity_.serial, nvml.DeviceGetSerial);
    read_once(identity_.vbios, nvml.DeviceGetVbiosVersion);
  }
  if (identity_.pci_bus_id.empty()) identity_.pci_bus_id = ReadBusId(board_);
  if (identity_.minor.empty()) {
    if (const auto minor = board_.Within(board_.Get(nvml.DeviceGetMinorNumber), 0xFFFF)) {
      identity_.minor = fmt::format("{}", *minor);
    }
  }
}

bool GpuReader::Tick(bool report_due) {
  const std::optional<double> watts = ReadPower(board_);
  const double joules = power_.Add(watts, Clock::now());
  if (!options_.owners) return false;
  std::optional<std::vector<GpuProcess>> list = ListProcesses(board_, mig_.handles());
  listing_unsupported_ = board_.last_result() == kNotSupported;
  listing_by_instance_ = !mig_.handles().empty();
  return processes_.Observe(Clock::now(), std::move(list), joules, /*refresh=*/report_due);
}

void GpuReader::Report(bool processes_changed, Time started) {
  const bool slow_due = started + options_.interval / 2 >= next_slow_;
  if (slow_due) {
    next_slow_ = started + options_.SlowPace();
    if (options_.groups[Group::kXid]) xids_.Start(board_, identity_.uuid, sink_);
    ReadIdentity();
    if (!has_gpm_ && options_.groups[Group::kGpm]) {
      has_gpm_ = SupportsGpm(board_);
      gpm_query_failure_ = board_.failed() ? std::optional(board_.last_failure()) : std::nullopt;
    }
  }
  GpuReport report = scalars_.Read(board_, slow_due);
  ReadEnergy(processes_changed, started, report);
  ReadParts(slow_due, processes_changed, report);
  TakeUsage(report);
  report.xid_failure = xids_.Failure();
  report.gpm_failure = has_gpm_ ? gpm_.failure() : gpm_query_failure_;

  // After a call that hung, the gauges that were read before it are stale.
  const bool stale = Clock::now() - started > options_.interval + options_.timeout;
  if (stale || board_.verdict().lost()) report.condition = GpuCondition::kLost;
  Send(std::move(report));
}

void GpuReader::ReadEnergy(bool processes_changed, Time started, GpuReport& report) {
  // The counter is read whenever the owners change, or the next would pay for the error in summed
  // power.
  const Duration pace = options_.EnergyPace(/*in_use=*/!processes_.empty());
  if (processes_changed || power_.IsCounterDue(started + options_.interval / 2, pace)) {
    const auto read = [this] { return ReadEnergyCounter(board_); };
    std::optional<double> joules = read();
    if (joules && power_.IsSuspect(*joules)) joules = Recheck(board_, *joules, read);
    power_.SetCounter(joules, IsRefusal(board_.last_result()), Clock::now());
  }
  report.readings[Reading::kPower] = power_.watts();
  report.energy = power_.Take();
}

void GpuReader::ReadParts(bool slow_due, bool processes_changed, GpuReport& report) {
  const std::optional<double> mig_enabled = report.readings[Reading::kMigEnabled];
  const bool partitioned = mig_enabled == 1;
  if (partitioned) {
    load_.Rest();
    if (mig_.Refresh()) report.instances = mig_.Read(has_gpm_);
    report.readings[Reading::kMigUnreadable] = !report.instances;
  } else {
    load_.Read(report.readings, processes_.timeline());
    report.sample_cursor = load_.cursor();
    mig_.Clear();
    if (mig_enabled) report.instances.emplace();
  }
  const GpmReader::Wanted wanted{.activity = !partitioned, .pcie = options_.groups[Group::kPcie]};
  if (has_gpm_ && (wanted.activity || wanted.pcie)) {
    // GPM is costly, and loses nothing by being read later, while the same processes stay and the
    // GPU is clearly idle or clearly working.
    const bool empty = processes_.empty();
    const bool may_wait =
        !slow_due && !processes_changed && processes_.listed() &&
        !processes_.hidden().suspected() &&
        (empty ? report.readings[Reading::kBusy] == 0 && gpm_.idle() : gpm_.working());
    const Duration pace = empty ? options_.SlowPace() : options_.ActivityPace();
    gpm_.Read(wanted, report.readings, may_wait ? pace - options_.interval / 2 : Duration(0));
  }
  if (options_.groups[Group::kNvLink]) {
    nvlink_.Read(board_, slow_due, report);
    fabric_.Read(board_, slow_due, report);
  }
}

std::optional<double> GpuReader::ProcessesUnreadable(const Readings& readings) const {
  if (processes_.listed()) return processes_.hidden().suspected() ? 1 : 0;
  if (!options_.owners || listing_unsupported_) return std::nullopt;
  // Only root may list a whole MIG board. That is asked only while no instance is known.
  if (readings[Reading::kMigUnreadable] == 0 && !listing_by_instance_) return std::nullopt;
  return 1;
}

void GpuReader::TakeUsage(GpuReport& report) {
  const bool was_hidden = processes_.hidden().confirmed();
  processes_.Fill(report, Clock::now(), [this](Usage& usage) {
    ReadActivity(board_, load_.clock(), usage.slices.front().start, usage.processes);
  });
  report.readings[Reading::kProcessesUnreadable] = ProcessesUnreadable(report.readings);
  if (was_hidden || !processes_.hidden().confirmed()) return;
  // One topic for all GPUs, since they have one cause.
  sink_(Notice{"hidden processes",
               fmt::format("GPU {} is in use, but the driver lists no process on it, so its "
                           "processes are unknown; the driver does that when gputally cannot see "
                           "the host's pids: in a container, share the host's PID namespace "
                           "(hostPID: true, --pid=host)",
                           identity_.index)});
}

void GpuReader::Send(GpuReport report) {
  const Board::Verdict verdict = board_.TakeVerdict();
  if (verdict.uninitialized) restart_reason_ = Describe(kUninitialized);
  // The GPU is not at fault, and the next child goes on from the last report that was sent.
  if (!restart_reason_.empty()) return;
  std::optional<double>& action = report.readings[Reading::kRecoveryAction];
  if (verdict.reset_required && action.value_or(0) == 0) action = kRecoveryActionReset;
  report.readings[Reading::kInvalidReadings] = verdict.invalid_values;
  report.readings[Reading::kFailingCalls] = CountFailingCalls(board_.nvml(), verdict);
  report.identity = identity_;
  counters_.Finish(report);
  condition_ = report.condition;
  if (condition_ != GpuCondition::kAnswering) {
    load_.Rest();
    processes_.timeline().Observe(Clock::now(), std::nullopt, 0);
  }
  sink_(std::move(report));
}

}  // namespace gputally::nvml
