#include "e2e/usage/support.h"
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
        "day,held_hours,busy_hours,idle_hours,energy_kwh,jobs\n"
        "2026-03-29,23.000000,11.500000,11.500000,23.000000,1\n"
        "2026-03-30,24.000000,12.000000,12.000000,24.000000,1\n"
        "2026-03-31,2.000000,1.000000,1.000000,2.000000,1\n"
        "2026-10-24,22.000000,11.000000,11.000000,22.000000,1\n"
        "2026-10-25,25.000000,12.500000,12.500000,25.000000,1\n");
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
            "18h of the period (75.0%) went unobserved.\n");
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
