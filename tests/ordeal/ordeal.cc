#include "ordeal/ordeal.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <random>
#include <string>
#include <utility>

namespace gputally {
namespace {

using enum Rig::Answer;
using enum Rig::Absence;

constexpr int kMostWaits = 600;
// A reset shows as a fall of the energy counter, so the counter must have risen since the last.
constexpr int kRoundsBetweenResets = 12;

struct Truth {
  Hardware hardware;
  bool xid = false;
  bool xid_was_cured = false;
  bool drained = false;
  int reset_in_round = -kRoundsBetweenResets;

  bool answers() const { return !hardware.lost && !hardware.unlisted; }
  bool unfit() const {
    return xid || drained || !answers() || hardware.remap_pending || hardware.calls_fail;
  }
};

class Ordeal {
 public:
  Ordeal(Rig& rig, unsigned seed) : rig_(rig), random_(seed) {}

  void Run(int actions) {
    Converge(truth_);
    for (; actions_ < actions && !testing::Test::HasFailure(); ++round_) {
      SCOPED_TRACE("round " + std::to_string(round_));
      Truths before = truth_;
      for (int gpu = 0; gpu < kOrdealGpus; ++gpu) ActWhileWatched(gpu);
      Converge(before);

      before = truth_;
      const auto absence = static_cast<Rig::Absence>(Below(static_cast<int>(kCount)));
      Leave(absence, before);
      for (int gpu = 0; gpu < kOrdealGpus; ++gpu) ActUnwatched(gpu, absence);
      rig_.Return(absence);
      Converge(before);
    }
    std::cout << actions_ << " actions in " << round_ << " rounds; " << unfit_
              << " true \"unfit\" and " << fit_ << " true \"fit\"\n";
    EXPECT_GT(std::min(fit_, unfit_), (fit_ + unfit_) / 10)
        << "the ordeal is too one-sided to show much";
  }

 private:
  using Truths = std::array<Truth, kOrdealGpus>;

  int Below(int limit) { return static_cast<int>(random_() % limit); }

  // Mostly a cure, so that about half of the GPUs are fit.
  void ChangeHardware(int gpu) {
    constexpr bool Hardware::* kFaults[] = {&Hardware::remap_pending, &Hardware::calls_fail,
                                            &Hardware::lost, &Hardware::unlisted};
    Hardware& hardware = truth_[gpu].hardware;
    if (Below(3) == 0) {
      hardware.*kFaults[Below(std::size(kFaults))] = true;
    } else {
      hardware = {.hot = Below(2) == 0};
    }
    rig_.Show(gpu, hardware);
  }

  void ActWhileWatched(int gpu) {
    Truth& truth = truth_[gpu];
    ++actions_;
    const int choice = Below(12);
    if (choice < 2) {
      const int route = truth.answers() ? Below(3) : 0;
      rig_.RaiseXid(gpu, std::array{119, 48, 62}[route], route != 0, route != 2);
      truth.xid = true;
    } else if (choice < 3) {
      rig_.RaiseXid(gpu, std::array{31, 144}[Below(2)], false, true);
    } else if (choice < 4) {
      rig_.Drain(gpu);
      truth.drained = true;
    } else if (choice < 8 && truth.answers()) {
      rig_.ClearFault(gpu);
      truth.xid = truth.drained = false;
    } else {
      ChangeHardware(gpu);
    }
  }

  // `before` loses the Xids that this cures, since their GPUs may now be found fit.
  void Leave(Rig::Absence absence, Truths& before) {
    ++actions_;
    rig_.Leave(absence);
    if (absence != kDriverReload && absence != kReboot) return;
    for (int gpu = 0; gpu < kOrdealGpus; ++gpu) {
      Truth& truth = truth_[gpu];
      truth.xid = false;
      before[gpu].xid_was_cured = std::exchange(before[gpu].xid, false);
      truth.reset_in_round = round_;
      truth.hardware.lost = false;
      truth.hardware.unlisted &= absence == kReboot;
      rig_.Show(gpu, truth.hardware);
    }
  }

  void ActUnwatched(int gpu, Rig::Absence absence) {
    Truth& truth = truth_[gpu];
    ++actions_;
    const bool may_reset = absence != kChildCrash && truth.answers() &&
                           round_ - truth.reset_in_round >= kRoundsBetweenResets;
    const bool reloaded = absence == kDriverReload;
    if (may_reset) {
      if (Below(2) == 0) rig_.RaiseXid(gpu, 119, false, true);
      rig_.Reset(gpu);
      truth.xid = false;
      truth.reset_in_round = round_;
    } else if (Below(6) == 0 || reloaded) {
      const bool harmful = !reloaded || Below(4) == 0;
      rig_.RaiseXid(gpu, harmful ? 119 : 31, false, true);
      truth.xid |= harmful;
    } else {
      ChangeHardware(gpu);
    }
  }

  // On the way, "unfit" must be or have been true, and a remembered fault must never read "fit".
  void Converge(const Truths& before) {
    std::string wrong;
    for (int waits = 0; waits < kMostWaits && !testing::Test::HasFailure(); ++waits) {
      wrong.clear();
      bool any_unfit = false;
      for (int gpu = 0; gpu < kOrdealGpus; ++gpu) {
        Truth& truth = truth_[gpu];
        const Rig::Answer verdict = rig_.Check(gpu);
        ASSERT_TRUE(verdict != kUnfit || truth.unfit() || before[gpu].unfit() ||
                    before[gpu].xid_was_cured)
            << "a false alarm about GPU " << gpu;
        const bool remembered =
            (truth.xid && before[gpu].xid) || (truth.drained && before[gpu].drained);
        ASSERT_FALSE(verdict == kFit && remembered) << "a fault of GPU " << gpu << " was forgotten";
        if (verdict != (truth.unfit() ? kUnfit : kFit) || truth.hardware.hot)
          wrong += " " + std::to_string(gpu);
        any_unfit |= truth.unfit();
        if (waits > 0 && std::exchange(truth.hardware.hot, false)) rig_.Show(gpu, truth.hardware);
      }
      if (rig_.Check(std::nullopt) != (any_unfit ? kUnfit : kFit)) wrong += " node";
      if (wrong.empty()) break;
      rig_.Wait();
    }
    ASSERT_EQ(wrong, "") << "these verdicts never came right";
    for (const Truth& truth : truth_) ++(truth.unfit() ? unfit_ : fit_);
  }

  Rig& rig_;
  std::mt19937 random_;
  Truths truth_;
  int round_ = 0;
  int actions_ = 0;
  int fit_ = 0;
  int unfit_ = 0;
};

}  // namespace

void RunOrdeal(Rig& rig, unsigned seed, int actions) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  Ordeal(rig, seed).Run(actions);
}

}  // namespace gputally
