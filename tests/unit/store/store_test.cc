// What the store keeps, and where.

#include <sys/stat.h>

#include "support/require.h"
#include "support/thread_limit.h"
#include "unit/store/fixture.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Optional;

TEST_F(StoreTest, GivesBackWhatWasSavedBeforeARestart) {
  {
    TestStore store({directory()});
    EXPECT_EQ(store.Opened(), HealthRecord());
    store->Save(HealthRecord{.boot_id = "old", .gpus = {{.faults = {{Reason::kDrained}}}}}, {});
    EXPECT_EQ(store.Flush(), "");
    store->Save(SampleRecord(), SampleEvents());
  }
  ASSERT_TRUE(StoreThreadsEnd());
  TestStore store({directory()});
  EXPECT_EQ(store.Opened(), SampleRecord());
  EXPECT_EQ(store.Events(), SampleEvents());
}

TEST_F(StoreTest, ReadsSchemaTwoAsItIsAndThenMigratesIt) {
  fs::create_directory(directory());
  fs::copy_file(GPUTALLY_SOURCE_DIR "/tests/unit/store/samples/schema-2.db", database());
  EXPECT_EQ(ReadStoredHealth(directory()), MigratedSampleRecord());
  EXPECT_EQ(ReadStoredEvents(directory(), {}), SampleEvents());

  TestStore store({directory()});
  EXPECT_EQ(store.Opened(), MigratedSampleRecord());
  EXPECT_EQ(store.Events(), SampleEvents());
  EXPECT_EQ(store.SaveAndFlush(HealthRecord(), Numbered(10, 1)), "");
  EXPECT_TRUE(store.SaveUsage({}, /*pending=*/true));
}

TEST_F(StoreTest, TextStaysText) {
  const std::string text = std::string("'); DROP TABLE events;--\n\x1b[2J\xff\0end", 34);
  const HealthRecord record = {
      .boot_id = text,
      .log_position = LogPosition{UINT64_MAX},
      .gpus = {{.uuid = text, .name = "007", .faults = {{Reason::kDrained, -1, text}}},
               {.uuid = text}}};
  const std::vector<Event> events = {
      {.kind = text, .gpu = 1, .uuid = text, .text = text, .owners = {{.pod = text}, {}, {}}}};
  const std::string odd_directory = temp() / "a b?mode=ro#%41";
  TestStore store({odd_directory});
  ASSERT_TRUE(store.Opened());
  EXPECT_EQ(store.SaveAndFlush(record, events), "");
  EXPECT_TRUE(fs::exists(odd_directory + "/gputally.db"));
  EXPECT_EQ(ReadStoredHealth(odd_directory), record);
  EXPECT_EQ(store.Events({.gpu = text}), events);
}

TEST_F(StoreTest, UnknownNamesAreLeftOut) {
  Fill();
  Sql("INSERT INTO faults VALUES (NULL, 1, 'gremlins', 0, '', 0);"
      "INSERT INTO event_owners VALUES (1, 0, 'planet', 'mars')");
  TestStore store({directory()});
  EXPECT_EQ(store.Opened(), SampleRecord());
  EXPECT_EQ(store.Events(), SampleEvents());
}

TEST_F(StoreTest, FindsEventsByTimeAndGpu) {
  Fill();
  TestStore store({directory()});
  store->Save(std::nullopt, Numbered(10, 5));
  for (const char* gpu : {"3", "GPU-c", "0000:3b:00.0"}) {
    EXPECT_EQ(store.Events({.gpu = gpu}), SampleEvents()) << gpu;
  }
  EXPECT_EQ(store.Events({.since = At(12)}), Numbered(12, 3));
  EXPECT_EQ(store.Events({.gpu = "0", .limit = 2}), Numbered(13, 2));
}

TEST_F(StoreTest, WritesNothingWhenNothingChanges) {
  Fill();
  const auto changed = fs::last_write_time(database());
  TestStore store({directory(), std::chrono::days(36500), 1U << 20U});
  ASSERT_TRUE(store.Opened());
  EXPECT_EQ(store.SaveAndFlush(SampleRecord(), {}), "");
  EXPECT_EQ(store.Failure(), "");
  EXPECT_EQ(fs::file_size(database() + "-wal"), 0);
  EXPECT_EQ(fs::last_write_time(database()), changed);
}

TEST_F(StoreTest, DropsOldEventsButNoFault) {
  const WallTime now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  const Event recent = {.time = now - 1h, .kind = "xid"};
  TestStore store({directory(), 24h});
  ASSERT_TRUE(store.Opened());
  const HealthRecord record = {.gpus = {{.faults = {{Reason::kDrained, 0, "", now - 25h}}}}};
  store->Save(record, {recent, {.time = now - 25h, .kind = "xid", .owners = {{.user = "ada"}}}});
  store.SaveUsage({.clock = ClockState{.last = {.wall = now}}});
  EXPECT_THAT(store.Events(), Optional(ElementsAre(recent)));
  EXPECT_EQ(ReadStoredHealth(directory()), record);
  EXPECT_EQ(sqlite::Connection(database(), "mode=ro").Number("SELECT count(*) FROM event_owners"),
            0);
}

TEST_F(StoreTest, DropsTheOldestEventsToStayWithinItsSize) {
  constexpr size_t kMaxBytes = 268U << 10U;  // Each table and index takes 4 KiB of it when empty.
  const std::string log = LogOf([this] {
    TestStore store({.directory = directory(), .max_bytes = kMaxBytes});
    ASSERT_TRUE(store.Opened());
    EXPECT_EQ(store.SaveAndFlush(SampleRecord(), Numbered(0, 1000, 500)), "");
  });
  EXPECT_THAT(log, HasSubstr("outgrew state.max_size (268 KiB)"));
  EXPECT_LE(fs::file_size(database()), kMaxBytes);
  const std::vector<Event> kept = ReadStoredEvents(directory(), {}).value();
  const int count = static_cast<int>(kept.size());
  EXPECT_GT(count, 200);
  EXPECT_EQ(kept, Numbered(1000 - count, count, 500));
  EXPECT_EQ(ReadStoredHealth(directory()), SampleRecord());
}

TEST_F(StoreTest, AFloodThatOutgrowsItsSizeCrowdsOutOnlyItself) {
  std::vector<Event> events = SampleEvents();
  for (Event& event : Numbered(10, 2000, 500)) events.emplace_back(std::move(event)).code = 13;
  TestStore store({.directory = directory(), .max_bytes = 256U << 10U});
  EXPECT_EQ(store.SaveAndFlush(std::nullopt, events), "");
  EXPECT_LT(store.Events().value().size(), 1000);
  EXPECT_EQ(store.Events({.until = At(9)}), SampleEvents());
}

TEST_F(StoreTest, ReadingMakesAndChangesNothing) {
  EXPECT_EQ(ReadStoredHealth(""), std::nullopt);
  InChild([this] {
    setenv("XDG_STATE_HOME", temp().path().c_str(), 1);
    EXPECT_EQ(ReadStoredHealth(directory()), std::nullopt);
  });
  EXPECT_TRUE(fs::is_empty(temp().path()));
  Fill();
  auto before = Files();
  EXPECT_THAT(before, ElementsAre(Key("gputally.db"), Key("gputally.db-faults"),
                                  Key("gputally.lock"), Key("gputally.progress")));
  EXPECT_EQ(ReadStoredHealth(directory()), SampleRecord());
  EXPECT_TRUE(Files() == before);

  Sql("DELETE FROM events", /*leave_in_log=*/true);
  fs::remove(database() + "-shm");
  before = Files();
  EXPECT_THAT(ReadStoredEvents(directory(), {}), Optional(IsEmpty()));
  EXPECT_TRUE(Files() == before);
}

TEST_F(StoreTest, AnotherUserReadsWhileTheDaemonWrites) {
  REQUIRE_ROOT();
  const pid_t daemon = Fork([this] {
    umask(022);
    TestStore store({directory()});
    ASSERT_TRUE(store.Opened());
    for (int i = 0;; ++i) store.SaveAndFlush(SampleRecord(), Numbered(i, 1));
  });
  InChild([this] {
    ASSERT_TRUE(BecomeUser(UnusedUid()));
    ASSERT_TRUE(Eventually([this] { return ReadStoredHealth(directory()) == SampleRecord(); }));
    EXPECT_TRUE(Eventually([this] {
      const std::vector<Event> events = ReadStoredEvents(directory(), AllEvents()).value();
      EXPECT_EQ(events, Numbered(0, static_cast<int>(events.size())));
      return events.size() > 200;
    }));
  });
  kill(daemon, SIGKILL);
  waitpid(daemon, nullptr, 0);
}

// Each test's child becomes a user who owns home(), and nothing else.
class UnprivilegedStore : public StoreTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    fs::create_directory(home());
    ASSERT_EQ(chown(home().c_str(), uid_, uid_), 0);
  }

  std::string home() const { return temp() / "home"; }

  void AsUser(const std::function<void()>& body) const {
    InChild([&] {
      ASSERT_TRUE(BecomeUser(uid_));
      setenv("HOME", home().c_str(), 1);
      unsetenv("XDG_STATE_HOME");
      body();
    });
  }

 private:
  uid_t uid_ = UnusedUid();
};

TEST_F(UnprivilegedStore, FallsBackToTheUsersDirectory) {
  AsUser([this] {
    EXPECT_THAT(LogOf([this] { Fill(); }),
                HasSubstr("keeping state in " + home() + "/.local/state/gputally\n"));
    EXPECT_EQ(ReadStoredHealth(DirectoryForReading(directory())), SampleRecord());
    setenv("XDG_STATE_HOME", home().c_str(), 1);
    EXPECT_EQ(TestStore({directory()}).Failure(), "");
    EXPECT_TRUE(fs::exists(home() + "/gputally/gputally.db"));
  });
  EXPECT_FALSE(fs::exists(directory()));
}

TEST_F(UnprivilegedStore, NamesBothDirectoriesIfNeitherCanBeWritten) {
  AsUser([this] {
    setenv("HOME", temp().path().c_str(), 1);
    EXPECT_EQ(TestStore({directory()}).Failure(),
              "cannot write " + directory() + " (Permission denied), nor " +
                  temp() / ".local/state/gputally: Permission denied");
  });
}

TEST_F(UnprivilegedStore, SaysThatItLeavesAnotherUsersDatabaseAlone) {
  Fill();
  AsUser([this] {
    TestStore store({directory()});
    ASSERT_EQ(store.Opened(), HealthRecord());
    EXPECT_THAT(store.contents().other_record, HasSubstr("has another user's database"));
  });
}

TEST_F(UnprivilegedStore, StaysWithItsOwnDatabaseWhileThatIsReadOnly) {
  AsUser([this] {
    const std::string own = home() + "/state";
    const std::string file = own + "/gputally.db";
    {
      TestStore store({own});
      ASSERT_TRUE(store.Opened());
      store->Save(SampleRecord(), {});
    }
    ASSERT_TRUE(StoreThreadsEnd());
    for (const std::string& path : {own, file}) {
      fs::permissions(path, fs::perms::owner_write, fs::perm_options::remove);
      {
        TestStore store({own});
        EXPECT_EQ(store.Opened(), SampleRecord());
        EXPECT_THAT(store.Failure(), HasSubstr("readonly"));
        fs::permissions(path, fs::perms::owner_write, fs::perm_options::add);
        EXPECT_EQ(store.SaveAndFlush(std::nullopt, SampleEvents()), "") << path;
      }
      ASSERT_TRUE(StoreThreadsEnd());
    }
    EXPECT_FALSE(fs::exists(home() + "/.local"));
  });
}

TEST_F(UnprivilegedStore, WaitsForAThread) {
  AsUser([this] {
    ASSERT_TRUE(LimitThreads(0));
    TestStore store({home()});
    EXPECT_THAT(store.SaveAndFlush(std::nullopt, SampleEvents()), HasSubstr("thread"));
    EXPECT_THAT(store.Failure(), HasSubstr("cannot start a thread"));
    EXPECT_EQ(store.Events(), std::nullopt);
    ASSERT_TRUE(LimitThreads(RLIM_INFINITY));
    EXPECT_EQ(store.Events(), SampleEvents());
  });
}

}  // namespace
}  // namespace gputally
