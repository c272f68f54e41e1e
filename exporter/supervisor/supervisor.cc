#include "supervisor/supervisor.h"

#include "base/dates.h"
#include "base/log.h"
#include "base/units.h"
#include "sources/host/host.h"
#include "supervisor/options.h"
#include "supervisor/source_table.h"

namespace gputally {

using std::chrono::seconds;

Supervisor::Supervisor(EventLoop& loop, Node& node, const Settings& settings,
                       std::function<void(std::vector<Event>)> on_review,
                       std::function<void()> on_change)
    : loop_(loop),
      node_(node),
      on_review_(std::move(on_review)),
      on_change_(std::move(on_change)),
      options_(DriverOptionsFor(settings)),
      awaits_store_(!settings.state.directory.empty()),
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
      sources_(loop, node_, SourcesFor(settings, options_),
               {options_.epoch, options_.interval, options_.timeout}, [this] { OnChange(); }) {
  if (settings.collect.cuda) probe_.emplace(loop, node_, settings, [this] { OnChange(); });
  // The remembered energy counters should be in place before the GPUs first report, to show a
  // reset.
  driver_start_.After(awaits_store_ ? seconds(1) : seconds(0));
  ready_deadline_.After(std::min<Duration>(options_.timeout, seconds(30)) + seconds(2));
}

const Node& Supervisor::Snapshot() {
  Review();
  node_.Advance(loop_.now());
  ProcessStats process = ReadOwnProcessStats();
  process.dropped_log_lines = log::DroppedLines();
  node_.host().SetProcess(process);
  return node_;
}

void Supervisor::Pause(Duration duration) {
  pause_end_.After(duration);
  if (probe_) probe_->Cancel();
  driver_.Pause("letting go of the driver for " + FormatDuration(duration) + ", until " +
                FormatLocalTime(loop_.moment().wall + duration));
}

void Supervisor::Resume() {
  pause_end_.Cancel();
  if (paused()) driver_.Resume();
}

bool Supervisor::has_children() const {
  return driver_.has_child() || (probe_ && probe_->has_child());
}

void Supervisor::Stop() {
  pause_end_.Cancel();
  if (probe_) probe_->Cancel();
  driver_.Stop();
}

void Supervisor::OnChange() {
  if (awaits_store_ && node_.host().sources().contains(Source::kState)) {
    awaits_store_ = false;
    driver_.Begin();
  }
  if (const int arrivals = node_.devices().inventory().arrivals();
      std::exchange(arrivals_, arrivals) != arrivals) {
    driver_.Restart("a GPU has joined the PCI bus");
  }
  Review();
  ready_ = ready_ || (!awaits_store_ && driver_.heard_from_all() && sources_.heard_from_all() &&
                      (!probe_ || !probe_->awaited()));
  on_change_();
}

}  // namespace gputally
