#include "store/pending_usage.h"

#include <unistd.h>

#include <filesystem>

#include "base/gzip.h"
#include "support/require.h"
#include "support/thread_limit.h"
#include "unit/store/billing.h"

namespace gputally {
namespace {

using testing::ElementsAre;
using Rows = std::vector<std::string>;

const Owner kAda{.user = "ada"};

enum Kind { kPending, kCommitted };

class PendingUsage : public UsageTest {
 protected:
  // Ada works for ten seconds before each write. The store then ends as a killed daemon's does.
  void Write(const std::vector<Kind>& writes) const {
    {
      Biller biller({directory()}, At(0));
      biller.gpu.Host({ProcessOf(1, kAda)});
      for (const Kind kind : writes) {
        biller.Run(10, 0.5);
        const bool commits = kind == kCommitted;
        biller.store.SaveUsage(commits ? biller.book.Take() : biller.book.Peek(), !commits);
      }
    }
    ASSERT_TRUE(StoreThreadsEnd());
  }

  // Every row of usage, as a command without a daemon finds it.
  Rows StoredRows() const {
    Rows rows;
    EXPECT_TRUE(ReadStoredUsage(directory(), [&](sqlite::Connection& database) {
      rows.clear();
      for (const auto& [table, columns] : {std::pair("devices", 6),
                                           {"jobs", 13},
                                           {"job_devices", 16},
                                           {"usage", 6},
                                           {"gpu_time", 4},
                                           {"usage_totals", 8}}) {
        auto select = database.Prepare(fmt::format("SELECT * FROM {}", table).c_str());
        while (select.Step()) {
          std::string& row = rows.emplace_back(table);
          for (int i = 0; i < columns; ++i) row += "|" + select.Text(i);
        }
      }
    }));
    return rows;
  }

  std::string PendingText() const {
    auto stored = OpenAtRest(database());
    auto row = stored->Prepare("SELECT batch FROM pending_usage");
    return row.Step() ? Gunzip(row.Text(0)).value() : "";
  }

  double HeldAfterAStart() const {
    double held = 0;
    {
      TestStore store({directory()});
      EXPECT_TRUE(store.Opened());
      held = store.usage().totals.at({.user = "ada"}).amounts.held;
      EXPECT_EQ(store.usage().running.size(), 1);
      EXPECT_EQ(store.Flush(), "");
      EXPECT_THAT(
          Lines(ReportBy({"user"})),
          testing::Contains(fmt::format("ada {:g} {:g} {:g} 1", held, held / 2, held * 100)));
    }
    EXPECT_TRUE(StoreThreadsEnd());
    return held;
  }
};

TEST_F(PendingUsage, TheNextStartAddsItToTheTablesOnce) {
  Write({kCommitted, kPending, kPending, kPending, kPending});
  const Rows before = StoredRows();
  EXPECT_EQ(HeldAfterAStart(), 50);
  EXPECT_EQ(HeldAfterAStart(), 50);
  EXPECT_EQ(StoredRows(), before);
}

TEST_F(PendingUsage, ACommitTakesItsPlace) {
  Write({kPending, kPending, kCommitted});
  EXPECT_EQ(HeldAfterAStart(), 30);
}

TEST_F(PendingUsage, ItIsInNoOtherTableAndItsReaderWritesNothing) {
  Write({kPending, kPending});
  const auto files = Files();
  EXPECT_THAT(StoredRows(), testing::Contains(testing::StartsWith("usage_totals|ada||||20.0|")));
  EXPECT_TRUE(Files() == files);
  EXPECT_EQ(OpenAtRest(database())->Number("SELECT count(*) FROM usage"), 0);
}

TEST_F(PendingUsage, TotalsThatHaveNotChangedAreLeftOutAndStillKnown) {
  UsageBatch batch{.totals = {{{.user = "ada"}, {{1, 0, 0}}}, {{.user = "bob"}, {{2, 0, 0}}}}};
  {
    TestStore store({directory()});
    ASSERT_TRUE(store.Opened());
    store.SaveUsage(batch);
    batch.totals.at({.user = "ada"}).amounts.held = 3;
    store.SaveUsage(batch, /*pending=*/true);
  }
  ASSERT_TRUE(StoreThreadsEnd());
  EXPECT_THAT(PendingText(), testing::Not(testing::HasSubstr("bob")));
  TestStore store({directory()});
  ASSERT_TRUE(store.Opened());
  EXPECT_TRUE(store.usage().totals == batch.totals);
}

// This text is a stored format, and never changes.
constexpr char kVersion1[] =
    R"({"version":1,"after_batch":0,"sequence":1,"batch":{"jobs":[[)"
    R"([7,1000,2000,true,{"user":"ada","slurm_job":"501"},0.5],)"
    R"([[["GPU-a",3,"H200",2,"1g.18gb"],)"
    R"([[1.0,2.0,3.0],[4.0,5.0,6.0,7.0,8.0,9.0,10.0,11.0],true,12.0,null]]],)"
    R"([[[900,["GPU-a",3,"H200",2,"1g.18gb"]],[13.0,14.0,15.0]]]]],)"
    R"("gpu_time":[[[900,["GPU-a",3,"H200",-1,""]],[16.0,17.0]]],)"
    R"("totals":[["ada","physics","nlp","1g.18gb",[18.0,19.0,20.0],86400000000]]}})";

TEST_F(PendingUsage, ADraftOfRelease020IsReadWholeAndImportedOnce) {
  Write({});
  ASSERT_TRUE(OverwriteGzipFile(database() + "-draft1", kVersion1, 0600));
  EXPECT_THAT(StoredRows(),
              ElementsAre("devices|1|GPU-a|3|H200|2|1g.18gb", "devices|2|GPU-a|3|H200||",
                          "jobs|7|1000|2000|1|ada||501||||||0.5",
                          "job_devices|7|1|1.0|2.0|3.0|4.0|5.0|6.0|7.0|8.0|9.0|10.0|11.0|1|12.0|",
                          "usage|900|7|1|13.0|14.0|15.0", "gpu_time|900|2|16.0|17.0",
                          "usage_totals|ada|physics|nlp|1g.18gb|18.0|19.0|20.0|86400000000"));
  const Rows rows = StoredRows();
  for (int start = 0; start < 2; ++start) {
    EXPECT_EQ(TestStore({directory()}).Failure(), "");
    EXPECT_FALSE(std::filesystem::exists(database() + "-draft1"));
    EXPECT_EQ(StoredRows(), rows);
    // As if the daemon had been killed before it removed the draft.
    ASSERT_TRUE(OverwriteGzipFile(database() + "-draft1", kVersion1, 0600));
  }
}

TEST_F(PendingUsage, TheRowHasTheFormatOfADraftsBatch) {
  Write({});
  ASSERT_TRUE(OverwriteGzipFile(database() + "-draft1", kVersion1, 0600));
  {
    sqlite::Connection stored(database(), "mode=rw");
    ReplacePendingUsage(stored, ReadPendingUsage(stored, database()).value(), {});
  }
  EXPECT_THAT(kVersion1, testing::EndsWith(R"("batch":)" + PendingText() + "}"));
}

TEST_F(PendingUsage, TheLaterDraftCountsUnlessAPowerCutHasTornIt) {
  Write({});
  std::string later = kVersion1;
  later.replace(later.find(R"("sequence":1)"), 12, R"("sequence":2)");
  later.replace(later.find("18.0"), 4, "28.0");
  ASSERT_TRUE(OverwriteGzipFile(database() + "-draft0", later, 0600));
  ASSERT_TRUE(OverwriteGzipFile(database() + "-draft1", kVersion1, 0600));
  EXPECT_THAT(StoredRows().back(), testing::HasSubstr("|28.0|"));
  std::filesystem::resize_file(database() + "-draft0", 100);
  EXPECT_THAT(StoredRows().back(), testing::HasSubstr("|18.0|"));
}

TEST_F(PendingUsage, TheServiceDoesNotGoOnWithoutADraftThatItMayNotRead) {
  REQUIRE_ROOT();
  const uid_t uid = UnusedUid();
  Write({});
  ASSERT_EQ(chown(directory().c_str(), uid, uid), 0);
  for (const auto& file : std::filesystem::directory_iterator(directory()))
    ASSERT_EQ(chown(file.path().c_str(), uid, uid), 0);
  ASSERT_TRUE(OverwriteGzipFile(database() + "-draft0", kVersion1, 0600));
  InChild([&] {
    ASSERT_TRUE(BecomeUser(uid));
    const std::string draft = database() + "-draft0";
    std::filesystem::permissions(draft, std::filesystem::perms::none);
    TestStore store({directory()});
    EXPECT_THAT(store.Failure(),
                testing::HasSubstr("cannot read " + draft + ": Permission denied"));
    std::filesystem::permissions(draft, std::filesystem::perms::owner_all);
    ASSERT_TRUE(store.Opened());
    EXPECT_EQ(store.usage().totals.at({"ada", "physics", "nlp", "1g.18gb"}).amounts.held, 18);
  });
}

}  // namespace
}  // namespace gputally
