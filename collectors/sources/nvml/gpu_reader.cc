#include "sources/nvml/gpu_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <thread>

#include "model/devices/background.h"
#include "sources/host/host.h"
#include "sources/nvml/failing_calls.h"
#include "sources/nvml/processes.h"

namespace gputally::nvml {
namespace {

// Beyond this, whole jobs may have come and gone unseen between two process lists.
constexpr Duration kLongestBlindSpell = std::chrono::seconds(12);

// The longest whole fraction of the interval that is at most a second.
Clock::duration TickOf(Duration interval) {
  return Clock::duration(interval) / std::chrono::ceil<std::chrono::seconds>(interval).count();
}

// False if that cannot be told. The kernel gives the host's namespace a fixed inode.
bool HasOwnPidNamespace(const std::string& procfs) {
  std::error_code error;
  const std::filesystem::path link = std::filesystem::read_symlink(procfs + "/self/ns/pid", error);
  return !error && link != "pid:[4026531836]";
}

}  // namespace

GpuReader::GpuReader(const Library& library, const DriverReport& driver, int index,
                     const Options& options, OwnerResolver* owners, const Sink& sink)
    : options_(options),
      owners_(owners),
      sink_(sink),
      board_(library, index, sink),
      counters_(board_),
      scalars_(options, driver.version, counters_),
      load_(board_),
      energy_(board_),
      gpm_(board_, kWholeGpu),
      mig_(board_),
      nvlink_(counters_),
      timeline_(kLongestBlindSpell),
      hidden_(options.owners && HasOwnPidNamespace(options.owners->procfs)),
      skip_check_(options, index, driver.gpus),
      skipped_(skip_check_.ByPosition()),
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
      next_report_ = next_slow_ = Clock::now();  // The slow readings include the energy counter.
    }
  }
  sink_(*skipped_);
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
  if (returning) next_slow_ = now;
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
  skipped_ = skip_check_.ByIdentity(board_, uuid);
  if (skipped_) return false;
  identity_.uuid = uuid;
  sink_(identity_);
  TakeOver();
  return true;
}

void GpuReader::TakeOver() {
  const auto handover = std::ranges::find(options_.handovers, identity_.uuid, &Handover::uuid);
  if (handover == options_.handovers.end() || Clock::now() - handover->time > kLongestBlindSpell)
    return;
  energy_.ResumeAt(handover->time);
  if (handover->sample_cursor) load_.ResumeAfter(*handover->sample_cursor);
  if (owners_ == nullptr) return;
  timeline_ = Timeline(kLongestBlindSpell);
  timeline_.Observe(handover->time, handover->processes, 0);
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
  if (identity_.pci_bus_id.empty()) {
    if (const auto pci = board_.Get<PciInfo>(nvml.DeviceGetPciInfo_v3)) {
      identity_.pci_bus_id.assign(pci->bus_id, strnlen(pci->bus_id, sizeof pci->bus_id));
    }
  }
  if (identity_.minor.empty()) {
    if (const auto minor = board_.Within(board_.Get(nvml.DeviceGetMinorNumber), 0xFFFF)) {
      identity_.minor = fmt::format("{}", *minor);
    }
  }
}

bool GpuReader::Tick(bool report_due) {
  const double joules = energy_.PollPower();
  if (owners_ == nullptr) return false;
  std::optional<std::vector<GpuProcess>> processes = ListProcesses(board_, mig_.handles());
  const Time now = Clock::now();
  listed_ = processes.has_value();
  listing_unsupported_ = board_.last_result() == kNotSupported;
  listing_by_instance_ = !mig_.handles().empty();
  if (processes) {
    NameProcesses(*processes, report_due);
    if (!processes->empty()) hidden_.NoteProcess();
    if (hidden_.suspected()) processes.reset();
  }
  return timeline_.Observe(now, processes, joules);
}

void GpuReader::NameProcesses(std::vector<GpuProcess>& processes, bool report_due) {
  std::vector<int> pids;
  pids.reserve(processes.size());
  for (const GpuProcess& process : processes) pids.push_back(process.pid);
  // While the same pids stay on the GPU, once a report is often enough to look at /proc.
  if (report_due || pids != pids_) identities_ = owners_->Resolve(pids, &program_names_);
  pids_ = std::move(pids);
  for (size_t i = 0; i < processes.size(); ++i) {
    processes[i].identity = identities_[i];
    processes[i].background |= IsMpsServer(program_names_[i], processes[i].memory);
  }
}

void GpuReader::Report(bool processes_changed, Time started) {
  const bool slow_due = started + options_.interval / 2 >= next_slow_;
  if (slow_due) {
    next_slow_ = started + options_.SlowPace();
    if (options_.groups[Group::kXid]) xids_.Start(board_, identity_.uuid, sink_);
    ReadIdentity();
    has_gpm_ = has_gpm_ || (options_.groups[Group::kGpm] && SupportsGpm(board_));
  }
  GpuReport report{.readings = scalars_.Read(board_, slow_due)};
  report.unified_memory = scalars_.has_unified_memory();
  report.readings[Reading::kPower] = energy_.watts();
  // Read the real counter when an owner leaves. Otherwise the next owner pays for the error in our
  // estimate.
  report.energy = energy_.Read(slow_due || processes_changed);
  ReadParts(slow_due, processes_changed, report);
  TakeUsage(report);

  // After a call that hung, the gauges that were read before it are stale.
  const bool stale = Clock::now() - started > options_.interval + options_.timeout;
  if (stale || board_.verdict().lost()) report.condition = GpuCondition::kLost;
  Send(std::move(report));
}

void GpuReader::ReadParts(bool slow_due, bool processes_changed, GpuReport& report) {
  // The sample buffer and GPM are costly, and lose nothing by being read later. But what one owner
  // did must be read before the next adds to it.
  const bool may_wait = !slow_due && !processes_changed && listed_ && !hidden_.suspected();
  const auto wait = [&](bool applies, Duration pace) {
    return may_wait && applies ? pace - options_.interval / 2 : Duration(0);
  };
  const std::optional<double> mig_enabled = report.readings[Reading::kMigEnabled];
  const bool partitioned = mig_enabled == 1;
  if (partitioned) {
    load_.Rest();
    if (mig_.Refresh()) report.instances = mig_.Read(has_gpm_);
    report.readings[Reading::kMigUnreadable] = !report.instances;
  } else {
    load_.Read(report.readings, timeline_,
               wait(pids_.empty(), std::min(2 * options_.interval, LoadReader::kLongestIdleWait)));
    report.sample_cursor = load_.cursor();
    mig_.Clear();
    if (mig_enabled) report.instances.emplace();
  }
  const GpmReader::Wanted wanted{.activity = !partitioned, .pcie = options_.groups[Group::kPcie]};
  if (has_gpm_ && (wanted.activity || wanted.pcie)) {
    gpm_.Read(wanted, report.readings,
              pids_.empty() ? wait(load_.idle() && gpm_.idle(), options_.SlowPace())
                            : wait(gpm_.working(), options_.ActivityPace()));
  }
  if (options_.groups[Group::kNvLink]) {
    nvlink_.Read(board_, slow_due, report);
    fabric_.Read(board_, slow_due, report.readings);
  }
}

std::optional<double> GpuReader::ProcessesUnreadable(const Readings& readings) const {
  if (listed_) return hidden_.suspected() ? 1 : 0;
  if (owners_ == nullptr || listing_unsupported_) return std::nullopt;
  // Only root may list a whole MIG board. That is asked only while no instance is known.
  if (readings[Reading::kMigUnreadable] == 0 && !listing_by_instance_) return std::nullopt;
  return 1;
}

void GpuReader::CheckEmptyList(const Readings& readings) {
  const bool was_confirmed = hidden_.confirmed();
  hidden_.NoteEmptyList(readings, Clock::now());
  if (was_confirmed || !hidden_.confirmed()) return;
  // One topic for all GPUs, since they have one cause.
  sink_(Notice{"hidden processes",
               fmt::format("GPU {} is in use, but the driver lists no process on it, so its "
                           "processes are unknown; the driver does that when gputally cannot see "
                           "the host's pids: in a container, share the host's PID namespace "
                           "(hostPID: true, --pid=host)",
                           identity_.index)});
}

void GpuReader::TakeUsage(GpuReport& report) {
  if (listed_ && pids_.empty()) CheckEmptyList(report.readings);
  const bool shared = timeline_.IsShared();
  report.usage = timeline_.Take();
  if (shared)
    ReadActivity(board_, load_.clock(), report.usage.slices.front().start, report.usage.processes);
  if (owners_ != nullptr) departed_.AddLateNames(*owners_, report.usage.processes, Clock::now());
  report.readings[Reading::kProcessesUnreadable] = ProcessesUnreadable(report.readings);
  if (!listed_ || hidden_.suspected()) return;

  double count = 0;
  std::optional<double> memory = 0;
  for (const GpuProcess& process : report.usage.processes) {
    if (!process.running) continue;
    ++count;
    memory = memory && process.memory ? std::optional(*memory + *process.memory) : std::nullopt;
  }
  report.readings[Reading::kProcesses] = count;
  // With unified memory the board has no figures of its own.
  if (scalars_.has_unified_memory()) report.readings[Reading::kMemoryUsed] = memory;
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
    timeline_.Observe(Clock::now(), std::nullopt, 0);
  }
  sink_(std::move(report));
}

}  // namespace gputally::nvml
