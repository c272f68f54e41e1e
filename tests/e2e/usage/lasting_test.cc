// The record outlasts a bad page, a disk that takes no writes, and a restore.

#include <sys/resource.h>

#include <filesystem>
#include <fstream>

#include "e2e/usage/support.h"
#include "store/sqlite.h"

namespace gputally::usage_test {
namespace {

using testing::Eq;
using testing::Gt;
using testing::HasSubstr;

constexpr char kRecordStart[] = "gputally_record_start_timestamp_seconds";

class Lasting : public testing::Test {
 protected:
  void StartJob(int job) {
    node_.AddProcess({.pid = job, .cgroup = InJob(job)});
    node_.gpu(0).AddProcess({.pid = job});
  }
  static testing::AssertionResult Bills(const Daemon& daemon, int job) {
    return daemon.Eventually(owner_test::kHeld, {{"slurm_job", std::to_string(job)}}, Gt(0.2));
  }
  Outcome Run(std::vector<std::string> args) const {
    return RunCommand(ClientOn(node_, std::move(args)));
  }

  FakeNode node_;
  const std::string database_ = node_.state_directory() + "/gputally.db";
};

TEST_F(Lasting, DamageThatOnlyAReaderMeetsIsSalvagedWhileTheDaemonRuns) {
  StartJob(501);
  ASSERT_TRUE(Bills(Daemon(node_), 501));
  node_.EndProcess(501);
  // With no job, nothing writes to this table.
  const int64_t page = sqlite::Connection(database_, "immutable=1")
                           .Number("SELECT rootpage FROM sqlite_master WHERE name = 'usage'");
  const Daemon daemon(node_, {.settings = {{"state.retain", "3650d"}}});
  ASSERT_EQ(daemon.Run({"report"}).status, 0);
  std::fstream(database_, std::ios::in | std::ios::out).seekp((page - 1) * 4096) << "junk";

  const Outcome report = daemon.Run({"report"});
  EXPECT_EQ(report.status, 0) << report;
  EXPECT_THAT(report.out, HasSubstr("damaged"));
  EXPECT_TRUE(daemon.Eventually(kRecordStart, {{"cause", "salvage"}}, Gt(0)));
  EXPECT_TRUE(std::filesystem::exists(database_ + ".damaged-1"));
  EXPECT_GT(JsonOf(daemon.Client({"job", "501", "--json"}))["gpus"][0]["held_seconds"], 0.2);
}

TEST_F(Lasting, WhileNoFileMayGrowCommandsAnswerFromTheStoreAndFromMemory) {
  StartJob(501);
  {
    const Daemon earlier(node_);
    ASSERT_TRUE(Bills(earlier, 501));
    ASSERT_EQ(earlier.Run({"drain", "0", "--reason=stored"}).status, 0);
  }
  node_.EndProcess(501);
  const Daemon daemon(node_);
  rlimit limit{0, RLIM_INFINITY};
  ASSERT_EQ(prlimit(daemon.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  StartJob(502);
  ASSERT_TRUE(daemon.Eventually("gputally_source_up", {{"source", "state"}}, Eq(0)));
  ASSERT_TRUE(Bills(daemon, 502));
  EXPECT_EQ(daemon.Run({"clear-fault", "0"}).status, 1);
  node_.EndProcess(502);
  ASSERT_TRUE(daemon.EventuallyAbsent(owner_test::kProcesses));

  const std::map<std::string, Json> rows = ReportBy(node_, "slurm_job");
  EXPECT_GT(rows.at("501")["held_seconds"], 0.2);
  EXPECT_GT(rows.at("502")["held_seconds"], 0.2);
  EXPECT_EQ(daemon.Run({"job", "502"}).status, 0);
  const Json events = JsonOf(daemon.Client({"events", "--json"}));
  EXPECT_EQ(events.size(), 2) << events;
  const Outcome backup = daemon.Run({"backup", node_.files() / "backup.db"});
  EXPECT_EQ(backup.status, 1);
  EXPECT_THAT(backup.err, HasSubstr("could not store"));

  limit.rlim_cur = RLIM_INFINITY;
  ASSERT_EQ(prlimit(daemon.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  ASSERT_TRUE(daemon.Eventually("gputally_source_up", {{"source", "state"}}, Eq(1)));
  EXPECT_NEAR(ReportBy(node_, "slurm_job").at("502")["held_seconds"],
              rows.at("502")["held_seconds"], 1e-6);
}

TEST_F(Lasting, ABackupIsRestoredOnceTheDaemonHasStopped) {
  const std::string file = node_.files() / "backup.db";
  StartJob(501);
  {
    const Daemon daemon(node_);
    ASSERT_TRUE(Bills(daemon, 501));
    // The daemon tells where its store is.
    EXPECT_THAT(daemon.Run({"backup", file}).out, HasSubstr(node_.state_directory()));
    EXPECT_THAT(daemon.Run({"backup", file}), Fails(1, "--force"));
    EXPECT_EQ(daemon.Run({"backup", file, "--force"}).status, 0);
    node_.EndProcess(501);
    StartJob(502);
    ASSERT_TRUE(Bills(daemon, 502));
    ASSERT_EQ(daemon.Run({"drain", "0", "--reason=fan"}).status, 0);
    EXPECT_THAT(daemon.Run({"restore", file}), Fails(1, "stop it first"));
    EXPECT_THAT(Run({"restore", file, "--state.directory=" + node_.state_directory()}),
                Fails(1, "stop it first"));
    node_.EndProcess(502);
  }
  EXPECT_THAT(Run({"restore", file}).out, HasSubstr("Drained: GPU 0."));
  const Daemon daemon(node_);
  EXPECT_TRUE(daemon.Eventually(kRecordStart, {{"cause", "restore"}}, Gt(0)));
  EXPECT_THAT(daemon.Run({"check"}).out, HasSubstr("drained (fan)"));
  const std::map<std::string, Json> rows = ReportBy(node_, "slurm_job");
  EXPECT_GT(rows.at("501")["held_seconds"], 0.2);
  EXPECT_FALSE(rows.contains("502"));
}

}  // namespace
}  // namespace gputally::usage_test
