#include "tester/test_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <iterator>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "tester/test_child.h"
#include "tester/test_watch.h"

namespace gputally {
namespace {

using Outcome = TestResult::Outcome;

constexpr Duration kProgressEvery = std::chrono::seconds(10);
// For a child to give its memory back, before the next needs it.
constexpr Duration kTimeToExit = std::chrono::seconds(3);
constexpr char kSomebodyCame[] = "somebody else began to use it";
constexpr char kInterrupted[] = "the test was interrupted";

bool CameThrough(const TestedGpu* gpu) {
  return gpu->run.wrong.empty() && gpu->run.skipped.empty() && gpu->run.breakdown.empty();
}

class Runner {
 public:
  Runner(EventLoop& loop, const Devices& devices, const TestPlan& plan,
         const std::vector<TestedGpu*>& gpus)
      : loop_(loop), devices_(devices), plan_(plan), gpus_(gpus) {}

  void Run() {
    RunEach(gpus_, plan_.length);
    std::vector<TestedGpu*> sound;
    std::ranges::copy_if(gpus_, std::back_inserter(sound), CameThrough);
    RunPeers(sound, {});
    std::vector<TestedGpu*> doubted;
    for (TestedGpu* gpu : gpus_) {
      gpu->result = Judge(*gpu);
      const Outcome outcome = gpu->result.outcome;
      if (outcome == Outcome::kWeak || outcome == Outcome::kBroken) doubted.push_back(gpu);
    }
    std::erase_if(sound, [&](TestedGpu* gpu) { return std::ranges::count(doubted, gpu) > 0; });
    if (!doubted.empty()) TryAgain(doubted, sound);
  }

 private:
  struct Trial {
    TestedGpu* gpu;
    TestWatch watch;
  };

  const Gpu* Read(const TestedGpu& gpu) const { return devices_.Find(gpu.identity.uuid); }

  const char* WhyToKeepOff(const TestedGpu& gpu, size_t own_processes) const {
    if (plan_.is_interrupted) return kInterrupted;
    if (Read(gpu) == nullptr) return "the driver no longer lists it";
    return CountWorkers(*Read(gpu)) > own_processes + stuck_.count(&gpu) ? kSomebodyCame : nullptr;
  }

  // The driver lists a child for a moment after it has ended.
  void AwaitVacancy(const std::vector<TestedGpu*>& gpus) {
    const auto is_vacant = [this](const TestedGpu* gpu) { return !WhyToKeepOff(*gpu, 0); };
    loop_.RunUntil([&] { return plan_.is_interrupted || std::ranges::all_of(gpus, is_vacant); },
                   loop_.now() + kTimeToExit);
  }

  // The second try is a quick one, so what only a long run shows stands.
  void TryAgain(const std::vector<TestedGpu*>& doubted, const std::vector<TestedGpu*>& sound) {
    std::vector<TestRun> first;
    first.reserve(doubted.size());
    for (const TestedGpu* gpu : doubted) first.push_back(gpu->run);
    RunEach(doubted, {});
    if (sound.empty() ||
        std::ranges::all_of(first, [](const TestRun& run) { return run.breakdown.empty(); })) {
      RunPeers(doubted, sound);
    } else {
      // A copy that hung is held against both of its GPUs, so each now gets another partner.
      for (TestedGpu* gpu : doubted) RunPeers({gpu}, {sound.front()});
    }
    for (size_t i = 0; i < doubted.size(); ++i) {
      TestedGpu& gpu = *doubted[i];
      if (plan_.length > Duration(0)) {
        gpu.run.weak = first[i].weak;
        gpu.run.mean_watts = first[i].mean_watts;
        gpu.run.most_celsius = first[i].most_celsius;
      }
      gpu.result = Confirmed(gpu.result, Judge(gpu), first[i].breakdown);
    }
  }

  void RunEach(const std::vector<TestedGpu*>& gpus, Duration length) {
    std::vector<Trial> trials;
    std::deque<TestChild> children;
    AwaitVacancy(gpus);
    for (TestedGpu* gpu : gpus) {
      if (const char* why = WhyToKeepOff(*gpu, /*own_processes=*/0)) {
        gpu->run = {.skipped = {why}};
        continue;
      }
      trials.push_back({gpu, TestWatch(*Read(*gpu), 1 + stuck_.count(gpu))});
      children.emplace_back(loop_, std::vector{gpu->identity.uuid},
                            fmt::format("gpu {} {}", Seconds(length), plan_.plant), plan_.patience);
    }
    const Time start = loop_.now();
    Time next_progress = start + kProgressEvery;
    loop_.RunUntil([&] {
      for (size_t i = 0; i < trials.size(); ++i) Watch(trials[i], children[i]);
      const auto next = std::ranges::find_if(children, &TestChild::waits);
      if (next != children.end() && std::ranges::none_of(children, &TestChild::copies))
        next->GiveTurn();
      if (loop_.now() >= next_progress && length > Duration(0)) {
        next_progress += kProgressEvery;
        plan_.progress(Progress(trials, children, loop_.now() - start));
      }
      return std::ranges::all_of(children, &TestChild::is_done);
    });
    AwaitExits(children);
    for (size_t i = 0; i < trials.size(); ++i) {
      if (children[i].is_running()) stuck_.insert(trials[i].gpu);
      trials[i].gpu->run = children[i].run();
      trials[i].watch.AddTo(trials[i].gpu->run);
    }
  }

  void Watch(Trial& trial, TestChild& child) const {
    if (plan_.is_interrupted) child.GiveUp(kInterrupted);
    const Gpu* gpu = Read(*trial.gpu);
    if (gpu == nullptr || child.is_done()) return;
    trial.watch.See(*gpu, AllAreWhole(devices_.gpus()));
    if (trial.watch.somebody_came()) child.GiveUp(kSomebodyCame);
  }

  // Only the runs of `judged` are added to.
  void RunPeers(std::vector<TestedGpu*> judged, const std::vector<TestedGpu*>& partners) {
    std::erase_if(judged, std::not_fn(CameThrough));
    std::vector<TestedGpu*> peers = judged;
    peers.insert(peers.end(), partners.begin(), partners.end());
    if (judged.empty() || peers.size() < 2) return;
    std::ranges::sort(peers, {}, &TestedGpu::number);
    AwaitVacancy(peers);
    std::erase_if(peers, [&](TestedGpu* gpu) {
      const char* why = WhyToKeepOff(*gpu, /*own_processes=*/0);
      if (why != nullptr && std::erase(judged, gpu) > 0)
        gpu->run.skipped.push_back(fmt::format("copies between peers: {}", why));
      return why != nullptr;
    });
    if (judged.empty() || peers.size() < 2) return;

    std::vector<std::string> uuids;
    uuids.reserve(peers.size());
    for (const TestedGpu* gpu : peers) uuids.push_back(gpu->identity.uuid);
    std::deque<TestChild> children;
    TestChild& child =
        children.emplace_back(loop_, uuids, fmt::format("peers {}", peers.size()), plan_.patience);
    loop_.RunUntil([&] {
      for (const TestedGpu* gpu : peers) {
        if (const char* why = WhyToKeepOff(*gpu, /*own_processes=*/1)) child.GiveUp(why);
      }
      return child.is_done();
    });
    AwaitExits(children);
    std::vector<PeerCopy> copies = child.peer_copies();
    for (PeerCopy& copy : copies) {
      copy.from = peers.at(copy.from)->number;
      copy.to = peers.at(copy.to)->number;
    }
    std::vector<std::string> skipped = child.run().skipped;
    if (!child.run().breakdown.empty() || (!copies.empty() && !copies.back().breakdown.empty()))
      skipped.emplace_back("they stopped halfway");
    for (TestedGpu* gpu : judged) {
      AddPeerCopies(copies, gpu->number, gpu->run);
      for (const std::string& why : skipped)
        gpu->run.skipped.push_back("copies between peers: " + why);
      gpu->run.seconds += child.run().seconds;
    }
  }

  void AwaitExits(const std::deque<TestChild>& children) {
    const Time deadline = loop_.now() + kTimeToExit;
    loop_.RunUntil(
        [&] {
          return plan_.is_interrupted || std::ranges::none_of(children, &TestChild::is_running);
        },
        deadline);
  }

  std::string Progress(const std::vector<Trial>& trials, std::deque<TestChild>& children,
                       Clock::duration taken) const {
    std::vector<std::string> parts;
    for (size_t i = 0; i < trials.size(); ++i) {
      const Gpu* gpu = Read(*trials[i].gpu);
      const Tally tally = gpu != nullptr ? gpu->tally : Tally();
      std::string part = fmt::format("GPU {}", trials[i].gpu->number);
      if (const auto watts = tally[Reading::kPower]) part += fmt::format(" {:.0f} W", *watts);
      if (const auto heat = tally[Reading::kTemperature]) part += fmt::format(" {:.0f} C", *heat);
      if (!children[i].run().wrong.empty()) part += " wrong";
      parts.push_back(children[i].is_done() ? part + " stopped" : part);
    }
    return fmt::format("{} of {}: {}",
                       FormatDuration(std::chrono::floor<std::chrono::seconds>(taken)),
                       FormatDuration(plan_.length), Join(parts, ", "));
  }

  TestResult Judge(const TestedGpu& gpu) const {
    Expectations expected;
    const Board* own = plan_.boards.Find(gpu.identity.uuid);
    if (own != nullptr) expected.past = own->best;
    if (Read(gpu) != nullptr) expected.ceilings = CeilingsOf(*Read(gpu), own);
    BoardSet untested = plan_.boards;
    for (const TestedGpu* other : gpus_) {
      untested.Erase(other->identity.uuid);
      if (other != &gpu && other->identity.name == gpu.identity.name && !other->run.was_shared)
        TakeBest(expected.twins, other->run.measures);
    }
    // Settings may have changed since a twin's last test, and its speeds with them.
    for (const Board& twin : untested.All()) {
      const Gpu* read = devices_.Find(twin.uuid);
      if (twin.name != gpu.identity.name || !twin.last_test || read == nullptr) continue;
      Measures measures = twin.last_test->measures;
      if (measures[Measure::kPowerLimit] != read->tally[Reading::kPowerLimit]) continue;
      measures[Measure::kEccEnabled] = read->tally[Reading::kEccEnabled];
      TakeBest(expected.twins, measures);
    }
    return JudgeRun(gpu.run, expected);
  }

  EventLoop& loop_;
  const Devices& devices_;
  const TestPlan& plan_;
  const std::vector<TestedGpu*>& gpus_;
  std::multiset<const TestedGpu*> stuck_;  // Once for each child that did not end.
};

}  // namespace

void RunTests(EventLoop& loop, const Devices& devices, const TestPlan& plan,
              const std::vector<TestedGpu*>& gpus) {
  Runner(loop, devices, plan, gpus).Run();
}

}  // namespace gputally
