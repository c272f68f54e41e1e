#include "model/health/gpu_health.h"

#include <algorithm>
#include <chrono>

namespace gputally {
namespace {

constexpr Duration kTimeForRecoveryAction = std::chrono::minutes(2);

// The detail of throttling that an idle GPU would not show.
constexpr char kUnderLoad[] = "under load";

bool IsThrottling(Reason reason) {
  return reason == Reason::kHwThermal || reason == Reason::kHwPowerBrake;
}

// Lower bound on the time at which the energy counter started again. A board that is awake draws
// at least a hundredth of its power limit.
Time EarliestRestart(double joules, const Tally& tally, Time now) {
  const double least_watts = std::max(1.0, tally[Reading::kPowerLimit].value_or(0) / 100);
  return now - std::chrono::ceil<Duration>(
                   std::chrono::duration<double>(std::min(joules / least_watts, 1e9)));
}

}  // namespace

bool IsCuredByReset(Reason reason) {
  constexpr Reason kCuredByReset[] = {Reason::kXid,
                                      Reason::kSxid,
                                      Reason::kEccUncorrected,
                                      Reason::kRemapPending,
                                      Reason::kRetirementPending,
                                      Reason::kRecoveryAction};
  return std::ranges::count(kCuredByReset, reason) > 0;
}

void GpuHealth::NoteReadings(const Tally& tally, const Observation& seen, const Graces& graces,
                             Moment now) {
  symptoms_.Update(tally, seen);
  FollowResets(tally, seen, now);
  const bool copes = seen.loaded && symptoms_[Reason::kHwThermal].present == false &&
                     symptoms_[Reason::kHwPowerBrake].present == false;
  unthrottled_since_ = copes ? unthrottled_since_.value_or(now.steady) : std::optional<Time>();
  for (const Term<Reason>& term : kReasons) {
    if (Symptoms::Covers(term.key)) FollowSymptom(term.key, seen.loaded, graces, now);
  }
  const double action = tally[Reading::kRecoveryAction].value_or(0);
  if (!doubtful_xid_ || action == 0 || action == kRecoverImexDomain) return;
  const auto [xid, raised] = *std::exchange(doubtful_xid_, std::nullopt);
  if (now.steady - raised < kTimeForRecoveryAction)
    NoteError({Reason::kXid, xid, "", now.WallAt(raised)}, raised);
}

// Without persistence mode the driver lets go of a GPU when its last client does, and the energy
// counter and the ECC counts start again with no reset.
void GpuHealth::FollowResets(const Tally& tally, const Observation& seen, Moment now) {
  const std::optional<double> mode = tally[Reading::kPersistenceEnabled];
  if (mode == 0 || (!mode && !watching_)) persistent_ = false;
  if (seen.joules_since_restart && persistent_) {
    const Time earliest = EarliestRestart(*seen.joules_since_restart, tally, now.steady);
    Cure("the GPU was reset", std::max(watched_until_, earliest), now);
  }
  watching_ |= seen.counter_is_settled;
  if (!watching_) return;
  watched_until_ = now.steady;
  // The ECC count may have started again before the mode was switched on.
  persistent_ |= mode == 1 && !Has(Reason::kEccUncorrected);
}

void GpuHealth::FollowSymptom(Reason reason, bool loaded, const Graces& graces, Moment now) {
  const auto& [present, grace, detail] = symptoms_[reason];
  const auto known = std::ranges::find_if(
      problems(), [reason](const Problem& problem) { return problem.fault.reason == reason; });
  const bool is_known = known != problems().end();
  const bool was_under_load = is_known && known->fault.detail == kUnderLoad;
  if (present == true) {
    const bool under_load = IsThrottling(reason) && (loaded || was_under_load);
    problems_.Note({reason, 0, under_load ? kUnderLoad : detail, now.wall},
                   grace == nullptr ? Duration(0) : graces.*grace, now.steady);
    return;
  }
  if (!is_known) return;
  bool proved = present.has_value();
  if (reason == Reason::kEccUncorrected) proved &= persistent_;
  // A drained GPU is idle, and so cools down whether or not its fan was mended.
  if (was_under_load)
    proved &= unthrottled_since_ && now.steady - *unthrottled_since_ >= graces.start_up;
  if (proved || !known->active) problems_.End(reason, "its readings no longer show it");
}

void GpuHealth::NoteError(Fault fault, Time seen, const std::string& remark) {
  if (watching_) watched_until_ = std::max(watched_until_, seen);
  problems_.Note(std::move(fault), {}, seen, remark);
}

void GpuHealth::NoteCuda(const Finding& finding, const Graces& graces, Moment now) {
  if (finding.present == true) {
    problems_.Note({Reason::kCuda, 0, finding.detail, now.wall}, graces.start_up, now.steady);
  } else if (finding.present || !Has(Reason::kCuda)) {
    problems_.End(Reason::kCuda, "CUDA no longer says so");
  }
}

void GpuHealth::Drain(std::string reason, Moment now) {
  problems_.Note({Reason::kDrained, 0, std::move(reason), now.wall}, {}, now.steady);
}

void GpuHealth::NoteTest(const TestResult& result, Moment now) {
  using enum TestResult::Outcome;
  if (result.outcome == kPassed) problems_.End(Reason::kTestFailed, "a test has passed");
  if (result.outcome < kBroken) return;
  const Reason reason = result.outcome == kWrong ? Reason::kTestWrong : Reason::kTestFailed;
  problems_.Note({reason, 0, result.Worst(), now.wall}, {}, now.steady);
}

void GpuHealth::Interrupt() {
  problems_.DropSuspicions();
  symptoms_.Interrupt();
  unthrottled_since_.reset();
  watching_ = false;
}

void GpuHealth::NoteAnswering(bool may_have_been_reset) {
  problems_.End(Reason::kDown, "it answers again");
  problems_.End(Reason::kMissing, "it is back");
  down_since_.reset();
  is_current_ = !(may_have_been_reset && persistent_);
}

void GpuHealth::NotePaused() {
  down_since_.reset();
  is_current_ = false;
}

void GpuHealth::NoteOutage(const Outage& outage, const Graces& graces, Moment now) {
  const auto& [missing, roll_call, detail, missing_detail, too_old] = outage;
  down_since_ = down_since_.value_or(now.steady);
  const bool overdue =
      missing && roll_call && now.steady - std::max(*down_since_, *roll_call) >= graces.brief;
  is_current_ = overdue || now.steady - *down_since_ >= graces.outage;
  if (!is_current_) return;

  const WallTime since = now.WallAt(*down_since_);
  if (missing == true || too_old) {
    problems_.Note({Reason::kMissing, 0, missing_detail, since},
                   too_old ? Duration(std::chrono::years(100)) : Duration(0), now.steady);
  } else if (missing == false || !Has(Reason::kMissing)) {
    problems_.Note({Reason::kDown, 0, detail, since}, {}, now.steady);
    problems_.End(Reason::kMissing, "the driver lists it again");
  }
}

void GpuHealth::NoteReload(Moment when, bool is_latest) {
  const auto may_be_younger = [&](const Problem& problem) {
    return !problem.last_seen && problem.fault.since > when.wall;
  };
  if (is_latest || std::ranges::none_of(problems(), may_be_younger))
    Cure("the driver was loaded anew", when.steady, when);
}

void GpuHealth::NoteUpgrade(Moment now) { Cure("the driver was loaded anew", watched_until_, now); }

void GpuHealth::NoteResetBeforeStart(const std::string& why) { Cure(why, Time::min(), {}); }

void GpuHealth::Cure(const std::string& why, Time until, Moment now) {
  const auto is_cured = [&](const Problem& problem) {
    const Reason reason = problem.fault.reason;
    return IsCuredByReset(reason) && problem.last_seen <= until &&
           symptoms_[reason].present != true;
  };
  cured_until_ = std::max(cured_until_, until);
  if (problems_.EndIf(is_cured, why).empty() || until == Time::min()) return;
  cured_ = std::max(cured_, std::optional(now.WallAt(until)));
}

void GpuHealth::IgnoreCodes(const std::vector<int>& codes) {
  const auto is_ignored = [&](const Problem& problem) {
    return problem.fault.code != 0 && std::ranges::count(codes, problem.fault.code) > 0;
  };
  problems_.EndIf(is_ignored, "it is now in health.ignore_xids");
}

std::vector<Fault> GpuHealth::Clear(const std::string& who, bool cuda_fails, WallTime now) {
  // The operator accepts the links that there are.
  if (Has(Reason::kNvLinkLost)) symptoms_.ExpectLinks(symptoms_.links_up().value_or(0));
  doubtful_xid_.reset();
  cured_ = now;
  const auto ends = [&](const Problem& problem) {
    const Reason reason = problem.fault.reason;
    if (reason == Reason::kNvLinkLost) return problem.active;
    if (reason == Reason::kCuda) return !cuda_fails;
    // A reading that is unknown, because its call fails or in a pause, may still show the fault.
    if (Symptoms::Covers(reason)) return symptoms_[reason].present == false;
    return reason != Reason::kDown && reason != Reason::kMissing;
  };
  return problems_.EndIf(ends, "by " + who, EventKind::kCleared);
}

void GpuHealth::Recall(const KnownGpu& known) {
  symptoms_.ExpectLinks(std::max(most_links(), known.most_links));
  persistent_ = known.reset_is_provable && (persistent_ || watched_until_ == Time::min());
  cured_ = std::max(cured_, known.cured);
  // If the store answers late, the kernel log has been taken in from its start.
  problems_.EndIf(
      [&](const Problem& each) { return each.fault.code != 0 && each.last_date <= known.cured; },
      "or cured before gputally started, as the record shows", EventKind::kCleared);
  for (const Fault& fault : known.faults) problems_.Recall(fault);
}

void GpuHealth::WriteTo(KnownGpu& known) const {
  known.most_links = most_links();
  known.cured = cured_;
  known.faults = Faults();
  // An Xid that came while the GPU was away may be younger than a reset that is yet to be seen.
  known.reset_is_provable =
      persistent_ && std::ranges::none_of(problems(), [this](const Problem& problem) {
        return problem.fault.code != 0 && problem.last_seen > watched_until_;
      });
}

void GpuHealth::TakeOverXids(const GpuHealth& other, bool remembered_too) {
  for (const Problem& problem : other.problems()) {
    if (problem.fault.code == 0) continue;
    if (problem.last_seen) {
      NoteError(problem.fault, *problem.last_seen);
    } else if (remembered_too) {
      problems_.Recall(problem.fault);
    }
  }
}

void GpuHealth::TakeOverDrain(const std::vector<Fault>& faults) {
  for (const Fault& fault : faults) {
    if (fault.reason == Reason::kDrained) problems_.Recall(fault);
  }
}

std::vector<Fault> GpuHealth::Faults() const {
  std::vector<Fault> faults;
  for (const Problem& problem : problems()) {
    if (problem.active) faults.push_back(problem.fault);
  }
  return faults;
}

bool GpuHealth::Has(Reason reason) const {
  return std::ranges::any_of(problems(), [reason](const Problem& problem) {
    return problem.active && problem.fault.reason == reason;
  });
}

}  // namespace gputally
