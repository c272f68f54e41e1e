// The scripts for Slurm and NHC, with the real daemon. Slurm is a file that holds the reason.

#include <gmock/gmock.h>

#include <filesystem>
#include <optional>
#include <string>

#include "base/file.h"
#include "e2e/verdict/support.h"

namespace gputally {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr char kScontrolStandIn[] = R"sh(#!/bin/bash
file=${0%/*}/reason
case $3 in
  State=DRAIN) printf %s "${4#Reason=}" >"$file" ;;
  State=UNDRAIN) rm "$file" ;;
  *) [[ -e $file ]] || exec echo State=IDLE
     printf 'State=IDLE+DRAIN\nReason=%s [root@%s]\n' "$(<"$file")" "$(date -r "$file" +%s)" ;;
esac
)sh";

class DrainScripts : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::permissions(node_.files().Write("scontrol", kScontrolStandIn),
                                 std::filesystem::perms::owner_all);
    daemon_.emplace(node_);
    socket_ = daemon_->socket();
  }

  Outcome RunOne(const std::string& script) {
    return RunCommand(
        {.args = {std::string(GPUTALLY_SOURCE_DIR "/packaging/") + script, node_.files() / "nhc"},
         .env = {"GPUTALLY=" + GputallyOn(node_, {}).args.front(), "GPUTALLY_CONFIG_FILE=/dev/null",
                 "GPUTALLY_CONTROL_SOCKET=" + socket_,
                 "GPUTALLY_PATH_PROCFS=" + node_.files() / "proc",
                 "SCONTROL=" + node_.files() / "scontrol"}});
  }

  // Runs both scripts, which must agree. Returns Slurm's reason; empty for a node in service.
  std::string RunScripts() {
    const Outcome slurm = RunOne("slurm/health-check");
    EXPECT_EQ(slurm.status, 0) << slurm;
    slurm_said_ = slurm.err;
    std::string reason = ReadFile(node_.files() / "reason").value_or("");
    const Outcome nhc = RunOne("nhc/check");
    EXPECT_EQ(nhc.status, reason.empty() ? 0 : 1) << nhc;
    return reason;
  }

  void DrainGpu0() {
    ASSERT_EQ(daemon_->Run({"drain", "0", "--reason", "fan \"noise\""}).status, 0);
    ASSERT_THAT(RunScripts(), StartsWith("gputally: unfit: GPU 0: drained (fan noise); ref "));
  }

  void RestartWithEmptyState() {
    daemon_.reset();
    std::filesystem::remove_all(node_.state_directory());
    ASSERT_TRUE(Says(daemon_.emplace(node_), "fit"));
  }

  FakeNode node_{{.gpus = 2}};
  std::optional<Daemon> daemon_;
  std::string socket_;
  std::string slurm_said_;
};

constexpr char kNoCureOnRecord[] = "; no cure on record: run gputally clear-fault all; ref ";

TEST_F(DrainScripts, AStoppedDaemonNeitherDrainsNorReturnsANodeAndACureReturnsIt) {
  daemon_.reset();
  EXPECT_EQ(RunScripts(), "");
  node_.gpu(1).Set(&Readings::remap_pending, 1);
  ASSERT_TRUE(Says(daemon_.emplace(node_), "unfit"));
  const std::string reason = RunScripts();
  EXPECT_THAT(reason, StartsWith("gputally: unfit: GPU 1: remap_pending; ref "));
  daemon_.reset();
  EXPECT_EQ(RunScripts(), reason);
  node_.gpu(1).Set(&Readings::remap_pending, 0);
  ASSERT_TRUE(Says(daemon_.emplace(node_), "fit"));
  EXPECT_EQ(RunScripts(), "");
}

TEST_F(DrainScripts, AnEmptyStateDirectoryLiftsNoDrainUntilAllFaultsAreCleared) {
  DrainGpu0();
  node_.Reboot();
  RestartWithEmptyState();
  EXPECT_THAT(RunScripts(), HasSubstr(std::string("drained (fan noise)") + kNoCureOnRecord));
  EXPECT_THAT(slurm_said_, HasSubstr(kNoCureOnRecord));

  node_.gpu(1).Set(&Readings::remap_pending, 1);
  ASSERT_TRUE(Says(*daemon_, "unfit"));
  EXPECT_THAT(RunScripts(), HasSubstr("GPU 1: remap_pending; GPU 0: drained (fan noise)"));
  node_.gpu(1).Set(&Readings::remap_pending, 0);
  ASSERT_TRUE(Says(*daemon_, "fit"));
  EXPECT_THAT(RunScripts(), StartsWith("gputally: unfit: GPU 0: drained (fan noise); no cure"));

  ASSERT_EQ(daemon_->Run({"clear-fault", "all"}).status, 0);
  EXPECT_EQ(RunScripts(), "");
}

TEST_F(DrainScripts, AnOlderCopyOfTheStateDirectoryLiftsNoDrain) {
  DrainGpu0();
  ASSERT_EQ(daemon_->Run({"clear-fault", "0"}).status, 0);
  EXPECT_EQ(RunScripts(), "");
  daemon_.reset();
  const std::string copy = node_.files() / "copy";
  std::filesystem::copy(node_.state_directory(), copy, std::filesystem::copy_options::recursive);
  daemon_.emplace(node_);
  DrainGpu0();
  daemon_.reset();
  std::filesystem::remove_all(node_.state_directory());
  std::filesystem::rename(copy, node_.state_directory());
  ASSERT_TRUE(Says(daemon_.emplace(node_), "fit"));
  EXPECT_THAT(RunScripts(), HasSubstr(kNoCureOnRecord));
}

TEST_F(DrainScripts, ARebootEndsAnXidThatTheRecordHasLost) {
  RaiseByNvml(node_.gpu(1), 48);
  ASSERT_TRUE(Says(*daemon_, "unfit"));
  EXPECT_THAT(RunScripts(), StartsWith("gputally: unfit: GPU 1: xid 48; ref "));
  RestartWithEmptyState();
  EXPECT_THAT(RunScripts(), HasSubstr(kNoCureOnRecord));
  daemon_.reset();
  node_.Reboot();
  RestartWithEmptyState();
  EXPECT_EQ(RunScripts(), "");
}

TEST_F(DrainScripts, WithNoStateDirectoryACureReturnsTheNodeAndARestartDoesNot) {
  const DaemonOptions stateless{.settings = {{"state.directory", ""}},
                                .config = "state: {directory: ''}"};
  daemon_.emplace(node_, stateless);
  DrainGpu0();
  ASSERT_EQ(daemon_->Run({"clear-fault", "0"}).status, 0);
  EXPECT_EQ(RunScripts(), "");
  DrainGpu0();
  ASSERT_TRUE(Says(daemon_.emplace(node_, stateless), "fit"));
  EXPECT_THAT(RunScripts(), HasSubstr(kNoCureOnRecord));
}

TEST_F(DrainScripts, ALineWithoutARefIsEndedByABootAfterItsTime) {
  ASSERT_TRUE(Says(*daemon_, "fit"));
  node_.files().Write("proc/stat", "cpu 1 2 3\nbtime 1700000000\n");
  const auto check = [&](const std::string& time) {
    Command command =
        daemon_->Client({"check", "--previous", "unfit: GPU 1: xid 48", "--previous-time", time});
    command.env.push_back("GPUTALLY_PATH_PROCFS=" + node_.files() / "proc");
    return RunCommand(command);
  };
  EXPECT_THAT(check("1699999999"), Prints("fit: 2 GPUs"));
  EXPECT_EQ(check("1700000001").status, 1);
}

}  // namespace
}  // namespace gputally
