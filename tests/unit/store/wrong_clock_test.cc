#include <gmock/gmock.h>

#include "billing.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

constexpr Duration kTenYears = days(3650);
const Owner kJob{.user = "ada", .slurm_job = "7", .account = "physics"};
// Early enough for all of a test to be in the real past, as the trimmer sees it.
constexpr Duration kAgo = days(20);

// The parameter is by how much the clock is wrong.
class WrongClock : public UsageTest, public testing::WithParamInterface<Duration> {
 protected:
  // A run of the daemon, in which Ada's job holds GPU 0.
  void Daemon(Duration since_first, Duration error, const std::function<void(Biller&)>& body,
              const char* boot = "boot") {
    {
      Biller biller({directory(), days(90)}, first() + since_first, error, boot);
      MapJobs(biller.node, {{.gpu = "GPU-0", .owner = kJob, .source = AllocationSource::kJobMap}});
      body(biller);
      biller.Save();
    }
    ASSERT_TRUE(StoreThreadsEnd());
  }

  static void Pass(Biller& biller, Duration length) {
    for (SimulatedGpu* gpu : {&biller.gpu, &biller.other}) {
      gpu->Tick(0, length);
      gpu->Report();
    }
  }

  static void AnHourWithAnEvent(Biller& biller) {
    for (int i = 0; i < 6; ++i) Pass(biller, 10min);
    const WallTime now = biller.node.accounting().Dated(biller.moment()).wall;
    biller.store->Save({}, {{.time = now, .kind = "xid"}});
    biller.Save();
  }

  static void TwoDays(Biller& biller) {
    Pass(biller, days(2) - 1h);
    AnHourWithAnEvent(biller);
  }

  // All hours and events are there, and have dates between the first start and `end` after it.
  void ExpectRecord(double hours, size_t events, Duration end) const {
    const Quarter since = QuarterAt(first()) - Quarters(1);
    const Quarter until = QuarterAt(first() + end) + Quarters(1);
    for (const ReportQuery& query :
         {ReportQuery{since, until}, ReportQuery{.until = Quarter(days(99'999))}})
      EXPECT_NEAR(ReportBy({"account"}, query).rows.back().amounts.held, 3600 * hours, 1e-3);
    sqlite::Connection stored = OpenBesideWriter(directory());
    EXPECT_EQ(SelectEvents(stored, {.since = since, .until = until}).size(), events);
    const JobRecord job = ReceiptOf({"7"}).value().job;
    EXPECT_GE(job.start, since);
    EXPECT_LE(job.end, until);
  }

  static WallTime first() { return At(0) - kAgo; }
};

TEST_P(WrongClock, AtAStartDeletesNothingAndIsMendedAtTheNext) {
  Daemon(0h, {}, TwoDays);
  Daemon(49h, GetParam(), AnHourWithAnEvent);
  const JobRecord job = ReceiptOf({"7"}).value().job;
  EXPECT_EQ(job.end - job.start, 50h);
  Daemon(51h, {}, AnHourWithAnEvent);
  ExpectRecord(52, 3, 52h);
}

TEST_P(WrongClock, AfterARebootIsMendedWhenItIsPutRight) {
  Daemon(0h, {}, TwoDays);
  Daemon(
      49h, GetParam(),
      [](Biller& biller) {
        AnHourWithAnEvent(biller);
        biller.SetClockError({});
        AnHourWithAnEvent(biller);
      },
      "next boot");
  ExpectRecord(50, 3, 51h);
}

TEST_P(WrongClock, ForAWhileIsMendedWhenItIsPutRight) {
  Daemon(0h, {}, [](Biller& biller) {
    TwoDays(biller);
    biller.SetClockError(GetParam());
    AnHourWithAnEvent(biller);
    Pass(biller, 1h);
    biller.SetClockError({});
    AnHourWithAnEvent(biller);
  });
  ExpectRecord(51, 3, 51h);
}

TEST_P(WrongClock, InANewStoreIsMendedWhenItIsPutRight) {
  Daemon(0h, GetParam(), [](Biller& biller) {
    AnHourWithAnEvent(biller);
    biller.SetClockError({});
    AnHourWithAnEvent(biller);
  });
  ExpectRecord(2, 2, 2h);
}

INSTANTIATE_TEST_SUITE_P(Errors, WrongClock,
                         testing::Values(kTenYears, -kTenYears, Duration(days(3)),
                                         -Duration(days(3))),
                         [](const auto& test) {
                           return fmt::format("{}Days{}", std::chrono::abs(test.param) / days(1),
                                              test.param > 0s ? "Ahead" : "Behind");
                         });

class RecordAge : public UsageTest {
 protected:
  // What is left of an event that is 100 days old, with 90 kept, after a write at `now`.
  size_t EventsLeft(const std::optional<ClockState>& clock, WallTime now) const {
    Writer writer({directory(), days(90)}, [](const StoreContents&) {});
    writer.Write({.events = {{.time = At(0) - days(100), .kind = "xid"}},
                  .usage = UsageWrite{{.clock = clock}}},
                 {.wall = now});
    writer.Close();
    return ReadStoredEvents(directory(), {}).value().size();
  }
};

TEST_F(RecordAge, CountsByTheStoredClock) {
  EXPECT_EQ(EventsLeft(ClockState{.last = {.wall = At(0)}}, At(0)), 0);
}

TEST_F(RecordAge, IsNotToldByAClockThatHasJumpedSince) {
  EXPECT_EQ(EventsLeft(ClockState{.last = {.wall = At(0) - days(50)}}, At(0) + kTenYears), 1);
}

TEST_F(RecordAge, IsNotToldByAClockAlone) { EXPECT_EQ(EventsLeft({}, At(0) + kTenYears), 1); }

TEST_F(RecordAge, LeavesOutTimeThatNobodySawPass) {
  const WallTime now = At(0) + kTenYears;
  EXPECT_EQ(EventsLeft(ClockState{.last = {.wall = now}, .leaps = {{At(0) - days(50), now}}}, now),
            1);
}

TEST(RecordClock, BelievesAClockThatStaysBehindForAWeek) {
  RecordClock clock;
  const auto at = [](Duration passed, Duration error = {}) {
    return Moment{Time(passed), At(0) + passed + error};
  };
  clock.Start({}, "boot", at({}));
  clock.Read(at(days(30)));
  EXPECT_EQ(clock.Read(at(days(31), -days(2))).wall, at(days(31)).wall);
  EXPECT_EQ(clock.Read(at(days(39), -days(2))).wall, at(days(37)).wall);
  EXPECT_TRUE(clock.redatings().empty());
}

TEST(RecordClock, ATimeOffIsNotShortenedByAClockThatIsBehindForAWhile) {
  const auto moved_by = [](Duration off, Duration on, Duration error) {
    RecordClock clock;
    const WallTime boot = At(0) + off;
    clock.Start(ClockState{"boot", {Time(), At(0)}}, "next boot", {Time(), boot});
    clock.Read({Time(on), boot + on - error});
    clock.Read({Time(on + 1min), boot + on + 1min});
    WallTime date = boot + on / 2;
    for (const Redating& redating : clock.redatings()) date = redating.Of(date);
    return date - (boot + on / 2);
  };
  EXPECT_EQ(moved_by(days(2), days(3), 8h), 0s);
  EXPECT_EQ(moved_by(days(60), days(300), days(20)), 0s);
}

TEST(RecordClock, TakesAFirstStartAfterSchemaTwoForALeapFromItsNewestRecord) {
  RecordClock clock;
  clock.Start(ClockState{.last = {Time::max(), At(0)}}, "boot", {Time(1h), At(0) + kTenYears});
  ASSERT_EQ(clock.state()->leaps.size(), 1);
  EXPECT_EQ(clock.state()->leaps.front().from, At(0));
}

}  // namespace
}  // namespace gputally
