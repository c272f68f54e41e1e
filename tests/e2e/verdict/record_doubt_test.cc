// `fit` needs a record that can be read, and that has lost no fault.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <filesystem>

#include "e2e/verdict/support.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;
using testing::Eq;
using testing::HasSubstr;
using testing::StartsWith;

class RecordDoubt : public testing::Test {
 protected:
  void SetUp() override {
    Daemon daemon(node_);
    ASSERT_EQ(daemon.Run({"drain", "0", "--reason=fan"}).status, 0);
    ASSERT_EQ(daemon.Stop(), 0);
  }

  FakeNode node_{{.gpus = 2}};
  const std::string database_ = node_.state_directory() + "/gputally.db";
};

TEST_F(RecordDoubt, AnUnreadableRecordIsNoFitAndWhatIsSeenIsStillUnfit) {
  for (const std::string& file : {database_, node_.state_directory() + "/gputally.lock"}) {
    // Not even root can open a link to itself.
    fs::rename(file, file + ".kept");
    fs::create_symlink(file, file);
    Daemon daemon(node_);
    const Outcome outcome = daemon.Run({"check"});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.out,
                StartsWith("cannot tell: the record of faults and drains cannot be read"));
    EXPECT_THAT(outcome.out, HasSubstr(node_.state_directory()));
    RaiseByNvml(node_.gpu(1), 48);
    EXPECT_TRUE(Says(daemon, "unfit: GPU 1: xid 48\n"));
    ASSERT_TRUE(Eventually(
        [&] { return daemon.Run({"clear-fault", "1"}).out.find("cleared") != std::string::npos; }));

    fs::rename(file + ".kept", file);
    EXPECT_TRUE(Says(daemon, "unfit: GPU 0: drained (fan)\n"));
  }
}

TEST_F(RecordDoubt, ADiskThatIsMountedLateIsNotOverwritten) {
  const std::string directory = node_.state_directory();
  fs::rename(directory, directory + ".disk");
  {
    const Daemon daemon(node_);
    ASSERT_TRUE(StaysFit(daemon));
    ASSERT_EQ(renameat2(AT_FDCWD, directory.c_str(), AT_FDCWD, (directory + ".disk").c_str(),
                        RENAME_EXCHANGE),
              0);
    EXPECT_TRUE(Says(daemon, "cannot tell: the record of faults and drains cannot be read"));
    EXPECT_THAT(daemon.Run({"check"}).out, HasSubstr("restart gputally"));
    EXPECT_EQ(daemon.Run({"drain", "1", "--reason=late"}).status, 1);
  }
  EXPECT_TRUE(Says(Daemon(node_), "unfit: GPU 0: drained (fan)\n"));
}

TEST_F(RecordDoubt, ADaemonThatIsLockedOutCannotTell) {
  const Daemon first(node_);
  const Daemon second(node_, {.settings = {{"control.socket", node_.files() / "run/second.sock"}}});
  const Outcome outcome = second.Run({"check"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.out, HasSubstr("another gputally has it locked"));
}

TEST_F(RecordDoubt, ALostDrainIsNoFitAcrossRestartsUntilAnOperatorClearsIt) {
  fs::resize_file(database_, 0);
  for (int start = 0; start < 2; ++start) {
    Daemon daemon(node_);
    const Outcome outcome = daemon.Run({"check"});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.out,
                testing::AllOf(HasSubstr("clear-fault all"), HasSubstr("GPU 0 drained")));
    daemon.Stop(SIGKILL);
  }
  {
    const Daemon daemon(node_);
    EXPECT_EQ(daemon.Run({"clear-fault", "all"}).status, 0);
    EXPECT_TRUE(StaysFit(daemon));
  }
  EXPECT_TRUE(StaysFit(Daemon(node_)));
}

TEST_F(RecordDoubt, AnXidThatTheDatabaseHasLostIsFoundInTheKernelLog) {
  {
    const Daemon daemon(node_);
    node_.LogXid(node_.gpu(1), 48);
    ASSERT_TRUE(daemon.Eventually(kHealthy, node_.gpu(1), Eq(0)));
  }
  fs::remove(database_);
  EXPECT_TRUE(Says(Daemon(node_), "unfit: GPU 1: xid 48\n"));
}

}  // namespace
}  // namespace gputally
