// How the arguments of a call are told apart: command, options, values and the job's own words.

#include "e2e/harness/clients.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::HasSubstr;
using Words = std::vector<std::string>;

class Arguments : public testing::Test {
 protected:
  Outcome Call(Words args) const {
    args.insert(args.begin(), Binary());
    return RunCommand(
        {.args = args,
         .env = {"GPUTALLY_CONFIG_FILE=/dev/null", "GPUTALLY_WEB_LISTEN_ADDRESS=127.0.0.1:0",
                 "GPUTALLY_CONTROL_SOCKET=" + daemon_.socket()},
         .directory = node_.files().path()});
  }

  FakeNode node_;
  Daemon daemon_{node_,
                 {.settings = {{"scheduler.pools",
                                "{run: {devices: 1}, mark-busy: {gpus: [0]}, p: {devices: 1}}"}}}};
};

TEST_F(Arguments, DashesMayStandAnywhereInMarkBusy) {
  const std::vector<Words> calls = {{"mark-busy", "--pool", "p", "--", "0", "1s"},
                                    {"mark-busy", "0", "--pool=p", "--", "1s"},
                                    {"mark-busy", "--", "0", "1s", "--pool", "p", "--"}};
  for (const Words& call : calls) EXPECT_THAT(Call(call), Prints(""));
  EXPECT_TRUE(daemon_.Eventually("gputally_scheduler_busy_seconds_total", Device("0", "p"), Eq(3)));
}

TEST_F(Arguments, DashesMayFollowAnyCommand) {
  EXPECT_THAT(Call({"next", "--pool=p", "--"}), Prints("0"));
  EXPECT_THAT(Call({"clear-fault", "--", "0"}), Prints("GPU 0: it has no fault"));
  EXPECT_EQ(Call({"check-config", "--", "/dev/null"}).status, 0);
}

TEST_F(Arguments, SettingsMayComeBeforeTheCommandAndTheLastWins) {
  EXPECT_THAT(Call({"--log.level", "error", "--path.cuda-probe=", "run", "--", "echo", "ran"}),
              Prints("ran"));
  const Outcome outcome = Call({"--memory.fraction=0.5", "--owners.labels=pod", "check-config",
                                "--memory.fraction", "0.25", "--owners.labels", "unit"});
  EXPECT_THAT(outcome.out, HasSubstr("fraction: 0.25"));
  EXPECT_THAT(outcome.out, HasSubstr("labels: [pod, unit]"));
}

TEST_F(Arguments, AJobsWordsReachItUnchanged) {
  EXPECT_THAT(Call({"run", "--", "echo", "[a,b]", "--x=", "%%", "{}", "--", "run", "--pool="}),
              Prints("[a,b] --x= %% {} -- run --pool="));
  EXPECT_THAT(Call({"run", "echo", "[a,b]", "--x=", "y"}), Prints("[a,b] --x= y"));
  EXPECT_THAT(Call({"run", "--", "--help"}), Fails(127, "--help"));
  EXPECT_THAT(Call({"run", "status"}), Fails(127, "status"));
}

TEST_F(Arguments, ASwitchMayHaveAnEmptyValue) {
  EXPECT_THAT(Call({"run", "--exclusive=", "--wait=", "echo", "ran"}), Prints("ran"));
  EXPECT_EQ(Call({"--version="}).status, 0);
}

TEST_F(Arguments, AValueMayBeSpeltLikeACommand) {
  EXPECT_THAT(Call({"mark-busy", "--pool", "run", "--", "0", "1s"}), Prints(""));
  EXPECT_THAT(Call({"mark-busy", "run", "--", "1s"}), Fails(1, "unknown device 'run'"));
  EXPECT_THAT(Call({"next", "--pool", "run"}), Prints("0"));
  EXPECT_THAT(Call({"run", "--pool", "mark-busy", "--", "echo", "--"}), Prints("--"));
  EXPECT_THAT(Call({"clear-fault", "run"}), Fails(1, "unknown GPU 'run'"));
  node_.files().Write("status", "memory.fraction: 0.5");
  node_.files().Write("-f", "memory.fraction: 0.5");
  for (const Words& call :
       {Words{"check-config", "status"},
        {"--memory.cgroup", "run", "check-config", "--", "status"},
        {"check-config", "--memory.cgroup", "run", "--control.socket=", "status"},
        {"check-config", "--memory.cgroup", "mark-busy", "--", "-f"}}) {
    EXPECT_THAT(Call(call).out, HasSubstr("fraction: 0.5")) << testing::PrintToString(call);
  }
}

TEST_F(Arguments, AnEmptyValueIsToldFromOneThatEndsInAnEqualsSign) {
  EXPECT_THAT(Call({"run", "--path.cuda-probe=", "echo", "ran"}), Prints("ran"));
  EXPECT_THAT(Call({"check-config", "--memory.cgroup", "--a="}).out, HasSubstr(R"("--a=")"));
  EXPECT_THAT(Call({"check-config", "--memory.cgroup=a="}).out, HasSubstr(R"("a=")"));
  EXPECT_THAT(Call({"check-config", "--collect.gpm="}), Fails(2, "collect.gpm is empty"));
}

TEST_F(Arguments, ACommandAfterDashesIsNotTakenForServe) {
  EXPECT_THAT(Call({"--", "next", "--pool=p"}), Prints("0"));
}

}  // namespace
}  // namespace gputally
