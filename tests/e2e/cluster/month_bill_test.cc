// A month's bill from a real Prometheus with the shipped rules, held against what was planted and
// against the nodes' own reports.

#include <chrono>
#include <regex>

#include "base/file.h"
#include "e2e/cluster/support.h"
#include "model/accounting/calendar.h"
#include "store/schema.h"
#include "store/sqlite.h"
#include "support/prometheus.h"

namespace gputally::cluster_test {
namespace {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::months;
using std::chrono::sys_days;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr double kHour = 3600;

class MonthBill : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_PROMETHEUS(); }

  Member& AddMember() {
    Member& member = members.emplace_back(members.size() + 1);
    member.options.settings["billing.time_zone"] = zone_;
    return member;
  }

  // Gives the node a store of 0.2.0, in which a job held a GPU for some hours of last month.
  // `labels` are its user, account, slurm_job, namespace and pod, as SQL.
  void Plant(Member& member, const std::string& labels, int held_hours) const {
    std::filesystem::create_directory(member.node.state_directory());
    sqlite::Connection database(member.node.state_directory() + "/gputally.db", "mode=rwc");
    Migrate(database, kFirstSchemaVersion);
    const int64_t quarter = (sys_days((month_ - months(1)) / 10).time_since_epoch() / hours(1) +
                             24 * database.Number("SELECT count(*) FROM jobs")) *
                            4;
    database.Execute(fmt::format(R"(
INSERT OR IGNORE INTO devices VALUES ({4}, '{0}', 0, 'NVIDIA H100 80GB HBM3', NULL, '');
INSERT INTO jobs (user, account, slurm_job, namespace, pod, start_unix_us, end_unix_us, running,
                  array_task, container, unit)
  VALUES ({1}, {2} * 900000000, ({2} + {3}) * 900000000, 0, '', '', '');
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {3})
  INSERT INTO usage SELECT {2} + i, (SELECT max(id) FROM jobs), {4}, 900, 450, 360000 FROM n;
INSERT OR IGNORE INTO gpu_time SELECT quarter, device_id, 900, 1000 FROM usage;)",
                                 member.node.gpu(0).uuid(), labels, quarter, 4 * held_hours,
                                 member.machine));
  }

  // The store of 0.2.0 was in use until the upgrade. After a long silence, dates would be in doubt.
  Daemon& Upgrade(Member& member) const {
    if (std::filesystem::exists(member.node.state_directory() + "/gputally.db")) {
      sqlite::Connection(member.node.state_directory() + "/gputally.db", "mode=rw")
          .Execute(fmt::format("INSERT INTO gpu_time VALUES ({}, {}, 0, 0)",
                               now_.time_since_epoch() / std::chrono::minutes(15), member.machine));
    }
    return member.Start();
  }

  // Prometheus is to have scraped the node that long ago, under that name.
  void Remember(const Member& member, const std::string& instance, hours ago) {
    const int64_t then = (now_ - ago).time_since_epoch() / std::chrono::seconds(1);
    EXPECT_TRUE(member.daemon->Eventually(
        [](const Scrape& page) { return page.Has("gputally_month_start_timestamp_seconds"); }));
    const Scrape page = member.daemon->Page();
    for (const ScrapedSeries& series : page.series()) {
      if (!series.name.starts_with("gputally_month_") &&
          !series.name.starts_with("gputally_record_") && series.name != "gputally_driver_gpus") {
        continue;
      }
      std::string labels = fmt::format(R"(instance="{}",job="gputally")", instance);
      for (const auto& [name, value] : series.labels) {
        if (!value.empty()) labels += fmt::format(R"(,{}="{}")", name, value);
      }
      const bool is_clock = series.name == "gputally_month_state_timestamp_seconds";
      past_ += fmt::format("{}{{{}}} {} {}\n", series.name, labels,
                           is_clock ? static_cast<double>(then) : series.value, then);
    }
  }

  // The rules are to have kept that much of last month, from a node of which nothing else is left.
  void RememberByRule(const std::string& account, double seconds) {
    const Month last = month_ - months(1);
    past_ += fmt::format(
        R"(month:gputally_held_seconds:max{{month="{}",record="00ff",line="1",account="{}"}} {} {})"
        "\n",
        MonthName(last), account, seconds,
        (now_ - hours(50)).time_since_epoch() / std::chrono::seconds(1));
  }

  // With `rules_are_old`, they have run since long before last month.
  void StartPrometheus(bool rules_are_old = true) {
    if (rules_are_old) {
      past_ += fmt::format("gputally:month_rules_since_timestamp_seconds 1 {}\n",
                           (now_ - hours(4)).time_since_epoch() / std::chrono::seconds(1));
    }
    const std::string rules =
        ReadFile(GPUTALLY_SOURCE_DIR "/packaging/prometheus/recording.yml").value();
    Prometheus::Options options{.interval = "2s",
                                .rule_files = {login.files().Write(
                                    "rules.yml", Replaced(rules, "interval: 1h", "interval: 2s"))},
                                .past = past_};
    for (const Member& member : members) {
      if (member.daemon) options.ports.push_back(member.daemon->port());
    }
    prometheus.emplace(options);
    login.Configure(fmt::format("cluster.prometheus: http://127.0.0.1:{}\nbilling.time_zone: {}",
                                prometheus->port(), zone_));
    ASSERT_TRUE(Eventually([&] {
      return prometheus->Value("count(gputally_build_info)") == options.ports.size() &&
             prometheus->Value("count(month:gputally_exported:group)") &&
             prometheus->Value("gputally:month_rules_since_timestamp_seconds");
    })) << prometheus->Targets();
  }

  Outcome Report(const std::string& month, const std::string& key,
                 const std::string& more = "--cluster") const {
    return login.Run({"report", "--month=" + month, "--by=" + key, "--format=json", more});
  }
  Outcome FromNodes(const std::string& month, const std::string& key) const {
    return Report(month, key, "--nodes=" + HostList(members));
  }

  // Waits for the next scrape, if need be.
  void ExpectBill(const std::string& month, const std::string& key, const Bill& expected) const {
    Outcome outcome;
    EXPECT_TRUE(Eventually([&] {
      outcome = Report(month, key);
      return !outcome.out.empty() && IsBill(expected).Matches(BillIn(outcome, key));
    })) << outcome
        << "\nis not " << testing::PrintToString(expected);
  }

  std::deque<Member> members;
  LoginNode login;
  std::optional<Prometheus> prometheus;

 private:
  std::chrono::system_clock::time_point now_ = std::chrono::system_clock::now();
  // A zone in which no month begins during the test, nor just before it.
  hours offset_{(now_ + hours(6)).time_since_epoch() % days(1) < hours(12) ? -12 : 0};
  std::string zone_ = offset_ == hours(0) ? "UTC" : "Etc/GMT+12";
  std::chrono::year_month_day today_{std::chrono::floor<days>(now_ + offset_)};
  std::chrono::year_month month_ = today_.year() / today_.month();
  std::string past_;
};

TEST_F(MonthBill, EqualsTheNodesBillForThisMonthAndForOneBeforeTheUpgrade) {
  for (int i = 0; i < 3; ++i) AddMember();
  Plant(members[0], "'ada', 'physics', '1', '', ''", 5);
  Plant(members[0], "'bob', 'physics', '2', '', ''", 2);
  Plant(members[1], "'ada', 'chem', '3', '', ''", 3);
  Plant(members[1], "'cy', '', '', 'web', 'server-1'", 7);
  for (Member& member : members) Upgrade(member);
  ASSERT_TRUE(members[0].StartJob(0, "910 user=ada account=physics"));
  ASSERT_TRUE(members[2].StartJob(1, "910 user=ada account=physics"));
  ASSERT_TRUE(members[2].StartJob(0, "911 user=bob account=chem"));
  for (const Member& member : members) ASSERT_TRUE(member.EndJobs());
  ASSERT_NO_FATAL_FAILURE(StartPrometheus());

  const std::map<std::string, Bill> truth = {
      {"account", {{"", 7 * kHour}, {"chem", 3 * kHour}, {"physics", 7 * kHour}}},
      {"namespace", {{"", 10 * kHour}, {"web", 7 * kHour}}},
      {"model", {{"NVIDIA H100 80GB HBM3", 17 * kHour}}}};
  for (const auto& [key, bill] : truth) {
    ExpectBill("last", key, bill);
    EXPECT_THAT(BillIn(FromNodes("last", key), key), IsBill(bill));
  }
  ExpectBill("last", "user", {{"", 7 * kHour}, {"ada", 8 * kHour}, {"bob", 2 * kHour}});
  for (const char* key : {"account", "user"}) {
    const Bill bill = BillIn(FromNodes("this", key), key);
    EXPECT_EQ(bill.size(), 2U);
    ExpectBill("this", key, bill);
  }
  EXPECT_THAT(Report("last", "account"), IsComplete());
  EXPECT_THAT(FromNodes("last", "account"), IsComplete());

  const auto csv = [&](const std::string& source) {
    return login.Run({"report", "--month=last", "--by=account,model", "--format=csv", source}).out;
  };
  EXPECT_THAT(csv("--cluster"),
              HasSubstr("\nphysics,NVIDIA H100 80GB HBM3,7.000000,3.500000,3.500000,2.800000,,"));
  // Only the nodes count jobs.
  EXPECT_EQ(csv("--cluster"), std::regex_replace(csv("--nodes=" + HostList(members)),
                                                 std::regex(",[0-2],20"), ",,20"));
  // Prometheus also tells which nodes there are.
  EXPECT_THAT(login.Run({"job", "910"}).out, HasSubstr("2 nodes, 2 GPUs"));
  EXPECT_EQ(BillIn(Report("last", "node"), "node").size(), 2U);
}

TEST_F(MonthBill, CountsEachHourOnceThoughNodesWereRenamedReinstalledClonedAndTakenAway) {
  Member& renamed = AddMember();
  Plant(renamed, "'ada', 'renamed', '1', '', ''", 1);
  Upgrade(renamed);
  Remember(renamed, "old-name", hours(100));

  Member& reinstalled = AddMember();
  Plant(reinstalled, "'ada', 'reinstalled', '2', '', ''", 2);
  Upgrade(reinstalled);
  Remember(reinstalled, "reinstalled", hours(200));
  reinstalled.daemon.reset();
  std::filesystem::remove_all(reinstalled.node.state_directory());
  reinstalled.Start();

  Member& visitor = AddMember();
  Plant(visitor, "'ada', 'visitor', '3', '', ''", 3);
  Upgrade(visitor);
  Remember(visitor, "visitor", hours(300));
  visitor.daemon.reset();

  Member& original = AddMember();
  Plant(original, "'ada', 'cloned', '4', '', ''", 4);
  Upgrade(original);
  ASSERT_TRUE(original.StartJob(0, "5 user=ada account=cloned"));
  ASSERT_TRUE(original.EndJobs());
  original.daemon.reset();
  Member& clone = AddMember();
  std::filesystem::copy(original.node.state_directory(), clone.node.state_directory());
  const Bill once =
      BillIn(original.Start().Run({"report", "--by=account", "--format=json"}), "account");
  clone.Start();
  ASSERT_TRUE(clone.StartJob(0, "6 user=ada account=clone"));
  ASSERT_TRUE(clone.EndJobs());
  ASSERT_NO_FATAL_FAILURE(StartPrometheus(/*rules_are_old=*/false));

  ExpectBill("last", "account",
             {{"cloned", 4 * kHour},
              {"reinstalled", 2 * kHour},
              {"renamed", kHour},
              {"visitor", 3 * kHour}});
  // None of that is evidence of a lack.
  EXPECT_THAT(Split(Report("last", "account").err, "\n"),
              testing::ElementsAre(HasSubstr("incomplete"), HasSubstr("reach back only to")));
  EXPECT_THAT(BillIn(FromNodes("last", "account"), "account"),
              IsBill({{"cloned", 4 * kHour}, {"renamed", kHour}}));
  const Bill now = BillIn(FromNodes("this", "account"), "account");
  EXPECT_NEAR(now.at("cloned"), once.at("cloned"), 0.01);
  EXPECT_GT(now.at("clone"), 0.5);
  ExpectBill("this", "account", now);
}

TEST_F(MonthBill, NodesThatWereImagedFromOneBeforeTheUpgradeShareOnlyItsHours) {
  Plant(AddMember(), "'ada', 'image', '1', '', ''", 1);
  for (int clone = 1; clone <= 2; ++clone) {
    std::filesystem::copy(members[0].node.state_directory(), AddMember().node.state_directory());
    Plant(members[clone], fmt::format("'ada', 'clone-{}', '2', '', ''", clone), 1 + clone);
  }
  for (Member& member : members) Upgrade(member);
  ASSERT_NO_FATAL_FAILURE(StartPrometheus());
  const Bill truth = {{"clone-1", 2 * kHour}, {"clone-2", 3 * kHour}, {"image", kHour}};
  ExpectBill("last", "account", truth);
  EXPECT_THAT(BillIn(FromNodes("last", "account"), "account"), IsBill(truth));
}

TEST_F(MonthBill, TheRulesKeepANodeThatLeftBeforeTheRetentionBegan) {
  Plant(AddMember(), "'ada', 'stayed', '1', '', ''", 1);
  Upgrade(members[0]);
  RememberByRule("left", 24 * kHour);
  ASSERT_NO_FATAL_FAILURE(StartPrometheus());
  ExpectBill("last", "account", {{"left", 24 * kHour}, {"stayed", kHour}});
  EXPECT_THAT(Report("last", "account"), IsComplete());
}

TEST_F(MonthBill, KeepsWhatARestoreTookBackAndTheHoursOfAForgottenUser) {
  Member& member = AddMember();
  Plant(member, "'zqada', 'physics', '1', '', ''", 2);
  Upgrade(member);
  ASSERT_TRUE(member.StartJob(0, "2 user=bob account=chem"));
  ASSERT_TRUE(member.EndJobs());
  const std::string backup = member.node.files() / "backup.db";
  ASSERT_EQ(member.daemon->Run({"backup", backup}).status, 0);
  ASSERT_TRUE(member.StartJob(0, "3 user=bob account=chem"));
  ASSERT_TRUE(member.EndJobs());
  const auto own_bill = [&] {
    return BillIn(member.daemon->Run({"report", "--by=account", "--format=json"}), "account");
  };
  Bill truth = own_bill();
  ASSERT_TRUE(member.daemon->Eventually("gputally_month_held_seconds_total", {{"account", "chem"}},
                                        testing::DoubleNear(truth["chem"], 0.01)));
  Remember(member, "before", hours(1));
  const Command restore = member.daemon->Client(
      {"restore", backup, "--state.directory=" + member.node.state_directory()});
  member.daemon.reset();
  ASSERT_EQ(RunCommand(restore).status, 0);
  member.Start();
  const double restored = own_bill()["chem"];
  ASSERT_LT(restored, truth["chem"] - 0.4);
  ASSERT_TRUE(member.StartJob(0, "4 user=bob account=chem"));
  ASSERT_TRUE(member.EndJobs());
  truth["chem"] += own_bill()["chem"] - restored;
  ASSERT_NO_FATAL_FAILURE(StartPrometheus());
  ExpectBill("this", "account", truth);
  EXPECT_THAT(Report("this", "account"), Lacks("may be missing"));

  ExpectBill("last", "user", {{"zqada", 2 * kHour}});
  const Outcome forgotten = member.daemon->Run({"forget-user", "zqada", "--yes"});
  ASSERT_EQ(forgotten.status, 0) << forgotten;
  ExpectBill("last", "user", {{"", 2 * kHour}});
  ExpectBill("last", "account", {{"physics", 2 * kHour}});
}

TEST_F(MonthBill, SaysWhatItLacks) {
  Member& crashed = AddMember();
  Plant(crashed, "'ada', 'physics', '1', '', ''", 1);
  Upgrade(crashed);
  ASSERT_TRUE(crashed.StartJob(0, "2 user=ada account=physics"));
  ASSERT_TRUE(crashed.daemon->Eventually("gputally_month_state_timestamp_seconds",
                                         {{"state", "held"}}, testing::Gt(0)));
  Remember(crashed, "crashed", hours(2));
  crashed.daemon.reset();
  Member& secretive = AddMember();
  secretive.options.settings["owners.visibility"] = "own";
  secretive.Start();
  Member& abroad = AddMember();
  abroad.options.settings["billing.time_zone"] = "Asia/Tokyo";
  abroad.Start();
  AddMember().Start();
  Member& forgetful = AddMember();
  forgetful.options.settings["state.directory"] = "";
  forgetful.options.config = "state.directory: ''";
  forgetful.Start();
  ASSERT_NO_FATAL_FAILURE(StartPrometheus(/*rules_are_old=*/false));

  const Outcome last = Report("last", "account");
  EXPECT_THAT(BillIn(last, "account"), IsBill({{"physics", kHour}}));
  EXPECT_THAT(last,
              AllOf(Lacks(secretive.name() + ": names are withheld"), Lacks("billing.time_zone"),
                    Lacks(forgetful.name() + ": it has GPUs, but gave no month totals"),
                    Lacks("reach back only to")));
  // It had nothing more to add to last month.
  EXPECT_THAT(last.err, Not(HasSubstr("crashed")));
  EXPECT_THAT(Report("this", "account"),
              AllOf(Lacks("crashed: it was last seen at"), Lacks("while a GPU was held")));
  EXPECT_THAT(Report("2025-01", "account"), Lacks("no totals for 2025-01"));

  prometheus.reset();
  EXPECT_THAT(Report("last", "account"), Fails(1, "cannot ask Prometheus"));
}

}  // namespace
}  // namespace gputally::cluster_test
