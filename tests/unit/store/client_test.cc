// When the daemon writes, and what it lets be seen meanwhile, in simulated time.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "store/counter_json.h"
#include "store/store_client.h"
#include "support/test_loop.h"
#include "unit/store/billing.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Client : public StoreTest {
 protected:
  void Start(const std::string& state_directory) {
    client_.emplace(loop_, node_,
                    StoreClient::Options{.store = {.directory = state_directory, .boot_id = "boot"},
                                         .interval = 5s,
                                         .check_pace = 30s,
                                         .timeout = 24h},
                    [] {});
    ASSERT_EQ(Saved(&StoreClient::AfterSavingEvents), "");
  }
  void TearDown() override {
    client_.reset();
    StoreTest::TearDown();
  }

  std::string Saved(void (StoreClient::*after_saving)(OffLoop::Then)) {
    std::optional<std::string> failure;
    (*client_.*after_saving)([&](const std::string& why) { failure = why; });
    return loop_.Until([&] { return failure.has_value(); }) ? *failure : "no answer";
  }

  // Returns why what they made due could not be written.
  std::string PassIntervals(int count) {
    std::string failure;
    while (count-- > 0) {
      gpu_.Tick(gpu_.processes.empty() ? 0 : 0.5, 5s);
      gpu_.Report();
      client_->Take(node_.Review(At(gpu_.now())));
      loop_.Advance(5s);
      failure = Saved(&StoreClient::AfterSavingEvents);
    }
    return failure;
  }

  double Served() const {
    double held = 0;
    for (const auto& [key, total] : node_.accounting().usage_totals()) held += total.amounts.held;
    return held;
  }
  int64_t InTables(const char* sql = "SELECT total(held_seconds) FROM usage") const {
    return OpenBesideWriter(directory()).Number(sql);
  }
  // What the next start would find, if the daemon were killed now.
  int64_t AfterACrash() const {
    int64_t held = 0;
    ReadStoredUsage(directory(), [&](sqlite::Connection& stored) {
      held = stored.Number("SELECT total(held_seconds) FROM usage");
    });
    return held;
  }

  Node node_ = NodeWithOwners({.retain = 1h, .max_series = 10});
  TestLoop loop_{At(node_.now())};
  SimulatedGpu gpu_{node_, 0};
  std::optional<StoreClient> client_;
};

TEST_F(Client, StoresEachIntervalAndFillsTheTablesEveryFiveMinutes) {
  Start(directory());
  gpu_.Host({ProcessOf(1, {.user = "ada"})});
  for (int interval = 1; interval <= 3; ++interval) {
    ASSERT_EQ(PassIntervals(1), "");
    EXPECT_EQ(AfterACrash(), 5 * interval);
    EXPECT_EQ(Served(), 5 * interval);
  }
  PassIntervals(57);
  EXPECT_EQ(InTables(), 0);
  PassIntervals(1);
  EXPECT_EQ(InTables(), 305);
  EXPECT_EQ(InTables("SELECT count(*) FROM pending_usage"), 0);
}

TEST_F(Client, AReportGetsAllBillsSoFar) {
  Start(directory());
  gpu_.Host({ProcessOf(1, {.user = "ada"})});
  PassIntervals(2);
  // One more comes while that of an interval is being written.
  gpu_.Run(5, 0.5);
  loop_.Advance(1s);
  gpu_.Run(1, 0.5);
  EXPECT_EQ(Saved(&StoreClient::AfterSavingUsage), "");
  EXPECT_EQ(InTables(), 16);
}

TEST_F(Client, ServesNoUsageThatIsNotOnTheDisk) {
  Start(directory());
  gpu_.Host({ProcessOf(1, {.user = "ada"})});
  PassIntervals(1);
  {
    sqlite::Connection blocker(database(), "mode=rw");
    blocker.Execute("BEGIN IMMEDIATE");
    EXPECT_THAT(PassIntervals(2), HasSubstr("locked"));
    EXPECT_EQ(Served(), 5);
    EXPECT_FALSE(node_.host().sources().at(Source::kState).up());
  }
  EXPECT_EQ(Saved(&StoreClient::AfterSavingUsage), "");
  EXPECT_EQ(Served(), 15);
  EXPECT_EQ(InTables(), 15);
  EXPECT_TRUE(node_.host().sources().at(Source::kState).up());
}

TEST_F(Client, AnIdleNodeWritesOnlyEveryQuarterOfAnHour) {
  Start(directory());
  constexpr char kWatched[] = "SELECT round(total(watched_seconds)) FROM gpu_time";
  // The first write also ends the jobs of the run before.
  PassIntervals(180);
  const int64_t first = InTables(kWatched);
  ASSERT_GT(first, 0);
  int writes = 0;
  for (int64_t interval = 0, watched = first; interval < 360; ++interval) {
    PassIntervals(1);
    writes += std::exchange(watched, InTables(kWatched)) != InTables(kWatched);
  }
  EXPECT_EQ(writes, 2);
}

TEST_F(Client, ADrainIsStoredWithItsEvent) {
  Start(directory());
  node_.ChangeDevices([&](Devices& devices) { devices.Drain(0, "fan", loop_.moment()); });
  EXPECT_EQ(PassIntervals(1), "");
  EXPECT_EQ(ReadStoredHealth(directory()).value().gpus.at(0).faults.at(0).detail, "fan");
  EXPECT_EQ(InTables("SELECT count(*) FROM events WHERE reason = 'drained'"), 1);
  EXPECT_EQ(client_->recent_events().size(), 1);
}

TEST_F(Client, AFloodCrowdsNoFaultOutOfMemory) {
  Start("");
  client_->Take(
      {{.time = loop_.moment().wall, .kind = "fault", .gpu = 0, .reason = "xid", .code = 48}});
  for (int i = 0; i < 1100; ++i) {
    loop_.Advance(1s);
    client_->Take({{.time = loop_.moment().wall, .kind = "xid", .gpu = 0, .code = 13}});
  }
  EXPECT_EQ(client_->recent_events().size(), 1000);
  EXPECT_EQ(client_->recent_events().front().code, 48);
}

TEST_F(Client, WithNoDirectoryTheCountersStillRise) {
  Start("");
  gpu_.Host({ProcessOf(1, {.user = "ada"})});
  EXPECT_EQ(PassIntervals(2), "");
  EXPECT_EQ(Served(), 10);
  EXPECT_FALSE(node_.host().sources().contains(Source::kState));
  EXPECT_THAT(client_->WhyNoRecord(), HasSubstr("state.directory is empty"));
}

TEST_F(Client, OwnersCountersAreInTheirFileBeforeTheyMayBeServed) {
  Start(directory());
  gpu_.Host({ProcessOf(1, {.user = "ada"})});
  PassIntervals(1);
  std::optional<Ledger::Books> stored;
  client_->counters().WriteThen(node_.accounting().books(),
                                [&] { stored = LoadCounters(directory(), "boot"); });
  ASSERT_TRUE(loop_.Until([&] { return stored.has_value(); }));
  EXPECT_EQ(stored->at("GPU-0").at({.owner = {.user = "ada"}}).total.held, 5);
}

}  // namespace
}  // namespace gputally
