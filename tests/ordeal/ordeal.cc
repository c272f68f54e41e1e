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
  bool xid_may_linger = false;  // It was reset, but gputally can have no proof of that.
  bool drained = false;
  bool persistent = true;
  int reset_in_round = -kRoundsBetweenResets;

  bool answers() const { return !hardware.lost && !hardware.unlisted; }
  bool unfit() const {
    return xid || drained || !answers() || hardware.remap_pending || hardware.calls_fail;
  }
  bool SharesAFaultWith(const Truth& earlier) const {
    return (xid && earlier.xid) || (drained && earlier.drained) ||
           (!answers() && !earlier.answers()) ||
           (hardware.remap_pending && earlier.hardware.remap_pending) ||
           (hardware.calls_fail && earlier.hardware.calls_fail);
  }
};

class Ordeal {
 public:
  Ordeal(Rig& rig, unsigned seed) : rig_(rig), full_(dynamic_cast<FullRig*>(&rig)), random_(seed) {}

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
      ClearLingeringXids();
      if (full_ == nullptr) continue;
      if (Below(4) == 0) full_->Backup();
      if (Below(6) == 0) SufferMishap();
      if (Below(6) == 0) RepairAll();
    }
    if (full_ != nullptr) {
      std::cout << mishaps_ << " mishaps of the record, " << floods_ << " floods, " << swaps_
                << " swaps; the script returned the node " << returns_ << " times, "
                << proved_returns_ << " of them without clear-fault all\n";
      EXPECT_GT(std::min({mishaps_, floods_, swaps_, proved_returns_}), 0);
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

  void ChangeMode(int gpu) {
    if (Below(2) == 0) return full_->SetMig(gpu, Below(2) == 0);
    Truth& truth = truth_[gpu];
    truth.persistent = Below(3) != 0;
    truth.reset_in_round = round_;
    full_->SetPersistence(gpu, truth.persistent);
    // No record can show a mode that was switched off and on again behind its back, so an old copy
    // is never from before such a change.
    stale_backup_ = true;
  }

  void ActWhileWatched(int gpu) {
    Truth& truth = truth_[gpu];
    ++actions_;
    const int choice = Below(12);
    if (full_ != nullptr && Below(12) == 0 && truth.answers()) {
      ChangeMode(gpu);
      rig_.Wait();
    } else if (full_ != nullptr && Below(500) == 0) {
      full_->Flood(gpu);
      truth.xid = true;
      ++floods_;
    } else if (choice < 2) {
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
    if (full_ == nullptr || absence != kReboot || Below(2) == 0) return;
    const int only = Below(2 * kOrdealGpus);
    for (int gpu = 0; gpu < kOrdealGpus; ++gpu) {
      if (only >= kOrdealGpus || gpu == only) full_->SwapBoard(gpu);
    }
    ++swaps_;
  }

  void ActUnwatched(int gpu, Rig::Absence absence) {
    Truth& truth = truth_[gpu];
    ++actions_;
    const bool may_reset = absence != kChildCrash && truth.answers() &&
                           round_ - truth.reset_in_round >= kRoundsBetweenResets;
    const bool reloaded = absence == kDriverReload;
    if (may_reset) {
      const bool unseen_xid = Below(2) == 0;
      if (unseen_xid) rig_.RaiseXid(gpu, 119, false, true);
      rig_.Reset(gpu);
      truth.xid_may_linger = unseen_xid || (truth.xid && !truth.persistent);
      truth.xid = false;
      truth.reset_in_round = round_;
    } else if (full_ != nullptr && Below(24) == 0 && truth.answers()) {
      ChangeMode(gpu);
    } else if (Below(6) == 0 || reloaded) {
      const bool harmful = !reloaded || Below(4) == 0;
      rig_.RaiseXid(gpu, harmful ? 119 : 31, false, true);
      truth.xid |= harmful;
    } else {
      ChangeHardware(gpu);
    }
  }

  // As the remedy says.
  void ClearLingeringXids() {
    if (std::ranges::none_of(truth_, &Truth::xid_may_linger)) return;
    const Truths before = truth_;
    for (int gpu = 0; gpu < kOrdealGpus; ++gpu) {
      if (!std::exchange(truth_[gpu].xid_may_linger, false)) continue;
      rig_.ClearFault(gpu);
      truth_[gpu].drained = false;
    }
    Converge(before);
  }

  void MendHardware() {
    const Truths before = truth_;
    for (int gpu = 0; gpu < kOrdealGpus; ++gpu) rig_.Show(gpu, truth_[gpu].hardware = {});
    rig_.Wait();
    Converge(before);
  }

  void ClearAllFaults() {
    const Truths before = truth_;
    full_->ClearAllFaults();
    for (Truth& truth : truth_) truth.xid = truth.drained = false;
    Converge(before);
    ASSERT_EQ(slurm_reason_, "") << "clear-fault all did not return the node";
  }

  // The record has every cure, so the script must return the node, unless its line overflowed.
  void RepairAll() {
    MendHardware();
    const Truths before = truth_;
    const bool was_drained = !slurm_reason_.empty();
    for (int gpu = 0; gpu < kOrdealGpus; ++gpu) {
      rig_.ClearFault(gpu);
      truth_[gpu].xid = truth_[gpu].drained = false;
    }
    Converge(before);
    if (slurm_reason_.empty()) {
      proved_returns_ += was_drained ? 1 : 0;
      return;
    }
    ASSERT_NE(slurm_reason_.find("more faults"), std::string::npos)
        << "the node is fit, and stays drained: " << slurm_reason_;
    ClearAllFaults();
  }

  // Whatever gputally then says, the script must not return a node that has an active fault.
  void SufferMishap() {
    using Mishap = FullRig::Mishap;
    MendHardware();
    if (std::exchange(stale_backup_, false)) full_->Backup();
    const auto mishap = static_cast<Mishap>(Below(static_cast<int>(Mishap::kCount)));
    SCOPED_TRACE("mishap " + std::to_string(static_cast<int>(mishap)));
    ++mishaps_;
    Truths before = truth_;
    const Rig::Absence absence = Below(3) == 0 ? kReboot : kStop;
    rig_.Leave(absence);
    for (Truth& truth : truth_) truth.xid &= absence != kReboot;
    full_->Spoil(mishap);
    rig_.Return(absence);
    for (int waits = 0; waits < 5; ++waits) {
      if (mishap == Mishap::kUnreadable || mishap == Mishap::kDamaged) {
        ASSERT_NE(rig_.Check(std::nullopt), kFit) << "fit without a record";
      }
      RunScript(before);
      rig_.Wait();
    }
    for (Truth& truth : truth_) truth.reset_in_round = round_;
    if (mishap != Mishap::kUnreadable) return ClearAllFaults();
    full_->MakeReadable();
    // Xids that the log gave again, and that the record cannot date, are the operator's to clear.
    for (Truth& truth : truth_) truth.xid_may_linger = !truth.xid;
    Converge(before);
    ClearLingeringXids();
  }

  // Of the faults, the script has seen those that were there `before`.
  void RunScript(const Truths& before) {
    if (full_ == nullptr) return;
    const bool was_drained = !slurm_reason_.empty();
    slurm_reason_ = full_->RunScript();
    if (!slurm_reason_.empty()) return;
    returns_ += was_drained ? 1 : 0;
    for (int gpu = 0; gpu < kOrdealGpus; ++gpu) {
      ASSERT_FALSE(truth_[gpu].SharesAFaultWith(before[gpu]))
          << "the node is in service while GPU " << gpu << " has a fault or a drain";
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
                    before[gpu].xid_was_cured || truth.xid_may_linger)
            << "a false alarm about GPU " << gpu;
        const bool remembered =
            (truth.xid && before[gpu].xid) || (truth.drained && before[gpu].drained);
        ASSERT_FALSE(verdict == kFit && remembered) << "a fault of GPU " << gpu << " was forgotten";
        const bool unfit = truth.unfit() || (truth.xid_may_linger && verdict == kUnfit);
        if (verdict != (unfit ? kUnfit : kFit) || truth.hardware.hot)
          wrong += " " + std::to_string(gpu);
        any_unfit |= unfit;
        if (waits > 0 && std::exchange(truth.hardware.hot, false)) rig_.Show(gpu, truth.hardware);
      }
      if (rig_.Check(std::nullopt) != (any_unfit ? kUnfit : kFit)) wrong += " node";
      RunScript(before);
      if (wrong.empty()) break;
      rig_.Wait();
    }
    ASSERT_EQ(wrong, "") << "these verdicts never came right";
    for (const Truth& truth : truth_) ++(truth.unfit() ? unfit_ : fit_);
  }

  Rig& rig_;
  FullRig* full_;  // Null if the rig is not one.
  std::mt19937 random_;
  Truths truth_;
  int round_ = 0;
  int actions_ = 0;
  int fit_ = 0;
  int unfit_ = 0;
  std::string slurm_reason_;
  bool stale_backup_ = true;
  int mishaps_ = 0;
  int floods_ = 0;
  int swaps_ = 0;
  int returns_ = 0;
  int proved_returns_ = 0;
};

}  // namespace

void RunOrdeal(Rig& rig, unsigned seed, int actions) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  Ordeal(rig, seed).Run(actions);
}

}  // namespace gputally
