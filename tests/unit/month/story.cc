#include "unit/month/story.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <set>

namespace gputally::month {
namespace {

using namespace std::chrono_literals;
using Kind = Mishap::Kind;

constexpr const char* kAccounts[] = {"physics", "chem", "bio"};
constexpr const char* kNamespaces[] = {"nlp", "vision"};
// A job that ends this shortly before a mishap may not have been seen to end.
constexpr Duration kLastLook = 30s;
constexpr Duration kWrongClocks[] = {
    std::chrono::years(10), -3h, 3h, -std::chrono::years(56), -10min, 40h, -40h};

bool IsReboot(const Mishap& mishap) {
  return mishap.kind == Kind::kReboot || mishap.kind == Kind::kClockAtBoot;
}

// The time in which a job's end may go unseen.
Span BlindSpanOf(const Mishap& mishap) {
  return {mishap.span.from - kLastLook, mishap.span.to + kRecovery};
}

class Author {
 public:
  explicit Author(const Plan& plan) : plan_(plan), random_(plan.seed) {}

  Story Write() && {
    story_.length = plan_.length;
    AddMishaps();
    // Each lane is a place, or a shard of one, that has one job after another.
    std::vector<Lane> lanes = {{0}, {1}, {3}, {4}};
    lanes.insert(lanes.end(), kShards, {kShardedPlace});
    while (true) {
      Lane& lane = *std::ranges::min_element(lanes, {}, &Lane::free_from);
      if (lane.free_from > LastEnd() - 1h) break;
      const bool takes_both =
          lane.place <= 1 && Chance(0.15) &&
          std::max(lanes[0].free_from, lanes[1].free_from) < lane.free_from + 2h;
      if (takes_both) {
        const Duration free = std::max(lanes[0].free_from, lanes[1].free_from);
        lanes[0].free_from = lanes[1].free_from = AddJob({0, 1}, free);
      } else {
        lane.free_from = AddJob({lane.place}, lane.free_from);
      }
    }
    std::ranges::sort(story_.runs, {}, [](const Run& run) { return run.held.from; });
    return std::move(story_);
  }

 private:
  struct Lane {
    int place = 0;
    Duration free_from = 1min;
  };

  // The standard library's distributions differ from one implementation to the next.
  double Fraction() { return static_cast<double>(random_() >> 11U) * 0x1p-53; }
  bool Chance(double probability) { return Fraction() < probability; }
  // Each order of magnitude is as likely as any other.
  Duration Between(Duration least, Duration most) {
    const double factor = std::pow(Seconds(most) / Seconds(least), Fraction());
    return std::chrono::round<std::chrono::milliseconds>(least * factor);
  }

  Duration LastEnd() const { return plan_.length - 20min; }

  Duration LengthOf(Kind kind) {
    switch (kind) {
      case Kind::kReboot:
        return kTimeOff + kShortStop;
      case Kind::kBadPage:
        return kShortStop;
      case Kind::kControllerDown:
        return Between(1min, 20min);
      case Kind::kClockJump:
      case Kind::kClockAtStart:
      case Kind::kClockAtBoot:
        return Between(8min, 2h);
      case Kind::kRestore:
        return Between(10min, 1h);
      default:
        return Between(20s, 1h);
    }
  }

  void AddMishaps() {
    Duration time{0};
    size_t clocks = plan_.seed;
    for (size_t turn = 0; !plan_.kinds.empty(); ++turn) {
      Mishap mishap{.kind = plan_.kinds[turn % plan_.kinds.size()], .chance = random_()};
      time += std::chrono::round<Duration>(plan_.between_mishaps * (0.5 + Fraction()));
      mishap.span.from = std::chrono::ceil<std::chrono::seconds>(time);
      time = mishap.span.to =
          mishap.span.from + std::chrono::ceil<std::chrono::seconds>(LengthOf(mishap.kind));
      if (time > LastEnd() - 2h) return;
      if (kMishapNames[static_cast<size_t>(mishap.kind)].starts_with("clock"))
        mishap.clock_error = kWrongClocks[clocks++ % std::size(kWrongClocks)];
      story_.mishaps.push_back(mishap);
    }
  }

  // A reboot ends every job, and none starts until the node is back.
  Span Fit(Duration start, Duration length) {
    Span held{start, start + length};
    for (const Mishap& mishap : story_.mishaps) {
      const Span blind = BlindSpanOf(mishap);
      const Span off{plan_.is_harmless ? blind.from - 1s : mishap.span.from,
                     mishap.span.from + kTimeOff + 20s};
      if (IsReboot(mishap) && off.Has(held.from)) held = {off.to, off.to + length};
      if (IsReboot(mishap) && held.from < off.from) held.to = std::min(held.to, off.from);
      if (plan_.is_harmless && blind.Has(held.to)) held.to = blind.to + Between(1s, 1min);
    }
    held.to = std::min(held.to, LastEnd());
    return held;
  }

  Duration NextReboot(Duration after) const {
    for (const Mishap& mishap : story_.mishaps) {
      if (IsReboot(mishap) && mishap.span.from >= after) return mishap.span.from;
    }
    return Duration::max();
  }

  // Adds a job, an array or a pod, and returns when its places are free again.
  Duration AddJob(const std::vector<int>& places, Duration free) {
    // The first jobs give each payer enough hours for 0.1% to be more than one look's error.
    const size_t turn = jobs_++;
    const bool is_first = turn < kMostHolders;
    const Duration length = is_first ? Between(10h, 30h) : Between(2s, 48h);
    const Duration start = free + Between(300ms, 20min);
    if (places.front() != kShardedPlace && (is_first ? turn % 2 == 1 : Chance(0.25))) {
      return AddRun({.user = Owner::Unknown().user,
                     .k8s_namespace = kNamespaces[pods_++ % std::size(kNamespaces)],
                     .pod = "pod-" + std::to_string(turn),
                     .container = "main"},
                    places, start, length);
    }
    const std::string account = kAccounts[turn % std::size(kAccounts)];
    Owner owner{.user = account + (Chance(0.5) ? "-ada" : "-bob"),
                .slurm_job = std::to_string(++last_number_),
                .account = account};
    if (!is_first && Chance(0.08)) return AddArray(std::move(owner), places, start);
    const Duration end = AddRun(owner, places, start, length);
    if (!Chance(0.1)) return end;
    // Slurm holds a requeued job back for two minutes. Its old cgroup has gone by then.
    story_.runs.back().cgroup_gone = story_.runs.back().held.to;
    const Duration again = end + Between(2min, 30min);
    return AddRun(owner, places, again, Between(1min, 6h));
  }

  Duration AddArray(Owner owner, const std::vector<int>& places, Duration start) {
    const std::string parent = owner.slurm_job;
    for (int task = 0; task < 4; ++task) {
      owner.slurm_job = std::to_string(++last_number_);
      owner.array_task = parent + '_' + std::to_string(task);
      start = AddRun(owner, places, start, Between(3s, 5min)) + 300ms;
    }
    return start;
  }

  // Returns its end.
  Duration AddRun(const Owner& owner, const std::vector<int>& places, Duration start,
                  Duration length) {
    Run run{.owner = owner, .places = places, .held = Fit(start, length)};
    const auto [from, to] = run.held;
    if (to <= from) return from;
    run.answer_delay = Chance(0.2) ? Between(2s, 20s) : 0s;
    run.cgroup_gone = Chance(0.08) ? std::min(to + Between(10min, 12h), NextReboot(to)) : to;
    run.stuck = Chance(0.3);

    Owner inside = owner.JobKey();
    inside.user = owner.pod.empty() ? owner.user : "1234";
    const bool is_alone = places.front() <= 1 && owner.pod.empty();
    if (is_alone && Chance(0.2))
      inside = {.user = "root", .container = "docker-" + owner.slurm_job};
    const Span work{from + Between(200ms, 2min), to - Between(100ms, 5s)};
    if (work.from < work.to && Chance(0.9)) run.processes.push_back({++last_pid_, inside, work});
    // Somebody logs in and takes the job's GPU.
    if (is_alone && to - from > 1h && Chance(0.2))
      run.processes.push_back({++last_pid_, {.user = "eve"}, {from + 20min, from + 50min}});
    story_.runs.push_back(std::move(run));
    return to;
  }

  const Plan& plan_;
  std::mt19937_64 random_;
  Story story_;
  size_t jobs_ = 0;
  size_t pods_ = 0;
  int last_number_ = 1000;
  int last_pid_ = 100;
};

// `known_until` gives the time up to which a run takes a part of a place from those who share it.
std::map<std::string, double> HeldSecondsIn(
    const Story& story, const std::function<Duration(const Run&)>& known_until,
    const std::function<bool(const Run&)>& counts = nullptr) {
  std::map<std::string, double> seconds;
  for (const Run& run : story.runs) {
    if (counts && !counts(run)) continue;
    for (const int place : run.places) {
      std::vector<Span> others;
      std::set<Duration> cuts = {run.held.to};
      for (const Run& other : story.runs) {
        const bool overlaps = other.held.from < run.held.to && run.held.from < other.held.to;
        if (!overlaps || &other == &run || std::ranges::count(other.places, place) == 0) continue;
        const Span& known = others.emplace_back(Span{other.held.from, known_until(other)});
        for (const Duration cut : {known.from, known.to}) {
          if (run.held.Has(cut)) cuts.insert(cut);
        }
      }
      Duration from = run.held.from;
      for (const Duration to : cuts) {
        const auto sharers =
            1 + std::ranges::count_if(others, [&](const Span& span) { return span.Has(from); });
        seconds[PayerOf(run.owner)] += Seconds(to - from) / static_cast<double>(sharers);
        from = to;
      }
    }
  }
  return seconds;
}

}  // namespace

Story MakeStory(const Plan& plan) { return Author(plan).Write(); }

std::string PayerOf(const Owner& owner) {
  if (!owner.account.empty()) return "account=" + owner.account;
  return owner.k8s_namespace.empty() ? "nobody" : "namespace=" + owner.k8s_namespace;
}

std::map<std::string, double> TrueHeldSeconds(const Story& story) {
  return HeldSecondsIn(story, [](const Run& run) { return run.held.to; });
}

double UnknowableSeconds(const Story& story) {
  const auto is_unknowable = [&](const Run& run) {
    return std::ranges::any_of(story.mishaps, [&](const Mishap& mishap) {
      Span stop = mishap.span;
      if (mishap.kind == Kind::kClockAtStart) stop.to = stop.from + kShortStop;
      if (IsReboot(mishap)) stop.to = stop.from + kTimeOff + kShortStop;
      const bool keeps_looking = mishap.kind == Kind::kPause || mishap.kind == Kind::kClockJump ||
                                 mishap.kind == Kind::kControllerDown;
      return !keeps_looking && mishap.kind != Kind::kRestore && stop.Has(run.held.from) &&
             stop.Has(run.held.to);
    });
  };
  double seconds = 0;
  for (const auto& [payer, held] :
       HeldSecondsIn(story, [](const Run& run) { return run.held.to; }, is_unknowable)) {
    seconds += held;
  }
  return seconds;
}

std::map<std::string, double> MostHeldSeconds(const Story& story) {
  return HeldSecondsIn(story, [&](const Run& run) {
    for (const Mishap& mishap : story.mishaps) {
      if (const Span blind = BlindSpanOf(mishap); blind.Has(run.held.to)) return blind.from;
    }
    return run.held.to;
  });
}

}  // namespace gputally::month
