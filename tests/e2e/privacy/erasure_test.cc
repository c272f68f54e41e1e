// gputally forget-user, and names that outlive state.retain.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <optional>

#include "e2e/harness/clients.h"
#include "store/sqlite.h"
#include "support.h"
#include "support/eventually.h"
#include "support/http_client.h"
#include "support/require.h"

namespace gputally::privacy_test {
namespace {

using testing::AllOf;
using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The user `zqada` has had GPU 0, which still has the fault that it got then. `bob` has GPU 1.
class Erasure : public testing::Test {
 protected:
  void SetUp() override {
    site.node.files().Write("jobs/0", "501 user=zqada account=physics\n");
    site.node.files().Write("jobs/1", "502 user=bob account=chem\n");
    daemon.emplace(site.node, site.options);
    ASSERT_TRUE(daemon->Eventually(kUsageHeld, {{"user", "zqada"}}, Gt(0.5)));
    site.node.LogXid(site.node.gpu(0), 48);
    ASSERT_TRUE(daemon->EventuallyLogs("on it: zqada"));
  }

  void EndJob() {
    site.node.files().Write("jobs/0", "");
    ASSERT_TRUE(daemon->EventuallyAbsent("gputally_owner_allocated", {{"user", "zqada"}}));
    // A job counts as there until its last interval is billed.
    ASSERT_TRUE(Eventually(
        [&] { return Line(daemon->socket()).Ask("forget-user show zqada").starts_with("ok"); }));
  }

  double HeldBy(const std::string& account) const {
    for (const auto& row :
         nlohmann::json::parse(site.Run({"report", "--by", "account", "--format", "json"}).out)) {
      if (row["account"] == account) return row["held_seconds"];
    }
    return 0;
  }

  std::string AllAnswers() const {
    std::string all = site.Run({"job", "501"}).out;
    for (const char* command : {"status", "report", "events"}) all += site.Run({command}).out;
    for (const char* path : {"/metrics", "/", "/usage-week-by-user.csv"})
      all += HttpGet(daemon->port(), path).body;
    return all;
  }

  std::string database() const { return site.node.state_directory() + "/gputally.db"; }

  Site site;
  std::optional<Daemon> daemon;
};

TEST_F(Erasure, TheNameLeavesEveryFileAndAnswerAndDoesNotReturnAfterACrash) {
  EXPECT_THAT(site.Run({"forget-user", "zqada", "--yes"}), Fails(1, "'zqada' holds a GPU"));
  ASSERT_NO_FATAL_FAILURE(EndJob());
  const double held = HeldBy("physics");
  ASSERT_GT(held, 0.5);
  ASSERT_THAT(AllAnswers(), HasSubstr("zqada"));
  ASSERT_THAT(site.FilesWith("zqada"),
              testing::IsSupersetOf({"counters.json.gz", "gputally.db-wal"}));

  const Outcome outcome = site.Run({"forget-user", "zqada", "--yes"});
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("in 1 job(s)"), HasSubstr("in 2 event(s)"),
                                 HasSubstr("the journal"), HasSubstr(R"(user="zqada"})")));
  EXPECT_THAT(site.FilesWith("zqada"), IsEmpty());
  EXPECT_THAT(AllAnswers(), AllOf(Not(HasSubstr("zqada")), HasSubstr("bob"), HasSubstr("physics")));
  ASSERT_TRUE(daemon->Grows(kUsageHeld, {{"user", "bob"}}, 0.5));

  daemon->Stop(SIGKILL);
  daemon.emplace(site.node, site.options);
  ASSERT_TRUE(daemon->Grows(kUsageHeld, {{"user", "bob"}}, 0.5));
  EXPECT_THAT(AllAnswers(), Not(HasSubstr("zqada")));
  EXPECT_THAT(site.FilesWith("zqada"), IsEmpty());
  EXPECT_EQ(HeldBy("physics"), held);
  EXPECT_THAT(site.Run({"check"}).out, HasSubstr("xid 48"));
  EXPECT_TRUE(
      daemon->Page().Has("gputally_record_start_timestamp_seconds", {{"cause", "new_store"}}));
}

TEST_F(Erasure, ItAsksFirstAndOnlyAnOperatorMay) {
  REQUIRE_ROOT();
  ASSERT_NO_FATAL_FAILURE(EndJob());
  EXPECT_THAT(RunCommand(As(kBob, site.Call({"forget-user", "zqada", "--yes"}))),
              Fails(1, "permission denied"));
  Command command = site.Call({"forget-user", "zqada"});
  for (const char* answer : {"", "n\n", "maybe\n"}) {
    command.input = answer;
    const Outcome outcome = RunCommand(command);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("This blanks the user 'zqada'"), HasSubstr("[y/N]")));
  }
  EXPECT_THAT(site.Run({"report"}).out, HasSubstr("zqada"));
  command.input = "Yes\r\n";
  EXPECT_EQ(RunCommand(command).status, 0);
  EXPECT_THAT(site.Run({"report"}).out, Not(HasSubstr("zqada")));
  EXPECT_THAT(site.Run({"forget-user", "unknown", "--yes"}), Fails(1, "stands for no person"));
}

TEST_F(Erasure, ItListsWhereTheNameRemains) {
  ASSERT_NO_FATAL_FAILURE(EndJob());
  site.node.files().Write("jobs/0", "503 user=carol account=zqada-lab\n");
  ASSERT_TRUE(daemon->Eventually(kUsageHeld, {{"user", "carol"}}, Gt(0)));
  ASSERT_EQ(site.Run({"drain", "1", "--reason", "ask ZQAda"}).status, 0);
  site.node.files().Write("var/gputally.db.damaged-1", "");
  EXPECT_THAT(site.Run({"forget-user", "zqada", "--yes"}).out,
              AllOf(HasSubstr("account=zqada-lab"), HasSubstr("ask ZQAda"),
                    HasSubstr("gputally.db.damaged-1")));
}

TEST_F(Erasure, AReaderThatHoldsTheLogMakesItFailAndASecondRunFinishes) {
  ASSERT_NO_FATAL_FAILURE(EndJob());
  {
    sqlite::Connection reader(database(), "mode=ro");
    reader.Execute("BEGIN; SELECT count(*) FROM jobs");
    const Outcome outcome = site.Run({"forget-user", "zqada", "--yes"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("may still be in the store"));
    // Two that come at once can share a write.
    Line first(daemon->socket());
    Line second(daemon->socket());
    for (const Line* line : {&first, &second}) line->Send("forget-user erase zqada\n");
    for (Line* line : {&first, &second}) EXPECT_THAT(line->Read(), testing::StartsWith("error "));
  }
  EXPECT_EQ(site.Run({"forget-user", "zqada", "--yes"}).status, 0);
  EXPECT_THAT(site.FilesWith("zqada"), IsEmpty());
}

TEST_F(Erasure, ANameGoesOnceStateRetainHasPassedSinceItsLastUse) {
  ASSERT_NO_FATAL_FAILURE(EndJob());
  ASSERT_EQ(daemon->Stop(), 0);
  constexpr int64_t kDays = 5;
  {
    sqlite::Connection aged(database(), "mode=rw");
    aged.Execute(fmt::format(R"(
PRAGMA secure_delete = OFF;
UPDATE usage SET quarter = quarter - {0} * 96 WHERE job_id IN (SELECT id FROM jobs WHERE user = 'zqada');
UPDATE jobs SET start_unix_us = start_unix_us - {1}, end_unix_us = end_unix_us - {1} WHERE user = 'zqada';
UPDATE usage_totals SET last_charged_unix_us = last_charged_unix_us - {1} WHERE user = 'zqada';
UPDATE month_totals SET last_charged_unix_us = last_charged_unix_us - {1} WHERE user = 'zqada';
UPDATE events SET time_unix_us = time_unix_us - {1};
UPDATE faults SET since_unix_us = since_unix_us - {1};)",
                             kDays, kDays * 86'400'000'000));
    aged.CheckpointOnClose();
  }
  const std::string old_copy = database() + ".replaced-1";
  std::filesystem::copy_file(database(), old_copy);
  std::filesystem::last_write_time(
      old_copy, std::filesystem::last_write_time(old_copy) - std::chrono::days(kDays));
  const std::string new_copy = site.node.files().Write("var/gputally.db.damaged-1", "");

  site.node.files().Write("var/gputally.db-new", "what a killed restore left of zqada");
  site.Configure({{"state.retain", "3d"}, {"owners.retain", "0"}});
  daemon.emplace(site.node, site.options);
  EXPECT_TRUE(Eventually([&] { return site.FilesWith("zqada").empty(); }))
      << testing::PrintToString(site.FilesWith("zqada"));
  EXPECT_TRUE(Eventually([&] { return AllAnswers().find("zqada") == std::string::npos; }));
  EXPECT_TRUE(daemon->Page().Has(kUsageHeld, {{"user", "bob"}}));
  EXPECT_TRUE(std::filesystem::exists(new_copy));
  EXPECT_THAT(site.Run({"check"}).out, HasSubstr("unfit: GPU 0: xid 48"));
}

}  // namespace
}  // namespace gputally::privacy_test
