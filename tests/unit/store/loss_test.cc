// A database that no longer has a fault must not pass for one in which the fault has ended.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "unit/store/fixture.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::IsEmpty;

class Loss : public StoreTest {
 protected:
  // What a daemon finds, after which it stores `next`, if given, and stops.
  HealthRecord Start(const std::optional<HealthRecord>& next = std::nullopt) const {
    HealthRecord record;
    {
      TestStore store({directory()});
      record = store.Opened().value();
      EXPECT_EQ(store.SaveAndFlush(next, {}), "");
    }
    EXPECT_TRUE(StoreThreadsEnd());
    return record;
  }

  // As release 0.2.0 leaves it, with no list of faults.
  void FillAsReleased() const {
    fs::remove_all(directory());
    fs::create_directory(directory());
    fs::copy_file(GPUTALLY_SOURCE_DIR "/tests/unit/store/samples/schema-2.db", database());
    temp().Write("state/counters.json.gz", "torn");
  }
};

TEST_F(Loss, AMissingEmptiedOrOlderDatabaseIsNoticedUntilAnOperatorClearsThat) {
  const std::string older = temp() / "older.db";
  const std::function<void()> mishaps[] = {
      [this] { fs::remove(database()); }, [this] { fs::resize_file(database(), 0); },
      [this] { Sql("DELETE FROM faults"); },
      [&] { fs::copy_file(older, database(), fs::copy_options::overwrite_existing); }};
  Start();
  fs::copy_file(database(), older);
  for (const auto& mishap : mishaps) {
    Fill();
    mishap();
    const std::string loss =
        "the store lacks faults that were active: GPU 0 missing, GPU 3 drained, GPU 3 xid 119";
    EXPECT_EQ(ReadStoredHealth(directory()).value().loss, loss);
    const HealthRecord record = Start();
    EXPECT_EQ(record.loss, loss);
    EXPECT_EQ(record.log_position, std::nullopt);
    EXPECT_EQ(Start(HealthRecord()).loss, loss);
    EXPECT_EQ(Start(), HealthRecord());
  }
}

TEST_F(Loss, ALossIsNotForgottenWithTheNextDatabase) {
  Fill();
  for (int start = 0; start < 3; ++start) {
    fs::remove(database());
    EXPECT_NE(Start().loss, "");
  }
}

TEST_F(Loss, ThereIsNoneWhereNoFaultWasActiveOrAllFilesWereRemoved) {
  Fill();
  Start(HealthRecord{.gpus = {{.uuid = "GPU-a"}}});
  fs::remove(database());
  EXPECT_EQ(Start(), HealthRecord());

  Fill();
  fs::remove_all(directory());
  EXPECT_EQ(Start(), HealthRecord());
}

TEST_F(Loss, AnyOnePageThatIsLostLeavesTheRecordWholeOrInDoubt) {
  constexpr std::streamoff kPage = 4096;
  FillAsReleased();
  const auto pages = static_cast<std::streamoff>(fs::file_size(database())) / kPage;
  int whole = 0;
  for (std::streamoff page = 0; page < pages; ++page) {
    FillAsReleased();
    std::fstream(database(), std::ios::in | std::ios::out).seekp(page * kPage)
        << std::string(kPage, '\0');
    HealthRecord record = Start();
    EXPECT_EQ(Start(), record) << "page " << page;
    // They are made from the events, and no verdict rests on them.
    record.boards = {};
    EXPECT_TRUE(record == SampleRecord() || !record.loss.empty()) << "page " << page;
    whole += record.loss.empty();
  }
  EXPECT_GT(whole, pages / 2);
  EXPECT_LT(whole, pages);
}

TEST_F(Loss, AFileThatLacksItsLastPageKeepsItsFaults) {
  Fill();
  EXPECT_EQ(TestStore({directory()}).SaveAndFlush(std::nullopt, Numbered(10, 100, 500)), "");
  fs::resize_file(database(), fs::file_size(database()) - 4096);
  EXPECT_EQ(Start(), SampleRecord());
  EXPECT_TRUE(fs::exists(database() + ".damaged-1"));
}

TEST_F(Loss, TheGpusAreSavedWhereOnlyTheirFaultsAreHit) {
  FillAsReleased();
  const int64_t page = sqlite::Connection(database(), "immutable=1")
                           .Number("SELECT rootpage FROM sqlite_master WHERE name = 'faults'");
  std::fstream(database(), std::ios::in | std::ios::out).seekp((page - 1) * 4096) << "junk";
  const HealthRecord record = Start();
  EXPECT_THAT(record.loss, HasSubstr("damaged"));
  ASSERT_EQ(record.gpus.size(), 2);
  EXPECT_THAT(record.gpus[0].faults, IsEmpty());
}

TEST_F(Loss, ADamagedFileStaysInPlaceUntilItsLossIsOnTheDisk) {
  FillAsReleased();
  fs::resize_file(database(), 4096);
  fs::create_directories(database() + "-new/in-the-way");
  fs::create_directory(database() + "-faults");
  EXPECT_THAT(TestStore({directory()}).Failure(), HasSubstr("damaged"));
  EXPECT_FALSE(fs::exists(database() + ".damaged-1"));

  fs::remove_all(database() + "-new");
  for (int start = 0; start < 2; ++start) EXPECT_THAT(Start().loss, HasSubstr("damaged"));
}

TEST_F(Loss, AnEmptyFileIsALossUnlessNoDaemonHasUsedIt) {
  FillAsReleased();
  fs::resize_file(database(), 0);
  EXPECT_THAT(Start().loss, HasSubstr("damaged"));

  fs::remove_all(directory());
  temp().Write("state/gputally.db", "");
  EXPECT_EQ(Start(), HealthRecord());
}

}  // namespace
}  // namespace gputally
