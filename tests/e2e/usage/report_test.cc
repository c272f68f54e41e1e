#include <fmt/core.h>

#include "e2e/usage/support.h"
#include "store/gap_table.h"
#include "store/sqlite.h"

namespace gputally::usage_test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kBerlin[] = "TZ=CET-1CEST,M3.5.0,M10.5.0/3";

WallTime Utc(int month, int day) {
  return std::chrono::sys_days(std::chrono::year(2026) / month / day);
}

// Writes past usage into a node's store.
class History {
 public:
  explicit History(const FakeNode& node) : database_(Made(node), "mode=rw") {
    database_.Execute(
        "DELETE FROM gpu_time; DELETE FROM devices; INSERT INTO devices VALUES "
        "(1, 'GPU-0', 0, '', NULL, ''), (2, 'GPU-1', 1, '', 2, '1g.10gb')");
  }

  // Without a break, half busy, at 1 kW.
  void Hold(const std::string& user, WallTime from, WallTime to, int device = 1) {
    database_.Execute("BEGIN");
    database_.Prepare("INSERT INTO jobs VALUES (?, ?, ?, 0, ?, '', '', '', '', '', '', '', 0)")
        .With(++jobs_, from, to, user)
        .Step();
    for (WallTime time = from; time < to; time += 15min) {
      const int64_t quarter = time.time_since_epoch() / 15min;
      database_.Prepare("INSERT INTO usage VALUES (?, ?, ?, 900, 450, 900000)")
          .With(quarter, jobs_, device)
          .Step();
      database_.Prepare("REPLACE INTO gpu_time VALUES (?, ?, 900, 0)").With(quarter, device).Step();
    }
    database_.Execute("COMMIT");
  }

  void Lose(WallTime from, WallTime to, int gpus) {
    AddGap(database_, {Gap::Kind::kLost, from, to, gpus});
  }

 private:
  static std::string Made(const FakeNode& node) {
    const Daemon daemon(node);
    return node.state_directory() + "/gputally.db";
  }

  sqlite::Connection database_;
  int jobs_ = 0;
};

Outcome Report(const FakeNode& node, std::vector<std::string> args) {
  args.insert(args.begin(), "report");
  Command command = ClientOn(node, std::move(args));
  command.env.emplace_back(kBerlin);
  return RunCommand(command);
}

TEST(Report, DaysFollowTheCallersDaylightSavingWithOrWithoutADaemon) {
  const FakeNode node;
  History history(node);
  history.Hold("ada", Utc(3, 28), Utc(3, 31));
  history.Hold("ada", Utc(10, 24), Utc(10, 27));
  const auto check = [&] {
    EXPECT_THAT(
        Report(node, {"--since=2026-03-29", "--until=2026-10-26", "--by=day", "--format=csv"}).out,
        fmt::format("day,held_hours,busy_hours,idle_hours,energy_kwh,jobs,since,until\n"
                    "2026-03-29,23.000000,11.500000,11.500000,23.000000,1,{0}\n"
                    "2026-03-30,24.000000,12.000000,12.000000,24.000000,1,{0}\n"
                    "2026-03-31,2.000000,1.000000,1.000000,2.000000,1,{0}\n"
                    "2026-10-24,22.000000,11.000000,11.000000,22.000000,1,{0}\n"
                    "2026-10-25,25.000000,12.500000,12.500000,25.000000,1,{0}\n",
                    "2026-03-29T00:00:00+01:00,2026-10-26T00:00:00+01:00"));
  };
  check();
  const Daemon daemon(node, {.settings = {{"state.retain", "3650d"}}, .env = {"TZ=JST-9"}});
  check();
}

TEST(Report, TheTableKeepsMigApartAndSaysWhatWentUnobserved) {
  const FakeNode node;
  History history(node);
  history.Hold("ada", Utc(3, 2), Utc(3, 2) + 6h);
  history.Hold("ada", Utc(3, 2), Utc(3, 2) + 6h, /*device=*/2);
  EXPECT_EQ(Report(node, {"--since", "2026-03-02", "--until", "2026-03-03"}).out,
            "From 2026-03-02T00:00:00+01:00 until 2026-03-03T00:00:00+01:00\n\n"
            "USER               MIG_PROFILE  HELD h  BUSY h  IDLE h   kWh  JOBS\n"
            "ada                -              6.00    3.00    3.00  6.00     1\n"
            "ada                1g.10gb        6.00       -       -     -     1\n"
            "total without MIG                 6.00    3.00    3.00  6.00      \n\n"
            "The record begins at 2026-03-02 01:00:00.\n"
            "17h of the period (70.8%) went unobserved.\n");
}

TEST(Report, PeriodsThatMeetAtFivePastTheHourCountNothingTwice) {
  const FakeNode node;
  History(node).Hold("ada", Utc(3, 2), Utc(3, 2) + 6h);
  const auto between = [&](const std::string& since, const std::string& until) {
    return Report(node, {"--since=2026-03-02 " + since, "--until=2026-03-02 " + until}).out;
  };
  const auto an_hour = ContainsRegex("\nada +1\\.00 ");
  EXPECT_THAT(between("02:05", "03:05"), AllOf(an_hour, HasSubstr("until 2026-03-02T03:00:00")));
  EXPECT_THAT(between("03:05", "04:05"), AllOf(an_hour, HasSubstr("From 2026-03-02T03:00:00")));
  EXPECT_THAT(between("04:05", "04:10"), HasSubstr("the same quarter of an hour"));
}

TEST(Report, AGapIsToldInEveryFormatOnTheSocketAndOnThePage) {
  const FakeNode node;
  const WallTime now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  History(node).Lose(now - 2h, now - 1h, /*gpus=*/3);
  const auto told = HasSubstr("Up to 3.00 GPU-hours may be missing");
  const auto check = [&] {
    EXPECT_THAT(Report(node, {}).out, told);
    for (const char* format : {"--format=csv", "--format=json"}) {
      const Outcome outcome = Report(node, {format});
      EXPECT_EQ(outcome.status, 0);
      EXPECT_THAT(outcome.err, told);
      EXPECT_THAT(outcome.out, Not(told));
    }
  };
  check();
  const Daemon daemon(node);
  check();
  EXPECT_THAT(Line(daemon.socket()).Ask("report by=user"),
              HasSubstr(R"("missing_seconds":10800,"gaps":[{"kind":"lost",)"));
  EXPECT_TRUE(Eventually([&] { return testing::Value(HttpGet(daemon.port(), "/").body, told); }));
}

TEST(Report, ANameStaysText) {
  const FakeNode node;
  History history(node);
  for (const char* user : {"=1+1", " @cmd", "-2", "a,\"b\"", "x\n=y\x1b[2J\xff"}) {
    history.Hold(user, Utc(3, 2), Utc(3, 2) + 1h);
  }
  const auto as = [&](const char* format) {
    return Report(node, {"--since=2026-03-01", "--format", format}).out;
  };
  EXPECT_THAT(as("csv"), AllOf(HasSubstr("\n'=1+1,"), HasSubstr("\n' @cmd,"), HasSubstr("\n'-2,"),
                               HasSubstr("\n\"a,\"\"b\"\"\","), Not(ContainsRegex("\n=|\x1b"))));
  EXPECT_THAT(as("table"), AllOf(HasSubstr("x\\x0a=y"), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(Json::parse(as("JSON")).at(2).at("user"), "=1+1");
}

TEST(Report, BadArgumentsAreNamed) {
  const FakeNode node;
  EXPECT_THAT(Report(node, {"--by", "user,team"}),
              Fails(2, "unknown key 'team'; the keys are user"));
  EXPECT_THAT(Report(node, {"--by", "day,day"}), Fails(2, "'day' is given twice"));
  EXPECT_THAT(Report(node, {"--since", "03/04/2026"}),
              Fails(2, "--since \"03/04/2026\" is ambiguous"));
  EXPECT_THAT(Report(node, {"--until", "2026-02-30"}), Fails(2, "not a date that exists"));
  EXPECT_THAT(Report(node, {"--since=2026-03-02", "--until=2026-03-02"}), Fails(2, "is empty"));
  EXPECT_THAT(Report(node, {"--format", "xml"}), Fails(2, "xml"));
  EXPECT_THAT(Report(node, {}), Fails(1, "cannot reach the daemon"));

  const Daemon daemon(node);
  Line line(daemon.socket());
  for (const char* request : {"report since=x", "report by=team", "report zone=1", "job 5",
                              "report until=99999999999999999"}) {
    EXPECT_THAT(line.Ask(request), testing::StartsWith("error ")) << request;
  }
}

TEST(Report, AnyUserMayAskTheDaemon) {
  REQUIRE_ROOT();
  const FakeNode node;
  const Daemon daemon(node, WithJobMap(node));
  node.files().Write("jobs/0", "501 user=ada\n");
  ASSERT_TRUE(daemon.Eventually(kUsageHeld, {{"user", "ada"}}, testing::Gt(0)));
  std::filesystem::permissions(node.state_directory(), std::filesystem::perms::owner_all);
  EXPECT_THAT(RunCommand(As(kBob, ClientOn(node, {"report"}))).out, HasSubstr("\nada "));
}

TEST(NamedStore, IsReadWhateverDaemonRuns) {
  const FakeNode other;
  History(other).Hold("zoe", Utc(3, 2), Utc(3, 2) + 1h);
  sqlite::Connection(other.state_directory() + "/gputally.db", "mode=rw")
      .Execute(
          "UPDATE jobs SET slurm_job = '77';"
          "INSERT INTO events VALUES (NULL, 1, 'xid', 0, '', '', '', 13, 'of the other node')");
  const FakeNode node;
  const Daemon daemon(node);
  const auto run = [&](std::vector<std::string> args) {
    args.push_back("--state.directory=" + other.state_directory());
    return RunCommand(ClientOn(node, std::move(args))).out;
  };
  EXPECT_THAT(run({"report", "--since=2026-03-01"}), HasSubstr("\nzoe "));
  EXPECT_THAT(run({"job", "77"}), HasSubstr("zoe slurm_job=77"));
  EXPECT_THAT(run({"events"}), HasSubstr("of the other node"));
  // The variable, like the configuration file, only says where to look if no daemon runs.
  Command by_variable = ClientOn(node, {"events"});
  by_variable.env = {"GPUTALLY_STATE_DIRECTORY=" + other.state_directory()};
  EXPECT_THAT(RunCommand(by_variable), Prints("No events."));
}

TEST(NamedStore, IsRefusedIfThereIsNone) {
  const FakeNode node;
  const Daemon daemon(node);
  // The user's own store must not stand in for it.
  const TempDir home;
  std::filesystem::create_directory_symlink(node.state_directory(), home / "gputally");
  const std::string file = node.files().Write("file", "");
  for (const std::string& path : {node.files() / "none", node.files() / "run", file}) {
    for (const char* name : {"report", "job", "events"}) {
      Command command = ClientOn(node, {name, "--state.directory=" + path});
      command.env.push_back("XDG_STATE_HOME=" + home / "");
      EXPECT_THAT(RunCommand(command), Fails(1, "there is no store in " + path)) << name;
    }
  }
}

TEST(Report, SaysWhyNothingIsRecorded) {
  const FakeNode node;
  const Daemon daemon(node,
                      {.settings = {{"state.directory", ""}}, .config = "state: {directory: ''}"});
  EXPECT_THAT(Report(node, {}), Fails(1, "state.directory is empty"));
}

TEST(Report, ALabelThatIsLeftOutIsNotStored) {
  const FakeNode node;
  Daemon daemon(node, WithJobMap(node, {.settings = {{"owners.labels", "account"}}}));
  node.files().Write("jobs/0", "501 user=adalovelace account=physics\n");
  ASSERT_TRUE(daemon.Eventually(kUsageHeld, {{"account", "physics"}}, testing::Gt(0)));
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_EQ(RunCommand({.args = {"grep", "-rq", "physics", node.state_directory()}}).status, 0);
  EXPECT_EQ(RunCommand({.args = {"grep", "-rq", "adalovelace", node.state_directory()}}).status, 1);
}

}  // namespace
}  // namespace gputally::usage_test
