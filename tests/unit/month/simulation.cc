#include "unit/month/simulation.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>

#include "store/backup.h"
#include "store/month_tables.h"
#include "store/receipt.h"
#include "store/usage_report.h"
#include "unit/month/simulated_daemon.h"
#include "unit/store/fixture.h"

namespace gputally::month {
namespace {

constexpr Duration kSecond = std::chrono::seconds(1);
constexpr Duration kPaceWhileAwaited = 6 * kInterval;
// Writes cost the most time, so away from mishaps the store gets the bills of several steps at
// once.
constexpr int kStepsPerWrite = 12;
constexpr uint64_t kPageBytes = 4096;

Duration GridBefore(Duration time, Duration pace) { return time - time % pace; }

// The times at which gputally must look, to see each change as it would at its real paces.
std::set<Duration> StepsFor(const Story& story) {
  std::set<Duration> steps = {story.length};
  const auto around = [&](Duration time, Duration pace) {
    steps.insert(
        {GridBefore(time - Duration(1), pace), GridBefore(time - Duration(1), pace) + pace});
  };
  for (const Run& run : story.runs) {
    for (const Duration time :
         {run.held.from, run.held.from + run.answer_delay, run.held.to, run.cgroup_gone}) {
      around(time, kInterval);
    }
    for (const Process& process : run.processes) {
      around(process.life.from, kSecond);
      around(process.life.to, kSecond);
    }
  }
  for (const Mishap& mishap : story.mishaps) {
    const auto [from, to] = mishap.span;
    for (const Duration time : {from, from + kShortStop, from + (to - from) / kSecond / 2 * kSecond,
                                from + kTimeOff + kShortStop, to - kShortStop, to}) {
      steps.insert(time);
      around(time, kInterval);
      around(time + kInterval, kInterval);
    }
  }
  return steps;
}

class Simulation {
 public:
  explicit Simulation(const Story& story) : story_(story), next_run_(story.runs.begin()) {}

  Record Play(Duration quiet_pace) {
    const std::set<Duration> steps = StepsFor(story_);
    Record record;
    Start();
    for (; machine_.now < story_.length; ++record.steps) {
      FollowRuns();
      for (const Mishap& mishap : story_.mishaps) {
        if (mishap.span.from <= machine_.now && machine_.now <= mishap.span.to) Suffer(mishap);
      }
      if (daemon_) daemon_->Step();
      if (daemon_ && (record.steps % kStepsPerWrite == 0 || IsNearMishap())) daemon_->AwaitStore();
      const bool awaits = daemon_ && daemon_->awaits_slurm();
      const Duration pace = awaits ? std::min(quiet_pace, kPaceWhileAwaited) : quiet_pace;
      machine_.now =
          std::min(*steps.upper_bound(machine_.now), GridBefore(machine_.now + pace, kInterval));
    }
    daemon_->Stop();
    record.counters = daemon_->counters();
    Kill();
    ReadInto(record);
    return record;
  }

 private:
  std::string directory() const { return temp_ / "state"; }

  void FollowRuns() {
    for (; next_run_ != story_.runs.end() && next_run_->held.from <= machine_.now; ++next_run_)
      machine_.runs.push_back(&*next_run_);
    std::erase_if(machine_.runs, [&](const Run* run) {
      return machine_.now > std::max(run->cgroup_gone, run->held.to + slurm::Jobs::kMemory);
    });
  }

  bool IsNearMishap() const {
    return std::ranges::any_of(story_.mishaps, [&](const Mishap& mishap) {
      const auto [from, to] = mishap.span;
      return std::chrono::abs(machine_.now - from) <= kInterval ||
             std::chrono::abs(machine_.now - to) <= kInterval;
    });
  }

  void Start() { daemon_.emplace(machine_, directory()); }
  void Kill() {
    daemon_.reset();
    if (!StoreThreadsEnd()) throw std::runtime_error("the store's thread does not end");
  }
  void Stop() {
    daemon_->Stop();
    Kill();
  }

  // Does the part of the mishap that is due now.
  void Suffer(const Mishap& mishap) {
    using enum Mishap::Kind;
    const Duration time = machine_.now - mishap.span.from;
    const Duration length = mishap.span.to - mishap.span.from;
    const bool begins = time == Duration(0);
    const bool ends = time == length;
    switch (mishap.kind) {
      case kStop:
      case kKill:
        if (begins) mishap.kind == kStop ? Stop() : Kill();
        if (ends) Start();
        break;
      case kPause:
        if (begins) daemon_->Pause();
        if (ends) daemon_->Resume();
        break;
      case kPauseThenStop:
        if (begins) daemon_->Pause();
        if (time == length / kSecond / 2 * kSecond) Stop();
        if (ends) Start();
        break;
      case kControllerDown:
        machine_.controller_is_down = !ends;
        break;
      case kClockJump:
        break;
      case kClockAtStart:
        if (begins) Stop();
        if (time == kShortStop) Start();
        break;
      case kReboot:
      case kClockAtBoot:
        if (begins) Kill();
        machine_.booted = mishap.span.from + kTimeOff;
        if (time == kTimeOff + kShortStop) Start();
        break;
      case kRestore:
        if (begins) Backup(directory(), temp_ / "copy", machine_.moment().wall, /*overwrite=*/true);
        if (time == length - kShortStop) Stop();
        if (ends) Restore(directory(), temp_ / "copy", machine_.moment().wall);
        if (ends) Start();
        break;
      case kBadPage:
        if (begins) Stop();
        if (begins) SpoilPage(mishap.chance);
        if (ends) Start();
        break;
    }
    machine_.clock_error = ends ? Duration(0) : mishap.clock_error;
  }

  // Any but the first, which has the list of tables.
  void SpoilPage(uint64_t chance) const {
    const std::string path = DatabaseIn(directory());
    const uint64_t page = 1 + chance % (std::filesystem::file_size(path) / kPageBytes - 1);
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    file.seekp(static_cast<std::streamoff>(page * kPageBytes));
    file << std::string(kPageBytes, 'x');
  }

  void ReadInto(Record& record) const {
    const WallTime end = kStoryStart + story_.length;
    // A clock that is a few hours off is followed.
    const std::chrono::hours margin(4);
    const ReportQuery query{std::chrono::floor<Quarters>(kStoryStart - margin),
                            std::chrono::floor<Quarters>(end + margin),
                            {"user", "account", "namespace"}};
    ReadStoredUsage(directory(), [&](sqlite::Connection& database) {
      record.report = SelectReport(database, query, end);
      // The margin before the story went unobserved too.
      record.report.unobserved_seconds -= Seconds(margin);
      record.months = SelectLines(database);
      record.waiting = SelectWaiting(database);
      record.receipts = SelectLatestReceipts(database, INT_MAX);
    });
  }

  const Story& story_;
  std::vector<Run>::const_iterator next_run_;
  TempDir temp_;
  Machine machine_;
  std::optional<SimulatedDaemon> daemon_;
};

}  // namespace

Record Simulate(const Story& story, Duration quiet_pace) {
  return Simulation(story).Play(quiet_pace);
}

}  // namespace gputally::month
