// What the commands say when the record is flooded, is under load or cannot be used.

#include <list>
#include <nlohmann/json.hpp>

#include "e2e/harness/clients.h"
#include "store/sqlite.h"
#include "support/eventually.h"

namespace gputally {
namespace {

using testing::AllOf;
using testing::Eq;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr char kInDoubt[] = "gputally_health_record_in_doubt";

// Runs SQL on the node's store, which a daemon makes first.
void WriteStore(const FakeNode& node, const std::string& sql) {
  ASSERT_EQ(Daemon(node).Stop(), 0);
  sqlite::Connection(node.state_directory() + "/gputally.db", "mode=rw").Execute(sql);
}

// SQL for so many Xids 13 on GPU 0, a second apart and until an hour ago. `text` may use `i`.
std::string Flood(FakeNode& node, int count, const std::string& text) {
  return "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < " +
         std::to_string(count) +
         ") INSERT INTO events SELECT NULL, (strftime('%s') - 3600 - i) * 1000000, 'xid', 0, '" +
         node.gpu(0).uuid() + "', '', '', 13, " + text + " FROM n;";
}

testing::Matcher<const Outcome&> Says(int status, const testing::Matcher<std::string>& out) {
  return AllOf(testing::Field(&Outcome::status, status), testing::Field(&Outcome::out, out));
}

TEST(EventLoad, FortyListsAtOnceAreWholeOrRefusedAndCheckIsAnswered) {
  FakeNode node;
  // They fold into 500 lines, which keeps the test short in an unoptimized build.
  WriteStore(node, Flood(node, 10'000, "'Xid 13, kind ' || (i % 500)"));
  const Daemon daemon(node);
  std::list<Line> lines;
  for (int i = 0; i < 40; ++i) lines.emplace_back(daemon.socket()).Send("events\n");
  int whole = 0;
  for (Line& line : lines) {
    EXPECT_THAT(Line(daemon.socket()).Ask("check"), StartsWith("ok fit"));
    const std::string reply = line.Read();
    if (reply.starts_with("error ") || reply == "closed") continue;
    ASSERT_THAT(reply, StartsWith("ok stored "));
    int events = 0;
    for (const auto& event : nlohmann::json::parse(reply.substr(reply.find('['))))
      events += event.at("count").get<int>();
    EXPECT_EQ(events, 10'000);
    ++whole;
  }
  EXPECT_GT(whole, 0);
}

TEST(EventFlood, ThreeHoursOfXid13HideXid48Nowhere) {
  FakeNode node;
  const std::string uuid = node.gpu(0).uuid();
  WriteStore(node, Flood(node, 10'800, "'Xid 13'") +
                       "INSERT INTO events VALUES (NULL, (strftime('%s') - 15000) * 1000000, "
                       "'xid', 0, '" +
                       uuid +
                       "', '', '', 48, 'Xid 48');"
                       "INSERT INTO devices VALUES (99, '" +
                       uuid +
                       "', 0, '', NULL, '');"
                       "INSERT INTO jobs VALUES (1, (strftime('%s') - 16000) * 1000000, "
                       "strftime('%s') * 1000000, 0, 'ada', '', '501', '', '', '', '', '', 0);"
                       "INSERT INTO job_devices VALUES (1, 99, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1, "
                       "NULL, NULL, 0, 0, 0, 0)");
  const Daemon daemon(node);
  const std::string folded = "Xid 13 (at least 10800 times in ";
  const std::string events = daemon.Run({"events"}).out;
  EXPECT_THAT(events, AllOf(HasSubstr("Xid 48\n"), HasSubstr(folded)));
  EXPECT_EQ(std::ranges::count(events, '\n'), 2);
  EXPECT_EQ(daemon.Run({"events", "--state.directory", node.state_directory()}).out, events);
  EXPECT_EQ(Line(daemon.socket()).Ask("events no-xids"), "ok stored []");

  EXPECT_THAT(daemon.Run({"job", "501"}).out, HasSubstr("GPU 0 had Xid 48 at"));
  EXPECT_EQ(nlohmann::json::parse(daemon.Run({"job", "501", "--json"}).out).at("events").size(), 2);
  std::string page;
  EXPECT_TRUE(Eventually(
      [&] { return (page = HttpGet(daemon.port(), "/").body).find(folded) != std::string::npos; }));
  EXPECT_THAT(page, HasSubstr("Xid 48</li>"));
}

// The first daemon has the store locked.
class UnreadableRecord : public testing::Test {
 protected:
  FakeNode node;
  Daemon first{node};
  DaemonOptions options{.settings = {{"control.socket", node.files() / "run/second.sock"}}};
  Daemon second{node, options};
};

TEST_F(UnreadableRecord, NoCommandCallsTheNodeHealthyOrUneventful) {
  ASSERT_TRUE(second.Eventually("gputally_source_up", {{"source", "state"}}, Eq(0)));
  EXPECT_THAT(second.Run({"check"}), Says(2, StartsWith("cannot tell")));
  EXPECT_THAT(second.Run({"status"}).out, AllOf(HasSubstr("The verdict is in doubt"),
                                                HasSubstr("locked"), Not(HasSubstr(" ok "))));
  EXPECT_THAT(second.Run({"status", "--json"}).out, HasSubstr("record_doubt"));
  EXPECT_THAT(second.Run({"events"}), Fails(1, "the stored events cannot be read"));
  const Outcome once = RunCommand(GputallyOn(node, {"metrics"}, options));
  EXPECT_THAT(once.err, HasSubstr("locked"));
  EXPECT_EQ(Scrape(once.out).Value(kInDoubt, {{"reason", "unreadable"}}), 1);
  EXPECT_THAT(first.Run({"status", "--json"}).out, Not(HasSubstr("record_doubt")));
}

TEST_F(UnreadableRecord, NeitherDrainNorClearFaultClaimsSuccess) {
  ASSERT_TRUE(second.Eventually("gputally_source_up", {{"source", "state"}}, Eq(0)));
  EXPECT_THAT(second.Run({"drain", "0", "--reason=fan"}),
              Says(1, HasSubstr("a restart would forget it")));
  EXPECT_THAT(second.Run({"clear-fault", "all"}),
              Says(1, AllOf(HasSubstr("cleared drained"), HasSubstr("are not cleared"))));
  EXPECT_THAT(Line(second.socket()).Ask("clear-fault 0"), StartsWith("error incomplete: "));
}

TEST(LostRecord, IsInDoubtUntilClearFaultAll) {
  const FakeNode node;
  WriteStore(node, "INSERT INTO health_loss VALUES ('a bad page')");
  const Outcome once = RunCommand(GputallyOn(node, {"metrics"}));
  EXPECT_THAT(once.err, HasSubstr("a bad page"));
  EXPECT_EQ(Scrape(once.out).Value(kInDoubt, {{"reason", "lost"}}), 1);
  const Daemon daemon(node);
  EXPECT_THAT(daemon.Run({"status"}).out, AllOf(HasSubstr("a bad page"), Not(HasSubstr(" ok "))));
  EXPECT_THAT(daemon.Run({"clear-fault", "0"}),
              Says(0, HasSubstr("Only `gputally clear-fault all`")));
  EXPECT_THAT(daemon.Run({"check"}), Says(2, HasSubstr("a bad page")));
  EXPECT_THAT(daemon.Run({"clear-fault", "all"}), Says(0, HasSubstr("no longer holds up")));
  EXPECT_THAT(daemon.Run({"status"}).out, HasSubstr(" ok "));
}

TEST(NoDaemon, AStoreThatCannotBeReadLeavesTheVerdictInDoubt) {
  const FakeNode node;
  WriteStore(node, "PRAGMA user_version = 999");
  EXPECT_THAT(RunCommand({.args = {Binary(), "check", "--config.file=/dev/null",
                                   "--control.socket=" + node.files() / "none"}}),
              Says(2, StartsWith("cannot tell: no daemon")));
  const Outcome once = RunCommand(GputallyOn(node, {"metrics"}));
  EXPECT_THAT(once.err, HasSubstr("a newer gputally wrote it"));
  EXPECT_EQ(Scrape(once.out).Value(kInDoubt, {{"reason", "unreadable"}}), 1);
}

TEST(ClearFault, ExitsWithOneAndGivesTheRemedyOfStatusIfAFaultStays) {
  FakeNode node;
  node.gpu(0).Set(&Readings::remap_failed, 1);
  const Daemon daemon(node);
  ASSERT_TRUE(Eventually([&] { return daemon.Run({"check"}).status == 1; }));
  const auto status = nlohmann::json::parse(daemon.Run({"status", "--json"}).out);
  const std::string remedy = status.at("gpus").at(0).at("troubles").at(0).at("remedy");
  EXPECT_THAT(daemon.Run({"status"}).out, HasSubstr(remedy));
  for (const char* gpu : {"0", "all"}) {
    EXPECT_THAT(daemon.Run({"clear-fault", gpu}),
                Says(1, AllOf(HasSubstr("remap_failed is still active"), HasSubstr(remedy))));
  }
  ASSERT_EQ(daemon.Run({"pause"}).status, 0);
  EXPECT_THAT(daemon.Run({"clear-fault", "0"}), Says(1, HasSubstr("remap_failed is still active")));
}

TEST(ClearFault, FindsNothingWrongWithAHealthyGpuInAPause) {
  const FakeNode node;
  const Daemon daemon(node);
  ASSERT_EQ(daemon.Run({"pause"}).status, 0);
  EXPECT_THAT(daemon.Run({"clear-fault", "0"}), Prints("GPU 0: it has no fault"));
  EXPECT_THAT(daemon.Run({"clear-fault", "all"}), Prints("no GPU has a fault"));
}

TEST(ClearFault, AllIsRecordedEvenWithNoGpu) {
  const FakeNode node({.gpus = 0});
  const Daemon daemon(node);
  EXPECT_THAT(daemon.Run({"clear-fault", "all"}), Prints("no GPU has a fault"));
  EXPECT_THAT(daemon.Run({"events", "--json"}).out, HasSubstr(R"("kind": "cleared")"));
}

TEST(Drain, SaysThatItWillNotLastIfTheStoreIsOff) {
  const FakeNode node;
  const Daemon daemon(node,
                      {.settings = {{"state.directory", ""}}, .config = "state: {directory: ''}"});
  EXPECT_THAT(daemon.Run({"events"}).out, "No events since the daemon started.\n");
  EXPECT_THAT(daemon.Run({"drain", "0", "--reason=fan"}),
              Says(0, HasSubstr("A restart will forget")));
  EXPECT_THAT(daemon.Run({"events"}).out, HasSubstr("fan"));
}

}  // namespace
}  // namespace gputally
