// When a new record begins, and what is told of the time that the store lacks.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/file.h>

#include <filesystem>
#include <fstream>

#include "unit/store/lasting.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Records : public LastingTest {
 protected:
  // Into the same file, as cp does.
  void PutBack(const std::string& bytes) const { std::ofstream(database()) << bytes; }
};

TEST_F(Records, OneLastsThroughStopsAndKills) {
  RecordId first;
  {
    Session session(directory(), AtQuarter(0));
    EXPECT_TRUE(session.contents.new_record);
    first = session.record;
    EXPECT_EQ(session.Bill(0, 2, /*pending=*/true), "");
  }
  EXPECT_THAT(first.id, testing::MatchesRegex("[0-9a-f]{16}"));
  EXPECT_EQ(first, (RecordId{first.id, AtQuarter(0), RecordCause::kNewStore}));
  for (int run = 1; run <= 4; ++run) {
    Session session(directory(), AtQuarter(100 * run));
    EXPECT_FALSE(session.contents.new_record);
    for (int i = 0; i < 20; ++i) EXPECT_EQ(session.Bill(100 * run + i, 1), "");
    if (run % 2 == 0) session.Stop();
  }
  EXPECT_THAT(Find().records, ElementsAre(first));
  EXPECT_THAT(Find().gaps, IsEmpty());

  fs::remove_all(directory());
  EXPECT_NE(BillAndStop(0, 1).id, first.id);
}

TEST_F(Records, TheHistoryOfRelease020HasTheSameIdAtEachMigration) {
  std::vector<RecordId> migrations[2];
  for (std::vector<RecordId>& records : migrations) {
    CopyReleasedState();
    const Session session(directory(), AtQuarter(9000));
    EXPECT_FALSE(session.contents.new_record);
    records = Find().records;
    ASSERT_EQ(records.size(), 2);
    EXPECT_EQ(records[0].cause, RecordCause::kBeforeUpgrade);
    EXPECT_EQ(records[1], (RecordId{session.record.id, AtQuarter(9000), RecordCause::kUpgrade}));
    EXPECT_THAT(Find().gaps, IsEmpty());
  }
  EXPECT_EQ(migrations[0][0], migrations[1][0]);
  EXPECT_NE(migrations[0][1].id, migrations[1][1].id);
}

TEST_F(Records, AnOlderCopyIsToldOnceAndWhatItLacksIsAGap) {
  const RecordId first = BillAndStop(0, 4);
  Sql(
      fmt::format("REPLACE INTO last_bill (id, boot_id, since_boot_us, time_unix_us) "
                  "VALUES (1, 'boot', 1, {})",
                  AtQuarter(4).time_since_epoch().count()));
  const std::string older = Files().at("gputally.db");
  BillAndStop(4, 4);
  PutBack(older);
  for (const bool is_news : {true, false}) {
    const std::string log = LogOf([&] {
      Session session(directory(), AtQuarter(10));
      EXPECT_EQ(session.contents.new_record, is_news);
      EXPECT_EQ(session.record.cause, RecordCause::kOlderCopy);
      EXPECT_THAT(Find().records, ElementsAre(first, session.record));
      session.Stop();
    });
    EXPECT_EQ(log.find("An older or other database") != std::string::npos, is_news);
    EXPECT_THAT(Find().gaps, ElementsAre(Lost(4, 10)));
    EXPECT_THAT(RowsOf({"last_bill"}), IsEmpty());
  }
}

TEST_F(Records, AClockThatIsBehindHidesNoGap) {
  BillAndStop(0, 4);
  const std::string older = Files().at("gputally.db");
  {
    Session session(directory(), AtQuarter(4));
    UsageBatch batch = JobsInQuarters(4, 4);
    batch.last_bill = LastBill{"boot", {Time(), AtQuarter(8)}};
    ASSERT_EQ(session.Write({.usage = UsageWrite{batch}}), "");
    session.Stop();
  }
  PutBack(older);
  EXPECT_EQ(Session(directory(), AtQuarter(-1000)).record.cause, RecordCause::kOlderCopy);
  EXPECT_THAT(Find().gaps, ElementsAre(Lost(3, 8)));
}

TEST_F(Records, ItsStartMovesWithTheDatesOfAWrongClock) {
  Session session(directory(), AtQuarter(1000));
  UsageBatch batch;
  batch.redatings = {{{AtQuarter(999), AtQuarter(1001)}, -Quarters(1000)}};
  ASSERT_EQ(session.Write({.usage = UsageWrite{batch}}), "");
  EXPECT_EQ(session.record.start, AtQuarter(0));
}

TEST_F(Records, ACopyThatLacksOnlyPendingUsageIsOlderToo) {
  std::map<std::string, std::string> older;
  {
    Session killed(directory(), AtQuarter(0));
    ASSERT_EQ(killed.Bill(0, 1, /*pending=*/true), "");
    older = Files();
    ASSERT_EQ(killed.Bill(0, 2, /*pending=*/true), "");
  }
  temp().Write("state/gputally.db-wal", older.at("gputally.db-wal"));
  EXPECT_EQ(Session(directory(), AtQuarter(3)).record.cause, RecordCause::kOlderCopy);
  EXPECT_GE(Find().held["ada"] + Find().Missing(), 2 * 900);
}

TEST_F(Records, AnOlderCopyIsNoticedBesideTheLogOfANewer) {
  for (const bool while_running : {true, false}) {
    fs::remove_all(directory());
    BillAndStop(0, 4);
    const std::string older = Files().at("gputally.db");
    BillAndStop(4, 300);
    std::optional<Session> session(std::in_place, directory(), AtQuarter(304));
    ASSERT_EQ(session->Write({.events = SampleEvents()}), "");
    if (!while_running) session.reset();
    PutBack(older);
    if (!while_running) session.emplace(directory(), AtQuarter(304));
    EXPECT_EQ(session->Bill(304, 1, /*pending=*/true), "");
    EXPECT_EQ(session->record.cause, RecordCause::kOlderCopy);
    session->Stop();
    EXPECT_GE(Find().held["ada"] + Find().Missing(), 305 * 900);
  }
}

TEST_F(Records, ACopyOfTheWholeDirectoryBeginsANewOne) {
  const RecordId first = BillAndStop(0, 4);
  const std::string copy = temp() / "copy";
  fs::copy(directory(), copy);
  const Session session(copy, AtQuarter(9));
  EXPECT_TRUE(session.contents.new_record);
  EXPECT_EQ(session.record.cause, RecordCause::kCopied);
  EXPECT_THAT(Find(copy).records, ElementsAre(first, session.record));
  EXPECT_THAT(Find(copy).gaps, ElementsAre(Lost(3, 9)));
}

TEST_F(Records, ADatabaseThatIsRemovedInAStopIsAGapOverAllItsTime) {
  BillAndStop(2, 4);
  fs::remove(database());
  const Session session(directory(), AtQuarter(9));
  EXPECT_TRUE(session.contents.new_record);
  EXPECT_EQ(session.record.cause, RecordCause::kRemoved);
  EXPECT_THAT(Find().gaps, ElementsAre(Lost(2, 9)));
}

TEST_F(Records, ADatabaseThatIsRemovedUnderTheDaemonIsPutBackWhole) {
  Session session(directory(), AtQuarter(0));
  const RecordId first = session.record;
  ASSERT_EQ(session.Bill(0, 4), "");
  fs::remove(database());
  ASSERT_EQ(session.Bill(4, 1), "");
  fs::remove_all(directory());
  ASSERT_EQ(session.Bill(5, 1), "");
  session.Stop();
  EXPECT_EQ(Session(directory(), AtQuarter(7)).record, first);
  EXPECT_EQ(Find().held["ada"], 6 * 900);
  EXPECT_THAT(Find().gaps, IsEmpty());
}

TEST_F(Records, AMachineWhoseGpusAreAllNewBeginsOne) {
  const auto with = [](const std::vector<std::string>& uuids) {
    StoreChanges changes{.record = HealthRecord()};
    for (const std::string& uuid : uuids) changes.record->gpus.push_back({.uuid = uuid});
    return changes;
  };
  ASSERT_EQ(Session(directory(), AtQuarter(0)).Write(with({"GPU-a", "GPU-b"})), "");
  ASSERT_EQ(Session(directory(), AtQuarter(1)).Write(with({"GPU-a", "GPU-c"})), "");
  Session session(directory(), AtQuarter(2));
  // The old ones are missing until all of the new ones have answered.
  ASSERT_EQ(session.Write(with({"GPU-a", "GPU-c", "GPU-d"})), "");
  EXPECT_EQ(Find().records.size(), 1);
  ASSERT_EQ(session.Write(with({"GPU-d"})), "");
  ASSERT_EQ(session.Write(with({"GPU-d", "GPU-e"})), "");
  EXPECT_EQ(session.record.cause, RecordCause::kNewMachine);
  EXPECT_EQ(Find().records.size(), 2);
  EXPECT_THAT(Find().gaps, IsEmpty());
}

TEST_F(Records, AStoreFromADiskImageWithNoGpusBeginsOneWithItsFirstGpus) {
  const RecordId image = Session(directory(), AtQuarter(0)).record;
  const StoreChanges gpus{.record = HealthRecord{.gpus = {{.uuid = "GPU-a"}}}};
  Session session(directory(), AtQuarter(1));
  ASSERT_EQ(session.Write(gpus), "");
  EXPECT_NE(session.record.id, image.id);
  EXPECT_THAT(Find().gaps, IsEmpty());
}

using Locking = LastingTest;

TEST_F(Locking, RemovingEitherFileLetsNoSecondDaemonIn) {
  Session first(directory(), AtQuarter(0));
  int quarter = 0;
  for (const std::string& file : {LockFileIn(directory()), ProgressFileIn(directory())}) {
    fs::remove(file);
    EXPECT_THAT(Session(directory(), AtQuarter(0)).failure, HasSubstr("has it locked"));
    EXPECT_EQ(first.Bill(quarter++, 1), "");
  }
}

TEST_F(Locking, Release020IsKeptOutAndKeepsUsOut) {
  const auto lock_as_released = [this] {
    UniqueFd file(open(LockFileIn(directory()).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    return flock(file.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : UniqueFd();
  };
  UniqueFd released;
  {
    Session ours(directory(), AtQuarter(0));
    EXPECT_FALSE(lock_as_released());
    // It then finds a newer schema, and bills nothing; so ours must go on.
    fs::remove(LockFileIn(directory()));
    released = lock_as_released();
    EXPECT_EQ(ours.Bill(0, 1), "");
  }
  EXPECT_THAT(Session(directory(), AtQuarter(1)).failure, HasSubstr("has it locked"));
}

TEST_F(Locking, ADaemonThatHasLostBothFilesToAnotherNeverWritesAgain) {
  Session first(directory(), AtQuarter(0));
  fs::remove(LockFileIn(directory()));
  fs::remove(ProgressFileIn(directory()));
  {
    Session second(directory(), AtQuarter(0));
    EXPECT_EQ(second.Bill(0, 1), "");
    EXPECT_THAT(first.Bill(0, 1), HasSubstr("restart gputally"));
  }
  EXPECT_THAT(first.Write({.check = true}), HasSubstr("restart gputally"));
  EXPECT_EQ(Find().held["ada"], 900);
}

}  // namespace
}  // namespace gputally
