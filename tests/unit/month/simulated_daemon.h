#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sampler/timeline.h"
#include "sources/allocations/slurm_jobs.h"
#include "store/store_client.h"
#include "unit/month/story.h"

namespace gputally::month {

inline constexpr Duration kInterval = std::chrono::seconds(5);  // The default collect.interval.
inline constexpr WallTime kStoryStart = std::chrono::sys_days(std::chrono::year(2026) / 3 / 1);

// The state of the made-up node.
struct Machine {
  Duration now{0};  // Since the story's start, as is `booted`.
  Duration booted = -std::chrono::hours(1);
  Duration clock_error{0};
  bool controller_is_down = false;
  // Those that have begun, and have a cgroup or are still remembered by Slurm's controller.
  std::vector<const Run*> runs;

  Time SteadyAt(Duration time) const { return Time(time - booted); }
  Moment moment() const { return {SteadyAt(now), kStoryStart + now + clock_error}; }
};

// One run of `gputally serve`: the real node, store and follower of Slurm's jobs, fed as the driver
// child and the sources would. Destroying it is `kill -9`. It throws std::runtime_error if the
// store does not answer.
class SimulatedDaemon {
 public:
  // The machine must outlive it.
  SimulatedDaemon(const Machine& machine, const std::string& directory);

  // Does what is due at the machine's time. Call it at whole seconds, and at least in the second
  // and the interval before and after each change.
  void Step();
  // Waits until the store has what Step gave it.
  void AwaitStore();
  void Pause();
  void Resume();
  void Stop();

  bool awaits_slurm() const { return !slurm_.Unanswered().empty(); }
  const UsageTotals& counters() const { return node_.accounting().usage_totals(); }

 private:
  struct Clocks;
  struct Reader {
    Timeline timeline{std::chrono::hours(1)};
    std::optional<Duration> last_list;
    double observed = 0;
    double busy = 0;
  };

  void SetClocks(Duration after = {});
  void ReadSlurm();
  void AskController();
  void ReadJobMap();
  void ReadGpu(int gpu, bool reports);
  void Review();

  const Machine& machine_;
  std::shared_ptr<Clocks> clocks_;
  EventLoop loop_;
  Node node_;
  StoreClient store_;
  slurm::Jobs slurm_;
  std::vector<Reader> readers_;   // None in a pause.
  std::vector<const Run*> pods_;  // As the job map last had them.
  std::optional<Duration> last_read_;
};

}  // namespace gputally::month
