// The store when its process, its disk or its file fails.

#include <poll.h>
#include <spawn.h>

#include <atomic>
#include <fstream>
#include <random>

#include "base/unique_fd.h"
#include "store/store_client.h"
#include "unit/store/fixture.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Not;
using ::testing::Optional;
using ::testing::ThrowsMessage;

TEST_F(StoreTest, AKillLosesNothingThatWasFlushed) {
  std::mt19937 random(10);  // NOLINT(bugprone-random-generator-seed)
  int flushed = 0;
  for (int round = 0; round < 40; ++round) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    const UniqueFd reports(ends[0]);
    // The record says how many events there are.
    const pid_t child = Fork([&] {
      TestStore store({directory()});
      const HealthRecord stored = store.Opened().value();
      for (int count = stored.gpus.empty() ? 0 : stored.gpus[0].most_links;;) {
        count += 3;
        store->Save(HealthRecord{.gpus = {{.most_links = count}}}, Numbered(count - 3, 3, 300));
        if (count % 2 == 0 && store.Flush().empty())
          std::ignore = write(ends[1], &count, sizeof(count));
      }
    });
    close(ends[1]);
    // The first rounds strike while the database is being made.
    for (auto wait = round < 10 ? 0 : random() % 8; wait > 0; --wait) {
      pollfd report{.fd = reports.get(), .events = POLLIN};
      if (poll(&report, 1, kPatience / std::chrono::milliseconds(1)) != 1) break;
      EXPECT_EQ(read(reports.get(), &flushed, sizeof(flushed)), sizeof(flushed));
    }
    std::this_thread::sleep_for(Duration(random() % 8000));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    while (read(reports.get(), &flushed, sizeof(flushed)) > 0) {
    }

    const HealthRecord record = ReadStoredHealth(directory()).value_or(HealthRecord());
    const int count = record.gpus.empty() ? 0 : record.gpus[0].most_links;
    ASSERT_GE(count, flushed) << "round " << round;
    ASSERT_EQ(ReadStoredEvents(directory(), AllEvents()).value_or(std::vector<Event>()),
              Numbered(0, count, 300))
        << "round " << round;
  }
  EXPECT_GT(flushed, 0);
  EXPECT_THAT(Files(), Not(Contains(Key(HasSubstr("damaged")))));
}

enum class Disk { kWorking, kFull, kBlocked };

// Stands between SQLite and its writes.
class SickDisk : public StoreTest {
 protected:
  void SetUp() override {
    sqlite3_vfs* vfs = sqlite3_vfs_find(nullptr);
    for (const char* name : {"pwrite", "pwrite64"}) {
      vfs->xSetSystemCall(vfs, name, reinterpret_cast<sqlite3_syscall_ptr>(&Write));
    }
  }
  void TearDown() override {
    Set(Disk::kWorking);
    StoreTest::TearDown();
    sqlite3_vfs* vfs = sqlite3_vfs_find(nullptr);
    vfs->xSetSystemCall(vfs, nullptr, nullptr);
  }

  static void Set(Disk disk) {
    disk_ = disk;
    disk_.notify_all();
  }
  static bool HoldsAWrite() { return waiting_ > 0; }

 private:
  static ssize_t Write(int fd, const void* bytes, size_t size, off_t offset) {
    ++waiting_;
    disk_.wait(Disk::kBlocked);
    --waiting_;
    if (disk_ == Disk::kWorking) return pwrite(fd, bytes, size, offset);
    errno = ENOSPC;
    return -1;
  }

  static inline std::atomic<Disk> disk_ = Disk::kWorking;
  static inline std::atomic<int> waiting_ = 0;
};

TEST_F(SickDisk, AFullDiskIsRetriedUnasked) {
  TestStore store({directory()});
  ASSERT_EQ(store.Failure(), "");
  Set(Disk::kFull);
  const std::string failure = store.SaveAndFlush(SampleRecord(), SampleEvents());
  EXPECT_THAT(failure, AllOf(HasSubstr(database()), HasSubstr("disk is full")));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(store.Failure(), failure);
  EXPECT_EQ(store.Events(), std::nullopt);
  Set(Disk::kWorking);
  EXPECT_TRUE(store.Until([this] { return ReadStoredHealth(directory()) == SampleRecord(); }));
  EXPECT_EQ(store.Failure(), "");
  EXPECT_EQ(store.Events(), SampleEvents());
}

TEST_F(SickDisk, FaultsAreRecalledFromAFullDisk) {
  Fill();
  Set(Disk::kFull);
  TestStore store({directory()});
  EXPECT_EQ(store.Opened(), SampleRecord());
  EXPECT_THAT(store.Failure(), HasSubstr("No space left"));
}

TEST_F(SickDisk, AFaultThatCouldNotBeStoredIsMissedAtTheNextStart) {
  {
    TestStore store({directory()});
    ASSERT_EQ(store.Failure(), "");
    Set(Disk::kFull);
    EXPECT_NE(store.SaveAndFlush(SampleRecord(), {}), "");
  }
  Set(Disk::kWorking);
  ASSERT_TRUE(StoreThreadsEnd());
  EXPECT_THAT(TestStore({directory()}).Opened().value().loss, HasSubstr("GPU 3 drained"));
}

TEST_F(SickDisk, AFloodThatFillsTheQueueLeavesRoomForAFault) {
  Set(Disk::kFull);
  TestStore store({directory()});
  EXPECT_NE(store.SaveAndFlush(std::nullopt, Numbered(10, 60, 100'000)), "");
  store->Save(std::nullopt, {{.time = At(99), .kind = "fault", .text = std::string(200'000, 'x')}});
  Set(Disk::kWorking);
  EXPECT_EQ(store.Events().value().back().kind, "fault");
}

TEST_F(SickDisk, EventsThatOverflowTheQueueAreCounted) {
  Set(Disk::kFull);
  const std::string log = LogOf([this] {
    TestStore store({directory()});
    ASSERT_TRUE(store.Opened());
    EXPECT_NE(store.SaveAndFlush(SampleRecord(), Numbered(0, 30, 100'000)), "");
    EXPECT_NE(store.SaveAndFlush(std::nullopt, Numbered(30, 30, 100'000)), "");
    Set(Disk::kWorking);
    EXPECT_TRUE(store.Events() == Numbered(0, 41, 100'000));
    EXPECT_EQ(store.SaveAndFlush(std::nullopt, Numbered(41, 1, 100'000)), "");
    EXPECT_EQ(store.Events().value().size(), 42);
  });
  EXPECT_THAT(log, HasSubstr(" 19 event(s) were dropped"));
}

TEST_F(SickDisk, NoCallerWaitsForABlockedDisk) {
  {
    TestStore store({directory()}, /*timeout=*/std::chrono::milliseconds(50));
    ASSERT_TRUE(Eventually([&] { return store.Failure().empty(); }));
    Set(Disk::kBlocked);
    store->Save(SampleRecord(), SampleEvents());
    ASSERT_TRUE(store.Until(HoldsAWrite));
    int answers = 0;
    for (int i = 0; i < 1000; ++i) store->AfterWriting([&](const std::string&) { ++answers; });
    EXPECT_EQ(store.Flush(), "the disk does not answer");
    EXPECT_EQ(answers, 1000);
  }
  Set(Disk::kWorking);
  ASSERT_TRUE(StoreThreadsEnd());
  EXPECT_EQ(ReadStoredEvents(directory(), {}), SampleEvents());
}

TEST_F(SickDisk, ADrainWaitsForADiskThatIsOnlySlow) {
  using std::chrono::seconds;
  Node node;
  TestLoop loop({node.now(), At(0)});
  StoreClient client(loop, node, {{directory()}, seconds(5), seconds(30), seconds(30)}, [] {});
  ASSERT_TRUE(loop.Until([&] { return node.host().record().has_value(); }));
  Set(Disk::kBlocked);
  client.Take(SampleEvents());
  std::optional<std::string> failure;
  client.AfterSavingEventsPatiently([&](const std::string& why) { failure = why; });
  ASSERT_TRUE(loop.Until(HoldsAWrite));
  for (int i = 0; i < 10; ++i) loop.Advance(seconds(1));
  EXPECT_EQ(failure, std::nullopt);
  Set(Disk::kWorking);
  EXPECT_TRUE(loop.Until([&] { return failure.has_value(); }));
  EXPECT_EQ(failure, "");
}

TEST_F(SickDisk, ADaemonAnswersFromMemoryThoughItsDiskWasNeverWritable) {
  using std::chrono::seconds;
  Set(Disk::kFull);
  Node node;
  TestLoop loop({node.now(), At(0)});
  StoreClient client(loop, node, {{directory()}, seconds(5), seconds(30), seconds(30)}, [] {});
  ASSERT_TRUE(loop.Until([&] { return client.RefusesWrites(); }));
  client.Take(SampleEvents());
  std::vector<Event> events;
  std::optional<std::string> failure;
  client.ReadWithUnsaved(
      [&](sqlite::Connection& stored, bool is_current) {
        if (is_current) events = SelectEvents(stored, AllEvents());
      },
      [&](const std::string& why) { failure = why; }, StoreClient::Lane::kLocal);
  ASSERT_TRUE(loop.Until([&] { return failure.has_value(); }));
  EXPECT_EQ(failure, "");
  EXPECT_EQ(events, SampleEvents());
}

class DamagedStore : public StoreTest {
 protected:
  void Overwrite(std::streamoff offset, size_t length) const {
    std::fstream(database(), std::ios::in | std::ios::out).seekp(offset)
        << std::string(length, '\xA5');
  }

  void OverwriteTable(const std::string& name) const {
    const std::string sql = "SELECT rootpage FROM sqlite_master WHERE name = '" + name + "'";
    Overwrite((sqlite::Connection(database(), "immutable=1").Number(sql.c_str()) - 1) * 4096, 4096);
  }
};

TEST_F(DamagedStore, IsSetAsideWholeAtTheStart) {
  struct Case {
    std::function<void()> damage;
    bool loses_faults = false;
    bool loses_events = false;
  };
  const Case cases[] = {{[this] {
                           temp().Write("state/gputally.db",
                                        "no database, but long enough to be taken for one");
                         },
                         true, true},
                        {[this] { Overwrite(0, 100); }},
                        {[this] { Overwrite(100, 3000); }},
                        {[this] { OverwriteTable("faults"); }, true},
                        {[this] { fs::resize_file(database(), 5000); }, true, true},
                        {[this] { Sql("DROP TABLE faults", /*leave_in_log=*/true); }, true},
                        {[this] { Sql("PRAGMA user_version = 0"); }},
                        {[this] {
                           Sql("DELETE FROM events", /*leave_in_log=*/true);
                           fs::resize_file(database(), 0);
                         },
                         true, true}};
  int count = 0;
  for (const Case& each : cases) {
    const std::string aside = "gputally.db.damaged-" + std::to_string(++count);
    SCOPED_TRACE(aside);
    Fill();
    Sql("DELETE FROM event_owners WHERE event_id > 2; DELETE FROM events WHERE id > 2");
    each.damage();
    auto before = Files();
    EXPECT_THAT([this] { ReadStoredHealth(directory()); },
                ThrowsMessage<std::runtime_error>(HasSubstr("cannot read " + database())));
    const std::string log = LogOf([&] {
      TestStore store({directory()});
      const HealthRecord record = store.Opened().value();
      if (each.loses_faults) {
        EXPECT_THAT(record.loss, HasSubstr("GPU 3 drained, GPU 3 xid 119"));
      } else {
        EXPECT_EQ(record, SampleRecord());
      }
      EXPECT_EQ(store.Events(), each.loses_events ? std::vector<Event>() : SampleEvents());
    });
    EXPECT_THAT(log, HasSubstr(aside));
    EXPECT_EQ(log.find("clear-fault all") != std::string::npos, each.loses_faults);
    auto after = Files();
    EXPECT_TRUE(after[aside] == before["gputally.db"]);
    EXPECT_TRUE(after[aside + "-wal"] == before["gputally.db-wal"]);
  }
}

TEST_F(DamagedStore, KeepsTheRecordIfOnlyEventsAreHit) {
  Fill();
  OverwriteTable("events");
  TestStore store({directory()});
  EXPECT_EQ(store.Opened(), SampleRecord());
  EXPECT_THAT(store.Events(), Optional(IsEmpty()));
  EXPECT_TRUE(fs::exists(database() + ".damaged-1"));
  EXPECT_EQ(ReadStoredHealth(directory()), SampleRecord());
}

TEST_F(DamagedStore, GetsTheRecordAgainIfHitOrRemovedWhileOpen) {
  Fill();
  TestStore store({directory()});
  const std::function<void()> mishaps[] = {[this] { Overwrite(0, fs::file_size(database())); },
                                           [this] { fs::remove(database()); },
                                           [this] { fs::remove_all(directory()); }};
  ASSERT_EQ(store.Failure(), "");
  for (const auto& mishap : mishaps) {
    mishap();
    EXPECT_EQ(store.Failure(), "");
    EXPECT_EQ(ReadStoredHealth(directory()), SampleRecord());
  }
}

TEST_F(StoreTest, ANewerSchemaIsLeftUntouched) {
  Fill();
  for (const bool in_log : {true, false}) {
    Sql("PRAGMA user_version = 1000", in_log);
    const auto before = Files();
    {
      TestStore store({directory()});
      EXPECT_THAT(store.SaveAndFlush(std::nullopt, SampleEvents()), HasSubstr("a newer gputally"));
      EXPECT_FALSE(store.IsOpen());
    }
    ASSERT_TRUE(StoreThreadsEnd());
    EXPECT_THAT([this] { ReadStoredHealth(directory()); },
                ThrowsMessage<std::runtime_error>(HasSubstr("schema 1000")));
    EXPECT_TRUE(Files() == before);
  }
}

TEST_F(StoreTest, ASecondStoreTakesOverThoughTheFirstOnesChildLives) {
  std::optional<TestStore> first(StoreOptions{directory()});
  ASSERT_TRUE(first->Opened());
  TestStore second({directory()});
  EXPECT_THAT(second.SaveAndFlush(std::nullopt, SampleEvents()), HasSubstr("has it locked"));
  EXPECT_FALSE(second.IsOpen());

  pid_t child = 0;
  const char* arguments[] = {"sleep", "600", nullptr};
  ASSERT_EQ(posix_spawnp(&child, "sleep", nullptr, nullptr, const_cast<char**>(arguments), environ),
            0);
  (*first)->Save(SampleRecord(), {});
  first.reset();
  EXPECT_EQ(second.Opened(), SampleRecord());
  EXPECT_EQ(second.Events(), SampleEvents());
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

}  // namespace
}  // namespace gputally
