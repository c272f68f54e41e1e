#include "store/backup.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "support/require.h"
#include "support/thread_limit.h"
#include "unit/store/lasting.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

auto IsRefused(const std::string& why) {
  return testing::ThrowsMessage<std::runtime_error>(HasSubstr(why));
}

class Backups : public LastingTest {
 protected:
  Backups() { fs::create_directory(temp() / "backups"); }

  std::string file() const { return temp() / "backups/node.db"; }
  std::vector<std::string> Written() const { return ListDirectory(temp() / "backups").value(); }

  void Remember(const HealthRecord& record, std::vector<Event> events = {}) const {
    Session session(directory(), AtQuarter(0));
    ASSERT_EQ(session.Write({.record = record, .events = std::move(events)}), "");
    session.Stop();
  }
  static KnownGpu Drained(int number, const std::string& uuid, const std::string& why) {
    return {.number = number,
            .uuid = uuid,
            .pci_bus_id = "slot " + std::to_string(number),
            .faults = {{Reason::kDrained, 0, why, At(number)}}};
  }
};

TEST_F(Backups, OneOfARunningDaemonIsOneFileWithThePendingUsage) {
  Session session(directory(), AtQuarter(0));
  ASSERT_EQ(session.Bill(0, 3), "");
  ASSERT_EQ(session.Bill(3, 2, /*pending=*/true), "");
  InChild([this] { EXPECT_FALSE(Backup(directory(), file(), AtQuarter(5)).was_salvaged); });
  EXPECT_EQ(sqlite::Connection(file(), "mode=ro").Number("SELECT total(held_seconds) FROM usage"),
            5 * 900);
  EXPECT_THAT(Written(), ElementsAre("node.db"));
  EXPECT_EQ(fs::status(file()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Backups, NothingIsOverwrittenByAccident) {
  BillAndStop(0, 3);
  const auto store = Files();
  temp().Write("backups/node.db", "mine");
  EXPECT_THAT([this] { Backup(directory(), file(), At(0)); }, IsRefused("exists"));
  EXPECT_EQ(ReadFile(file()), "mine");
  fs::create_directory_symlink(directory(), temp() / "link");
  for (const std::string& own : {database(), temp() / "link/gputally.db-wal"})
    EXPECT_THAT([&] { Backup(directory(), own, At(0), true); }, IsRefused("part of the store"));
  EXPECT_THAT([this] { Backup(directory(), temp() / "backups", At(0), true); },
              IsRefused("not a regular file"));
  EXPECT_THAT([this] { Backup(temp() / "none", file(), At(0), true); }, IsRefused("no store"));
  EXPECT_EQ(ReadFile(file()), "mine");
  Backup(directory(), file(), At(0), /*overwrite=*/true);
  EXPECT_NE(ReadFile(file()), "mine");
  EXPECT_TRUE(Files() == store);
}

TEST_F(Backups, ADiskThatFillsLeavesNoHalfOfOne) {
  BillAndStop(0, 3);
  InChild([this] {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit limit{50'000, RLIM_INFINITY};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    std::string failure;
    try {
      Backup(directory(), file(), At(0));
    } catch (const std::runtime_error& error) {
      failure = error.what();
    }
    limit.rlim_cur = RLIM_INFINITY;
    setrlimit(RLIMIT_FSIZE, &limit);
    EXPECT_THAT(failure, HasSubstr(file() + " was not written"));
  });
  EXPECT_THAT(Written(), IsEmpty());
}

TEST_F(Backups, OneOfADamagedStoreHasWhatIsSound) {
  BillAndStop(0, 3);
  Spoil(RootOf("events"));
  EXPECT_TRUE(Backup(directory(), file(), AtQuarter(3)).was_salvaged);
  Restore(directory(), file(), AtQuarter(4));
  EXPECT_EQ(Find().held["ada"], 3 * 900);
}

TEST_F(Backups, OneOfADamagedStoreReplacesNoSoundOne) {
  BillAndStop(0, 3);
  Backup(directory(), file(), AtQuarter(3));
  Spoil(RootOf("usage"));
  EXPECT_EQ(Backup(directory(), file(), AtQuarter(3), /*overwrite=*/true).file,
            file() + ".salvaged");
  Restore(directory(), file(), AtQuarter(4));
  EXPECT_EQ(Find().held["ada"], 3 * 900);
}

TEST_F(Backups, AFaultThatNoRebootEndsReturnsAfterOne) {
  const auto store = [&](const char* boot, std::vector<Fault> faults, int links) {
    Session session(directory(), AtQuarter(0));
    const KnownGpu gpu{.uuid = "GPU-a", .most_links = links, .faults = std::move(faults)};
    ASSERT_EQ(session.Write({.record = HealthRecord{.boot_id = boot, .gpus = {gpu}}}), "");
    session.Stop();
  };
  const Fault links{Reason::kNvLinkLost, 0, "", At(1)};
  store("first", {{Reason::kXid, 48, "", At(1)}, links}, 18);
  Backup(directory(), file(), AtQuarter(1));
  fs::remove_all(directory());
  store("second", {}, 6);
  Restore(directory(), file(), AtQuarter(2));
  const KnownGpu gpu = ReadStoredHealth(directory()).value().gpus.at(0);
  EXPECT_THAT(gpu.faults, ElementsAre(links));
  EXPECT_EQ(gpu.most_links, 18);
}

TEST_F(Backups, ABillThatAWrongClockDatedLeavesNoGapOfYears) {
  BillAndStop(0, 3);
  Backup(directory(), file(), AtQuarter(3));
  {
    Session ahead(directory(), AtQuarter(350'000));
    UsageBatch batch{.last_bill = LastBill{"boot", {Time(), AtQuarter(350'000)}}};
    ASSERT_EQ(ahead.Write({.usage = UsageWrite{std::move(batch)}}), "");
    ahead.Stop();
  }
  Restore(directory(), file(), AtQuarter(5));
  EXPECT_LE(Find().Missing(), 5 * 900);
}

TEST_F(Backups, ARestoreBeginsARecordKeepsWhatItReplacesAndCanBeUndone) {
  const RecordId first = BillAndStop(0, 4);
  Backup(directory(), file(), AtQuarter(4));
  {
    Session killed(directory(), AtQuarter(4));
    ASSERT_EQ(killed.Bill(4, 4), "");
    EXPECT_THAT([this] { Restore(directory(), file(), AtQuarter(8)); }, IsRefused("stop it first"));
  }
  const RestoreResult result = Restore(directory(), file(), AtQuarter(9));
  EXPECT_EQ(result.replaced, database() + ".replaced-1");
  EXPECT_THAT(Find().gaps, ElementsAre(Lost(3, 9)));
  for (const bool is_first : {true, false}) {
    const Session session(directory(), AtQuarter(10));
    EXPECT_EQ(session.contents.new_record, is_first);
    EXPECT_EQ(session.record, (RecordId{session.record.id, AtQuarter(10), RecordCause::kRestore}));
    EXPECT_THAT(Find().records, ElementsAre(first, session.record));
  }
  EXPECT_EQ(Find().held["ada"], 4 * 900);
  EXPECT_THAT(Find().gaps, ElementsAre(Lost(3, 10)));

  Restore(directory(), result.replaced, AtQuarter(11));
  EXPECT_EQ(Find().held["ada"], 8 * 900);
}

TEST_F(Backups, AFileThatIsNoSoundBackupChangesNothing) {
  BillAndStop(0, 4);
  Backup(directory(), file(), At(0));
  const std::string sound = ReadFile(file()).value();
  std::string spoiled = sound;
  spoiled.replace((RootOf("job_devices") - 1) * kPageBytes, 8, "spoiled!");
  const auto changed_by = [&](const std::string& name, const std::string& sql) {
    const std::string path = temp().Write(name, sound);
    sqlite::Connection(path, "mode=rw").Execute(sql);
    return path;
  };
  const std::pair<std::string, std::string> cases[] = {
      {temp() / "none", "No such file"},
      {temp() / "backups", "not a regular file"},
      {temp().Write("empty", ""), "it is empty"},
      {temp().Write("text", std::string(5000, 'x')), "no backup"},
      {temp().Write("short", sound.substr(0, sound.size() - kPageBytes)), "damaged"},
      {temp().Write("spoiled", spoiled), "damaged"},
      {changed_by("lacking", "DROP TABLE gpu_time"), "gpu_time"},
      {changed_by("foreign", "PRAGMA user_version = 0"), "not gputally's"},
      {changed_by("newer", "PRAGMA user_version = 99"), "a newer gputally"}};
  const auto files = Files();
  for (const auto& each : cases) {
    EXPECT_THAT([&] { Restore(directory(), each.first, At(0)); }, IsRefused(each.second));
    EXPECT_TRUE(Files() == files) << each.first;
  }
}

TEST_F(Backups, ARestoreLiftsNoDrainAndEndsNoFaultThatItCanRead) {
  const HealthRecord then{.boot_id = "old",
                          .gpus = {Drained(0, "GPU-a", "fan"),
                                   {.number = 1, .uuid = "GPU-b", .faults = {{Reason::kXid, 79}}}}};
  HealthRecord now{.boot_id = "new",
                   .gpus = {Drained(0, "GPU-a", ""), Drained(1, "GPU-b", "noise")}};
  now.gpus[0].faults = {{Reason::kXid, 48, "", At(7)}};
  const Event drain{.time = At(1), .kind = "fault", .gpu = 1, .uuid = "GPU-b", .reason = "drained"};
  HealthRecord both = now;
  both.gpus[0].faults.push_back(then.gpus[0].faults[0]);
  for (const bool is_damaged : {false, true}) {
    fs::remove_all(directory());
    Remember(then);
    Backup(directory(), file(), At(0), /*overwrite=*/true);
    Remember(now, {drain});
    if (is_damaged) Spoil(1);
    EXPECT_THAT(Restore(directory(), file(), AtQuarter(1)).drains, ElementsAre(0, 1));
    const Session session(directory(), AtQuarter(1));
    EXPECT_EQ(session.contents.health, both);
    EXPECT_EQ(std::ranges::count(session.contents.fault_events, drain), is_damaged ? 0 : 1);
  }
}

TEST_F(Backups, ADrainThatCannotBeReadLeavesTheVerdictInDoubt) {
  Remember({.gpus = {{.uuid = "GPU-a"}}});
  Backup(directory(), file(), At(0));
  Remember({.gpus = {Drained(0, "GPU-a", "fan")}});
  Spoil(RootOf("faults"));
  EXPECT_THAT(Restore(directory(), file(), AtQuarter(1)).doubt, HasSubstr("GPU 0 drained"));
  EXPECT_THAT(Session(directory(), AtQuarter(1)).contents.health.loss, HasSubstr("GPU 0 drained"));
}

TEST_F(Backups, OnAnotherMachineADrainGoesToTheSameSlot) {
  Remember({.gpus = {Drained(0, "GPU-a", "riser")}});
  Backup(directory(), file(), At(0));
  fs::remove_all(directory());
  Remember({.gpus = {{.number = 5, .uuid = "GPU-z", .pci_bus_id = "slot 0"}}});
  EXPECT_THAT(Restore(directory(), file(), AtQuarter(1)).drains, ElementsAre(5));
}

TEST_F(Backups, OneOfRelease020HasItsDraftsAndItsRecordsId) {
  CopyReleasedState();
  Backup(directory(), file(), At(0));
  Session(directory(), AtQuarter(9000)).Stop();
  const Found migrated = Find();
  fs::remove_all(directory());
  EXPECT_EQ(Restore(directory(), file(), AtQuarter(9000)).replaced, "");
  EXPECT_EQ(Find().held, migrated.held);
  EXPECT_EQ(Find().records.front(), migrated.records.front());
}

TEST_F(Backups, RootsRestoreLeavesFilesThatTheServiceCanUse) {
  REQUIRE_ROOT();
  BillAndStop(0, 4);
  Backup(directory(), file(), At(0));
  const uid_t uid = UnusedUid();
  fs::remove_all(directory());
  fs::create_directory(directory());
  ASSERT_EQ(chown(directory().c_str(), uid, uid), 0);
  Restore(directory(), file(), AtQuarter(4));
  InChild([&] {
    ASSERT_TRUE(BecomeUser(uid));
    EXPECT_EQ(Session(directory(), AtQuarter(4)).Bill(4, 1), "");
  });
  EXPECT_EQ(Find().held["ada"], 5 * 900);
}

}  // namespace
}  // namespace gputally
