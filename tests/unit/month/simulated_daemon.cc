#include "unit/month/simulated_daemon.h"

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "support/eventually.h"

namespace gputally::month {
namespace {

constexpr double kWatts = 100;
constexpr double kBusyRatio = 0.5;  // Of a GPU that has a process.
// Slurm's authentication refuses a node whose clock is further off.
constexpr Duration kLargestClockError = std::chrono::minutes(5);

std::string UuidOf(int gpu) { return "GPU-" + std::to_string(gpu); }
std::string BootIdOf(const Machine& machine) { return std::to_string(machine.booted.count()); }

// With the default settings.
NodeOptions NodeOptionsOn(const Machine& machine) {
  LedgerOptions owners{
      .settle = std::chrono::seconds(75), .retain = std::chrono::minutes(5), .max_series = 1000};
  for (const OwnerLabel& label : kOwnerLabels) owners.labels.emplace_back(label.name);
  owners.interval = kInterval;
  return {.devices = {.boot_id = BootIdOf(machine),
                      .graces = Graces::For(kInterval, 2 * kInterval, 6 * kInterval)},
          .owners = std::move(owners)};
}

// Each run of a job has a cgroup of its own.
uint64_t InodeOf(const Run& run) { return static_cast<uint64_t>(run.held.from.count()); }

slurm::Answer AnswerAbout(const Run& run, Duration now) {
  slurm::Answer answer{.owner = run.owner,
                       .over = now >= run.held.to,
                       .names_node = true,
                       .start = kStoryStart + run.held.from};
  if (answer.over) {
    answer.end = kStoryStart + run.held.to;
    answer.gpus = slurm::UntoldGpus(run.owner.slurm_job, static_cast<int>(run.places.size()));
    return answer;
  }
  for (const int place : run.places) {
    answer.gpus.push_back({.name = std::string(kSlurmPosition) + std::to_string(place),
                           .shared = place == kShardedPlace});
  }
  return answer;
}

}  // namespace

// The store's threads read it too, and may outlive the daemon.
struct SimulatedDaemon::Clocks {
  explicit Clocks(Moment start) : moment(start) {}

  std::mutex mutex;
  Moment moment;
};

SimulatedDaemon::SimulatedDaemon(const Machine& machine, const std::string& directory)
    : machine_(machine),
      clocks_(std::make_shared<Clocks>(machine.moment())),
      loop_([clocks = clocks_] {
        const std::scoped_lock lock(clocks->mutex);
        return clocks->moment;
      }),
      node_(NodeOptionsOn(machine)),
      store_(loop_, node_,
             {.store = {directory, std::chrono::days(400), uint64_t{1} << 30U, BootIdOf(machine)},
              .interval = kInterval,
              .check_pace = std::chrono::minutes(30),
              .timeout = 2 * kInterval},
             [] {}) {
  AwaitStore();
  node_.accounting().allocations().SetSlurmOrder({.kind = SlurmOrder::Kind::kNvml});
  Resume();
}

void SimulatedDaemon::SetClocks(Duration after) {
  const Moment now = machine_.moment();
  const std::scoped_lock lock(clocks_->mutex);
  clocks_->moment = {now.steady + after, now.wall + after};
}

void SimulatedDaemon::Step() {
  SetClocks();
  const bool is_due = !last_read_ || machine_.now % kInterval == Duration(0);
  if (is_due) {
    ReadSlurm();
    ReadJobMap();
    last_read_ = machine_.now;
  }
  for (int gpu = 0; gpu < std::ssize(readers_); ++gpu) ReadGpu(gpu, is_due);
  Review();
}

void SimulatedDaemon::Review() {
  store_.Take(node_.Review(loop_.moment()));
  node_.Advance(loop_.now());
}

void SimulatedDaemon::AwaitStore() {
  // The bills of all GPUs are gathered for a moment before they are written.
  SetClocks(std::chrono::milliseconds(100));
  const auto failure = std::make_shared<std::optional<std::string>>();
  EventLoop::Timer after_others(loop_, [&] {
    store_.AfterSavingEvents([failure](const std::string& why) { *failure = why; });
  });
  after_others.After({});
  const Time deadline = Clock::now() + kPatience;
  loop_.RunUntil([&] { return failure->has_value() || Clock::now() > deadline; });
  if (*failure != "")
    throw std::runtime_error("the store failed: " + failure->value_or("no answer"));
}

void SimulatedDaemon::Pause() {
  SetClocks();
  for (int gpu = 0; gpu < kGpus; ++gpu) ReadGpu(gpu, /*reports=*/true);
  readers_.clear();
  node_.Apply(DriverReport{.status = DriverStatus::kPaused});
  Review();
}

void SimulatedDaemon::Resume() {
  readers_.resize(kGpus);
  node_.Apply(DriverReport{.status = DriverStatus::kOk, .version = "580.65.06", .gpus = kGpus});
}

void SimulatedDaemon::Stop() {
  SetClocks();
  for (int gpu = 0; gpu < std::ssize(readers_); ++gpu) ReadGpu(gpu, /*reports=*/true);
  Review();
  store_.ShutDown(Time::max());
}

void SimulatedDaemon::ReadSlurm() {
  slurm::JobCgroups cgroups;
  for (const Run* run : machine_.runs) {
    if (run->owner.slurm_job.empty() || machine_.now >= run->cgroup_gone) continue;
    slurm::JobCgroup& cgroup = cgroups[run->owner.slurm_job] = {.inode = InodeOf(*run)};
    if (run->held.Has(machine_.now)) {
      cgroup.began = machine_.SteadyAt(run->held.from);
    } else {
      cgroup.content = run->stuck ? slurm::Content::kProcesses : slurm::Content::kNothing;
    }
  }
  const Time now = loop_.now();
  slurm_.See(cgroups, now);
  AskController();
  Allocations& allocations = node_.accounting().allocations();
  allocations.SetAwaited(slurm_.Unanswered());
  allocations.SetUntold(slurm_.Untold(now - slurm::Jobs::kMemory));
  node_.SetAllocations(AllocationSource::kSlurm, slurm_.TakeAllocations(), now);
}

void SimulatedDaemon::AskController() {
  const Moment now = loop_.moment();
  while (const std::optional<slurm::Jobs::Question> question = slurm_.Next(now.steady)) {
    if (machine_.controller_is_down ||
        std::chrono::abs(machine_.clock_error) > kLargestClockError) {
      return slurm_.Failed(*question, "Unable to contact slurm controller", 0.5, now.steady);
    }
    const Run* latest = nullptr;
    for (const Run* run : machine_.runs) {
      if (run->owner.slurm_job == question->id) latest = run;
    }
    if (latest == nullptr || machine_.now > latest->held.to + slurm::Jobs::kMemory) {
      slurm_.Answered(*question, {.over = true}, now);
    } else if (machine_.now >= latest->held.from + latest->answer_delay) {
      slurm_.Answered(*question, AnswerAbout(*latest, machine_.now), now);
    } else {
      return;
    }
  }
}

// As the kubelet's sidecar writes it: a pod's start is known, and its end to within an interval.
void SimulatedDaemon::ReadJobMap() {
  std::vector<const Run*> pods = pods_;
  for (const Run* run : machine_.runs) {
    if (!run->owner.pod.empty() && run->held.Has(machine_.now) &&
        std::ranges::count(pods, run) == 0) {
      pods.push_back(run);
    }
  }
  pods_.clear();
  std::vector<Allocation> allocations;
  for (const Run* pod : pods) {
    const bool is_listed = pod->held.Has(machine_.now);
    if (is_listed) pods_.push_back(pod);
    for (const int place : pod->places) {
      allocations.push_back(
          {.gpu = UuidOf(kPlaces[place].gpu),
           .instance = kPlaces[place].instance,
           .owner = pod->owner,
           .start = machine_.SteadyAt(pod->held.from),
           .end = is_listed ? Time::max() : machine_.SteadyAt((*last_read_ + machine_.now) / 2),
           .source = AllocationSource::kJobMap});
    }
  }
  node_.SetAllocations(AllocationSource::kJobMap, allocations, loop_.now());
}

// A GPU also reports when a process has come or gone.
void SimulatedDaemon::ReadGpu(int gpu, bool reports) {
  std::vector<GpuProcess> processes;
  for (const Run* run : machine_.runs) {
    for (const int place : run->places) {
      for (const auto& [pid, owner, life] : run->processes) {
        if (kPlaces[place].gpu != gpu || !life.Has(machine_.now)) continue;
        processes.push_back({.pid = pid,
                             .instance = kPlaces[place].instance,
                             .memory = 1e9,
                             .identity = {owner, {{.pid = pid, .start_time = 1}}}});
      }
    }
  }
  const bool is_mig = gpu == kGpus - 1;
  Reader& reader = readers_[gpu];
  const Duration length =
      machine_.now - std::exchange(reader.last_list, machine_.now).value_or(machine_.now);
  reports |= reader.timeline.Observe(loop_.now(), processes, kWatts * Seconds(length));
  reader.observed += Seconds(length);
  if (!is_mig && !processes.empty() && length > Duration(0)) {
    reader.busy += kBusyRatio * Seconds(length);
    reader.timeline.AddBusy(loop_.now(), kBusyRatio * Seconds(length));
  }
  if (!reports) return;

  GpuReport report{.identity = {.index = gpu,
                                .uuid = UuidOf(gpu),
                                .name = "NVIDIA H100 80GB HBM3",
                                .minor = std::to_string(gpu)},
                   .energy = EnergyReading{kWatts * Seconds(machine_.now - machine_.booted)},
                   .usage = reader.timeline.Take()};
  report.readings[Reading::kProcesses] = static_cast<double>(processes.size());
  report.readings[Reading::kMigEnabled] = is_mig ? 1 : 0;
  report.instances.emplace();
  if (is_mig) {
    for (const int id : {1, 2}) (*report.instances)[id] = {"MIG-" + std::to_string(id), "3g.40gb"};
  } else {
    report.readings[Reading::kBusy] = std::exchange(reader.busy, 0);
    report.readings[Reading::kObserved] = std::exchange(reader.observed, 0);
  }
  node_.Apply(report, loop_.moment());
}

}  // namespace gputally::month
