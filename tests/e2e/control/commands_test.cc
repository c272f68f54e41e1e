// `gputally status`, and what all commands have in common.

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "e2e/harness/clients.h"

namespace gputally {
namespace {

using Json = nlohmann::json;
using testing::ContainsRegex;
using testing::Eq;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// GPU 0 works for a Slurm job, 1 is held and idle, 2 is leased and 3 is lost.
class Status : public testing::Test {
 protected:
  static const FakeNode& Populate(FakeNode& node) {
    node.AddProcess({.pid = 100, .uid = kAda, .cgroup = "7:freezer:/slurm/uid_1/job_501/step_0"});
    node.AddProcess({.pid = 101, .uid = kBob});
    node.gpu(0).SetBusy(1);
    node.gpu(0).AddProcess({.pid = 100, .memory = 10 * kGiB, .busy = 1});
    node.gpu(1).AddProcess({.pid = 101, .memory = 2 * kGiB});
    // The sample in which the load began is only partly busy.
    EXPECT_TRUE(Eventually([&] { return node.gpu(0).TrueBusySeconds() > 0.25; }));
    return node;
  }

  void SetUp() override {
    node_.gpu(3).Fail(nvml::kGpuIsLost);
    ASSERT_EQ(holder_.Gpus(), node_.gpu(2).uuid());
    waiter_.emplace(daemon_, std::vector<std::string>{"--gpus=4", "--wait"});
    ASSERT_TRUE(waiter_->Waits());
    ASSERT_TRUE(daemon_.Eventually("gputally_gpu_up", node_.gpu(3), Eq(0)));
    ASSERT_TRUE(daemon_.Observes(node_.gpu(1), 1.5));
  }

  FakeNode node_{{.gpus = 4}};
  Daemon daemon_{Populate(node_), {.settings = {{"scheduler.pools", "{third: {gpus: [2]}}"}}}};
  HeldJob holder_{daemon_, {"--pool=third", "--exclusive", "--memory=20GiB"}};
  std::optional<HeldJob> waiter_;
};

TEST_F(Status, ShowsHealthLoadMemoryOwnersAndLeases) {
  const Outcome status = daemon_.Run({"status"});
  EXPECT_EQ(status.status, 0);
  EXPECT_THAT(status.out, StartsWith("Driver 580.178.04, 1 job waiting\nGPU "));
  for (const char* row :
       {"\n0 +NVIDIA H100 80GB HBM3 +ok +100% +10 GiB / 79.6 GiB +35C +70/700W +in use +61200 ",
        " 61200 slurm_job=501: 10 GiB",
        "\n1 [^\n]* ok +0% +2 GiB / 79.6 GiB +35C +70/700W +held idle [0-9ms]+ +61201: 2 GiB,",
        " 61201: 2 GiB, here for [0-9]",
        "\n2 [^\n]*: no process, here for [^\n]*\n +exclusive lease of [^\n]*, 20 GiB, for [0-9]",
        "\n3 [^\n]* down +- +- / - +- +- +lost +-\n", "\nNo GPU is free.\n",
        "\nGPU 3: lost since [^\n]*\n  Read dmesg", "\n[0-9ms]+ +[^\n]* +default +4 GPUs +-\n",
        "\n0 +100 +61200 +10 GiB ", "\nthird +GPU 2 +0s +0 +0s\n"}) {
    EXPECT_THAT(status.out, ContainsRegex(row));
  }
  EXPECT_THAT(status.out, Not(HasSubstr("\x1b")));
}

TEST_F(Status, AsJsonHasNullForWhatIsUnknown) {
  const Json status = Json::parse(daemon_.Run({"status", "--json"}).out);
  EXPECT_EQ(status.at("driver").at("status"), "ok");
  EXPECT_EQ(status.at("waiting_jobs"), 1);
  const Json& gpus = status.at("gpus");
  ASSERT_EQ(gpus.size(), 4);
  EXPECT_EQ(gpus[0].at("uuid"), node_.gpu(0).uuid());
  EXPECT_EQ(gpus[0].at("healthy"), true);
  EXPECT_GT(gpus[0].at("recent_busy_ratio"), 0.9);
  EXPECT_EQ(gpus[0].at("held_idle_seconds"), 0);
  EXPECT_EQ(gpus[0].at("owners").at(0).at("slurm_job"), "501");
  EXPECT_EQ(gpus[0].at("owners").at(0).at("memory_bytes"), 10 * kGiB);
  EXPECT_GE(gpus[1].at("held_idle_seconds"), 1);
  EXPECT_EQ(gpus[2].at("leases").at(0).at("exclusive"), true);
  EXPECT_EQ(gpus[2].at("leases").at(0).at("memory_bytes"), 20 * kGiB);
  EXPECT_EQ(gpus[3].at("unhealthy_reasons"), Json::array({"down"}));
  for (const char* key : {"recent_busy_ratio", "memory_used_bytes", "held_idle_seconds"}) {
    EXPECT_TRUE(gpus[3].at(key).is_null()) << key;
  }
  EXPECT_THAT(status.dump(), Not(HasSubstr("pid")));
}

TEST(StatusScreen, SaysWhyThereAreNoGpus) {
  FakeNode node({.gpus = 0});
  node.RemoveLibrary();
  const Daemon daemon(node, {.settings = {{"scheduler.pools", "{dpu: {devices: 1}}"}}});
  ASSERT_EQ(daemon.Run({"mark-busy", "--pool=dpu", "0", "1.5"}).status, 0);
  EXPECT_THAT(
      daemon.Run({"status"}).out,
      ContainsRegex("^There is no NVIDIA GPU on the PCI bus.\nNo GPUs.\n.*\ndpu +0 +1.5s +0 "));
  node.AddGpu();
  EXPECT_TRUE(Eventually([&] {
    return testing::Value(daemon.Run({"status"}).out,
                          ContainsRegex("^Driver no_library: .+Install the driver"));
  }));
}

TEST(StatusScreen, HasEachProcessWithTheCommandThatTheCallerCanRead) {
  FakeNode node;
  const Process hog({.args = {"sh", "-c", "sleep 600; :", "hog\x1b[2J"}});
  node.MirrorProcess(hog.pid());
  node.gpu(0).AddProcess({.pid = hog.pid(), .memory = 30 * kGiB});
  // To the caller, this pid is another process.
  node.AddProcess({.pid = getpid(), .start_time = 1});
  node.gpu(0).AddProcess({.pid = getpid()});
  const Daemon daemon(node);
  Json processes;
  ASSERT_TRUE(Eventually([&] {
    processes = Json::parse(daemon.Run({"status", "--json", "--processes"}).out).at("processes");
    return processes.at(0).at("command") == "sh -c sleep 600; : hog\x1b[2J";
  })) << processes;
  EXPECT_EQ(processes[0].at("pid"), hog.pid());
  EXPECT_LT(processes[0].at("age_seconds"), 300);
  EXPECT_TRUE(processes.at(1).at("command").is_null());
  EXPECT_THAT(daemon.Run({"status"}).out, HasSubstr(R"(sleep 600; : hog\x1b[2J)"));
  EXPECT_THAT(HttpGet(daemon.port(), "/").body, Not(HasSubstr("sleep 600")));
}

TEST(StatusScreen, AGpuThatWasLostBeforeARestartIsStillLostAndAPauseHidesNothing) {
  FakeNode node({.gpus = 2});
  ASSERT_TRUE(Daemon(node).Observes(node.gpu(1), 0.2));
  node.gpu(1).Fail(nvml::kGpuIsLost);
  const Daemon daemon(node);
  const auto shows = [&](const char* pattern) {
    return Eventually(
        [&] { return testing::Value(daemon.Run({"status"}).out, ContainsRegex(pattern)); });
  };
  EXPECT_TRUE(shows("GPU 1: lost since"));
  ASSERT_TRUE(Eventually([&] { return daemon.Run({"check"}).status == 1; }));
  ASSERT_EQ(daemon.Run({"pause"}).status, 0);
  EXPECT_TRUE(shows("\n0 [^\n]* paused .*GPU 1: down since"));
}

TEST(StatusScreen, NamesWhoWasOnAFaultyGpuAfterARestart) {
  FakeNode node;
  node.AddProcess({.pid = 100, .uid = kAda});
  node.gpu(0).AddProcess({.pid = 100});
  {
    const Daemon daemon(node);
    ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.5));
    node.LogXid(node.gpu(0), 119);
    ASSERT_TRUE(daemon.EventuallyLogs("unfit, xid 119"));
  }
  node.EndProcess(100);
  const Daemon daemon(node);
  EXPECT_THAT(daemon.Run({"status"}).out,
              ContainsRegex("GPU 0: xid 119 since .*On it then: 61200\n"));
}

TEST(StatusScreen, HasColourOnlyOnATerminalAndNoneFromOutsideText) {
  FakeNode node;
  node.gpu(0).SetText(&Readings::name, "H100\x1b[5m\xff");
  const Daemon daemon(node);
  const auto on_terminal = [&](const std::vector<std::string>& env) {
    Command command = daemon.Client({"status"});
    command.args.insert(command.args.begin(),
                        {"python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"});
    command.env.insert(command.env.end(), env.begin(), env.end());
    std::string screen = RunCommand(command).out;
    EXPECT_THAT(screen, HasSubstr(R"(H100\x1b[5m)"));
    return screen;
  };
  EXPECT_THAT(on_terminal({"TERM=xterm", "NO_COLOR"}), HasSubstr("\x1b[32mok\x1b[0m"));
  EXPECT_THAT(on_terminal({"TERM=xterm", "NO_COLOR=1"}), Not(HasSubstr("\x1b")));
  EXPECT_THAT(on_terminal({"TERM=dumb", "NO_COLOR"}), Not(HasSubstr("\x1b")));
}

TEST(StatusScreen, WatchFollowsChanges) {
  FakeNode node;
  Daemon daemon(node);
  Process text(daemon.Client({"status", "--watch"}));
  Process json(daemon.Client({"status", "--watch", "--json"}));
  ASSERT_TRUE(Eventually([&] { return !text.out().empty() && !json.out().empty(); }));
  const HeldJob job(daemon);
  EXPECT_TRUE(Eventually([&] { return text.out().find("lease of") != std::string::npos; }));
  EXPECT_TRUE(Eventually([&] { return json.out().find("age_seconds") != std::string::npos; }));
  EXPECT_THAT(text.out(), Not(HasSubstr("\x1b")));

  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_EQ(text.Wait(), 1);
  EXPECT_EQ(json.Wait(), 1);
  const std::string lines = json.out();
  for (const std::string_view line : Split(lines, "\n")) EXPECT_TRUE(Json::accept(line)) << line;
}

// With no daemon at its socket.
Outcome Call(std::vector<std::string> args) {
  const TempDir directory;
  args.insert(args.begin(), Binary());
  return RunCommand(
      {.args = args,
       .env = {"GPUTALLY_CONFIG_FILE=/dev/null", "GPUTALLY_WEB_LISTEN_ADDRESS=127.0.0.1:0",
               "GPUTALLY_CONTROL_SOCKET=" + directory / "socket"}});
}

TEST(Commands, EachIsListedAndHasHelp) {
  const Outcome all = Call({"--help"});
  EXPECT_EQ(all.status, 0);
  for (const std::string command :
       {"serve", "metrics", "devices", "check-config", "reference", "next", "mark-busy", "run",
        "status", "pause", "resume", "clear-fault"}) {
    EXPECT_THAT(all.out, HasSubstr("\n  " + command + " "));
    const Outcome help = Call({command, "--help"});
    EXPECT_EQ(help.status, 0) << help;
    EXPECT_THAT(help.out, HasSubstr("Usage: gputally " + command));
    EXPECT_THAT(Call({command, "--bogus"}), Fails(command == "run" ? 125 : 2, "gputally: "));
  }
  EXPECT_THAT(Call({"mark-busy", "--help"}).out, HasSubstr("[OPTIONS] DEVICE DURATION"));
  EXPECT_THAT(Call({"run", "--help"}).out, HasSubstr("[OPTIONS] -- COMMAND..."));
  EXPECT_THAT(Call({"--version"}).out, ContainsRegex("^gputally [0-9]+\\.[0-9]+"));
}

TEST(Commands, AWrongCallIsStatus2AndSaysWhatIsWrong) {
  EXPECT_THAT(Call({"statsu"}), Fails(2, "statsu"));
  EXPECT_THAT(Call({"next", "status"}), Fails(2, "status"));
  EXPECT_THAT(Call({"next", "--pool"}), Fails(2, "--pool"));
  EXPECT_THAT(Call({"mark-busy", "0"}), Fails(2, "DEVICE DURATION"));
  EXPECT_THAT(Call({"mark-busy", "0", "-1s"}), Fails(2, "is negative"));
  EXPECT_THAT(Call({"mark-busy", "--", "0", "-1"}), Fails(2, "is negative"));
  EXPECT_THAT(Call({"mark-busy", "0", "nan"}), Fails(2, "is not a number"));
  EXPECT_THAT(Call({"mark-busy", "0", "25h"}), Fails(2, "over the limit of 24h"));
  EXPECT_THAT(Call({"pause", "--for", "soon"}), Fails(2, "'soon'"));
  EXPECT_THAT(Call({"clear-fault"}), Fails(2, "GPU"));
  EXPECT_THAT(Call({"reference", "gpus"}), Fails(2, "configuration"));
}

TEST(Commands, AFlagWithAnEmptyValueLeavesTheNextArgumentAlone) {
  const Outcome outcome =
      RunCommand({.args = {Binary(), "check-config", "--control.socket=", "--memory.fraction=0.5",
                           "/dev/null"}});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("socket: \"\""));
  EXPECT_THAT(outcome.out, HasSubstr("fraction: 0.5"));
  EXPECT_THAT(
      RunCommand({.args = {Binary(), "run", "--path.cuda-probe=", "--gpus=0", "--", "true"}}),
      Fails(125, "--gpus"));
}

TEST(Commands, RunFailsWithStatus125) {
  EXPECT_THAT(Call({"run"}), Fails(125, "usage: gputally run"));
  EXPECT_THAT(Call({"run", "--"}), Fails(125, "usage: gputally run"));
  EXPECT_THAT(Call({"run", "--gpu", "2", "--", "true"}), Fails(125, "unknown option --gpu"));
  EXPECT_THAT(Call({"run", "--gpus=0", "--", "true"}), Fails(125, "--gpus"));
  EXPECT_THAT(Call({"run", "--memory=20", "--", "true"}), Fails(125, "such as 20GiB"));
  EXPECT_THAT(Call({"run", "--wait=5", "--", "true"}), Fails(125, "such as 10m"));
  EXPECT_THAT(Call({"run", "--wait", "5m", "--", "true"}), Fails(125, "write --wait=5m"));
  EXPECT_THAT(Call({"run", "--", "echo"}), Fails(125, "cannot reach the daemon"));
  EXPECT_THAT(Call({"run", "--wait", "--", "echo"}), Fails(125, "cannot reach the daemon"));
}

TEST(Commands, NoDaemonIsStatus1) {
  const std::vector<std::vector<std::string>> calls = {
      {"next"},   {"mark-busy", "0", "1s"}, {"status"}, {"status", "--watch"}, {"pause"},
      {"resume"}, {"clear-fault", "0"}};
  for (const auto& call : calls) EXPECT_THAT(Call(call), Fails(1, "is `gputally serve` running?"));
}

}  // namespace
}  // namespace gputally
