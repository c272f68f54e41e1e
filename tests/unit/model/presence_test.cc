#include "model/accounting/presence.h"

#include <gmock/gmock.h>

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

const Owner kAda{.user = "ada"};
const Owner kBob{.user = "bob"};
constexpr Charge kStays{.processes = 1, .had_process = true};
constexpr Charge kLeft{.had_process = true};

class PresenceTest : public testing::Test {
 protected:
  void BillUntil(Duration end, const std::map<Owner, Charge>& charges) {
    Bill bill{.end = WallTime(end)};
    for (const auto& [owner, charge] : charges) bill.charges[{.owner = owner}] = charge;
    presence.Note(bill);
  }
  std::vector<Owner> OfXid(int xid, Duration time) const {
    return presence.Of({.time = WallTime(time), .kind = "xid", .code = xid}, {});
  }
  std::vector<Owner> OfFault(const char* reason, Duration time) const {
    return presence.Of({.time = WallTime(time), .kind = "fault", .reason = reason}, {});
  }

  Presence presence;
};

TEST_F(PresenceTest, AMemoryErrorNamesTheJobThatItKilled) {
  BillUntil(5s, {{kAda, kStays}});
  BillUntil(10s, {{kAda, kLeft}, {kBob, kStays}});
  EXPECT_THAT(OfFault("ecc_uncorrected", 10s), ElementsAre(kAda, kBob));
  EXPECT_THAT(OfFault("drained", 10s), ElementsAre(kBob));
  BillUntil(15s, {{kBob, kLeft}});
  BillUntil(20s, {});
  EXPECT_THAT(OfFault("ecc_uncorrected", 20s), ElementsAre(kBob));
  BillUntil(25s, {});
  EXPECT_THAT(OfFault("ecc_uncorrected", 25s), IsEmpty());
}

TEST_F(PresenceTest, OnlyTheHardwaresXidNamesAJobThatHasJustLeft) {
  BillUntil(5s, {{kAda, kStays}});
  BillUntil(10s, {{kAda, kLeft}});
  EXPECT_THAT(OfXid(48, 10300ms), ElementsAre(kAda));
  EXPECT_THAT(OfXid(13, 10300ms), IsEmpty());
  EXPECT_THAT(OfXid(48, 13s), IsEmpty());
}

TEST_F(PresenceTest, AnErrorDuringARestartNamesThoseWhoWereThereBefore) {
  presence.Recall(kAda, Time(10s), Time(28s));
  EXPECT_THAT(OfXid(48, 25s), ElementsAre(kAda));
  BillUntil(30s, {});
  EXPECT_THAT(OfXid(48, 25s), ElementsAre(kAda));
  EXPECT_THAT(OfFault("ecc_uncorrected", 30s), ElementsAre(kAda));
  EXPECT_THAT(OfXid(48, 5s), IsEmpty());
  EXPECT_THAT(OfXid(48, 33s), IsEmpty());
}

}  // namespace
}  // namespace gputally
