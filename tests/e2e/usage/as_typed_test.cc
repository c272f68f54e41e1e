// The commands and the page, as a new user tries them.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "e2e/harness/clients.h"
#include "e2e/harness/daemon.h"
#include "support/eventually.h"
#include "support/http_client.h"

namespace gputally {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::Eq;
using testing::Gt;
using testing::HasSubstr;
using testing::Not;

constexpr char kHeldByOwner[] = "gputally_owner_held_seconds_total";

class AsTyped : public testing::Test {
 protected:
  void Start(DaemonOptions options = {}) {
    node.files().Write("jobs/.keep", "");
    options.settings["owners.job_map_dir"] = node.files() / "jobs";
    daemon.reset();
    daemon.emplace(node, options);
  }

  // Gives GPU 0 to the job, and waits until it has been billed.
  void Give(const std::string& job, const std::string& labels) {
    node.files().Write("jobs/0", job + ' ' + labels + '\n');
    ASSERT_TRUE(daemon->Eventually(kHeldByOwner, {{"slurm_job", job}}, Gt(0)));
  }

  HttpReply Get(const std::string& path) const { return HttpGet(daemon->port(), path); }

  testing::AssertionResult PageHas(const std::string& text) const {
    std::string page;
    if (Eventually([&] { return (page = Get("/").body).find(text) != std::string::npos; }))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << page.substr(page.find("<body>"));
  }

  FakeNode node{{.gpus = 2}};
  std::optional<Daemon> daemon;
};

TEST_F(AsTyped, AJobThatDiedIsFoundAfterManyOthersAndSaysWhoWasAtFault) {
  Start();
  Give("500", "user=ada account=physics");
  node.LogXid(node.gpu(0), 48);
  ASSERT_TRUE(daemon->EventuallyLogs("unfit, xid 48"));
  EXPECT_TRUE(PageHas("GPU fault"));
  for (int job = 501; job <= 515; ++job) Give(std::to_string(job), "user=bob account=physics");

  EXPECT_TRUE(PageHas(R"(On it: <a class="who" href="job/500">)"));
  for (const char* path : {"/job/500", "/job/500.batch", "/jobs?q=500"}) {
    EXPECT_THAT(Get(path).body, HasSubstr("memory had an error that ECC could not correct. The "
                                          "hardware was at fault, not the job."))
        << path;
  }
  EXPECT_THAT(Get("/job/500").body, HasSubstr(R"(href="../job/500")"));
  const std::string of_ada = Get("/jobs?q=ada").body;
  EXPECT_THAT(of_ada, HasSubstr(R"(href="job/500")"));
  EXPECT_THAT(of_ada, Not(HasSubstr("job/501")));
  const HttpReply none = Get("/jobs?q=%22%3E%3Cscript%3E");
  EXPECT_EQ(none.status, 404);
  EXPECT_THAT(none.body, Not(HasSubstr("<script")));
}

TEST_F(AsTyped, AnArraysNumberLeadsToItsTasks) {
  Start();
  Give("31", "user=ada account=physics array_task=30_1");
  Give("32", "user=ada account=physics array_task=30_2");
  Give("33", "user=ada account=physics array_task=300_1");
  for (const char* id : {"30", "30_[1-2]"}) {
    const Outcome tasks = daemon->Run({"job", id});
    EXPECT_EQ(tasks.status, 0);
    EXPECT_THAT(tasks.out, ContainsRegex("\n30_1 [^\n]*\n30_2 [^\n]*\n$"));
  }
  EXPECT_THAT(daemon->Run({"job", "30_2.0"}).out, HasSubstr("slurm_job=32"));
  EXPECT_THAT(Get("/job/30").body, HasSubstr(R"(href="../job/32")"));
}

TEST_F(AsTyped, TheCommandsTakeWhatPeopleType) {
  Start();
  Give("7", "user=ada account=physics");
  EXPECT_EQ(json::parse(daemon->Run({"report", "--json", "--by", "job", "--since", "1w"}).out)
                .back()
                .at("job"),
            "7");
  EXPECT_THAT(daemon->Run({"jobs", "--since", "7 days ago", "--account", "law"}),
              Prints("No jobs."));
  EXPECT_EQ(json::parse(daemon->Run({"check", "--json"}).out).at("verdict"), "fit");
  EXPECT_EQ(json::parse(daemon->Run({"next", "--json"}).out).at("pool"), "default");

  node.LogXid(node.gpu(0), 13);
  ASSERT_TRUE(daemon->EventuallyLogs("Xid 13"));
  EXPECT_THAT(daemon->Run({"events", "--user", "ada", "--until", "tomorrow"}).out,
              HasSubstr("Xid 13"));
  EXPECT_THAT(daemon->Run({"events", "--until", "1h"}), Prints("No events."));
  EXPECT_THAT(daemon->Run({"events", "--gpu", "1"}), Prints("No events."));
  EXPECT_THAT(daemon->Run({"events", "--gpu", "99999"}), Fails(2, "there is no GPU '99999'"));
  EXPECT_THAT(daemon->Run({"report", "--bad", "value"}), Fails(2, "not expected: --bad value;"));
}

TEST(Help, StartsWithTheCommandsAndEachHasAnExample) {
  const std::string help = RunCommand({.args = {Binary(), "help"}}).out;
  EXPECT_LT(help.find("\n  status "), 150);
  int commands = 0;
  std::istringstream lines(help.substr(0, help.find("Examples:")));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("  ")) continue;
    const std::string name = line.substr(2, line.find(' ', 2) - 2);
    EXPECT_THAT(RunCommand({.args = {Binary(), "help", name}}).out,
                HasSubstr("Examples:\n  gputally " + name));
    ++commands;
  }
  EXPECT_GT(commands, 20);
}

TEST_F(AsTyped, AShortReportOnANewNodeShowsSomethingAndRaisesNoAlarm) {
  Start();
  Give("7", "user=ada account=physics");
  const std::string report = daemon->Run({"report"}).out;
  EXPECT_THAT(report, ContainsRegex("HELD h .*\nada +0\\.[0-9]{4} "));
  EXPECT_THAT(report, HasSubstr("The record begins at "));
  EXPECT_THAT(report, Not(HasSubstr("unobserved")));
}

TEST_F(AsTyped, TheCsvOfACalendarMonthIsNamedForItAndSuitsExcel) {
  Start();
  Give("7", "user=ada account=physics");
  HttpReply csv;
  ASSERT_TRUE(
      Eventually([&] { return (csv = Get("/usage-last-month-by-user.csv")).status == 200; }));
  EXPECT_THAT(csv.body, testing::StartsWith("\xEF\xBB\xBFuser,"));
  EXPECT_THAT(csv.headers.at("content-disposition"),
              ContainsRegex(R"(filename="usage-20[0-9]{2}-[0-9]{2}-by-user.csv")"));
  EXPECT_THAT(daemon->Run({"report", "--format", "csv"}).out, testing::StartsWith("user,"));
}

TEST_F(AsTyped, ACsvThatCanNeverComeHasNoLinkAndSaysWhy) {
  for (const auto& [config, why] : {std::pair("owners.labels: [account]", "leaves out user"),
                                    {"owners.enabled: false", "owners.enabled"}}) {
    Start({.config = config});
    HttpReply csv;
    EXPECT_TRUE(Eventually([&] { return (csv = Get("/usage-week-by-user.csv")).status == 404; }));
    EXPECT_THAT(csv.body, HasSubstr(why));
    EXPECT_THAT(Get("/").body, Not(HasSubstr(".csv")));
  }
  EXPECT_TRUE(PageHas("Which GPUs are free is not known"));
  EXPECT_THAT(daemon->Run({"status"}).out, HasSubstr("Which GPUs are free is not known"));
}

TEST_F(AsTyped, MemoryThatNoProcessExplainsIsToldAndAvoided) {
  node.gpu(0).Set(&Readings::memory_used, 70 * kGiB);
  Start();
  EXPECT_THAT(daemon->Run({"status"}).out,
              ContainsRegex("70 GiB in use, by no process.*Free: GPU 1\n"));
  EXPECT_TRUE(PageHas("70 GiB is in use, by no process"));
  EXPECT_THAT(RunBriefly(*daemon).out, Eq(node.gpu(1).uuid() + '\n'));
}

TEST_F(AsTyped, RunGivesCudasOwnNumbers) {
  node.SetCudaOrder({1, 0});
  Start();
  EXPECT_EQ(RunBriefly(*daemon, {"--numbers", "--path.cuda-probe", node.files() / "probe"}).out,
            "1\n");
}

TEST_F(AsTyped, StatusShowsHeatPowerAndASlowedClock) {
  node.gpu(1).SetTemperature(87);
  node.gpu(1).SetPower(412);
  node.gpu(1).Set(&Readings::clock_event_reasons, nvml::kReasonSwThermal);
  Start();
  const std::string status = daemon->Run({"status"}).out;
  EXPECT_THAT(status, ContainsRegex("87C +412/700W"));
  EXPECT_THAT(status, HasSubstr("GPU 1 is slowed by heat, to 1425 MHz."));
  EXPECT_THAT(status, Not(HasSubstr("BACKLOG")));
}

TEST_F(AsTyped, TheBudgetOfACgroupIsHeldAgainstItsOwnUse) {
  node.files().Write("sys/fs/cgroup/cgroup.controllers", "memory\n");
  node.files().Write("sys/fs/cgroup/work/memory.max", std::to_string(51 * kGiB));
  node.files().Write("sys/fs/cgroup/work/memory.current", std::to_string(3 * kGiB) + '\n');
  node.files().Write("sys/fs/cgroup/work/memory.stat",
                     fmt::format("anon 1\ninactive_file {}\n", 2 * kGiB));
  Start({.config = "memory.cgroup: /work"});
  EXPECT_TRUE(PageHas("<b>1 GiB</b> in use by the cgroup<svg"));
}

TEST_F(AsTyped, AnIdleJobKeepsItsAgeThroughARestart) {
  const auto idle_for = [this] {
    const json status = json::parse(daemon->Run({"status", "--json"}).out);
    const json& seconds = status.at("gpus").at(0).at("held_idle_seconds");
    return seconds.is_null() ? 0 : seconds.get<double>();
  };
  Start();
  Give("7", "user=ada account=physics");
  ASSERT_TRUE(Eventually([&] { return idle_for() >= 5; }));
  Start();
  double first = 0;
  ASSERT_TRUE(Eventually([&] { return (first = idle_for()) > 0; }));
  EXPECT_GT(first, 4);
}

TEST_F(AsTyped, OneSwitchErrorAndManyHarmlessXidsTakeFewLines) {
  Start();
  node.LogKernel("nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 12028, Fatal, Link 3 egress");
  ASSERT_TRUE(daemon->EventuallyLogs("unfit, sxid"));
  for (const unsigned xid : {13, 31, 43}) node.LogXid(node.gpu(0), xid);
  EXPECT_TRUE(PageHas("<summary>3 Xids that left the GPU fit</summary>"));
  EXPECT_TRUE(PageHas(R"(<b class="bad">GPU 0, 1</b> unfit, sxid 12028)"));
  EXPECT_THAT(daemon->Run({"events"}).out, HasSubstr("  GPU 0,1: unfit, sxid 12028"));
}

TEST_F(AsTyped, WithNoDriverTheGpusAreStillToldOf) {
  node.RemoveLibrary();
  node.SetCudaError("cudaErrorInsufficientDriver");
  Start();
  EXPECT_THAT(daemon->Run({"status"}).out, HasSubstr("The PCI bus has 2 NVIDIA GPUs"));
  EXPECT_THAT(RunCommand(GputallyOn(node, {"devices"})).out,
              HasSubstr("The PCI bus has 2 NVIDIA GPUs"));
  EXPECT_TRUE(PageHas("2 GPUs cannot be read"));
}

}  // namespace
}  // namespace gputally
