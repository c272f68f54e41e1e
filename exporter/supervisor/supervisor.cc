#include "supervisor/supervisor.h"

#include "base/dates.h"
#include "base/log.h"
#include "base/units.h"
#include "base/version.h"
#include "loop/now.h"
#include "sources/host/host.h"
#include "supervisor/counter_file.h"
#include "supervisor/source_table.h"

namespace gputally {
namespace {

using std::chrono::seconds;

// A page waits this long at most for the disk to take its counters.
constexpr Duration kPatienceWithCounters = seconds(1);
constexpr Duration kPatienceWithLastReports = std::chrono::milliseconds(500);

Node NodeFor(const Settings& settings, const nvml::Options& pace) {
  NodeOptions options{
      .host = {HostName(), Version(), settings.memory.fraction},
      .devices = {.may_sleep = settings.collect.let_sleep,
                  .reads_links = settings.collect.nvlink,
                  .skip_gpus = settings.collect.skip_gpus,
                  .boot_id = ReadBootId(settings.path.procfs),
                  .graces = Graces::For(pace.interval, pace.timeout, pace.SlowPace()),
                  .xids = {settings.health.ignore_xids, settings.health.fault_xids}}};
  if (const Settings::Owners& owners = settings.owners; owners.enabled) {
    options.owners = {owners.labels, owners.settle, owners.retain,
                      static_cast<size_t>(owners.max_series)};
  }
  options.pools.push_back(Pool::OfAllGpus(std::string(kDefaultPool)));
  for (const Settings::Pool& pool : settings.scheduler.pools) {
    options.pools.push_back(pool.gpus.empty() ? Pool::OfNumbers(pool.name, pool.devices)
                                              : Pool::OfGpus(pool.name, pool.gpus));
  }
  return Node(std::move(options));
}

nvml::Options OptionsFor(const Settings& settings) {
  const Settings::Collect& collect = settings.collect;
  const Settings::Path& path = settings.path;
  nvml::Options options{.library = path.nvml,
                        .epoch = Clock::now(),
                        .interval = collect.interval,
                        .timeout = collect.timeout,
                        .let_sleep = collect.let_sleep,
                        .sysfs = path.sysfs,
                        .skip_gpus = collect.skip_gpus};
  using enum nvml::Group;
  for (const auto& [group, on] : {std::pair(kCore, true),
                                  {kEcc, collect.ecc},
                                  {kXid, collect.xid},
                                  {kThrottle, collect.throttle},
                                  {kModes, collect.modes},
                                  {kPcie, collect.pcie},
                                  {kNvLink, collect.nvlink},
                                  {kVideo, collect.video},
                                  {kGpm, collect.gpm},
                                  {kMig, collect.mig}}) {
    options.groups[group] = on;
  }
  if (settings.owners.enabled) options.owners = {path.procfs, path.pod_logs, path.container_logs};
  return options;
}

std::vector<SourceRow> RowsFor(const Settings& settings, const nvml::Options& pace,
                               const HealthKeeper& keeper) {
  std::vector<SourceRow> rows = SourcesFor(settings, pace);
  if (std::optional<SourceRow> row = keeper.Row(pace.SlowPace())) rows.push_back(std::move(*row));
  return rows;
}

}  // namespace

Supervisor::Supervisor(EventLoop& loop, const Settings& settings, std::function<void()> on_change)
    : loop_(loop),
      on_change_(std::move(on_change)),
      options_(OptionsFor(settings)),
      node_(NodeFor(settings, options_)),
      store_(OpenStore(settings)),
      keeper_(loop, node_, store_.get()),
      usage_(loop, node_, settings, store_.get()),
      counters_(loop, ReadBootId(settings.path.procfs), kPatienceWithCounters),
      ready_deadline_(loop,
                      [this] {
                        ready_ = true;
                        on_change_();
                      }),
      pause_end_(loop, [this] { Resume(); }),
      driver_start_(loop, [this] { driver_.Begin(); }),
      driver_(loop, node_, options_,
              [this](const Gpu* gpu) {
                if (gpu != nullptr && probe_) probe_->Consider(*gpu);
                OnChange();
              }),
      sources_(loop, node_, RowsFor(settings, options_, keeper_),
               {options_.epoch, options_.interval, options_.timeout}, [this] { OnChange(); }) {
  if (settings.collect.cuda) probe_.emplace(loop, node_, settings, [this] { OnChange(); });
  // The remembered energy counters should be in place before the GPUs first report, to show a
  // reset.
  driver_start_.After(settings.state.directory.empty() ? seconds(0) : seconds(1));
  ready_deadline_.After(std::min<Duration>(options_.timeout, seconds(30)) + seconds(2));
}

std::unique_ptr<Store> Supervisor::OpenStore(const Settings& settings) {
  const Settings::State& state = settings.state;
  if (state.directory.empty()) return nullptr;
  auto on_open = [this, boot_id = ReadBootId(settings.path.procfs),
                  post = loop_.Poster()](StoreContents contents) {
    Ledger::Books counters = LoadCounters(contents.directory, boot_id);
    post([this, contents = std::move(contents), counters = std::move(counters)] {
      keeper_.Recall(contents.health);
      for (const Event& event : contents.fault_events) node_.NoteFault(event);
      usage_.Recall(contents);
      node_.accounting().Restore(counters, Clock::now());
      counters_.KeepIn(contents.directory);
      OnChange();
    });
  };
  return std::make_unique<Store>(StoreOptions{state.directory, state.retain, state.max_size},
                                 std::move(on_open));
}

const Node& Supervisor::Snapshot() {
  Review();
  keeper_.SaveIfChanged();
  node_.Advance(Clock::now());
  ProcessStats process = ReadOwnProcessStats();
  process.dropped_log_lines = log::DroppedLines();
  node_.host().SetProcess(process);
  return node_;
}

void Supervisor::Pause(Duration duration) {
  pause_end_.After(duration);
  if (probe_) probe_->Cancel();
  driver_.Pause("letting go of the driver for " + FormatDuration(duration) + ", until " +
                FormatLocalTime(WallNow() + duration));
  keeper_.SaveIfChanged(/*counters_too=*/true);
}

void Supervisor::Resume() {
  pause_end_.Cancel();
  if (paused()) driver_.Resume();
}

bool Supervisor::has_children() const {
  return driver_.has_child() || (probe_ && probe_->has_child());
}

void Supervisor::ShutDown() {
  pause_end_.Cancel();
  // Otherwise the usage since the latest reports would be lost.
  if (store_) driver_.AwaitLastReports(Clock::now() + kPatienceWithLastReports);
  if (probe_) probe_->Cancel();
  driver_.Stop();
  node_.accounting().Flush();
  keeper_.SaveIfChanged(/*counters_too=*/true);
  const Time deadline = Clock::now() + seconds(2);
  const auto stored = std::make_shared<std::optional<bool>>();
  usage_.AfterSaving([stored](bool saved) { *stored = saved; });
  loop_.RunUntil([&] { return !counters_.busy(); }, deadline);
  if (!counters_.busy()) counters_.Secure(node_.accounting().books(), [] {});
  loop_.RunUntil([&] { return stored->has_value() && !counters_.busy() && !has_children(); },
                 deadline);
  if (store_ && *stored != true && node_.accounting().enabled())
    log::Warning("the store has not taken the latest usage, so reports will lack it");
}

void Supervisor::Review() { keeper_.Take(node_.Review(Now())); }

void Supervisor::OnChange() {
  if (node_.host().sources().contains(Source::kState) && !std::exchange(store_heard_, true)) {
    node_.ChangeDevices([](Devices& devices) { devices.StopAwaitingRecord(); });
    driver_.Begin();
  }
  if (const int arrivals = node_.devices().roster().arrivals();
      std::exchange(arrivals_, arrivals) != arrivals) {
    driver_.Restart("a GPU has joined the PCI bus");
  }
  Review();
  ready_ = ready_ || (driver_.heard_from_all() && sources_.heard_from_all() &&
                      (!probe_ || !probe_->awaited()));
  on_change_();
}

}  // namespace gputally
