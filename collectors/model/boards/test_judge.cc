#include "model/boards/test_judge.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

namespace gputally {
namespace {

using Outcome = TestResult::Outcome;

constexpr double kBrokenBelow = 0.5;
// The SMs of a healthy GPU agree to within 1%.
constexpr double kWeakSmBelow = 0.85;
// Of the link's own speed. A healthy GPU in a virtual machine may reach only 40%.
constexpr double kWeakLinkBelow = 0.25;
// Of the fastest pair. Some machines give a pair only half as many links, by design.
constexpr double kWeakPairBelow = 0.4;
// Above this share of its nominal clock, a cap has not held the GPU back.
constexpr double kUnhinderedClock = 0.8;

std::string Percent(double share) { return std::to_string(std::lround(100 * share)) + "%"; }

// In one direction. Each generation from the third on doubles it.
std::optional<double> PcieBytesPerSecond(const Measures& measures) {
  const std::optional<double> lanes = measures[Measure::kPcieLanes];
  const std::optional<double> generation = measures[Measure::kPcieGeneration];
  if (!lanes || !generation) return std::nullopt;
  return *lanes * 0.985e9 * std::exp2(*generation - 3);
}

bool IsCopy(Measure measure) { return measure >= Measure::kCopyToGpu; }

class Findings {
 public:
  void Add(Outcome outcome, std::string text) { all_.emplace(outcome, std::move(text)); }
  void Add(Outcome outcome, const std::vector<std::string>& texts) {
    for (const std::string& text : texts) Add(outcome, text);
  }

  void WriteTo(TestResult& result) const {
    result.outcome = all_.empty() ? Outcome::kPassed : all_.begin()->first;
    for (const auto& [outcome, text] : all_) result.findings.push_back(text);
  }

 private:
  std::multimap<Outcome, std::string, std::greater<>> all_;
};

void JudgeSpeeds(const TestRun& run, Expectations expected, Findings& findings) {
  const bool is_held_back =
      run.was_capped && run.measures[Measure::kTrueClock] <
                            kUnhinderedClock * run.peaks[Measure::kTrueClock].value_or(INFINITY);
  // Under another power limit, its past says nothing.
  if (is_held_back || expected.past[Measure::kPowerLimit] > run.measures[Measure::kPowerLimit]) {
    for (const Measure measure : Measures::Keys()) {
      if (IsSpeedOfTest(measure) && !IsCopy(measure)) expected.past[measure].reset();
    }
  }
  const std::optional<double> link = PcieBytesPerSecond(run.measures);
  for (const Measure measure : Measures::Keys()) {
    if (!run.measures[measure]) continue;
    const double value = *run.measures[measure];
    const bool can_break = IsSpeedOfTest(measure) && !IsCopy(measure) && !is_held_back;
    const bool is_host_copy = IsCopy(measure) && measure != Measure::kPeerCopy;
    const double peak = std::min((is_host_copy ? link : run.peaks[measure]).value_or(0),
                                 expected.ceilings[measure].value_or(INFINITY));
    const std::string of_peak = std::string(RuleOf(measure).title) + ": " +
                                MeasureText(measure, value) + ", where it is made for " +
                                MeasureText(measure, peak);
    if (can_break && value < kBrokenBelow * peak) {
      findings.Add(Outcome::kBroken, of_peak);
    } else if (const std::optional<Shortfall> shortfall = ShortfallOf(measure, value, expected)) {
      findings.Add(can_break && shortfall->share < kBrokenBelow ? Outcome::kBroken : Outcome::kWeak,
                   shortfall->text);
    } else if (is_host_copy && value < kWeakLinkBelow * peak) {
      findings.Add(Outcome::kWeak, of_peak);
    }
  }
  if (const auto& slowest = run.slowest_sm; slowest && slowest->share < kWeakSmBelow) {
    findings.Add(slowest->share < kBrokenBelow ? Outcome::kBroken : Outcome::kWeak,
                 "SM " + std::to_string(slowest->sm) + " does " + slowest->unit + " work at " +
                     Percent(slowest->share) + " of the others' speed");
  }
}

}  // namespace

TestResult JudgeRun(const TestRun& run, const Expectations& expected) {
  Findings findings;
  findings.Add(Outcome::kWrong, run.wrong);
  findings.Add(Outcome::kUntested, run.skipped);
  TestResult result{.seconds = run.seconds};
  if (!run.was_shared) {
    if (!run.breakdown.empty()) findings.Add(Outcome::kBroken, run.breakdown);
    JudgeSpeeds(run, expected, findings);
    findings.Add(Outcome::kWeak, run.weak);
    result.measures = run.measures;
  }
  findings.WriteTo(result);
  return result;
}

TestResult Confirmed(const TestResult& first, TestResult second,
                     const std::string& first_breakdown) {
  if (second.outcome == Outcome::kBroken && first.outcome != Outcome::kBroken)
    second.outcome = Outcome::kWeak;
  if (!first_breakdown.empty() && second.outcome < Outcome::kBroken) {
    second.outcome = Outcome::kWeak;
    second.findings.push_back("at the first try, " + first_breakdown);
  }
  second.seconds += first.seconds;
  return second;
}

void AddPeerCopies(const std::vector<PeerCopy>& copies, int gpu, TestRun& run) {
  double fastest = 0;
  for (const PeerCopy& copy : copies)
    fastest = std::max(fastest, copy.over_nvlink ? copy.speed : 0);
  const auto is_slow = [&](const PeerCopy& copy) {
    return copy.over_nvlink && copy.speed > 0 && copy.speed < kWeakPairBelow * fastest;
  };
  std::map<int, std::set<int>> bad_peers;
  for (const PeerCopy& copy : copies) {
    if (copy.wrong.empty() && copy.breakdown.empty() && !is_slow(copy)) continue;
    bad_peers[copy.from].insert(copy.to);
    bad_peers[copy.to].insert(copy.from);
  }
  for (const PeerCopy& copy : copies) {
    if (copy.from != gpu && copy.to != gpu) continue;
    if (copy.from == gpu && copy.speed > 0)
      run.measures[Measure::kPeerCopy] = std::max(run.measures[Measure::kPeerCopy], {copy.speed});
    if (bad_peers[copy.from == gpu ? copy.to : copy.from].size() > bad_peers[gpu].size()) continue;
    const std::string name =
        "a copy from GPU " + std::to_string(copy.from) + " to GPU " + std::to_string(copy.to);
    if (!copy.wrong.empty()) run.wrong.push_back(name + " has " + copy.wrong);
    if (!copy.breakdown.empty()) run.breakdown = name + ": " + copy.breakdown;
    if (is_slow(copy)) {
      run.weak.push_back(name + ": " + MeasureText(Measure::kPeerCopy, copy.speed) +
                         ", where another pair has " + MeasureText(Measure::kPeerCopy, fastest));
    }
  }
}

}  // namespace gputally
