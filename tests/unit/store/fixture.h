#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "base/file.h"
#include "model/health/problem_list.h"
#include "store/directory.h"
#include "store/reader.h"
#include "store/sqlite.h"
#include "store/store.h"
#include "store/tables.h"
#include "support/eventually.h"
#include "support/temp_dir.h"
#include "support/test_loop.h"

namespace gputally {

inline EventQuery AllEvents() { return {.limit = 1'000'000}; }

inline WallTime At(int64_t microseconds) {
  return WallTime(std::chrono::sys_days(std::chrono::year(2026) / 12 / 25)) +
         Duration(microseconds);
}

// The values of samples/schema-2.db, which therefore never change. Each field is set in one, and
// each optional field is also missing in one.
inline HealthRecord SampleRecord() {
  return {.boot_id = "0f4c1a52-7c1e-4b7a-9d55-3e0a6f1b2c84",
          .driver_version = "580.65.06",
          .log_position = LogPosition{5'000'000'001, Duration(86'400'000'002)},
          .gpus = {{.number = 3,
                    .uuid = "GPU-c",
                    .name = "NVIDIA H200",
                    .pci_bus_id = "00000000:3B:00.0",
                    .energy_counter = 1234567890.125,
                    .most_links = 18,
                    .cured = At(1),
                    .faults = {{Reason::kXid, 119, "GSP timeout", At(2)},
                               {Reason::kDrained, 0, "fan r\u00e9pair", At(3)}}},
                   {.number = 0, .uuid = "GPU-a", .faults = {{Reason::kMissing, 0, "", At(4)}}}}};
}

// What the sample of schema 2 opens as. It has no boards, so their history comes from its events.
inline HealthRecord MigratedSampleRecord() {
  HealthRecord record = SampleRecord();
  const Fault fault{Reason::kXid, 119, "", At(2)};
  record.boards.Put({.uuid = "GPU-c",
                     .name = "NVIDIA H200",
                     .pci_address = "0000:3b:00.0",
                     .gpu = 3,
                     .first_seen = At(2),
                     .last_seen = At(2),
                     .faults = {{At(2), TitleOf(fault), Explain(fault)}}});
  return record;
}

inline std::optional<std::vector<Event>> ReadStoredEvents(const std::string& directory,
                                                          const EventQuery& query) {
  std::optional<std::vector<Event>> events;
  ReadStored(directory,
             [&](sqlite::Connection& database) { events = SelectEvents(database, query); });
  return events;
}

inline std::vector<Event> SampleEvents() {
  return {{.time = At(2),
           .kind = "fault",
           .gpu = 3,
           .uuid = "GPU-c",
           .pci_address = "0000:3b:00.0",
           .reason = "xid",
           .code = 119,
           .text = "GSP timeout",
           .owners = {{.user = "zoe", .slurm_job = "501", .unit = "slurmstepd.scope"},
                      {.k8s_namespace = "nlp", .pod = "chat-0", .container = "main"}}},
          {.time = At(5), .kind = "sxid", .code = 12028}};
}

inline std::vector<Event> Numbered(int first, int count, size_t text_bytes = 0) {
  std::vector<Event> events;
  events.reserve(count);
  for (int i = first; i < first + count; ++i) {
    events.push_back({.time = At(i),
                      .kind = "xid",
                      .gpu = 0,
                      .code = i,
                      .text = std::string(text_bytes, 'x'),
                      .owners = {{.user = "ada"}}});
  }
  return events;
}

// A Store with a loop of its own, which runs while an answer is waited for.
class TestStore {
 public:
  explicit TestStore(StoreOptions options, Duration timeout = kPatience)
      : store_(
            loop_, std::move(options), {timeout, kPatience, std::chrono::seconds(1)},
            [this](StoreContents contents) { contents_ = std::move(contents); },
            [](const std::string&) {}) {}
  TestStore(const TestStore&) = delete;
  TestStore& operator=(const TestStore&) = delete;
  ~TestStore() {
    store_.Close();
    Failure();
  }

  Store* operator->() { return &store_; }
  bool Until(const std::function<bool()>& condition) { return RunLoopUntil(loop_, condition); }

  bool IsOpen() const { return contents_.has_value(); }
  std::optional<HealthRecord> Opened() {
    return Until([this] { return IsOpen(); }) ? std::optional(contents_->health) : std::nullopt;
  }
  // Only after Opened.
  const StoreContents& contents() const { return *contents_; }
  const StoredUsage& usage() const { return contents_->usage; }

  bool SaveUsage(UsageBatch batch, bool pending = false) {
    const auto done = std::make_shared<bool>();
    store_.SaveUsage({std::move(batch), pending}, [done] { *done = true; });
    return Until([&] { return *done; });
  }

  // Why what was given so far is not on the disk, or "".
  std::string Flush() {
    const auto failure = std::make_shared<std::optional<std::string>>();
    store_.AfterWriting([failure](const std::string& why) { *failure = why; });
    return Until([&] { return failure->has_value(); }) ? **failure : "no answer";
  }
  std::string SaveAndFlush(std::optional<HealthRecord> record, std::vector<Event> events) {
    store_.Save(std::move(record), std::move(events));
    return Flush();
  }
  // The same after a check of the database.
  std::string Failure() {
    store_.Check();
    return Flush();
  }

  std::optional<std::vector<Event>> Events(const EventQuery& query = AllEvents()) {
    if (!Failure().empty()) return std::nullopt;
    sqlite::Connection database = OpenBesideWriter(contents_->directory);
    return SelectEvents(database, query);
  }

 private:
  EventLoop loop_;
  std::optional<StoreContents> contents_;
  Store store_;
};

// A store's thread ends by itself, after the store.
inline bool StoreThreadsEnd() {
  return Eventually([] {
    const std::vector<std::string> tasks = ListDirectory("/proc/self/task").value();
    return std::ranges::none_of(tasks, [](const std::string& task) {
      return ReadFile("/proc/self/task/" + task + "/comm") == "store\n";
    });
  });
}

class StoreTest : public ::testing::Test {
 protected:
  void TearDown() override { EXPECT_TRUE(StoreThreadsEnd()); }

  const TempDir& temp() const { return temp_; }
  std::string directory() const { return temp_ / "state"; }
  std::string database() const { return temp_ / "state/gputally.db"; }

  // Leaves a closed database with the sample's values.
  void Fill() const {
    {
      TestStore store({directory()});
      ASSERT_TRUE(store.Opened());
      ASSERT_EQ(store.SaveAndFlush(SampleRecord(), SampleEvents()), "");
    }
    ASSERT_TRUE(StoreThreadsEnd());
  }

  void Sql(const std::string& sql, bool leave_in_log = false) const {
    sqlite::Connection connection(database(), "mode=rwc");
    connection.Execute(sql);
    if (!leave_in_log) connection.CheckpointOnClose();
  }

  // The content of each file, by name.
  std::map<std::string, std::string> Files() const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(directory())) {
      files[entry.path().filename()] = ReadFile(entry.path(), 1U << 26U).value();
    }
    return files;
  }

  static pid_t Fork(const std::function<void()>& body) {
    EXPECT_TRUE(StoreThreadsEnd());
    std::fflush(nullptr);
    const pid_t pid = fork();
    if (pid != 0) return pid;
    body();
    std::fflush(nullptr);
    _exit(HasFailure() ? 1 : 0);
  }

  static void InChild(const std::function<void()>& body) {
    int status = -1;
    waitpid(Fork(body), &status, 0);
    EXPECT_EQ(status, 0);
  }

  static std::string LogOf(const std::function<void()>& body) {
    ::testing::internal::CaptureStderr();
    body();
    EXPECT_TRUE(StoreThreadsEnd());
    return ::testing::internal::GetCapturedStderr();
  }

 private:
  TempDir temp_;
};

}  // namespace gputally
