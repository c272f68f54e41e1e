#include "model/accounting/month_book.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace gputally {
namespace {

using namespace std::chrono_literals;
using std::chrono::sys_days;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr WallTime kDecember = sys_days(2026y / 12 / 1);

class Months : public testing::Test {
 protected:
  Months() { book.SetRecord("r", {}); }

  void Hold(const std::string& user, WallTime time, double seconds, JobId job = kNoJob) {
    book.Add({.job = job,
              .item = {.user = user, .account = "lab"},
              .time = time,
              .amounts = {.held = seconds}});
  }

  // Held seconds by "MONTH USER ACCOUNT".
  std::map<std::string, double> Totals() const {
    std::map<std::string, double> totals;
    for (const auto& [id, line] : book.lines())
      totals[fmt::format("{} {} {}", MonthName(id.month), line.item.user, line.item.account)] +=
          line.amounts.held;
    return totals;
  }

  MonthBook book;
};

TEST_F(Months, TimeWaitsForItsLabelsAndThenEntersTheMonthOfItsUse) {
  book.Follow({.last = {Time(), kDecember + 1h}});
  Hold("", kDecember - 15min, 900, /*job=*/7);
  Hold("", kDecember, 60, /*job=*/7);
  EXPECT_THAT(Totals(), IsEmpty());
  EXPECT_EQ(book.Status(nullptr).pending.at({2026y / 11, "r"}), 900);

  book.Settle(7, {.user = "ada", .account = "physics"});
  EXPECT_THAT(Totals(),
              ElementsAre(Pair("2026-11 ada physics", 900), Pair("2026-12 ada physics", 60)));
  EXPECT_EQ(book.Status(nullptr).pending.at({2026y / 11, "r"}), 0);
}

TEST_F(Months, PastTheCapTheUserIsOtherAndThePayerStays) {
  for (int i = 0; i < MonthBook::kMaxLines + 5; ++i) Hold(fmt::format("u{}", i), kDecember, 1);
  Hold("u0", kDecember, 1);
  EXPECT_EQ(Totals().size(), MonthBook::kMaxLines + 1);
  EXPECT_EQ(Totals().at("2026-12 other lab"), 5);
  EXPECT_EQ(Totals().at("2026-12 u0 lab"), 2);
}

TEST_F(Months, AForgottenUsersLineKeepsItsNumberAndItsHours) {
  Hold("ada", kDecember, 10);
  Hold("bob", kDecember, 20);
  book.ForgetUser("ada");
  Hold("ada", kDecember, 1);
  EXPECT_THAT(Totals(), ElementsAre(Pair("2026-12  lab", 10), Pair("2026-12 ada lab", 1),
                                    Pair("2026-12 bob lab", 20)));
  EXPECT_EQ(book.lines().at({2026y / 12, "r", 1}).amounts.held, 10);
}

TEST_F(Months, TimeThatAWrongClockPutIntoAnotherMonthIsAGapInBoth) {
  const WallTime wrong = kDecember - 240h;
  Hold("ada", wrong, 1200);
  EXPECT_THAT(book.Redate({{wrong, wrong + 10min}, 48h}), IsEmpty());
  EXPECT_THAT(book.Redate({{wrong, wrong + 10min}, 480h}),
              ElementsAre(Gap{Gap::Kind::kMisdated, wrong, wrong + 10min, 2},
                          Gap{Gap::Kind::kMisdated, wrong + 480h, wrong + 480h + 10min, 2}));
  EXPECT_THAT(Totals(), ElementsAre(Pair("2026-11 ada lab", 1200)));
}

}  // namespace
}  // namespace gputally
