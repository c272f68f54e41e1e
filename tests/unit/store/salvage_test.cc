// All that can be read of a damaged database goes into a new one, and the rest is a gap.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "store/schema.h"
#include "unit/store/lasting.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Salvaging : public LastingTest {
 protected:
  static constexpr int kJobs = 400;

  // A daemon that starts after the last job, and reads every page.
  RecordId StartAndVerify() const {
    Session session(directory(), AtQuarter(kJobs));
    EXPECT_EQ(session.Write({.verify = true}), "");
    session.Stop();
    return session.record;
  }

  // The page to which the first cell of the table's root leads.
  int64_t FirstLeafOf(const std::string& table) const {
    const std::string root = Files().at("gputally.db").substr((RootOf(table) - 1) * kPageBytes);
    const auto at = [&](size_t i) {
      return 256 * static_cast<uint8_t>(root.at(i)) + static_cast<uint8_t>(root.at(i + 1));
    };
    return at(at(12) + 2);
  }
};

TEST_F(Salvaging, RowsPastABadPageAreKeptAndItsTimeIsAGap) {
  const RecordId before = BillAndStop(0, kJobs);
  Spoil(FirstLeafOf("usage") + 1);
  const std::string damaged = Files().at("gputally.db");
  const RecordId after = StartAndVerify();

  Found found = Find();
  const double lost = kJobs * 900 - found.held["ada"];
  EXPECT_GT(lost, 0);
  EXPECT_LT(lost, kJobs * 900 / 2);
  ASSERT_EQ(found.gaps.size(), 1);
  // The quarters of the rows on both sides are in it.
  EXPECT_EQ(found.Missing(), lost + 2 * 900);
  EXPECT_EQ(after.cause, RecordCause::kSalvage);
  EXPECT_THAT(found.records, ElementsAre(before, after));
  EXPECT_TRUE(Files().at("gputally.db.damaged-1") == damaged);
}

TEST_F(Salvaging, RowsBelowABadRootAreKept) {
  BillAndStop(0, kJobs);
  Spoil(RootOf("usage"));
  StartAndVerify();
  Found found = Find();
  const double lost = kJobs * 900 - found.held["ada"];
  EXPECT_LE(lost, 5 * 900);
  EXPECT_GE(found.Missing(), lost);
  EXPECT_LE(found.Missing(), 20 * 900);
}

TEST_F(Salvaging, UsageWhoseJobIsLostIsUnknownsAndItsTimeIsAGap) {
  BillAndStop(0, kJobs);
  Spoil(FirstLeafOf("jobs"));
  StartAndVerify();
  Found found = Find();
  EXPECT_GT(found.held["unknown"], 0);
  EXPECT_EQ(found.held["ada"] + found.held["unknown"], kJobs * 900);
  EXPECT_EQ(found.Missing(), found.held["unknown"]);
}

TEST_F(Salvaging, WhateverPageIsLostTheBillIsRightOrSaysWhatItLacks) {
  constexpr int kFewJobs = 130;
  BillAndStop(0, kFewJobs);
  const auto files = Files();
  const int pages = static_cast<int>(files.at("gputally.db").size()) / kPageBytes;
  int whole = 0;
  for (int page = 1; page <= pages; ++page) {
    SCOPED_TRACE(page);
    temp().Write("state/gputally.db", files.at("gputally.db"));
    Spoil(page, page % 2 == 0 ? '\0' : '\xA5');
    sqlite::Connection copy = sqlite::Connection::InMemory();
    SalvageStored(directory(), copy, AtQuarter(kFewJobs));
    RequireIntact(copy);
    const auto held = static_cast<double>(
        copy.Number("SELECT total(held_seconds) FROM usage JOIN jobs ON id = job_id"));
    const Found found{.gaps = SelectGaps(copy, {WallTime(), WallTime::max()})};
    EXPECT_GE(held + found.Missing(), kFewJobs * 900);
    EXPECT_GT(held, 0);
    whole += held == kFewJobs * 900 && found.gaps.empty();
  }
  EXPECT_GT(whole, pages / 2);
}

TEST_F(Salvaging, NoSpoiledByteStopsIt) {
  Fill();
  BillAndStop(0, 20);
  const std::string sound = Files().at("gputally.db");
  std::mt19937 random(20);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 30; ++round) {
    std::string bytes = sound;
    // A page has its header at its start, and its cells at its end.
    for (int i = 0; i < 150; ++i) {
      const size_t offset = random() % 2 == 0 ? random() % 20 : kPageBytes - 1 - random() % 200;
      const size_t page = 1 + random() % (sound.size() / kPageBytes - 1);
      bytes[page * kPageBytes + offset] = static_cast<char>(random());
    }
    temp().Write("state/gputally.db", bytes);
    sqlite::Connection copy = sqlite::Connection::InMemory();
    SalvageStored(directory(), copy, AtQuarter(20));
    EXPECT_NO_THROW(RequireIntact(copy)) << "round " << round;
  }
}

TEST_F(Salvaging, EveryTableComesThroughALostFirstPageAndFromTheLog) {
  Fill();
  BillAndStop(0, kJobs);
  {
    Session killed(directory(), AtQuarter(kJobs));
    ASSERT_EQ(killed.Write({.events = Numbered(10, 3, 20'000)}), "");
    ASSERT_EQ(killed.Write({.events = {{.time = WallTime(Duration(-5)), .code = -70'000}}}), "");
    ASSERT_EQ(killed.Bill(kJobs, 2, /*pending=*/true), "");
  }
  std::vector<std::string> tables;
  {
    std::optional<sqlite::Connection> stored = OpenAtRest(database());
    auto names = stored->Prepare(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'records'");
    while (names.Step()) tables.push_back(names.Text(0));
  }
  const std::vector<std::string> rows = RowsOf(tables);
  for (const bool has_log : {true, false}) {
    if (!has_log) {
      Sql("SELECT * FROM node");
      Spoil(1);
    }
    const std::string path = temp() / fmt::format("salvaged-{}.db", has_log);
    {
      sqlite::Connection copy(path, "mode=rwc");
      EXPECT_THAT(Salvage(database(), copy, {.now = AtQuarter(kJobs + 2)}), IsEmpty());
    }
    fs::remove(database() + "-wal");
    fs::rename(path, database());
    EXPECT_TRUE(RowsOf(tables) == rows) << has_log;
  }
}

TEST_F(Salvaging, ADamagedStoreOfRelease020IsMigratedAsFarAsItCanBeRead) {
  const std::vector<std::string> tables = {"usage", "jobs", "job_devices", "faults",
                                           "usage_totals"};
  CopyReleasedState();
  StartAndVerify();
  const std::vector<std::string> rows = RowsOf(tables);
  const RecordId history = Find().records.front();
  for (const char* hit : {"events", "usage_state", "sqlite_master"}) {
    SCOPED_TRACE(hit);
    CopyReleasedState();
    Sql("SELECT * FROM node");
    Spoil(std::max<int64_t>(RootOf(hit), 1));
    EXPECT_EQ(StartAndVerify().cause, RecordCause::kSalvage);
    EXPECT_EQ(Find().records.front(), history);
    EXPECT_EQ(ReadStoredHealth(directory()).value().loss, "");
    // Only `usage_state` tells whether the tables have the drafts already.
    if (hit != std::string("usage_state")) {
      EXPECT_EQ(RowsOf(tables), rows);
    }
  }
}

TEST_F(Salvaging, ACommandReadsWhatIsSoundAndChangesNothing) {
  BillAndStop(0, kJobs);
  Spoil(FirstLeafOf("usage") + 1);
  const auto files = Files();
  Found found = Find();
  EXPECT_GT(found.held["ada"], kJobs * 900 / 2);
  EXPECT_GE(found.held["ada"] + found.Missing(), kJobs * 900);
  EXPECT_TRUE(Files() == files);
}

TEST_F(Salvaging, AReadersFalseAlarmSetsNothingAside) {
  const RecordId record = BillAndStop(0, 3);
  EXPECT_EQ(StartAndVerify(), record);
  EXPECT_FALSE(fs::exists(database() + ".damaged-1"));
}

TEST_F(Salvaging, ADiskThatRefusesTheNewFileLosesNothingAndTheFaultsCountMeanwhile) {
  Fill();
  BillAndStop(0, kJobs);
  Spoil(1);
  const std::string damaged = Files().at("gputally.db");
  InChild([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit limit{50'000, RLIM_INFINITY};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    Session session(directory(), AtQuarter(kJobs));
    limit.rlim_cur = RLIM_INFINITY;
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    EXPECT_THAT(session.failure, HasSubstr("cannot be salvaged"));
    EXPECT_EQ(session.contents.health, SampleRecord());
    EXPECT_TRUE(session.contents.new_record);
    EXPECT_TRUE(Files().at("gputally.db") == damaged);
    EXPECT_FALSE(fs::exists(database() + "-new"));
    EXPECT_EQ(session.Bill(kJobs, 1), "");
  });
  EXPECT_EQ(Find().held["ada"], (kJobs + 1) * 900);
}

TEST_F(Salvaging, ACrashAtAnyStepLosesNothing) {
  BillAndStop(0, 10);
  Spoil(1);
  const auto before = Files();
  StartAndVerify();
  const std::string salvaged = Files().at("gputally.db");
  const std::string& damaged = before.at("gputally.db");
  const std::map<std::string, std::string> steps[] = {
      {{"", damaged}, {"-new", salvaged.substr(0, 9000)}},
      {{"", damaged}, {"-salvaged", salvaged}},
      {{".damaged-1", damaged}, {"-salvaged", salvaged}}};
  for (const auto& step : steps) {
    fs::remove_all(directory());
    for (const auto& [suffix, bytes] : step) temp().Write("state/gputally.db" + suffix, bytes);
    EXPECT_EQ(Find().held["ada"], 9000);
    EXPECT_EQ(StartAndVerify().cause, RecordCause::kSalvage);
    EXPECT_EQ(Find().held["ada"], 9000);
    EXPECT_TRUE(Files().at("gputally.db.damaged-1") == damaged);
    EXPECT_EQ(Files().size(), 5);
  }
}

TEST_F(Salvaging, AFileThatIsAllLostIsAGapOverAllItsTime) {
  const RecordId before = BillAndStop(5, 10);
  temp().Write("state/gputally.db", std::string(50'000, 'x'));
  StartAndVerify();
  EXPECT_THAT(Find().gaps, ElementsAre(Lost(5, kJobs)));
  EXPECT_EQ(Find().records.front().id, before.id);
}

}  // namespace
}  // namespace gputally
