#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <map>

#include "base/file.h"
#include "store/reader.h"
#include "store/sqlite.h"
#include "store/store.h"
#include "support/eventually.h"
#include "support/temp_dir.h"

namespace gputally {

inline EventQuery AllEvents() { return {.limit = 1'000'000}; }

inline WallTime At(int64_t microseconds) {
  return WallTime(std::chrono::sys_days(std::chrono::year(2026) / 12 / 25)) +
         Duration(microseconds);
}

// The values of samples/schema-1.db, which therefore never change. Each field is set in one, and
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

// A Store whose answers are waited for.
class TestStore {
 public:
  explicit TestStore(StoreOptions options)
      : store_(std::move(options), [this](StoreContents contents) {
          usage_ = std::move(contents.usage);
          opened_.set_value(std::move(contents.health));
        }) {}

  Store* operator->() { return &store_; }

  bool IsOpen() const { return record_.wait_for(Duration(0)) == std::future_status::ready; }
  std::optional<HealthRecord> Opened() const {
    if (record_.wait_for(kPatience) != std::future_status::ready) return std::nullopt;
    return record_.get();
  }

  // Only after Opened.
  const StoredUsage& usage() const { return usage_; }
  bool SaveUsage(UsageBatch batch, Durability durability = Durability::kCommitted) {
    return Await<bool>(
        [&](const auto& done) { store_.SaveUsage(std::move(batch), durability, done); });
  }

  std::string Flush() {
    return Await<std::string>([this](const auto& done) { store_.Flush(done); });
  }
  std::string SaveAndFlush(std::optional<HealthRecord> record, std::vector<Event> events) {
    store_.Save(std::move(record), std::move(events));
    return Flush();
  }
  std::optional<std::vector<Event>> Events(const EventQuery& query = AllEvents()) {
    return Await<std::optional<std::vector<Event>>>(
        [&](const auto& done) { store_.Events(query, done); });
  }
  // What Check throws, or "".
  std::string Failure() const {
    try {
      store_.Check()();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "";
  }

 private:
  template <typename Answer, typename Ask>
  static Answer Await(const Ask& ask) {
    const auto promise = std::make_shared<std::promise<Answer>>();
    std::future<Answer> future = promise->get_future();
    ask([promise](Answer answer) { promise->set_value(std::move(answer)); });
    return future.get();
  }

  StoredUsage usage_;
  std::promise<HealthRecord> opened_;
  std::shared_future<HealthRecord> record_ = opened_.get_future();
  Store store_;
};

// On a slow disk, the thread outlasts the second that ~Store waits.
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
