// The state directory of each release, as a kill left it, is read in full and counted once.

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "e2e/harness/checks.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/release.h"
#include "e2e/owner_support.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr char kBootIdFile[] = "proc/sys/kernel/random/boot_id";

// Expects all that `released` has to be in `now` too. Objects may have gained keys.
void ExpectKept(const Json& released, const Json& now, const std::string& path) {
  if (released.is_number() && now.is_number()) {
    EXPECT_NEAR(now.get<double>(), released.get<double>(), 1e-6) << path;
  } else if (released.is_object() && now.is_object()) {
    for (const auto& item : released.items()) {
      ASSERT_TRUE(now.contains(item.key())) << path << " lacks " << item.key();
      ExpectKept(item.value(), now[item.key()], path + "." + item.key());
    }
  } else if (released.is_array() && now.is_array() && released.size() == now.size()) {
    for (size_t i = 0; i < now.size(); ++i) {
      ExpectKept(released[i], now[i], fmt::format("{}[{}]", path, i));
    }
  } else {
    EXPECT_EQ(now, released) << path;
  }
}

// The JSON that a command prints, which asks the node's daemon if it runs, or else its store.
Json Ask(const FakeNode& node, std::vector<std::string> args, const Daemon* daemon) {
  args.insert(args.begin(), Binary());
  args.push_back("--control.socket=" +
                 (daemon != nullptr ? daemon->socket() : node.files() / "no.sock"));
  if (daemon == nullptr) args.push_back("--state.directory=" + node.state_directory());
  const Outcome outcome =
      RunCommand({.args = args, .env = {"GPUTALLY_CONFIG_FILE=/dev/null", "TZ=UTC"}});
  EXPECT_EQ(outcome.status, 0) << outcome;
  return Json::parse(outcome.out);
}

// The report, the events and the receipts, over all time.
Json RecordOf(const FakeNode& node, const Daemon* daemon = nullptr) {
  Json record = {{"report", Ask(node,
                                {"report", "--format=json", "--by=user,account,slurm_job,gpu",
                                 "--since=2020-01-01", "--until=2100-01-01"},
                                daemon)},
                 {"events", Ask(node, {"events", "--json", "--since=2020-01-01"}, daemon)}};
  // An idle GPU's row appears as soon as a daemon has watched it.
  std::erase_if(record["report"].get_ref<Json::array_t&>(), [](const Json& row) {
    return row.at("held_seconds") == 0 && row.at("energy_joules") == 0;
  });
  for (const Json& row : record["report"]) {
    if (row.at("jobs") == 0) continue;
    const std::string job = row.at("slurm_job");
    const Json receipt = Ask(node, {"job", "--json", job}, daemon);
    // The other keys change when a daemon finds that the job has ended.
    for (const char* key : {"owner", "start_timestamp_seconds", "gpus", "events"}) {
      record["jobs"][job][key] = receipt.at(key);
    }
  }
  return record;
}

// The owners' and the usage counters, by their names and labels.
Json CountersOf(const Daemon& daemon) {
  Json counters = Json::object();
  const Scrape page = daemon.Page();
  for (const ScrapedSeries& series : page.series()) {
    const bool is_billed =
        series.name.starts_with("gputally_owner_") || series.name.starts_with("gputally_usage_");
    if (series.counter && is_billed) counters[series.Key()] = series.value;
  }
  return counters;
}

// Gives `node` a copy of a state directory, as if its machine had not been restarted since. Its
// GPUs draw no power, so that a daemon has nothing to add.
void Restore(FakeNode& node, const std::string& directory, const std::string& boot_id) {
  fs::copy(directory, node.state_directory());
  node.files().Write(kBootIdFile, boot_id);
  for (FakeGpu& gpu : node.gpus()) {
    gpu.SetPower(0);
    gpu.SetEnergyCounter(6'000'000'000);  // A lower one would tell of a reset, which ends faults.
  }
}

// With the longest retention, so that the records do not age out.
DaemonOptions KeepingAll() { return {.settings = {{"state.retain", "3650d"}}}; }

class ReleasedState : public testing::TestWithParam<Release> {
 protected:
  ReleasedState() { Restore(node_, GetParam().Path("state"), released_.at("boot_id")); }

  const Json released_ = Json::parse(GetParam().File("state.json"));
  FakeNode node_{{.gpus = 3}};
};
INSTANTIATE_TEST_SUITE_P(, ReleasedState, testing::ValuesIn(Release::With("state")));

TEST_P(ReleasedState, CommandsReadAllOfItWithNoDaemon) {
  for (int run = 0; run < 2; ++run) ExpectKept(released_.at("record"), RecordOf(node_), "record");
}

TEST_P(ReleasedState, DaemonsThatAreKilledOrStoppedHaveAllOfItOnce) {
  for (const int signal : {SIGKILL, SIGTERM, SIGKILL}) {
    Daemon daemon(node_, KeepingAll());
    ExpectKept(released_.at("counters"), CountersOf(daemon), "counters at the start");
    ASSERT_TRUE(daemon.Observes(node_.gpu(0), 0.5));
    EXPECT_EQ(daemon.Run({"check"}).out, released_.at("check").get<std::string>());
    ExpectKept(released_.at("record"), RecordOf(node_, &daemon), "the daemon's record");
    ExpectKept(released_.at("counters"), CountersOf(daemon), "counters");
    EXPECT_EQ(daemon.Stop(signal), signal == SIGKILL ? 128 + SIGKILL : 0);
    ExpectKept(released_.at("record"), RecordOf(node_), "the store's record");
  }
}

// A report makes the daemon commit, so the test above never kills one that has not.
TEST_P(ReleasedState, DaemonsThatAreKilledBeforeAnyReportHaveAllOfItOnce) {
  for (int run = 0; run < 2; ++run) {
    Daemon daemon(node_, KeepingAll());
    ExpectKept(released_.at("counters"), CountersOf(daemon), "counters");
    daemon.Stop(SIGKILL);
    ExpectKept(released_.at("record"), RecordOf(node_), "record");
  }
}

// Otherwise the tests above would say nothing about drafts.
TEST(ReleasedDraft, HoldsUsageThatTheDatabaseLacks) {
  const Release release("0.2.0");
  FakeNode node;
  fs::copy(release.Path("state"), node.state_directory());
  for (const char* draft : {"/gputally.db-draft0", "/gputally.db-draft1"}) {
    fs::remove(node.state_directory() + draft);
  }
  const Json all = Json::parse(release.File("state.json")).at("record").at("jobs");
  const Json committed = RecordOf(node).at("jobs");
  ExpectKept(all.at("501"), committed.at("501"), "501");
  EXPECT_LT(committed.at("502")["gpus"][0]["held_seconds"],
            all.at("502")["gpus"][0]["held_seconds"]);
  EXPECT_TRUE(all.contains("503"));
  EXPECT_FALSE(committed.contains("503"));
}

// Not a test: writes state/ and state.json for a release, into the working directory. Job 501 ends
// before the last commit, job 502 runs across it, and job 503 starts after it.
TEST(DISABLED_NewRelease, RecordsItsState) {
  FakeNode node({.gpus = 3});
  Daemon daemon(node, owner_test::Paced(owner_test::WithJobMap(node)));
  const auto run_job = [&](int job, int index, const std::string& labels) {
    FakeGpu& gpu = node.gpu(index);
    node.files().Write(fmt::format("jobs/{}", index), fmt::format("{} {}\n", job, labels));
    const Where where{{"slurm_job", std::to_string(job)}};
    ASSERT_TRUE(daemon.Eventually("gputally_owner_allocated", where, testing::Eq(1)));
    node.AddProcess({.pid = job, .cgroup = InJob(job)});
    gpu.AddProcess({.pid = job, .memory = 20 * kGiB});
    gpu.SetBusy(0.75);
    gpu.SetPower(400);
    gpu.SetActivity(nvml::kGpmGraphics, 75);
    ASSERT_TRUE(daemon.Grows(owner_test::kBusy, where, 1.5));
  };
  run_job(501, 0, "user=ada account=physics");
  run_job(502, 1, "user=bob account=chem");
  node.gpu(1).RaiseXid(48);
  ASSERT_EQ(daemon.Run({"drain", "2", "--reason=fan noise"}).status, 0);
  node.gpu(0).SetBusy(0);
  node.EndProcess(501);
  fs::remove(node.files() / "jobs/0");
  ASSERT_TRUE(daemon.EventuallyAbsent("gputally_owner_allocated", {{"slurm_job", "501"}}));
  ASSERT_TRUE(daemon.Observes(node.gpu(0), 2));
  const std::string check = daemon.Run({"check"}).out;
  ASSERT_EQ(daemon.Run({"report"}).status, 0);
  run_job(503, 0, "user=ada account=physics");
  daemon.Stop(SIGKILL);
  fs::copy(node.state_directory(), "state");

  const std::string boot_id = ReadFile(node.files() / kBootIdFile).value();
  FakeNode copy({.gpus = 3});
  Restore(copy, "state", boot_id);
  Json released = {{"boot_id", boot_id}, {"check", check}, {"record", RecordOf(copy)}};
  released["counters"] = CountersOf(Daemon(copy, KeepingAll()));
  ASSERT_TRUE(ReplaceFile("state.json", released.dump(1) + "\n"));
}

}  // namespace
}  // namespace gputally
